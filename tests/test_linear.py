"""Ridge and least squares against scikit-learn and against exact arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

import gpuselect as gs
from tests.oracle import exact_ridge
from tests.samples import linear_problem


@pytest.mark.parametrize("name", ["Ridge", "LinearRegression"])
@pytest.mark.parametrize("shape", [(60, 5), (12, 30), (9, 9), (1, 3)])
@pytest.mark.parametrize("n_targets", [None, 1, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_matches_scikit_learn(backend, name, shape, n_targets, fit_intercept, weighted):
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, *shape, n_targets)
    weights = rng.lognormal(size=len(y)) * (np.arange(len(y)) != 4) if weighted else None
    ours = getattr(gs, name)(fit_intercept=fit_intercept).fit(
        backend.put(X), backend.put(y), weights
    )
    theirs = getattr(linear_model, name)(fit_intercept=fit_intercept).fit(X, y, weights)
    if name == "LinearRegression" and shape[0] == 1 and fit_intercept:
        assert not ours.coef_.any()  # scikit-learn can fit the rounding error of its centring
        return
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9, strict=True)
    assert_allclose(backend.predict(ours, X + 1), theirs.predict(X + 1), atol=1e-8, strict=True)
    if name == "LinearRegression":
        assert ours.rank_ == theirs.rank_
        assert_allclose(ours.singular_[: ours.rank_], theirs.singular_[: ours.rank_], rtol=1e-7)


def test_each_target_may_have_its_own_penalty(backend):
    X, y = linear_problem(np.random.default_rng(0), 30, 4, 3)
    alpha = np.array([100, 0.1, 100])
    expected = linear_model.Ridge(alpha).fit(X, y).coef_
    assert_allclose(gs.Ridge(alpha).fit(backend.put(X), y).coef_, expected)
    with pytest.raises(ValueError, match="2 penalties, but y has 3 targets"):
        gs.Ridge([1, 2]).fit(backend.put(X), y)


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-5])
@pytest.mark.parametrize("scales", [(1, 1, 1), (1e-6, 1e9, 1)])
def test_nearly_equal_columns_keep_their_digits(backend, gap, scales):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(40, 1)) + gap * rng.normal(size=(40, 3))) * scales
    y = rng.normal(size=40)
    assert_allclose(
        gs.LinearRegression().fit(backend.put(X), y).coef_, exact_ridge(X, y, 0), rtol=1e-7
    )
    assert_allclose(gs.Ridge(1e-9).fit(backend.put(X), y).coef_, exact_ridge(X, y, 1e-9), rtol=1e-7)


def test_wide_data_with_one_huge_column_keeps_its_digits(backend):
    X, y = linear_problem(np.random.default_rng(0), 6, 9)
    X[:, 4] *= 1e8
    assert_allclose(gs.Ridge(1).fit(backend.put(X), y).coef_, exact_ridge(X, y, 1), rtol=1e-6)


@pytest.mark.parametrize("n_rows", [4, 50])
def test_dependent_and_constant_columns_give_the_shortest_solution(backend, n_rows):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(3)[np.arange(n_rows) % 3], 50 * rng.normal(size=n_rows), np.full(n_rows, 0.1)]
    y, weights = rng.normal(size=n_rows), rng.uniform(0.1, 1, n_rows)
    ours = gs.LinearRegression().fit(backend.put(X), y, weights)
    assert_allclose(
        ours.coef_, linear_model.LinearRegression().fit(X, y, weights).coef_, atol=1e-10
    )
    assert ours.rank_ == 3


def test_chunks_and_threads_merge_to_the_moments_of_the_whole():
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, 60_000, 20)
    X += np.linspace(0, 50, len(X))[:, None]
    weights = rng.random(len(X))
    expected = linear_model.Ridge(solver="svd").fit(X, y, weights).coef_
    assert_allclose(gs.Ridge().fit(X, y, weights).coef_, expected, rtol=1e-9)


def test_squares_that_overflow_are_an_error():
    with pytest.raises(ValueError, match="overflow"):
        gs.Ridge().fit([[1e200], [0], [-1e200]], [1, 2, 3])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("make", [lambda: gs.Lasso(100), gs.Ridge, gs.LogisticRegression])
def test_a_prediction_refuses_a_value_that_is_not_finite(make, order, value):
    """The lasso's coefficients are all zero, and the classifier has several outputs."""
    X = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32, order=order)
    model = make().fit(X, np.arange(30) % 3)
    X[17, 2] = value
    with pytest.raises(ValueError, match="NaN" if np.isnan(value) else "infinity"):
        model.predict(X)
