"""The linear jobs that have a speed target, and the sides that run each of them.

Scores are the best mean over the splits: R2, minus the squared error or minus the log loss.
"""

import os
import warnings
from functools import partial
from importlib import import_module

import numpy as np
import sklearn
from sklearn import linear_model, model_selection
from sklearn.preprocessing import StandardScaler

import gpuselect
from benchmarks import data
from benchmarks.measure import Side, Work, on_host

ALPHAS = np.logspace(-3, 5, 100)
LOG_LOSS = "neg_log_loss"
ON_TABLES = "pipeline-grid", "multinomial-letter"


def _work(read, make, place, scale=1):
    warnings.simplefilter("ignore")  # a peer that stops early shows it in its score
    X, y = read()
    X = place(X)
    return Work(lambda: make().fit(X, y), _best_score, scale)


def _best_score(fitted):
    if hasattr(fitted, "mse_path_"):
        return -fitted.mse_path_.mean(axis=-1).min()
    if hasattr(fitted, "scores_"):
        return fitted.scores_.mean(axis=0).max()
    return on_host(fitted.best_score_)


def _ours(read, make, device="cpu", name="gpuselect"):
    return Side(name, partial(_work, read, partial(make, device=device)), on_gpu=device == "cuda")


def _theirs(read, make, target=1, name="scikit-learn", scale=1):
    return Side(name, partial(_work, read, make, scale=scale), target=target)


def _grid(search, model, alphas, cv, **params):
    return search(model(), {"alpha": alphas}, cv=cv, **params)


def _ridge_grid(alphas=ALPHAS, cv=10):
    return partial(_grid, gpuselect.GridSearchCV, gpuselect.Ridge, alphas, cv)


def _their_grid(model, alphas=ALPHAS[60:61], cv=10, **params):
    return partial(_grid, model_selection.GridSearchCV, model, alphas, cv, **params)


def _both(read, name, target=1, **params):
    """The class of that name on each side."""
    cores = {} if name == "RidgeCV" else {"n_jobs": -1}
    return [
        _ours(read, partial(getattr(gpuselect, name), **params)),
        _theirs(read, partial(getattr(linear_model, name), **params, **cores), target),
    ]


def _logistic(read, solvers, Cs, l1_ratio=0, target=1):
    params = {"Cs": Cs, "l1_ratios": [l1_ratio], "cv": 5, "scoring": LOG_LOSS}
    theirs = partial(linear_model.LogisticRegressionCV, use_legacy_attributes=False, n_jobs=-1)
    return [
        _ours(read, partial(gpuselect.LogisticRegressionCV, **params)),
        *(
            _theirs(read, partial(theirs, solver=solver, **params), target, solver)
            for solver in solvers
        ),
    ]


def _pipeline_grid(search, ridge, _place, **params):
    example = import_module("examples.house_prices")  # late: GPU images may lack its Polars
    X, y = example.read_houses(data.path_of(os.environ[data.FOLDER], "ames"))
    grid = {"regressor__model__alpha": np.logspace(-2, 4, 50)}
    model = search(example.make_model(X, ridge()), grid, cv=5, **params)
    return Work(partial(model.fit, X, y), _best_score)


def _signs(read):
    X, y = read()
    return X, y > 0


def _letters():
    X, y = data.read_table(os.environ[data.FOLDER], "letter")
    return StandardScaler().fit_transform(X), y


