"""A stopped search resumes with the same result, and a file of anything else is left alone."""

import errno
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

import gpuselect as gs
from gpuselect.search import checkpoint
from gpuselect.search.fingerprint import digest
from tests.samples import split_scores

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
y = (X[:, 0] + rng.normal(size=90) > 0).astype(int)
calls = {"made": 0, "allowed": np.inf}


def counted(model, X, y):
    if calls["made"] == calls["allowed"]:
        raise KeyboardInterrupt
    calls["made"] += 1
    return float(np.mean(model.predict_proba(X)[:, 1] * y))


def fit_counting(search, allowed=np.inf):
    calls.update(made=0, allowed=allowed)
    search.fit(X, y)
    return calls["made"]


SEARCHES = {
    "forest": (gs.RandomForestClassifier(4), {"max_features": [1, 2], "max_depth": [2, 4]}),
    "boosting": (
        gs.HistGradientBoostingClassifier(max_features=0.5),
        {"max_iter": [2, 4], "learning_rate": [0.1, 0.3]},
    ),
    "logistic": (gs.LogisticRegression(), {"C": [0.1, 1], "fit_intercept": [True, False]}),
    "pipeline": (
        Pipeline([("map", RBFSampler(n_components=5)), ("last", gs.RandomForestClassifier(3))]),
        {"map__gamma": [0.1, 1], "last": [gs.RandomForestClassifier(3), ExtraTreeClassifier()]},
    ),
    "loop": (ExtraTreeClassifier(), {"max_depth": [2, 3, 4, 5]}),
}


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("cv", [ms.KFold(3, shuffle=True), gs.Bootstrap(3)], ids=["folds", "draws"])
def test_a_stopped_search_with_no_seeds_resumes(tmp_path, name, cv):
    def search(file):
        return gs.GridSearchCV(*SEARCHES[name], cv=cv, scoring=counted, checkpoint=tmp_path / file)

    with pytest.raises(KeyboardInterrupt):
        fit_counting(search("stopped"), 0)
    shutil.copy(tmp_path / "stopped", tmp_path / "whole")  # the same seed, and no scores
    whole, resumed = search("whole"), search("stopped")
    assert fit_counting(whole) == 12
    with pytest.raises(KeyboardInterrupt):
        fit_counting(resumed, 6)
    assert fit_counting(resumed) == 6 == resumed.plan_.n_resumed
    tolerance = 1e-4 if name == "logistic" else 0
    assert_allclose(split_scores(resumed), split_scores(whole), atol=tolerance, rtol=0)
    assert_allclose(resumed.predict_proba(X), whole.predict_proba(X), atol=tolerance, rtol=0)
    assert resumed.cv_results_["params"] == list(ms.ParameterGrid(SEARCHES[name][1]))
    assert fit_counting(resumed) == 0
    assert cv.random_state is None


KILLED = """
import os, signal, sys
from tests.test_checkpoints import *
checkpoint._SHARE_OF_TIME = 1
write, n_writes = np.savez, 0
def savez(file, *arrays, **more):
    global n_writes
    write(file, *arrays, **more)
    if (n_writes := n_writes + 1) == 5:
        file.truncate(100)
        os.kill(os.getpid(), signal.SIGKILL)
np.savez = savez
np.random.seed(1)
random_search(sys.argv[1]).fit(X, y)
"""


def random_search(path):
    grid = {"min_samples_leaf": stats.randint(1, 20), "max_features": stats.uniform(0.3, 0.7)}
    cv = ms.ShuffleSplit(3, test_size=0.3)
    forest = gs.RandomForestClassifier(3)
    return gs.RandomizedSearchCV(forest, grid, n_iter=4, cv=cv, scoring=counted, checkpoint=path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_search_that_is_killed_while_it_writes_resumes(tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "killed"], check=False)
    assert killed.returncode == -signal.SIGKILL
    resumed, whole = random_search(tmp_path / "killed"), random_search(tmp_path / "whole")
    assert 0 < fit_counting(resumed) < 12
    np.random.seed(1)  # noqa: NPY002
    assert fit_counting(whole) == 12
    assert resumed.cv_results_["params"] == whole.cv_results_["params"]
    assert_array_equal(split_scores(resumed), split_scores(whole))
    assert_array_equal(resumed.predict_proba(X), whole.predict_proba(X))


