"""Memory maps, and host data larger than the GPU, pass through in chunks with the same result."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import max_error
from sklearn.model_selection import GroupKFold, ShuffleSplit

import gpuselect as gs
from gpuselect.backend.streaming import Streamed
from gpuselect.learner import read_dataset

BUDGET = 2**20
_rng = np.random.default_rng(0)
X = _rng.integers(-50, 50, size=(4000, 40)).astype(np.float64)  # 1.2 times the budget
Y = X @ _rng.normal(size=40) / 100 + _rng.normal(size=4000)
LABELS = np.where(Y > 0, "yes", "no")
SEARCHES = [
    (gs.Ridge(), {"alpha": [1, 1e6]}, Y),
    (gs.Lasso(tol=1e-10), {"alpha": [8, 12]}, Y),
    (gs.RidgeClassifier(), {"alpha": [1, 1e6]}, LABELS),
    (gs.LogisticRegression(tol=1e-10), {"C": [1e-5, 1]}, LABELS),
]


def mapped(path, array):
    np.save(path / "X.npy", array)
    return np.load(path / "X.npy", mmap_mode="r")


@pytest.fixture
def limit(monkeypatch):
    return lambda size=BUDGET: monkeypatch.setenv("GPUSELECT_MEMORY", str(size))


@pytest.mark.parametrize(("model", "grid", "y"), SEARCHES, ids=lambda v: type(v).__name__)
def test_a_search_of_a_large_map_equals_the_one_in_memory(backend, tmp_path, limit, model, grid, y):
    wanted = gs.GridSearchCV(model, grid, cv=3).fit(X, y)
    limit()
    large = mapped(tmp_path, X.astype(np.int16))
    found = clone(wanted).set_params(device=backend.device.name).fit(large, y)
    assert found.plan_.device == backend.device.name
    assert_allclose(found.cv_results_["mean_test_score"], wanted.cv_results_["mean_test_score"])
    assert_allclose(found.best_estimator_.coef_, wanted.best_estimator_.coef_, atol=1e-9)
    assert found.score(large, y) == pytest.approx(wanted.score(X, y))


def test_a_gpu_is_never_given_more_than_the_budget(emulated_gpu, monkeypatch, limit):
    sizes, put = [], emulated_gpu.put
    monkeypatch.setattr(
        emulated_gpu,
        "put",
        lambda array, dtype=None: sizes.append(np.size(array)) or put(array, dtype),
    )
    limit()
    model = gs.Ridge(device="cuda").fit(X, Y)
    assert 0 < 8 * max(sizes) <= BUDGET / 4
    assert_allclose(model.coef_, gs.Ridge().fit(X, Y).coef_)


@pytest.mark.parametrize(
    "cv", [ShuffleSplit(2, random_state=0), GroupKFold(2), gs.Bootstrap(2, random_state=0)]
)
def test_any_splitter_and_any_scorer_work(tmp_path, limit, cv):
    scoring = {
        "batched": "r2",
        "named": "neg_median_absolute_error",
        "own": lambda model, X, y: max_error(y, model.predict(X)) + X.max(),
    }
    groups = np.arange(4000) % 7 if isinstance(cv, GroupKFold) else None
    wanted = gs.cross_validate(gs.Ridge(), X, Y, cv=cv, scoring=scoring, groups=groups)
    limit()
    large = mapped(tmp_path, X)
    found = gs.cross_validate(gs.Ridge(), large, Y, cv=cv, scoring=scoring, groups=groups)
    for name in scoring:
        assert_allclose(found[f"test_{name}"], wanted[f"test_{name}"])


@pytest.mark.parametrize("model", [gs.RidgeCV(), gs.LassoCV(alphas=3, cv=2)])
def test_models_that_tune_themselves_stream_too(tmp_path, limit, model):
    wanted = clone(model).fit(X, Y)
    limit()
    assert_allclose(clone(model).fit(mapped(tmp_path, X), Y).coef_, wanted.coef_, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_peak_stays_under_the_budget(tmp_path, limit, dtype):
    rng = np.random.default_rng(1)
    large = mapped(tmp_path, rng.integers(0, 200, (30_000, 100), np.uint8).astype(dtype))
    y, budget = large[:, 0] + rng.normal(size=30_000), 8 * 2**20  # X is 23 MB as float64
    scoring = ["r2", "neg_median_absolute_error"]
    search = gs.GridSearchCV(
        gs.Ridge(), {"alpha": [1, 10]}, cv=2, scoring=scoring, refit="r2", return_train_score=True
    )
    limit(budget)
    tracemalloc.start()
    try:
        predicted = search.fit(large, y).predict(large)
        gs.LogisticRegression(C=1e-4).fit(large, y > 100).predict_proba(large)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < budget
    assert np.std(predicted - y) < 1.01


def test_a_small_map_is_read_as_any_array_is(tmp_path, limit):
    assert not isinstance(read_dataset(gs.Ridge(), mapped(tmp_path, X), Y, None).X, Streamed)
    limit()
    assert isinstance(read_dataset(gs.Ridge(), mapped(tmp_path, X), Y, None).X, Streamed)


def test_the_last_chunk_is_checked_too(tmp_path, limit):
    spoilt = X.copy()
    spoilt[-1, -1] = np.nan
    limit()
    with pytest.raises(ValueError, match="Input X contains NaN"):
        gs.Ridge().fit(mapped(tmp_path, spoilt), Y)
