"""How time and peak memory grow when one size of a job grows tenfold."""

import tracemalloc
import warnings
from functools import partial

import numpy as np

import gpuselect
from benchmarks import sweep_cases
from benchmarks.measure import time_once

_BASE = {"rows": 10_000, "columns": 20, "folds": 3, "candidates": 3, "classes": 3}
_SEARCHES = {
    "ridge": (gpuselect.RidgeClassifier(), "alpha", 1e-2, 1e3),
    "lasso": (gpuselect.Lasso(), "alpha", 1e-3, 1),
    "logistic": (gpuselect.LogisticRegression(), "C", 1e-3, 1),
    "forest": (gpuselect.RandomForestClassifier(10), "min_samples_split", 1e-3, 0.1),
    "adaboost": (gpuselect.AdaBoostClassifier(n_estimators=20), "learning_rate", 0.1, 1),
    "boosting": (
        gpuselect.HistGradientBoostingClassifier(max_iter=10, early_stopping=False),
        "learning_rate",
        0.02,
        0.2,
    ),
}


def _table(model, sizes):
    shape = sweep_cases.Shape(sizes["rows"], sizes["columns"], 0, sizes.get("classes", 2))
    return sweep_cases.table_for(shape, model)


def _search(model, name, lowest, highest, sizes):
    grid = {name: np.geomspace(lowest, highest, sizes["candidates"])}
    search = gpuselect.GridSearchCV(model, grid, cv=sizes["folds"], refit=False, device="cpu")
    return partial(search.fit, *_table(model, sizes))


def _bootstrap_score(sizes):
    model = gpuselect.Ridge(device="cpu")
    table = _table(model, sizes)
    return partial(gpuselect.bootstrap_score, model, *table, n_resamples=sizes["resamples"])


def _bootstrap_metric(sizes):
    X, y = _table(gpuselect.LogisticRegression(), sizes | {"columns": 5})
    options = {"n_resamples": sizes["resamples"], "device": "cpu"}
    return partial(gpuselect.bootstrap_metric, y, X[:, 0], "roc_auc", **options)


def jobs():
    for name, search in _SEARCHES.items():
        sizes = {size: n for size, n in _BASE.items() if (name, size) != ("lasso", "classes")}
        yield name, partial(_search, *search), sizes
    yield "bootstrap_score", _bootstrap_score, {"rows": 10_000, "columns": 20, "resamples": 100}
    yield "bootstrap_metric", _bootstrap_metric, {"rows": 10_000, "resamples": 1000}


def cost(run):
    """Seconds and peak bytes. Kernels allocate nothing, so Python sees every array."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([time_once(run)[0], peak])


def main():
    warnings.simplefilter("ignore")
    print("At ten times one size: how many times the time, and the peak memory")
    for name, prepare, sizes in jobs():
        prepare(sizes)()  # compiles
        base = cost(prepare(sizes))
        ratios = {size: cost(prepare(sizes | {size: 10 * n})) / base for size, n in sizes.items()}
        cells = (f"{size} {time:4.1f}, {peak:4.1f}" for size, (time, peak) in ratios.items())
        print(f"{name:<17}{base[0]:6.3f} s{base[1] / 2**20:5.0f} MB", *cells, sep="   ", flush=True)


if __name__ == "__main__":
    main()
