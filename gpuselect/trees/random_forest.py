"""Random forests."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.types import HostArray
from gpuselect.trees import base
from gpuselect.trees.decision_tree import (
    DecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from gpuselect.trees.forest import Forest

_DOMAINS = base.TREE_DOMAINS | {
    "n_estimators": p.integers(1),
    "bootstrap": p.BOOLEAN,
    "oob_score": p.BOOLEAN | p.CALLABLE,
    "n_jobs": p.N_JOBS,
    "verbose": p.VERBOSE,
    "max_samples": p.NONE | p.integers(1) | p.fractions("(0, inf)", lambda x: 0 < x < np.inf),
}


class RandomForest(base.TreeLearner):
    _tree_type: ClassVar[type[DecisionTree]]
    _trees: list[DecisionTree] | None
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Callable[..., float]

    def apply(self, X: Any) -> Any:
        """The number of the leaf that each row reaches in each tree: (rows, trees)."""
        return self._leaves(X, slice(None))

    @property
    def estimators_(self) -> list[DecisionTree]:
        """The fitted trees, to read. As in scikit-learn, their classes are 0, 1, 2 and so on."""
        check_is_fitted(self)
        if self._trees is None:
            self._trees = [self._tree(index) for index in range(self._forest.n_trees)]
        return self._trees

    def _tree(self, index: int) -> DecisionTree:
        tree = self._tree_type(
            **{name: getattr(self, name) for name in [*base.TREE_DOMAINS, "criterion"]}
        )
        tree.n_features_in_ = self.n_features_in_
        if hasattr(self, "classes_"):
            tree.classes_ = np.arange(len(self.classes_))
        tree._set_forest(self._forest.trees(index, index + 1))
        return tree

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return state | {"_trees": None} if "_trees" in state else state

    def _check_combination(self) -> None:
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples cannot be set if bootstrap=False.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score needs bootstrap=True: otherwise no row is out of bag.")

    def _set_forest(self, forest: Forest) -> None:
        super()._set_forest(forest)
        self._trees = None

    @abstractmethod
    def _set_out_of_bag(self, response: HostArray, targets: HostArray) -> None: ...

    def _score_out_of_bag(
        self, metric: Callable[..., float], response: HostArray, *y_and_predicted: HostArray
    ) -> None:
        was_out = ~np.isnan(response[:, 0])
        if not was_out.all():
            warnings.warn(
                f"{np.count_nonzero(~was_out)} of {len(was_out)} rows are in every tree's sample. "
                "Their out-of-bag predictions are NaN, and oob_score_ leaves them out. "
                "Use more trees.",
                stacklevel=2,
            )
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = (
            metric(*(y[was_out] for y in y_and_predicted)) if was_out.any() else np.nan
        )


class RandomForestClassifier(base.TreeClassifier, RandomForest):
    """A random forest of classification trees, grown from histograms.

    It has the parameters of scikit-learn's `RandomForestClassifier`, and two more.

    Parameters
    ----------
    max_bins : "auto" or int from 2 to 65535, default="auto"
        The most bins a column may have. "auto" allows 65535, and each node tries up to 256
        thresholds across its own range of them.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _tree_type = DecisionTreeClassifier
    _domains = _DOMAINS | {
        "criterion": base.CLASS_CRITERIA,
        "class_weight": p.CLASS_WEIGHTS | p.options("balanced_subsample"),
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.max_bins = max_bins
        self.device = device

    def _set_out_of_bag(self, response: HostArray, targets: HostArray) -> None:
        self.oob_decision_function_ = response
        self._score_out_of_bag(accuracy_score, response, targets, response.argmax(axis=1))


class RandomForestRegressor(base.TreeRegressor, RandomForest):
    """A random forest of regression trees, grown from histograms.

    It has the parameters of scikit-learn's `RandomForestRegressor`, and two more.

    Parameters
    ----------
    max_bins : "auto" or int from 2 to 65535, default="auto"
        The most bins a column may have. "auto" allows 65535, and each node tries up to 256
        thresholds across its own range of them.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _tree_type = DecisionTreeRegressor
    _domains = _DOMAINS | {"criterion": base.TARGET_CRITERIA}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.max_bins = max_bins
        self.device = device

    def _set_out_of_bag(self, response: HostArray, targets: HostArray) -> None:
        self.oob_prediction_ = response[:, 0]
        self._score_out_of_bag(r2_score, response, targets, response[:, 0])
