"""Searches and fits that run short of memory, or share their process or their machine."""

import errno
import gc
import multiprocessing
import os
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import cycle, islice

import joblib
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuselect as gs
from gpuselect.backend import cpu_jit, gpu, placement, threads
from gpuselect.backend.convergence import withheld_convergence
from gpuselect.ensemble.gradient.family import GradientFamily
from gpuselect.linear.logistic.family import LogisticFamily
from gpuselect.search.batch_scoring import BatchScoring
from gpuselect.trees import growing
from tests.samples import split_scores

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4))
y = (X[:, 0] + rng.normal(size=200) > 0).astype(int)


class OutOfMemoryError(MemoryError):
    """As CuPy's is."""


def run_out(monkeypatch, owner, name, is_too_much):
    """Returns whether each call was refused."""
    real, refusals = getattr(owner, name), []

    def limited(*arguments):
        refusals.append(is_too_much(*arguments))
        if refusals[-1]:
            raise OutOfMemoryError
        return real(*arguments)

    monkeypatch.setattr(owner, name, limited)
    return refusals


def count_trees(_resources, _training, plantings):
    return sum(len(planting.keys) for planting in plantings)


FOREST = gs.RandomForestClassifier(8, random_state=0)


class TestOutOfMemory:
    @pytest.mark.parametrize(
        ("estimator", "grid", "place"),
        [
            (FOREST, {"max_features": [1, 2]}, (growing, "grow", lambda *a: count_trees(*a) > 2)),
            (
                make_pipeline(StandardScaler(), FOREST),
                {"randomforestclassifier__max_depth": [1, 2]},
                (growing, "grow", lambda *a: count_trees(*a) > 2),
            ),
            (
                gs.HistGradientBoostingClassifier(max_iter=3),
                {"learning_rate": [0.1, 0.3]},
                (GradientFamily, "_finish", lambda _, runs: len(runs) > 2),
            ),
            (
                gs.LogisticRegression(tol=1e-10),
                {"C": [0.1, 1]},
                (LogisticFamily, "_follow", lambda _, trainings, *rest: len(trainings) > 2),
            ),
        ],
        ids=["forest", "pipeline", "boosting", "logistic"],
    )
    def test_the_batch_is_halved(self, monkeypatch, estimator, grid, place):
        def search():
            splits = ms.KFold(4).split(X)  # which cannot be asked for again
            options = {"cv": splits, "scoring": "neg_log_loss", "n_jobs": 1}
            return gs.GridSearchCV(estimator, grid, **options).fit(X, y)

        expected, refusals = search(), run_out(monkeypatch, *place)
        monkeypatch.setenv("GPUSELECT_MEMORY", "1GB")
        found = search()
        assert any(refusals)
        assert_allclose(split_scores(found), split_scores(expected), rtol=1e-9)
        assert_allclose(found.predict_proba(X), expected.predict_proba(X), rtol=1e-9)

    def test_what_was_scored_is_not_fitted_again(self, monkeypatch, backend):
        def scores():
            grid = {"fit_intercept": [True, False]}
            return split_scores(gs.GridSearchCV(gs.Ridge(), grid, cv=3).fit(backend.put(X), y))

        expected = scores()
        refusals = run_out(monkeypatch, BatchScoring, "record", lambda *_: len(refusals) == 4)
        assert_allclose(scores(), expected, rtol=1e-9)
        assert len(refusals) == 6 + 1

    def test_it_gives_up_in_the_end(self, monkeypatch):
        run_out(monkeypatch, growing, "grow", lambda *_: True)
        with pytest.raises(OutOfMemoryError):
            gs.cross_val_score(FOREST, X, y)

    def test_a_splitter_that_runs_out_loses_no_split_silently(self):
        def splits():
            yield next(ms.KFold().split(X))
            raise MemoryError

        with pytest.raises(MemoryError):
            gs.cross_val_score(gs.Ridge(), X, y, cv=splits())


