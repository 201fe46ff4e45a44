"""The steps between two passes, which the host takes for a whole level. They are CPU kernels."""

from typing import NamedTuple

import numpy as np

from gpuselect.backend.types import Array, float64, int64, uint64
from gpuselect.trees import rules
from gpuselect.trees.planting import small_logarithms
from gpuselect.trees.recipes import ROOT_WEIGHT, Recipe
from gpuselect.trees.records import record_split, record_subset, record_threshold
from gpuselect.trees.rules import (
    GINI,
    NO_SPLIT,
    UNORDERED,
    cell_of,
    class_term,
    draw_feature,
    feature_key,
    gain_of,
    gap_share,
    node_test,
    return_features,
    wants_feature,
    window,
)
from gpuselect.trees.spread.passes import Sums, Views
from gpuselect.trees.spread.rows import CELL_BITS, COLUMN, FIRST_CELL, LOWEST, SHIFT
from gpuselect.trees.tallies import (
    CUT,
    FEATURE,
    LEFT_MASS,
    N_SPLIT_COLUMNS,
    SLOT,
    SPARE_ROWS,
    bounds_below,
    clear_cells,
    list_cells,
    search_tally,
)


class Nodes(NamedTuple):
    """Some nodes of one level."""

    tree: Array
    key: Array
    bounds: Array
    n_rows: Array
    """Until a root has been surveyed, the most that it can have."""
    beside: Array
    """The column that the node's parent split."""


class Choices(NamedTuple):
    """For each node. A split's SLOT is its feature's number among those that its tree has."""

    split: Array
    gain: Array
    """NO_SPLIT if it found none."""
    bounds_below: Array
    found_varying: Array


class Scratch(NamedTuple):
    recipe: Array
    logs: Array
    tally: Array
    occupied: Array
    last_listed: Array
    """For each view, the last listed cell that it has. Each of those names the one before."""
    earlier: Array


def no_choices(n_nodes: int) -> Choices:
    splits = np.zeros((n_nodes, N_SPLIT_COLUMNS), np.int64)
    return Choices(
        splits, np.full(n_nodes, NO_SPLIT), np.empty((n_nodes, 2, 2)), np.ones(n_nodes, bool)
    )


def make_scratch(recipe: Recipe, views: Views, sums: Sums) -> Scratch:
    n_cells = max(recipe.n_cells, rules.MOST_CATEGORIES) + 1
    return Scratch(
        np.array(recipe, np.float64),
        small_logarithms(),
        np.zeros((n_cells + SPARE_ROWS, 1 + recipe.n_columns), np.int64),
        np.empty(n_cells, np.int32),
        np.full(len(views.table), -1),
        np.empty(len(sums.listed), np.int64),
    )


def draw_features(keys: Array, order: Array, drawn: Array) -> None:
    for node in range(len(keys)):
        for slot in range(drawn.shape[1]):
            drawn[node, slot] = draw_feature(order, keys[node], slot)
        return_features(order, drawn.shape[1])


def zoom_views(
    recipe: Recipe, edges: Array, first_edge: Array, kinds: Array, keys: Array, drawn: Array,
    ranges: Array, table: Array, sizes: Array,
) -> None:  # fmt: skip
    """Fit each view to the lowest and the highest of its node's bins."""
    for view in range(len(table)):
        column, lowest, highest = table[view, COLUMN], ranges[view, 0], ranges[view, 1]
        if (kinds[column] != UNORDERED) & (lowest <= highest):
            key = feature_key(keys[view], drawn[view])
            lowest, shift = window(
                recipe.is_random, edges, first_edge[column], lowest, highest, recipe.n_cells, key
            )
            table[view, LOWEST], table[view, SHIFT] = lowest, shift
            sizes[view] = cell_of(highest, lowest, shift) + 2
        elif lowest > highest:
            sizes[view] = 1


