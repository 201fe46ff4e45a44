"""Sparse and wide data: the dense answer, with no dense copy and no square of the features."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

import gpuselect as gs
from gpuselect.linear import family
from gpuselect.linear.logistic import family as logistic_family
from tests.samples import assert_same_trees, class_problem, linear_problem, thinned

LEARNERS = [
    gs.Ridge(0.5, tol=1e-10),
    gs.Ridge(0.5, tol=1e-10, fit_intercept=False),
    gs.LinearRegression(tol=1e-11),
    gs.RidgeClassifier(tol=1e-10, class_weight="balanced"),
    gs.ElasticNet(0.05, tol=1e-10),
    gs.LogisticRegression(tol=1e-10),
    gs.LogisticRegression(tol=1e-9, l1_ratio=0.7),
]


@pytest.fixture(params=["as small data", "as large data"])
def solver(request, monkeypatch):
    if request.param == "as large data":
        monkeypatch.setattr(family, "_NEGLIGIBLE_OPERATIONS", -np.inf)
        monkeypatch.setattr(family, "_NEGLIGIBLE_VALUES", 0)
        monkeypatch.setattr(logistic_family, "_SPARSE_OPERATIONS", -np.inf)


def problem(rng, learner, n_rows, n_features):
    if is_classifier(learner):
        return class_problem(rng, n_rows, n_features, 2)
    return linear_problem(rng, n_rows, n_features, 2)


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
@pytest.mark.parametrize("shape", [(16, 4), pytest.param((40, 70), marks=pytest.mark.large)])
def test_a_sparse_fit_is_the_dense_fit(backend, learner, shape):
    rng = np.random.default_rng(0)
    X, y = problem(rng, learner, *shape)
    X, weights = thinned(rng, X).toarray(), rng.integers(0, 4, len(y))
    X[:, 1] = 0
    X[:, 2] = X[:, 2].round() + 1e7 * learner.fit_intercept
    ours = clone(learner).fit(backend.put(sparse.csr_array(X)), y, weights)
    expected = clone(learner).fit(X, y, weights)
    assert_allclose(ours.coef_, expected.coef_, atol=1e-7)
    assert_allclose(backend.predict(ours, sparse.csr_array(X)), expected.predict(X), atol=1e-5)


@pytest.mark.usefixtures("solver")
def test_one_run_of_gradients_serves_every_penalty(backend):
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, 150, 60, 2)
    X, grid = thinned(rng, X * np.geomspace(0.1, 30, 60)), {"alpha": np.logspace(-3, 4, 8)}
    ours = gs.GridSearchCV(gs.Ridge(), grid).fit(backend.put(X), y)
    expected = gs.GridSearchCV(gs.Ridge(), grid).fit(X.toarray(), y)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, expected)), atol=1e-5)


@pytest.mark.parametrize("kind", ["coo", "csc", "lil", "dok", "bsr", "repeated entries"])
def test_any_format_is_read_and_left_unchanged(kind):
    rng = np.random.default_rng(0)
    X = thinned(rng, rng.integers(1, 9, (12, 30))).astype(np.int32)
    y = rng.normal(size=12)
    if kind == "repeated entries":
        given = sparse.csr_matrix(
            (np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape
        )
    else:
        given = X.asformat(kind)
    n_stored = given.nnz
    expected = gs.Lasso(0.1, tol=1e-10).fit(X.toarray(), y).coef_
    assert_allclose(gs.Lasso(0.1, tol=1e-10).fit(given, y).coef_, expected, atol=1e-8)
    assert given.nnz == n_stored


def test_trees_take_sparse_input(backend):
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, 30, 3)
    X, tree = thinned(rng, X), gs.DecisionTreeRegressor(max_depth=2, random_state=0)
    ours = clone(tree).fit(backend.put(X), y)
    assert_same_trees(ours, tree.fit(X.toarray(), y))
    assert_array_equal(backend.predict(ours, X), tree.predict(X.toarray()))
    with pytest.raises(MemoryError, match="A dense copy of sparse X"):
        tree.fit(sparse.eye_array(10**6), np.zeros(10**6))


@pytest.mark.parametrize("is_sparse", [True, False])
@pytest.mark.parametrize(
    ("learner", "alphas"),
    [
        (gs.Ridge(), [1, 10]),
        (gs.RidgeClassifier(), [1, 10]),
        (gs.Lasso(), [0.02, 0.2]),
        (gs.LogisticRegression(), [1, 10]),
        (gs.LogisticRegression(l1_ratio=1), [1, 10]),
    ],
    ids=repr,
)
def test_a_search_on_many_features_takes_little_memory(learner, alphas, is_sparse):
    rng = np.random.default_rng(0)
    if is_sparse:
        X = sparse.random_array((5000, 20_000), density=5e-4, rng=rng)
        X = sparse.hstack([rng.normal(size=(5000, 1)), X], format="csr")
    else:
        X = rng.normal(size=(60, 20_000)) + 3 * rng.normal(size=(60, 1)) * (np.arange(20_000) < 300)
    y = X @ (np.arange(X.shape[1]) == 0)
    search = gs.GridSearchCV(learner, {"alpha": alphas}, cv=3)
    gs.Lasso().fit(np.eye(2), [0, 1])  # compiles
    tracemalloc.start()
    try:
        search.fit(X, y > 0 if is_classifier(learner) else y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert search.best_score_ > 0.7
    assert peak < 80e6  # a dense copy would take 800 MB, and a square of the features 3 GB
