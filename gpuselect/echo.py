"""A stand-in for a model, which lets any scorer read predictions that are already made."""

from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from gpuselect.backend.types import HostArray


class _Echo(BaseEstimator):
    def __init__(self, X: Any, response: HostArray) -> None:
        self.X, self.response = X, response

    def _response_to(self, X: Any) -> HostArray:
        if X is not self.X:
            raise ValueError("Here a scorer can predict only the X that it is given, unchanged.")
        return self.response


class _Regressor(RegressorMixin, _Echo):
    def predict(self, X: Any) -> HostArray:
        response = self._response_to(X)
        return response[:, 0] if response.shape[1] == 1 else response


class _Classifier(ClassifierMixin, _Echo):
    classes_: HostArray

    def predict_proba(self, X: Any) -> HostArray:
        return self._response_to(X)

    def predict(self, X: Any) -> HostArray:
        return self.classes_.take(self._response_to(X).argmax(axis=1))


def echo(X: Any, response: HostArray, classes: HostArray | None) -> Any:
    """`response` is (rows, outputs): targets, or the probabilities of `classes`."""
    if classes is None:
        return _Regressor(X, response)
    model = _Classifier(X, response)
    model.classes_ = classes
    return model