def choose_splits(
    recipe: Recipe, kinds: Array, n_features: int, nodes: Nodes, root_weights: Array,
    is_open: Array, drawn: Array, views: Views, sizes: Array, sums: Sums, work: Scratch,
    out: Choices,
) -> None:  # fmt: skip
    for i in range(len(sums.listed)):
        view = uint64(sums.listed[i] >> CELL_BITS)
        work.earlier[i], work.last_listed[view] = work.last_listed[view], i
    missing, width = len(work.tally) - SPARE_ROWS - 1, recipe.n_columns
    for node in range(len(is_open)):
        if not is_open[node]:
            continue
        root_weight = work.recipe[ROOT_WEIGHT] = root_weights[nodes.tree[node]]
        split, bounds, best, found = out.split[node], nodes.bounds[node], NO_SPLIT, False
        for slot in range(drawn.shape[1]):
            if not wants_feature(slot, recipe.max_features, n_features, found):
                break
            index = views.first[node] + slot
            view = views.table[index]
            _load_tally(sums, work, index, int64(view[FIRST_CELL]), sizes[index], missing)
            n_listed = list_cells(work.tally, sizes[index] - 1, work.occupied)
            kind, has_missing = int64(kinds[view[COLUMN]]), int64(work.tally[missing, 0] != 0)
            if n_listed + has_missing > 1:
                score = search_tally(
                    work.recipe, work.logs, bounds, kind,
                    feature_key(nodes.key[node], drawn[node, slot]), work.tally, width,
                    work.occupied, n_listed, missing, int64(view[LOWEST]), int64(view[SHIFT]),
                    best, split,
                )  # fmt: skip
                if score > best:
                    split[FEATURE], split[SLOT] = view[COLUMN], drawn[node, slot]
                best, found = score, True
                n_listed += has_missing * int64(kind == UNORDERED)
            clear_cells(work.tally, width, work.occupied, n_listed, missing)
        out.found_varying[node] = found
        if best != NO_SPLIT:
            totals, kind = sums.totals[node], int64(kinds[split[FEATURE]])
            out.gain[node] = _gain(recipe, totals, best, work.logs) / root_weight * recipe.gain_unit
            for side in range(2):
                below = out.bounds_below[node, side]
                below[0], below[1] = bounds_below(
                    work.recipe, kind, totals[0], totals[1], split, bounds, side
                )


def _load_tally(sums: Sums, work: Scratch, view: int, first: int, size: int, missing: int) -> None:
    for cell in range(size * int64(first >= 0)):
        _add_cell(work.tally, cell, missing, sums.cells[uint64(first + cell)])
    i = work.last_listed[view]
    while i >= 0:
        cell = sums.listed[i] & ((1 << CELL_BITS) - 1)
        _add_cell(work.tally, cell, missing, sums.listed_cells[i])
        i = work.earlier[i]


def _add_cell(tally: Array, cell: int, missing: int, sums: Array) -> None:
    for column in range(len(sums)):
        tally[uint64(cell - 1 if cell else missing), column] += sums[column]


def _gain(recipe: Recipe, totals: Array, score: float, logs: Array) -> float:
    terms = float64(0)
    for k in range(1, len(totals) if recipe.criterion >= GINI else 0):
        terms += class_term(recipe.criterion, totals[k], logs)
    return gain_of(recipe.criterion, score, totals[0] >> recipe.count_bits, totals[1], terms, logs)


def record_splits(
    recipe: Recipe, edges: Array, first_edge: Array, kinds: Array, parents: Array, nodes: Nodes,
    choices: Choices, ranges: Array, facts: Array, figures: Array, subsets: Array,
) -> None:  # fmt: skip
    """`ranges` has each child's bins of its parent's feature. `first_edge` is (trees, features)."""
    for i in range(len(parents)):
        node, split = parents[i], choices.split[parents[i]]
        n_left = split[LEFT_MASS] & ((1 << recipe.count_bits) - 1)
        test = node_test(split[SLOT], split[CUT], n_left, nodes.n_rows[node])
        share = gap_share(recipe.is_random, feature_key(nodes.key[node], split[SLOT]))
        below, above = ranges[2 * i, 1], ranges[2 * i + 1, 0]
        record_split(facts, figures, node, test, below, above, share, choices.gain[node])
        if kinds[split[FEATURE]] == UNORDERED:
            record_subset(figures, subsets, node, split)
        record_threshold(facts, figures, node, edges, first_edge[nodes.tree[node]])
