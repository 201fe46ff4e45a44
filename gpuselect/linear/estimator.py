"""What linear estimators have in common: prediction from `coef_` and `intercept_`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.inputs import like_input
from gpuselect.backend.placement import device_of
from gpuselect.backend.plain import is_finite, plain_features
from gpuselect.backend.sparse import count_values, is_sparse
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.batch import Solution
from gpuselect.linear.predictions import predict_rows
from gpuselect.metrics.classification import log_probabilities, probabilities
from gpuselect.model import Classifier, Model, Regressor, likeliest
from gpuselect.rows.predicting import by_partition

_CPU_OUTPUT_BYTES = 2**24
_SECONDS_PER_OPERATION = 2e-11
_SECONDS_PER_SPARSE_VALUE = 3e-7


def seconds_of_moments(X: Array, n_splits: int) -> float:
    """Roughly how long one core takes for a squared loss."""
    if is_sparse(X):
        return n_splits * count_values(X) * _SECONDS_PER_SPARSE_VALUE
    larger, smaller = int(max(X.shape)), int(min(X.shape))
    return (larger + 10 * n_splits * smaller) * smaller**2 * _SECONDS_PER_OPERATION


class LinearModel(Model):
    coef_: HostArray
    intercept_: Any
    fit_intercept: bool
    _streams = True

    def _respond(
        self, X: Any, finish: Callable[[Device, Array], Array], picks: bool = False
    ) -> Any:
        """`finish(device, outputs)`, where the outputs are (rows, targets or classes).

        If it `picks` one of many for each row, the outputs of all the rows are never held at once.
        """
        plain = plain_features(self, X, reset=False, any_values=True)
        is_plain = plain is not None
        with self._predicting(plain if is_plain else X, is_checked=is_plain) as (rows, resources):
            device, coef = resources.device, np.asarray(self.coef_, np.float64)
            coef = coef.reshape(1, -1, coef.shape[-1])
            lines = device.put(coef), device.put(np.zeros(coef.shape[:2]) + self.intercept_)

            def respond(part: Array) -> Array:
                outputs = predict_rows(resources, part, None, *lines)[0, ...]
                # A value that is not finite shows in its row's outputs, which saves a pass over X.
                if is_plain and not is_finite(outputs[:, 0]):
                    self._read_features(X, reset=False)
                return finish(device, outputs)

            n_rows, row_bytes = rows.shape[0], 8 * coef.shape[1]
            if not picks or coef.shape[1] == 1 or n_rows * row_bytes <= _CPU_OUTPUT_BYTES:
                return like_input(respond(rows), X)
            chunks = resources.chunks(n_rows, row_bytes, _CPU_OUTPUT_BYTES)
            parts = resources.map_blas(lambda chunk: respond(device.take_rows(rows, chunk)), chunks)
            return like_input(device_of(parts[0]).xp.concat(parts), X)


class LinearRegressor(Regressor, LinearModel):
    def _set_line(self, solution: Solution, y_ndim: int, is_vector: bool) -> None:
        self.coef_ = solution.coef[0] if is_vector else solution.coef
        intercept = solution.intercept[0] if y_ndim == 1 else solution.intercept
        self.intercept_ = intercept if self.fit_intercept else 0.0

    @by_partition
    def predict(self, X: Any) -> Any:
        """The predicted targets, in float64."""
        return self._respond(X, lambda _, y: y[:, 0] if self.coef_.ndim == 1 else y)


class LinearClassifier(Classifier, LinearModel):
    @by_partition
    def decision_function(self, X: Any) -> Any:
        """A score for each row and class. Two classes have one, positive for the second."""
        return self._respond(X, lambda _, z: z[:, 0] if z.shape[1] == 1 else z)

    @by_partition
    def predict(self, X: Any) -> Any:
        """The class with the highest score, for each row."""
        return self._respond(X, lambda device, z: likeliest(device, z, self.classes_), picks=True)


class SoftmaxClassifier(LinearClassifier):
    @by_partition
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, for each row."""
        return self._respond(X, lambda device, z: probabilities(device.xp, z))

    @by_partition
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba(X)`."""
        return self._respond(X, lambda device, z: log_probabilities(device.xp, z))
