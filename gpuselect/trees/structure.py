"""A fitted tree as the arrays of scikit-learn's `tree_`, and the importances of its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.types import HostArray
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.links import child_offset, feature_of
from gpuselect.trees.rules import BY_SUBSET, in_subset

_NO_CHILD, _UNDEFINED = -1, -2  # scikit-learn's marks for a leaf


@dataclass(frozen=True)
class TreeStructure:
    """A copy of one tree, numbered level by level."""

    node_count: int
    n_leaves: int
    max_depth: int
    children_left: HostArray
    children_right: HostArray
    feature: HostArray
    threshold: HostArray
    """NaN where a node splits by `left_categories`."""
    left_categories: dict[int, HostArray]
    right_categories: dict[int, HostArray]
    missing_go_to_left: HostArray
    n_node_samples: HostArray
    weighted_n_node_samples: HostArray
    gain: HostArray
    value: HostArray


def describe_tree(forest: Forest, values: HostArray) -> TreeStructure:
    """Categories are given as their codes."""
    tree = forest.to(CPU)
    is_inner, feature = child_offset(tree.link) > 0, feature_of(tree.link)
    left = np.arange(tree.n_nodes) + child_offset(tree.link)
    threshold = np.where(is_inner, tree.threshold, _UNDEFINED)
    sides: tuple[dict[int, HostArray], ...] = {}, {}
    for node in np.flatnonzero(is_inner & np.isin(feature, list(tree.known))).tolist():
        known = tree.known[feature[node]]
        if threshold[node] == BY_SUBSET:
            is_right = in_subset(tree.subset[node], 0, np.arange(len(known))) == 1  # type: ignore[arg-type]
            sides[0][node], sides[1][node] = known[np.logical_not(is_right)], known[is_right]
            threshold[node] = np.nan
        else:
            threshold[node] = known[int(min(threshold[node], len(known) - 1))]
    return TreeStructure(
        node_count=tree.n_nodes,
        n_leaves=(tree.n_nodes + 1) // 2,
        max_depth=int(tree.depth[-1]),
        children_left=np.where(is_inner, left, _NO_CHILD),
        children_right=np.where(is_inner, left + 1, _NO_CHILD),
        feature=np.where(is_inner, feature, _UNDEFINED),
        threshold=threshold,
        left_categories=sides[0],
        right_categories=sides[1],
        missing_go_to_left=(tree.link & is_inner).astype(np.uint8),
        n_node_samples=tree.n_rows.astype(np.intp),
        weighted_n_node_samples=tree.weight.copy(),
        gain=tree.gain.copy(),
        value=values,
    )


def node_values(forest: Forest, width: int) -> HostArray:
    """(nodes, classes or outputs)"""
    tree = forest.to(CPU)
    if not isinstance(tree.value, Shares):
        columns = [1 - tree.value, tree.value][:width] or [tree.value]
        return np.stack(columns, axis=1)
    shares = tree.value
    node = np.repeat(np.arange(tree.n_nodes), shares.size)
    entry = np.arange(len(node)) + (shares.start - np.cumsum(shares.size) + shares.size)[node]
    values = np.zeros((tree.n_nodes, width))
    values[node, shares.classes[entry]] = shares.values[entry]
    return values


def feature_importances(forest: Forest, n_features: int, weights: Any = 1.0) -> HostArray:
    """Each feature's share of each tree's fall in impurity, averaged with the trees' `weights`.

    With None for `weights`, it is the share of the whole forest's.
    """
    link, gain, roots = map(forest.device.to_host, (forest.link, forest.gain, forest.roots))
    tree_gains = np.add.reduceat(gain, roots)
    sizes = np.diff(roots, append=len(link))
    factors = (
        1.0
        if weights is None
        else np.repeat(weights / np.where(tree_gains > 0, tree_gains, 1), sizes)
    )
    shares = gain * factors
    importances = np.bincount(feature_of(link), shares, n_features)
    return importances / (importances.sum() or 1)
