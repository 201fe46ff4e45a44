"""Each column of a training set as bins. Only the training rows shape them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.splits import as_slice
from gpuselect.trees import outlines
from gpuselect.trees.planting import Bins

SORT_BYTES_PER_VALUE = 48


class SortedColumns(NamedTuple):
    values: Array
    """Ascending, with missing values last: (columns, rows)."""
    is_new: Array
    """Whether a value differs from the one before it."""
    n_values: Array
    n_distinct: Array
    first_edge: Array


def bin_rows(
    resources: Resources, X: Array, rows: HostArray, counted: HostArray | None, max_bins: int
) -> Bins:
    """Bin `X[rows]`. Rows that are not `counted` have no weight, and shape no bin."""
    device, xp = resources.device, resources.xp
    index, n_features = as_slice(rows), X.shape[1]
    by_column = device.empty((n_features, len(rows)), xp.uint16)
    by_row = device.empty((len(rows), n_features), xp.uint16)
    mask = None if counted is None else device.put(counted)
    seen = np.arange(len(rows)) if counted is None else np.flatnonzero(counted)
    is_large = len(seen) > outlines.SAMPLE_ROWS
    sample = device.put(seen[outlines.sampled_ranks(len(seen))]) if is_large else None

    def bin_columns(chunk: slice) -> tuple[Array, Array]:
        block = as_columns(device, device.take_rows(X[:, chunk], index), mask)
        if sample is None:
            return _bin_exactly(device, block, max_bins, by_column[chunk, :])
        return _bin_by_sample(device, block, sample, max_bins, by_column[chunk, :])

    chunks = resources.chunks(n_features, SORT_BYTES_PER_VALUE * len(rows), on_cpu=2**24)
    edges, n_bins = (
        xp.concat(part) for part in zip(*resources.map(bin_columns, chunks), strict=True)
    )
    for chunk in resources.chunks(len(rows), 2 * n_features, on_cpu=2**19):
        by_row[chunk, :] = by_column[:, chunk].T
    return Bins(by_column, by_row, edges, xp.cumulative_sum(n_bins) - n_bins)


def as_columns(device: Device, X: Array, counted: Array | None) -> Array:
    """`X` transposed, with infinity where a value is missing or its row is not `counted`."""
    xp, block = device.xp, device.empty(X.shape[::-1], X.dtype)
    block[...] = X.T
    missing = xp.isnan(block) if counted is None else xp.isnan(block) | ~counted
    if xp.any(missing):  # input has no infinities, and NumPy's fast sort gives up on NaN
        block = xp.where(missing, device.put(np.inf, block.dtype), block)
    return block


def _bin_exactly(device: Device, block: Array, max_bins: int, bins: Array) -> tuple[Array, Array]:
    """Fill `bins`. Returns the edges, and the number of bins of each column."""
    edges, n_bins = _find_edges(device, block, max_bins)
    outlines.find_bins(device, block, device.xp.asarray(edges[:, 0], copy=True), n_bins, bins)
    return edges, n_bins


def _find_edges(device: Device, block: Array, max_bins: int) -> tuple[Array, Array]:
    """Sorting the values and searching for each is several times quicker than `argsort`."""
    columns, n_bins = _describe(device, device.xp.sort(block, axis=1, stable=False), max_bins)
    edges = device.full((int(device.xp.sum(n_bins)), 2), np.inf, device.xp.float64)
    device.kernels("gpuselect.trees").mark_edges(device, columns, max_bins, edges)
    return edges, n_bins


def _bin_by_sample(
    device: Device, block: Array, sample: Array, max_bins: int, bins: Array
) -> tuple[Array, Array]:
    xp = device.xp
    distinct = [outlines.distinct_values(xp, block[i, :]) for i in range(block.shape[0])]
    extras = [outlines.outline_of(xp, values, max_bins) for values in distinct]
    shaping = outlines.with_outlines(device, xp.take(block, sample, axis=1), extras)
    lows = lowest_values(device, shaping, max_bins)
    highs = [
        outlines.apply_bins(device, block[i, :], values, lows[i], bins[i, :])
        for i, values in enumerate(distinct)
    ]
    edges = xp.stack([xp.concat(lows), xp.concat(highs)], axis=1)
    return edges, device.put([low.shape[0] for low in lows])


def lowest_values(device: Device, block: Array, max_bins: int) -> list[Array]:
    """Of each bin of each column. Those after the last that is used have infinity."""
    xp = device.xp
    edges, n_bins = _find_edges(device, block, max_bins)
    lows, ends = xp.asarray(edges[:, 0], copy=True), np.cumsum([0, *device.to_host(n_bins)])
    return [
        lows[first:stop] if stop > first else lows[:0] for first, stop in pairwise(ends.tolist())
    ]


def _describe(device: Device, values: Array, max_bins: int) -> tuple[SortedColumns, Array]:
    """The sorted columns, and the number of bins of each."""
    xp = device.xp
    values = xp.astype(values, xp.float64, copy=False)
    is_new = xp.isfinite(values)
    n_values = xp.count_nonzero(is_new, axis=1)
    is_new[:, 1:] &= values[:, 1:] != values[:, :-1]
    n_distinct = xp.count_nonzero(is_new, axis=1)
    n_bins = xp.minimum(n_distinct, device.put(max_bins, n_distinct.dtype))
    first_edge = xp.cumulative_sum(n_bins) - n_bins
    return SortedColumns(values, is_new, n_values, n_distinct, first_edge), n_bins
