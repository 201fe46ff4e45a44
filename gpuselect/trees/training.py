"""A split's training rows in the kernels' units: bins, integer weights and scaled targets."""

from math import floor, ldexp, log, log2
from numbers import Integral
from typing import Any

import numpy as np

from gpuselect.backend.inputs import require_some_weight
from gpuselect.backend.random import draw_key
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.class_weights import class_factors
from gpuselect.resampling.draws import MAX_DRAWS, RowDraws
from gpuselect.trees import rules
from gpuselect.trees.binning import bin_rows
from gpuselect.trees.planting import Bins, Cut, Planting, Recipe
from gpuselect.trees.settings import Growth, count_bins, count_rows

MAX_ROWS = 2**30
_SUM_BITS = 62  # a sum in an int64, with a bit to spare for rounding
_FLOAT_BITS = 52  # weights stay exact as float64


class Fold:
    """What every candidate shares on one set of training rows."""

    def __init__(self, resources: Resources, data: Dataset, rows: HostArray) -> None:
        self.resources, self.data, self.rows = resources, data, rows
        self.weights, self.classes = data.weights_of(rows), None
        self.targets: HostArray = data.y[rows]
        if data.classes is not None:
            is_present = np.bincount(self.targets, minlength=len(data.classes)) > 0
            self.classes = np.flatnonzero(is_present)
            self.targets = (np.cumsum(is_present) - 1)[self.targets]
        self.n_classes = 0 if self.classes is None else len(self.classes)
        order = np.argsort(self.targets, kind="stable") if self.by_class else np.arange(len(rows))
        self.row_order = resources.device.put(order)
        self.device_targets = resources.device.put(self.targets.astype(np.float64))
        self._bins: dict[tuple[int, bytes | None], Bins] = {}

    @property
    def by_class(self) -> bool:
        return self.n_classes > 2

    def bins(self, max_bins: int, weights: HostArray | None) -> Bins:
        counted = None if weights is None or weights.all() else weights > 0
        key = max_bins, None if counted is None else counted.tobytes()
        if key not in self._bins:
            self._bins[key] = bin_rows(self.resources, self.data.X, self.rows, counted, max_bins)
        return self._bins[key]


class Training:
    """A fold, weighted and scaled for one `Growth`. Raises ValueError if it cannot be fitted."""

    def __init__(self, fold: Fold, growth: Growth, estimator: Any) -> None:
        self.fold, self.growth = fold, growth
        self._device, n_rows = fold.resources.device, len(fold.rows)
        class_weight = getattr(estimator, "class_weight", None)
        self._balances_samples = growth.bootstrap and class_weight == "balanced_subsample"
        weights = _row_weights(fold, None if self._balances_samples else class_weight, growth)
        require_some_weight(weights)

        count_bits = n_rows.bit_length()
        self._most_weight = 2 ** min(_SUM_BITS - count_bits, _FLOAT_BITS)
        if growth.bootstrap:
            n_draws = _count_draws(estimator.max_samples, n_rows, weights, self._most_weight)
            self.draws = RowDraws(self._device, n_rows, n_draws, weights)
            total_weight, weight_unit = float(n_draws), 1.0
            if self._balances_samples:
                weight_unit = n_draws / self._most_weight
        else:
            fixed, weight_unit = _fixed_point_weights(weights, n_rows, self._most_weight)
            self._weights, total_weight = self._device.put(fixed), float(fixed.sum())

        targets = fold.targets if weights is None else fold.targets[weights > 0]
        criterion, centre, scale, gain_unit = _scale_targets(fold, growth, targets, total_weight)
        max_bins, n_cells = count_bins(growth.max_bins)
        self._recipe = Recipe(
            criterion=criterion,
            n_classes=fold.n_classes,
            n_cells=max(min(n_cells, n_rows), 2),
            max_features=growth.max_features,
            min_leaf_rows=count_rows(estimator.min_samples_leaf, n_rows),
            min_leaf_share=growth.min_weight_fraction_leaf,
            max_depth=0,
            min_split_rows=0,
            min_gain=0.0,
            count_bits=count_bits,
            weight_unit=weight_unit,
            centre=centre,
            target_scale=scale,
            gain_unit=gain_unit,
        )
        self.bins = fold.bins(max_bins, weights)

    def sample_counts(self, trees: range) -> Array:
        """How often each tree's bootstrap sample holds each row."""
        return self.draws.counts(tree_keys(self.growth.seed, trees, stream=0))

    def planting(self, trees: range, cut: Cut) -> Planting:
        xp, fold = self._device.xp, self.fold
        if self.growth.bootstrap:
            weights = xp.astype(self.sample_counts(trees), xp.int64)
            weights = self._balanced(weights) if self._balances_samples else weights
        else:
            weights = xp.tile(self._weights[None, :], (len(trees), 1))
        recipe = self._recipe._replace(**cut._asdict())
        keys = tree_keys(self.growth.seed, trees, stream=1)
        return Planting(self.bins, fold.device_targets, fold.row_order, recipe, weights, keys)

    def _balanced(self, counts: Array) -> Array:
        """Scale each sample's counts so that the classes in it weigh the same."""
        device, xp, labels = self._device, self._device.xp, self.fold.targets
        by_class = xp.take(counts, device.put(np.argsort(labels, kind="stable")), axis=1)
        running = xp.cumulative_sum(by_class, axis=1, include_initial=True)
        bounds = device.put(np.cumsum([0, *np.bincount(labels)]))
        sizes = xp.diff(xp.take(running, bounds, axis=1), axis=1)
        n_present = xp.count_nonzero(sizes, axis=1, keepdims=True)
        units = self._most_weight // xp.where(sizes > 0, sizes * n_present, 1)
        return counts * xp.take(xp.where(units > 0, units, 1), device.put(labels), axis=1)


