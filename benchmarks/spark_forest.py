"""A forest on a Dask cluster beside Spark MLlib's, on the same two cores.

    python -m benchmarks.spark_forest [--rows 1000000] [--bins 32] [--without-spark]

Each side has its rows in memory, and has fitted a small forest, before its clock starts. The two
run one after the other. It needs the dask and spark extras, and Java.
"""

import argparse
import os
import pickle
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import dask.array as da
import pandas as pd
from distributed import Client, LocalCluster, wait

import gpuselect as gs
from benchmarks.data import two_classes
from benchmarks.measure import time_once
from gpuselect.backend.memory import format_bytes
from gpuselect.trees.spread import levels, passes

TREES, DEPTH, CORES, TARGET = 50, 10, 2, 5
TEST_ROWS = 50_000


class Level(NamedTuple):
    n_nodes: int
    sent: list[int]
    """The bytes of each pass's request."""
    returned: list[int]
    """The bytes of each pass's summed histograms, which no partition's exceed."""


@contextmanager
def counting_traffic():
    """Yields a list that gains a `Level` for each level that is grown."""
    found, search, run_pass, route = [], levels._Level.search, passes.run_pass, levels._routes

    def count_level(level):
        found.append(Level(level.starts[-1], [], []))
        return search(level)

    def count_pass(ground, owners, request):
        sums = run_pass(ground, owners, request)
        found[-1].sent.append(len(pickle.dumps(request)))
        found[-1].returned.append(sum(array.nbytes for array in sums))
        return sums

    def count_routes(*arguments):
        routes = route(*arguments)
        found[-1].sent[-1] += len(pickle.dumps(routes))
        return routes

    with (
        patch.object(levels._Level, "search", count_level),
        patch.object(passes, "run_pass", count_pass),
        patch.object(levels, "_routes", count_routes),
    ):
        yield found


def ours(X, y, X_test, y_test, bins):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=CORES, **options) as cluster, Client(cluster) as client:
        with warnings.catch_warnings(action="ignore"):  # that the rows make a large graph
            rows = client.persist([da.from_array(a, -(-len(y) // CORES)) for a in (X, y)])
        wait(rows)
        forest = gs.RandomForestClassifier(2, max_depth=2, max_bins=bins, random_state=0)
        forest.set_params(device="cpu").fit(*rows).set_params(n_estimators=TREES, max_depth=DEPTH)
        with counting_traffic() as traffic:
            seconds, _ = time_once(lambda: forest.fit(*rows))
    return seconds, forest.score(X_test, y_test), traffic


def spark(X, y, X_test, y_test, bins):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.ml.classification import RandomForestClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master(f"local[{CORES}]").config(map=settings)
    with builder.getOrCreate() as session, tempfile.TemporaryDirectory() as folder:
        session.sparkContext.setLogLevel("ERROR")

        def cached(name, X, y):
            path, columns = Path(folder) / name, [f"x{i}" for i in range(X.shape[1])]
            pd.DataFrame(X, columns=columns).assign(label=y.astype(float)).to_parquet(path)
            table = session.read.parquet(str(path)).repartition(CORES)
            table = VectorAssembler(inputCols=columns, outputCol="features").transform(table)
            table = table.select("features", "label").cache()
            table.count()
            return table

        train, test = cached("train", X, y), cached("test", X_test, y_test)
        forest = RandomForestClassifier(maxBins=bins, featureSubsetStrategy="sqrt", seed=0)
        forest.setNumTrees(2).setMaxDepth(2).fit(train)
        forest.setNumTrees(TREES).setMaxDepth(DEPTH)
        seconds, model = time_once(lambda: forest.fit(train))
        return seconds, model.transform(test).where("prediction = label").count() / len(y_test)


def print_traffic(traffic):
    print("| Level | Nodes | Passes | Sent to each worker | Returned by each partition |")
    print("| --- | --- | --- | --- | --- |")
    for depth, (n_nodes, sent, returned) in enumerate(traffic):
        sizes = " | ".join(format_bytes(sum(sizes)) for sizes in (sent, returned))
        print(f"| {depth} | {n_nodes:,} | {len(sent)} | {sizes} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--bins", type=int, default=32, help="Spark's default is 32")
    parser.add_argument("--without-spark", action="store_true")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # the workers and Java inherit it
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    problem = *two_classes(arguments.rows, TEST_ROWS), arguments.bins
    print(f"{arguments.rows:,} rows, {TREES} trees of depth {DEPTH}, {arguments.bins} bins\n")
    seconds, accuracy, traffic = ours(*problem)
    print_traffic(traffic)
    print(f"\ngpuselect on Dask: {seconds:.1f} s, accuracy {accuracy:.4f}", flush=True)
    if not arguments.without_spark:
        theirs, accuracy = spark(*problem)
        print(f"Spark MLlib: {theirs:.1f} s, accuracy {accuracy:.4f}")
        print(f"{theirs / seconds:.1f}x faster; the target is {TARGET}x")


if __name__ == "__main__":
    main()
