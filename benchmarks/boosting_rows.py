"""The boosting jobs that have a speed target, and the sides that run each of them."""

from functools import partial
from importlib import import_module

from sklearn import ensemble, model_selection

import gpuselect
from benchmarks import data
from benchmarks.forest_rows import fit_work, grid_work
from benchmarks.measure import Side, Work

ROUNDS = [50, 100, 150, 200]
ADABOOST_GRID = {"n_estimators": ROUNDS, "learning_rate": [0.3, 1]}
RATES, LEAVES = [0.05, 0.2], [15, 63]


def _our_adaboost(device):
    return gpuselect.AdaBoostClassifier(n_estimators=200, device=device)


def _our_boosting(device, max_depth=None):
    return gpuselect.HistGradientBoostingClassifier(
        max_iter=200, max_depth=max_depth, max_leaf_nodes=64, early_stopping=False, device=device
    )


def _lightgbm(**params):
    return import_module("lightgbm").LGBMClassifier(
        n_estimators=200, num_leaves=64, verbose=-1, **params
    )


def _xgboost(**params):
    return import_module("xgboost").XGBClassifier(n_estimators=200, learning_rate=0.1, **params)


def _our_grids(device, adaboost_rows, boosting_rows):
    grid = {"max_iter": ROUNDS, "learning_rate": RATES, "max_leaf_nodes": LEAVES}
    jobs = (adaboost_rows, _our_adaboost, ADABOOST_GRID), (boosting_rows, _our_boosting, grid)
    return [
        partial(grid_work, n_rows, gpuselect.GridSearchCV, partial(make, device), grid)
        for n_rows, make, grid in jobs
    ]


def _part_of_a_grid(n_rows, make, grid, n_folds, scale, _place, n_jobs=None):
    """From the host, since scikit-learn's scorers cannot read CuPy predictions."""
    X, y, _, _ = data.two_classes(n_rows)
    cv = list(model_selection.StratifiedKFold().split(X, y))[:n_folds]
    search = model_selection.GridSearchCV(make(), grid, cv=cv, refit=False, n_jobs=n_jobs)
    return Work(partial(search.fit, X, y), lambda found: found.best_score_, scale)


def cpu_rows():
    fit, (adaboost_grid, boosting_grid) = (
        partial(fit_work, 100_000),
        _our_grids("cpu", 100_000, 50_000),
    )
    lightgbm_grid = {"n_estimators": ROUNDS, "learning_rate": RATES, "num_leaves": LEAVES}
    twenty_stumps = partial(ensemble.AdaBoostClassifier, n_estimators=20)
    # Two fits of 20 rounds at once, of the 5 x 2 x 500 rounds that the grid asks for.
    two_fits = partial(
        _part_of_a_grid, 100_000, twenty_stumps, {"learning_rate": [0.3, 1]}, 1, 125, n_jobs=-1
    )
    quantised = partial(_lightgbm, max_depth=6, use_quantized_grad=True)
    return {
        "adaboost-fit": [
            Side("gpuselect", partial(fit, partial(_our_adaboost, "cpu"))),
            Side("scikit-learn", partial(fit, twenty_stumps, scale=10), target=150),
        ],
        "adaboost-grid": [
            Side("gpuselect", adaboost_grid),
            Side("scikit-learn", two_fits, target=300),
        ],
        "boosting-fit": [
            Side("gpuselect", partial(fit, partial(_our_boosting, "cpu", 6))),
            Side("LightGBM", partial(fit, partial(_lightgbm, max_depth=6)), "lightgbm", 2),
            Side("LightGBM, quantised", partial(fit, quantised), "lightgbm"),
            Side("XGBoost", partial(fit, partial(_xgboost, max_depth=6)), "xgboost", 2),
        ],
        "boosting-grid": [
            Side("gpuselect", boosting_grid),
            Side(
                "LightGBM",
                partial(grid_work, 50_000, model_selection.GridSearchCV, _lightgbm, lightgbm_grid),
                "lightgbm",
                4,
            ),
        ],
    }


def gpu_rows():
    n_rows = 1_000_000
    fit, xgboost = partial(fit_work, n_rows), partial(_xgboost, device="cuda")
    stumps, leaf_wise = (
        partial(xgboost, max_depth=1),
        partial(xgboost, max_depth=0, grow_policy="lossguide"),
    )
    xgboost_grid = {"n_estimators": ROUNDS, "learning_rate": RATES, "max_leaves": LEAVES}

    def our_jobs(device):
        fits = partial(_our_adaboost, device), partial(_our_boosting, device, 6)
        return [*(partial(fit, make) for make in fits), *_our_grids(device, n_rows, n_rows)]

    theirs = {
        "adaboost-fit": (partial(fit, stumps), 2),
        "boosting-fit": (partial(fit, partial(xgboost, max_depth=6)), 1.2),
        "adaboost-grid": (partial(_part_of_a_grid, n_rows, stumps, ADABOOST_GRID, 1, 5), 10),
        "boosting-grid": (partial(_part_of_a_grid, n_rows, leaf_wise, xgboost_grid, 1, 5), 6),
    }
    return {
        row: [
            Side("gpuselect", on_gpu, on_gpu=True),
            Side("gpuselect on the CPU", on_cpu),
            Side("XGBoost", theirs[row][0], "xgboost", theirs[row][1], True),
        ]
        for row, on_gpu, on_cpu in zip(theirs, our_jobs("cuda"), our_jobs("cpu"), strict=True)
    }
