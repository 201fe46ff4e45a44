"""Depth-first growth on the CPU."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.device import Device
from gpuselect.backend.instructions import read_count
from gpuselect.backend.threads import run_stoppable
from gpuselect.backend.types import Array, float64, int64, uint16, uint64
from gpuselect.trees.cpu.search import best_split
from gpuselect.trees.cpu.tallying import output_amount
from gpuselect.trees.cpu.workspace import Node, Tallying, Workspace, make_tallying, make_workspace
from gpuselect.trees.planting import Planting
from gpuselect.trees.recipes import ROOT_WEIGHT, Recipe
from gpuselect.trees.records import (
    N_FACTS,
    N_FIGURES,
    N_SHARES,
    TEST,
    VALUE,
    NodeRecords,
    record_node,
    record_split,
    record_subset,
    record_threshold,
)
from gpuselect.trees.rules import (
    ANY_VALUE,
    GINI,
    MISSING_BIN,
    NO_SPLIT,
    SUBSET_WORDS,
    UNORDERED,
    child_key,
    class_term,
    feature_key,
    gain_of,
    gains_enough,
    gap_share,
    goes_right,
    has_outputs,
    may_split,
    node_mean,
    node_test,
    row_amount,
    row_mass,
)
from gpuselect.trees.tallies import as_two_bins, bounds_below


def grow(_device: Device, plantings: Sequence[Planting], has_subsets: bool) -> NodeRecords:
    (planting,) = plantings  # a thread gains nothing from more
    recipe, (n_trees, n_rows) = planting.recipe, planting.weights.shape
    work = make_workspace(n_rows, len(planting.bins.by_column), recipe)
    room = n_trees * min(2 * n_rows, 2 ** min(recipe.max_depth + 1, 32))
    facts, figures = np.empty((N_FACTS, room), np.int32), np.empty((N_FIGURES, room))
    subsets = np.zeros((SUBSET_WORDS * has_subsets, room), np.int64)
    # Every class in every node would be far too much room, so guess, and repeat if it was short.
    n_shares = room * 2 * recipe.n_columns.bit_length() if recipe.criterion >= GINI else 0
    n_shares += room * planting.outputs.shape[1]
    n_updates = n_trees * n_rows * recipe.max_features * min(n_rows.bit_length(), recipe.max_depth)
    while True:
        out = NodeRecords(facts, figures, np.empty(n_shares, np.int32), np.empty(n_shares), subsets)
        kernel = partial(_grow_trees, planting, work, make_tallying(planting, work), out)
        n_nodes, n_shares = run_stoppable(kernel, partial(work.halt.fill, 1), n_updates)
        if n_shares <= len(out.shares):
            shares = out.share_classes[:n_shares].copy(), out.shares[:n_shares].copy()
            return NodeRecords(
                facts[:, :n_nodes], figures[:, :n_nodes], *shares, subsets[:, :n_nodes]
            )


@cpu_kernel
def _grow_trees(
    planting: Planting, work: Workspace, tallying: Tallying | None, out: NodeRecords
) -> tuple[int, int]:
    """Returns the numbers of nodes and of class shares."""
    recipe, index, n_shares = planting.recipe, 0, 0
    for tree in range(len(planting.keys)):
        n_rows, root_weight = _plant_root(planting, work, tree)
        n_pending = _push(work.pending, 0, 0, n_rows, 0, planting.keys[tree])
        if tallying is not None:
            tallying.recipe[ROOT_WEIGHT] = root_weight
            tallying.pending_bounds[0, 0], tallying.pending_bounds[0, 1] = -ANY_VALUE, ANY_VALUE
        while n_pending and not read_count(work.halt):
            n_pending -= 1
            start, stop, depth, key = _peek(work.pending, n_pending)
            node, is_pure = _summarise(planting, work, start, stop, root_weight)
            weight = float64(node.mass >> recipe.count_bits) * recipe.weight_unit
            record_node(out.facts, out.figures, index, tree, depth, stop - start, weight)
            n_shares = _record_value(planting, work, node, is_pure, out, index, n_shares)
            if tallying is not None:
                n_shares = _record_outputs(planting, work, node, out, index, n_shares)
                tallying.bounds[0] = tallying.pending_bounds[n_pending, 0]
                tallying.bounds[1] = tallying.pending_bounds[n_pending, 1]
            is_open = may_split(stop - start, depth, recipe.min_split_rows, recipe.max_depth)
            if is_open & (not is_pure):
                first, middle = _split(planting, work, tallying, node, key, root_weight, out, index)
                if middle > first:
                    if tallying is not None:
                        kind = planting.kinds[out.facts[TEST, index] >> 1]
                        _push_bounds(tallying, node, int64(kind), n_pending)
                    last, left, right = first + stop - start, child_key(key, 0), child_key(key, 1)
                    n_pending = _push(work.pending, n_pending, middle, last, depth + 1, right)
                    n_pending = _push(work.pending, n_pending, first, middle, depth + 1, left)
            index += 1
    for grown in range(index):  # in a loop of their own, the cache misses overlap
        record_threshold(
            out.facts, out.figures, grown, planting.bins.edges, planting.bins.first_edge
        )
    return index, n_shares


def _push_bounds(tallying: Tallying, node: Node, kind: int, top: int) -> None:
    for side in range(2):
        bounds = tallying.pending_bounds[top + 1 - side]
        bounds[0], bounds[1] = bounds_below(
            tallying.recipe, kind, node.mass, node.total, tallying.split, tallying.bounds, side
        )


def _push(pending: Array, top: int, start: int, stop: int, depth: int, key: int) -> int:
    pending[top, 0], pending[top, 1], pending[top, 2], pending[top, 3] = start, stop, depth, key
    return top + 1


def _peek(pending: Array, top: int) -> tuple[int, int, int, int]:
    return pending[top, 0], pending[top, 1], pending[top, 2], pending[top, 3]


def _plant_root(planting: Planting, work: Workspace, tree: int) -> tuple[int, float]:
    """List the rows that have weight in this tree. Returns their number and weight."""
    recipe, size, total = planting.recipe, 0, 0
    for i in range(len(planting.row_order)):
        row = uint64(planting.row_order[i])
        weight, target = planting.weights[tree, row], planting.targets[row]
        work.rows[uint64(size)] = row
        work.mass[uint64(size)] = row_mass(weight, recipe.count_bits)
        work.amount[uint64(size)] = row_amount(
            recipe.criterion, weight, target, recipe.centre, recipe.target_scale
        )
        size += weight > 0
        total += weight
    return size, float64(total)


def _summarise(
    planting: Planting, work: Workspace, start: int, stop: int, root_weight: float
) -> tuple[Node, bool]:
    """The node's totals, and whether all its rows have one target."""
    recipe, mass, total = planting.recipe, 0, 0
    if recipe.criterion >= GINI:
        mass, total = _renumber_classes(recipe, work, start, stop)
        is_pure = total == 1
    else:
        for i in range(uint64(start), uint64(stop)):
            mass += work.mass[i]
            total += work.amount[i]
        first, end = planting.targets[work.rows[uint64(start)]], start + 1
        while end < stop and planting.targets[work.rows[uint64(end)]] == first:
            end += 1
        is_pure = end == stop
    return Node(start, stop, mass, total, recipe.min_leaf_share * root_weight), is_pure


