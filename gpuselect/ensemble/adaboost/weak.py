"""Three ways to fit a round's weak learner: a stump, a tree, or any estimator."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.adaboost.committees import node_predictions
from gpuselect.ensemble.members import new_member, predictions_of, readable_by
from gpuselect.resampling.draws import RowDraws
from gpuselect.trees.averaging import find_leaves
from gpuselect.trees.fold import Fold
from gpuselect.trees.forest import Forest, join
from gpuselect.trees.growing import grow
from gpuselect.trees.rules import FALLING, RISING
from gpuselect.trees.settings import count_bins, cut_of
from gpuselect.trees.stepwise.stumps import Stump, Stumps
from gpuselect.trees.stepwise.tables import BYTE_BINS
from gpuselect.trees.training import Training


class Weak(ABC):
    """It fits `rows` of a fold. Each integer weight stands for `unit`."""

    def __init__(self, resources: Resources, fold: Fold, rows: Column, unit: float) -> None:
        self.resources, self.fold, self.rows, self.unit = resources, fold, rows, unit
        self.count_bits = len(fold.rows).bit_length()

    @abstractmethod
    def weigh(self, weights: Column) -> None:
        """Before the first classifier."""

    @abstractmethod
    def fit_reweighted(self, factors: tuple[float, float], scale: float) -> tuple[int, int]:
        """Fit the next classifier, given factors for the rows that the last got right and wrong.

        Returns the integer weight of the rows that it gets wrong, and that of all the rows.
        """

    def fit_sample(self, weights: Column, keys: HostArray) -> Column:
        """Fit the next regressor on a sample that follows `weights`, and predict the rows."""
        raise NotImplementedError

    @abstractmethod
    def members(self, rounds: slice) -> Forest | list[Any]: ...


class WeakInMemory(Weak):
    def weigh(self, weights: HostArray) -> None:
        device, xp = self.resources.device, self.resources.xp
        self._weights, self._masses = device.put(weights), device.empty(len(weights), xp.int64)
        self._is_wrong = device.full(len(weights), False, xp.bool)

    def fit_reweighted(self, factors: tuple[float, float], scale: float) -> tuple[int, int]:
        device = self.resources.device
        device.kernels("gpuselect.ensemble.adaboost").reweigh(
            device, self._is_wrong, *factors, scale, self.count_bits, self._weights, self._masses
        )
        self._is_wrong, wrong, total = self.mistakes(self._masses, self._weights)
        return wrong, total

    @abstractmethod
    def mistakes(self, masses: Array, exact: Array) -> tuple[Array, int, int]:
        """Fit the next classifier. Returns its wrong rows, their integer weight, and all rows'."""


class WeakPredictor(WeakInMemory):
    """It may have classes or targets."""

    def fit_sample(self, weights: HostArray, keys: HostArray) -> HostArray:
        device = self.resources.device
        counts = RowDraws(device, len(weights), len(weights), weights).counts(keys)[0, :]
        return device.to_host(self.fit(device.xp.astype(counts, device.xp.int64), None))

    def mistakes(self, masses: Array, exact: Array) -> tuple[Array, int, int]:
        device, xp, weights = self.resources.device, self.resources.xp, masses >> self.count_bits
        is_wrong = self.fit(weights, exact) != self._classes
        sums = xp.stack([xp.sum(xp.where(is_wrong, weights, 0)), xp.sum(weights)])
        wrong, total = device.to_host(sums).tolist()
        return is_wrong, wrong, total

    @cached_property
    def _classes(self) -> Array:
        return self.resources.device.put(self.fold.y[self.rows].astype(np.int32))

    @abstractmethod
    def fit(self, weights: Array, exact: Array | None) -> Array:
        """Fit the next member, and predict the rows. `exact` is the weights before rounding."""


def tree_predictions(tree: Forest, X: Array, n_classes: int) -> Array:
    return tree.device.xp.take(node_predictions(tree, n_classes), find_leaves(tree, X)[0, :])


