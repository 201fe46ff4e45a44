"""A small model of every kind, and the files that each format made of them.

`python -m tests.saved` writes the current format's folder. Run it until that format is released;
after that, its files never change.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import loguniform
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gpuselect as gs

FOLDER = Path(__file__).parent

_random = np.random.RandomState(0)  # whose stream NumPy never changes
NUMBERS = _random.normal(size=(80, 3))
FRAME = pd.DataFrame(
    {
        "size": np.where(NUMBERS[:, 2] > 1, np.nan, NUMBERS[:, 0]),
        "colour": np.array(["red", "green", "blue"])[np.digitize(NUMBERS[:, 1], [-0.5, 0.5])],
        "grade": pd.cut(NUMBERS[:, 2], [-9, 0, 9], labels=["low", "high"]),
    }
)
TABLE = FRAME.assign(
    id=range(80),
    day=[f"{13 + i % 9}/0{1 + i % 7}/2024" for i in range(80)],
    code=[f"c{i % 70}" for i in range(80)],
    note=["a large one" if size > 0 else "rather small" for size in NUMBERS[:, 0]],
)
AMOUNTS = 10 + NUMBERS @ [1, 2, 0.5]
KINDS = np.array(["a", "b", "c"])[np.digitize(AMOUNTS, [9, 11])]
FLAGS = AMOUNTS > 10


def _encoded(last_step):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["size"]), (OneHotEncoder(), ["colour"]))
    return make_pipeline(columns, last_step)


def _recipes():
    for (
        name
    ) in "DecisionTree RandomForest ExtraTrees Bagging AdaBoost HistGradientBoosting".split():  # noqa: SIM905
        for role, y in ("Classifier", KINDS), ("Regressor", AMOUNTS):
            model = getattr(gs, name + role)(random_state=0)
            small = {"n_estimators": 3, "max_iter": 3, "max_depth": 3, "min_samples_leaf": 3}
            model.set_params(**{k: v for k, v in small.items() if k in model.get_params()})
            yield name + role, model, FRAME, y
    for name in "LinearRegression Ridge Lasso ElasticNet RidgeCV".split():  # noqa: SIM905
        yield name, getattr(gs, name)(), NUMBERS, AMOUNTS
    yield "LassoCV", gs.LassoCV(alphas=3, cv=2), NUMBERS, AMOUNTS
    yield "ElasticNetCV", gs.ElasticNetCV(alphas=3, cv=2), NUMBERS, AMOUNTS
    yield "RidgeClassifier", gs.RidgeClassifier(), NUMBERS, KINDS
    yield "LogisticRegression", gs.LogisticRegression(), NUMBERS, KINDS
    yield "LogisticRegressionCV", gs.LogisticRegressionCV(Cs=2, cv=2), NUMBERS, FLAGS
    yield "baseline_class", DummyClassifier(), NUMBERS, KINDS
    yield "baseline_amount", DummyRegressor(), NUMBERS, AMOUNTS
    yield "two_outputs", gs.DecisionTreeRegressor(max_depth=2), NUMBERS, NUMBERS[:, :2]
    yield "bagged_ridge", gs.BaggingRegressor(gs.Ridge(), 2, random_state=0), NUMBERS, AMOUNTS
    boosted = gs.AdaBoostClassifier(gs.LogisticRegression(), n_estimators=2, random_state=0)
    yield "boosted_logistic", boosted, NUMBERS, FLAGS
    forest = gs.RandomForestClassifier(3, random_state=0)
    scoring = ["roc_auc", "f1"]
    grid = gs.GridSearchCV(forest, {"max_depth": [1, None]}, scoring=scoring, refit="f1", cv=2)
    yield "GridSearchCV", grid, FRAME, FLAGS
    draws = {"alpha": loguniform(0.1, 10)}
    splits = gs.Bootstrap(2, random_state=0)
    random = gs.RandomizedSearchCV(gs.Ridge(), draws, n_iter=2, cv=splits, random_state=0)
    yield "RandomizedSearchCV", random, NUMBERS, AMOUNTS
    logged = TransformedTargetRegressor(_encoded(gs.Ridge()), func=np.log, inverse_func=np.exp)
    grid = gs.GridSearchCV(logged, {"regressor__ridge__alpha": [1, 2]}, cv=KFold(2))
    yield "pipeline", grid, FRAME, AMOUNTS


def _selection(family, y):
    types = {"code": "category", "note": "text"}
    return gs.select(TABLE, y, types=types, candidates=[family], cv=2, random_state=0)


def fit_models():
    return {name: model.fit(X, y) for name, model, X, y in _recipes()} | {
        "select_classes": _selection("logistic", KINDS),
        "select_amounts": _selection("boosting", AMOUNTS),
    }


def answers_of(model):
    has_names = hasattr(model, "feature_names_in_")
    X = (TABLE if isinstance(model, gs.Selection) else FRAME if has_names else NUMBERS)[:12]
    methods = "predict", *["predict_proba", "decision_function"] * is_classifier(model)
    return {name: getattr(model, name)(X).tolist() for name in methods if hasattr(model, name)}
