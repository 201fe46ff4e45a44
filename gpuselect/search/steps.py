"""Pipelines and target transformers, taken apart into a last step and what comes before it.

The earlier steps are fitted by scikit-learn's own `fit`, with a recorder in the last step's place.
"""

from collections.abc import Hashable, Mapping
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from gpuselect.backend.parameters import identity
from gpuselect.backend.types import HostArray


class Anatomy(NamedTuple):
    """Of one candidate."""

    path: str
    """The parameter that names the last step. Empty if the estimator wraps nothing."""
    last: Any
    last_params: dict[str, Any]
    earlier_params: dict[str, Any]

    @property
    def preparation(self) -> Hashable:
        """Equal for candidates whose earlier steps are sure to be the same."""
        return self.path, *((k, identity(v)) for k, v in sorted(self.earlier_params.items()))


def dissect(estimator: Any, params: Mapping[str, Any]) -> Anatomy:
    """Subclasses are not opened, because they may fit or predict in their own way."""
    path, prefix = "", ""
    while type(estimator) in (Pipeline, TransformedTargetRegressor):
        if isinstance(estimator, Pipeline):
            name, inner = params.get(f"{prefix}steps", estimator.steps)[-1]
        else:
            name, inner = "regressor", estimator.regressor
        path, prefix = prefix + name, f"{prefix}{name}__"
        estimator = params.get(path, inner)
    own = {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
    earlier = {k: v for k, v in params.items() if k != path and not k.startswith(prefix)}
    return Anatomy(path, estimator, own, earlier)


class Recorder(BaseEstimator):
    """Keeps what the earlier steps pass to the last one."""

    def fit(self, X: Any, y: Any, **params: Any) -> "Recorder":
        self.X_, self.y_, self.params_ = X, y, params
        return self

    def predict(self, X: Any) -> Any:
        raise NotImplementedError("TransformedTargetRegressor only checks that this exists.")


class Prepared:
    """An estimator whose earlier steps are fitted, and whose last is a `Recorder`."""

    def __init__(self, fitted: Any) -> None:
        self._layers = []
        while not isinstance(fitted, Recorder):
            self._layers.append(fitted)
            fitted = fitted.steps[-1][1] if isinstance(fitted, Pipeline) else fitted.regressor_
        self.X, self.y, self.fit_params = fitted.X_, fitted.y_, fitted.params_
        self.target_transformers = [
            layer.transformer_ for layer in self._layers if not isinstance(layer, Pipeline)
        ]

    def transform(self, X: Any) -> Any:
        for layer in self._layers:
            for _, step in layer.steps[:-1] if isinstance(layer, Pipeline) else []:
                if step is not None and step != "passthrough":
                    X = step.transform(X)
        return X

    def restore_targets(self, predictions: HostArray) -> HostArray:
        """(rows, targets)"""
        for transformer in reversed(self.target_transformers):
            predictions = np.asarray(transformer.inverse_transform(predictions))
        return predictions

    def around(self, fitted: Any) -> Any:
        """The whole estimator, with `fitted` as its last step."""
        for layer in map(copy, reversed(self._layers)):
            if isinstance(layer, Pipeline):
                layer.steps = [*layer.steps[:-1], (layer.steps[-1][0], fitted)]
            else:
                layer.regressor, layer.regressor_ = clone(fitted), fitted
            fitted = layer
        return fitted
