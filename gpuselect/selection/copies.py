"""Rows that repeat another's values."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuselect.backend.random import draw_keys
from gpuselect.backend.types import HostArray

_LEAST_NATURAL_COPIES = 5


def find_copies(columns: Iterable[HostArray]) -> HostArray:
    """For each row, the first that has the same values."""
    return _first_with_key(sum(_keys(column, place) for place, column in enumerate(columns)))


def find_sparse_copies(matrix: Any) -> HostArray:
    running = np.concatenate([[0], np.cumsum(_keys(matrix.data, matrix.indices))])
    return _first_with_key(np.diff(running[matrix.indptr]))


def _keys(values: HostArray, places: Any) -> HostArray:
    """64 bits for each value, equal for 0 and -0 and for every NaN."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    return draw_keys(draw_keys(bits, 0), places)


def _first_with_key(keys: Any) -> HostArray:
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return first[places]


def are_natural(copies: HostArray, columns: Iterable[HostArray]) -> bool:
    """Whether the columns have so few values that rows are bound to repeat, many times over.

    New rows will then repeat them too, and keeping equal rows together would test only on
    combinations that the model has never met.
    """
    n_rows = len(copies)
    if n_rows < _LEAST_NATURAL_COPIES * len(np.unique(copies)):
        return False
    shares = (np.unique(column, return_counts=True)[1] / n_rows for column in columns)
    return bool(n_rows * np.prod([np.sum(share**2) for share in shares]) >= 1)
