"""Walks down fitted trees on a GPU."""

from gpuselect.backend.cuda_jit import thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, float64, int32, int64
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.limits import limit_tree
from gpuselect.trees.links import child_offset, end_of, feature_of, side_of, survives
from gpuselect.trees.planting import Cut


def find_leaves(device: Device, forest: Forest, X: Array, leaves: Array) -> None:
    device.launch_each(
        _find_leaves,
        leaves.size,
        forest.roots,
        forest.link,
        forest.threshold,
        forest.subset,
        X,
        leaves,
    )


def cut_ends(device: Device, forest: Forest, cut: Cut, ends: Array) -> None:
    parents = device.empty(forest.n_nodes, device.xp.int32)
    device.launch_each(_find_parents, forest.n_nodes, forest.link, parents)
    device.launch_each(
        _cut_ends, forest.n_nodes, parents, forest.depth, forest.n_rows, forest.gain, *cut[:3], ends
    )


def limit_trees(
    device: Device, forest: Forest, cut: Cut, ends: Array, heap: Array, worth: Array
) -> None:
    tree_parts = forest.roots, forest.link, forest.gain
    device.launch_each(_limit_trees, forest.n_trees, *tree_parts, *cut[3:], ends, heap, worth)


def add_values(device: Device, values: Array, leaves: Array, ends: Array, sums: Array) -> None:
    device.launch_each(_add_values, sums.shape[0], values, leaves, ends, sums)


def add_shares(device: Device, shares: Shares, leaves: Array, ends: Array, sums: Array) -> None:
    device.launch_each(_add_shares, sums.shape[0], *shares, leaves, ends, sums)


def _find_leaves(
    roots: Array, link: Array, threshold: Array, subset: Array, X: Array, leaves: Array
) -> None:
    """A thread for each tree and row. Neighbouring threads walk the same tree."""
    tree, row = thread_index() // int64(len(X)), thread_index() % int64(len(X))
    if tree < len(leaves):
        node = int64(roots[tree])
        while child_offset(link[node]) > 0:
            value = float64(X[row, feature_of(link[node])])
            node += child_offset(link[node]) + side_of(
                value, threshold[node], link[node], subset[node]
            )
        leaves[tree, row] = int32(node)


def _find_parents(link: Array, parents: Array) -> None:
    node = thread_index()
    if node >= len(link):
        return
    left = node + child_offset(link[node])
    if left > node:
        parents[left] = int32(node)
        parents[left + 1] = int32(node)


def _cut_ends(
    parents: Array,
    depth: Array,
    n_rows: Array,
    gain: Array,
    max_depth: int,
    min_rows: int,
    min_gain: float,
    ends: Array,
) -> None:
    """A node ends at the highest of its ancestors that the cut makes a leaf."""
    if thread_index() >= len(ends):
        return
    node, end = int32(thread_index()), int32(thread_index())
    while depth[node] > 0:
        node = parents[node]
        if not survives(depth[node], n_rows[node], gain[node], max_depth, min_rows, min_gain):
            end = node
    ends[thread_index()] = end


def _limit_trees(
    roots: Array,
    link: Array,
    gain: Array,
    max_leaves: int,
    ccp_alpha: float,
    ends: Array,
    heap: Array,
    worth: Array,
) -> None:
    tree, last = thread_index(), int64(len(roots)) - 1
    if tree <= last:
        stop = roots[min(tree + 1, last)] if tree < last else int64(len(link))
        limit_tree(roots[tree], stop, link, gain, max_leaves, ccp_alpha, ends, heap, worth)


def _add_values(values: Array, leaves: Array, ends: Array, sums: Array) -> None:
    row = thread_index()
    if row < len(sums):
        total = sums[row, 0]
        for tree in range(int64(len(leaves))):
            if leaves[tree, row] >= 0:
                total += values[end_of(leaves[tree, row], ends)]
        sums[row, 0] = total


def _add_shares(
    start: Array,
    size: Array,
    classes: Array,
    values: Array,
    leaves: Array,
    ends: Array,
    sums: Array,
) -> None:
    row = thread_index()
    if row < len(sums):
        for tree in range(int64(len(leaves))):
            if leaves[tree, row] >= 0:
                node = end_of(leaves[tree, row], ends)
                for i in range(start[node], start[node] + int64(size[node])):
                    sums[row, classes[i]] += values[i]