def _renumber_classes(recipe: Recipe, work: Workspace, start: int, stop: int) -> tuple[int, int]:
    """Number the classes present from 0, so that a deep node's histogram is narrow.

    Also sums `work.class_weight`, and leaves a row of each class in `work.left_weight`.
    """
    mass, class_mass, k, previous = 0, 0, 0, work.amount[uint64(start)]
    for i in range(uint64(start), uint64(stop)):
        is_new = work.amount[i] != previous
        previous = work.amount[i]
        k += is_new
        class_mass = work.mass[i] + (0 if is_new else class_mass)
        mass += work.mass[i]
        work.amount[i] = k
        work.class_weight[uint64(k)] = class_mass >> recipe.count_bits
        work.left_weight[uint64(k)] = work.rows[i]
    return mass, k + 1


def _record_value(
    planting: Planting,
    work: Workspace,
    node: Node,
    is_pure: bool,
    out: NodeRecords,
    index: int,
    n_shares: int,
) -> int:
    """Write the node's mean or its class shares. Returns the new number of shares."""
    recipe, weight = planting.recipe, node.mass >> planting.recipe.count_bits
    if recipe.criterion < GINI:
        mean = node_mean(weight, node.total, recipe.centre, recipe.target_scale)
        only = planting.targets[work.rows[uint64(node.start)]]
        out.figures[VALUE, index] = only if is_pure else mean
        return n_shares
    out.facts[N_SHARES, index] = node.total
    if n_shares + node.total <= len(out.shares):
        for k in range(node.total):
            out.share_classes[n_shares + k] = planting.targets[work.left_weight[k]]
            out.shares[n_shares + k] = float64(work.class_weight[k]) / float64(weight)
    return n_shares + node.total


