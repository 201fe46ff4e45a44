"""Walks down fitted trees on the CPU."""

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, float64, uint64
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.links import child_offset, end_of, feature_of, survives
from gpuselect.trees.planting import Cut
from gpuselect.trees.rules import walks_right

_ROWS_IN_FLIGHT = 256
_STEPS_BETWEEN_CHECKS = 2


def find_leaves(_device: Device, forest: Forest, X: Array, leaves: Array) -> None:
    X, walking = np.ascontiguousarray(X), np.empty(_ROWS_IN_FLIGHT, np.uint32)
    has_missing = bool(np.isnan(X.min()))
    _find_leaves(forest.roots, forest.link, forest.threshold, X, has_missing, walking, leaves)


def cut_ends(_device: Device, forest: Forest, cut: Cut, ends: Array) -> None:
    _cut_ends(forest.link, forest.depth, forest.n_rows, forest.gain, cut, ends)


def add_values(_device: Device, values: Array, leaves: Array, ends: Array, sums: Array) -> None:
    _add_values(values, leaves, ends, sums)


def add_shares(_device: Device, shares: Shares, leaves: Array, ends: Array, sums: Array) -> None:
    _add_shares(shares, leaves, ends, sums)


@cpu_kernel
def _find_leaves(
    roots: Array,
    link: Array,
    threshold: Array,
    X: Array,
    has_missing: bool,
    walking: Array,
    leaves: Array,
) -> None:
    """Many rows go down a tree together, so that none waits for memory or for a branch."""
    for tree in range(len(leaves)):
        nodes = leaves[tree]
        for first in range(0, len(X), len(walking)):
            n_walking = min(len(walking), len(X) - first)
            for i in range(n_walking):
                walking[i] = first + i
                nodes[uint64(first + i)] = roots[tree]
            while n_walking:
                if has_missing:
                    n_walking = _advance(link, threshold, X, True, walking, n_walking, nodes)
                else:
                    n_walking = _advance(link, threshold, X, False, walking, n_walking, nodes)


def _advance(
    link: Array,
    threshold: Array,
    X: Array,
    has_missing: bool,
    walking: Array,
    n_walking: int,
    nodes: Array,
) -> int:
    """Move the rows down, and drop those that are at a leaf. Returns how many are left."""
    n_left = 0
    for i in range(n_walking):
        row = walking[i]
        node, offset = uint64(nodes[row]), 0
        for _ in range(_STEPS_BETWEEN_CHECKS):
            value, offset = (
                float64(X[row, uint64(feature_of(link[node]))]),
                child_offset(link[node]),
            )
            right = walks_right(value, threshold[node], link[node] if has_missing else 1)
            node += uint64(offset + right)
        nodes[row] = node
        walking[uint64(n_left)] = row
        n_left += offset != 0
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