def ridge_search(path, data=X, target=y, fit=None, **changes):
    params = {"estimator": gs.RidgeClassifier(), "param_grid": {"alpha": [1, 100]}, "cv": 3}
    return gs.GridSearchCV(**params | changes, checkpoint=path).fit(data, target, **fit or {})


def test_a_checkpoint_changes_no_result_and_keeps_failures(tmp_path):
    def fit(path):
        cv = ms.KFold(3, shuffle=True, random_state=np.random.RandomState(0))
        pairs = ([0, 1, 2], [3, 4]), *cv.split(X)
        with pytest.warns((FitFailedWarning, UserWarning)) as caught:
            search = ridge_search(
                path,
                estimator=gs.LogisticRegression(),
                target=np.r_[0, 0, 0, y[3:]],
                param_grid={"C": [-1, 1, 2]},
                cv=iter(pairs),
                error_score=0,
                scoring=["accuracy", "neg_log_loss"],
                refit="accuracy",
                return_train_score=True,
            )
        scores = {k: v for k, v in search.cv_results_.items() if k.startswith("split")}
        return scores, [str(warning.message) for warning in caught]

    (expected, warned), *others = fit(None), fit(tmp_path / "file"), fit(tmp_path / "file")
    assert "6 fits failed" in warned[0]
    for scores, messages in others:
        assert messages == warned
        assert_allclose([scores[k] for k in expected], list(expected.values()), atol=1e-4)


def one_changed(array):
    array = array.copy()
    array.flat[-1] = 1 - array.flat[-1]
    return array


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": one_changed(X)}, "X"),
        ({"target": one_changed(y)}, "y"),
        ({"fit": {"sample_weight": 1 + y}}, "sample_weight"),
        ({"fit": {"groups": np.arange(90) % 5}, "cv": ms.GroupKFold(3)}, "groups"),
        ({"cv": ms.KFold(3, shuffle=True)}, "splits"),
        ({"cv": 4}, "splits"),
        ({"scoring": "roc_auc"}, "scoring"),
        ({"estimator": gs.RidgeClassifier(fit_intercept=False)}, "estimator"),
        ({"param_grid": {"alpha": [1, 101]}}, "grid"),
        ({"return_train_score": True}, "return_train_score"),
    ],
)
def test_another_searchs_checkpoint_is_refused(tmp_path, changes, cause):
    ridge_search(tmp_path / "file")
    before = (tmp_path / "file").read_bytes()
    with pytest.raises(ValueError, match=f"another search, which differs in its {cause}"):
        ridge_search(tmp_path / "file", **changes)
    assert (tmp_path / "file").read_bytes() == before


def test_how_a_search_runs_is_not_part_of_it(tmp_path):
    ridge_search(tmp_path / "file")
    again = ridge_search(
        tmp_path / "file",
        np.asfortranarray(X),
        y.astype(np.int32),
        n_jobs=1,
        refit=False,
        estimator=gs.RidgeClassifier(device="cpu"),
        param_grid={"alpha": np.array([1, 100])},
    )
    assert again.plan_.n_resumed == 6


