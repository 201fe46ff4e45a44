"""What every candidate shares on one set of training rows: its targets and its bins."""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.class_weights import class_factors
from gpuselect.trees.binning import bin_rows
from gpuselect.trees.categories import Known, as_ranks, find_known
from gpuselect.trees.planting import Bins
from gpuselect.trees.rules import MISSING_BIN


class Binned(NamedTuple):
    bins: Bins
    known: Known


class Fold:
    """`known` fixes the categories, for trees that join earlier ones."""

    def __init__(
        self, resources: Resources, data: Dataset, rows: HostArray, known: Known | None = None
    ) -> None:
        self.resources, self.data, self.rows, self._known = resources, data, rows, known
        self.weights, self.classes = data.weights_of(rows), None
        self.y: HostArray = data.y[rows]
        """Targets, or indices into `classes`."""
        self.outputs = np.empty((len(rows), 0))
        """Several targets, or a column of 0 and 1 for each class of several outputs."""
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
        self.n_classes = 0 if self.classes is None or self.outputs.size else len(self.classes)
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
        return self.by_class or self.outputs.size > 0

    @property
    def width(self) -> int:
        """Of a response, or 0 for a single target."""
        return self.outputs.shape[1] or self.n_classes

    @cached_property
    def targets(self) -> HostArray:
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

    def reweighted(self, weights: HostArray | None) -> "Fold":
        """The same rows, which go on sharing their bins where the same ones have weight."""
        other = copy(self)
        other.weights = weights
        return other

    def weighted(self, class_weight: Any, balances_weights: bool) -> HostArray | None:
        """The rows' weights. "balanced" evens out the classes' weights, or else their counts."""
        if class_weight is None:
            return self.weights
        labels = self.labels
        assert labels is not None
        if labels.ndim > 1:
            weights: HostArray = compute_sample_weight(class_weight, labels[self.y])
        elif isinstance(class_weight, list):
            raise ValueError("class_weight is a list, which needs y to have several outputs.")
        else:
            sizes = np.bincount(self.y, self.weights if balances_weights else None)
            weights = class_factors(class_weight, labels, sizes)[self.y]
        return weights if self.weights is None else weights * self.weights

    def binned(self, max_bins: int, weights: HostArray | None) -> Binned:
        counted = None if weights is None or weights.all() else weights > 0
        key = max_bins, None if counted is None else counted.tobytes()
        if key not in self._binned:
            self._binned[key] = self._bin(max_bins, counted)
        return self._binned[key]

    def _bin(self, max_bins: int, counted: HostArray | None) -> Binned:
        resources, X, rows, coding = self.resources, self.data.X, self.rows, self.data.coding
        if not coding:
            return Binned(bin_rows(resources, X, rows, counted, max_bins), {})
        device, xp, seen = (
            resources.device,
            resources.xp,
            rows if counted is None else rows[counted],
        )
        known = self._known or find_known(device, X, seen, coding)
        X = as_ranks(device, device.take_rows(X, rows), known)
        bins = bin_rows(resources, X, np.arange(len(rows)), counted, max_bins)
        for index in (index for index, column in coding.items() if not column.is_ordered):
            ranks = xp.where(xp.isnan(X[:, index]), float(MISSING_BIN), X[:, index])
            bins.by_column[index, :] = bins.by_row[:, index] = xp.astype(ranks, xp.uint16)
        return Binned(bins, known)
