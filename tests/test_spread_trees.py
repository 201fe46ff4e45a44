"""Trees over partitions equal those of the same rows in memory, tree for tree."""

import os
import tracemalloc
from contextlib import suppress
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedShuffleSplit

import gpuselect as gs
from gpuselect.backend.partitions import evolving
from gpuselect.trees import outlines
from gpuselect.trees.spread import passes
from tests import samples
from tests.clusters import client, cluster_client  # noqa: F401
from tests.partitioned import assert_same_scores, cut
from tests.test_cuda_compiles import (  # noqa: F401  (it runs again here, on `launches`)
    test_every_kernel_compiles_to_unfused_float64_arithmetic,
)

dask = pytest.importorskip("dask")
KINDS = "RandomForest", "ExtraTrees", "Bagging", "AdaBoost", "HistGradientBoosting"


@pytest.fixture(autouse=True)
def _on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same_model(found, expected):
    for one, other in zip(samples.trees_of(found), samples.trees_of(expected), strict=True):
        np.testing.assert_equal(asdict(one), asdict(other))
    for name in ("feature_importances_", "estimator_weights_", "estimator_errors_"):
        np.testing.assert_array_equal(getattr(found, name, []), getattr(expected, name, []))
    for name in ("validation_score_", "train_score_", "oob_score_"):
        np.testing.assert_allclose(getattr(found, name, []), getattr(expected, name, []), 1e-12)
    if hasattr(getattr(expected, "_chain", None), "baseline"):
        np.testing.assert_array_equal(found._chain.baseline, expected._chain.baseline)


def check(estimator, X, y, weights=None, *shares, put=None):
    spread = [None if array is None else cut(array, *shares) for array in (X, y, weights)]
    expected = clone(estimator).fit(X, y, weights)
    found = clone(estimator).set_params(**({"device": put} if put else {})).fit(*spread)
    assert_same_model(found, expected)
    return found


def problem(n_rows, n_classes=0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, n_rows)
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    return X, np.argsort(np.argsort(y)) * n_classes // n_rows if n_classes else y