def suits_stumps(training: Training, tree: Any) -> bool:
    """Whether the tree is one split by the best of all the features, among few enough bins."""
    growth, cut = training.growth, cut_of(tree, len(training.fold.rows))
    is_plain = cut.max_depth == 1 and cut.min_split_rows == 2 * training.recipe.min_leaf_rows
    is_plain &= not (
        cut.min_gain or cut.ccp_alpha or growth.is_random or growth.min_weight_fraction_leaf
    )
    is_plain &= growth.max_features == len(training.kinds)
    is_plain &= not np.isin(training.kinds, (RISING, FALLING)).any()
    return is_plain and training.fold.n_classes > 0 and count_bins(growth.max_bins)[1] <= BYTE_BINS


class WeakStumps(WeakInMemory):
    def __init__(
        self, resources: Resources, training: Training, rows: HostArray, unit: float
    ) -> None:
        super().__init__(resources, training.fold, rows, unit)
        self._finder = Stumps(resources, training, rows)
        self._stumps: list[Stump] = []

    def mistakes(self, masses: Array, exact: Array) -> tuple[Array, int, int]:
        stump, is_wrong = self._finder.fit(masses)
        self._stumps.append(stump)
        return is_wrong, *stump.mistakes(self.count_bits)

    def members(self, rounds: slice) -> Forest:
        return self._finder.forest(self._stumps[rounds], self.unit)


class WeakTrees(WeakPredictor):
    def __init__(
        self, resources: Resources, training: Training, rows: HostArray, unit: float, tree: Any
    ) -> None:
        super().__init__(resources, training.fold, rows, unit)
        self._training, self._cut = training, cut_of(tree, len(rows))
        self._X = self.fold.features(rows)
        places = np.full(len(self.fold.rows), len(rows))  # the other rows get a weight of 0
        places[rows] = np.arange(len(rows))
        self._places = resources.device.put(places)
        self._trees: list[Forest] = []

    def fit(self, weights: Array, exact: Array | None) -> Array:
        xp, training, cut = self.resources.xp, self._training, self._cut
        number = range(len(self._trees), len(self._trees) + 1)
        spread = xp.take(xp.concat([weights, xp.zeros_like(weights[:1])]), self._places)
        planting = training.planting(number, cut, spread[None, :])
        planting = planting._replace(recipe=planting.recipe._replace(weight_unit=self.unit))
        tree = training.finished(grow(self.resources, training, [planting]), number)
        self._trees.append(tree if cut == cut.on_growth else tree.pruned(cut))
        return tree_predictions(self._trees[-1], self._X, self.fold.n_classes)

    def members(self, rounds: slice) -> Forest:
        return join(self._trees[rounds], self.resources)


class WeakEstimators(WeakPredictor):
    """Without exact weights, it is given counts and trains on that many copies of each row."""

    def __init__(
        self, resources: Resources, fold: Fold, rows: HostArray, template: Any, seed: int
    ) -> None:
        super().__init__(resources, fold, rows, 1.0)
        self._template, self._seed, self._X = (
            template,
            seed,
            readable_by(template, resources, fold.features(rows)),
        )
        self._y = fold.y[rows] if fold.labels is None else fold.labels[fold.y[rows]]
        self._fitted: list[Any] = []

    def fit(self, weights: Array, exact: Array | None) -> Array:
        device, member = (
            self.resources.device,
            new_member(self._template, self._seed, len(self._fitted)),
        )
        if exact is None:
            copies = np.repeat(np.arange(len(self._y)), device.to_host(weights))
            member.fit(device_of(self._X).take_rows(self._X, copies), self._y[copies])
        else:
            member.fit(self._X, self._y, sample_weight=device.to_host(exact).copy())
        self._fitted.append(member)
        return device.put(predictions_of(member, self._X, self.fold.labels))

    def members(self, rounds: slice) -> list[Any]:
        return self._fitted[rounds]
