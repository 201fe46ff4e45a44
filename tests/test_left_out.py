"""Leave-one-out by the closed form, against fits that really leave a row out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, model_selection
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import LeaveOneOut, ParameterGrid

import gpuselect as gs
from tests.looping import loop_scores
from tests.oracle import exact_ridge
from tests.samples import class_problem, linear_problem, pick, split_scores, thinned


@pytest.mark.parametrize("seed", range(24))
def test_ridge_scores_are_the_loops(backend, seed):
    rng = np.random.default_rng([23, seed])
    X, y = linear_problem(rng, 14, [3, 12, 13, 14, 30, 5][seed % 6], pick(rng, None, 2))
    X *= pick(rng, 1, np.geomspace(0.01, 100, X.shape[1]))
    weights, given = pick(rng, None, rng.lognormal(size=14)), X
    if seed % 5 == 0:
        given = thinned(rng, X, 0.6)
        X = given.toarray()
    grid = {"alpha": [100, 0.01, 1, 1], "fit_intercept": [True, False]}
    error = pick(
        rng, "mean_squared", "root_mean_squared", "median_absolute", "mean_absolute_percentage"
    )
    scoring, splits = f"neg_{error}_error", list(LeaveOneOut().split(X))
    search = gs.GridSearchCV(gs.Ridge(), grid, cv=LeaveOneOut(), scoring=scoring)
    search.fit(backend.put(given), y, sample_weight=weights)
    theirs = linear_model.Ridge(solver="svd")
    expected = loop_scores(theirs, ParameterGrid(grid), X, y, weights, splits, scoring)
    assert_allclose(split_scores(search), expected, rtol=1e-6)
    assert "closed form" in str(search.plan_)


@pytest.mark.parametrize("n_features", [4, 30])
def test_least_squares_predictions_with_rows_of_no_weight(backend, n_features):
    rng = np.random.default_rng(0)
    X, y = linear_problem(rng, 15, n_features)
    options = {"cv": LeaveOneOut(), "params": {"sample_weight": np.arange(15) % 4}}
    expected = model_selection.cross_val_predict(linear_model.LinearRegression(), X, y, **options)
    ours = gs.cross_val_predict(gs.LinearRegression(), backend.put(X), y, **options)
    assert_allclose(backend.get(ours), expected)


@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_a_row_with_leverage_one(backend, alpha):
    X, y = backend.put([[0, 0], [1, 0], [2, 0], [3, 1]]), [0, 1, 2, 9]
    predicted = gs.cross_val_predict(gs.Ridge(alpha), X, y, cv=LeaveOneOut())
    assert_allclose(backend.get(predicted), [0, 1, 2, 3], atol=1e-9)
    assert gs.RidgeCV([alpha]).fit(X, y).best_score_ == pytest.approx(-9)


@pytest.mark.parametrize(("scales", "outlier"), [((1e8, 1e5, 1), 1), ((1, 1, 1), 1e9)])
def test_unequal_scales_and_a_huge_row_keep_their_digits(scales, outlier):
    X, y = linear_problem(np.random.default_rng(0), 12, 3)
    X *= scales
    X[-1] *= outlier
    expected = [
        (X[i] - X[rest].mean(axis=0)) @ exact_ridge(X[rest], y[rest], 1) + y[rest].mean()
        for rest, (i,) in LeaveOneOut().split(X)
    ]
    assert_allclose(gs.cross_val_predict(gs.Ridge(), X, y, cv=LeaveOneOut()), expected, rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, {1: 3}, "balanced"])
def test_the_ridge_classifier(backend, n_classes, class_weight):
    X, y = class_problem(np.random.default_rng(0), 25, 4, n_classes)
    pair = gs.RidgeClassifier(class_weight=class_weight), backend.put(X), y
    theirs, cv = (linear_model.RidgeClassifier(class_weight=class_weight), X, y), LeaveOneOut()
    assert_array_equal(
        gs.cross_val_score(*pair, cv=cv), model_selection.cross_val_score(*theirs, cv=cv)
    )
    for method in ("predict", "decision_function"):
        expected = model_selection.cross_val_predict(*theirs, cv=cv, method=method)
        assert_allclose(backend.get(gs.cross_val_predict(*pair, cv=cv, method=method)), expected)


def test_many_rows_never_meet_the_splitter(monkeypatch):
    monkeypatch.setattr(LeaveOneOut, "split", None)
    X, y = linear_problem(np.random.default_rng(0), 200_000, 5)
    grid, scoring = {"alpha": [1e5, 1]}, "neg_mean_squared_error"
    search = gs.GridSearchCV(gs.Ridge(), grid, cv=LeaveOneOut(), scoring=scoring).fit(X, y)
    assert (search.n_splits_, search.plan_.n_fits, search.best_index_) == (200_000, 1, 1)
    assert search.best_score_ == pytest.approx(linear_model.RidgeCV([1]).fit(X, y).best_score_)


def test_the_default_scorer_is_undefined_on_one_row():
    search = gs.GridSearchCV(gs.Ridge(), {"alpha": [1000, 0.001]}, cv=LeaveOneOut())
    with (
        pytest.warns((UndefinedMetricWarning, UserWarning)),
        pytest.raises(ValueError, match="with leave-one-out, try"),
    ):
        search.fit(np.arange(6.0)[:, None], 2 * np.arange(6))


def test_training_scores_and_other_scorers_get_real_fits():
    X, y = linear_problem(np.random.default_rng(0), 12, 3)
    options = {"cv": LeaveOneOut(), "scoring": "neg_max_error", "return_train_score": True}
    ours = gs.cross_validate(gs.Ridge(), X, y, **options)
    theirs = model_selection.cross_validate(linear_model.Ridge(), X, y, **options)
    assert_allclose(ours["train_score"], theirs["train_score"])
    assert_allclose(ours["test_score"], theirs["test_score"])
