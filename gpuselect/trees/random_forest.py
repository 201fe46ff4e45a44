"""Random forests."""

from collections.abc import Callable
from typing import Any, ClassVar

from gpuselect.backend import parameters as p
from gpuselect.trees import base
from gpuselect.trees.decision_tree import (
    DecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    member_trees,
)
from gpuselect.trees.ensemble import SAMPLING_DOMAINS, Sampling

_DOMAINS = base.TREE_DOMAINS | SAMPLING_DOMAINS


class RandomForest(Sampling, base.TreeLearner):
    _tree_type: ClassVar[type[DecisionTree]]
    splitter = "best"

    def apply(self, X: Any) -> Any:
        """The number of the leaf that each row reaches in each tree: (rows, trees)."""
        return self._leaves(X, slice(None))

    def _make_members(self) -> list[Any]:
        names = *base.TREE_DOMAINS, "criterion", "splitter"
        template = self._tree_type(**{name: getattr(self, name) for name in names})
        return member_trees(self, template, self._forest, self._width)

    def _check_combination(self) -> None:
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples cannot be set if bootstrap=False.")
        super()._check_combination()


class RandomForestClassifier(base.AveragingClassifier, RandomForest):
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
        "class_weight": base.CLASS_WEIGHTS | p.options("balanced_subsample"),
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
        categorical_features: Any = "from_dtype",
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())


class RandomForestRegressor(base.AveragingRegressor, RandomForest):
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
        categorical_features: Any = "from_dtype",
        max_bins: int | str = "auto",
        device: str = "auto",
    ) -> None:
        p.keep_parameters(locals())
