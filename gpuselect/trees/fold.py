"""What every candidate shares on one set of training rows: its targets and its bins."""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from gpuselect.backend.device import Device
from gpuselect.backend.inputs import require_some_weight
from gpuselect.backend.partitions import each
from gpuselect.backend.partitions.columns import Column, extremes, totals
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.class_weights import class_factors
from gpuselect.trees import outlines
from gpuselect.trees.binning import bin_rows
from gpuselect.trees.categories import Known, as_ranks, find_known
from gpuselect.trees.planting import Bins
from gpuselect.trees.rules import MISSING_BIN


class Binned(NamedTuple):
    bins: Bins
    known: Known


class Fold:
    """`known` fixes the categories, for trees that join earlier ones.

    A `Column` has a value for each row. Here it is an array, and in a `SpreadFold` it is in parts.
    """

    weights: Column | None
    y: Column
    """Targets, or indices into `classes`."""
    outputs: Column
    """Several targets, or a column of 0 and 1 for each class of several outputs."""

    def __init__(
        self, resources: Resources, data: Dataset, rows: HostArray, known: Known | None = None
    ) -> None:
        self.resources, self.data, self.rows, self._known = resources, data, rows, known
        self.weights, self.classes = data.weights_of(rows), None
        self.y, self.outputs = data.y[rows], np.empty((len(rows), 0))
        if data.classes is not None:
            is_present = np.bincount(self.y, minlength=len(data.classes)) > 0
            self.classes = np.flatnonzero(is_present)
            self.y = (np.cumsum(is_present) - 1)[self.y]
            if data.classes.ndim > 1:
                columns = data.classes[self.classes].T
                indicators = [labels[:, None] == np.unique(labels) for labels in columns]
                self.outputs = np.hstack(indicators, dtype=np.float64)[self.y]
        elif self.y.size > len(rows):
            self.outputs = self.y
        self.n_outputs = int(self.outputs.shape[1])
        """0 if there is only one."""
        self.n_classes = 0 if self.classes is None or self.n_outputs else len(self.classes)
        self._binned: dict[tuple[int, bytes | None], Binned] = {}

    @property
    def labels(self) -> HostArray | None:
        """Of `classes`."""
        return None if self.data.classes is None else self.data.classes[self.classes]

    @property
    def by_class(self) -> bool:
        return self.n_classes > 2

    @property
    def has_shares(self) -> bool:
        return self.by_class or self.n_outputs > 0

    @property
    def width(self) -> int:
        """Of a response, or 0 for a single target."""
        return self.n_outputs or self.n_classes

    @cached_property
    def targets(self) -> Column:
        """One number a row. With several outputs it only says which rows are equal."""
        if self.y.size > len(self.rows):
            return np.unique(self.y, axis=0, return_inverse=True)[1]
        return self.y.reshape(-1)

    @cached_property
    def device_targets(self) -> Array:
        return self.resources.device.put(self.targets.astype(np.float64))

    @cached_property
    def row_order(self) -> Array:
        order = np.argsort(self.y, kind="stable") if self.by_class else np.arange(len(self.rows))
        return self.resources.device.put(order)

    @cached_property
    def numbers(self) -> Column:
        """Each row's number in the array that holds it. Copies of a row share one."""
        return self.rows

    @cached_property
    def positions(self) -> Column:
        """In `X[train]`."""
        return np.arange(len(self.rows))

    def running(self, values: Column) -> Column:
        """The running sum of integers, in the order of `X[train]`."""
        return np.cumsum(values)

    def has_missing(self, rows: Column) -> bool:
        device, xp = self.resources.device, self.resources.xp
        return bool(
            xp.any(device.take_rows(xp.any(xp.isnan(self.data.X), axis=1), self.rows[rows]))
        )

    def ones(self, dtype: Any = np.float64) -> Column:
        return each(lambda y: np.ones(len(y), dtype), self.y)

    def features(self, rows: Column) -> Array:
        """Of some of the fold's rows, on their device."""
        return self.resources.device.take_rows(self.data.X, self.rows[rows])

    def sample(self, values: Column, weights: Column | None) -> HostArray:
        """The `values` of the rows that shape the bins."""
        counted: HostArray = values if weights is None else values[weights > 0]
        return counted[outlines.sampled_ranks(len(counted))]

    def reweighted(self, weights: Column | None) -> "Fold":
        """The same rows, which go on sharing their bins where the same ones have weight."""
        other = copy(self)
        other.weights = weights
        return other

    def weighted(self, class_weight: Any, balances_weights: bool) -> Column | None:
        """The rows' weights. "balanced" evens out the classes' weights, or else their counts."""
        weights = self.weights
        if class_weight is not None:
            factors = self._class_factors(class_weight, balances_weights)
            weights = factors if weights is None else each(np.multiply, factors, weights)
        if weights is not None:
            require_some_weight(np.array(extremes(weights)))
        return weights

    def _class_factors(self, class_weight: Any, balances_weights: bool) -> Column:
        labels = self.labels
        assert labels is not None
        if labels.ndim > 1:
            return compute_sample_weight(class_weight, labels[self.y])
        if isinstance(class_weight, list):
            raise ValueError("class_weight is a list, which needs y to have several outputs.")
        weights = self.weights if balances_weights and self.weights is not None else self.ones()
        sizes = totals(weights, len(self.rows), self.y, len(labels))
        return each(np.take, class_factors(class_weight, labels, sizes), self.y)

    def binned(self, max_bins: int, weights: Column | None) -> Binned:
        counted = None if weights is None or weights.all() else weights > 0
        key = max_bins, None if counted is None else counted.tobytes()
        if key not in self._binned:
            self._binned[key] = self._bin(max_bins, counted)
        return self._binned[key]

    def _bin(self, max_bins: int, counted: HostArray | None) -> Binned:
        resources, X, rows, coding = self.resources, self.data.X, self.rows, self.data.coding
        if not coding:
            return Binned(bin_rows(resources, X, rows, counted, max_bins), {})
        device, seen = resources.device, rows if counted is None else rows[counted]
        known = self._known or find_known(device, X, seen, coding)
        X = as_ranks(device, device.take_rows(X, rows), known)
        bins = bin_rows(resources, X, np.arange(len(rows)), counted, max_bins)
        for index in (index for index, column in coding.items() if not column.is_ordered):
            bins.by_column[index, :] = bins.by_row[:, index] = category_bins(device, X[:, index])
        return Binned(bins, known)


def category_bins(device: Device, ranks: Array) -> Array:
    """Of a column without an order. They are the ranks themselves."""
    xp = device.xp
    return xp.astype(xp.where(xp.isnan(ranks), float(MISSING_BIN), ranks), xp.uint16)
