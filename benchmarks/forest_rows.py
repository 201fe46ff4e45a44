"""The forest jobs that have a speed target, and the sides that run each of them."""

import warnings
from functools import partial
from importlib import import_module

from sklearn import model_selection
from sklearn.metrics import accuracy_score, r2_score

import gpuselect
from benchmarks import data
from benchmarks.measure import Side, Work, on_host

FOREST_GRID = {
    "n_estimators": [25, 50, 100],
    "max_depth": [8, 12, 16, None],
    "max_features": [3, 5],
}
XGBOOST_FULL_DEPTH = 30  # it has no unlimited depth with level-wise growth


def _forest(module, kind="Classifier", **params):
    if module == "xgboost":
        warnings.simplefilter("ignore", FutureWarning)  # XGBRFClassifier is deprecated
        params["max_depth"] = params.get("max_depth") or XGBOOST_FULL_DEPTH
        params = {"colsample_bynode": 5 / 28, "subsample": 0.632, "device": "cuda"} | params
        return import_module(module).XGBRFClassifier(**params)
    cores = {"n_jobs": -1} if module.startswith("sklearn") else {}
    return getattr(import_module(module), f"RandomForest{kind}")(random_state=0, **cores, **params)


def fit_work(n_rows, make, place, kind="Classifier", scale=1):
    generate = data.two_classes if kind == "Classifier" else data.real_targets
    X, y, X_test, y_test = generate(n_rows, 100_000)
    X, y, metric = place(X), place(y), accuracy_score if kind == "Classifier" else r2_score
    return Work(
        lambda: make().fit(X, y), lambda m: metric(y_test, on_host(m.predict(X_test))), scale
    )


def _forest_predict(n_rows, make, place):
    X, y, X_test, y_test = data.two_classes(n_rows, n_rows)
    model, X_test = make().fit(place(X), place(y)), place(X_test)
    return Work(
        lambda: model.predict(X_test), lambda labels: accuracy_score(y_test, on_host(labels))
    )


def grid_work(n_rows, search, make, grid, place):
    X, y, _, _ = data.two_classes(n_rows)
    X = place(X)
    return Work(lambda: search(make(), grid, cv=5).fit(X, y), lambda found: found.best_score_)


def cpu_rows():
    ours, intelex = (
        partial(_forest, "gpuselect", device="cpu"),
        partial(_forest, "sklearnex.ensemble"),
    )
    intelex_side = partial(Side, "scikit-learn-intelex", needs="sklearnex")
    regression = partial(fit_work, 100_000, kind="Regressor")
    search = model_selection.GridSearchCV
    return {
        "forest-fit": [
            Side("gpuselect", partial(fit_work, 100_000, ours)),
            intelex_side(partial(fit_work, 100_000, intelex), target=3),
        ],
        "forest-fit-regression": [
            Side("gpuselect", partial(regression, partial(ours, "Regressor"))),
            intelex_side(partial(regression, partial(intelex, "Regressor")), target=2),
        ],
        "forest-predict": [
            Side("gpuselect", partial(_forest_predict, 100_000, ours)),
            intelex_side(partial(_forest_predict, 100_000, intelex), target=2),
        ],
        "forest-grid": [
            Side(
                "gpuselect",
                partial(grid_work, 20_000, gpuselect.GridSearchCV, ours, FOREST_GRID),
            ),
            intelex_side(partial(grid_work, 20_000, search, intelex, FOREST_GRID), target=10),
        ],
    }


def _gpu_sides(job, xgboost, cuml_target, **params):
    """Ours on the GPU and on the CPU, and the GPU forests. `job` takes a model maker first."""
    make = partial(_forest, **params)
    return [
        Side("gpuselect", partial(job, partial(make, "gpuselect", device="cuda")), on_gpu=True),
        Side("gpuselect on the CPU", partial(job, partial(make, "gpuselect", device="cpu"))),
        xgboost,
        Side("cuML", partial(job, partial(make, "cuml.ensemble")), "cuml", cuml_target, True),
    ]


def _one_fold(make, grid, scale, _place):
    """From the host, since scikit-learn's scorers cannot read CuPy predictions."""
    X, y, _, _ = data.two_classes(200_000)
    cv = [next(model_selection.StratifiedKFold().split(X, y))]
    search = model_selection.GridSearchCV(make(), grid, cv=cv, refit=False)
    return Work(partial(search.fit, X, y), lambda found: found.best_score_, scale)


def _gpu_forest_grid(make, place):
    if make.args[0] == "gpuselect":
        return grid_work(200_000, gpuselect.GridSearchCV, make, FOREST_GRID, place)
    return _one_fold(make, FOREST_GRID, 5, place)


def gpu_rows():
    """XGBoost takes about a second for each deep tree, so it grows a few."""
    fit, predict = partial(fit_work, 1_000_000), partial(_forest_predict, 1_000_000)
    theirs = partial(_forest, "xgboost")
    xgboost = partial(Side, "XGBoost", needs="xgboost", on_gpu=True)

    def fit_sides(max_depth):
        few = partial(theirs, n_estimators=4, max_depth=max_depth)
        one_a_core = partial(_forest, "sklearn.ensemble", n_estimators=16, max_depth=max_depth)
        peer = xgboost(partial(fit, few, scale=100 / 4), target=4)
        return [
            *_gpu_sides(fit, peer, 2, max_depth=max_depth),
            Side("scikit-learn", partial(fit, one_a_core, scale=100 / 16), target=50),
        ]

    # Trees of the same depth and number, which it grows far sooner.
    by_level = partial(theirs, max_depth=16, colsample_bynode=1, colsample_bylevel=5 / 28)
    their_grid = {
        "n_estimators": [2],
        "max_depth": [depth or XGBOOST_FULL_DEPTH for depth in FOREST_GRID["max_depth"]],
        "colsample_bynode": [(n + 0.5) / 28 for n in FOREST_GRID["max_features"]],
    }
    search = partial(_one_fold, theirs, their_grid, 5 * sum(FOREST_GRID["n_estimators"]) / 2)
    return {
        "forest-fit": fit_sides(16),
        "forest-fit-full-depth": fit_sides(None),
        "forest-predict": _gpu_sides(
            predict, xgboost(partial(predict, by_level), target=2), 2, max_depth=16
        ),
        "forest-grid": _gpu_sides(_gpu_forest_grid, xgboost(search, target=20), 10),
    }
