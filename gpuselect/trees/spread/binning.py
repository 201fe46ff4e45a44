"""Bins for rows in partitions: one pass samples the columns, and another bins each partition."""

from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from gpuselect.backend.coding import Coding
from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import Parts, keep, over
from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.placement import device_of
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.trees import outlines
from gpuselect.trees.binning import as_columns, lowest_values
from gpuselect.trees.categories import Known, as_ranks, find_known, merge_known
from gpuselect.trees.fold import Binned, category_bins
from gpuselect.trees.planting import Bins

_SAMPLE_BYTES_PER_VALUE = 16


class _Sample(NamedTuple):
    values: HostArray
    """(columns, rows)"""
    outlines: list[outlines.Outline]
    """Empty if every row is sampled."""


def bin_parts(
    X: Parts,
    counted: Column | None,
    sampled: Column,
    n_counted: int,
    max_bins: int,
    data: Dataset,
    known: Known | None,
    budget: int,
) -> Binned:
    coding, n_features = data.coding, data.X.shape[1]
    if coding and not known:
        known = over(_find_known, X, counted, coding, merge=partial(merge_known, coding=coding))
    known, is_large = known or {}, n_counted > outlines.SAMPLE_ROWS
    width = max(budget // (_SAMPLE_BYTES_PER_VALUE * min(n_counted, outlines.SAMPLE_ROWS)), 1)
    lows: list[HostArray] = []
    for first in range(0, n_features, width):
        columns = slice(first, min(first + width, n_features))
        inputs = X, counted, known, columns, sampled, max_bins if is_large else None
        values, extras = over(_sample, *inputs, merge=partial(_merge, max_bins=max_bins))
        values = outlines.with_outlines(CPU, values, extras) if is_large else values
        lows += [lowest_values(CPU, column[None], max_bins)[0] for column in values]
    unordered = [index for index, column in coding.items() if not column.is_ordered]
    both = keep(_bin, X, counted, known, unordered, lows)
    edges = np.column_stack([np.concatenate(lows), over(itemgetter(1), both, merge=np.maximum)])
    first_edge = np.cumsum([0, *map(len, lows[:-1])])
    return Binned(Bins(None, keep(itemgetter(0), both), edges, first_edge), known)


def bin_counts(binned: Binned, coding: Coding) -> HostArray:
    """Of each column, without the bin of missing values."""
    edges, first_edge = binned.bins[2:]
    counts = np.diff(np.cumsum([0, *np.isfinite(edges[:, 0])])[[*first_edge, len(edges)]])
    for index, column in coding.items():
        counts[index] = counts[index] if column.is_ordered else len(binned.known[index])
    return counts


def _find_known(X: Array, counted: HostArray | None, coding: Coding) -> Known:
    rows = np.arange(X.shape[0]) if counted is None else np.flatnonzero(counted)
    with device_of(X).activate():
        return find_known(device_of(X), X, rows, coding)


def _sample(
    X: Array,
    counted: HostArray | None,
    known: Known,
    columns: slice,
    sampled: HostArray,
    max_bins: int | None,
) -> _Sample:
    device, extras = device_of(X), []
    with device.activate():
        xp, mask = device.xp, None if counted is None else device.put(counted)
        block = as_columns(device, as_ranks(device, X, known)[:, columns], mask)
        for i in range(block.shape[0]) if max_bins else ():
            distinct = outlines.distinct_values(xp, block[i, :])
            values, is_whole = outlines.outline_of(xp, distinct, max_bins or 0)
            extras.append(outlines.Outline(device.to_host(values), is_whole))
        return _Sample(device.to_host(xp.take(block, device.put(sampled), axis=1)), extras)


def _merge(one: _Sample, other: _Sample, max_bins: int) -> _Sample:
    pairs = zip(one.outlines, other.outlines, strict=True)
    merged = [outlines.merge_outlines(*pair, max_bins) for pair in pairs]
    return _Sample(np.hstack([one.values, other.values]), merged)


def _bin(
    X: Array, counted: HostArray | None, known: Known, unordered: list[int], lows: list[HostArray]
) -> tuple[Array, HostArray]:
    """The rows' bins, and the highest value that they have in or below each bin."""
    device, highs = device_of(X), []
    with device.activate():
        xp, X = device.xp, as_ranks(device, X, known)
        mask = None if counted is None else device.put(counted)
        bins, own = device.empty(X.shape, xp.uint16), device.empty(X.shape[0], xp.uint16)
        for i, low in enumerate(lows):
            column = as_columns(device, X[:, i : i + 1], mask)[0, :]
            distinct = outlines.distinct_values(xp, column)
            highs.append(outlines.apply_bins(device, column, distinct, device.put(low), own))
            bins[:, i] = category_bins(device, X[:, i]) if i in unordered else own
        return bins, device.to_host(xp.concat(highs))
