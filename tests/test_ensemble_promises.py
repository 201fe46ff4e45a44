"""The five promises, for boosting, bagging, extra trees and the trees' further parameters."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

import gpuselect as gs
from gpuselect.backend import placement
from tests.looping import awkward_splits, loop_scores
from tests.samples import assert_same_trees, binned_problem, ensemble_problem, seeds, split_scores

KINDS = ["AdaBoost", "Bagging", "ExtraTrees", "HistGradientBoosting", "RandomForest"]
pytestmark = pytest.mark.parametrize("kind", KINDS)


def problem(kind, test, seed, n_rows=40):
    rng = np.random.default_rng([test, seed, KINDS.index(kind)])
    return rng, *ensemble_problem(rng, n_rows, kind)


def grid_for(estimator):
    params = estimator.get_params()
    size = "max_iter" if "max_iter" in params else "n_estimators"
    if "learning_rate" in params:
        return {size: [1, 2], "learning_rate": [0.2, 1.0]}, 2
    prefix = "estimator__" * ("estimator" in params)
    return {size: [1, 2], f"{prefix}max_leaf_nodes": [2, 5], f"{prefix}ccp_alpha": [0, 0.03]}, 1


@pytest.mark.parametrize("seed", seeds(12, 1))
def test_a_batch_equals_the_loop(backend, kind, seed):
    rng, estimator, X, y, weights = problem(kind, 1, seed)
    splits, (grid, n_runs) = awkward_splits(rng, 40), grid_for(estimator)
    scoring = "accuracy" if is_classifier(estimator) else "neg_mean_absolute_error"
    search = gs.GridSearchCV(estimator, grid, cv=splits, scoring=scoring, error_score="raise")
    search.fit(backend.put(X), y, sample_weight=weights)
    expected = loop_scores(estimator, ParameterGrid(grid), X, y, weights, splits, scoring)
    assert_allclose(split_scores(search), expected, rtol=1e-12)
    assert (search.plan_.n_fits, search.plan_.device) == (n_runs * 3, backend.device.name)
    best = clone(estimator).set_params(**search.best_params_).fit(X, y, weights)
    assert_same_trees(search.best_estimator_, best)


@pytest.mark.parametrize("seed", range(8))
def test_nothing_leaks(kind, seed):
    rng, estimator, X, y, weights = problem(kind, 2, seed)
    splits, weights = (
        awkward_splits(rng, 40)[1 + seed % 2 :][:1],
        np.ones(40) if weights is None else weights,
    )

    def first_model():
        options = {"params": {"sample_weight": weights}, "return_estimator": True}
        return gs.cross_validate(estimator, X, y, cv=splits, **options)["estimator"][0]

    before, test = first_model(), splits[0][1]
    X[test], weights[test] = X[test] * 1000 + 1, weights[test] * 1000
    y[test] = 999 if is_classifier(estimator) else y[test] * 1000
    assert_same_trees(before, first_model())


@pytest.mark.parametrize("seed", seeds(16, 6))
def test_a_gpu_grows_the_same_trees(gpu_backend, kind, seed):
    _, estimator, X, y, weights = problem(kind, 3, seed)
    on_cpu = clone(estimator).fit(X, y, weights)
    on_gpu = estimator.fit(gpu_backend.put(X), y, weights)
    assert_same_trees(on_cpu, on_gpu)
    assert_allclose(gpu_backend.predict(on_gpu, X[:9]), on_cpu.predict(X[:9]), rtol=1e-14)
    assert_allclose(pickle.loads(pickle.dumps(on_gpu)).predict(X), on_cpu.predict(X), rtol=1e-14)


@pytest.mark.parametrize("seed", range(3))
def test_threads_and_memory_change_no_tree(kind, seed, monkeypatch):
    _, estimator, X, y, weights = problem(kind, 4, seed, n_rows=20_000)

    def fitted(n_jobs):
        search = gs.GridSearchCV(estimator, {}, cv=2, n_jobs=n_jobs)
        return search.fit(X, y, sample_weight=weights)

    one = fitted(1)
    monkeypatch.setenv("GPUSELECT_MEMORY", "30MB")
    for other in (fitted(2), fitted(5)):
        assert_same_trees(one.best_estimator_, other.best_estimator_)
        assert_array_equal(split_scores(one), split_scores(other))


def test_a_search_of_many_splits_stays_under_its_cap(kind, monkeypatch):
    X, y = binned_problem(np.random.default_rng(0), 5000)
    estimator = getattr(gs, f"{kind}Regressor")()
    estimator.set_params(**{next(iter(grid_for(estimator)[0])): 3}).fit(X, y)
    monkeypatch.setenv("GPUSELECT_MEMORY", "16MB")
    tracemalloc.start()
    try:
        gs.cross_val_score(estimator, X, y, cv=40)
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20
    finally:
        tracemalloc.stop()


def test_a_missing_gpu_is_an_error(kind, monkeypatch):
    def no_gpu(index):
        raise gs.DeviceError("no GPU")

    monkeypatch.setattr(placement.gpu, "open_gpu", no_gpu)
    with pytest.raises(gs.DeviceError):
        getattr(gs, f"{kind}Regressor")(device="cuda").fit([[0], [1]], [0, 1])
