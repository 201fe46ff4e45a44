"""The forest jobs that have a speed target, and the sides that run each of them."""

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
        depth, fraction = params.get("max_depth") or XGBOOST_FULL_DEPTH, 5 / 28
        forest = import_module(module).XGBRFClassifier
        return forest(max_depth=depth, colsample_bynode=fraction, subsample=0.632, device="cuda")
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


def _gpu_sides(job, xgboost_target, cuml_target, **params):
    """Ours on the GPU and on the CPU, and the GPU forests. `job` takes a model maker first."""
    make = partial(_forest, **params)
    return [
        Side("gpuselect", partial(job, partial(make, "gpuselect", device="cuda")), on_gpu=True),
        Side("gpuselect on the CPU", partial(job, partial(make, "gpuselect", device="cpu"))),
        Side("XGBoost", partial(job, partial(make, "xgboost")), "xgboost", xgboost_target, True),
        Side("cuML", partial(job, partial(make, "cuml.ensemble")), "cuml", cuml_target, True),
    ]


def _gpu_forest_grid(make, place):
    module, grid = make.args[0], dict(FOREST_GRID)
    if module == "gpuselect":
        return grid_work(200_000, gpuselect.GridSearchCV, make, grid, place)
    if module == "xgboost":
        grid["max_depth"] = [8, 12, 16, XGBOOST_FULL_DEPTH]
        grid["colsample_bynode"] = [(n + 0.5) / 28 for n in grid.pop("max_features")]
    # One fold of the five, and from the host: scikit-learn's scorers cannot read CuPy predictions.
    X, y, _, _ = data.two_classes(200_000)
    cv = [next(model_selection.StratifiedKFold().split(X, y))]
    search = model_selection.GridSearchCV(make(), grid, cv=cv, refit=False)
    return Work(partial(search.fit, X, y), lambda found: found.best_score_, scale=5)


def gpu_rows():
    fit = partial(fit_work, 1_000_000)

    def scikit_learn(**params):
        make = partial(_forest, "sklearn.ensemble", n_estimators=16, **params)
        return Side("scikit-learn", partial(fit, make, scale=100 / 16), target=50)

    return {
        "forest-fit": [*_gpu_sides(fit, 4, 2, max_depth=16), scikit_learn(max_depth=16)],
        "forest-fit-full-depth": [*_gpu_sides(fit, 4, 2, max_depth=None), scikit_learn()],
        "forest-predict": _gpu_sides(partial(_forest_predict, 1_000_000), 2, 2, max_depth=16),
        "forest-grid": _gpu_sides(_gpu_forest_grid, 20, 10),
    }
