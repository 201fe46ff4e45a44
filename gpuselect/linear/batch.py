"""Fitted linear models, many to an array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.placement import move
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch
from gpuselect.linear.moments import Moments, mean_squared_errors
from gpuselect.linear.predictions import predict_rows
from gpuselect.metrics.classification import probabilities

PROGRESS = np.dtype([("n_iter", np.int32), ("converged", bool), ("gap", np.float64)])


class Spectrum(NamedTuple):
    rank: int
    singular_values: Array


class Solution(NamedTuple):
    coef: Array
    """(models, outputs, features)"""
    intercept: Array
    progress: HostArray | None = None
    """Of an iterative solver: a `PROGRESS` for each model and problem that it solved."""
    spectrum: Callable[[], Spectrum] | None = None
    """Of a direct solver. On demand, because a search does not need it."""


@dataclass
class LinearBatch(Batch):
    resources: Resources
    solution: Solution
    y_ndim: int
    moments: tuple[Moments, Moments] | None = None
    """Of the test rows and of the training rows."""

    def respond(self, X: Array, rows: HostArray | None, models: slice) -> Array:
        xp, outputs = (
            self.resources.xp,
            predict_rows(self.resources, X, rows, *self._models(models)),
        )
        return outputs if self.classes is None else probabilities(xp, outputs)

    def decide(self, X: Array, rows: HostArray | None, models: slice) -> Array | None:
        if self.classes is None:
            return None
        return predict_rows(self.resources, X, rows, *self._models(models))

    def mean_squared_errors(self, on_training_rows: bool, models: slice) -> Array | None:
        if self.moments is None:
            return None
        moments = self.moments[on_training_rows]
        return mean_squared_errors(self.resources.device, moments, *self._models(models))

    def placed(self, resources: Resources) -> Batch:
        models = Solution(*(move(array, resources.device) for array in self.solution[:2]))
        return replace(self, resources=resources, solution=models, moments=None)

    def unconverged(self) -> list[int]:
        progress = self.solution.progress
        return [] if progress is None else np.nonzero(~progress["converged"].all(1))[0].tolist()

    def install(self, model: int, estimator: Any) -> None:
        to_host, progress = self.resources.device.to_host, self.solution.progress
        coef, intercept = (to_host(array[model, ...]).copy() for array in self.solution[:2])
        progress = None if progress is None else progress[model].copy()
        solution = Solution(coef, intercept, progress, self.solution.spectrum)
        estimator._set_solution(solution, self.y_ndim)

    def _models(self, models: slice) -> tuple[Array, Array]:
        return self.solution.coef[models, ...], self.solution.intercept[models, :]
