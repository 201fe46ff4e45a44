"""Rows in parts: on Dask's threads, on a cluster, and streamed."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import DaskParts, StreamedParts, each, gather, keep, over
from gpuselect.backend.resources import Resources
from tests.clusters import client, cluster_client  # noqa: F401

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

X = np.arange(120.0).reshape(40, 3)
CHUNKS = (7, 0, 1, 20, 0, 5, 7), (2, 1)


@pytest.fixture(params=["threads", "cluster", "unknown", "frame", "streamed"])
def parts(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setenv("GPUSELECT_MEMORY", "2KB")  # so that some kept values spill
        return StreamedParts.of(X, Resources(CPU, 1, 32), row_bytes=1)
    if request.param == "cluster":
        request.getfixturevalue("client")
    if request.param == "frame":
        frame = dd.from_pandas(pd.DataFrame(np.vstack([X - 200, X])), npartitions=10)
        return each(np.asarray, DaskParts.of(frame[frame[0] >= 0]))
    array = da.from_array(X, CHUNKS)
    return DaskParts.of(array[array[:, 0] >= 0] if request.param == "unknown" else array)


def test_each_part_knows_its_rows(parts):
    assert len(parts) == 5
    assert all(gather(lambda b, at: (b == X[at : at + len(b)]).all(), parts, parts.offsets))


def test_kept_values_are_summed_and_joined(parts):
    doubled = keep(lambda block, factor: (block * factor, len(block)), parts, 2)
    total, n_rows = over(lambda pair: (pair[0].sum(axis=0), pair[1]), doubled)
    assert (total.tolist(), n_rows) == ((2 * X.sum(axis=0)).tolist(), 40)
    assert np.array_equal(np.asarray(each(lambda pair: pair[0], doubled).as_array(X[:0])), 2 * X)


def test_parts_are_merged_in_one_order(parts):
    assert parts.listed("abcde").reduce(lambda one, other: f"({one}{other})") == "(((ab)(cd))e)"


def test_other_arrays_are_cut_at_the_same_rows(parts):
    y = X[:, 0]
    others = [y, pd.Series(y)]
    if isinstance(parts, DaskParts):
        others += [da.from_array(y, 9), dd.from_pandas(pd.Series(y), npartitions=3)]
    for other in others:
        assert all(gather(lambda b, own: np.array_equal(b[:, 0], own), parts, parts.align(other)))
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        parts.align(y[1:])


def test_a_kept_value_outlives_its_worker(client):  # noqa: F811
    kept = keep(np.square, keep(np.negative, DaskParts.of(da.from_array(X, CHUNKS))))
    assert over(np.sum, kept) == (X**2).sum()
    holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
    with suppress(OSError):
        client.run(lambda: __import__("os")._exit(1), workers=[holder])
    assert over(np.sum, kept) == (X**2).sum()


def test_a_gpus_values_are_kept_on_the_host(emulated_gpu):
    parts = StreamedParts.of(X, Resources(emulated_gpu, 1, 32), row_bytes=1)
    joined = keep(emulated_gpu.put, parts).as_array(emulated_gpu.put(X[:0]))
    assert np.array_equal(emulated_gpu.to_host(joined), X)
