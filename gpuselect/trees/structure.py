"""A fitted tree as the arrays of scikit-learn's `tree_`, and the importances of its features."""

from dataclasses import dataclass

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.types import HostArray
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.links import child_offset, feature_of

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
    missing_go_to_left: HostArray
    n_node_samples: HostArray
    weighted_n_node_samples: HostArray
    value: HostArray


def describe_tree(forest: Forest, n_classes: int) -> TreeStructure:
    tree = forest.to(CPU)
    is_inner = child_offset(tree.link) > 0
    left = np.arange(tree.n_nodes) + child_offset(tree.link)
    return TreeStructure(
        node_count=tree.n_nodes,
        n_leaves=(tree.n_nodes + 1) // 2,
        max_depth=int(tree.depth[-1]),
        children_left=np.where(is_inner, left, _NO_CHILD),
        children_right=np.where(is_inner, left + 1, _NO_CHILD),
        feature=np.where(is_inner, feature_of(tree.link), _UNDEFINED),
        threshold=np.where(is_inner, tree.threshold, _UNDEFINED),
        missing_go_to_left=(tree.link & is_inner).astype(np.uint8),
        n_node_samples=tree.n_rows.astype(np.intp),
        weighted_n_node_samples=tree.weight.copy(),
        value=_dense_values(tree, n_classes)[:, None, :],
    )


def _dense_values(tree: Forest, n_classes: int) -> HostArray:
    if not isinstance(tree.value, Shares):
        columns = [1 - tree.value, tree.value][:n_classes] or [tree.value]
        return np.stack(columns, axis=1)
    shares = tree.value
    node = np.repeat(np.arange(tree.n_nodes), shares.size)
    entry = np.arange(len(node)) + (shares.start - np.cumsum(shares.size) + shares.size)[node]
    values = np.zeros((tree.n_nodes, n_classes))
    values[node, shares.classes[entry]] = shares.values[entry]
    return values


def feature_importances(forest: Forest, n_features: int) -> HostArray:
    """Each feature's share of each tree's fall in impurity, averaged over the trees."""
    link, gain, roots = map(forest.device.to_host, (forest.link, forest.gain, forest.roots))
    tree_gains = np.add.reduceat(gain, roots)
    sizes = np.diff(roots, append=len(link))
    shares = gain / np.repeat(np.where(tree_gains > 0, tree_gains, 1), sizes)
    importances = np.bincount(feature_of(link), shares, n_features)
    return importances / (importances.sum() or 1)
