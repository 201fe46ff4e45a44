"""Logistic regression and the ridge classifier against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import gpuselect as gs
from gpuselect.linear.logistic import family
from tests.oracle import their_logistic
from tests.samples import class_problem, pick, seeds


@pytest.fixture(params=["hessian", "whitened", "matrix-free"])
def stepper(request, monkeypatch):
    def pays(design, n_outputs, has_l1):
        return {"hessian": True, "whitened": n_outputs == 1}.get(request.param, False)

    monkeypatch.setattr(family, "_hessian_pays", pays)


@pytest.mark.usefixtures("stepper")
@pytest.mark.parametrize("seed", seeds(24, 4))
def test_it_matches_scikit_learn(backend, seed):
    rng = np.random.default_rng([21, seed])
    n_classes, l1_ratio = [2, 3][seed % 2], [0, 0.5, 0, 1][seed // 2 % 4]
    shape = (20, 2) if seed < 4 else pick(rng, (90, 6), (25, 80))
    X, y = class_problem(rng, *shape, n_classes)
    X -= 2
    weights = pick(rng, None, rng.uniform(0.5, 2, len(y)) * (np.arange(len(y)) != 4))
    params = {
        "C": pick(rng, 0.3, 2),
        "l1_ratio": l1_ratio,
        "fit_intercept": pick(rng, True, True, False),
        "class_weight": pick(rng, None, "balanced", {1: 2.5}),
    }
    ours = gs.LogisticRegression(tol=1e-10, max_iter=500, **params).fit(
        backend.put(X), backend.put(y), weights
    )
    theirs = their_logistic(random_state=0, **params).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6, strict=True)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6, strict=True)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        expected = getattr(theirs, method)(X)
        assert_allclose(backend.predict(ours, X, method), expected, atol=1e-5, strict=True)


def objective(model, X, y, C, l1_ratio):
    penalty = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * (model.coef_**2).sum() / 2
    return log_loss(y, model.predict_proba(X)) + penalty / (C * len(y))


@pytest.mark.usefixtures("stepper")
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_defaults_converge_on_unscaled_real_data(load, l1_ratio):
    X, y = load(return_X_y=True)
    default = gs.LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    tight = gs.LogisticRegression(l1_ratio=l1_ratio, tol=1e-9, max_iter=2000).fit(X, y)
    assert objective(default, X, y, 1, l1_ratio) < 1.001 * objective(tight, X, y, 1, l1_ratio)


def census_like(n_rows):
    """Ages, survey weights, rare large gains, and one-hot columns with very rare categories."""
    rng = np.random.default_rng(0)
    gain = rng.lognormal(8, 1, n_rows) * (rng.random(n_rows) < 0.08)
    categories = np.eye(40)[np.minimum(rng.zipf(2.5, n_rows), 40) - 1]
    X = np.c_[rng.integers(17, 90, n_rows), rng.lognormal(8, 0.6, n_rows), gain, categories]
    scores = X[:, 0] / 30 + gain / 3000 + categories @ rng.normal(size=40) - 3
    return X, scores > rng.logistic(size=n_rows)


@pytest.mark.parametrize("C", [1, 1e4])
def test_sampled_hessians_reach_the_optimum_on_columns_that_they_miss(C):
    X, y = census_like(30_000)
    ours = gs.LogisticRegression(C=C).fit(X, y)
    theirs = their_logistic(C).set_params(solver="newton-cholesky", tol=1e-9).fit(X, y)
    assert ours.n_iter_[0] < 40
    assert objective(ours, X, y, C, 0) < (1 + 1e-5) * objective(theirs, X, y, C, 0)


@pytest.mark.usefixtures("stepper")
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1.7e9)])
def test_without_a_penalty_units_do_not_matter(backend, scale, shift):
    X, y = class_problem(np.random.default_rng(0), 80, 3, 2)
    X = X.round()
    expected = their_logistic(np.inf).fit(X, y).coef_
    ours = gs.LogisticRegression(C=np.inf).fit(backend.put(X * scale + shift), y)
    assert_allclose(ours.coef_ * scale, expected, atol=2e-3)


@pytest.mark.usefixtures("stepper")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_that_separate_give_finite_confident_models(n_classes):
    X, y = np.arange(12.0)[:, None], np.arange(12) * n_classes // 12
    model = gs.LogisticRegression(alpha=0).fit(X, y)
    assert (model.predict_proba(X)[np.arange(12), y] > 0.999).all()
    assert np.isfinite(model.predict_log_proba(1e6 * X)).all()


def test_every_spelling_of_the_penalty_agrees():
    X, y = class_problem(np.random.default_rng(0), 60, 5, 2)
    for one, other in [
        ({"C": 0.25}, {"alpha": 4}),
        ({"penalty": "l1", "solver": "liblinear"}, {"l1_ratio": 1}),
        ({"penalty": None}, {"C": np.inf}),
    ]:
        assert_array_equal(*(gs.LogisticRegression(**p).fit(X, y).coef_ for p in (one, other)))
    with pytest.raises(ValueError, match="C or alpha, not both"):
        gs.LogisticRegression(C=2, alpha=2).fit(X, y)


def test_running_out_of_steps_is_a_warning():
    with pytest.warns(ConvergenceWarning, match="LogisticRegression did not converge"):
        assert gs.LogisticRegression(max_iter=2).fit(*load_wine(return_X_y=True)).n_iter_ == 2


@pytest.mark.parametrize("seed", range(12))
def test_the_ridge_classifier_matches_scikit_learn(backend, seed):
    rng = np.random.default_rng([22, seed])
    X, y = class_problem(rng, *pick(rng, (60, 5), (20, 40)), [2, 4][seed % 2])
    weights = pick(rng, None, rng.lognormal(size=len(y)))
    params = {"class_weight": [None, "balanced", {1: 3}][seed % 3], "fit_intercept": seed != 5}
    ours = gs.RidgeClassifier(0.3, **params).fit(backend.put(X), y, weights)
    theirs = linear_model.RidgeClassifier(0.3, **params).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-10, strict=True)
    for method in ("predict", "decision_function"):
        assert_allclose(backend.predict(ours, X, method), getattr(theirs, method)(X), strict=True)


@pytest.mark.parametrize("estimator", [gs.LogisticRegression(), gs.RidgeClassifier()], ids=repr)
@pytest.mark.parametrize("labels", [(-5, 7, 40), ("a", "b", "c")])
def test_a_class_that_is_missing_from_a_fold(backend, estimator, labels):
    X, y = backend.put(np.arange(9.0)[:, None]), np.repeat(labels, 3)
    cv = [(np.delete(np.arange(9), test), test) for test in np.arange(9).reshape(3, 3)]
    assert_array_equal(gs.cross_val_score(estimator, X, y, cv=cv), [0, 0, 0])
    predicted = gs.cross_val_predict(estimator, X, y, cv=cv)
    predicted = predicted if isinstance(labels[0], str) else backend.get(predicted)
    assert_array_equal(predicted[[0, 3, 5, 8]], np.take(labels, [1, 0, 2, 1]))


def test_ranking_scores_are_not_tied_by_probabilities_that_round_to_one():
    X, y = np.r_[-2:2:8j, 1e4, 2e4, 3e4][:, None], np.r_[[0] * 4, [1] * 4, 0, 1, 1]
    cv = [(np.arange(8), np.arange(8, 11))]
    assert gs.cross_val_score(gs.LogisticRegression(), X, y, cv=cv, scoring="roc_auc") == 1
