"""Linear models of partitions, on a real cluster of two worker processes."""

import os
import pickle
import signal
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

import gpuselect as gs
from tests.clusters import client, cluster_client  # noqa: F401
from tests.partitioned import assert_same_scores, cut, da

pytestmark = pytest.mark.usefixtures("client")

_rng = np.random.default_rng(0)
X = _rng.normal(size=(300, 3))
Y = X @ [1, 2, 3] + _rng.normal(size=300)
WEIGHTS = _rng.random(300)
SHUFFLED = StratifiedKFold(2, shuffle=True, random_state=0)
LOGISTIC = gs.GridSearchCV(
    gs.LogisticRegression(tol=1e-8), {"C": [0.1, 1]}, cv=SHUFFLED, scoring="neg_log_loss"
)


def test_a_search_of_a_merged_frame_equals_the_local_one():
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    table = pd.DataFrame(X, columns=list("abc")).assign(key=np.arange(300))
    targets = pd.DataFrame({"key": np.arange(300), "y": Y, "weight": WEIGHTS})
    frame = dd.from_pandas(table, npartitions=3).merge(dd.from_pandas(targets, npartitions=2))
    frame = frame.persist()
    scoring = ["r2", "neg_mean_absolute_error"]
    search = gs.GridSearchCV(gs.Ridge(), {"alpha": [1, 100]}, scoring=scoring, refit="r2")
    found, wanted = (
        clone(search).fit(rows[list("abc")], rows["y"], sample_weight=rows["weight"])
        for rows in (frame, frame.compute())
    )
    assert_same_scores(found, wanted)
    predicted = found.predict(frame[list("abc")]).compute()
    assert_allclose(predicted, wanted.predict(frame.compute()[list("abc")]))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_worker_killed_in_the_middle_changes_nothing(tmp_path):
    reads, mark = tmp_path / "reads", tmp_path / "killed"

    def read(block):
        with reads.open("ab", buffering=0) as log:
            log.write(b".")
        if reads.stat().st_size > 20 and not mark.exists():  # some Newton steps have been taken
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    found = clone(LOGISTIC).fit(cut(X).map_blocks(read, meta=X[:0]), Y > 0)
    assert mark.exists()
    wanted = clone(LOGISTIC).fit(X, Y > 0)
    assert_same_scores(found, wanted, 1e-6)
    assert_allclose(found.best_estimator_.coef_, wanted.best_estimator_.coef_, 1e-6)


def test_no_row_reaches_the_client(client, monkeypatch):  # noqa: F811
    def only_on_a_worker(block, here=os.getpid()):  # noqa: B008
        assert os.getpid() != here
        return block

    received, gather = [], type(client).gather

    def weighing_gather(*arguments, **options):
        results = gather(*arguments, **options)
        received.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(type(client), "gather", weighing_gather)
    rows = da.random.default_rng(0).normal(size=(40_000, 3), chunks=(20_000, 3))
    rows = rows.map_blocks(only_on_a_worker, meta=X[:0])
    y, weights = (rows[:, 0] > rows[:, 1]).rechunk(15_000), rows[:, 2] ** 2
    options = {"scoring": ["roc_auc", "f1"], "refit": "f1", "cv": SHUFFLED}
    search = gs.GridSearchCV(gs.RidgeClassifier(), {"alpha": [1, 10]}, **options)
    assert search.fit(rows, y, sample_weight=weights).score(rows, y) > 0.99
    assert 0 < sum(received) < 40_000 / 4  # a byte for each row would be four times as much
