"""A short record of a search's splits, to tell later whether two results may be compared."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from gpuselect.backend.random import draw_keys
from gpuselect.backend.sparse import dense
from gpuselect.backend.types import HostArray
from gpuselect.resampling.splits import Split

_SAMPLED_ROWS = 4096


@dataclass(frozen=True, eq=False)
class SplitRecord:
    n_rows: int
    checksum: int
    """Of the targets, and of any weights that the scores had."""
    marks: HostArray = field(repr=False)
    """Each split's training and test rows, as the sums of their random 64-bit marks."""
    sizes: HostArray = field(repr=False)

    def has_rows_of(self, other: "SplitRecord") -> bool:
        return (self.n_rows, self.checksum) == (other.n_rows, other.checksum)

    def has_splits_of(self, other: "SplitRecord") -> bool:
        return bool(np.array_equal(self.marks, other.marks))

    @property
    def test_to_train(self) -> float:
        """The ratio of their sizes. A row that a bootstrap repeats counts once."""
        train, test = self.sizes.T
        return float(test.sum() / np.clip(self.n_rows - test, 1, train).sum())

    @property
    def is_five_by_two(self) -> bool:
        """Five different halvings, each of which is then swapped."""
        first, second = self.marks[::2], self.marks[1::2]
        return (
            len(self.marks) == 10
            and len(np.unique(self.marks)) == 10
            and bool((first == second[:, ::-1]).all())
        )


class SplitLog:
    def __init__(self, n_rows: int) -> None:
        self._marks = draw_keys(0, np.arange(n_rows))
        self._entries: list[list[int]] = []

    def watch(self, splits: Iterable[Split]) -> Iterator[Split]:
        self._entries = []
        for split in splits:
            parts = split.train, split.test
            self._entries.append([*(self._marks.take(p).sum() for p in parts), *map(len, parts)])
            yield split

    def record(self, columns: Iterable[Any], leaves_one_out: bool) -> SplitRecord:
        """`columns` have an entry for each row. Leave-one-out may never list its splits."""
        marks, table = self._marks, np.array(self._entries, np.int64).reshape(-1, 4)
        if leaves_one_out:
            table = np.stack(np.broadcast_arrays(marks.sum() - marks, marks, len(marks) - 1, 1), 1)
        rows, checksum = np.arange(0, len(marks), -(-len(marks) // _SAMPLED_ROWS)), 0
        for column in columns:
            if column is not None and not np.isscalar(column):
                checksum = zlib.crc32(_as_bytes(_safe_indexing(column, rows)), checksum)
        return SplitRecord(len(marks), checksum, table[:, :2], table[:, 2:])


def _as_bytes(values: Any) -> bytes:
    """The same for equal values, whatever their container or type of number."""
    if not isinstance(values, list):
        values = np.asarray(dense(values))
    try:
        return np.asarray(values, np.float64).tobytes()
    except (TypeError, ValueError):
        return repr(np.asarray(values, object).ravel().astype(str).tolist()).encode()
