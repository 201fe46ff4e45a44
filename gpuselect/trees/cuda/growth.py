"""Level-wise growth on a GPU. The host only queues steps and reads back how many nodes are open."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array
from gpuselect.trees import recipes as r
from gpuselect.trees.cuda import blocks, large_nodes, small_nodes, steps
from gpuselect.trees.cuda import tables as t
from gpuselect.trees.planting import Planting
from gpuselect.trees.records import N_FACTS, N_FIGURES, NodeRecords
from gpuselect.trees.rules import MISSING_BIN, NO_SPLIT, SUBSET_WORDS, UNORDERED
from gpuselect.trees.tallies import (
    CUT,
    FEATURE,
    N_SPLIT_COLUMNS,
)

# Enough to fill a large card. With fewer nodes than this, several blocks share a node's features.
_BLOCKS_IN_FLIGHT = 2048
_ROWS_WORTH_COLUMNS = 4096
_MOST_ORDER_ENTRIES = _MOST_TALLY_WORDS = 2**25


class _Frontier(NamedTuple):
    """One level's nodes, tree after tree and left to right, and their rows."""

    items: Array
    starts: Array
    trees: Array
    keys: Array
    bounds: Array
    """On each node's value, under monotonic constraints."""


class _Level(NamedTuple):
    items: Array
    nodes: Array
    bounds: Array
    run_starts: Array
    """There are no runs unless the rows are grouped by class."""
    run_masses: Array
    out: NodeRecords


def grow(device: Device, plantings: Sequence[Planting], has_subsets: bool) -> NodeRecords:
    shared, first_rows = t.share(device, plantings, has_subsets)
    frontier: _Frontier | None = _roots(device, shared, plantings, first_rows)
    levels: list[NodeRecords] = []
    while frontier is not None:
        level = _summarise(device, shared, frontier)
        splits, gains = _choose(device, shared, level, depth=len(levels))
        levels.append(level.out)
        frontier = _partition(device, shared, level, splits, gains)
    return NodeRecords(*(device.xp.concat(parts, axis=-1) for parts in zip(*levels, strict=True)))


