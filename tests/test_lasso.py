"""The lasso and the elastic net against scikit-learn, and against their optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import gpuselect as gs
from tests.samples import linear_problem, pick, seeds, thinned


@pytest.mark.parametrize("seed", seeds(40, 4))
def test_it_matches_scikit_learn(backend, seed):
    rng = np.random.default_rng([20, seed])
    shape = [(30, 4), (7, 10)][seed % 2] if seed < 4 else pick(rng, (80, 12), (30, 90), (20, 20))
    X, y = linear_problem(rng, *shape, pick(rng, None, None, 1, 2))
    weights = pick(rng, None, rng.lognormal(size=len(y)) * (np.arange(len(y)) != 4))
    params = {
        "alpha": pick(rng, 0.05, 0.3, 2),
        "l1_ratio": pick(rng, 1, 1, 0.5, 0.01),
        "fit_intercept": pick(rng, True, True, False),
        "positive": pick(rng, False, False, True),
        "tol": 1e-12,
        "max_iter": 10**6,
    }
    ours = gs.ElasticNet(**params).fit(backend.put(X), backend.put(y), weights)
    theirs = linear_model.ElasticNet(**params).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8, strict=True)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-7, strict=True)
    assert_allclose(backend.predict(ours, X + 1), theirs.predict(X + 1), atol=1e-7, strict=True)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_) == np.shape(ours.dual_gap_)


def objective(model, X, y):
    l1, l2 = model.alpha * model.l1_ratio, model.alpha * (1 - model.l1_ratio)
    error = np.mean((model.predict(X) - y) ** 2)
    return error / 2 + l1 * np.abs(model.coef_).sum() + l2 * model.coef_ @ model.coef_ / 2


@pytest.mark.parametrize("shape", [(200, 40), (40, 200)])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_the_gap_bounds_the_distance_from_the_optimum(shape, l1_ratio, tol):
    X, y = linear_problem(np.random.default_rng(0), *shape)
    model = gs.ElasticNet(0.1, l1_ratio=l1_ratio, tol=tol).fit(X, y)
    best = gs.ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-12, max_iter=10**5).fit(X, y)
    assert 0 < objective(model, X, y) - objective(best, X, y) <= model.dual_gap_ <= tol * y.var()


@pytest.mark.parametrize("alpha", [0, 1e-15])
def test_no_penalty_gives_least_squares(alpha):
    X, y = linear_problem(np.random.default_rng(0), 60, 5)
    expected = linear_model.LinearRegression().fit(X, y).coef_
    assert_allclose(gs.Lasso(alpha).fit(X, y).coef_, expected, rtol=1e-4)


@pytest.mark.parametrize("shape", [(30, 3), (6, 8)])
def test_columns_and_targets_far_from_zero_keep_their_digits(backend, shape):
    X, y = (a.round() for a in linear_problem(np.random.default_rng(0), *shape))
    near, far = (
        gs.Lasso(0.1, tol=1e-10).fit(backend.put(X + shift), y + shift) for shift in (0, 1.7e9)
    )
    assert near.coef_.any()
    assert_allclose(far.coef_, near.coef_, atol=1e-8)
    assert_allclose(far.predict(X + 1.7e9) - 1.7e9, near.predict(X), atol=1e-5)


@pytest.mark.parametrize("n_more_columns", [0, 6])
def test_a_column_that_is_constant_in_one_fold(backend, n_more_columns):
    X = np.c_[np.arange(6), [0.1] * 5 + [7], np.zeros((6, n_more_columns))]
    cv = [(np.arange(5), [5])]
    results = gs.cross_validate(
        gs.Lasso(0.1), backend.put(X), 2 * X[:, 0], cv=cv, return_estimator=True,
        scoring="neg_mean_squared_error",
    )  # fmt: skip
    assert_allclose(results["estimator"][0].coef_[:2], [1.95, 0], rtol=1e-12)


@pytest.mark.parametrize("shape", [(30, 3), (6, 8)])
def test_a_constant_target_needs_no_coefficient(shape):
    X, _ = linear_problem(np.random.default_rng(0), *shape)
    model = gs.Lasso(0).fit(X, np.full(len(X), 0.1))
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(0.1)


def test_running_out_of_sweeps_is_a_warning():
    X, y = linear_problem(np.random.default_rng(0), 60, 20)
    with pytest.warns(ConvergenceWarning, match="Lasso did not converge"):
        assert gs.Lasso(0.01, max_iter=2).fit(X, y).n_iter_ == 2


def test_sparse_coef():
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, 60, 20)
    model = gs.Lasso(0.5).fit(thinned(rng, X), y)
    assert 0 < model.sparse_coef_.nnz == np.count_nonzero(model.coef_) < 20
