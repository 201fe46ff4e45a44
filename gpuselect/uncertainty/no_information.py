"""A fitted model's score on its own training rows, and its score if X told nothing about y."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from gpuselect.backend.device import CPU
from gpuselect.backend.inputs import on_host, read_weights
from gpuselect.backend.types import HostArray
from gpuselect.learner import is_batched
from gpuselect.search.evaluation import score_model
from gpuselect.search.task import Rows, Task
from gpuselect.uncertainty.predictions import batched_metric, response_methods
from gpuselect.uncertainty.statistic import Statistic

_OF_SQUARED_ERRORS = "neg_mean_squared_error", "neg_root_mean_squared_error", "r2"
_MOST_VALUES = 2**21
_SHUFFLES = 30

_Weighted = tuple[HostArray, HostArray]


class Apparent:
    """`name` is the scorer's, if it is known to be one of scikit-learn's."""

    def __init__(self, task: Task, model: Any, name: str | None) -> None:
        self._task, self._model, self._name = task, model, name
        self._weights = read_weights(task.scorers[0].params.get("sample_weight"), task.n_rows)
        self._predictions = None
        methods = response_methods(name) if name and batched_metric(name) else ()
        method = next((method for method in methods if hasattr(model, method)), None)
        # The probabilities of several outputs have a layout that only a scorer knows.
        if method == "predict" or (method and _as_rows(task.y).ndim == 1):
            X = task.X if is_batched(model) else task.host_X
            self._y = _as_rows(task.y)
            self._predictions = _as_rows(getattr(model, method)(X))

    def score(self) -> float:
        if self._predictions is None:
            return self._call_scorer(self._task.y, np.arange(self._task.n_rows))
        return Statistic(CPU, self._name, self._y, self._predictions, self._weights).estimate()

    def no_information_score(self, seed: int) -> float:
        """Of every target paired with every prediction, or else the mean of some shuffles."""
        task = self._task
        if self._predictions is not None:
            weights = np.ones(task.n_rows) if self._weights is None else self._weights
            summary = _two_points if self._name in _OF_SQUARED_ERRORS else _distinct
            (y, of_y), (z, of_z) = (summary(side, weights) for side in (self._y, self._predictions))
            if len(y) * z.size <= _MOST_VALUES:
                i, j = np.divmod(np.arange(len(y) * len(z)), len(z))
                return Statistic(CPU, self._name, y[i], z[j], of_y[i] * of_z[j]).estimate()
        generator = np.random.default_rng(seed)
        orders = (generator.permutation(task.n_rows) for _ in range(_SHUFFLES))
        return float(np.mean([self._shuffled_score(order) for order in orders]))

    def _shuffled_score(self, order: HostArray) -> float:
        """A row's weight moves with its target."""
        if self._predictions is None:
            return self._call_scorer(_safe_indexing(self._task.y, order), order)
        weights = None if self._weights is None else self._weights[order]
        return Statistic(CPU, self._name, self._y[order], self._predictions, weights).estimate()

    def _call_scorer(self, y: Any, order: HostArray) -> float:
        task = self._task
        scores, _ = score_model(
            task, task.scorers, self._model, Rows(task.host_X, y, order), "raise"
        )
        return scores[task.scorers[0].name]


def _as_rows(values: Any) -> HostArray:
    array = np.asarray(on_host(values))
    return array[:, 0] if array.shape[1:] == (1,) else array


def _distinct(values: HostArray, weights: HostArray) -> _Weighted:
    """The distinct entries, and the weight of each. Rows of several columns stay as they are."""
    if values.ndim > 1:
        return values, weights
    distinct, index = np.unique(values, return_inverse=True)
    return distinct, np.bincount(index, weights)


def _two_points(values: HostArray, weights: HostArray) -> _Weighted:
    """Squared errors over all pairs depend only on means and variances, which two points carry."""
    mean = np.average(values, axis=0, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    return np.stack([mean - deviation, mean + deviation]), np.ones(2)
