"""The bins of a large training set, from a sample of its rows and an outline of each column.

Both can be merged from partitions, so rows get the same bins wherever they are held.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.itemwise import end_of_items, first_item, run_items
from gpuselect.backend.types import Array, HostArray, float64, int64, uint16, uint64
from gpuselect.resampling.subsamples import uniforms
from gpuselect.trees.rules import ANY_VALUE, MISSING_BIN

SAMPLE_ROWS = 2**18
_ROWS_IN_FLIGHT = 256


def sampled_ranks(n_rows: int) -> HostArray:
    """All the rows, or one at random from each of `SAMPLE_ROWS` runs of them."""
    if n_rows <= SAMPLE_ROWS:
        return np.arange(n_rows)
    bounds = np.arange(SAMPLE_ROWS + 1) * n_rows // SAMPLE_ROWS
    return np.asarray(bounds[:-1] + (uniforms(0, SAMPLE_ROWS) * np.diff(bounds)).astype(np.int64))


class Outline(NamedTuple):
    """What a sample might miss: all of a column's values if each can have a bin, or its tails."""

    values: Array
    is_whole: bool


def distinct_values(xp: Any, column: Array) -> Array:
    """Rising. Infinity marks a value that is missing or has no weight, and is left out."""
    values = xp.sort(column, stable=False)
    is_new = xp.isfinite(values)
    is_new[1:] &= values[1:] != values[:-1]
    return values[is_new]


def outline_of(xp: Any, distinct: Array, max_bins: int, is_whole: bool = True) -> Outline:
    if is_whole and distinct.shape[0] <= max_bins:
        return Outline(distinct, True)
    tail = (max_bins >> 5) + 1
    return Outline(xp.concat([distinct[:tail], distinct[-tail:]]), False)


def merge_outlines(one: Outline, other: Outline, max_bins: int) -> Outline:
    values = np.union1d(one.values, other.values)
    return outline_of(np, values, max_bins, one.is_whole and other.is_whole)


def with_outlines(device: Device, sample: Array, outlines: list[Outline]) -> Array:
    """The values that shape the bins. `sample` is (columns, rows), and so is the result."""
    longest = max(outline.values.shape[0] for outline in outlines)
    extras = device.full((len(outlines), longest), np.inf, sample.dtype)
    for column, (values, _) in enumerate(outlines):
        extras[column, : values.shape[0]] = values
    return device.xp.concat([sample, extras], axis=1)


def apply_bins(device: Device, column: Array, distinct: Array, lows: Array, bins: Array) -> Array:
    """Fill `bins`, given the lowest value of each. Returns the highest that the column has."""
    xp = device.xp
    n_bits = lows.shape[0].bit_length()
    padded = xp.concat([lows, device.full(2**n_bits - lows.shape[0], np.inf, xp.float64)])
    run_items(device, _find_bins, column.shape[0], column, padded, n_bits, bins)
    values = xp.concat([device.full(1, -np.inf, xp.float64), xp.astype(distinct, xp.float64)])
    return xp.take(values, xp.searchsorted(values, padded[1 : lows.shape[0] + 1]) - 1)


def _find_bins(column: Array, lows: Array, n_bits: int, bins: Array) -> None:
    """A CPU takes each step of the search for many rows, so that none waits for its last read."""
    end = end_of_items(len(column))
    for first in range(first_item(), end, int64(_ROWS_IN_FLIGHT)):
        stop = first + min(end - first, int64(_ROWS_IN_FLIGHT))
        for row in range(first, stop):
            bins[uint64(row)] = uint16(0)
        for step in range(n_bits):
            bit = n_bits - 1 - step
            for row in range(first, stop):
                bin_ = int64(bins[uint64(row)])
                is_above = int64(
                    lows[uint64(bin_ + (int64(1) << bit))] <= float64(column[uint64(row)])
                )
                bins[uint64(row)] = uint16(bin_ + (is_above << bit))
        for row in range(first, stop):
            if float64(column[uint64(row)]) == ANY_VALUE:
                bins[uint64(row)] = uint16(MISSING_BIN)
