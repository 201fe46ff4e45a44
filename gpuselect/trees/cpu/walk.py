"""Walks down fitted trees on the CPU."""

from typing import NamedTuple

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, float64, int64, uint64
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.limits import limit_tree
from gpuselect.trees.links import child_offset, end_of, feature_of, side_of, survives
from gpuselect.trees.planting import Cut
from gpuselect.trees.rules import walks_right

_ROWS_IN_FLIGHT = 128
_STEPS_BETWEEN_CHECKS = 4
_NODES_IN_A_CACHE_LINE = 8
_FEATURES_WORTH_A_TREE = 16  # a row is searched for NaN if that costs less than a careful walk
_PLAIN, _MISSING, _SUBSETS = range(3)  # what a walk must take care of


class _Walk(NamedTuple):
    link: Array
    threshold: Array
    subset: Array
    X: Array
    rows: Array
    """The rows that are on their way down, and the node that each has reached."""
    nodes: Array
    next_nodes: Array


def find_leaves(_device: Device, forest: Forest, X: Array, leaves: Array) -> None:
    X = np.ascontiguousarray(X)
    scratch = np.empty((3, _ROWS_IN_FLIGHT), np.uint32)
    walk = _Walk(forest.link, forest.threshold, np.ascontiguousarray(forest.subset), X, *scratch)
    may_miss = X.shape[1] > _FEATURES_WORTH_A_TREE * forest.n_trees or np.isnan(X.min())
    care = _SUBSETS if forest.subset.shape[1] else _MISSING if may_miss else _PLAIN
    _find_leaves(walk, forest.roots, care, leaves)


def cut_ends(_device: Device, forest: Forest, cut: Cut, ends: Array) -> None:
    _cut_ends(forest.link, forest.depth, forest.n_rows, forest.gain, cut, ends)


def limit_trees(
    _device: Device, forest: Forest, cut: Cut, ends: Array, heap: Array, worth: Array
) -> None:
    bounds = np.append(forest.roots, forest.n_nodes)
    _limit_trees(bounds, forest.link, forest.gain, cut, ends, heap, worth)


def add_values(_device: Device, values: Array, leaves: Array, ends: Array, sums: Array) -> None:
    _add_values(values, leaves, ends, sums)


def add_shares(_device: Device, shares: Shares, leaves: Array, ends: Array, sums: Array) -> None:
    _add_shares(shares, leaves, ends, sums)


@cpu_kernel
def _find_leaves(walk: _Walk, roots: Array, care: int, leaves: Array) -> None:
    """Many rows go down a tree together, so that none waits for memory or for a branch."""
    for tree in range(len(leaves)):
        _preload(walk, roots[tree], roots[tree + 1] if tree + 1 < len(roots) else len(walk.link))
        for first in range(0, len(walk.X), _ROWS_IN_FLIGHT):
            n_walking = min(_ROWS_IN_FLIGHT, len(walk.X) - first)
            for i in range(n_walking):
                walk.rows[i], walk.nodes[i] = first + i, roots[tree]
            while n_walking:
                if care == _PLAIN:  # each call is compiled for its constant
                    n_walking = _advance(walk, _PLAIN, n_walking, leaves[tree])
                elif care == _MISSING:
                    n_walking = _advance(walk, _MISSING, n_walking, leaves[tree])
                else:
                    n_walking = _advance(walk, _SUBSETS, n_walking, leaves[tree])


def _preload(walk: _Walk, start: int, stop: int) -> None:
    """Read a tree into the cache in order, which is far faster than missing its lines at random."""
    if 32 * len(walk.X) > stop - start:
        touched = 0
        for node in range(uint64(start), uint64(stop), uint64(_NODES_IN_A_CACHE_LINE)):
            touched += walk.link[node] + (walk.threshold[node] > 0)
        walk.nodes[0] = touched  # so that the compiler keeps the reads


def _step(walk: _Walk, care: int, i: int) -> int:
    node = walk.nodes[i]
    link = walk.link[node]
    value = float64(walk.X[walk.rows[i], uint64(feature_of(link))])
    if care == _SUBSETS:
        return int64(
            node
            + child_offset(link)
            + side_of(value, walk.threshold[node], link, walk.subset[node])
        )
    right = walks_right(value, walk.threshold[node], link if care == _MISSING else 1)
    return int64(node + child_offset(link) + right)


def _advance(walk: _Walk, care: int, n_walking: int, leaves: Array) -> int:
    """Move the rows down, and drop those that have stopped. Returns how many are left."""
    for _ in range(_STEPS_BETWEEN_CHECKS - 1):
        for i in range(n_walking):
            walk.nodes[i] = _step(walk, care, i)
    # Not in the next loop, where each row's reads would wait to learn where the last row wrote.
    for i in range(n_walking):
        walk.next_nodes[i] = _step(walk, care, i)
    n_left = 0
    for i in range(n_walking):
        row, before, node = walk.rows[i], walk.nodes[i], walk.next_nodes[i]
        leaves[row] = node
        walk.rows[uint64(n_left)], walk.nodes[uint64(n_left)] = row, node
        n_left += node != before
    return n_left


@cpu_kernel
def _cut_ends(link: Array, depth: Array, n_rows: Array, gain: Array, cut: Cut, ends: Array) -> None:
    for node in range(len(link)):
        if depth[node] == 0:
            ends[node] = node
        end, left = ends[node], node + child_offset(link[node])
        if left > node:
            is_kept = (end == node) & survives(
                depth[node],
                n_rows[node],
                gain[node],
                cut.max_depth,
                cut.min_split_rows,
                cut.min_gain,
            )
            ends[uint64(left)] = left if is_kept else end
            ends[uint64(left + 1)] = left + 1 if is_kept else end


@cpu_kernel
def _limit_trees(
    bounds: Array, link: Array, gain: Array, cut: Cut, ends: Array, heap: Array, worth: Array
) -> None:
    for tree in range(len(bounds) - 1):
        root, stop = bounds[tree], bounds[tree + 1]
        limit_tree(root, stop, link, gain, cut.max_leaves, cut.ccp_alpha, ends, heap, worth)


@cpu_kernel
def _add_values(values: Array, leaves: Array, ends: Array, sums: Array) -> None:
    for tree in range(len(leaves)):
        for row in range(len(sums)):
            if leaves[tree, row] >= 0:
                sums[row, 0] += values[end_of(leaves[tree, row], ends)]


@cpu_kernel
def _add_shares(shares: Shares, leaves: Array, ends: Array, sums: Array) -> None:
    for tree in range(len(leaves)):
        for row in range(len(sums)):
            if leaves[tree, row] >= 0:
                node = end_of(leaves[tree, row], ends)
                start = uint64(shares.start[node])
                for i in range(start, start + uint64(shares.size[node])):
                    sums[row, uint64(shares.classes[i])] += shares.values[i]
