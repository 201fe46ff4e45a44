"""The training or test rows of a split, as a short description for each partition."""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.resampling.splits import Split


class Kinds(NamedTuple):
    """The distinct pairs of class and group in a partition, in the order that they first occur."""

    y: HostArray
    groups: HostArray | None
    sizes: HostArray


@dataclass(frozen=True)
class Targets:
    """What a partition holds besides X, on its own host."""

    y: HostArray
    """Targets as float64, or indices into the classes of all the partitions."""
    weights: HostArray | None
    groups: HostArray | None
    original: "Targets | None" = None
    """Those that the splits were made from, if these are not."""

    def standing_for(self, y: HostArray, weights: HostArray | None) -> "Targets":
        """Other targets of the same rows, to which the same shares apply."""
        return Targets(y, weights, None, self)

    def weights_of(self, rows: HostArray) -> HostArray | None:
        return None if self.weights is None else self.weights[rows]

    @cached_property
    def _firsts(self) -> HostArray:
        """For each row, the first row of its kind."""
        keys = self.y if self.y.dtype.kind in "iu" else np.zeros(len(self.y), np.int64)
        if self.groups is not None:
            keys = keys * len(keys) + np.unique(self.groups, return_inverse=True)[1]
        _, firsts, kind = np.unique(keys, return_index=True, return_inverse=True)
        return firsts[kind]

    @cached_property
    def by_kind(self) -> HostArray:
        """The rows, in the order of `kinds`."""
        return self.original.by_kind if self.original else np.argsort(self._firsts, kind="stable")

    def kinds(self) -> Kinds:
        if self.groups is None and self.y.dtype.kind == "f":
            return Kinds(np.zeros(1, np.int64), None, np.array([len(self.y)]))
        firsts, sizes = np.unique(self._firsts, return_counts=True)
        y = self.y[firsts] if self.y.dtype.kind in "iu" else np.zeros(len(firsts), np.int64)
        return Kinds(y, None if self.groups is None else self.groups[firsts], sizes)


@dataclass(frozen=True)
class Share:
    """One partition's rows of a `RowSet`. It is small enough to go with a task."""

    size: int
    before: int
    """How many of the set's rows lie in earlier partitions."""
    slots: Callable[[], HostArray]
    """Rising row numbers, or places in `Targets.by_kind`."""
    is_by_kind: bool
    places: HostArray | None = None
    """Of each slot in the set, if the splitter lists its rows in an order of its own."""

    def rows(self, targets: Targets) -> HostArray:
        """Rising row numbers within the partition, with their repeats."""
        return np.sort(targets.by_kind[self.slots()]) if self.is_by_kind else self.slots()

    def positions(self, targets: Targets) -> HostArray:
        """Where each of `rows` would stand in `X[train]`."""
        if self.places is None:
            return self.before + np.arange(self.size)
        if not self.is_by_kind:
            return self.places.astype(np.int64)
        order = np.argsort(targets.by_kind[self.slots()], kind="stable")
        return self.places[order].astype(np.int64)

    def unordered(self) -> "Share":
        """Smaller, for work that needs no `positions`."""
        return replace(self, places=None)


class RowSet:
    """Stands where a split has an array of row numbers."""

    def __init__(self, shares: list[Share]) -> None:
        self.shares = shares

    def __len__(self) -> int:
        return self.shares[-1].before + self.shares[-1].size

    @property
    def n_bytes(self) -> int:
        return len(pickle.dumps(self.shares))

    @property
    def mark(self) -> int:
        """Equal for the sets that one splitter makes of the same partitions."""
        return zlib.crc32(pickle.dumps([share.unordered() for share in self.shares]))


class SplitPart(Split):
    """A split's rows in one partition, which may hold none of its test rows."""

    @property
    def is_plain_fit(self) -> bool:
        return False


def of_runs(starts: HostArray, runs: list[HostArray], is_by_kind: bool = False) -> RowSet:
    """`runs` has the (start, stop) of each run of slots, for each partition."""
    shares, before = [], 0
    for n_rows, of_part in zip(np.diff(starts), runs, strict=True):
        of_part = np.clip(of_part, 0, n_rows).reshape(-1, 2)
        size = int(np.diff(of_part).sum())
        shares.append(Share(size, before, partial(_in_runs, of_part.tolist()), is_by_kind))
        before += size
    return RowSet(shares)


def of_ranges(starts: HostArray, *ranges: tuple[int, int]) -> RowSet:
    """`starts` has the first row of each partition, and then the number of rows."""
    return of_runs(starts, [np.array(ranges, np.int64) - first for first in starts[:-1]])


def of_listed(starts: HostArray, rows: HostArray, is_by_kind: bool, is_shuffled: bool) -> RowSet:
    """Any rows, at a bit for each row of the data, or a byte if some are repeated."""
    places = None
    if is_shuffled or (rows[1:] < rows[:-1]).any():
        places = np.argsort(rows, kind="stable").astype(np.min_scalar_type(len(rows)))
        rows = rows[places]
    shares, bounds = [], pairwise(np.searchsorted(rows, starts).tolist())
    for (first, stop), (before, through) in zip(pairwise(starts), bounds, strict=True):
        copies = np.bincount(rows[before:through] - first, minlength=stop - first)
        if (most := copies.max()) > 1:
            slots = partial(_repeated, copies.astype(np.min_scalar_type(most)))
        else:
            slots = partial(_marked, np.packbits(copies > 0))
        own = None if places is None else places[before:through]
        shares.append(Share(through - before, before, slots, is_by_kind, own))
    return RowSet(shares)


def split_of(number: int, train: Any, test: Any) -> Split:
    """Of two `RowSet`s."""
    return Split(number, train, test)


def as_many_as_fit(splits: Iterable[Any], most: int, room: int) -> Iterator[list[Split]]:
    """Windows of at most so many splits, whose descriptions take about `room` bytes at most."""
    window, used = [], 0
    for split in splits:
        window.append(split)
        used += split.train.n_bytes + split.test.n_bytes
        if len(window) == most or used > room:
            yield window
            window, used = [], 0
    if window:
        yield window


def _in_runs(runs: list[list[int]]) -> HostArray:
    return np.concatenate([np.arange(0), *(np.arange(*run) for run in runs)])


def _marked(bits: HostArray) -> HostArray:
    return np.flatnonzero(np.unpackbits(bits))


def _repeated(copies: HostArray) -> HostArray:
    return np.repeat(np.arange(len(copies)), copies)
