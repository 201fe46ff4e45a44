"""Each column of a training set as bins. Only the training rows shape them."""

from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.splits import as_slice
from gpuselect.trees.planting import Bins

SORT_BYTES_PER_VALUE = 48


class SortedColumns(NamedTuple):
    values: Array
    """Ascending, with missing values last: (columns, rows)."""
    rows: Array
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

    def bin_columns(chunk: slice) -> tuple[Array, Array]:
        block = _transposed(device, device.take_rows(X[:, chunk], index))
        columns, n_bins = _sort(device, block, mask, max_bins)
        edges = device.empty((int(xp.sum(n_bins)), 2), xp.float64)
        kernels = device.kernels("gpuselect.trees")
        kernels.assign_bins(device, columns, max_bins, by_column[chunk, :], edges)
        return edges, n_bins

    chunks = resources.chunks(n_features, SORT_BYTES_PER_VALUE * len(rows), on_cpu=2**24)
    edges, n_bins = (
        xp.concat(part) for part in zip(*resources.map(bin_columns, chunks), strict=True)
    )
    for chunk in resources.chunks(len(rows), 2 * n_features, on_cpu=2**19):
        by_row[chunk, :] = by_column[:, chunk].T
    return Bins(by_column, by_row, edges, xp.cumulative_sum(n_bins) - n_bins)


def _transposed(device: Device, block: Array) -> Array:
    result = device.empty(block.shape[::-1], block.dtype)
    result[...] = block.T
    return result


def _sort(
    device: Device, block: Array, counted: Array | None, max_bins: int
) -> tuple[SortedColumns, Array]:
    """The sorted columns, and the number of bins of each."""
    xp = device.xp
    missing = xp.isnan(block) if counted is None else xp.isnan(block) | ~counted
    if xp.any(missing):  # input has no infinities, and NumPy's fast sort gives up on NaN
        block = xp.where(missing, device.put(np.inf, block.dtype), block)
    rows = xp.argsort(block, axis=1, stable=False)
    offsets = device.arange(block.shape[0])[:, None] * block.shape[1]
    flat = xp.take(xp.reshape(block, (-1,)), xp.reshape(rows + offsets, (-1,)))
    values = xp.astype(xp.reshape(flat, block.shape), xp.float64, copy=False)
    is_new = xp.isfinite(values)
    n_values = xp.count_nonzero(is_new, axis=1)
    is_new[:, 1:] &= values[:, 1:] != values[:, :-1]
    n_distinct = xp.count_nonzero(is_new, axis=1)
    n_bins = xp.minimum(n_distinct, device.put(max_bins, n_distinct.dtype))
    first_edge = xp.cumulative_sum(n_bins) - n_bins
    return SortedColumns(values, rows, is_new, n_values, n_distinct, first_edge), n_bins