def cpu_rows():
    tall, classes = partial(data.linear, 200_000, 200), partial(data.linear_classes, 100_000, 100)
    many_classes = partial(data.linear_classes, 20_000, 50, 10)
    wide_classes, text_classes = partial(_signs, data.wide), partial(_signs, data.text)
    Cs, l1_Cs, text_alphas = np.logspace(-4, 4, 20), np.logspace(-2, 1, 10), np.logspace(-1, 2, 10)
    our_pipeline = partial(_pipeline_grid, gpuselect.GridSearchCV, gpuselect.Ridge, device="cpu")
    their_pipeline = partial(
        _pipeline_grid, model_selection.GridSearchCV, linear_model.Ridge, n_jobs=-1
    )
    return {
        "ridge-grid": [
            _ours(tall, _ridge_grid()),
            _theirs(tall, _their_grid(linear_model.Ridge, refit=False), 600, scale=len(ALPHAS)),
        ],
        "ridge-loo": _both(tall, "RidgeCV", 20, alphas=ALPHAS),
        "lasso-path": _both(tall, "LassoCV", 10, alphas=100, cv=10),
        "logistic-grid": _logistic(classes, ["lbfgs"], Cs, target=3),
        "l1-logistic": _logistic(classes, ["newton-cd-gram"], Cs, 1),
        "multinomial": _logistic(many_classes, ["lbfgs"], Cs),
        "wide-ridge": _both(data.wide, "RidgeCV", alphas=ALPHAS),
        "wide-lasso": _both(data.wide, "LassoCV", alphas=100, cv=5),
        "wide-logistic": _logistic(wide_classes, ["lbfgs"], Cs),
        "wide-l1-logistic": _logistic(wide_classes, ["liblinear"], l1_Cs, 1),
        "sparse-ridge": [
            _ours(data.text, _ridge_grid(text_alphas, 5)),
            _theirs(data.text, _their_grid(linear_model.Ridge, text_alphas, 5, n_jobs=-1)),
        ],
        "sparse-lasso": _both(data.text, "LassoCV", alphas=20, eps=0.01, cv=5),
        "sparse-logistic": _logistic(text_classes, ["lbfgs"], np.logspace(-2, 2, 10)),
        "sparse-l1-logistic": _logistic(text_classes, ["liblinear"], l1_Cs, 1),
        "pipeline-grid": [
            Side("gpuselect", our_pipeline),
            Side("scikit-learn", their_pipeline, target=25),
        ],
        "multinomial-letter": _logistic(_letters, ["lbfgs"], np.logspace(-4, 4, 10)),
    }


def _himalaya_grid(read, place):
    import_module("himalaya.backend").set_backend("cupy")
    X, y = read()
    model = import_module("himalaya.ridge").RidgeCV(ALPHAS, fit_intercept=True, cv=10)
    # Its cross-validated score is minus the squared error, summed over a fold's rows.
    total = y.var() * len(y) / 10
    return Work(
        partial(model.fit, place(X), place(y)), lambda m: 1 + on_host(m.cv_scores_).mean() / total
    )


def _dispatched(read, make, scale, place):
    """scikit-learn on CuPy. Host arrays are copied inside the timed call."""
    sklearn.set_config(array_api_dispatch=True)
    to_gpu, (X, y) = import_module("cupy").asarray, map(place, read())
    return Work(lambda: make().fit(to_gpu(X), to_gpu(y)), _best_score, scale)


def gpu_rows():
    tall, classes = (partial(f, 1_000_000, 256) for f in (data.linear, data.linear_classes))
    Cs = np.logspace(-4, 4, 20)

    def ours(read, make):
        return [_ours(read, make, "cuda"), _ours(read, make, name="gpuselect on the CPU")]

    def on_cupy(read, make, target, scale=1):
        work = partial(_dispatched, read, make, scale)
        return Side("scikit-learn on CuPy", work, target=target, on_gpu=True)

    def cuml_ridge():
        return import_module("cuml.linear_model").Ridge()

    def logistic_grid():
        """Four of the twenty penalties."""
        model, grid = linear_model.LogisticRegression(), {"C": Cs[2::5]}
        return model_selection.GridSearchCV(model, grid, scoring=LOG_LOSS, refit=False)

    cuml_grid = partial(_work, tall, _their_grid(cuml_ridge, refit=False), scale=len(ALPHAS))
    return {
        "ridge-grid": [
            *ours(tall, _ridge_grid()),
            Side("himalaya", partial(_himalaya_grid, tall), "himalaya", 10, True),
            Side("cuML", cuml_grid, "cuml", 10, True),
        ],
        "ridge-loo": [
            *ours(tall, partial(gpuselect.RidgeCV, ALPHAS)),
            on_cupy(tall, partial(linear_model.RidgeCV, ALPHAS), 5),
        ],
        "lasso-path": [
            *ours(tall, partial(gpuselect.LassoCV, cv=10)),
            _theirs(tall, partial(linear_model.LassoCV, cv=10, n_jobs=-1), 100),
        ],
        "logistic-grid": [
            *ours(classes, partial(gpuselect.LogisticRegressionCV, Cs=Cs, scoring=LOG_LOSS)),
            on_cupy(classes, logistic_grid, 10, scale=5),
        ],
    }
