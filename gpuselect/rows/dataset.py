"""A data set whose rows stay in their partitions."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod
from typing import Any, NoReturn

import numpy as np

from gpuselect.backend.coding import Coding
from gpuselect.backend.device import Device
from gpuselect.backend.partitions import Parts, over
from gpuselect.backend.placement import choose_device, move
from gpuselect.backend.resources import Resources, open_resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.resampling.splits import Split
from gpuselect.rows.row_sets import Kinds, RowSet, Share, Targets, of_ranges, split_of


@dataclass(frozen=True)
class Elsewhere:
    """Stands for an array that lies in partitions. It has a shape, and no values."""

    shape: tuple[int, ...]
    dtype: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("These rows lie in partitions, and cannot be read here.")


@dataclass(frozen=True)
class Site:
    """What a task needs to work on a partition as on any data set."""

    device: str
    """As the user named it. With "auto", each partition stays on the device that holds it."""
    classes: HostArray | None
    coding: Coding
    memory: int | None = None
    """Of each task, if it has less than its device has free."""

    @contextmanager
    def resources(self, X: Array) -> Iterator[Resources]:
        """One thread, since the partitions are what runs side by side."""
        device = choose_device(self.device, X)
        with open_resources(device, 1) as resources:
            limits = resources.memory, self.memory, _worker_memory(device)
            yield replace(resources, memory=min(filter(None, limits)))

    @contextmanager
    def open(self, X: Array, targets: Targets) -> Iterator[tuple[Dataset, Resources]]:
        with self.resources(X) as resources:
            X = move(X, resources.device)
            yield Dataset(X, targets.y, self.classes, targets.weights, None, self.coding), resources


def _worker_memory(device: Device) -> int | None:
    """This task's share of a Dask worker's limit, which the operating system does not know of."""
    if (distributed := sys.modules.get("distributed")) and not device.is_gpu:
        with suppress(ValueError):  # this is no worker
            worker = distributed.get_worker()
            return int((worker.memory_manager.memory_limit or 0) // worker.state.nthreads)
    return None


@dataclass(frozen=True, kw_only=True)
class SpreadDataset(Dataset):
    """`X`, `y` and `weights` are `Elsewhere`."""

    features: Parts
    """Each partition's checked X."""
    targets: Parts
    """Each partition's `Targets`."""
    site: Site
    kinds: list[Kinds]
    task_memory: int
    """The least that any task had."""
    checksum: int = 0
    """Of a sample of the targets."""

    @property
    def starts(self) -> HostArray:
        """The first row of each partition, and then the number of rows."""
        return np.array([0, *accumulate(self.features.sizes)])

    def all_rows(self) -> RowSet:
        return of_ranges(self.starts, (0, len(self.y)))

    def plain_split(self) -> Split:
        return split_of(0, self.all_rows(), of_ranges(self.starts))

    def shares(self, sets: Sequence[Any], ordered: bool = True) -> Parts:
        """A list for each partition, with its `Share` of each `RowSet`."""
        by_part = zip(*(rows.shares for rows in sets), strict=True)
        return self.features.listed(
            [[share if ordered else share.unordered() for share in shares] for shares in by_part]
        )

    def class_sizes(self, sets: Sequence[Any]) -> tuple[HostArray, HostArray]:
        """The rows of each class in each `RowSet`, and their weight: (sets, classes).

        Without classes, all rows count as one class.
        """
        n_classes = 1 if self.classes is None else len(self.classes)
        shares = self.shares(sets, ordered=False)
        counts, weights = over(_class_sizes, self.targets, shares, n_classes)
        return counts, weights


def _class_sizes(targets: Targets, shares: list[Share], n_classes: int) -> tuple[HostArray, ...]:
    counts, weights = np.zeros((2, len(shares), n_classes))
    for i, share in enumerate(shares):
        rows = share.rows(targets)
        y = targets.y[rows] if n_classes > 1 else np.zeros_like(rows)
        counts[i] = np.bincount(y, minlength=n_classes)
        weights[i] = np.bincount(y, targets.weights_of(rows), n_classes)
    return counts.astype(np.int64), weights
