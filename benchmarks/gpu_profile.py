"""Where a GPU's time goes, and what share of the card's limits the main kernels reach."""

import time
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import numpy as np

import gpuselect
from benchmarks import data
from benchmarks.measure import time_once
from gpuselect.backend.resources import open_resources
from gpuselect.learner import read_dataset
from gpuselect.linear.moments import block_moments
from gpuselect.linear.rows import Table

# A row's number and bin in both passes, and its mass and amount in the second.
_SEARCH_BYTES_PER_ROW = 2 * (8 + 2) + 16
_WALK_BYTES_PER_STEP = 8 + 8 + 4


def warm_seconds(device, run):
    return min(time_once(run, device.synchronize)[0] for _ in range(3))


@contextmanager
def kernel_seconds(device):
    seconds, launch = Counter(), device.launch

    def timed_launch(kernel, *arguments):
        device.synchronize()
        start = time.perf_counter()
        launch(kernel, *arguments)
        device.synchronize()
        seconds[kernel.__name__] += time.perf_counter() - start

    with mock.patch.object(device, "launch", timed_launch):
        yield seconds


def profile(device, n_rows=1_000_000, n_trees=100, n_features=256):
    xp = device.xp
    square = device.full((16 * n_features, 16 * n_features), 1.0, xp.float64)
    bandwidth = 2 * 8 * square.size / warm_seconds(device, lambda: square + 1.0)
    rate = 2 * square.shape[0] ** 3 / warm_seconds(device, lambda: square @ square)
    print(
        f"the card: {bandwidth / 1e9:.0f} GB/s in an addition, {rate / 1e12:.1f} TFLOP/s in float64"
    )

    X, y, _, _ = data.two_classes(n_rows)
    X, forest = device.put(X), gpuselect.RandomForestClassifier(n_trees, max_depth=16)
    forest.fit(X, y).predict(X)
    with kernel_seconds(device) as seconds:
        whole, _ = time_once(lambda: forest.fit(X, y).predict(X), device.synchronize)
    print(f"forest fit and predict: {whole:.3f} s, of which kernels {seconds.total():.3f} s")
    for name, spent in seconds.most_common():
        print(f"  {name:<22}{spent:8.4f} s")
    trees = [tree.tree_ for tree in forest.estimators_]
    visits = sum(tree.n_node_samples[tree.children_left >= 0].sum() for tree in trees)
    searching = seconds["search_large_nodes"] + seconds["search_small_nodes"]
    moved = visits * forest.estimators_[0].max_features_ * _SEARCH_BYTES_PER_ROW
    print(f"the split search reaches {moved / searching / bandwidth:.0%} of that bandwidth")
    steps = visits / sum(tree.n_node_samples[0] for tree in trees) * n_trees * n_rows
    moved = steps * _WALK_BYTES_PER_STEP
    print(f"the walk reaches {moved / seconds['_find_leaves'] / bandwidth:.0%} of it")

    X, y = data.linear(n_rows, n_features)
    with open_resources(device, None) as resources:
        table = Table(read_dataset(gpuselect.Ridge(), device.put(X), y, None), resources)
        spent = warm_seconds(
            device, lambda: block_moments(table, np.array_split(np.arange(n_rows), 10), 10)
        )
    print(
        f"the pass of moments reaches {2 * n_rows * n_features**2 / spent / rate:.0%} of that rate"
    )
