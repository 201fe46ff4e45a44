"""Extremely randomised trees: forests whose nodes try one random threshold for each feature."""

from collections.abc import Callable
from typing import Any

from gpuselect.backend import parameters as p
from gpuselect.trees.random_forest import RandomForestClassifier, RandomForestRegressor


class ExtraTreesClassifier(RandomForestClassifier):
    """A forest of extremely randomised trees.

    It has the parameters of scikit-learn's `ExtraTreesClassifier`, and `max_bins` and `device` as
    `RandomForestClassifier` has them.
    """

    splitter = "random"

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
        bootstrap: bool = False,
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


class ExtraTreesRegressor(RandomForestRegressor):
    """A forest of extremely randomised trees.

    It has the parameters of scikit-learn's `ExtraTreesRegressor`, and `max_bins` and `device` as
    `RandomForestRegressor` has them.
    """

    splitter = "random"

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
        bootstrap: bool = False,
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
