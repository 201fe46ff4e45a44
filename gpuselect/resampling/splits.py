"""A splitter's splits, checked and taken one at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.inputs import on_host
from gpuselect.backend.types import Array, HostArray


class Split(NamedTuple):
    number: int
    train: HostArray
    test: HostArray

    @property
    def is_plain_fit(self) -> bool:
        """Only `all_rows` has no test rows, and it is always the only split."""
        return len(self.test) == 0


class Draw(Split):
    """A bootstrap sample, whose test rows are those that it left out."""

    counts: Array
    """How often it holds each row, on the job's device."""


def all_rows(n_rows: int) -> Split:
    """The split that a plain `fit` trains on."""
    return Split(0, np.arange(n_rows), np.arange(0))


def check_splits(pairs: Iterable[tuple[Any, Any]], n_rows: int) -> Iterator[Split]:
    number = -1
    for number, (train, test) in enumerate(pairs):
        yield Split(
            number,
            _row_numbers(train, n_rows, f"training set of split {number}"),
            _row_numbers(test, n_rows, f"test set of split {number}"),
        )
    if number < 0:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")


def _row_numbers(index: Any, n_rows: int, what: str) -> HostArray:
    rows = np.asarray(on_host(index))
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise ValueError(f"The {what} is empty.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"The {what} must be row numbers, or a mask of {n_rows} booleans.")
    rows = rows.astype(np.int64, copy=False)
    lowest, highest = rows.min(), rows.max()
    if lowest < -n_rows or highest >= n_rows:
        raise ValueError(f"The {what} has rows {lowest} to {highest}, but X has {n_rows} rows.")
    return rows % n_rows if lowest < 0 else rows


def as_slice(rows: HostArray) -> HostArray | slice:
    """`rows` as a slice if they are consecutive, which saves a copy of the data."""
    first, stop = int(rows[0]), int(rows[-1]) + 1
    consecutive = stop - first == len(rows) and (rows[1:] > rows[:-1]).all()
    return slice(first, stop) if consecutive else rows
