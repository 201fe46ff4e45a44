"""An estimator's parameters, sorted into those that need their own trees and those that do not."""

from math import ceil, log2, sqrt
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.parameters import as_key
from gpuselect.backend.types import HostArray
from gpuselect.trees.fold import Fold
from gpuselect.trees.planting import UNLIMITED, Cut
from gpuselect.trees.rules import MISSING_BIN, UNORDERED

# With max_bins="auto" a column has as many bins as 16 bits hold, and each node zooms in on its own
# range of them with this many histogram cells.
AUTO_CELLS = 256


class Growth(NamedTuple):
    """Candidates with equal `Growth` have the same trees, up to their number and a cut."""

    seed: int
    is_forest: bool
    criterion: str
    max_features: int
    min_samples_leaf: str
    """As text, like `max_samples` and `class_weight`, because 1 and 1.0 are equal and differ."""
    min_weight_fraction_leaf: float
    max_bins: int | str
    bootstrap: bool
    max_samples: str
    class_weight: str
    is_random: bool
    monotonic_cst: str
    subspace: "Subspace | None"


class Subspace(NamedTuple):
    """The features that each member of a bagged model draws."""

    size: int
    with_replacement: bool


def growth_of(estimator: Any, seed: int, n_features: int) -> Growth:
    subspace: Subspace | None = getattr(estimator, "subspace", None)
    return Growth(
        seed,
        hasattr(estimator, "n_estimators"),
        "entropy" if estimator.criterion == "log_loss" else estimator.criterion,
        count_features(estimator.max_features, subspace.size if subspace else n_features),
        repr(estimator.min_samples_leaf),
        float(estimator.min_weight_fraction_leaf),
        estimator.max_bins,
        bool(getattr(estimator, "bootstrap", False)),
        repr(getattr(estimator, "max_samples", None)),
        repr(getattr(estimator, "class_weight", None)),
        estimator.splitter == "random",
        as_key(estimator.monotonic_cst),
        subspace,
    )


def feature_kinds(monotonic_cst: Any, fold: Fold) -> HostArray:
    """Each feature's kind, such as `rules.RISING`. Raises ValueError if there can be none."""
    data = fold.data
    n_features, directions = data.X.shape[1], monotonic_cst
    if isinstance(directions, dict):
        names = [] if data.feature_names is None else data.feature_names.tolist()
        if unknown := [name for name in directions if name not in names]:
            raise ValueError(f"monotonic_cst names columns that X lacks: {unknown}.")
        directions = [directions.get(name, 0) for name in names or range(n_features)]
    kinds = np.zeros(n_features) if directions is None else np.asarray(directions)
    if kinds.shape != (n_features,) or not np.isin(kinds, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst needs -1, 0 or 1 for each of {n_features} features; "
            f"got {monotonic_cst!r}."
        )
    if kinds.any() and fold.has_shares:
        raise ValueError("monotonic_cst needs one output, with at most two classes.")
    kinds = kinds.astype(np.int8)
    for index, column in data.coding.items():
        if not column.is_ordered:
            if kinds[index]:
                raise ValueError(
                    f"{column.name!r} cannot be monotonic: its categories have no order."
                )
            kinds[index] = UNORDERED
    return kinds


def count_features(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(int({"sqrt": sqrt, "log2": log2}[max_features](n_features)), 1)
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    return max(int(max_features * n_features), 1)


def count_rows(limit: Any, n_rows: int) -> int:
    """A limit that is given as a count or as a fraction."""
    if isinstance(limit, Integral):
        return min(int(limit), n_rows + 1)
    return ceil(float(limit) * n_rows)


def count_bins(max_bins: Any) -> tuple[int, int]:
    """The bins of a column, and the cells of a histogram."""
    return (MISSING_BIN, AUTO_CELLS) if max_bins == "auto" else (int(max_bins), int(max_bins))


def count_trees(estimator: Any) -> int:
    return int(getattr(estimator, "n_estimators", 1))


def cut_of(estimator: Any, n_rows: int) -> Cut:
    min_leaf_rows = count_rows(estimator.min_samples_leaf, n_rows)
    max_leaves = min(int(estimator.max_leaf_nodes or UNLIMITED), UNLIMITED)
    return Cut(
        min(int(estimator.max_depth or UNLIMITED), max_leaves - 1),
        max(count_rows(estimator.min_samples_split, n_rows), 2 * min_leaf_rows),
        float(estimator.min_impurity_decrease) * (1 - 1e-12),  # a gain that is just met counts
        max_leaves,
        float(estimator.ccp_alpha) * (1 + 1e-12),  # and so does a price that is just met
    )


def loosest(cuts: list[Cut]) -> Cut:
    """What growth must reach, for trees that serve all the `cuts`."""
    depths, rows, gains, _, _ = zip(*cuts, strict=True)
    return Cut(max(depths), min(rows), min(gains))
