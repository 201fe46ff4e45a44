"""Input past a limit of size is refused by name, before it has taken memory or time."""

import numpy as np
import psutil
import pytest
from scipy import sparse, stats
from sklearn.model_selection import LeavePOut

import gpuselect as gs

resource = pytest.importorskip("resource")

X = np.random.default_rng(0).normal(size=(200, 3))
y, HUGE, WIDE = X[:, 0], 10**12, range(1, 10**5)
TALL, PAIRS = np.arange(800_000.0)[:, None], np.arange(800_000) // 2
GRID = {"alpha": WIDE, "tol": WIDE, "max_iter": WIDE, "random_state": WIDE}

JOBS = {
    "99,996,000,059,999,600,001 candidates": lambda: gs.GridSearchCV(gs.Lasso(), GRID).fit(X, y),
    "1,000,000,000,000 candidates": lambda: gs.RandomizedSearchCV(
        gs.Ridge(), {"alpha": stats.uniform()}, n_iter=HUGE
    ).fit(X, y),
    "22,451,004,309,013,280 splits": lambda: gs.cross_val_score(gs.Ridge(), X, y, cv=LeavePOut(10)),
    "1,000,000,000,000 splits": lambda: gs.bootstrap_score(gs.Ridge(), X, y, n_resamples=HUGE),
    "000 resamples": lambda: gs.bootstrap_metric(y > 0, y, "roc_auc", n_resamples=HUGE),
    "000 members": lambda: gs.BaggingRegressor(gs.Ridge(), HUGE).fit(X, y),
    "000 trees": lambda: gs.RandomForestRegressor(HUGE).fit(X, y),
    "400,000 classes": lambda: gs.LogisticRegression().fit(TALL, PAIRS),
    "400,000 classes on": lambda: gs.RidgeClassifier().fit(TALL, PAIRS),
    "dense copy": lambda: gs.RandomForestRegressor().fit(sparse.eye(800_000), PAIRS),
}


@pytest.fixture
def capped():
    """A job that was not refused ends here, and not in the machine's swap."""
    process = psutil.Process()
    caps = {
        resource.RLIMIT_AS: process.memory_info().vms + 2**30,
        resource.RLIMIT_CPU: int(sum(process.cpu_times()[:2])) + 60,
    }
    before = {limit: resource.getrlimit(limit) for limit in caps}
    for limit, cap in caps.items():
        resource.setrlimit(limit, (cap, before[limit][1]))
    yield
    for limit, values in before.items():
        resource.setrlimit(limit, values)


@pytest.mark.parametrize("cause", JOBS)
def test_it_is_refused_under_a_cap_on_memory_and_time(capped, cause):
    with pytest.raises(MemoryError, match=f"{cause}.* needs about"):
        JOBS[cause]()
