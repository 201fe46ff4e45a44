"""Searches inside cross-validation, and inside splits that repeat rows."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import linear_model, neighbors
from sklearn import model_selection as ms
from sklearn.feature_selection import RFECV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import gpuselect as gs
from tests.samples import linear_problem

DRAWS = gs.Bootstrap(6, random_state=0)


def fitted_on_draws(estimator, X, y, **options):
    return gs.cross_validate(estimator, X, y, cv=DRAWS, return_estimator=True, **options)


def test_nested_cross_validation_keeps_the_inner_batches(backend, capsys):
    (X, y), grid = linear_problem(np.random.default_rng(0), 40, 3), {"alpha": [0.1, 3, 100]}
    search = gs.GridSearchCV(gs.Ridge(), grid, cv=3)
    ours = gs.cross_validate(search, backend.put(X), y, cv=4, return_estimator=True, verbose=1)
    theirs = ms.cross_val_score(ms.GridSearchCV(linear_model.Ridge(), grid, cv=3), X, y, cv=4)
    assert_allclose(ours["test_score"], theirs)
    for plan in (inner.plan_ for inner in ours["estimator"]):
        assert (plan.batched, plan.n_fits, plan.device) == (True, 3, backend.device.name)
    printed = capsys.readouterr().out
    assert f"on {backend.device.name}" in printed
    assert "each is a search" in printed


@pytest.mark.parametrize("kind", ["ours", "scikit-learn's", "in a pipeline", "in a search"])
def test_copies_of_a_row_do_not_straddle_an_inner_split(kind):
    """On pure noise, a model that memorises would score about 0.8 if they did."""
    rng, cv = np.random.default_rng(0), ms.KFold(3, shuffle=True, random_state=0)
    X, y = rng.normal(size=(200, 4)), rng.integers(2, size=200)
    search = gs.GridSearchCV(
        gs.DecisionTreeClassifier(random_state=0), {"max_depth": [1, 99]}, cv=cv
    )
    estimator, inner = {
        "ours": (search, lambda fitted: fitted),
        "scikit-learn's": (
            ms.GridSearchCV(neighbors.KNeighborsClassifier(), {"n_neighbors": [1]}, cv=cv),
            lambda fitted: fitted,
        ),
        "in a pipeline": (make_pipeline(StandardScaler(), search), lambda fitted: fitted[-1]),
        "in a search": (gs.GridSearchCV(search, {}, cv=2), lambda fitted: fitted.best_estimator_),
    }[kind]
    results = fitted_on_draws(estimator, X, y)
    searches = list(map(inner, results["estimator"]))
    assert np.mean([one.best_score_ for one in searches]) == pytest.approx(0.5, abs=0.07)
    assert results["test_score"].mean() == pytest.approx(0.5, abs=0.07)
    assert all(type(one.cv) is ms.KFold for one in searches)


def test_an_earlier_step_keeps_copies_together_too():
    rng, cv = np.random.default_rng(0), ms.KFold(3, shuffle=True, random_state=0)
    X, y = rng.normal(size=(200, 2)), rng.integers(2, size=200)
    selector = RFECV(gs.DecisionTreeClassifier(random_state=0), cv=cv)
    pipelines = fitted_on_draws(make_pipeline(selector, gs.RidgeClassifier()), X, y)["estimator"]
    assert np.mean([one[0].cv_results_["mean_test_score"] for one in pipelines]) < 0.6


def test_a_target_encoder_does_not_read_a_rows_label_from_its_copy():
    X, y = np.arange(200)[:, None], np.random.default_rng(0).integers(2, size=200)
    model = make_pipeline(TargetEncoder(smooth=0.0), StandardScaler(), gs.RidgeClassifier())
    spreads = [one[1].scale_.item() for one in fitted_on_draws(model, X, y)["estimator"]]
    assert max(spreads) < 0.2  # every row is a new category, and gets about the mean


@pytest.mark.parametrize("routing", [False, True])
def test_an_inner_splitter_still_gets_its_groups(routing):
    (X, y), groups = linear_problem(np.random.default_rng(0), 40, 2), np.arange(40) % 4
    search = gs.GridSearchCV(gs.Ridge(), {}, cv=ms.LeaveOneGroupOut())
    splits = list(DRAWS.split(X))[:1]
    with sklearn.config_context(enable_metadata_routing=routing):
        options = {"cv": splits, "params": {"groups": groups}, "return_estimator": True}
        (fitted,) = gs.cross_validate(search, X, y, **options)["estimator"]
    train = splits[0][0]
    assert_allclose(
        fitted.best_score_, search.fit(X[train], y[train], groups=groups[train]).best_score_
    )


def test_ridges_leave_one_out_leaves_every_copy_out():
    (X, y), alphas = linear_problem(np.random.default_rng(0), 30, 12), np.logspace(-2, 3, 12)
    models = fitted_on_draws(gs.RidgeCV(alphas), X, y)["estimator"]
    for model, (train, _) in zip(models, DRAWS.split(X), strict=True):
        rows, counts = np.unique(train, return_counts=True)
        expected = linear_model.RidgeCV(alphas).fit(X[rows], y[rows], counts)
        assert (model.alpha_, model.cv) == (expected.alpha_, None)
        assert_allclose(model.coef_, expected.coef_)
