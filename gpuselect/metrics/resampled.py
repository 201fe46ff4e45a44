"""One model's outcome under many resamples of its rows.

The metrics' formulas are the same as for a batch of models. Here the first axis of each total
counts resamples, and what depends on the rows alone is worked out once.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np

from gpuselect.backend.types import Array
from gpuselect.metrics.order import FixedOrder, Ranking, running_totals
from gpuselect.metrics.outcome import ClassCounts, Outcome, Truth

# A variance below this share of the squares that it came from is the residue of rounding.
_NEGLIGIBLE_SHARE = 1e-13


@dataclass
class Original:
    """The outcome on the rows as they are, and the work that its resamples share."""

    outcome: Outcome
    _kept: dict[Hashable, Any] = field(default_factory=dict)
    _lock: Any = field(default_factory=RLock)

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._kept:
                self._kept[key] = make()
        kept: T = self._kept[key]
        return kept

    def resampled(self, counts: Array) -> Outcome:
        """`counts` is (resamples, rows)."""
        return _ResampledOutcome(self, _ResampledTruth(self, counts))


class _ResampledTruth(Truth):
    def __init__(self, original: Original, counts: Array) -> None:
        truth = original.outcome.truth
        super().__init__(truth.device, truth.y, truth.weights, truth.classes, truth.model_classes)
        self._original, self._xp, self.counts = original, truth.device.xp, counts
        self.device_y, self.row_weights = truth.device_y, counts
        if truth.weights is not None:
            self.row_weights = self._xp.astype(counts, self._xp.float64) * truth.device_weights

    @cached_property
    def _real_weights(self) -> Array:
        return self._xp.astype(self.row_weights, self._xp.float64, copy=False)

    def total(self, values: Array) -> Array:
        """(1, ..., rows) to (resamples, ...)."""
        xp = self._xp
        flat = xp.astype(xp.reshape(values, (-1, values.shape[-1])), xp.float64, copy=False)
        return xp.reshape(self._real_weights @ flat.T, (self.counts.shape[0], *values.shape[1:-1]))

    def mean(self, values: Array) -> Array:
        totals, weight = self.total(values), self._xp.sum(self._real_weights, axis=1)
        return totals / self._xp.reshape(weight, (-1,) + (1,) * (totals.ndim - 1))

    @cached_property
    def variance(self) -> Array:
        def powers() -> Array:
            # About the median, which a huge row that is not drawn cannot drag away.
            y = self.y.reshape(len(self.y), -1)
            deviations = (y - np.median(y, axis=0)).T
            return self.device.put(np.stack([deviations, deviations**2])[None])

        means = self.mean(self._original.once("powers", powers))
        variance = means[:, 1, :] - means[:, 0, :] ** 2
        return self._xp.where(variance > _NEGLIGIBLE_SHARE * means[:, 1, :], variance, 0.0)


class _ResampledOutcome(Outcome):
    truth: _ResampledTruth

    def __init__(self, original: Original, truth: _ResampledTruth) -> None:
        super().__init__(truth, lambda: original.outcome.response, decide=original.outcome.decide)
        self._original = original

    @cached_property
    def labels(self) -> Array:
        return self._original.outcome.labels

    @cached_property
    def residuals(self) -> Array:
        return self._original.outcome.residuals

    def per_row(self, function: Callable[[Outcome], Array]) -> Array:
        return self._original.once(function, lambda: function(self._original.outcome))

    def ranking(self, label: int, scores: Callable[[], Array]) -> Ranking:
        def sort() -> FixedOrder:
            return FixedOrder(self.xp, scores()[0, :], self.truth.device_y == label)

        return self._original.once(("order", label), sort).rank(self.truth.row_weights)

    def class_counts(self) -> ClassCounts:
        xp, truth = self.xp, self.truth
        cells = self._original.once("cells", lambda: _Cells(self._original.outcome))
        totals = sizes = cells.add_up(truth.counts)
        if truth.weights is not None:  # a GPU's running totals may round where nothing is added
            pairs = zip(sizes, cells.add_up(truth.row_weights), strict=True)
            totals = [xp.where(size > 0, total, 0.0) for size, total in pairs]
        return ClassCounts(totals[0], totals[1], totals[2], sizes[1] + sizes[2] > 0)


class _Runs:
    """Adds up the weights of each key, whatever the number of keys."""

    def __init__(self, xp: Any, keys: Array, wanted: Array) -> None:
        self._xp, self._order = xp, xp.argsort(keys, stable=False)
        keys = xp.take(keys, self._order)
        self._bounds = [xp.searchsorted(keys, wanted, side=side) for side in ("left", "right")]

    def add_up(self, weights: Array) -> Array:
        running = running_totals(self._xp, self._xp.take(weights, self._order, axis=1))
        before, through = (self._xp.take(running, places, axis=1) for places in self._bounds)
        return through - before


class _Cells:
    """The cells of the confusion matrix that hold any row."""

    def __init__(self, outcome: Outcome) -> None:
        xp, n_classes = outcome.xp, outcome.truth.n_classes
        keys = outcome.truth.device_y * n_classes + outcome.labels[0, :]
        cells, classes = xp.sort(xp.unique_values(keys)), outcome.truth.device.arange(n_classes)
        true, predicted = cells // n_classes, cells % n_classes
        self._xp, self._cells = xp, _Runs(xp, keys, cells)
        hit = xp.where(true == predicted, true, n_classes)
        self._margins = [_Runs(xp, labels, classes) for labels in (hit, predicted, true)]

    def add_up(self, weights: Array) -> list[Array]:
        """Each class's hits, predictions and rows."""
        of_cells = self._xp.astype(self._cells.add_up(weights), self._xp.float64)
        return [margin.add_up(of_cells) for margin in self._margins]
