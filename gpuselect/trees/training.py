"""A split's training rows in the kernels' units: bins, integer weights and scaled targets."""

from dataclasses import replace
from functools import cached_property
from math import floor, ldexp, log, log2
from numbers import Integral
from typing import Any

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import each, over
from gpuselect.backend.partitions.columns import Column, extremes, total
from gpuselect.backend.random import draw_key
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.draws import MAX_DRAWS, RowDraws
from gpuselect.resampling.subsamples import SubsampleDraws, draw_features
from gpuselect.trees import rules
from gpuselect.trees.fold import Binned, Fold
from gpuselect.trees.forest import Forest
from gpuselect.trees.links import child_offset, feature_of
from gpuselect.trees.planting import Bins, Cut, Planting
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.settings import Growth, count_bins, count_rows, feature_kinds

MAX_ROWS = 2**30
SAMPLE, ROOT, SUBSPACE, VALIDATION = range(4)
"""The random streams of a tree."""
_SUM_BITS = 62  # a sum in an int64, with a bit to spare for rounding
_FLOAT_BITS = 52  # weights stay exact as float64


class Training:
    """A fold, weighted and scaled for one `Growth`. Raises ValueError if it cannot be fitted."""

    def __init__(self, fold: Fold, growth: Growth, estimator: Any) -> None:
        self.fold, self.growth = fold, growth
        self._device, n_rows = fold.resources.device, len(fold.rows)
        class_weight = getattr(estimator, "class_weight", None)
        self._balances_samples = growth.bootstrap and class_weight == "balanced_subsample"
        if self._balances_samples and fold.n_outputs:
            raise NotSupportedError('class_weight="balanced_subsample" needs y to have one output.')
        # scikit-learn's forests balance the classes' weights, and its trees their counts.
        weights = fold.weighted(None if self._balances_samples else class_weight, growth.is_forest)

        self._most_weight = most_weight(n_rows)
        self._draws = self._plan_draws(weights, estimator)
        if self._draws:
            total_weight, weight_unit = float(self._draws.n_draws), 1.0
            if self._balances_samples:
                weight_unit = total_weight / self._most_weight
        elif weights is None:
            self._fixed, weight_unit, total_weight = fold.ones(np.int64), 1.0, float(n_rows)
        else:
            self._fixed, weight_unit = fixed_point_weights(weights, n_rows, self._most_weight)
            total_weight = float(over(np.sum, self._fixed))

        scaling = _scale_targets(fold, growth, weights, total_weight)
        criterion, self._centres, scale, gain_unit = scaling
        max_bins, n_cells = count_bins(growth.max_bins)
        self.recipe = Recipe(
            criterion=criterion,
            n_columns=fold.width if fold.has_shares else 1,
            n_cells=max(min(n_cells, n_rows), 2),
            max_features=growth.max_features,
            is_random=growth.is_random,
            min_leaf_rows=count_rows(estimator.min_samples_leaf, n_rows),
            min_leaf_share=growth.min_weight_fraction_leaf,
            max_depth=0,
            min_split_rows=0,
            min_gain=0.0,
            count_bits=n_rows.bit_length(),
            weight_unit=weight_unit,
            centre=float(self._centres[0]),
            target_scale=scale,
            gain_unit=gain_unit,
        )
        self.kinds = feature_kinds(estimator.monotonic_cst, fold)
        self._row_weights, self._max_bins = weights, max_bins

    def _plan_draws(self, weights: Column | None, estimator: Any) -> Any:
        return row_draws(self._device, len(self.fold.rows), weights, estimator)

    @cached_property
    def _weights(self) -> Array:
        return self._device.put(self._fixed)

    @cached_property
    def _outputs(self) -> Array:
        return self._device.put(self.fold.outputs - self._centres)

    def binned(self, max_bins: int | None = None) -> Binned:
        return self.fold.binned(max_bins or self._max_bins, self._row_weights)

    def sample_counts(self, trees: range) -> Array:
        """How often each tree's sample holds each row."""
        assert self._draws
        return self._draws.counts(tree_keys(self.growth.seed, trees, SAMPLE))

    def plantings(self, trees: range, cut: Cut) -> list[Planting]:
        xp = self._device.xp
        if self._draws:
            weights = xp.astype(self.sample_counts(trees), xp.int64)
            weights = self._balanced(weights) if self._balances_samples else weights
        else:
            weights = xp.tile(self._weights[None, :], (len(trees), 1))
        whole = self.planting(trees, cut, weights)
        if not self.growth.subspace:
            return [whole]
        return [
            _on_features(self._device, whole, tree, features)
            for tree, features in enumerate(self._features(trees))
        ]

    def recipe_under(self, cut: Cut) -> Recipe:
        return self.recipe._replace(
            max_depth=cut.max_depth, min_split_rows=cut.min_split_rows, min_gain=cut.min_gain
        )

    def planting(self, trees: range, cut: Cut, weights: Array) -> Planting:
        fold, keys = self.fold, tree_keys(self.growth.seed, trees, ROOT)
        rows, recipe = (fold.device_targets, fold.row_order), self.recipe_under(cut)
        return Planting(self.binned().bins, *rows, recipe, weights, keys, self.kinds, self._outputs)

    def finished(self, forest: Forest, trees: range) -> Forest:
        """The grown `trees`, in the terms of the user's columns and outputs."""
        device, xp = self._device, self._device.xp
        forest = replace(forest, known=self.binned().known)
        if self.fold.n_outputs:
            centres = xp.tile(device.put(self._centres), (forest.n_nodes,))
            means = forest.value._replace(values=forest.value.values + centres)
            forest = replace(forest, value=means)
        if self.growth.subspace:
            drawn = feature_of(forest.link)
            place = forest.tree_of_nodes() * self.growth.subspace.size + drawn
            shift = 2 * (xp.take(device.put(self._features(trees).ravel()), place) - drawn)
            link = xp.where(child_offset(forest.link) > 0, forest.link + shift, forest.link)
            forest = replace(forest, link=link)
        return forest

    def _features(self, trees: range) -> HostArray:
        assert self.growth.subspace
        keys = tree_keys(self.growth.seed, trees, SUBSPACE)
        return draw_features(keys, len(self.kinds), *self.growth.subspace)

    def _balanced(self, counts: Array) -> Array:
        """Scale each sample's counts so that the classes in it weigh the same."""
        device, xp, labels = self._device, self._device.xp, self.fold.y
        by_class = xp.take(counts, device.put(np.argsort(labels, kind="stable")), axis=1)
        running = xp.cumulative_sum(by_class, axis=1, include_initial=True)
        bounds = device.put(np.cumsum([0, *np.bincount(labels)]))
        units = self._class_units(xp.diff(xp.take(running, bounds, axis=1), axis=1))
        return counts * xp.take(units, device.put(labels), axis=1)

    def _class_units(self, sizes: Array) -> Array:
        """The weight of a draw of each class, from their numbers in each sample."""
        xp = self._device.xp
        n_present = xp.count_nonzero(sizes, axis=1, keepdims=True)
        units = self._most_weight // xp.where(sizes > 0, sizes * n_present, 1)
        return xp.where(units > 0, units, 1)