@pytest.mark.parametrize("seed", range(16))
def test_any_tree_or_forest(seed):
    rng = np.random.default_rng(seed)
    check(*samples.tree_problem(rng, samples.pick(rng, 40, 700)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_any_ensemble_with_categories_constraints_and_limits(kind, seed):
    rng = np.random.default_rng([seed, len(kind)])
    check(*samples.ensemble_problem(rng, samples.pick(rng, 60, 500), kind))


def test_several_targets():
    X, y = problem(300)
    check(gs.RandomForestRegressor(2, random_state=0), X, np.column_stack([y, y.round() + 9]))


@pytest.mark.parametrize("max_bins", ["auto", 32])
def test_bins_from_a_sample(max_bins, monkeypatch):
    monkeypatch.setattr(outlines, "SAMPLE_ROWS", 100)
    X, y = problem(900)
    X[:, 3], X[:3, 3], X[:, 4], weights = 0, [1, 2, 3], np.nan, np.arange(900) % 5
    check(
        gs.RandomForestRegressor(2, max_depth=5, max_bins=max_bins, random_state=0), X, y, weights
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_more_rows_than_a_stretch_of_draws(weighted):
    X, y = problem(140_000, 2)
    forest = gs.RandomForestClassifier(2, max_depth=2, random_state=0)
    check(forest, X[:, :2], y, 1 + X[:, 3] ** 2 if weighted else None)


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (gs.HistGradientBoostingRegressor(max_iter=5, max_leaf_nodes=9), 0),
        (gs.HistGradientBoostingRegressor("quantile", quantile=0.8, max_iter=2, max_depth=3), 0),
        (gs.HistGradientBoostingClassifier(max_iter=5, max_leaf_nodes=6), 3),
        (gs.AdaBoostClassifier(n_estimators=7, class_weight="balanced"), 3),
        (gs.AdaBoostRegressor(n_estimators=4), 0),
    ],
)
def test_boosting_stops_early_alike(estimator, n_classes, monkeypatch):
    monkeypatch.setattr(evolving, "LONGEST_LINEAGE", 2)
    estimator.set_params(early_stopping=True, n_iter_no_change=2, tol=0.01, random_state=0)
    assert len(check(estimator, *problem(600, n_classes)).validation_score_) > 1


def test_given_validation_rows_may_be_in_partitions_too():
    (X, y), (X_val, y_val) = problem(300, 2), problem(80, 2, seed=1)
    model = gs.HistGradientBoostingClassifier(max_iter=3, max_depth=2, random_state=0)
    expected = clone(model).fit(X, y, X_val=X_val, y_val=y_val)
    for place in (cut, np.asarray):
        assert_same_model(model.fit(cut(X), y, X_val=place(X_val), y_val=place(y_val)), expected)


@pytest.mark.parametrize(
    ("estimator", "size"),
    [
        (gs.RandomForestRegressor(2, max_depth=3), "n_estimators"),
        (gs.HistGradientBoostingRegressor(max_iter=2, max_depth=2), "max_iter"),
    ],
)
def test_warm_start(estimator, size):
    X, y = problem(200)
    found, expected = (clone(estimator).set_params(warm_start=True, random_state=0) for _ in "ab")
    found.fit(cut(X), y).set_params(**{size: 4}).fit(cut(X), y)
    assert_same_model(found, expected.fit(X, y).set_params(**{size: 4}).fit(X, y))


@pytest.mark.parametrize("kind", [gs.RandomForestClassifier, gs.RandomForestRegressor])
def test_out_of_bag_score(kind):
    X, y = problem(100, 3)
    assert check(kind(25, max_depth=2, oob_score=True, random_state=0), X, y).oob_score_


def test_a_frame_with_text_that_some_partitions_lack():
    X, y = problem(200)
    frame = pd.DataFrame({"a": X[:, 0], "b": np.array(list("uvwxy"))[np.arange(200) // 40]})
    spread = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
    forest, y = (
        gs.RandomForestRegressor(2, max_depth=4, random_state=0),
        y + np.arange(200) % 80 / 9,
    )
    assert_same_model(clone(forest).fit(spread, y), forest.fit(frame, y))


@pytest.mark.parametrize(
    "cv",
    [
        KFold(2),
        ShuffleSplit(1, random_state=0),
        StratifiedShuffleSplit(1, random_state=0),
        gs.Bootstrap(1, random_state=0),
    ],
)
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (gs.RandomForestClassifier(), {"n_estimators": [1, 3], "max_depth": [2, 4]}),
        (gs.HistGradientBoostingClassifier(max_depth=2, early_stopping=True), {"max_iter": [1, 2]}),
        (gs.AdaBoostClassifier(), {"n_estimators": [1, 3]}),
    ],
)
def test_searches_share_their_work_and_score_alike(estimator, grid, cv):
    (X, y), weights = problem(300, 2), 1.0 + np.arange(300) % 3
    estimator.set_params(random_state=0)
    search = gs.GridSearchCV(estimator, grid, cv=cv, scoring="neg_log_loss", refit=False)
    found = clone(search).fit(cut(X), cut(y), sample_weight=cut(weights))
    assert_same_scores(found, search.fit(X, y, sample_weight=weights))
    assert found.plan_.shared == search.plan_.shared != []


@pytest.fixture
def requests(monkeypatch):
    """Those of each pass."""
    seen, run_pass = [], passes.run_pass

    def note(ground, owners, request):
        seen.append(request)
        return run_pass(ground, owners, request)

    monkeypatch.setattr(passes, "run_pass", note)
    return seen


def test_a_level_takes_one_pass_unless_it_passes_the_budget(requests, monkeypatch):
    X, y = problem(2000)
    forest = gs.RandomForestRegressor(6, max_depth=4, max_bins=64, random_state=0)
    expected = check(forest, X, y)
    assert [len(request.nodes) for request in requests][:3] == [6, 12, 24]
    assert len(requests) == 5
    monkeypatch.setenv("GPUSELECT_MEMORY", "256KB")
    assert_same_model(forest.fit(cut(X), y), expected)
    assert len(requests) > 15
    assert max(16 * request.views.n_cells for request in requests[5:]) < 2**16


def small_models():
    yield gs.RandomForestClassifier(2, max_depth=3, categorical_features=[4], random_state=0), 3
    yield gs.ExtraTreesRegressor(1, max_depth=2, random_state=0), 0
    yield gs.HistGradientBoostingClassifier(max_iter=2, max_depth=2, min_samples_leaf=2), 3
    yield gs.AdaBoostClassifier(n_estimators=2, early_stopping=True, random_state=0), 2
    yield gs.AdaBoostRegressor(gs.DecisionTreeRegressor(max_depth=1), n_estimators=2), 0


def check_small(estimator, n_classes, **options):
    X, y = problem(50, n_classes)
    X[:, 4] = np.arange(50) % 4
    return check(estimator.set_params(random_state=0), X, y, None, 3, 0, 2, **options)


@pytest.mark.parametrize(("estimator", "n_classes"), list(small_models()))
def test_partitions_on_a_gpu(estimator, n_classes, gpu_backend, monkeypatch):
    monkeypatch.setattr(outlines, "SAMPLE_ROWS", 30)
    assert check_small(estimator, n_classes, put="cuda").device_ == gpu_backend.device.name


@pytest.fixture
def launches(emulated_gpu):
    for estimator, n_classes in list(small_models())[:3:2]:
        check_small(estimator, n_classes, put="cuda")
    names = {kernel.__name__ for kernel, _ in emulated_gpu.launches}
    assert names == {
        "_find_bins",
        "list_rows",
        "route_rows",
        "survey_rows",
        "sum_rows",
        "_find_slopes",
        "_fix_slopes",
    }
    return emulated_gpu.launches


@pytest.mark.parametrize(
    ("estimator", "n_classes"), list(small_models())[:4:2] + list(small_models())[3:4]
)
def test_a_cluster_gives_the_same_trees(estimator, n_classes, client):  # noqa: F811
    assert dask.base.get_scheduler() == client.get
    check_small(estimator, n_classes)


def test_a_worker_that_dies_during_a_fit_changes_nothing(client, monkeypatch):  # noqa: F811
    run_pass, killed = passes.run_pass, []

    def kill_once(ground, owners, request):
        if len(request.nodes) > 2 and not killed:
            killed.append(max(client.has_what().items(), key=lambda item: len(item[1]))[0])
            with suppress(OSError):
                client.run(os._exit, 1, workers=killed)
        return run_pass(ground, owners, request)

    monkeypatch.setattr(passes, "run_pass", kill_once)
    check(gs.RandomForestRegressor(1, max_depth=4, random_state=0), *problem(300))
    assert killed[0] not in client.has_what()


@pytest.fixture
def mapped(tmp_path):
    def save(X):
        np.save(tmp_path / "X.npy", X)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    return save


@pytest.mark.parametrize(
    "estimator",
    [
        gs.RandomForestClassifier(3, max_depth=5),
        gs.HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=4),
        gs.AdaBoostClassifier(n_estimators=3),
    ],
)
def test_a_map_streams_when_a_fit_in_memory_would_not_fit(estimator, mapped, monkeypatch):
    X, y = problem(16_000, 2)
    expected = clone(estimator.set_params(random_state=0)).fit(X, y)
    monkeypatch.setenv("GPUSELECT_MEMORY", "1.5MB")
    with pytest.raises(MemoryError):
        estimator.fit(X, y)
    assert_same_model(estimator.fit(mapped(X), y), expected)
    assert np.array_equal(estimator.predict_proba(mapped(X)), expected.predict_proba(X))


def test_a_streamed_forest_stays_under_the_budget(mapped, monkeypatch):
    X = mapped(
        np.random.default_rng(0).integers(0, 200, (20_000, 30), np.uint8)
    )  # 4.6 MB as floats
    forest, y = gs.RandomForestClassifier(2, max_depth=3, n_jobs=1), X[:, 0] > 99
    forest.fit(cut(X[:99]), y[:99])  # so that nothing is compiled below
    monkeypatch.setenv("GPUSELECT_MEMORY", "4MB")
    tracemalloc.start()
    try:
        forest.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def test_a_streamed_search_has_its_out_of_bag_rows(mapped, monkeypatch):
    X, y = problem(2000)
    forest = gs.RandomForestRegressor(30, oob_score=True, random_state=0)
    expected = gs.GridSearchCV(forest, {"max_depth": [1, 2]}, cv="oob").fit(X, y)
    monkeypatch.setenv("GPUSELECT_MEMORY", "900KB")
    found = clone(expected).fit(mapped(X), y)
    assert_same_scores(found, expected)
    predictions = (search.best_estimator_.oob_prediction_ for search in (found, expected))
    assert np.array_equal(*predictions)


def test_host_rows_stream_through_a_gpu_that_is_too_small(gpu_backend, monkeypatch):
    X, y = problem(300, 2)
    tree = gs.DecisionTreeClassifier(max_depth=2, max_bins=8, random_state=0)
    expected = clone(tree).fit(X, y)
    monkeypatch.setenv("GPUSELECT_MEMORY", "128KB")
    assert_same_model(tree.set_params(device="cuda").fit(X, y), expected)
    assert tree.device_ == gpu_backend.device.name


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (gs.BaggingRegressor(gs.Ridge()), "Ridge"),
        (gs.AdaBoostRegressor(gs.Ridge()), "Ridge"),
        (gs.HistGradientBoostingRegressor(early_stopping=True, scoring="r2"), "scoring='r2'"),
        (gs.RandomForestRegressor(1, max_depth=1, oob_score=max), "oob_score"),
    ],
)
def test_what_cannot_work_is_refused_by_name(estimator, named):
    X, y = problem(50)
    with pytest.raises(gs.NotSupportedError, match=named):
        estimator.fit(cut(np.nan_to_num(X)), y)
