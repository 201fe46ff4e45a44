"""The searches and cross-validation, beside scikit-learn's on the same estimators and splits."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import linear_model
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import gpuselect as gs
from gpuselect.search import looped
from tests.samples import linear_problem

X, Y = linear_problem(np.random.default_rng(0), 36, 3)
LABELS = np.digitize(Y, np.quantile(Y, [0.33, 0.66]))
GROUPS, WEIGHTS = np.arange(36) % 6, np.random.default_rng(1).uniform(0.2, 2, 36)
ALPHAS = {"alpha": [0.1, 3, 100]}
MSE = "neg_mean_squared_error"


def assert_same_results(ours, theirs):
    assert list(ours) == list(theirs)
    for key, expected in theirs.items():
        if key == "params":
            assert ours[key] == expected
        elif key.startswith("param_"):
            assert (ours[key].dtype, ours[key].tolist()) == (expected.dtype, expected.tolist())
        elif key.endswith("_time"):
            assert ours[key].shape == expected.shape
        else:
            assert_allclose(ours[key], expected, rtol=1e-8, atol=1e-11, strict=True, err_msg=key)


def assert_same_search(ours, theirs):
    assert_same_results(ours.cv_results_, theirs.cv_results_)
    for name in ("best_index_", "best_params_", "n_splits_", "multimetric_", "n_features_in_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert getattr(ours, "best_score_", 0) == pytest.approx(getattr(theirs, "best_score_", 0))


def both(estimator, grid, *data, fit_params=None, **params):
    searches = (module.GridSearchCV(estimator, grid, **params) for module in (gs, ms))
    return [search.fit(*data, **(fit_params or {})) for search in searches]


SPLITTERS = [
    3,
    ms.StratifiedShuffleSplit(4, test_size=0.25, random_state=0),
    ms.KFold(4, shuffle=True, random_state=0),
    ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ms.LeaveOneOut(),
    ms.GroupKFold(3),
    ms.LeaveOneGroupOut(),
    ms.TimeSeriesSplit(4, gap=1),
    [(np.arange(36) < 20, np.arange(36) >= 20), ([0, 0, 1, 2, 3, 4, 5], [-1, -2, -2])],
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("family", ["ridge", "forest"])
def test_any_splitter_gives_scikit_learns_results(backend, family, cv):
    groups = GROUPS if "Group" in type(cv).__name__ else None
    if family == "ridge":
        ours, theirs, grid, scoring = gs.Ridge(), linear_model.Ridge(), ALPHAS, MSE
    else:
        ours = theirs = gs.RandomForestClassifier(2, max_features=1, random_state=0)
        grid, scoring = {"max_depth": [1, 2]}, "accuracy"
    params = {"cv": cv, "scoring": scoring, "return_train_score": True}
    search = gs.GridSearchCV(ours, grid, **params).fit(
        backend.put(X), backend.put(LABELS), groups=groups
    )
    reference = ms.GridSearchCV(theirs, grid, **params).fit(X, LABELS, groups=groups)
    assert_same_search(search, reference)
    assert_allclose(backend.predict(search, X), reference.predict(X))
    assert search.score(backend.put(X), backend.put(LABELS)) == pytest.approx(
        reference.score(X, LABELS)
    )


def several_scores(model, X, y):
    return {"fit": model.score(X, y), "size": -np.abs(model.coef_).sum()}


@pytest.mark.parametrize("estimator", [gs.Ridge(), linear_model.Ridge()], ids=["batched", "looped"])
@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (None, True),
        (None, False),
        (None, lambda results: 2),
        (["r2", MSE], MSE),
        (("r2", "neg_max_error"), False),
        ({"mine": make_scorer(mean_squared_error), "theirs": "r2"}, "mine"),
        (several_scores, "size"),
    ],
)
def test_every_form_of_scoring_and_refit(estimator, scoring, refit):
    grid = [ALPHAS, {"fit_intercept": [False], "solver": ["svd"]}]
    ours, theirs = both(
        estimator, grid, X, Y, scoring=scoring, refit=refit, return_train_score=True
    )
    assert_same_search(ours, theirs)
    assert hasattr(ours, "predict") == bool(refit)
    if refit:
        assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))


@pytest.mark.parametrize("estimator", [gs.Ridge(), linear_model.Ridge()], ids=["batched", "looped"])
@pytest.mark.parametrize("scoring", [None, MSE, "neg_median_absolute_error"])
def test_weights_go_where_scikit_learn_sends_them(estimator, scoring):
    params = {"sample_weight": WEIGHTS}
    assert_same_search(*both(estimator, ALPHAS, X, Y, scoring=scoring, fit_params=params))
    ours, theirs = (
        m.cross_val_score(estimator, X, Y, scoring=scoring, params=params) for m in (gs, ms)
    )
    assert_allclose(ours, theirs)


def test_a_scorer_that_takes_no_weights_is_reported():
    search = gs.GridSearchCV(gs.Ridge(), ALPHAS, scoring="neg_max_error")
    with pytest.warns(UserWarning, match="does not take sample_weight"):
        search.fit(X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("ridge", [gs.Ridge, linear_model.Ridge])
def test_metadata_routing(ridge):
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = (
            ridge()
            .set_fit_request(sample_weight="fit_weight")
            .set_score_request(sample_weight=True)
        )
        params = {"fit_weight": WEIGHTS, "sample_weight": WEIGHTS[::-1], "groups": GROUPS}
        assert_same_search(*both(estimator, ALPHAS, X, Y, cv=ms.GroupKFold(3), fit_params=params))


def test_a_randomised_search_tries_scikit_learns_candidates():
    space = {
        "max_depth": stats.randint(1, 6),
        "n_estimators": stats.randint(1, 9),
        "max_features": [1, 1.0],
    }
    forest = gs.RandomForestRegressor(random_state=0)
    searches = (
        module.RandomizedSearchCV(forest, space, n_iter=12, random_state=0) for module in (gs, ms)
    )
    assert_same_search(*(search.fit(X, Y) for search in searches))


@pytest.mark.filterwarnings("ignore:One or more")
@pytest.mark.parametrize("error_score", [np.nan, -7])
@pytest.mark.parametrize("estimator", [gs.Ridge(), linear_model.Ridge()], ids=["batched", "looped"])
def test_a_candidate_that_fails_gets_the_error_score(estimator, error_score):
    with pytest.warns(FitFailedWarning, match="10 fits failed out of a total of 15"):
        ours, theirs = both(
            estimator, {"alpha": [-1, np.ones(2), 1]}, X, Y, error_score=error_score
        )
    for key in ("mean_test_score", "rank_test_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key])
    with pytest.raises(ValueError, match="alpha"):
        ours.set_params(error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="alpha"):
        gs.GridSearchCV(estimator, {"alpha": [-1]}).fit(X, Y)


@pytest.mark.parametrize("estimator", [gs.Ridge(), gs.DecisionTreeRegressor()])
def test_a_split_that_fails_gets_the_error_score(estimator):
    params = {"sample_weight": np.arange(36) < 12}
    with pytest.warns(FitFailedWarning, match="non-zero"):
        results = gs.cross_validate(estimator, X, Y, cv=3, params=params, return_estimator=True)
    assert np.isnan(results["test_score"]).tolist() == [True, False, False]
    assert [hasattr(model, "device_") for model in results["estimator"]] == [False, True, True]


@pytest.mark.filterwarnings("ignore:One or more")
def test_a_scorer_that_fails_is_reported():
    def fussy(model, X, y):
        return 1 / (model.alpha - 3)

    search = gs.GridSearchCV(gs.Ridge(), ALPHAS, scoring=fussy)
    with pytest.warns(UserWarning, match="5 x ZeroDivisionError"):
        assert search.fit(X, Y).cv_results_["rank_test_score"].tolist() == [2, 3, 1]
    with (
        pytest.warns(UserWarning, match="Scoring failed"),
        pytest.raises(ValueError, match="ZeroDivisionError"),
    ):
        search.set_params(param_grid={"alpha": [3]}).fit(X, Y)
    assert search.best_params_ == {"alpha": 100}  # a fit that fails leaves the last one whole


IRIS = load_iris(return_X_y=True)
SWAPS = [
    {"model": [SVC()], "model__gamma": [0.1, 1]},
    {"model": [gs.DecisionTreeClassifier(random_state=0)]},
]


@pytest.mark.parametrize(
    ("estimator", "grid", "data"),
    [
        (SVC(), {"C": [0.1, 1]}, (sparse.coo_matrix(IRIS[0]), IRIS[1])),
        (SVC(kernel="precomputed"), {"C": [0.1, 1]}, (IRIS[0] @ IRIS[0].T, IRIS[1])),
        (KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, IRIS[:1]),
        (
            make_pipeline(StandardScaler(), gs.Ridge()),
            {"ridge__alpha": [1, 9]},
            (X.tolist(), Y.tolist()),
        ),
        (Pipeline([("model", linear_model.RidgeClassifier())]), SWAPS, IRIS),
    ],
)
def test_any_other_estimator_gives_scikit_learns_results(estimator, grid, data):
    assert_same_search(*both(estimator, grid, *data))


@pytest.mark.parametrize("n_jobs", [2, None])
def test_the_loop_gives_the_same_results_on_workers(n_jobs, monkeypatch):
    monkeypatch.setattr(looped, "_SECONDS_WORTH_WORKERS", 0)
    monkeypatch.setattr(looped, "_SECONDS_TO_JUDGE", 0)
    ours = gs.GridSearchCV(SVC(), {"C": [0.1, 1]}, n_jobs=n_jobs).fit(*IRIS)
    assert_same_search(ours, ms.GridSearchCV(SVC(), {"C": [0.1, 1]}).fit(*IRIS))


def test_a_subclass_keeps_its_own_predictions():
    class Clipped(gs.Ridge):
        def predict(self, X):
            return np.clip(super().predict(X), -1, 1)

    assert_same_search(*both(Clipped(), ALPHAS, X, Y))


def test_a_data_frame_reaches_scorers_and_the_winner():
    frame = pd.DataFrame(X, columns=list("abc"), index=np.arange(36)[::-1])

    def scorer(model, X, y):
        assert X.index.equals(y.index)
        return model.score(X, y)

    ours, theirs = both(gs.Ridge(), ALPHAS, frame, pd.Series(Y, frame.index), scoring=scorer)
    assert_same_search(ours, theirs)
    assert ours.feature_names_in_.tolist() == ["a", "b", "c"]


def test_cross_validate_returns_what_scikit_learn_does():
    params = {
        "scoring": ["r2", MSE],
        "return_train_score": True,
        "return_estimator": True,
        "return_indices": True,
    }
    ours, theirs = (
        gs.cross_validate(gs.Ridge(), X, Y, **params),
        ms.cross_validate(linear_model.Ridge(), X, Y, **params),
    )
    np.testing.assert_equal(ours.pop("indices"), theirs.pop("indices"))
    assert_allclose(
        *([model.coef_ for model in results.pop("estimator")] for results in (ours, theirs))
    )
    assert_same_results(ours, theirs)


def test_a_search_can_itself_be_cross_validated():
    ours = gs.cross_val_score(gs.GridSearchCV(gs.Ridge(), ALPHAS), X, Y)
    assert_allclose(ours, ms.cross_val_score(ms.GridSearchCV(linear_model.Ridge(), ALPHAS), X, Y))


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    ("estimator", "y", "method"),
    [
        (gs.Ridge(), Y, "predict"),
        (gs.Ridge(), Y[:, None], "predict"),
        (gs.LinearRegression(), np.c_[Y, -Y], "predict"),
        (gs.DecisionTreeClassifier(random_state=0), 5 * LABELS, "predict"),
        (gs.RandomForestClassifier(2, random_state=0), LABELS, "predict_proba"),
        (gs.RandomForestClassifier(2, random_state=0), LABELS > 0, "predict_log_proba"),
        (SVC(), LABELS, "decision_function"),
    ],
)
def test_cross_val_predict(backend, estimator, y, method):
    params = {
        "cv": ms.KFold(3, shuffle=True, random_state=0),
        "method": method,
        "params": {"sample_weight": WEIGHTS},
    }
    ours = backend.get(gs.cross_val_predict(estimator, backend.put(X), y, **params))
    assert_allclose(ours, ms.cross_val_predict(estimator, X, y, **params), strict=True)


@pytest.mark.parametrize("cv", [ms.ShuffleSplit(9, random_state=0), ms.TimeSeriesSplit()])
def test_cross_val_predict_needs_a_partition(cv):
    with pytest.raises(ValueError, match="partitions"):
        gs.cross_val_predict(gs.Ridge(), X, Y, cv=cv)


@pytest.mark.parametrize(
    "name",
    [
        "GridSearchCV",
        "RandomizedSearchCV",
        "cross_validate",
        "cross_val_score",
        "cross_val_predict",
    ],
)
def test_signatures_are_scikit_learns_with_a_device(name):
    def defaults(module):
        return [
            (p.name, repr(p.default), p.kind)
            for p in inspect.signature(getattr(module, name)).parameters.values()
            if p.name != "checkpoint"
        ]

    assert_array_equal(defaults(gs)[:-1], defaults(ms))
    assert defaults(gs)[-1][:2] == ("device", "'auto'")
