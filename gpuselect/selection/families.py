"""The candidates: gpuselect's own families of models, and the user's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from gpuselect.comparison.names import name_models
from gpuselect.ensemble.adaboost.estimators import AdaBoostClassifier, AdaBoostRegressor
from gpuselect.ensemble.gradient.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from gpuselect.learner import is_batched
from gpuselect.linear.lasso.estimators import Lasso
from gpuselect.linear.logistic.estimator import LogisticRegression
from gpuselect.linear.ridge.estimators import Ridge
from gpuselect.search.candidates import check_names
from gpuselect.selection.features import Layout
from gpuselect.selection.preparation import MOST_NUMBERS, Preparation
from gpuselect.selection.target import Target
from gpuselect.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from gpuselect.trees.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from gpuselect.trees.random_forest import RandomForestClassifier, RandomForestRegressor

BASELINE = "baseline"
_STEP = "model__"
_ROUNDS = 10, 20, 35, 50, 75, 100, 150, 200, 300, 400
_MANY_ROWS = 10_000
_MOST_ROWS_OF_FULL_TREES = 50_000  # beyond which a forest's size stops growing with the table

Grid = list[dict[str, list[Any]]]


class Family(NamedTuple):
    estimator: Any
    grid: Grid
    is_prepared: bool = False
    reads_table: bool = False
    """Whether it picks its own columns from the table as it came."""

    def own_names(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """With the learner's names for its parameters, and not the pipeline's."""
        return {name.replace(_STEP * self.is_prepared, "", 1): v for name, v in params.items()}


@dataclass(frozen=True)
class Catalogue:
    """A grid is long in the parameters that a search reads off one fit, and short in the rest."""

    layout: Layout
    target: Target
    is_lean: bool
    is_timed: bool
    weighs_classes: bool
    seed: int

    def families(self, candidates: Any) -> dict[str, Family]:
        """The baseline, and then the likeliest to be worth their time."""
        own = self._own()
        chosen = {BASELINE: Family(self._of_task(DummyClassifier, DummyRegressor)(), [{}])}
        for name, given in _named(list(own) if candidates is None else candidates).items():
            if name == BASELINE:
                raise ValueError(f"{BASELINE!r} names the constant model, which is always tried.")
            if isinstance(given, str) and given not in own:
                raise ValueError(f"{given!r} is not a family for this task: {list(own)}.")
            chosen[name] = own[given]() if isinstance(given, str) else self._users(name, given)
        return chosen

    def _own(self) -> dict[str, Callable[[], Family]]:
        linear = self._of_task(
            {"logistic": self._logistic}, {"ridge": self._ridge, "lasso": self._lasso}
        )
        return linear | {
            "boosting": self._boosting,
            "extra trees": self._extra_trees,
            "random forest": self._random_forest,
            "AdaBoost": self._adaboost,
        }

    def _of_task[C, Q](self, for_classes: C, for_quantities: Q) -> C | Q:
        return for_classes if self.target.has_classes else for_quantities

    def _logistic(self) -> Family:
        # A stronger penalty can rank as well, but it leaves probabilities near the base rate.
        penalties = np.geomspace(10 / len(self.target.y), 30, 4 if self.is_lean else 8)
        return self._linear(LogisticRegression(max_iter=200), {"C": _rounded(penalties)})

    def _ridge(self) -> Family:
        penalties = len(self.target.y) * np.geomspace(1e-5, 100, 22)
        return self._linear(Ridge(), {"alpha": _rounded(penalties[::-1])})

    def _lasso(self) -> Family:
        penalties = self.target.y.std() * np.geomspace(0.5, 2e-3, 12)
        return self._linear(Lasso(), {"alpha": _rounded(penalties)})

    def _boosting(self) -> Family:
        kind = self._of_task(HistGradientBoostingClassifier, HistGradientBoostingRegressor)
        n_rows = len(self.target.y)
        is_short = n_rows < 1000 or (self.target.has_classes and len(self.target.classes) > 2)

        def shape(n_leaves: int, least_rows: int, most_rounds: int) -> dict[str, list[Any]]:
            return {
                "max_leaf_nodes": [n_leaves],
                "min_samples_leaf": [int(np.clip(n_rows // 20, 2, least_rows))],
                "max_iter": [n for n in _ROUNDS if n <= (150 if is_short else most_rounds)],
            }

        grid = [shape(31, 20, 400 if n_rows > _MANY_ROWS else 200)]
        grid += [shape(6, 5, 400)] * (not self.is_lean)
        model = kind(early_stopping=False, max_features=0.5, l2_regularization=1.0)
        return self._trees(model, grid)

    def _extra_trees(self) -> Family:
        """Random thresholds do as well on a category's codes as on its subsets, and sooner."""
        kind = self._of_task(ExtraTreesClassifier, ExtraTreesRegressor)
        share = 0.5 if self.layout.n_dense <= 30 else 0.25
        family = self._forest(kind(max_features=self._of_task("sqrt", share)))
        family.estimator.set_params(**{_STEP * family.is_prepared + "categorical_features": None})
        return family

    def _random_forest(self) -> Family:
        kind = self._of_task(RandomForestClassifier, RandomForestRegressor)
        return self._forest(kind(max_features=self._of_task("sqrt", 0.33)))

    def _forest(self, model: Any) -> Family:
        n_rows = len(self.target.y)
        model.n_estimators = 64 if n_rows > _MANY_ROWS else 100 if n_rows > 1000 else 200
        scale = max(n_rows // _MOST_ROWS_OF_FULL_TREES, 1)
        return self._trees(model, [{"min_samples_split": [scale * n for n in (40, 15, 5, 2)]}])

    def _adaboost(self) -> Family:
        if self.target.has_classes:
            depth = 1 if len(self.target.classes) == 2 else 4
            model: Any = AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth))
            rounds = [25, 50, 100, 200] if depth == 1 else [10, 25, 50]
        else:
            model, rounds = AdaBoostRegressor(DecisionTreeRegressor(max_depth=4)), [10, 25, 50]
        return self._trees(model, [{"n_estimators": rounds}])

    def _linear(self, model: Any, grid: dict[str, list[Any]]) -> Family:
        return self._prepared(model, self._weighted([grid]), standardise=True, keep_sparse=True)

    def _trees(self, model: Any, grid: Grid) -> Family:
        return self._for_trees(model.set_params(random_state=self.seed), self._weighted(grid))

    def _weighted(self, grid: Grid) -> Grid:
        weights = {"class_weight": [None, "balanced"]} if self.weighs_classes else {}
        return [part | weights for part in grid]

    def _for_trees(self, model: Any, grid: Grid) -> Family:
        """Trees read missing values and codes as they are, so most tables need no preparation."""
        layout = self.layout
        is_raw = not (layout.crowded or layout.has_sparse or layout.n_dense > MOST_NUMBERS)
        # A search takes a pipeline's splits one at a time, which lets a budget stop it.
        is_raw = is_raw and not self.is_timed
        categories = layout.categories if is_raw else range(len(layout.categories))
        for name in _named_parameters(model, "categorical_features"):
            model.set_params(**{name: list(categories) or None})
        if is_raw:
            return Family(model, grid)
        return self._prepared(model, grid, standardise=False, keep_sparse=False)

    def _prepared(self, model: Any, grid: Grid, standardise: bool, keep_sparse: bool) -> Family:
        has_classes = self.target.has_classes
        preparation = Preparation(self.layout, has_classes, standardise, keep_sparse, self.seed)
        grid = [{_STEP + name: values for name, values in part.items()} for part in grid]
        return Family(Pipeline([("prepare", preparation), ("model", model)]), grid, True)

    def _users(self, name: str, given: Any) -> Family:
        model, grid = self._unpacked(name, given)
        if self._of_task(is_regressor, is_classifier)(model):
            task = self._of_task("classes", "quantities")
            raise ValueError(
                f"The candidate {name!r} is not for {task}, which the target was taken to hold. "
                "If it does not, pass task=."
            )
        check_names(model, [{key: values[0] for key, values in part.items()} for part in grid])
        model, parts = clone(model), model.get_params()
        unseeded = [key for key in _named_parameters(model, "random_state") if parts[key] is None]
        model.set_params(**dict.fromkeys(unseeded, self.seed))
        if any(isinstance(part, ColumnTransformer) for part in parts.values()):
            return Family(model, grid, reads_table=True)
        if is_batched(model) and _named_parameters(model, "categorical_features"):
            return self._for_trees(model, grid)
        return self._prepared(model, grid, standardise=True, keep_sparse=is_batched(model))

    def _unpacked(self, name: str, given: Any) -> tuple[Any, Grid]:
        if isinstance(given, model_selection.RandomizedSearchCV):
            seed = self.seed if given.random_state is None else given.random_state
            drawn = model_selection.ParameterSampler(
                given.param_distributions, given.n_iter, random_state=seed
            )
            return given.estimator, [{k: [v] for k, v in one.items()} for one in drawn]
        if isinstance(given, model_selection.GridSearchCV):
            given = given.estimator, given.param_grid
        model, grid = given if isinstance(given, tuple) and len(given) == 2 else (given, {})
        if not hasattr(model, "fit") or isinstance(model, type):
            raise ValueError(
                f"The candidate {name!r} must be an estimator, an (estimator, grid) pair, a search "
                f"or a family's name; got {given!r}."
            )
        return model, list(model_selection.ParameterGrid(grid).param_grid)


def _named(candidates: Any) -> dict[str, Any]:
    if isinstance(candidates, Mapping):
        return name_models(candidates)
    listed = list(candidates) if isinstance(candidates, list | tuple) else [candidates]
    pairs = [one if isinstance(one, tuple) and one else (one,) for one in listed]
    names = name_models([pair[0] for pair in pairs])
    return {
        (pair[0] if isinstance(pair[0], str) else name): (
            pair[-1] if isinstance(pair[0], str) else one
        )
        for name, pair, one in zip(names, pairs, listed, strict=True)
    }


def _named_parameters(model: Any, name: str) -> list[str]:
    return [key for key in model.get_params() if key.split("__")[-1] == name]


def _rounded(values: Any) -> list[float]:
    return [float(f"{value:.2g}") for value in values]
