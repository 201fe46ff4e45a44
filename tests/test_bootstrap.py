"""The splitter, and the searches that read its draws."""

import tracemalloc

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import linear_model
from sklearn import model_selection as ms

import gpuselect as gs
from gpuselect.backend.resources import open_resources
from gpuselect.linear import drawn, passes
from tests.looping import loop_scores
from tests.samples import class_problem, column, linear_problem, split_scores

MSE = "neg_mean_squared_error"


def counts_of(splits, n_rows):
    return np.array([np.bincount(train, minlength=n_rows) for train, _ in splits])


def test_a_draw_has_as_many_rows_as_the_data_and_tests_on_the_rest():
    splits = list(gs.Bootstrap(300, random_state=0).split(np.zeros(200)))
    for train, test in splits:
        assert len(train) == 200
        assert_array_equal(test, np.setdiff1d(np.arange(200), train))
    counts = counts_of(splits, 200)
    assert np.mean(counts == 0) == pytest.approx((1 - 1 / 200) ** 200, abs=0.005)
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.01
    assert len(np.unique(counts, axis=0)) == 300


def test_only_a_seed_repeats_the_draws():
    def draws(cv):
        return counts_of(cv.split(np.zeros(50)), 50)

    seeded, unseeded = gs.Bootstrap(3, random_state=1), gs.Bootstrap(3)
    assert_array_equal(draws(seeded), draws(gs.Bootstrap(9, random_state=1))[:3])
    assert (draws(seeded) != draws(gs.Bootstrap(3, random_state=2))).any()
    assert (draws(unseeded) != draws(unseeded)).any()


def test_a_forest_with_the_same_seed_draws_other_rows():
    X, y = column(range(40)), np.arange(40.0)
    ((_, left_out),) = gs.Bootstrap(1, random_state=0).split(X)
    predicted = gs.RandomForestRegressor(1, random_state=0).fit(X, y).predict(X)
    assert set(np.flatnonzero(predicted != y)) != set(left_out)


def test_strata_keep_their_sizes_and_groups_stay_whole():
    groups = np.random.default_rng(0).integers(30, size=120)
    y = np.array(["a", "b", "c"])[groups % 3]
    for train, _ in gs.Bootstrap(20, stratify=True, random_state=0).split(y, y):
        assert sorted(y[train]) == sorted(y)
    _, first, index = np.unique(groups, return_index=True, return_inverse=True)
    for stratify in (False, True):
        cv = gs.Bootstrap(20, stratify=stratify, random_state=0)
        counts = counts_of(cv.split(y, y, groups), 120)
        assert_array_equal(counts, counts[:, first][:, index])
        assert (counts[:, first].sum(axis=1) == len(first)).all()
        sizes = counts[:, first] @ (y[first] == "a")
        assert (sizes == np.sum(y[first] == "a")).all() == stratify


@pytest.mark.parametrize("kind", ["plain", "stratified", "grouped"])
def test_the_draws_are_the_same_on_every_device_and_budget(backend, kind, monkeypatch):
    y, groups = np.arange(30) % 2, np.arange(30) // 3 if kind == "grouped" else None
    cv = gs.Bootstrap(5, stratify=kind == "stratified", random_state=3)
    expected = counts_of(cv.split(y, y, groups), 30)
    monkeypatch.setenv("GPUSELECT_MEMORY", "4KB")
    with open_resources(backend.device, None) as resources:
        draws = list(cv._draws(resources, y, y, groups))
    assert_array_equal([backend.get(draw.counts) for draw in draws], expected)


def test_a_draw_that_leaves_nothing_out_is_replaced_and_reported():
    with pytest.warns(UserWarning, match=r"replaced \d+ draws to get 50: \d+ left no rows out"):
        splits = list(gs.Bootstrap(50, random_state=0).split(np.zeros(3)))
    assert len(splits) == 50
    assert all(len(test) for _, test in splits)


def test_a_draw_with_one_class_is_replaced_and_reported():
    X, y = column(range(20)), np.arange(20) < 2
    search = gs.GridSearchCV(gs.LogisticRegression(), {}, scoring="roc_auc")
    with pytest.warns(UserWarning, match="left only one class out.*drew only one class"):
        search.set_params(cv=gs.Bootstrap(30, random_state=0)).fit(X, y)
    assert search.best_score_ == 1
    with pytest.warns(UserWarning, match="drew only one class"):  # this row cannot be on both sides
        assert all(0 in train for train, _ in search.cv.split(X, np.arange(20) < 1))


@pytest.mark.parametrize(
    ("options", "arrays", "message"),
    [
        ({"n_splits": 0}, [range(9)], "n_splits"),
        ({"stratify": [0, 1]}, [range(9)], "stratify"),
        ({}, [[1]], "at least 2 rows"),
        ({}, [[1, 2], [0, 1]], "no usable draw"),
        ({}, [range(4), None, [7] * 4], "at least 2 groups"),
        ({}, [range(4), None, [1, 2]], "groups has shape"),
        ({}, [range(4), [0, 1]], "inconsistent"),
        ({"stratify": True}, [range(4)], "class labels"),
        ({"stratify": True}, [range(3), [0.5, 0.5, 1.5]], "class labels"),
        ({"stratify": True}, [range(4), [0, 1, 0, 1], [1, 1, 2, 2]], "one class"),
    ],
)
def test_bad_input_is_named(options, arrays, message):
    with pytest.raises(ValueError, match=message):
        list(gs.Bootstrap(**options).split(*arrays))


