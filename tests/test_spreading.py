"""Several GPUs, Dask and Spark give the local result, with the data sent once to each."""

import os
import shutil
import signal
import sys
import warnings
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gpuselect as gs
from gpuselect.search.units import Job
from tests.clusters import client, cluster_client  # noqa: F401
from tests.emulator import EmulatedGpu
from tests.samples import split_scores

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
y = (X[:, 0] + rng.normal(size=40) > 0).astype(int)

FOREST = gs.RandomForestClassifier(2), {"max_features": [1, 2], "max_depth": [1, 2]}
RIDGE = gs.RidgeClassifier(), {"alpha": [0.1, 10, 1000]}
SEARCHES = {
    "forest": (*FOREST, 3),
    "out of bag": (gs.RandomForestClassifier(25, max_depth=1), {"max_features": [1, 2]}, "oob"),
    "draws": (*RIDGE, gs.Bootstrap(4, random_state=0)),
    "logistic": (gs.LogisticRegression(tol=1e-9), {"C": [1, 9], "fit_intercept": [True, False]}, 3),
    "pipeline": (
        make_pipeline(StandardScaler(), gs.RidgeClassifier()),
        {"standardscaler__with_std": [True, False], "ridgeclassifier__alpha": [1, 99]},
        3,
    ),
    "loop": (DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2]}, 3),
}


def search(estimator, grid, cv, data=X, **more):
    np.random.seed(0)  # noqa: NPY002  (the forests have no seed, and must get the same one)
    more = {"scoring": "roc_auc", "return_train_score": True} | more
    return gs.GridSearchCV(estimator, grid, cv=cv, **more).fit(data, y)


def assert_same(spread, local):
    for part in ("test", "train"):
        assert_allclose(split_scores(spread, part), split_scores(local, part), rtol=1e-12)
    assert (spread.plan_.n_fits, spread.plan_.shared) == (local.plan_.n_fits, local.plan_.shared)
    assert_array_equal(spread.predict(X), local.predict(X))


class CountingGpu(EmulatedGpu):
    n_copies = 0

    def put(self, array, dtype=None):
        self.n_copies += isinstance(array, np.ndarray) and np.array_equal(array, X)
        return super().put(array, dtype)


@pytest.fixture
def gpus(monkeypatch):
    first, second = CountingGpu(0), CountingGpu(1)
    first.install(monkeypatch, second)
    return first, second


class TestSeveralGpus:
    @pytest.mark.parametrize("name", ["forest", "draws", "logistic", "pipeline"])
    def test_they_give_the_cpus_result(self, gpus, name):
        spread = search(*SEARCHES[name], device="cuda:all")
        assert spread.plan_.device == "cuda:0, cuda:1"
        assert [gpu.n_copies for gpu in gpus] == [name != "pipeline"] * 2
        assert_same(spread, search(*SEARCHES[name], device="cpu"))

    def test_data_on_one_of_them_is_copied_to_the_other(self, gpus):
        spread = search(*RIDGE, 4, gpus[1].put(X), device=["cuda:1", "cuda:0"])
        assert (spread.best_estimator_.device_, [g.n_copies for g in gpus]) == ("cuda:1", [1, 1])
        assert_same(spread, search(*RIDGE, 4, device="cpu"))

    def test_candidates_that_share_a_forest_stay_together(self, gpus, monkeypatch):
        units, run = [], Job.run
        monkeypatch.setattr(Job, "run", lambda job, unit: units.append(unit) or run(job, unit))
        search(*FOREST, 3, device="cuda:all", refit=False)
        assert sorted((u.splits[0].number, *u.candidates) for u in units) == [
            (split, first, first + 2) for split in range(3) for first in range(2)
        ]

    def test_cross_validation_and_nested_searches(self, gpus):
        inner = gs.GridSearchCV(*RIDGE, cv=2)
        results = gs.cross_validate(inner, X, y, cv=3, device="cuda:all", return_estimator=True)
        assert {one.plan_.device for one in results["estimator"]} == {"cuda:0", "cuda:1"}
        assert_allclose(results["test_score"], gs.cross_val_score(inner, X, y, cv=3, device="cpu"))
        predicted = gs.cross_val_predict(RIDGE[0], X, y, device="cuda:all")
        assert_array_equal(predicted, ms.cross_val_predict(RIDGE[0], X, y))

    def test_an_error_on_one_ends_the_search(self, gpus, monkeypatch):
        monkeypatch.setattr(gpus[1], "launch", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            search(*FOREST, 3, device="cuda:all")

    @pytest.mark.parametrize("device", [[], ["cuda:0", "cuda:0"], ["cpu", "cuda:0"], ["cuda:all"]])
    def test_other_lists_are_refused(self, device):
        with pytest.raises(ValueError, match="a list of different GPUs"):
            search(*RIDGE, 3, device=device)


class Rows:
    """X, which counts its arrivals."""

    def __init__(self, log):
        self.log, self.shape = log, X.shape

    def __array__(self, dtype=None, copy=None):
        return X

    def __len__(self):
        return len(X)

    def __getitem__(self, rows):
        return X[rows]

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.log, "a") as file:
            print(os.getpid(), file=file)


