"""Estimators that average their trees: single ones and forests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.device import Device
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.inputs import like_input
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.model import Classifier, Regressor, likeliest
from gpuselect.rows.predicting import by_partition
from gpuselect.trees.averaging import View, average, find_leaves, row_chunks
from gpuselect.trees.export import Additive
from gpuselect.trees.family import ForestFamily
from gpuselect.trees.forest import Forest
from gpuselect.trees.model import (
    BELOW_ONE,
    CATEGORICAL,
    MONOTONIC,
    UP_TO_ONE,
    TreeModel,
    seconds_of_trees,
)
from gpuselect.trees.rules import MISSING_BIN
from gpuselect.trees.settings import count_features, count_rows, count_trees, cut_of
from gpuselect.trees.spread.family import SpreadForestFamily
from gpuselect.trees.structure import feature_importances, node_values

TREE_DOMAINS = {
    "max_depth": p.NONE | p.integers(1),
    "min_samples_split": p.integers(2) | UP_TO_ONE,
    "min_samples_leaf": p.integers(1) | BELOW_ONE,
    "min_weight_fraction_leaf": p.reals(0, 0.5),
    "max_features": p.NONE | p.options("sqrt", "log2") | p.integers(1) | UP_TO_ONE,
    "max_leaf_nodes": p.NONE | p.integers(2),
    "min_impurity_decrease": p.reals(0),
    "ccp_alpha": p.reals(0),
    "monotonic_cst": MONOTONIC,
    "categorical_features": CATEGORICAL,
    "random_state": p.RANDOM_STATE,
    "max_bins": p.options("auto") | p.integers(2, MISSING_BIN),
    "device": p.DEVICE,
}
CLASS_CRITERIA = p.options("gini", "entropy", "log_loss")
TARGET_CRITERIA = p.options("squared_error", "friedman_mse", "poisson")
CLASS_WEIGHTS = p.CLASS_WEIGHTS | p.instances(list, "a dict for each output")


class Averaging(TreeModel):
    """A model that predicts the mean of its members' targets or class probabilities."""

    _forest: Forest
    _width: int

    def _set_forest(self, forest: Forest, width: int) -> None:
        self._forest, self._width, self.n_outputs_ = forest, width, max(width, 1)
        if not hasattr(self, "classes_"):
            return
        if isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 2:
            self.classes_ = [np.unique(labels) for labels in self.classes_.T]
        sizes = [len(labels) for labels in self._classes_by_output()]
        self.n_outputs_, self.n_classes_ = len(sizes), sizes if len(sizes) > 1 else sizes[0]

    def _home(self) -> Device:
        return self._forest.device

    def _additive(self) -> Additive:
        if hasattr(self, "classes_") and self.n_outputs_ > 1:
            raise NotSupportedError("A classifier of several outputs cannot be exported.")
        values = node_values(self._forest, self._width) / self._forest.n_trees
        return Additive(self._forest, values, np.zeros(values.shape[1]))

    def _predicts_vector(self, y_ndim: int, n_outputs: int) -> bool:
        return n_outputs == 1

    def _mean_response(self, resources: Resources, X: Array) -> Array:
        forest = self._forest.to(resources.device)
        return average(resources, forest, [View(forest.n_trees, None)], X, None, self._width)[
            0, ...
        ]

    def _respond(self, X: Any, finish: Callable[[Device, Array], Any]) -> Any:
        """`finish(device, response)`, which may give an array for each output."""
        with self._predicting(X) as (features, resources):
            result = finish(resources.device, self._mean_response(resources, features))
            if isinstance(result, list):
                return [like_input(part, X) for part in result]
            return like_input(result, X)


class AveragingClassifier(Classifier, Averaging):
    @by_partition
    def predict_proba(self, X: Any) -> Any:
        """Each class's probability, averaged over the members. Several outputs give a list."""
        return self._respond(X, lambda _, response: self._by_output(response))

    @by_partition
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba(X)`."""
        with np.errstate(divide="ignore"):
            return self._respond(
                X, lambda device, response: self._by_output(device.xp.log(response))
            )

    @by_partition
    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        return self._respond(X, self._likeliest)

    def _by_output(self, response: Array) -> Any:
        if not isinstance(self.classes_, list):
            return response
        ends = np.cumsum([0, *map(len, self.classes_)]).tolist()
        return [response[:, columns] for columns in map(slice, ends[:-1], ends[1:])]

    def _likeliest(self, device: Device, response: Array) -> Array:
        if not isinstance(self.classes_, list):
            return likeliest(device, response, self.classes_)
        pairs = zip(self._by_output(response), self.classes_, strict=True)
        labels = [likeliest(device, shares, classes) for shares, classes in pairs]
        return (np if isinstance(labels[0], np.ndarray) else device.xp).stack(labels, axis=1)


class AveragingRegressor(Regressor, Averaging):
    @by_partition
    def predict(self, X: Any) -> Any:
        """The predicted targets, averaged over the members."""
        return self._respond(X, lambda _, y: y[:, 0] if y.shape[1] == 1 else y)


class TreeLearner(MultiOutputMixin, Averaging):
    _family = ForestFamily
    _spread_family = SpreadForestFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {
        "criterion": lambda value: isinstance(value, str) and value == "absolute_error",
    }
    criterion: str
    min_samples_leaf: Any
    min_weight_fraction_leaf: float
    max_features: Any

    @property
    def feature_importances_(self) -> HostArray:
        """Each feature's share of the fall in impurity."""
        check_is_fitted(self)
        return feature_importances(self._forest, self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        updates = (count_trees(c) * count_features(c.max_features, X.shape[1]) for c in candidates)
        return seconds_of_trees(max(updates), X, n_splits)

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        cut, leaf_rows = cut_of(self, n_rows), count_rows(self.min_samples_leaf, n_rows)
        limits = cut.ccp_alpha, leaf_rows, self.min_weight_fraction_leaf, *cut[1:3]
        size = cut.max_leaves, cut.max_depth, *(-limit for limit in limits)
        return 2 if count_trees(self) > 1 else 1, *size, count_trees(self)

    def _leaves(self, X: Any, trees: int | slice) -> Any:
        with self._predicting(X) as (features, resources):
            forest, xp = self._forest.to(resources.device), resources.xp
            leaves = resources.device.empty((features.shape[0], forest.n_trees), xp.int64)

            def fill(chunk: slice) -> None:
                leaves[chunk, :] = find_leaves(forest, features[chunk, :]).T - forest.roots

            resources.map(fill, row_chunks(resources, forest, features, features.shape[0]))
            return like_input(leaves[:, trees], X)