def test_fingerprints_tell_apart_what_differs():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")

    def above(level):
        return lambda model, X, y: level

    def values():
        words = pd.Series(["a", None, "b"])
        return [
            *(above(1), above(2), lambda model, X, y: 1),
            *(make_scorer(fbeta_score, beta=1), make_scorer(fbeta_score, beta=2), np.log, np.exp),
            *(X, X.astype(np.float32), X.reshape(4, -1), sparse.csr_array(X), sparse.csr_array(-X)),
            *(pd.DataFrame({"a": words}), pd.DataFrame({"b": words}), words, words[::-1]),
            *(pd.DataFrame({"a": words.astype("category")}), pl.DataFrame({"a": [1, 2, None]})),
            *(pd.DataFrame(X), pd.DataFrame(-X), ["a", "b"], ["ab", ""], 1, 1.0, True),
            *(make_pipeline(StandardScaler(with_std=flag), gs.Ridge()) for flag in (True, False)),
            *(gs.Ridge(np.r_[np.ones(900), k, np.ones(900)]) for k in (1, 2)),
            *(np.random.RandomState(0), np.random.RandomState(1), ms.KFold(3), ms.KFold(4)),
        ]

    digests = list(map(digest, values()))
    assert len(set(digests)) == len(digests)
    assert digests == list(map(digest, values()))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was run",)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "file.npz"
    ridge_search(path)
    whole = path.read_bytes()
    np.savez(path, header=np.array([Trap()]))
    flipped = bytearray(whole)
    flipped[whole.index(b"<f8") + 130] ^= 1
    for content in (b"a,b\n", pickle.dumps(Trap()), path.read_bytes(), whole[:-50], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a checkpoint, or is damaged"):
            ridge_search(path)
        assert path.read_bytes() == content
    header = json.dumps({"format": checkpoint.FORMAT, "version": checkpoint.VERSION + 1})
    np.savez(path, header=np.frombuffer(header.encode(), np.uint8))
    with pytest.raises(ValueError, match="Upgrade gpuselect"):
        ridge_search(path)
    with pytest.raises(OSError, match="folder"):
        ridge_search(tmp_path / "missing" / "file")
    with pytest.raises(OSError, match="folder"):
        ridge_search(tmp_path)


def test_a_full_disk_costs_neither_the_search_nor_the_old_file(tmp_path, monkeypatch):
    search = random_search(tmp_path / "file")
    with pytest.raises(KeyboardInterrupt):
        fit_counting(search, 5)
    before = (tmp_path / "file").read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(UserWarning, match="keeps its last state") as caught:
        assert 0 < fit_counting(search) < 12
    assert len(caught) == 1
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("outer", [ms.cross_val_score, gs.cross_val_score])
def test_each_fold_of_a_nested_search_has_its_own_file(tmp_path, outer):
    search = random_search(tmp_path / "file")
    calls.update(made=0, allowed=np.inf)
    scores = outer(search, X, y, cv=2, scoring="accuracy", n_jobs=1)
    assert (len(list(tmp_path.iterdir())), calls["made"]) == (2, 24)
    assert_array_equal(outer(search, X, y, cv=2, scoring="accuracy", n_jobs=1), scores)
    assert calls["made"] == 24
    assert fit_counting(search) == 12
    assert fit_counting(clone(search)) == 0


def saved_search(path, seed=None):
    """Its data and splits depend on no library's random numbers."""
    pd = pytest.importorskip("pandas")
    rows = np.arange(60)
    table = pd.DataFrame({"a": rows * 7 % 11 / 4, "b": rows * 5 % 13})
    pipeline = make_pipeline(
        StandardScaler(with_mean=False), gs.RandomForestClassifier(5, random_state=seed)
    )
    search = gs.GridSearchCV(
        pipeline,
        {"randomforestclassifier__max_features": [1, 2]},
        cv=ms.KFold(3),
        scoring=make_scorer(fbeta_score, beta=2, pos_label="yes"),
        checkpoint=path,
    )
    return search.fit(
        table,
        np.where(rows % 3 == 0, "yes", "no"),
        randomforestclassifier__sample_weight=1.0 + rows % 2,
    )


def test_version_1_resumes(tmp_path):
    """The file has the first three of six scores, and must never be written again."""
    saved = Path(__file__).parent / "saved" / "checkpoint-1.npz"
    search = saved_search(shutil.copy(saved, tmp_path))
    assert search.plan_.n_resumed == 3
    seed = search.best_estimator_[-1].random_state
    assert_array_equal(split_scores(search), split_scores(saved_search(None, seed)))
