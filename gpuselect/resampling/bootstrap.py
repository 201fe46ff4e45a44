"""The bootstrap as a scikit-learn splitter."""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import indexable

from gpuselect.backend import parameters as p
from gpuselect.backend.device import CPU
from gpuselect.backend.inputs import adopt, count_rows, on_host
from gpuselect.backend.memory import reuse_freed_memory
from gpuselect.backend.random import seed_of
from gpuselect.backend.resources import Resources, open_resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.resampler import Resampler, class_codes, find_units
from gpuselect.resampling.splits import Draw

_DOMAINS = {"n_splits": p.integers(1), "stratify": p.BOOLEAN, "random_state": p.RANDOM_STATE}
_MOST_ATTEMPTS = 200
_BYTES_PER_COUNT, _CPU_BYTES = 16, 2**23


class Bootstrap(BaseCrossValidator):
    """Train on as many rows as there are, drawn with replacement, and test on the rest.

    About 36.8% of the rows are left out of each draw. If `groups` is passed to `split`, or to the
    search, whole groups are drawn. A draw that leaves no rows out, or has only one class on either
    side, is drawn again, and one warning counts those.

    Parameters
    ----------
    n_splits : int, default=200
        The number of draws.
    stratify : bool, default=False
        Draw within each class of `y`, so that every training set has the classes' own sizes.
    random_state : int, RandomState or None, default=None
        An integer gives the same draws in every call, on every device.
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, n_splits: int = 200, *, stratify: bool = False, random_state: Any = None):
        self.n_splits = n_splits
        self.stratify = stratify
        self.random_state = random_state
        p.check_domains(type(self).__name__, vars(self), _DOMAINS)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of draws."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[HostArray, HostArray]]:
        """Yield the drawn rows, in order and with their repeats, and the rows left out."""
        for draw in self._draws(None, X, y, groups):
            yield draw.train, draw.test

    def _draws(
        self, resources: Resources | None, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[Draw]:
        """The splits, from batches of counts that are made on the job's device."""
        if resources is None:
            with open_resources(CPU, 1) as resources:
                yield from self._draws(resources, X, y, groups)
            return
        X, y = indexable(adopt(X), on_host(y))
        n_rows, labels, device = count_rows(X), class_codes(y), resources.device
        units = find_units(n_rows, labels, self.stratify, groups)
        resampler = Resampler(device, units, seed_of(self.random_state))
        screen = _Screen(resampler, labels, n_rows)
        size = max(resources.batch_bytes(_CPU_BYTES) // (_BYTES_PER_COUNT * n_rows), 1)
        reuse_freed_memory(min(resources.budget, _BYTES_PER_COUNT * n_rows * self.n_splits))
        for first in range(0, self.n_splits, size):
            numbers = range(first, min(first + size, self.n_splits))
            counts = resampler.counts(numbers)
            for i, on_cpu in enumerate(device.to_host(counts)):
                draw = screen.usable(numbers[i], counts[i, :], on_cpu)
                if draw.number == self.n_splits - 1:  # a caller may never ask for more
                    screen.report(self.n_splits)
                yield draw


class _Screen:
    """Replaces the draws that cannot be fitted or scored."""

    def __init__(self, resampler: Resampler, labels: HostArray | None, n_rows: int) -> None:
        self._resampler = resampler
        self._labels = labels if labels is not None and labels.any() else None
        self._faults: Counter[str] = Counter()
        # A class of one row, or within one group, cannot be on both sides.
        self._can_test_two = False
        if self._labels is not None:
            units = np.arange(n_rows) if resampler.units.of_row is None else resampler.units.of_row
            some_unit = np.empty(self._labels.max() + 1, np.int64)
            some_unit[self._labels] = units
            self._can_test_two = _is_mixed(self._labels[units != some_unit[self._labels]])

    def usable(self, number: int, counts: Array, on_cpu: HostArray) -> Draw:
        for attempt in range(1, _MOST_ATTEMPTS):
            draw = Draw(number, _repeated(on_cpu), np.flatnonzero(on_cpu == 0))
            draw.counts, fault = counts, self._fault(draw)
            if fault is None:
                return draw
            self._faults[fault] += 1
            counts = self._resampler.counts([number], attempt)[0, :]
            on_cpu = self._resampler.device.to_host(counts)
        raise ValueError(
            f"Bootstrap found no usable draw: {self._describe()}. "
            "There are too few rows, or groups, of each class."
        )

    def _fault(self, draw: Draw) -> str | None:
        if len(draw.test) == 0:
            return "left no rows out"
        if self._labels is not None and not _is_mixed(self._labels[draw.train]):
            return "drew only one class"
        if self._labels is not None and self._can_test_two:
            return None if _is_mixed(self._labels[draw.test]) else "left only one class out"
        return None

    def _describe(self) -> str:
        return ", ".join(f"{count} {fault}" for fault, count in self._faults.most_common())

    def report(self, n_splits: int) -> None:
        if self._faults:
            message = f"Bootstrap replaced {self._faults.total()} draws to get {n_splits}"
            warnings.warn(f"{message}: {self._describe()}.", stacklevel=4)


def _repeated(counts: HostArray) -> HostArray:
    """Each row's number, as often as it was drawn. It is faster than `np.repeat`."""
    return np.cumsum(np.bincount(np.cumsum(counts))[:-1])


def _is_mixed(labels: HostArray) -> bool:
    return bool((labels != labels[:1]).any())
