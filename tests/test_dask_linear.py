"""Linear models of Dask partitions equal those of the same rows in memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, PredefinedSplit

import gpuselect as gs
from gpuselect.metrics.classification import CLASSIFICATION_METRICS
from gpuselect.metrics.ranking import RANKING_METRICS
from gpuselect.metrics.regression import REGRESSION_METRICS
from tests.partitioned import assert_same_scores, cut, da

_rng = np.random.default_rng(0)
X = _rng.normal(size=(240, 4)) * [1, 10, 0.1, 1] + [0, 0, 0, 1e6]
_signal = (X - X.mean(axis=0)) @ [1, 0.1, 5, 1] + _rng.normal(size=240)
WEIGHTS = np.r_[np.zeros(36), _rng.random(204)]  # the first partitions have none
TARGETS = {
    "one": _signal,
    "two": np.c_[_signal, X[:, 0] ** 2],
    "binary": (_signal > 0.5).astype(int),
    "three": np.array(["low", "mid", "high"])[np.digitize(_signal, [-1, 1])],
}
TIGHT = {"tol": 1e-10, "max_iter": 10_000}
SEARCHES = [
    (gs.Ridge(), {"alpha": np.logspace(-2, 2, 9), "fit_intercept": [True]}, "two"),
    (gs.LinearRegression(), {"fit_intercept": [True, False]}, "one"),
    (gs.ElasticNet(**TIGHT), {"alpha": [0.01, 0.3], "l1_ratio": [0.5, 1]}, "one"),
    (gs.RidgeClassifier(), {"alpha": [1, 100], "class_weight": [None, "balanced"]}, "three"),
    (gs.LogisticRegression(**TIGHT), {"C": [0.1, 10], "l1_ratio": [0, 1]}, "binary"),
    (gs.LogisticRegression(class_weight="balanced", **TIGHT), {"C": [0.1, 10]}, "three"),
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("model", "grid", "target"), SEARCHES, ids=lambda v: type(v).__name__)
def test_a_search_equals_the_local_one(model, grid, target, weights):
    y, scoring = TARGETS[target], "neg_log_loss" if hasattr(model, "predict_proba") else None
    local = gs.GridSearchCV(model, grid, cv=3, scoring=scoring, return_train_score=True)
    spread = clone(local).fit(
        cut(X), cut(y, 3, 1), sample_weight=None if weights is None else cut(weights, 1, 1, 1)
    )
    local.fit(X, y, sample_weight=weights)
    assert_same_scores(spread, local, 1e-7)
    assert spread.best_params_ == local.best_params_
    assert_allclose(spread.best_estimator_.coef_, local.best_estimator_.coef_, 1e-6, 1e-8)
    assert spread.score(cut(X), y) == pytest.approx(local.score(X, y), rel=1e-6)


@pytest.mark.parametrize(("model", "_grid", "target"), SEARCHES, ids=lambda v: type(v).__name__)
def test_predictions_are_lazy_and_equal(model, _grid, target):
    y = TARGETS[target]
    local, spread = clone(model).fit(X, y), clone(model).fit(cut(X), y)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(model, method):
            lazy, wanted = getattr(spread, method)(cut(X)), getattr(local, method)(X)
            assert isinstance(lazy, da.Array)
            assert (lazy.shape, lazy.dtype) == (wanted.shape, wanted.dtype)
            if is_classifier(model) and method == "predict":
                assert_array_equal(lazy.compute(), wanted)
            else:
                assert_allclose(lazy.compute(), wanted, 1e-5, 1e-6)
    assert spread.score(cut(X), cut(y, 1, 1), WEIGHTS) == pytest.approx(local.score(X, y, WEIGHTS))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("target", TARGETS)
def test_every_batched_metric_is_merged_exactly(target, weights):
    y, model, names = TARGETS[target], gs.Ridge(), [*REGRESSION_METRICS]
    if target in ("binary", "three"):
        model, names = gs.LogisticRegression(**TIGHT), [*CLASSIFICATION_METRICS, *RANKING_METRICS]
    if target == "three":
        of_two = {"precision", "recall", "f1", "jaccard", "roc_auc", "average_precision"}
        names = [name for name in names if name not in of_two]
    local = gs.GridSearchCV(model, {"alpha": [0.1, 20]}, scoring=names, cv=3, refit=False)
    spread = clone(local).fit(cut(X), cut(y, 1, 1), sample_weight=weights)
    assert_same_scores(spread, local.fit(X, y, sample_weight=weights), 1e-7)


def test_a_large_mean_does_not_swallow_the_signal():
    for x in (np.float32(1e5) + np.arange(6, dtype=np.float32), 1.7e9 + np.arange(6)):
        model = gs.Ridge(0.5).fit(cut(x[:, None], 1, 2, 3), 2.0 * np.arange(6))
        assert model.coef_[0] == pytest.approx(35 / 18, rel=1e-12)


def test_a_huge_held_out_row_does_not_cancel_the_others():
    x, y = np.array([[1], [2], [3], [4], [1e9]]), np.array([2.0, 4, 6, 8, 0])
    cv = PredefinedSplit([-1, -1, -1, -1, 0])
    options = {"cv": cv, "scoring": "neg_mean_squared_error", "return_estimator": True}
    (model,) = gs.cross_validate(gs.Ridge(1), cut(x, 2, 3), y, **options)["estimator"]
    assert model.coef_[0] == pytest.approx(5 / 3, rel=1e-12)


def test_ill_conditioned_columns_are_factored_from_the_rows():
    t = np.linspace(1, 2, 240)
    powers, coef = t[:, None] ** np.arange(1, 6), np.array([1.0, -2, 3, -4, 5])
    model = gs.LinearRegression(tol=0).fit(cut(powers), powers @ coef)
    assert_allclose(model.coef_, coef, rtol=1e-8)  # normal equations keep about five digits
    twins = gs.LinearRegression().fit(cut(np.c_[t, t]), 2 * t)
    assert_allclose(twins.coef_, [1, 1])
    assert twins.rank_ == 1


def test_a_perfect_fit_is_scored_from_the_rows():
    options = {"scoring": "neg_root_mean_squared_error"}
    scores = gs.cross_val_score(gs.Ridge(1e-12), cut(X), X[:, :3] @ [1, 2, 3], **options)
    assert_allclose(scores, 0, atol=1e-8)


@pytest.mark.parametrize("constant", [0.1, 1 / 3, 0.7, 1e9 / 7])
def test_a_constant_target_scores_one(constant):
    for rows in (X[:57], cut(X[:57])):
        assert_array_equal(gs.cross_val_score(gs.Ridge(), rows, np.full(57, constant)), 1)


@pytest.mark.parametrize("model", [gs.Ridge(), gs.LinearRegression(), gs.Lasso(0.1, **TIGHT)])
def test_more_features_than_rows(model):
    wide = np.random.default_rng(1).normal(size=(14, 20))
    spread = clone(model).fit(cut(wide), _signal[:14])
    assert_allclose(spread.coef_, clone(model).fit(wide, _signal[:14]).coef_, atol=1e-7)


def test_a_class_that_is_missing_from_a_fold():
    x, y = np.arange(9.0)[:, None], np.repeat([-5, 7, 40], 3)
    for model in (gs.LogisticRegression(), gs.RidgeClassifier()):
        assert_array_equal(gs.cross_val_score(model, cut(x, 4, 5), cut(y, 1, 1), cv=KFold(3)), 0)


@pytest.mark.parametrize(("model", "grid", "target"), SEARCHES[::2], ids=lambda v: type(v).__name__)
def test_partitions_on_a_gpu_are_worked_on_there(gpu_backend, model, grid, target):
    y = TARGETS[target]
    blocks = cut(X, 1, 2).map_blocks(gpu_backend.put, meta=X[:0])
    scoring = ["roc_auc", "f1"] if is_classifier(model) else ["r2", "neg_mean_absolute_error"]
    local = gs.GridSearchCV(model, grid, cv=2, scoring=scoring, refit=scoring[0])
    spread = clone(local).fit(blocks, y)
    assert_same_scores(spread, local.fit(X, y), 1e-7)
    assert spread.plan_.device == spread.best_estimator_.device_ == "cuda:0"
    first = spread.predict(blocks).to_delayed().ravel()[0].compute()
    assert_allclose(gpu_backend.get(first), local.predict(X[:80]), 1e-6)
    assert clone(model).set_params(device="cuda").fit(cut(X), y).device_ == "cuda:0"