def _roots(
    device: Device, shared: t.Shared, plantings: Sequence[Planting], first_rows: list[int]
) -> _Frontier:
    xp, parts, first_tree = device.xp, [], 0
    for planting, first_row in zip(plantings, first_rows, strict=True):
        n_trees, n_rows = planting.weights.shape
        weights = xp.reshape(xp.take(planting.weights, planting.row_order, axis=1), (-1,))
        index = xp.nonzero(weights)[0]
        rows, weights = (
            xp.take(planting.row_order, index % n_rows) + first_row,
            xp.take(weights, index),
        )
        parts.append(xp.stack([rows, weights, weights, index // n_rows + first_tree]))
        first_tree += n_trees
    items = xp.concat(parts, axis=1)
    device.launch_each(steps.weigh_items, items.shape[1], shared.targets, shared.recipes, items)
    starts = xp.searchsorted(items[t.OWNER, :], device.arange(first_tree + 1))
    keys = device.put(np.concatenate([planting.keys for planting in plantings]))
    bounds = device.put(np.tile([-np.inf, np.inf], (first_tree, 1)))
    return _Frontier(items, starts, device.arange(first_tree), keys, bounds)


def _sums_between(device: Device, values: Array, *bounds: Array) -> list[Array]:
    """Integer sums may wrap round on the way, and their differences are still right."""
    xp = device.xp
    running = xp.cumulative_sum(values, dtype=xp.int64, include_initial=True)
    return [xp.diff(xp.take(running, starts)) for starts in bounds]


def _summarise(device: Device, shared: t.Shared, frontier: _Frontier) -> _Level:
    xp, (items, starts, trees, keys, bounds) = device.xp, frontier
    n_nodes, owners = trees.shape[0], items[t.OWNER, :]
    targets = xp.take(shared.targets, items[t.ROW, :])
    starts_run = device.full(items.shape[1] + 1, True, xp.bool)
    starts_run[1:-1] = (targets[1:] != targets[:-1]) | (owners[1:] != owners[:-1])
    run_starts = xp.nonzero(starts_run)[0] if shared.by_class else starts[:1]
    (n_runs,) = _sums_between(device, xp.astype(starts_run, xp.int8), starts)
    (totals,) = _sums_between(device, items[t.AMOUNT, :], starts)
    masses, run_masses = _sums_between(device, items[t.ROW_MASS, :], starts, run_starts)
    first_runs = xp.cumulative_sum(n_runs) - n_runs
    nodes = xp.stack(
        [starts[:-1], starts[1:], trees, keys, masses, totals, first_runs, n_runs], axis=1
    )

    count_bits = xp.take(xp.astype(shared.recipes[:, r.COUNT_BITS], xp.int64), trees)
    weights = xp.astype(masses >> count_bits, xp.float64)
    if shared.outputs.shape[1]:
        classes, shares = _output_means(device, shared, frontier, count_bits, weights)
    else:
        run_owners = xp.take(owners, run_starts[:-1])
        classes = xp.take(items[t.AMOUNT, :], run_starts[:-1])
        shares = xp.astype(run_masses >> xp.take(count_bits, run_owners), xp.float64)
        shares /= xp.take(weights, run_owners)
    out = NodeRecords(
        device.empty((N_FACTS, n_nodes), xp.int32),
        device.empty((N_FIGURES, n_nodes), xp.float64),
        xp.astype(classes, xp.int32),
        shares,
        device.full((SUBSET_WORDS * shared.has_subsets, n_nodes), 0, xp.int64),
    )
    return _Level(items, nodes, bounds, run_starts, run_masses, out)


def _output_means(
    device: Device, shared: t.Shared, frontier: _Frontier, count_bits: Array, weights: Array
) -> tuple[Array, Array]:
    """Node after node, the number of each output and its mean. A batch has one `target_scale`."""
    xp, items, scale = device.xp, frontier.items, shared.recipes[0, r.TARGET_SCALE]
    row_weights = items[t.ROW_MASS, :] >> xp.take(count_bits, items[t.OWNER, :])
    means = []
    for k in range(shared.outputs.shape[1]):
        scaled = xp.take(shared.outputs[:, k], items[t.ROW, :]) * scale
        amounts = xp.astype(xp.astype(row_weights, xp.float64) * scaled, xp.int64)
        (totals,) = _sums_between(device, amounts, frontier.starts)
        means.append(xp.astype(totals, xp.float64) / weights / scale)
    shares = xp.reshape(xp.stack(means, axis=1), (-1,))
    return device.arange(shares.shape[0]) % len(means), shares


def _bins_for(shared: t.Shared, level: _Level) -> Array:
    is_large = level.items.shape[1] > _ROWS_WORTH_COLUMNS * level.nodes.shape[0]
    return shared.by_column if is_large else shared.by_row


def _feature_orders(device: Device, shared: t.Shared, n_workers: int, multiple: int) -> Array:
    """A shuffle of the features for each worker, with fewer workers if the features are many."""
    n_features = shared.by_column.shape[0]
    n_workers = min(n_workers, max(_MOST_ORDER_ENTRIES // n_features, 1))
    features = device.xp.astype(device.arange(n_features), device.xp.int32)
    return device.xp.tile(features[None, :], (n_workers + -n_workers % multiple, 1))


def _choose(device: Device, shared: t.Shared, level: _Level, depth: int) -> tuple[Array, Array]:
    """Each node's split and its gain. Nodes are sorted by size, for one of two searches."""
    xp, nodes, n_nodes = device.xp, level.nodes, level.nodes.shape[0]
    is_open = device.empty(n_nodes, xp.bool)
    device.launch_each(
        steps.open_nodes,
        n_nodes,
        shared.targets,
        shared.recipes,
        level.items,
        nodes,
        depth,
        *level.out[:2],
        is_open,
    )
    most_rows = 0 if shared.tally_shape else small_nodes.MOST_ROWS
    is_small = nodes[:, t.STOP] - nodes[:, t.START] <= most_rows
    small, large = (xp.nonzero(is_open & tier)[0] for tier in (is_small, ~is_small))

    n_lanes = max(min(_BLOCKS_IN_FLIGHT // n_nodes, shared.most_features), 1)
    # A lane that reports nothing keeps a slot past the last, and loses to any other.
    n_columns = N_SPLIT_COLUMNS if shared.tally_shape else CUT + 1
    splits = device.full((n_nodes, n_lanes, n_columns), shared.by_column.shape[0], xp.int64)
    scores = device.full((n_nodes, n_lanes), float(NO_SPLIT), xp.float64)
    inputs = (
        _bins_for(shared, level),
        level.items,
        nodes,
        shared.recipes,
        shared.logs,
        shared.edges,
        shared.first_edge,
    )
    work: tuple[Array, ...]
    if small.shape[0]:
        threads = small_nodes.THREADS
        n_workers = min(small.shape[0], 2 * threads * _BLOCKS_IN_FLIGHT)
        orders = _feature_orders(device, shared, n_workers, threads)
        work = *inputs, small, orders, splits, scores
        device.launch(small_nodes.search_small_nodes, orders.shape[0] // threads, threads, *work)
    if large.shape[0]:
        shape = shared.tally_shape or (1, 1)
        most_blocks = min(8 * _BLOCKS_IN_FLIGHT, max(_MOST_TALLY_WORDS // prod(shape), 1))
        orders = _feature_orders(device, shared, min(large.shape[0] * n_lanes, most_blocks), 1)
        tallies = device.full((orders.shape[0], *shape), 0, xp.int64)
        scratch = tallies, device.as_unsigned(tallies), device.empty(tallies.shape[:2], xp.int32)
        work = *inputs, level.run_starts, shared.kinds, shared.outputs, level.bounds, *scratch
        work = *work, large, orders, splits, scores
        device.launch(large_nodes.search_large_nodes, orders.shape[0], blocks.THREADS, *work)
    gains = device.empty(n_nodes, xp.float64)
    device.launch_each(
        steps.choose_splits,
        n_nodes,
        shared.recipes,
        nodes,
        level.run_masses,
        shared.logs,
        splits,
        scores,
        gains,
    )
    return splits, gains


def _is_subset(device: Device, shared: t.Shared, nodes: Array, splits: Array) -> Array:
    xp = device.xp
    if not shared.has_subsets:
        return device.full(nodes.shape[0], False, xp.bool)
    plantings = xp.astype(xp.take(shared.recipes[:, r.PLANTING], nodes[:, t.TREE]), xp.int64)
    places = plantings * shared.kinds.shape[1] + splits[:, 0, FEATURE]
    return xp.take(xp.reshape(shared.kinds, (-1,)), places % shared.kinds.size) == UNORDERED


def _partition(
    device: Device, shared: t.Shared, level: _Level, splits: Array, gains: Array
) -> _Frontier | None:
    """Record the splits, and move their rows to the next level. Leaves' rows are dropped."""
    xp, items, nodes = device.xp, level.items, level.nodes
    is_split = splits[:, 0, FEATURE] != t.NO_FEATURE
    parents = xp.nonzero(is_split)[0]
    if not parents.shape[0]:
        return None
    n_items, n_children = items.shape[1], 2 * parents.shape[0]
    below, above = (device.full(nodes.shape[0], bin_, xp.int32) for bin_ in (0, MISSING_BIN))
    sides = device.empty(n_items, xp.int8)
    device.launch_each(
        steps.route_items,
        n_items,
        _bins_for(shared, level),
        items,
        _is_subset(device, shared, nodes, splits),
        splits,
        below,
        above,
        sides,
    )

    lefts = xp.cumulative_sum(xp.astype(sides == steps.LEFT, xp.int64), include_initial=True)
    start, stop, tree = (xp.take(nodes[:, column], parents) for column in (t.START, t.STOP, t.TREE))
    n_left = xp.take(lefts, stop) - xp.take(lefts, start)
    sizes = xp.reshape(xp.stack([n_left, stop - start - n_left], axis=1), (-1,))
    starts, keys = (
        xp.cumulative_sum(sizes, include_initial=True),
        device.empty(n_children, xp.int64),
    )
    bounds = device.empty((n_children, 2), xp.float64)
    device.launch_each(
        steps.record_splits,
        parents.shape[0],
        *(shared.edges, shared.first_edge, shared.kinds, shared.recipes, nodes, level.bounds),
        *(parents, splits, gains, below, above, starts),
        *(level.out.facts, level.out.figures, level.out.subsets, keys, bounds),
    )
    moved = device.empty((t.N_ITEM_FIELDS, int(starts[-1])), xp.int64)
    first_child = 2 * xp.cumulative_sum(xp.astype(is_split, xp.int64)) - 2
    device.launch_each(
        steps.move_items, n_items, items, nodes, sides, lefts, first_child, starts, moved
    )
    return _Frontier(moved, starts, xp.take(tree, device.arange(n_children) // 2), keys, bounds)
