"""Estimators that hold a chain, and can predict after each of its stages."""

from collections.abc import Callable, Iterator
from typing import Any

from sklearn.utils.validation import check_is_fitted

from gpuselect.backend.device import Device
from gpuselect.backend.inputs import like_input
from gpuselect.backend.types import Array
from gpuselect.ensemble.chains import Chain
from gpuselect.model import Classifier, Regressor, likeliest
from gpuselect.rows.predicting import by_partition
from gpuselect.trees.ensemble import Ensemble

Finish = Callable[[Device, Array], Array]

_MOST_STAGED_BYTES = 2**29


class Staged(Ensemble):
    _chain: Chain

    def _home(self) -> Device:
        return self._chain.device

    def _respond(self, X: Any, finish: Finish) -> Any:
        check_is_fitted(self)
        return next(self._after(X, finish, self._chain.n_stages))

    def _after(self, X: Any, finish: Finish, first: int = 1) -> Iterator[Any]:
        """`finish(device, outputs)` after each stage from the `first`. One walk serves many."""
        check_is_fitted(self)
        chain = self._chain
        while first <= chain.n_stages:
            with self._predicting(X) as (features, resources):
                room = min(resources.budget, _MOST_STAGED_BYTES)
                count = max(room // (16 * features.shape[0] * max(chain.n_classes, 1)), 1)
                stops = range(first, min(first + count, chain.n_stages + 1))
                outputs = chain.outputs(resources, features, None, stops)
                parts = (finish(resources.device, outputs[i, ...]) for i in range(len(stops)))
                results = [like_input(part, X) for part in parts]
            yield from results
            first = stops.stop


class StagedRegressor(Regressor, Staged):
    @by_partition
    def predict(self, X: Any) -> Any:
        """The predicted targets."""
        return self._respond(X, self._targets)

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict(X)` after each round."""
        return self._after(X, self._targets)

    def _targets(self, device: Device, outputs: Array) -> Array:
        return self._chain.respond(device.xp, outputs)[:, 0]


class StagedClassifier(Classifier, Staged):
    @by_partition
    def decision_function(self, X: Any) -> Any:
        """A score for each row and class. Two classes have one, positive for the second."""
        return self._respond(X, _decisions)

    @by_partition
    def predict(self, X: Any) -> Any:
        """The class with the highest score, for each row."""
        return self._respond(X, self._labels)

    @by_partition
    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, for each row."""
        return self._respond(X, self._probabilities)

    def staged_decision_function(self, X: Any) -> Iterator[Any]:
        """`decision_function(X)` after each round."""
        return self._after(X, _decisions)

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict(X)` after each round."""
        return self._after(X, self._labels)

    def staged_predict_proba(self, X: Any) -> Iterator[Any]:
        """`predict_proba(X)` after each round."""
        return self._after(X, self._probabilities)

    def _labels(self, device: Device, outputs: Array) -> Array:
        return likeliest(device, outputs, self.classes_)

    def _probabilities(self, device: Device, outputs: Array) -> Array:
        return self._chain.respond(device.xp, outputs)


def _decisions(_device: Device, outputs: Array) -> Array:
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
