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
    find_bins(device, column[None, :], lows, device.put([lows.shape[0]]), bins[None, :])
    ends = device.put([-np.inf, np.inf])
    values = xp.concat([ends[:1], xp.astype(distinct, xp.float64)])
    return xp.take(values, xp.searchsorted(values, xp.concat([lows, ends[1:]])[1:]) - 1)


def find_bins(device: Device, block: Array, lows: Array, n_bins: Array, bins: Array) -> None:
    """Of `block`, which is (columns, rows). `lows` has the lowest value of each bin."""
    size = 1 if device.is_gpu else _ROWS_IN_FLIGHT
    n_flights, starts = -(-block.shape[1] // size), device.xp.cumulative_sum(n_bins) - n_bins
    arrays = block, lows, starts, n_bins, bins
    run_items(device, _find_bins, block.shape[0] * n_flights, block.shape[1], size, *arrays)


def _find_bins(
    n_rows: int, size: int, block: Array, lows: Array, starts: Array, n_bins: Array, bins: Array
) -> None:
    n_flights = (n_rows + size - 1) // size
    for item in range(first_item(), end_of_items(int64(len(block)) * n_flights)):
        column, first = item // n_flights, item % n_flights * size
        stop = first + min(n_rows - first, size)
        _search(block[column], first, stop, lows, starts[column], n_bins[column], bins[column])


def _search(
    values: Array, first: int, stop: int, lows: Array, start: int, n_bins: int, bins: Array
) -> None:
    """A CPU takes each step for many rows, so that none waits for its last read.

    The first step leaves a power of two, since the compiler makes a branch of any step but a shift.
    """
    n_bits = int64(0)
    while int64(2) << n_bits < n_bins:
        n_bits += 1
    upper = max(n_bins - (int64(1) << n_bits), int64(0))
    pivot = lows[start + upper] if upper > 0 else ANY_VALUE
    for row in range(first, stop):
        bins[uint64(row)] = uint16(upper * int64(pivot <= float64(values[uint64(row)])))
    for step in range(n_bits):
        bit = n_bits - 1 - step
        for row in range(first, stop):
            bin_ = int64(bins[uint64(row)])
            low = lows[uint64(start + bin_ + (int64(1) << bit))]
            bins[uint64(row)] = uint16(bin_ + (int64(low <= float64(values[uint64(row)])) << bit))
    for row in range(first, stop):
        if float64(values[uint64(row)]) == ANY_VALUE:
            bins[uint64(row)] = uint16(MISSING_BIN)
