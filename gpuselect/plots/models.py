"""The model inside a search or a pipeline."""

from typing import Any, NamedTuple

from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend.inputs import on_host


class Opened(NamedTuple):
    last: Any
    earlier: list[Pipeline]
    target_transformers: list[Any]

    def transform(self, X: Any) -> Any:
        for steps in self.earlier:
            X = steps.transform(on_host(X))
        return X


def open_model(model: Any) -> Opened:
    if not hasattr(model, "fit"):
        raise TypeError(f"Expected a fitted estimator; got {type(model).__name__}.")
    check_is_fitted(model)
    earlier, target_transformers = [], []
    while True:
        if isinstance(model, Pipeline):
            earlier += [model[:-1]] * (len(model) > 1)
            model = model[-1]
        elif isinstance(model, TransformedTargetRegressor):
            target_transformers.append(model.transformer_)
            model = model.regressor_
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return Opened(model, earlier, target_transformers)
