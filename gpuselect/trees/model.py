"""What every estimator that may hold trees has in common: categories, warm starts and export."""

from abc import abstractmethod
from collections.abc import Sequence
from math import log2
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.random import seed_of
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.learner import Learner
from gpuselect.trees import export
from gpuselect.trees.growing import least_row_bytes

CATEGORICAL = p.NONE | p.options("from_dtype") | p.Domain(lambda v: np.ndim(v) == 1, "a list")
MONOTONIC = p.NONE | p.instances(dict, "a dict") | p.Domain(lambda v: np.ndim(v) == 1, "a list")
UP_TO_ONE = p.fractions("(0, 1]", lambda value: 0 < value <= 1)
BELOW_ONE = p.fractions("(0, 1)", lambda value: 0 < value < 1)

_SECONDS_PER_UPDATE = 2e-9


def seconds_of_trees(updates: float, X: Array, n_splits: int) -> float:
    """Roughly, on one core, for trees that search `updates` features between them on a level."""
    n_rows, n_features = map(int, X.shape)
    return n_splits * (updates + n_features) * n_rows * log2(n_rows) * _SECONDS_PER_UPDATE


class TreeModel(Learner):
    random_state: Any
    categorical_features: Any
    classes_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows of `X`, their targets `y` and, optionally, their weights."""
        super().fit(X, y, sample_weight)
        if isinstance(self.random_state, np.random.RandomState):
            seed_of(self.random_state)  # the family drew from a copy; the next fit must differ
        return self

    @property
    def is_categorical_(self) -> HostArray | None:
        """A mask of the categorical features, or None if there are none."""
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), list(self._coding)) if self._coding else None

    def to_treelite(self) -> Any:
        """The model as a `treelite.Model`, which predicts probabilities or targets."""
        return export.to_treelite(self._exported(), self.n_features_in_, is_classifier(self))

    def to_shap(self) -> dict[str, Any]:
        """The model as `shap.TreeExplainer` takes it."""
        return export.to_shap(self._exported(), is_classifier(self))

    def export_input(self, X: Any) -> HostArray:
        """`X` as an exported model reads it: categories as codes, and new ones as NaN."""
        known = self._exported().forest.known
        with self._predicting(X) as (features, resources):
            numbers = resources.device.to_host(features).astype(np.float64)
        for index, values in known.items():
            numbers[~np.isin(numbers[:, index], values), index] = np.nan
        return numbers

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _exported(self) -> export.Additive:
        check_is_fitted(self)
        return self._additive()

    @abstractmethod
    def _additive(self) -> export.Additive: ...

    def _needs_dense(self) -> bool:
        return True

    def _row_bytes(self, n_features: int) -> int:
        return least_row_bytes(n_features) if self._needs_dense() else 0

    def _categorical(self) -> Any:
        return self.categorical_features

    def _column_names(self) -> Sequence[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{i}" for i in range(self.n_features_in_)] if names is None else list(names)

    def _check_warm_start(self, data: Dataset, name: str, n_kept: int) -> None:
        if getattr(self, name) < n_kept:
            raise ValueError(
                f"{name}={getattr(self, name)} must be larger or equal to the {n_kept} that are "
                "fitted already, when warm_start=True."
            )
        if data.classes is None:
            is_same = data.y.size // len(data.y) == getattr(self, "n_outputs_", 1)
        else:
            now = [
                np.unique(labels).tolist()
                for labels in data.classes.reshape(len(data.classes), -1).T
            ]
            is_same = now == [labels.tolist() for labels in self._classes_by_output()]
        if not is_same:
            raise ValueError("warm_start=True needs the classes and outputs of the first fit.")

    def _classes_by_output(self) -> list[HostArray]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]
