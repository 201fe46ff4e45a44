"""Categories as ranks among those that a training set holds. Any other is a missing value."""

import numpy as np

from gpuselect.backend.coding import Coding
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.rules import MOST_CATEGORIES

Known = dict[int, HostArray]
"""For each categorical column, its sorted values or codes."""


def find_known(device: Device, X: Array, rows: HostArray, coding: Coding) -> Known:
    known = {}
    for index in coding:
        values = device.xp.unique_values(device.take_rows(X[:, index], rows))
        known[index] = np.sort(device.to_host(values[~device.xp.isnan(values)])).astype(np.float64)
    return _within_limit(known, coding)


def merge_known(one: Known, other: Known, coding: Coding) -> Known:
    return _within_limit({index: np.union1d(one[index], other[index]) for index in coding}, coding)


def _within_limit(known: Known, coding: Coding) -> Known:
    for index, column in coding.items():
        if (size := len(known[index])) > MOST_CATEGORIES and not column.is_ordered:
            raise ValueError(
                f"The column {column.name!r} has {size:,} categories, and trees take at "
                f"most {MOST_CATEGORIES} that have no order. Merge the rare ones, or leave it out."
            )
    return known


def as_ranks(device: Device, X: Array, known: Known) -> Array:
    xp = device.xp
    X = xp.asarray(X, copy=True) if known else X
    for index, values in known.items():
        column, padded = xp.astype(X[:, index], xp.float64), device.put(np.append(values, np.inf))
        ranks = xp.minimum(xp.searchsorted(padded, column), device.put(len(values)))
        X[:, index] = xp.where(xp.take(padded, ranks) == column, xp.astype(ranks, X.dtype), np.nan)
    return X
