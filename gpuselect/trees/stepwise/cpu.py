"""Stepwise growth on the CPU. Each of a crew sums and searches its features, and moves its rows."""

from typing import NamedTuple

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.crew import Member, hear_dismissal, is_dismissed, meet
from gpuselect.backend.device import Device
from gpuselect.backend.instructions import add_pair, prefetch
from gpuselect.backend.resources import Resources
from gpuselect.backend.team import share_of
from gpuselect.backend.types import Array, int64, uint64
from gpuselect.trees.stepwise.on_host import search_new_nodes, split_best_leaves
from gpuselect.trees.stepwise.search import search_classes, side_of_bin
from gpuselect.trees.stepwise.steps import plant_root
from gpuselect.trees.stepwise.stumps import StumpTables
from gpuselect.trees.stepwise.tables import (
    BYTE_BINS,
    CHILD,
    DEPTH,
    FIRST_NEW,
    MISSING,
    N_NODES,
    OWNER,
    PARENT,
    TALLY_ROWS,
    TARGET,
    TILE,
    TILE_WIDTH,
    Tables,
)
from gpuselect.trees.tallies import FEATURE

_ROWS_AHEAD = 32
_BYTES_PER_UPDATE = 0.125  # for `Resources.threads_for`: each round starts its threads afresh


class Rows(NamedTuple):
    """Each member of a crew keeps its share of the rows in the order of the nodes."""

    order: Array
    """(2, rows). A split moves its rows to the same place in the other half."""
    ranges: Array
    """(members, nodes, 2)"""
    sides: Array
    """(members, bins)"""


def make_rows(tables: Tables, n_members: int) -> Rows:
    return Rows(
        np.empty((2, len(tables.pairs)), np.uint32),
        np.empty((n_members, len(tables.nodes), 2), np.int64),
        np.empty((n_members, BYTE_BINS), np.uint8),
    )


def grow_tree(me: Member, tables: Tables, rows: Rows, key: int) -> None:
    """From `tables.pairs`. The whole crew must call it."""
    plan, fills = tables.plan, tables.fills
    start, stop = share_of(me.rank, me.size, rows.order.shape[1])
    rows.ranges[me.rank, 0, 0], rows.ranges[me.rank, 0, 1] = start, stop
    for row in range(uint64(start), uint64(stop)):
        rows.order[0, row] = row
    if me.rank == 0:
        plant_root(plan, tables.nodes, tables.marks, fills, key)
    meet(me)
    is_growing = True
    while is_growing:
        first_tile, stop_tile = share_of(me.rank, me.size, len(tables.tiles))
        for number in range(first_tile, stop_tile):
            _sum_and_search(me, tables, rows, number, first_tile * plan[TILE_WIDTH])
        meet(me)
        if me.rank == 0:
            split_best_leaves(tables)
            hear_dismissal(me)
        meet(me)
        is_growing = (plan[FIRST_NEW] < plan[N_NODES]) & (not is_dismissed(me))
        if is_growing:
            _partition(me, tables, rows, fills[0, PARENT])
        meet(me)


def _sum_and_search(me: Member, tables: Tables, rows: Rows, number: int, first_own: int) -> None:
    plan, (owner, target) = tables.plan, (tables.fills[0, OWNER], tables.fills[0, TARGET])
    first = number * plan[TILE_WIDTH]
    stop = min(first + plan[TILE_WIDTH], len(tables.kinds))
    if owner >= 0:
        tallies, order = (
            tables.tallies[target, first:stop],
            rows.order[tables.nodes[owner, DEPTH] & 1],
        )
        _clear(tallies, tables.n_bins[first:stop], plan[MISSING])
        for member in range(me.size):
            own = order[rows.ranges[member, owner, 0] : rows.ranges[member, owner, 1]]
            _sum_rows(tables.tiles[number], tables.pairs, own, tallies)
    search_new_nodes(tables, first_own, first, stop)


def _clear(tallies: Array, n_bins: Array, missing: int) -> None:
    for place in range(len(tallies)):
        for cell in range(n_bins[place]):
            tallies[place, cell, 0] = tallies[place, cell, 1] = 0
        tallies[place, missing, 0] = tallies[place, missing, 1] = 0


