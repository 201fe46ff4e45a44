"""The sweep's cases: each public learner and function, on awkward inputs, through each way in."""

from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, model_selection, tree
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

import gpuselect


class Shape(NamedTuple):
    n_rows: int
    n_features: int
    n_members: int
    """Of an ensemble, on both sides, so that the slower takes seconds."""
    n_classes: int = 2
    positives: float = 0.5
    alter: Callable = lambda X, _: X.astype(np.float32)


def _mostly_missing(X, rng):
    return np.where(rng.random(X.shape) < 0.8, np.nan, X).astype(np.float32)


SHAPES = {
    "small": Shape(200, 20, 100),
    "medium": Shape(5_000, 20, 30),
    "tall": Shape(2_000_000, 8, 2),
    "wide": Shape(500, 5_000, 10),
    "classes": Shape(10_000, 20, 6, n_classes=100),
    "ties": Shape(40_000, 20, 10, alter=lambda X, _: X.round().astype(np.float32)),
    "missing": Shape(40_000, 20, 10, alter=_mostly_missing),
    "rare": Shape(40_000, 20, 10, positives=0.01),
    "float64": Shape(40_000, 20, 10, alter=lambda X, _: X),
    "fortran": Shape(40_000, 20, 10, alter=lambda X, _: np.asfortranarray(X)),
}
_PAIRED = "DecisionTree RandomForest ExtraTrees Bagging AdaBoost HistGradientBoosting"
_LINEAR = "LinearRegression Ridge RidgeClassifier Lasso ElasticNet LogisticRegression"
_TUNED = "RidgeCV LassoCV ElasticNetCV LogisticRegressionCV"
LEARNERS = [
    *(name + kind for name in _PAIRED.split() for kind in ("Classifier", "Regressor")),
    *_LINEAR.split(),
    *_TUNED.split(),
]
_GRIDS = {
    "alpha": [0.01, 0.1, 1.0],
    "max_depth": [3, 6, 12],
    "learning_rate": [0.1, 0.3, 1.0],
    "max_samples": [0.3, 0.6, 1.0],
    "fit_intercept": [True, False],
}


@lru_cache(maxsize=1)
def _table(shape):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((shape.n_rows, shape.n_features))
    signal = X[:, :5] @ rng.standard_normal(5) + X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2])
    y = signal + 0.5 * rng.standard_normal(shape.n_rows)
    cuts = np.linspace(0, 1, shape.n_classes + 1)[1:-1] if shape.n_classes > 2 else []
    labels = np.digitize(y, np.quantile(y, cuts if len(cuts) else [1 - shape.positives]))
    return shape.alter(X, rng), y, labels


def table_for(shape, model):
    X, y, labels = _table(shape)
    return X, labels if is_classifier(model) else y


def _sized(kind, shape, **params):
    """The class with its defaults, but for the size of an ensemble and the use of every core."""
    model = kind(**params)
    wanted = {"n_estimators": shape.n_members, "random_state": 0, "use_legacy_attributes": False}
    if "Boosting" in kind.__name__:
        wanted |= {"max_iter": shape.n_members, "early_stopping": False}
    if kind.__name__ in ("Lasso", "ElasticNet"):
        wanted["alpha"] = 0.05
    if kind.__name__ == "LogisticRegressionCV":
        wanted |= {"scoring": "neg_log_loss", "l1_ratios": (0,)}
    # Starting joblib's threads costs a small job more than it gains.
    if shape.n_rows * shape.n_features > 10_000 and kind.__name__ != "LogisticRegression":
        wanted["n_jobs"] = -1
    return model.set_params(**{k: v for k, v in wanted.items() if k in model.get_params()})


def ours_and_peers(name, shape):
    """Our model, and the peers' by library."""
    module = next(m for m in (ensemble, linear_model, tree) if hasattr(m, name))
    peers = {"scikit-learn": _sized(getattr(module, name), shape)}
    if "Boosting" in name and find_spec("lightgbm"):
        kind = getattr(import_module("lightgbm"), name.replace("HistGradientBoosting", "LGBM"))
        peers["LightGBM"] = _sized(kind, shape, verbose=-1)
    if name.startswith(("RandomForest", "ExtraTrees")) and find_spec("sklearnex"):
        peers["intelex"] = _sized(getattr(import_module("sklearnex.ensemble"), name), shape)
    return _sized(getattr(gpuselect, name), shape, device="cpu"), peers


def suits(name, shape_name):
    model = ours_and_peers(name, SHAPES[shape_name])[1]["scikit-learn"]
    if shape_name == "missing":
        return get_tags(model).input_tags.allow_nan
    return is_classifier(model) or shape_name not in ("classes", "rare")


def _grid_of(model):
    name = next(name for name in ("C", *_GRIDS) if name in model.get_params())
    return {name: _GRIDS["alpha" if name == "C" else name]}


def _fit(model, X, y, _library):
    return partial(model.fit, X, y)


def _predict(model, X, y, _library, n_rows=None):
    return partial(model.fit(X, y).predict, X[:n_rows])


def _search(model, X, y, library):
    return partial(library.GridSearchCV(model, _grid_of(model), cv=3).fit, X, y)


def _their_search(model, X, y, _library):
    return _search(model, X, y, model_selection)


def _pipeline(model, X, y, library):
    return partial(library.cross_val_score, make_pipeline(StandardScaler(), model), X, y, cv=3)


def _frame(model, X, y, _library):
    frame = pd.DataFrame(X).add_prefix("x")
    return lambda: model.fit(frame, pd.Series(y)).predict(frame)


def _validation_curve(model, X, y, library):
    ((name, values),) = _grid_of(model).items()
    return partial(library.validation_curve, model, X, y, param_name=name, param_range=values, cv=3)


def _random_search(model, X, y, library):
    search = library.RandomizedSearchCV(model, _grid_of(model), n_iter=2, cv=3, random_state=0)
    return partial(search.fit, X, y)


def _function(name, model, X, y, library):
    return partial(getattr(library, name), model, X, y, cv=3)


# Each takes a model, the table and the library of searches, and returns the call to time.
ON_EVERY_SHAPE = {"fit": _fit, "predict": _predict}
WAYS = ON_EVERY_SHAPE | {
    "one-row": partial(_predict, n_rows=1),
    "frame": _frame,
    "search": _search,
    "their-search": _their_search,
    "pipeline": _pipeline,
    "random-search": _random_search,
    "validation-curve": _validation_curve,
    "learning-curve": partial(_function, "learning_curve"),
    "cross-validate": partial(_function, "cross_validate"),
    "cross-val-predict": partial(_function, "cross_val_predict"),
}


def ways_for(name, shape_name):
    if shape_name not in ("small", "medium"):
        return list(ON_EVERY_SHAPE)
    return list(WAYS)[:4] if name.endswith("CV") else list(WAYS)
