"""Blocks of rows that a group of splits treats alike, so that one pass serves them all.

K folds make K blocks. Splits that overlap make more, and a new group starts before they are many.
"""

from collections.abc import Iterable, Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.resampling.splits import Split

_ROWS_WORTH_A_BLOCK = 1024


class SplitGroup(NamedTuple):
    splits: list[Split]
    block_of_row: HostArray
    train_counts: HostArray
    """How many times each split trains on each block's rows: (splits, blocks)."""
    test_counts: HostArray

    def blocks(self) -> list[HostArray]:
        if self.train_counts.shape[1] == 1:
            return [np.arange(len(self.block_of_row))]
        order = np.argsort(self.block_of_row, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.block_of_row))[:-1])


def group_splits(splits: Iterable[Split], n_rows: int, most_splits: int) -> Iterator[SplitGroup]:
    """Groups with at most about twice as many blocks as `most_splits`."""
    empty = SplitGroup([], np.zeros(n_rows, np.uint8), np.empty((0, 1), int), np.empty((0, 1), int))
    group = empty
    for split in splits:
        larger = _with_split(group, split)
        most_blocks = max(
            len(larger.splits) + 2, min(n_rows // _ROWS_WORTH_A_BLOCK, 2 * most_splits)
        )
        if group.splits and larger.train_counts.shape[1] > most_blocks:
            yield group
            larger = _with_split(empty, split)
        group = larger
        if len(group.splits) >= most_splits:
            yield group
            group = empty
    if group.splits:
        yield group


def _with_split(group: SplitGroup, split: Split) -> SplitGroup:
    if split.is_plain_fit:
        return SplitGroup([split], group.block_of_row, np.ones((1, 1), int), np.zeros((1, 1), int))
    n_rows = len(group.block_of_row)
    train, test = (_count(rows, n_rows) for rows in (split.train, split.test))
    shape = int(train.max()) + 1, int(test.max()) + 1, group.train_counts.shape[1]
    small = np.min_scalar_type(prod(shape))  # a byte a row is several times quicker than eight
    kind = (train.astype(small) * shape[1] + test.astype(small)) * shape[2] + group.block_of_row
    is_used = np.bincount(kind) > 0
    number = np.cumsum(is_used) - 1
    train_count, test_count, old_block = np.unravel_index(np.flatnonzero(is_used), shape)
    return SplitGroup(
        [*group.splits, split],
        number.astype(np.min_scalar_type(number[-1])).take(kind),
        np.vstack([group.train_counts[:, old_block], train_count]),
        np.vstack([group.test_counts[:, old_block], test_count]),
    )


def _count(rows: HostArray, n_rows: int) -> HostArray:
    """How many times `rows` holds each row."""
    is_held = np.zeros(n_rows, bool)
    is_held[rows] = True
    return is_held if np.count_nonzero(is_held) == len(rows) else np.bincount(rows, None, n_rows)