def dying_scorer(mark):
    """Kills the first worker that calls it. `mark` then exists."""

    def score(model, X, y):
        try:
            Path(mark).touch(exist_ok=False)
        except FileExistsError:
            return model.score(X, y)
        os.kill(os.getpid(), signal.SIGKILL)

    return score


@pytest.fixture(scope="module")
def spark():
    sql, joblibspark = pytest.importorskip("pyspark.sql"), pytest.importorskip("joblibspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        builder = sql.SparkSession.builder.master("local[2, 2]")  # two slots, two tries a task
        interrupt = signal.getsignal(signal.SIGINT)  # which Spark replaces
        with warnings.catch_warnings(action="ignore"):
            session = builder.config(map=settings).getOrCreate()
            joblibspark.register_spark()
        yield session
        session.stop()
        signal.signal(signal.SIGINT, interrupt)


@pytest.fixture(params=["dask", "spark"])
def on_cluster(request):
    """Runs a function under the backend."""
    is_dask = request.param == "dask"
    engine = request.getfixturevalue("client" if is_dask else "spark")

    def run(function, *arguments, **more):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblibspark|pyspark")
            warnings.filterwarnings("ignore", "`apply_async` is deprecated")  # joblib-spark's
            with joblib.parallel_config(request.param, **{"client": engine} if is_dask else {}):
                return function(*arguments, **more)

    run.name = "2 Dask workers" if is_dask else "2 Spark task slots"
    return run


class TestClusters:
    def test_they_give_the_local_result(self, on_cluster):
        names = SEARCHES if "Dask" in on_cluster.name else ["forest", "loop"]
        for name in names:
            spread = on_cluster(search, *SEARCHES[name])
            assert_same(spread, search(*SEARCHES[name]))
            assert f"on cpu, across {on_cluster.name}" in str(spread.plan_)

    def test_the_data_arrives_once_in_each_worker(self, on_cluster, tmp_path):
        on_cluster(search, *FOREST, 6, Rows(tmp_path / "log"))
        arrivals = Counter((tmp_path / "log").read_text().split())
        arrivals.pop(str(os.getpid()), None)
        assert list(arrivals.values()) == [1, 1]

    def test_failures_and_errors_come_back(self, on_cluster):
        splits = [(np.flatnonzero(y), np.arange(9)), *ms.KFold(2).split(X)]
        arguments = gs.LogisticRegression(), {"C": [1]}, splits
        with pytest.warns(FitFailedWarning, match="1 fits failed out of a total of 3"):
            on_cluster(search, *arguments, error_score=0)
        with pytest.raises(ValueError, match="only one class"):
            on_cluster(search, *arguments, error_score="raise")

    @pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
    def test_a_killed_worker_changes_nothing(self, on_cluster, tmp_path):
        scoring, file = dying_scorer(tmp_path / "mark"), tmp_path / "checkpoint"
        forest = gs.RandomForestClassifier(2, random_state=0), FOREST[1], 3
        spread = on_cluster(search, *forest, scoring=scoring, checkpoint=file)
        assert (tmp_path / "mark").exists()
        assert_same(spread, search(*forest, scoring=scoring))
        assert search(*forest, scoring=scoring, checkpoint=file).plan_.n_resumed == 12


def test_a_search_inside_a_dask_worker_stays_there(client):  # noqa: F811
    inner = gs.GridSearchCV(*RIDGE, cv=2)
    with joblib.parallel_config("dask", client=client):
        results = ms.cross_validate(inner, X, y, cv=3, return_estimator=True, n_jobs=-1)
    assert [one.plan_.cluster for one in results["estimator"]] == [None] * 3
    assert_allclose(results["test_score"], ms.cross_val_score(inner, X, y, cv=3))
