"""AdaBoost over partitions. Each keeps its rows' weights from round to round, on its host."""

from typing import Any

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import Parts, each, over
from gpuselect.backend.partitions.evolving import Evolving
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.adaboost.family import AdaBoostFamily, AdaBoostRun
from gpuselect.ensemble.adaboost.weak import Weak, tree_predictions
from gpuselect.ensemble.family import Run
from gpuselect.trees.fold import Fold
from gpuselect.trees.forest import Forest, join
from gpuselect.trees.growing import require_few_rows
from gpuselect.trees.settings import Growth, cut_of
from gpuselect.trees.spread.draws import SpreadDraws
from gpuselect.trees.spread.fold import SpreadFold
from gpuselect.trees.spread.stored import SpreadStumps
from gpuselect.trees.spread.training import SpreadTraining
from gpuselect.trees.training import Training


class SpreadTrees(Weak):
    fold: SpreadFold

    def __init__(self, training: SpreadTraining, rows: Parts, unit: float, tree: Any) -> None:
        super().__init__(training.fold.resources, training.fold, rows, unit)
        self._training, self._n_rows = training, over(len, rows)
        self._cut, self._X = cut_of(tree, self._n_rows), self.fold.features(rows).keep()
        self._y = each(np.take, self.fold.y, rows)
        self._trees: list[Forest] = []

    def weigh(self, weights: Parts) -> None:
        others = self.count_bits, self.fold.n_classes, self._X, self._y
        self._state = Evolving(each(lambda own: (own, None), weights), _reweigh, *others)

    def fit_reweighted(self, factors: tuple[float, float], scale: float) -> tuple[int, int]:
        self._state.advance((self._trees[-1:], factors, scale))
        return self._fit_classes(each(lambda state: state[1], self._state.value))

    def _fit_classes(self, weights: Parts) -> tuple[int, int]:
        predicted = self._fit(each(np.atleast_2d, self._on_all_rows(weights)))
        wrong, whole = over(_weigh_mistakes, predicted, self._y, weights)
        return wrong, whole

    def fit_sample(self, weights: Parts, keys: HostArray) -> Parts:
        draws = SpreadDraws(self.fold, self._n_rows, self._n_rows, self._on_all_rows(weights))
        return self._fit(draws.counts(keys))

    def _fit(self, weights: Parts) -> Parts:
        training, cut, number = self._training, self._cut, len(self._trees)
        weights = self.fold.put(weights, training.binned().bins.by_row)
        tree = training.grow(range(number, number + 1), cut, weights, self.unit)
        self._trees.append(tree if cut == cut.on_growth else tree.pruned(cut))
        predicted: Parts = each(_predict, self._trees[-1], self._X, self.fold.n_classes)
        return predicted

    def _on_all_rows(self, values: Parts) -> Parts:
        spread: Parts = each(_among_zeros, values, self.rows, self.fold.y)
        return spread

    def members(self, rounds: slice) -> Forest:
        return join(self._trees[rounds], self.resources)


class SpreadWeakStumps(SpreadTrees):
    def __init__(self, training: SpreadTraining, rows: Parts, unit: float, tree: Any) -> None:
        super().__init__(training, rows, unit, tree)
        self._finder = SpreadStumps(self.resources, training, rows)

    def _fit_classes(self, weights: Parts) -> tuple[int, int]:
        by_class = each(_by_class, self._on_all_rows(weights), self.fold.y, self.fold.n_classes)
        stump = self._finder.fit_parts(by_class)
        self._trees.append(self._finder.forest([stump], self.unit))
        return stump.mistakes(self.count_bits)


class SpreadAdaBoostRun(AdaBoostRun):
    training: SpreadTraining

    def _train(self, fold: Fold, growth: Growth) -> Training:
        require_few_rows(len(fold.rows))
        return SpreadTraining(fold, growth, self._member)

    def _weak(self, resources: Resources) -> Weak:
        kind = SpreadWeakStumps if self._has_stumps else SpreadTrees
        return kind(self.training, self._rows, self._unit, self._member)


class SpreadAdaBoostFamily(AdaBoostFamily):
    fold_type = SpreadFold

    def _start(self, fold: Fold, candidate: Any, seed: int) -> Run:
        return SpreadAdaBoostRun(fold, candidate, seed)


def _predict(tree: Forest, X: Array, n_classes: int) -> HostArray:
    device = device_of(X)
    if not X.shape[0]:
        return np.empty(0)
    with device.activate():
        return device.to_host(tree_predictions(tree.to(device), X, n_classes))


def _reweigh(
    state: tuple[HostArray, Any],
    change: Any,
    count_bits: int,
    n_classes: int,
    X: Array,
    y: HostArray,
) -> tuple[HostArray, HostArray]:
    """The rows' weights, and the same as integers."""
    (last, factors, scale), weights, masses = change, state[0].copy(), np.empty(len(y), np.int64)
    is_wrong = _predict(last[0], X, n_classes) != y if last else np.zeros(len(y), bool)
    CPU.kernels("gpuselect.ensemble.adaboost").reweigh(
        CPU, is_wrong, *factors, scale, count_bits, weights, masses
    )
    return weights, masses >> count_bits


def _weigh_mistakes(predicted: HostArray, y: HostArray, weights: HostArray) -> tuple[int, int]:
    return int(weights[predicted != y].sum()), int(weights.sum())


def _among_zeros(values: HostArray, rows: HostArray, y: HostArray) -> HostArray:
    result = np.zeros(len(y), values.dtype)
    result[rows] = values
    return result


def _by_class(weights: HostArray, y: HostArray, n_classes: int) -> HostArray:
    return np.asarray(weights * (y == np.arange(max(n_classes, 2))[:, None]))
