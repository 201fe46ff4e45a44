"""Histogram gradient boosting, as estimators."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from math import inf
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import each, is_dask
from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.ensemble.gradient.chain import Boosted
from gpuselect.ensemble.gradient.family import GradientFamily
from gpuselect.ensemble.gradient.losses import TARGET_LOSSES
from gpuselect.ensemble.gradient.run import row_bytes
from gpuselect.ensemble.gradient.spread import SpreadGradientFamily
from gpuselect.ensemble.staged import Staged, StagedClassifier, StagedRegressor
from gpuselect.ensemble.stopping import STOPPING_DOMAINS
from gpuselect.learner import adopt_columns, read_dataset
from gpuselect.model import place_features
from gpuselect.rows.reading import read_spread
from gpuselect.trees.decision_tree import DecisionTreeRegressor, member_trees
from gpuselect.trees.export import Additive
from gpuselect.trees.model import BELOW_ONE, CATEGORICAL, MONOTONIC, UP_TO_ONE, seconds_of_trees
from gpuselect.trees.structure import feature_importances, node_values

_DOMAINS = STOPPING_DOMAINS | {
    "learning_rate": p.POSITIVE,
    "max_iter": p.integers(1),
    "max_leaf_nodes": p.NONE | p.integers(2),
    "max_depth": p.NONE | p.integers(1),
    "min_samples_leaf": p.integers(1),
    "l2_regularization": p.reals(0),
    "max_features": UP_TO_ONE,
    "max_bins": p.integers(2, 255),
    "categorical_features": CATEGORICAL,
    "monotonic_cst": MONOTONIC,
    "warm_start": p.BOOLEAN,
    "early_stopping": p.options("auto") | p.BOOLEAN,
    "scoring": p.NONE | p.instances(str, "a scorer's name") | p.CALLABLE,
    "validation_fraction": p.NONE | STOPPING_DOMAINS["validation_fraction"],
    "verbose": p.VERBOSE,
    "random_state": p.RANDOM_STATE,
    "device": p.DEVICE,
}
_UPDATES_BESIDE_A_FORESTS = 0.04


class HistGradientBoosting(Staged):
    _family = GradientFamily
    _spread_family = SpreadGradientFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        "interaction_cst": lambda value: value is not None
    }
    _chain: Boosted
    _validation_data: Callable[..., Any] | None = None
    """During a fit that was given some, a function that reads it."""
    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    monotonic_cst: Any
    early_stopping: bool | str

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the model. `X_val` and `y_val` replace the rows that early stopping holds out."""
        if X_val is None and y_val is None:
            return super().fit(X, y, sample_weight)
        if X_val is None or y_val is None or not self.early_stopping:
            raise ValueError("X_val and y_val go together, and need early_stopping.")
        self._validation_data = partial(self._read_validation, X_val, y_val, sample_weight_val)
        try:
            return super().fit(X, y, sample_weight)
        finally:
            del self._validation_data

    def _read_validation(
        self, X: Any, y: Any, weights: Any, training: Dataset, resources: Resources
    ) -> tuple[Array, Column, Column]:
        probe = copy(self)
        adopt_columns(probe, training)
        probe.warm_start = True  # so that it reads X as the training rows were read
        if is_dask(X):
            data: Any = read_spread(probe, X, y, weights, reset=False)
            X, y = data.features, each(attrgetter("y"), data.targets)
            weights = None if weights is None else each(attrgetter("weights"), data.targets)
        else:
            data = read_dataset(probe, X, y, weights)
            X, y, weights = place_features(self, data.X, resources), data.y, data.weights
        if data.classes is not None and training.classes is not None:
            if not np.isin(data.classes, training.classes).all():
                raise ValueError("y_val has classes that y lacks.")
            y = each(np.take, np.searchsorted(training.classes, data.classes), y)
        return X, y, each(np.ones_like, y, np.float64) if weights is None else weights

    @property
    def feature_importances_(self) -> HostArray:
        """Each feature's share of the gains of all the splits."""
        check_is_fitted(self)
        return feature_importances(self._chain.forest, self.n_features_in_, None)

    def _check_combination(self) -> None:
        if self.loss == "quantile" and vars(self)["quantile"] is None:
            raise ValueError('loss="quantile" needs a quantile.')
        constraints = self.monotonic_cst
        is_bound = np.any(
            list(constraints.values()) if isinstance(constraints, dict) else constraints
        )
        if is_bound and self.loss in ("quantile", "absolute_error"):
            raise NotSupportedError(
                f"monotonic_cst is not supported with loss={self.loss!r}, whose leaves break it."
            )

    def _row_bytes(self, n_features: int) -> int:
        return row_bytes(n_features, 1)

    def _make_members(self) -> list[Any]:
        """A list for each round, with a tree for each output."""
        trees = member_trees(self, DecisionTreeRegressor(), self._chain.forest, 0)
        size = len(self._chain.baseline)
        return [trees[first : first + size] for first in range(0, len(trees), size)]

    def _additive(self) -> Additive:
        chain = self._chain
        link = "softmax" if chain.n_classes > 2 else "sigmoid" if chain.n_classes else "identity"
        link = "exponential" if chain.has_log_link else link
        return Additive(chain.forest, node_values(chain.forest, 0), chain.baseline, link)

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        updates = max(candidate.max_iter for candidate in candidates) * X.shape[1]
        return seconds_of_trees(updates * _UPDATES_BESIDE_A_FORESTS, X, n_splits)

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        size = self.max_leaf_nodes or inf, self.max_depth or inf, self.max_iter * self.learning_rate
        return 3, *size, -self.min_samples_leaf, -self.l2_regularization, self.max_iter


class HistGradientBoostingClassifier(StagedClassifier, HistGradientBoosting):
    """Gradient-boosted trees for classes, grown leaf by leaf from histograms.

    It has the parameters of scikit-learn's `HistGradientBoostingClassifier`, and one more.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {"loss": p.options("log_loss"), "class_weight": p.CLASS_WEIGHTS}

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())


class HistGradientBoostingRegressor(StagedRegressor, HistGradientBoosting):
    """Gradient-boosted trees for a target, grown leaf by leaf from histograms.

    It has the parameters of scikit-learn's `HistGradientBoostingRegressor`, and one more.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {"loss": p.options(*TARGET_LOSSES), "quantile": p.NONE | BELOW_ONE}

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())
