"""Checks of loaded trees. The kernels that walk them check no index."""

from typing import Any

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.ensemble.adaboost.committees import Committee
from gpuselect.ensemble.gradient.chain import Boosted
from gpuselect.model import Model
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.links import LEAF_LINK, child_offset, feature_of
from gpuselect.trees.rules import ANY_VALUE, BY_SUBSET, MOST_CATEGORIES, SUBSET_WORDS


def check_trees(thing: Any) -> None:
    """Raise a `ValueError` if `thing` has trees whose walk could leave their arrays."""
    if not isinstance(thing, Model):
        return
    if hasattr(thing, "_forest"):
        _check_forest(thing._forest, thing.n_features_in_, thing._width)
    match getattr(thing, "_chain", None):
        case Boosted(forest=forest, baseline=baseline):
            _check_forest(forest, thing.n_features_in_, 0)
            _require(baseline.ndim == 1 and forest.n_trees % len(baseline) == 0, "rounds")
        case Committee(members=Forest() as forest) as committee:
            _check_forest(forest, thing.n_features_in_, committee.n_classes)
            _require(committee.weights.shape == (forest.n_trees,), "weights")


def _check_forest(forest: Forest, n_features: int, width: int) -> None:
    link, roots, n_nodes = forest.link, forest.roots, forest.n_nodes
    values = forest.value[:2] if isinstance(forest.value, Shares) else [forest.value]
    columns = link, forest.threshold, forest.depth, forest.n_rows, forest.weight, forest.gain
    _require(all(array.shape == (n_nodes,) for array in [*columns, *values]), "sizes")
    _require(forest.subset.shape in [(n_nodes, 0), (n_nodes, SUBSET_WORDS)], "sizes")
    _require(link.dtype == roots.dtype == np.int64, "types")
    _require(np.array_equal(roots, np.flatnonzero(forest.depth == 0)) and roots[0] == 0, "roots")
    _require(_within(feature_of(link), n_features), "features")
    _check_children(forest)
    sizes = {feature: len(known) for feature, known in forest.known.items()}
    by_subset = np.unique(feature_of(link[forest.threshold == BY_SUBSET])).tolist()
    _require(all(sizes.get(f, np.inf) <= MOST_CATEGORIES for f in by_subset), "categories")
    if isinstance(forest.value, Shares):
        _check_shares(forest.value, width)


def _check_children(forest: Forest) -> None:
    """Both lie further on in the same tree, and a leaf keeps every row."""
    offset, sizes = child_offset(forest.link), np.diff(forest.roots, append=forest.n_nodes)
    nodes_after = np.repeat(forest.roots + sizes, sizes) - np.arange(1, forest.n_nodes + 1)
    is_leaf = (forest.link == LEAF_LINK) & (forest.threshold == ANY_VALUE)
    _require((is_leaf | ((offset > 0) & (offset < nodes_after))).all(), "children")


def _check_shares(shares: Shares, width: int) -> None:
    n_shares = len(shares.values)
    _require(shares.classes.shape == shares.values.shape == (n_shares,), "sizes")
    places = shares.start, shares.size, shares.start + shares.size.astype(np.int64)
    _require(all(_within(array, n_shares + 1) for array in places), "shares")
    _require(_within(shares.classes, width), "classes")


def _within(array: HostArray, stop: int) -> bool:
    return array.dtype.kind in "iu" and bool(array.min() >= 0 and array.max() < stop)


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its trees have impossible {what}")