def tree_keys(seed: int, trees: range, stream: int) -> HostArray:
    """Each tree's key for its sample (stream 0) or for its root (stream 1)."""
    index: Any = np.arange(trees.start, trees.stop)
    with np.errstate(over="ignore"):
        return np.asarray(draw_key(draw_key(draw_key(seed, 0), index), stream))


def _row_weights(fold: Fold, class_weight: Any, growth: Growth) -> HostArray | None:
    if class_weight is None:
        return fold.weights
    assert fold.data.classes is not None
    # scikit-learn's forests balance the classes' weights, and its trees their counts.
    sizes = np.bincount(fold.targets, fold.weights if growth.is_forest else None)
    factors = class_factors(class_weight, fold.data.classes[fold.classes], sizes)
    weights: HostArray = factors[fold.targets]
    return weights if fold.weights is None else weights * fold.weights


def _count_draws(max_samples: Any, n_rows: int, weights: HostArray | None, most: int) -> int:
    if max_samples is None:
        return n_rows
    size = max_samples
    if not isinstance(max_samples, Integral):
        size = max_samples * (n_rows if weights is None else weights.sum())
    if size > min(most, MAX_DRAWS):
        raise ValueError(
            f"max_samples={max_samples!r} asks for {size:,.0f} draws a tree; "
            f"the limit is {min(most, MAX_DRAWS):,}."
        )
    return max(int(size), 1)


def _fixed_point_weights(
    weights: HostArray | None, n_rows: int, most: int
) -> tuple[HostArray, float]:
    """Integers that sum to at most `most`, and the weight of 1. No weight is rounded to zero."""
    if weights is None:
        return np.ones(n_rows, np.int64), 1.0
    if weights.max() <= most // n_rows and (weights == np.floor(weights)).all():
        return weights.astype(np.int64), 1.0
    size = log2(weights.max()) + log2((weights / weights.max()).sum())
    exponent = floor(log2(most) - 1 - size)
    fixed = np.maximum(np.rint(np.ldexp(weights, exponent)), weights > 0)
    return fixed.astype(np.int64), ldexp(1.0, -exponent)


def _scale_targets(
    fold: Fold, growth: Growth, targets: HostArray, total_weight: float
) -> tuple[int, float, float, float]:
    """The criterion, the targets' centre and scale, and the factor from gain to impurity."""
    if growth.criterion == "gini":
        return (rules.GINI, 0.0, 1.0, 1.0) if fold.by_class else (rules.VARIANCE, 0.0, 1.0, 2.0)
    if growth.criterion == "entropy":
        return rules.ENTROPY if fold.by_class else rules.BINARY_ENTROPY, 0.0, 1.0, 1 / log(2)
    is_poisson = growth.criterion == "poisson"
    if is_poisson and (fold.targets.min() < 0 or not targets.any()):
        raise ValueError('criterion="poisson" needs y that is not negative, with a positive sum.')
    middle = len(targets) // 2
    centre = 0.0 if is_poisson else float(np.partition(targets, middle)[middle])
    spread = float(np.abs(targets - centre).max())
    if spread > 1e150:
        raise ValueError(f"y spans {spread:.3g}, and its square is too large for float64.")
    # A power of two, so that scaling rounds nothing.
    scale = ldexp(1.0, floor(_SUM_BITS - log2(total_weight) - log2(max(spread, 1e-280))))
    if is_poisson:
        return rules.POISSON, centre, scale, 1 / scale
    return rules.VARIANCE, centre, scale, 1 / scale / scale
