"""The bootstrap jobs that have a speed target, and the sides that run each of them.

Scores are the lower end of the 95% interval, or the estimated mean squared error.
"""

from functools import partial
from importlib import import_module

import numpy as np
from scipy import stats
from sklearn import linear_model, metrics

import gpuselect
from benchmarks import data
from benchmarks.measure import Side, Work


def _predictions(n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    return y, y + rng.standard_normal(n_rows)


def _our_auc(n_rows, n_resamples, method, device, place):
    y, scores = map(place, _predictions(n_rows))
    options = {"method": method, "n_resamples": n_resamples, "random_state": 0, "device": device}
    run = partial(gpuselect.bootstrap_metric, y, scores, "roc_auc", **options)
    return Work(run, lambda result: result.confidence_interval.low)


def _scipys_auc(n_rows, n_resamples, _place, scale=10):
    options = {"paired": True, "vectorized": False, "method": "percentile", "batch": 20}
    run = partial(
        stats.bootstrap,
        _predictions(n_rows),
        metrics.roc_auc_score,
        n_resamples=n_resamples // scale,
        random_state=0,
        **options,
    )
    return Work(run, lambda result: result.confidence_interval.low, scale)


def _our_632(_place):
    options = {"method": ".632", "scoring": "neg_mean_squared_error", "random_state": 0}
    run = partial(gpuselect.bootstrap_score, gpuselect.Ridge(), *data.linear(20_000, 50), **options)
    return Work(run, lambda result: -result.estimate)


def _mlxtends_632(_place):
    score = import_module("mlxtend.evaluate").bootstrap_point632_score
    run = partial(score, linear_model.Ridge(), *data.linear(20_000, 50), 200, random_seed=0)
    return Work(run, np.mean)


def cpu_rows():
    size = 100_000, 2000
    return {
        "bootstrap-auc": [
            Side("gpuselect", partial(_our_auc, *size, "percentile", "cpu")),
            Side("SciPy", partial(_scipys_auc, *size), "scipy", 40),
            Side("gpuselect with BCa", partial(_our_auc, *size, "bca", "cpu")),
        ],
        "bootstrap-632": [
            Side("gpuselect", _our_632),
            Side("mlxtend", _mlxtends_632, "mlxtend", 10),
        ],
    }


def gpu_rows():
    ours = partial(_our_auc, 1_000_000, 10_000, "percentile")
    return {
        "bootstrap-auc": [
            Side("gpuselect", partial(ours, "cuda"), on_gpu=True),
            Side("gpuselect on the CPU", partial(ours, "cpu"), target=10),
        ]
    }
