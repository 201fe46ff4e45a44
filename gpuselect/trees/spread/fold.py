"""A `Fold` whose rows lie in partitions."""

from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.partitions import Parts, each, gather, keep, over
from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.placement import device_of, move
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.rows.dataset import Site, SpreadDataset
from gpuselect.rows.row_sets import Share, Targets
from gpuselect.trees import outlines
from gpuselect.trees.categories import Known
from gpuselect.trees.fold import Binned, Fold
from gpuselect.trees.spread.binning import bin_parts
from gpuselect.trees.spread.passes import beside


class _Members(NamedTuple):
    """One partition's training rows, in the order that they have in `X[train]`."""

    numbers: HostArray
    positions: HostArray
    y: HostArray
    weights: HostArray | None


class SpreadFold(Fold):
    """`rows` is a `RowSet`. Partitions that hold none of them are left out."""

    data: SpreadDataset

    def __init__(
        self, resources: Resources, data: SpreadDataset, rows: Any, known: Known | None = None
    ) -> None:
        self.resources, self.data, self.rows, self._known = resources, data, rows, known
        used = [index for index, share in enumerate(rows.shares) if share.size]
        shares = [rows.shares[index] for index in used]
        self._X, self._is_in_order = data.features.only(used), shares[0].places is None
        self.largest_part: int = max(share.size for share in shares)
        members = keep(_members, data.targets.only(used), self._X.listed(shares))
        self.numbers, self.positions, self.y = (
            each(attrgetter(name), members) for name in ("numbers", "positions", "y")
        )
        self.weights = None if data.weights is None else each(attrgetter("weights"), members)
        self.classes, self.n_classes = None, 0
        if data.classes is not None:
            is_present = over(np.bincount, self.y, None, len(data.classes)) > 0
            self.classes, self.n_classes = np.flatnonzero(is_present), int(is_present.sum())
            self.y = keep(np.take, np.cumsum(is_present) - 1, self.y)
        self.outputs, n_columns = self.y, data.y.size // len(data.y)
        self.n_outputs = n_columns if n_columns > 1 else 0
        self._binned = {}

    @cached_property
    def targets(self) -> Column:
        return each(np.ravel, self.y)

    @property
    def budget(self) -> int:
        """Bytes for one batch, both here and in a task."""
        return min(self.resources.budget, self.data.task_memory // 4)

    def features(self, rows: Column | None) -> Parts:
        numbers = self.numbers if rows is None else each(np.take, self.numbers, rows)
        features: Parts = each(_placed_rows, self.data.site, self._X, numbers)
        return features

    def has_missing(self, rows: Column) -> bool:
        return bool(over(_has_missing, self.features(rows)))

    def running(self, values: Column) -> Column:
        if self._is_in_order:
            before = list(accumulate(gather(np.sum, values), initial=0))[:-1]
            return each(lambda own, start: start + np.cumsum(own), values, values.listed(before))
        # The splitter has listed these rows here already, so there is room for a number each.
        whole = np.cumsum(self.gathered(values))
        return values.listed([whole[own] for own in self.positions.gather()]).keep()

    def gathered(self, values: Column) -> HostArray:
        """In the order of `X[train]`."""
        whole = np.concatenate(values.gather())
        return whole if self._is_in_order else whole[np.argsort(np.hstack(self.positions.gather()))]

    def sample(self, values: Column, weights: Column | None) -> HostArray:
        return np.concatenate(gather(np.take, values, self._sampled(weights)[0], 0))

    def _sampled(self, weights: Column | None) -> tuple[Column, int]:
        """The rows that shape the bins, and the number that have weight."""
        counted = self.ones(bool) if weights is None else each(np.greater, weights, 0)
        n_counted = int(over(np.count_nonzero, counted))
        ranks = outlines.sampled_ranks(n_counted)
        return each(_among, counted, self.running(counted), ranks + 1), n_counted

    def binned(self, max_bins: int, weights: Column | None) -> Binned:
        """Its `by_row` is in parts, and it has no `by_column`."""
        marks = [] if weights is None else gather(_mark_of_weightless, weights)
        key = max_bins, np.array(marks).tobytes() if any(marks) else None
        if key not in self._binned:
            counted = each(np.greater, weights, 0) if any(marks) else None
            sample = self._sampled(counted)
            self._binned[key] = bin_parts(
                self.features(None), counted, *sample, max_bins, self.data, self._known, self.budget
            )
        return self._binned[key]

    def put(self, values: Column, bins: Parts) -> Parts:
        """Kept on the device that has each partition's `bins`."""
        placed: Parts = keep(beside, bins, values)
        return placed


def _members(targets: Targets, share: Share) -> _Members:
    numbers, positions = share.rows(targets), share.positions(targets)
    if share.places is not None:
        order = np.argsort(positions)
        numbers, positions = numbers[order], positions[order]
    weights = None if targets.weights is None else targets.weights[numbers]
    return _Members(numbers, positions, targets.y[numbers], weights)


def _placed_rows(site: Site, X: Array, numbers: HostArray) -> Array:
    with site.resources(X) as resources:
        return resources.device.take_rows(move(X, resources.device), numbers)


def _has_missing(X: Array) -> bool:
    device = device_of(X)
    with device.activate():
        return bool(device.xp.any(device.xp.isnan(X)))


def _among(counted: HostArray, ranks: HostArray, wanted: HostArray) -> HostArray:
    return np.flatnonzero(counted & np.isin(ranks, wanted))


def _mark_of_weightless(weights: HostArray) -> bytes:
    return b"" if weights.all() else sha256(np.packbits(weights > 0)).digest()