def _record_outputs(
    planting: Planting, work: Workspace, node: Node, out: NodeRecords, index: int, n_shares: int
) -> int:
    """Each of several outputs has a share in every node: its mean."""
    recipe, weight = planting.recipe, node.mass >> planting.recipe.count_bits
    if not has_outputs(recipe.criterion):
        return n_shares
    out.facts[N_SHARES, index] = recipe.n_columns
    for k in range(recipe.n_columns):
        total = 0
        for i in range(node.start, node.stop):
            total += output_amount(planting, work, uint64(i), k)
        out.share_classes[n_shares + k] = k
        out.shares[n_shares + k] = node_mean(weight, total, 0.0, recipe.target_scale)
    return n_shares + recipe.n_columns


def _split(
    planting: Planting,
    work: Workspace,
    tallying: Tallying | None,
    node: Node,
    key: int,
    root_weight: float,
    out: NodeRecords,
    index: int,
) -> tuple[int, int]:
    """Split the node if it gains. Returns where its children start, or (0, 0) for a leaf."""
    bins, recipe, n_rows = planting.bins, planting.recipe, node.stop - node.start
    score, feature, cut, at = best_split(planting, work, tallying, node, key)
    if score == NO_SPLIT:
        return 0, 0
    gain = _gain(recipe, work, node, score) / root_weight * recipe.gain_unit
    if not gains_enough(gain, recipe.min_gain):
        return 0, 0
    is_unordered = planting.kinds[feature] == UNORDERED
    if tallying is not None:
        for i in range(at, at + n_rows * is_unordered):
            work.column[i] = as_two_bins(int64(work.column[i]), tallying.split)
    n_left, below, above = _survey_cut(work.column, at, n_rows, cut)
    test = node_test(feature, cut, n_left, n_rows)
    share = gap_share(recipe.is_random, feature_key(key, feature))
    record_split(out.facts, out.figures, index, test, below, above, share, gain)
    if tallying is not None:  # noqa: SIM102  (Numba prunes only a plain test of None)
        if is_unordered:
            record_subset(out.figures, out.subsets, index, tallying.split)
    half = len(bins.by_row)
    first = node.start + half if node.start < half else node.start - half
    _partition(work, node, at, cut, first, first + n_left)
    return first, first + n_left


def _gain(recipe: Recipe, work: Workspace, node: Node, score: float) -> float:
    terms, weight = float64(0), node.mass >> recipe.count_bits
    if recipe.criterion >= GINI:
        for k in range(node.total):
            terms += class_term(recipe.criterion, work.class_weight[k], work.logs)
    return gain_of(recipe.criterion, score, weight, node.total, terms, work.logs)


def _survey_cut(column: Array, at: int, n_rows: int, cut: int) -> tuple[int, int, int]:
    """The number of rows that go left, and the bins next to the cut on either side."""
    n_right, first_right = 0, (cut >> 2) + 1
    least, most = uint16(MISSING_BIN), uint16(0)
    for i in range(uint64(at), uint64(at + n_rows)):
        n_right += goes_right(int64(column[i]), cut)
        distance = uint16(column[i] - first_right)  # bins on the left wrap round to the top
        least, most = min(least, distance), max(most, distance)
    return n_rows - n_right, (most + first_right) & MISSING_BIN, least + first_right


def _partition(work: Workspace, node: Node, at: int, cut: int, left: int, right: int) -> None:
    """Move the rows to the children's ranges, keeping their order and without a branch."""
    offset = uint64(at - node.start)
    for i in range(uint64(node.start), uint64(node.stop)):
        side = int64(goes_right(int64(work.column[offset + i]), cut))
        place = uint64(left + (-side & (right - left)))
        work.rows[place] = work.rows[i]
        work.mass[place] = work.mass[i]
        work.amount[place] = work.amount[i]
        left += 1 - side
        right += side
