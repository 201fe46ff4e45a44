"""Search ridge penalties over data four times the memory of a Dask cluster's workers.

The rows are drawn afresh for each pass and never held. With --traffic it instead counts the passes
of each linear model, and the bytes that each partition is sent and returns.
"""

import argparse
import pickle
from time import perf_counter

import cloudpickle
import dask
import dask.array as da
import numpy as np
import psutil
from dask.utils import format_bytes, parse_bytes
from distributed import Client, LocalCluster

import gpuselect

N_FEATURES = 50
ALPHAS = np.logspace(-2, 6, 20)


def make_rows(n_rows, partition_rows):
    rng, coef = da.random.default_rng(0), np.linspace(-1, 1, N_FEATURES)
    X = rng.random((n_rows, N_FEATURES), chunks=(partition_rows, N_FEATURES))
    signal = X.map_blocks(np.matmul, coef, drop_axis=1, meta=coef[:0])
    return X, signal + rng.normal(size=n_rows, chunks=partition_rows), coef


def peak_memory():
    """Of this process, in bytes, on Linux."""
    with open(f"/proc/{psutil.Process().pid}/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def search_beyond_memory(limit, partition_rows):
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(memory_limit=limit, **options) as cluster, Client(cluster) as client:
        X, y, coef = make_rows(4 * 2 * limit // (8 * N_FEATURES), partition_rows)
        workers, start = client.run(lambda: psutil.Process().pid), perf_counter()
        search = gpuselect.GridSearchCV(gpuselect.Ridge(), {"alpha": ALPHAS}).fit(X, y)
        seconds = perf_counter() - start
        print(f"X: {len(X):,} x {N_FEATURES}, {format_bytes(X.nbytes)}, {X.npartitions} partitions")
        print(f"two workers of {format_bytes(limit)} each; {seconds:.1f} s")
        print(f"no worker was restarted: {workers == client.run(lambda: psutil.Process().pid)}")
        print(f"largest worker: {format_bytes(max(client.run(peak_memory).values()))}")
        print(f"client: {format_bytes(peak_memory())}")
        print(f"R2 {search.best_score_:.4f}, alpha {search.best_params_['alpha']:.3g}")
        print(
            f"largest error of a coefficient: {abs(search.best_estimator_.coef_ - coef).max():.4f}"
        )


class Meter:
    """A Dask scheduler that weighs what a pass sends to one partition, and gets back."""

    def __init__(self):
        self.n_passes = self.sent = self.returned = 0

    def __call__(self, graph, keys, **options):
        graph = dict(graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph)
        results = dask.get(graph, keys)
        own = (task for key, task in graph.items() if "arguments-" in key or "listed-" in key[0])
        self.sent += sum(len(cloudpickle.dumps(task)) for task in own)
        self.returned += len(pickle.dumps(results))
        self.n_passes += any("read_" in key[0] or "survey" in key[0] for key in graph)
        return results


def count_traffic(partition_rows):
    X, y, _ = make_rows(partition_rows, partition_rows)
    penalties = {"alpha": ALPHAS}
    jobs = {
        "Ridge, fit": (gpuselect.Ridge(), y),
        "Ridge, search": (gpuselect.GridSearchCV(gpuselect.Ridge(), penalties), y),
        "Lasso, search": (gpuselect.GridSearchCV(gpuselect.Lasso(), {"alpha": ALPHAS / 1e4}), y),
        "RidgeClassifier, search": (
            gpuselect.GridSearchCV(gpuselect.RidgeClassifier(), penalties),
            y > 0,
        ),
        "LogisticRegression, fit": (gpuselect.LogisticRegression(), y > 0),
        "LogisticRegression, search": (
            gpuselect.GridSearchCV(gpuselect.LogisticRegression(), penalties),
            y > 0,
        ),
    }
    print(f"A partition of {len(X):,} x {N_FEATURES} ({format_bytes(X.nbytes)})")
    for name, (model, target) in jobs.items():
        with dask.config.set(scheduler=(meter := Meter())):
            model.fit(X, target)
        sent, returned = map(format_bytes, (meter.sent, meter.returned))
        print(f"{name:<28}{meter.n_passes:>4} passes{sent:>12} sent{returned:>12} returned")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=parse_bytes, default="512MiB", help="of each worker")
    parser.add_argument("--partition-rows", type=int, default=50_000)
    parser.add_argument("--traffic", action="store_true")
    arguments = parser.parse_args()
    if arguments.traffic:
        count_traffic(arguments.partition_rows)
    else:
        search_beyond_memory(arguments.limit, arguments.partition_rows)


if __name__ == "__main__":
    main()
