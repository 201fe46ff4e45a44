"""The self-tuning linear models against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, model_selection
from sklearn.model_selection import GroupKFold, StratifiedKFold

import gpuselect as gs
from tests.oracle import their_logistic
from tests.samples import class_problem, linear_problem, thinned


def assert_same_attributes(ours, theirs, atol):
    for name, value in vars(theirs).items():
        if name.endswith("_") and name not in ("n_iter_", "dual_gap_", "is_clf_"):
            assert np.shape(getattr(ours, name)) == np.shape(value), name
            assert_allclose(getattr(ours, name), value, atol=atol, err_msg=name)


@pytest.mark.large
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("LassoCV", {"alphas": 12}),
        ("LassoCV", {"alphas": [0.1, 1, 0.3], "fit_intercept": False}),
        ("LassoCV", {"alphas": 5, "positive": True, "eps": 0.05, "cv": 3}),
        ("ElasticNetCV", {"alphas": 6}),
        ("ElasticNetCV", {"alphas": 6, "l1_ratio": [0.2, 1]}),
        ("ElasticNetCV", {"alphas": [0.1, 1], "l1_ratio": [0.2, 1]}),
    ],
)
@pytest.mark.parametrize("kind", ["plain", "weighted", "sparse"])
def test_lasso_and_elastic_net(backend, name, params, kind):
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, 50, 12)
    X = thinned(rng, X, 0.7) if kind == "sparse" else X
    weights, params = (
        rng.lognormal(size=50) if kind == "weighted" else None,
        params | {"tol": 1e-12, "max_iter": 10**5},
    )
    ours = getattr(gs, name)(**params).fit(backend.put(X), y, weights)
    assert_same_attributes(ours, getattr(linear_model, name)(**params).fit(X, y, weights), 1e-7)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"store_cv_results": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error"},
        {"alpha_per_target": True},
        {"alpha_per_target": True, "scoring": "r2", "fit_intercept": False},
        {"cv": 4},
        {"cv": 3, "scoring": "neg_mean_squared_error"},
    ],
)
@pytest.mark.parametrize(("shape", "n_targets"), [((40, 8), None), ((40, 8), 3), ((15, 30), 2)])
@pytest.mark.parametrize("weighted", [False, True])
def test_ridge(backend, params, shape, n_targets, weighted):
    if n_targets is None and {"alpha_per_target", "scoring"} <= params.keys():
        params = params | {"alpha_per_target": False}  # scikit-learn raises an IndexError
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, *shape, n_targets)
    y += rng.normal(size=y.shape) * np.geomspace(1, 20, n_targets or 1)
    weights, alphas = rng.lognormal(size=len(y)) if weighted else None, [10, 0.1, 1, 300]
    ours = gs.RidgeCV(alphas, **params).fit(backend.put(X), y, weights)
    assert_same_attributes(ours, linear_model.RidgeCV(alphas, **params).fit(X, y, weights), 1e-8)


@pytest.mark.large
@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_regression(backend, n_classes):
    X, y = class_problem(np.random.default_rng(0), 60, 4, n_classes)
    X, Cs, ratios = X - 2, [0.1, 1, 10], [0.0, 0.5]
    params = {"Cs": Cs, "l1_ratios": ratios, "cv": 3, "scoring": "neg_log_loss", "tol": 1e-10}
    ours = gs.LogisticRegressionCV(**params).fit(backend.put(X), y)
    folds = [
        [
            model_selection.cross_validate(
                their_logistic(C, r),
                X,
                y,
                cv=StratifiedKFold(3),
                scoring="neg_log_loss",
                return_estimator=True,
            )
            for C in Cs
        ]
        for r in ratios
    ]
    scores = np.array([[one["test_score"] for one in path] for path in folds])
    assert_allclose(ours.scores_, scores.transpose(2, 0, 1), atol=1e-6)
    assert ours.n_iter_.shape == (3, 2, 3)
    ratio, strength = np.unravel_index(scores.mean(axis=2).argmax(), (2, 3))
    assert (ours.C_, ours.alpha_, ours.l1_ratio_) == (Cs[strength], 1 / Cs[strength], ratios[ratio])
    best = their_logistic(ours.C_, ours.l1_ratio_).fit(X, y)
    assert_allclose(ours.predict_proba(X), best.predict_proba(X), atol=1e-6)
    assert ours.score(X, y) < 0
    model = folds[1][2]["estimator"][0]
    assert_allclose(ours.coefs_paths_[0, 1, 2], np.c_[model.coef_, model.intercept_], atol=1e-5)
    averaged = gs.LogisticRegressionCV(refit=False, **params).fit(backend.put(X), y)
    places = scores.reshape(6, 3).argmax(axis=0)
    winners = [folds[i // 3][i % 3]["estimator"][fold] for fold, i in enumerate(places)]
    assert_allclose(averaged.coef_, np.mean([m.coef_ for m in winners], axis=0), atol=1e-5)


def test_the_automatic_logistic_grid():
    model = gs.LogisticRegressionCV().fit(*class_problem(np.random.default_rng(0), 60, 4, 2))
    assert_allclose(model.Cs_, np.logspace(-4, 4, 10))
    assert_allclose(model.alphas_, 1 / model.Cs_)


def test_groups_and_column_names():
    X, y = linear_problem(np.random.default_rng(0), 40, 2)
    frame, groups = pd.DataFrame(X, columns=["a", "b"]), np.arange(40) % 7
    model = gs.LassoCV(cv=GroupKFold(3)).fit(frame, y, groups=groups)
    expected = gs.LassoCV(cv=GroupKFold(3).split(X, y, groups)).fit(X, y)
    assert_allclose(model.mse_path_, expected.mse_path_)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (gs.LassoCV(alphas=[]), "alphas"),
        (gs.LassoCV(alphas=[1, -1]), "alphas"),
        (gs.LassoCV(eps=0), "eps"),
        (gs.LassoCV(tol=-1), "tol"),
        (gs.ElasticNetCV(l1_ratio=0), "no automatic grid"),
        (gs.RidgeCV(cv=3, store_cv_results=True), "needs leave-one-out"),
        (gs.RidgeCV([np.inf]), "alpha"),
        (gs.LogisticRegressionCV(Cs=3, alphas=4), "not both"),
        (gs.LogisticRegressionCV(Cs=[0, 1]), "above 0"),
        (gs.LogisticRegressionCV(use_legacy_attributes=True), "use_legacy_attributes"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*class_problem(np.random.default_rng(0), 30, 2, 2))