WIDE = rng.normal(size=(200, 200))


def fit_each_family(_=None):
    models = [
        gs.RandomForestClassifier(40, max_features=100, max_depth=2, random_state=0),
        gs.HistGradientBoostingClassifier(max_iter=3),
        gs.GridSearchCV(gs.Lasso(), {"alpha": [0.05, 0.1]}, cv=2),
    ]
    return np.array([model.fit(WIDE, y).predict(WIDE) for model in models])


def count_threads_used(_):
    started = set()
    threading.setprofile(lambda *_: started.add(threading.get_ident()))
    try:
        return fit_each_family(), len(started)
    finally:
        threading.setprofile(None)


class TestSharing:
    def test_threads_share_the_cores(self, monkeypatch):
        expected, counts, run = fit_each_family(), [], threads._unless_halted

        def counting(*arguments):
            counts.append(sum(t.name.startswith("gpuselect") for t in threading.enumerate()))
            return run(*arguments)

        monkeypatch.setattr(threads, "_unless_halted", counting)
        monkeypatch.setattr(threads, "_count_cores", lambda: 2)
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        with ThreadPoolExecutor(4) as pool:
            for found in pool.map(fit_each_family, range(4)):
                assert_allclose(found, expected, rtol=1e-9)
        assert max(counts) == 2

    def test_threads_leave_warnings_as_they_were(self):
        entered = threading.Event(), threading.Event()

        def fit(rank):
            with withheld_convergence() as withheld:
                entered[rank].set()
                first.result() if rank else entered[1].wait()  # the first in is the first out
                gs.LogisticRegression(max_iter=1).fit(X, y)
            return len(withheld)

        with ThreadPoolExecutor(2) as pool:
            first = pool.submit(fit, 0)
            entered[0].wait()
            assert (pool.submit(fit, 1).result(), first.result()) == (1, 1)
        with pytest.raises(ConvergenceWarning):
            gs.LogisticRegression(max_iter=1).fit(X, y)

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
    @pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
    def test_after_a_fork_while_another_thread_works(self):
        expected, is_working = fit_each_family(), threading.Event()

        def work():
            with threads.borrowed_threads(2), threads.serial_blas(), cpu_jit._linking:
                is_working.set()
                threading.Event().wait(0.2)

        with ThreadPoolExecutor(1) as other:
            other.submit(work)
            is_working.wait()
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert_allclose(pool.apply_async(fit_each_family).get(120), expected, rtol=1e-9)

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
    @pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
    @pytest.mark.parametrize("kind", ["processes", "threading"])
    def test_joblib_workers_start_no_threads(self, monkeypatch, kind):
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        kind = multiprocessing.get_context("fork") if kind == "processes" else kind
        expected = fit_each_family()
        found = joblib.Parallel(2, kind)(map(joblib.delayed(count_threads_used), range(2)))
        for predictions, n_threads in found:
            assert_allclose(predictions, expected, rtol=1e-9)
            assert n_threads == 0


KERNEL = """
import numpy as np
from gpuselect.backend.cpu_jit import cpu_kernel

def _double(values):
    for i in range(len(values)):
        values[i] *= 2

def doubled(dtype):
    values = np.arange(3, dtype=dtype)
    cpu_kernel(_double)(values)
    return values.tolist()
"""