def tree_keys(seed: int, trees: range, stream: int) -> HostArray:
    index: Any = np.arange(trees.start, trees.stop)
    with np.errstate(over="ignore"):
        return np.asarray(draw_key(draw_key(draw_key(seed, 0), index), stream))


def most_weight(n_rows: int) -> int:
    """The largest sum of integer weights that leaves room for a count of rows."""
    return 1 << min(_SUM_BITS - n_rows.bit_length(), _FLOAT_BITS)


def row_draws(
    device: Device, n_rows: int, weights: HostArray | None, estimator: Any
) -> RowDraws | SubsampleDraws | None:
    """None if every member gets every row."""
    max_samples = getattr(estimator, "max_samples", None)
    n_draws = count_draws(max_samples, n_rows, weights)
    if getattr(estimator, "bootstrap", False):
        return RowDraws(device, n_rows, n_draws, weights)
    return None if max_samples is None else SubsampleDraws(device, n_rows, n_draws, weights)


def _on_features(device: Device, whole: Planting, tree: int, features: HostArray) -> Planting:
    bins, index, take = whole.bins, device.put(features), device.xp.take
    columns = take(bins.by_column, index, axis=0), take(bins.by_row, index, axis=1)
    return whole._replace(
        bins=Bins(*columns, bins.edges, take(bins.first_edge, index)),
        weights=whole.weights[tree : tree + 1, :],
        keys=whole.keys[tree : tree + 1],
        kinds=whole.kinds[features],
    )


