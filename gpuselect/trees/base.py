"""What the tree and forest estimators have in common."""

from collections.abc import Callable, Mapping, Sequence
from math import log2
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.device import Device
from gpuselect.backend.inputs import like_input
from gpuselect.backend.random import seed_of
from gpuselect.backend.types import Array, HostArray
from gpuselect.learner import Classifier, Learner, Regressor, likeliest
from gpuselect.trees.averaging import View, average, find_leaves, row_chunks
from gpuselect.trees.family import ForestFamily
from gpuselect.trees.forest import Forest
from gpuselect.trees.rules import MISSING_BIN
from gpuselect.trees.settings import count_features, count_rows, count_trees, cut_of
from gpuselect.trees.structure import feature_importances

_UP_TO_ONE = p.fractions("(0, 1]", lambda value: 0 < value <= 1)
TREE_DOMAINS = {
    "max_depth": p.NONE | p.integers(1),
    "min_samples_split": p.integers(2) | _UP_TO_ONE,
    "min_samples_leaf": p.integers(1) | p.fractions("(0, 1)", lambda value: 0 < value < 1),
    "min_weight_fraction_leaf": p.reals(0, 0.5),
    "max_features": p.NONE | p.options("sqrt", "log2") | p.integers(1) | _UP_TO_ONE,
    "min_impurity_decrease": p.reals(0),
    "random_state": p.RANDOM_STATE,
    "max_bins": p.options("auto") | p.integers(2, MISSING_BIN),
    "device": p.DEVICE,
}
CLASS_CRITERIA = p.options("gini", "entropy", "log_loss")
TARGET_CRITERIA = p.options("squared_error", "friedman_mse", "poisson")

_SECONDS_PER_UPDATE = 2e-9


class TreeLearner(Learner):
    _family = ForestFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        "criterion": lambda value: isinstance(value, str) and value == "absolute_error",
        "splitter": lambda value: isinstance(value, str) and value == "random",
        "max_leaf_nodes": lambda value: value is not None,
        "ccp_alpha": lambda value: value != 0,
        "monotonic_cst": lambda value: value is not None,
        "categorical_features": lambda value: value is not None,
        "warm_start": bool,
    }
    _needs_dense = True
    _forest: Forest
    min_samples_leaf: Any
    min_weight_fraction_leaf: float
    max_features: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on the rows of `X`, their targets `y` and, optionally, their weights."""
        super().fit(X, y, sample_weight)
        if isinstance(self.random_state, np.random.RandomState):
            seed_of(self.random_state)  # the family drew from a copy; the next fit must differ
        return self

    @property
    def feature_importances_(self) -> HostArray:
        """Each feature's share of the fall in impurity."""
        check_is_fitted(self)
        return feature_importances(self._forest, self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _set_forest(self, forest: Forest) -> None:
        self._forest, self.n_outputs_ = forest, 1
        if hasattr(self, "classes_"):
            self.n_classes_ = len(self.classes_)

    def _home(self) -> Device:
        return self._forest.device

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        n_rows, n_features = map(int, X.shape)
        updates = max(
            count_trees(c) * count_features(c.max_features, n_features) for c in candidates
        )
        return n_splits * (updates + n_features) * n_rows * log2(n_rows) * _SECONDS_PER_UPDATE

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        depth, split_rows, gain = cut_of(self, n_rows)
        leaf_limits = count_rows(self.min_samples_leaf, n_rows), self.min_weight_fraction_leaf
        limits = (-limit for limit in (*leaf_limits, split_rows, gain))
        return 2 if count_trees(self) > 1 else 1, depth, *limits, count_trees(self)

    def _respond(self, X: Any, finish: Callable[[Device, Array], Array]) -> Any:
        """`finish(device, response)` of the mean targets or class probabilities."""
        with self._predicting(X) as (features, resources):
            forest, n_classes = self._forest.to(resources.device), getattr(self, "n_classes_", 0)
            views = [View(forest.n_trees, None)]
            response = average(resources, forest, views, features, None, n_classes)
            return like_input(finish(resources.device, response[0, ...]), X)

    def _leaves(self, X: Any, trees: int | slice) -> Any:
        with self._predicting(X) as (features, resources):
            forest, xp = self._forest.to(resources.device), resources.xp
            leaves = resources.device.empty((features.shape[0], forest.n_trees), xp.int64)

            def fill(chunk: slice) -> None:
                leaves[chunk, :] = find_leaves(forest, features[chunk, :]).T - forest.roots

            resources.map(fill, row_chunks(resources, forest, features, features.shape[0]))
            return like_input(leaves[:, trees], X)


class TreeClassifier(Classifier, TreeLearner):
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the leaf that a row reaches, averaged over the trees."""
        return self._respond(X, lambda _, response: response)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba(X)`."""
        with np.errstate(divide="ignore"):
            return self._respond(X, lambda device, response: device.xp.log(response))

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        return self._respond(X, lambda device, response: likeliest(device, response, self.classes_))


class TreeRegressor(Regressor, TreeLearner):
    def predict(self, X: Any) -> Any:
        """The mean target of the leaf that a row reaches, averaged over the trees."""
        return self._respond(X, lambda _, response: response[:, 0])