@pytest.mark.parametrize("routing", [False, True])
def test_scikit_learns_search_gets_the_same_splits(routing):
    X, y = linear_problem(np.random.default_rng(0), 60, 3)
    arguments, groups = {"param_grid": {"alpha": [1, 50]}}, np.arange(60) // 3
    arguments["cv"] = gs.Bootstrap(6, random_state=0)
    with sklearn.config_context(enable_metadata_routing=routing):
        theirs = ms.GridSearchCV(linear_model.Ridge(), **arguments).fit(X, y, groups=groups)
        ours = gs.GridSearchCV(gs.Ridge(), **arguments).fit(X, y, groups=groups)
    assert_allclose(split_scores(ours), split_scores(theirs))
    assert not np.allclose(split_scores(ours), split_scores(ours.fit(X, y)))


CASES = {
    "ridge": (gs.Ridge(), {"alpha": [0.1, 9], "fit_intercept": [True, False]}, 3),
    "wide ridge": (gs.Ridge(), {"alpha": [0, 9], "fit_intercept": [True, False]}, 50),
    "lasso": (gs.Lasso(tol=1e-12, max_iter=10_000), {"alpha": [0.1, 1]}, 2),
    "logistic": (gs.LogisticRegression(tol=1e-10), {"C": [0.1, 1]}, 2),
    "tree": (gs.DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2]}, 2),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_batch_of_draws_equals_the_loop(backend, case, weighted):
    (estimator, grid, n_features), rng = CASES[case], np.random.default_rng(0)
    has_classes = sklearn.base.is_classifier(estimator)
    X, y = (class_problem if has_classes else linear_problem)(rng, 40, n_features, 2)
    weights = rng.integers(0, 4, 40) * 0.7 if weighted else None
    cv, scoring = gs.Bootstrap(4, random_state=0), "neg_brier_score" if has_classes else MSE
    y = (y > y.min()).astype(int) if has_classes else y
    search = gs.GridSearchCV(estimator, grid, scoring=scoring, cv=cv, refit=False)
    search.fit(backend.put(X), y, sample_weight=weights)
    job = estimator, search.cv_results_["params"], X, y, weights, list(cv.split(X, y)), scoring
    assert_allclose(split_scores(search), loop_scores(*job), rtol=1e-6)
    assert (search.plan_.batched, search.plan_.device) == (True, backend.device.name)


@pytest.mark.parametrize("memory", ["1GB", "300KB"])
@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
def test_several_draws_share_a_pass_over_the_rows(container, memory, monkeypatch):
    X, y = linear_problem(np.random.default_rng(0), 3000, 4)
    X, cv = container(X + 1e4), gs.Bootstrap(7, random_state=0)
    dense = (X.toarray() if sparse.issparse(X) else X).astype(np.float64)
    expected = ms.cross_validate(linear_model.Ridge(), dense, y, cv=cv, return_train_score=True)
    monkeypatch.setenv("GPUSELECT_MEMORY", memory)
    monkeypatch.setattr(passes, "block_moments", None)  # the pass for a single split
    found = gs.cross_validate(gs.Ridge(), X, y, cv=cv, return_train_score=True)
    for name in ("test_score", "train_score"):
        assert_allclose(found[name], expected[name], rtol=1e-9)


@pytest.mark.parametrize("n_features", [3, 40])
def test_rows_that_are_left_out_do_not_shape_the_model(backend, n_features):
    X, y = linear_problem(np.random.default_rng(0), 30, n_features)
    cv = gs.Bootstrap(3, random_state=0)
    train, test = next(cv.split(X))
    X[test] *= 1e9
    model = gs.cross_validate(gs.Ridge(), backend.put(X), y, cv=cv, return_estimator=True)
    assert_allclose(model["estimator"][0].coef_, gs.Ridge().fit(X[train], y[train]).coef_, 1e-8)


@pytest.mark.parametrize("n_features", [2, 40])
def test_draws_far_from_the_common_centre_keep_their_digits(n_features, monkeypatch):
    X, y = linear_problem(np.random.default_rng(0), 30, n_features)
    cv, far = gs.Bootstrap(3, random_state=0), np.append(np.full(n_features + 1, 1e7), 0)
    monkeypatch.setattr(drawn, "typical_row", lambda _: far)
    monkeypatch.setattr("gpuselect.linear.ridge.wide_draws.typical_row", lambda _: far)
    expected = ms.cross_val_score(linear_model.Ridge(), X, y, cv=cv)
    assert_allclose(gs.cross_val_score(gs.Ridge(), X, y, cv=cv), expected, rtol=1e-9)


def test_a_search_over_draws_never_copies_x(monkeypatch):
    X, y = linear_problem(np.random.default_rng(0), 20_000, 60)
    gs.cross_val_score(gs.Ridge(), X[:99], y[:99], cv=gs.Bootstrap(1, random_state=0))  # compiles
    monkeypatch.setenv("GPUSELECT_MEMORY", "6MB")
    tracemalloc.start()
    try:
        gs.cross_val_score(gs.Ridge(), X, y, cv=gs.Bootstrap(8, random_state=0))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 6 * 2**20 < 0.7 * X.nbytes