class TestCompiling:
    """A small kernel stands for them all. Each import of it is as a new process's."""

    @pytest.fixture
    def doubled(self, tmp_path, monkeypatch):
        (tmp_path / "kernel.py").write_text(KERNEL)
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
        monkeypatch.syspath_prepend(tmp_path)

        def in_a_new_import(dtype):
            sys.modules.pop("kernel", None)
            return import_module("kernel").doubled(dtype)

        yield in_a_new_import
        sys.modules.pop("kernel", None)

    def test_with_no_folder_that_can_be_written(self, doubled, tmp_path, monkeypatch):
        (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even root
        for variable in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
        assert doubled(int) == [0, 2, 4]

    def test_checked_code_is_cached_apart(self, doubled, tmp_path, monkeypatch):
        for is_checked in False, True:
            monkeypatch.setattr(numba.config, "BOUNDSCHECK", is_checked)
            assert doubled(int) == [0, 2, 4]
        assert len(list(tmp_path.glob("__pycache__/*.nbc"))) == 2

    def test_with_a_full_disk(self, doubled, monkeypatch):
        def full(*_):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "replace", full)
        assert doubled(int) == [0, 2, 4]

    def test_code_that_a_race_left_under_other_types_is_not_run(self, doubled, tmp_path):
        assert doubled(int) == doubled(float)
        first, second = tmp_path.glob("__pycache__/*.nbc")
        first.write_bytes(second.read_bytes())
        assert doubled(int) == doubled(float) == [0, 2, 4]
        assert first.read_bytes() != second.read_bytes(), "the cache is mended"

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
    @pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
    def test_two_processes_for_the_first_time_together(self, doubled):
        context = multiprocessing.get_context("fork")
        gate = context.Barrier(2)

        def compile_both(*dtypes):
            gate.wait()
            assert list(map(doubled, dtypes)) == [[0, 2, 4]] * 2

        orders = (int, float), (float, int)
        children = [context.Process(target=compile_both, args=order) for order in orders]
        for child in children:
            child.start()
        for child in children:
            child.join()
        assert [child.exitcode for child in children] == [0, 0]
        assert doubled(int) == doubled(float) == [0, 2, 4]


def test_cupy_with_no_gpu(monkeypatch):
    pytest.importorskip("cupy")
    with suppress(gs.DeviceError):
        gpu.open_gpu(None)
        pytest.skip("there is a GPU")
    monkeypatch.setattr(placement, "_SECONDS_WORTH_A_GPU", -1)
    assert gs.GridSearchCV(gs.Ridge(), {}).fit(X, y).plan_.device == "cpu"
    for device in ("cuda", "cuda:all", ["cuda:0", "cuda:1"]):
        with pytest.raises(gs.DeviceError, match=r"CuPy cannot use a GPU: .*\w"):
            gs.GridSearchCV(gs.Ridge(), {}, device=device).fit(X, y)


@contextmanager
def traced():
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


class TestGrowth:
    def test_ten_thousand_candidates_stay_within_a_small_budget(self, monkeypatch):
        monkeypatch.setenv("GPUSELECT_MEMORY", "32MB")
        grid, rows = {"alpha": np.geomspace(1e-3, 1e3, 10_000)}, np.arange(2000) % 200
        search = gs.GridSearchCV(gs.Ridge(), grid, cv=2, scoring="neg_mean_absolute_error")
        with traced():
            search.fit(X[rows], y[rows])  # all the predictions for one split would be 80 MB
            assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
        assert np.isfinite(split_scores(search)).sum() == 20_000

    def test_memory_is_flat_over_200_searches(self):
        """In a new process, since the threads of other tests' clusters allocate too."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            growth = pool.submit(growth_over_200_searches).result()
        assert growth < 40 * X.nbytes  # Python's own caches fill up


def growth_over_200_searches():
    searches = cycle(
        [
            (gs.Ridge(), {"alpha": [1, 2]}),
            (gs.Lasso(), {"alpha": [0.1, 0.2]}),
            (gs.RandomForestClassifier(2), {"max_depth": [1, 2]}),
            (gs.HistGradientBoostingClassifier(), {"max_iter": [1, 2]}),
        ]
    )

    def held_after(n_searches):
        for estimator, grid in islice(searches, n_searches):
            gs.GridSearchCV(estimator, grid, cv=2, refit=False).fit(X.copy(), y)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(4)
    with traced():
        before = held_after(20)
        return held_after(176) - before
