"""The first four promises for the lasso, the elastic net and the linear classifiers."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, ParameterGrid, ShuffleSplit

import gpuselect as gs
from gpuselect.linear.logistic import family
from tests.looping import awkward_splits, loop_scores
from tests.samples import class_problem, linear_problem, pick, seeds, split_scores, thinned


def problem(seed, n_rows, widths, tol=1e-10):
    """A learner, a grid, a smooth scorer, data and weights."""
    rng = np.random.default_rng([24, seed])
    n_features, grid = pick(rng, *widths), {"fit_intercept": [True, False][: pick(rng, 1, 2)]}
    if seed % 4 < 2:
        X, y = linear_problem(rng, n_rows, n_features, pick(rng, None, None, 2))
        learner, scoring = [gs.Lasso, gs.ElasticNet][seed % 2](tol=tol, max_iter=10**5), "r2"
        grid |= {"alpha": [0.1, 1, 0.3]} | ({"l1_ratio": [0.2, 0.9]} if seed % 2 else {})
    else:
        X, y = class_problem(rng, n_rows, n_features, pick(rng, 2, 3))
        grid |= {"alpha": [3, 0.3], "class_weight": [None, "balanced"]}
        learner, scoring = gs.RidgeClassifier(), "accuracy"
        if seed % 4 == 2:
            learner, scoring = gs.LogisticRegression(tol=tol, max_iter=1000), "neg_log_loss"
            grid |= {"l1_ratio": [0, 0.5]}
    X = thinned(rng, X - 2, 0.6) if rng.random() < 0.3 else X - 1
    return learner, grid, scoring, X, y, pick(rng, None, rng.lognormal(size=n_rows))


@pytest.mark.parametrize("seed", seeds(32, 4))
def test_a_batch_equals_the_loop(backend, seed, monkeypatch):
    if seed >= 16:
        monkeypatch.setattr(family, "_hessian_pays", lambda *_: False)
    learner, grid, scoring, X, y, weights = problem(seed, 45, [2] if seed < 4 else [5, 31, 140])
    splits = awkward_splits(np.random.default_rng(seed), 45)
    search = gs.GridSearchCV(learner, grid, cv=splits, scoring=scoring, error_score="raise")
    search.fit(backend.put(X), y, sample_weight=weights)
    expected = loop_scores(learner, ParameterGrid(grid), X, y, weights, splits, scoring)
    assert_allclose(split_scores(search), expected, rtol=1e-6, atol=1e-6)
    assert (search.plan_.batched, search.plan_.device) == (True, backend.device.name)
    assert search.plan_.n_fits < expected.size
    best = clone(learner).set_params(**search.best_params_).fit(X, y, weights)
    assert_allclose(search.best_estimator_.coef_, best.coef_, atol=1e-6)


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 6, 10, 14])
def test_a_batch_is_near_the_loop_at_the_default_tolerance(seed):
    learner, grid, scoring, X, y, weights = problem(seed, 300, [20, 60], tol=1e-4)
    splits = list(KFold(3).split(y))
    search = gs.GridSearchCV(learner, grid, cv=splits, scoring=scoring).fit(
        X, y, sample_weight=weights
    )
    expected = loop_scores(learner, ParameterGrid(grid), X, y, weights, splits, scoring)
    assert_allclose(split_scores(search), expected, rtol=3e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*did not converge")  # the fold that trains on the huge rows
@pytest.mark.parametrize("seed", seeds(24, 4))
def test_held_out_rows_do_not_shape_the_model(backend, seed):
    learner, _, _, X, y, _ = problem(seed, 36, [2] if seed < 4 else [4, 40, 120], tol=1e-9)
    learner.set_params(
        alpha=0.5, **({"class_weight": "balanced"} if is_classifier(learner) else {})
    )
    splits, weights = list(KFold(3, shuffle=True, random_state=seed).split(y)), np.ones(36)

    def first_model():
        params = {"sample_weight": weights}
        return gs.cross_validate(
            learner, backend.put(X), y, cv=splits[:2], params=params, return_estimator=True
        )["estimator"][0]

    before, test = first_model(), splits[0][1]
    weights[test] = 30
    y[test] = 999 if is_classifier(learner) else y[test] * 30
    X = X * weights[:, None]
    X = X.tocsr() if hasattr(X, "tocsr") else X
    after = first_model()
    assert_allclose(after.coef_, before.coef_, atol=1e-8)
    assert_allclose(after.intercept_, before.intercept_, atol=1e-8)
    assert_array_equal(getattr(before, "classes_", []), getattr(after, "classes_", []))


@pytest.mark.parametrize("seed", range(8))
def test_threads_and_memory_change_no_answer_and_the_cap_holds(seed, monkeypatch):
    learner, grid, scoring, X, y, weights = problem(seed, 5000, [30], tol=1e-9)
    cv = ShuffleSplit(30, test_size=0.5, random_state=0)

    def scores_and_peak(n_jobs):
        search = gs.GridSearchCV(learner, grid, cv=cv, scoring=scoring, n_jobs=n_jobs)
        tracemalloc.start()
        try:
            search.fit(X, y, sample_weight=weights)
            return split_scores(search), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    gs.Lasso().fit(np.eye(2), [0, 1])  # compiles
    grid = {"alpha": grid["alpha"]}
    expected, _ = scores_and_peak(1)
    monkeypatch.setenv("GPUSELECT_MEMORY", "4MB")
    scores, capped = scores_and_peak(3)
    assert_allclose(scores, expected, atol=1e-8)
    assert capped < 4 * 2**20


@pytest.mark.parametrize(
    "learner", [gs.Lasso(tol=1e-9), gs.Ridge(), gs.LogisticRegression(tol=1e-9)], ids=repr
)
def test_a_path_that_outgrows_memory_is_cut(learner, monkeypatch):
    X, y = class_problem(np.random.default_rng(0), 20, 2000, 2)
    scoring = "neg_log_loss" if is_classifier(learner) else "r2"
    search = gs.GridSearchCV(learner, {"alpha": np.linspace(0.5, 2, 60)}, cv=2, scoring=scoring)
    expected = split_scores(search.fit(X, y))
    monkeypatch.setenv("GPUSELECT_MEMORY", "4MB")
    assert_allclose(split_scores(search.fit(X, y)), expected, atol=1e-6)