def _row_ahead(rows: Array, i: int) -> int:
    """A node's rows are scattered, so the processor cannot guess which to fetch."""
    return int64(rows[uint64(min(i + _ROWS_AHEAD, len(rows) - 1))])


def _sum_rows(tile: Array, pairs: Array, rows: Array, tallies: Array) -> None:
    width, bins, words = len(tallies), tile.flat, pairs.flat  # flat, for strides that are constants
    for i in range(len(rows)):
        row, ahead = int64(rows[uint64(i)]), _row_ahead(rows, i)
        prefetch(pairs, 2 * ahead)
        prefetch(tile, TILE * ahead)
        mass, amount = words[2 * row], words[2 * row + 1]
        for place in range(TILE):  # a constant, so that the loop is unrolled
            if place < width:
                cell = place * TALLY_ROWS + int64(bins[TILE * row + place])
                add_pair(tallies, 2 * cell, mass, amount)


def _partition(me: Member, tables: Tables, rows: Rows, index: int) -> None:
    """Rows that go right are written from the far end, so no count is needed first."""
    split, node, ranges = tables.splits[index], tables.nodes[index], rows.ranges[me.rank]
    feature, missing, sides = split[FEATURE], tables.plan[MISSING], rows.sides[me.rank]
    for bin_ in range(BYTE_BINS):
        sides[bin_] = side_of_bin(bin_, missing, tables.kinds[feature], split)
    tile = tables.tiles[feature // tables.plan[TILE_WIDTH]]
    bins, place = tile.flat, feature % tables.plan[TILE_WIDTH]
    source, moved = rows.order[node[DEPTH] & 1], rows.order[1 - (node[DEPTH] & 1)]
    start, stop = ranges[index, 0], ranges[index, 1]
    left, right = start, stop - 1
    for i in range(start, stop):
        row = source[uint64(i)]
        prefetch(tile, TILE * _row_ahead(source, i))
        side = int64(sides[bins[TILE * int64(row) + place]])
        moved[uint64(left)] = moved[uint64(right)] = row
        left += 1 - side
        right -= side
    ranges[node[CHILD], 0], ranges[node[CHILD], 1] = start, left
    ranges[node[CHILD] + 1, 0], ranges[node[CHILD] + 1, 1] = left, stop


def search_stump(resources: Resources, tables: StumpTables, masses: Array) -> None:
    n_tiles, n_updates = len(tables.tiles), len(masses) * len(tables.kinds)
    size = min(resources.threads_for(int(n_updates * _BYTES_PER_UPDATE)), n_tiles)
    resources.map(
        lambda rank: _search_stump(tables, masses, *share_of(rank, size, n_tiles)), range(size)
    )


@cpu_kernel
def _search_stump(tables: StumpTables, masses: Array, first_tile: int, stop_tile: int) -> None:
    missing, width = tables.plan[MISSING], tables.plan[TILE_WIDTH]
    for number in range(first_tile, stop_tile):
        first, stop = number * width, min(number * width + width, len(tables.kinds))
        for k in range(len(tables.by_class)):
            rows = tables.starts[k], tables.starts[k + 1]
            _sum_masses(tables.tiles[number], masses, rows, tables.by_class[k, first:stop])
        for feature in range(first, stop):
            tables.scores[feature] = search_classes(
                tables.recipe, tables.logs, tables.bounds, int64(tables.kinds[feature]),
                tables.by_class, feature, tables.n_bins[feature], missing, tables.tallies[feature],
                tables.listed[feature], tables.options[feature],
            )  # fmt: skip


def _sum_masses(tile: Array, masses: Array, rows: tuple[int, int], tallies: Array) -> None:
    width, cells = len(tallies), tallies.flat
    for row in range(uint64(rows[0]), uint64(rows[1])):
        mass = masses[row]
        for place in range(TILE):  # a constant, so that the loop is unrolled
            if place < width:
                cells[place * TALLY_ROWS + int64(tile[row, place])] += mass


def mark_mistakes(
    _device: Device, tables: StumpTables, tile: int, place: int, votes: Array
) -> None:
    _mark_mistakes(tables.tiles[tile], place, votes, tables.classes, tables.is_wrong)


@cpu_kernel
def _mark_mistakes(tile: Array, place: int, votes: Array, classes: Array, is_wrong: Array) -> None:
    for row in range(len(classes)):
        is_wrong[row] = votes[tile[row, uint64(place)]] != classes[row]
