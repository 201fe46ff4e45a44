"""Boosting's trees over partitions. The host takes the steps of `stepwise`, on summed tallies."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from gpuselect.backend.itemwise import on_cpu
from gpuselect.backend.partitions import Parts, each
from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.types import HostArray
from gpuselect.trees.recipes import COUNT_BITS, MAX_DEPTH, Recipe
from gpuselect.trees.rules import MISSING_BIN, NEWTON
from gpuselect.trees.spread import passes
from gpuselect.trees.spread.binning import bin_counts
from gpuselect.trees.spread.passes import Ground
from gpuselect.trees.spread.rows import N_ROUTE_COLUMNS, NEXT
from gpuselect.trees.stepwise import tables as t
from gpuselect.trees.stepwise.on_host import search_new_nodes, split_best_leaves
from gpuselect.trees.stepwise.steps import plant_root
from gpuselect.trees.stepwise.stumps import Stump, Stumps
from gpuselect.trees.stepwise.tables import FIRST_NEW, N_NODES, Tables
from gpuselect.trees.tallies import LEFT_MASS


class Wanted(NamedTuple):
    """The nodes of one tree whose rows are to be summed."""

    routes: HostArray
    n_nodes: int


def without_rows(n_bins: HostArray, max_bins: int) -> t.Tiled:
    tiles = np.empty((-(-len(n_bins) // t.TILE), 0, t.TILE), np.uint8)
    return t.Tiled(tiles, t.TILE, n_bins, max(max_bins, MISSING_BIN % t.BYTE_BINS))


def sum_tallies(
    ground: Ground, recipe: Recipe, n_bins: HostArray, missing: int, wanted: Sequence[Wanted]
) -> list[HostArray]:
    """One pass. For each tree: (nodes, features, `TALLY_ROWS`, 2)."""
    starts = np.cumsum([0, *(tree.n_nodes for tree in wanted)])
    n_nodes, features = int(starts[-1]), np.arange(len(n_bins))
    table = np.tile(features[:, None] * [1, 0, 0], (n_nodes, 1))
    sizes, never_few = np.tile(n_bins + 1, n_nodes), np.full(n_nodes, t.TALLY_ROWS)
    views = passes.lay_out(np.full(n_nodes, len(n_bins)), table, sizes, never_few)
    owners, routes = each(passes.at_roots, ground.weights), [tree.routes for tree in wanted]
    if any(map(len, routes)):
        owners = each(passes.route_part, ground.bins, owners, routes)
    recipe = recipe._replace(criterion=NEWTON, n_columns=1)
    sums = passes.run_pass(
        ground, owners, passes.Request(recipe, starts, np.arange(n_nodes), None, views)
    )
    tallies = np.zeros((n_nodes, len(n_bins), t.TALLY_ROWS, 2), np.int64)
    cells = np.concatenate([[missing, *range(size)] for size in n_bins])
    tallies[:, np.repeat(features, n_bins + 1), cells] = sums.cells.reshape(n_nodes, -1, 2)
    return np.split(tallies, starts[1:-1])


_ROOT, _NOTHING = (Wanted(np.empty((0, N_ROUTE_COLUMNS), np.int64), size) for size in (1, 0))


def grow_together(ground: Ground, recipe: Recipe, lanes: Sequence[Tables], keys: HostArray) -> None:
    """A tree in each of `lanes`. They share their passes."""
    growing = {
        i: _grow(tables, key) for i, (tables, key) in enumerate(zip(lanes, keys, strict=True))
    }
    wanted, bins = (
        [next(tree) for tree in growing.values()],
        (lanes[0].n_bins, lanes[0].plan[t.MISSING]),
    )
    while growing:
        tallies = sum_tallies(ground, recipe, *bins, wanted)
        for i, tree in list(growing.items()):
            try:
                wanted[i] = tree.send(tallies[i])
            except StopIteration:
                wanted[i] = _NOTHING
                del growing[i]


def _grow(tables: Tables, key: int) -> Generator[Wanted, HostArray]:
    """A pass costs more than its sums, so each serves every leaf that may yet be split."""
    plan, fill = tables.plan, tables.fills[0]
    plant_root(plan, tables.nodes, tables.marks, tables.fills, key)
    tables.tallies[0] = (yield _ROOT)[0]
    ready: dict[int, HostArray] = {}
    while True:
        on_cpu(_take_step)(tables)
        if plan[FIRST_NEW] == plan[N_NODES]:
            return
        if fill[t.OWNER] >= 0:
            if fill[t.PARENT] not in ready:
                parents = [fill[t.PARENT], *(i for i in _next_in_line(tables) if i not in ready)]
                ready |= zip(parents, (yield _smaller_children(tables, parents)), strict=True)
            tables.tallies[fill[t.TARGET]] = ready.pop(fill[t.PARENT])


def _take_step(tables: Tables) -> None:
    search_new_nodes(tables, 0, 0, len(tables.kinds))
    split_best_leaves(tables)


def _next_in_line(tables: Tables) -> list[int]:
    """The leaves that gain most, of those whose children would be searched."""
    size = tables.plan[N_NODES]
    nodes, gains = tables.nodes[:size], tables.marks[:size, t.GAIN]
    leaves = np.flatnonzero((gains > 0) & (nodes[:, t.CHILD] == 0))
    room = max(tables.plan[t.MAX_LEAVES] - (size + 1) // 2 - 1, 0)
    leaves = leaves[np.argsort(-gains[leaves], kind="stable")[:room]]
    return list(leaves[nodes[leaves, t.DEPTH] + 1 < tables.recipe[MAX_DEPTH]])


def _smaller_children(tables: Tables, parents: list[int]) -> Wanted:
    routes, counts = routes_of(tables, parents), 2 ** int(tables.recipe[COUNT_BITS]) - 1
    n_rows, n_left = (
        tables.nodes[parents, t.MASS] & counts,
        tables.splits[parents, LEFT_MASS] & counts,
    )
    routes[parents, NEXT:] = 0
    routes[parents, NEXT + (n_rows < 2 * n_left)] = -1 - np.arange(len(parents))
    return Wanted(routes, len(parents))


def routes_of(tables: Tables, also_split: Sequence[int] = ()) -> HostArray:
    """One for each node. Those of the leaves lead nowhere."""
    size = tables.plan[N_NODES]
    left = tables.nodes[:size, t.CHILD, None]
    has_split = (left != 0) | np.isin(np.arange(size), also_split)[:, None]
    routes = passes.as_routes(np.where(has_split, tables.splits[:size], 0), tables.kinds)
    routes[:, NEXT:] = np.where(left != 0, left + np.array([1, 2]), 0)
    return routes


class SpreadStumps(Stumps):
    def _held_here(self, rows: Column, max_bins: int) -> tuple[t.Tiled, HostArray]:
        n_bins = bin_counts(self._binned, self._training.fold.data.coding)
        return without_rows(n_bins, max_bins), np.empty(0, np.int64)

    def fit_parts(self, weights: Parts) -> Stump:
        """`weights` has a row for each class, which is summed as if it were a tree."""
        tables, bins = self._tables, self._binned.bins.by_row
        ground = Ground(bins, each(passes.beside, bins, weights), each(passes.no_targets, bins))
        roots = [_ROOT] * self._n_classes
        tallies = sum_tallies(ground, self._training.recipe, self._n_bins, self._missing, roots)
        tables.by_class[...] = np.concatenate(tallies)[..., :1]
        return self._search(np.empty(0, np.int64))[0]
