"""An estimator's parameters, sorted into those that need their own trees and those that do not."""

from math import ceil, log2, sqrt
from numbers import Integral
from typing import Any, NamedTuple

from gpuselect.trees.planting import Cut
from gpuselect.trees.rules import MISSING_BIN

UNLIMITED_DEPTH = 2**31 - 1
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


def growth_of(estimator: Any, seed: int, n_features: int) -> Growth:
    return Growth(
        seed,
        hasattr(estimator, "n_estimators"),
        "entropy" if estimator.criterion == "log_loss" else estimator.criterion,
        count_features(estimator.max_features, n_features),
        repr(estimator.min_samples_leaf),
        float(estimator.min_weight_fraction_leaf),
        estimator.max_bins,
        bool(getattr(estimator, "bootstrap", False)),
        repr(getattr(estimator, "max_samples", None)),
        repr(getattr(estimator, "class_weight", None)),
    )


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
    return Cut(
        min(int(estimator.max_depth or UNLIMITED_DEPTH), UNLIMITED_DEPTH),
        max(count_rows(estimator.min_samples_split, n_rows), 2 * min_leaf_rows),
        float(estimator.min_impurity_decrease) * (1 - 1e-12),  # a gain that is just met counts
    )


def loosest(cuts: list[Cut]) -> Cut:
    depths, rows, gains = zip(*cuts, strict=True)
    return Cut(max(depths), min(rows), min(gains))