def count_draws(max_samples: Any, n_rows: int, weights: Column | None) -> int:
    if max_samples is None:
        return n_rows
    size, most = max_samples, most_weight(n_rows)
    if not isinstance(max_samples, Integral):
        size = max_samples * (n_rows if weights is None else total(weights, n_rows))
    if size > min(most, MAX_DRAWS):
        raise ValueError(
            f"max_samples={max_samples!r} asks for {size:,.0f} draws a tree; "
            f"the limit is {min(most, MAX_DRAWS):,}."
        )
    return max(int(size), 1)


def fixed_point_weights(weights: Column, n_rows: int, most: int) -> tuple[Column, float]:
    """Integers that sum to at most `most`, and the weight of 1. No weight is rounded to zero."""
    largest = extremes(weights)[1]
    if largest <= most // n_rows and not over(lambda w: (w != np.floor(w)).sum(), weights):
        return each(np.asarray, weights, np.int64), 1.0
    size = log2(largest) + log2(total(each(np.divide, weights, largest), n_rows))
    exponent = floor(log2(most) - 1 - size)
    return each(_rounded, weights, exponent), ldexp(1.0, -exponent)


def _rounded(weights: HostArray, exponent: int) -> HostArray:
    return np.asarray(np.maximum(np.rint(np.ldexp(weights, exponent)), weights > 0), np.int64)


def _scale_targets(
    fold: Fold, growth: Growth, weights: Column | None, total_weight: float
) -> tuple[int, HostArray, float, float]:
    """The criterion, each output's centre, their scale, and the factor from gain to impurity."""
    if fold.data.classes is not None:
        is_gini, centres = growth.criterion == "gini", np.zeros(max(fold.n_outputs, 1))
        unit = (1 if is_gini else 1 / log(2)) / fold.data.classes[:1].size
        if fold.n_outputs:
            return rules.MANY_VARIANCE if is_gini else rules.MANY_ENTROPY, centres, 1.0, unit
        if fold.by_class:
            return rules.GINI if is_gini else rules.ENTROPY, centres, 1.0, unit
        return (
            (rules.VARIANCE, centres, 1.0, 2.0)
            if is_gini
            else (rules.BINARY_ENTROPY, centres, 1.0, unit)
        )
    width, is_poisson = max(fold.n_outputs, 1), growth.criterion == "poisson"
    y = each(np.reshape, fold.y, (-1, width))
    counted = y if weights is None else each(lambda y, weights: y[weights > 0], y, weights)
    if is_poisson and (extremes(y)[0] < 0 or not extremes(counted)[1]):
        raise ValueError('criterion="poisson" needs y that is not negative, with a positive sum.')
    sample, is_many = fold.sample(y, weights), width > 1
    centres = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2] * (not is_poisson)
    spread = max(map(abs, extremes(each(np.subtract, counted, centres))))
    if spread > 1e150:
        raise ValueError(f"y spans {spread:.3g}, and its square is too large for float64.")
    # A power of two, so that scaling rounds nothing.
    scale = ldexp(1.0, floor(_SUM_BITS - log2(total_weight) - log2(max(spread, 1e-280))))
    if is_poisson:
        return rules.MANY_POISSON if is_many else rules.POISSON, centres, scale, 1 / scale / width
    criterion = rules.MANY_VARIANCE if is_many else rules.VARIANCE
    return criterion, centres, scale, 1 / scale / scale / width
