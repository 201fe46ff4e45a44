"""The outcome of rows that lie in parts, from sums over each part.

The metrics' formulas are the same as for rows in one place. Each names its `basis`, which is summed
in the parts, and is then given the totals where it would add up the rows.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.types import Array, HostArray
from gpuselect.metrics.outcome import ClassCounts, Outcome, Truth

Basis = Callable[[Outcome], Any]


class TruthSums(NamedTuple):
    n_rows: int = 0
    weight: float = 0.0
    class_weights: Any = 0.0
    centre: Any = 0.0
    offset: Any = 0.0
    """The targets' mean is `centre + offset`. Apart, they keep the digits of y far from zero."""
    squares: Any = 0.0
    """About that mean."""

    def merged(self, other: "TruthSums") -> "TruthSums":
        heavy, light = sorted([self, other], key=lambda sums: -sums.weight)
        weight = heavy.weight + light.weight
        share = light.weight / weight if light.weight else 0.0
        gap = (light.centre - heavy.centre) + (light.offset - heavy.offset) if share else 0.0
        return TruthSums(
            heavy.n_rows + light.n_rows,
            weight,
            heavy.class_weights + light.class_weights,
            heavy.centre,
            heavy.offset + share * gap,
            heavy.squares + light.squares + heavy.weight * share * gap**2,
        )


def sum_truth(truth: Truth) -> TruthSums:
    n_rows, weight, weights = len(truth.y), truth.total_weight, truth.weights
    if weight == 0:
        return TruthSums(n_rows)
    if truth.classes is not None:
        return TruthSums(n_rows, weight, truth.class_weights)
    y = truth.y.reshape(n_rows, -1)
    centre = np.average(y, axis=0, weights=weights)
    offset = np.average(y - centre, axis=0, weights=weights)
    variance = np.average((y - centre - offset) ** 2, axis=0, weights=weights)
    return TruthSums(n_rows, weight, 0.0, centre, offset, weight * variance)


def sum_basis(outcome: Outcome, basis: Basis) -> HostArray:
    """With the models along the first axis."""
    xp, values = outcome.xp, basis(outcome)
    if not isinstance(values, ClassCounts):
        return outcome.truth.device.to_host(outcome.truth.total(values))
    counts = xp.broadcast_arrays(*(xp.astype(count, xp.float64) for count in values))
    return outcome.truth.device.to_host(xp.stack(counts, axis=1))


class MergedTruth(Truth):
    def __init__(
        self, sums: TruthSums, classes: HostArray | None, model_classes: HostArray | None
    ) -> None:
        super().__init__(CPU, np.broadcast_to(np.nan, sums.n_rows), None, classes, model_classes)
        self.total_weight, self.class_weights, self._sums = sums.weight, sums.class_weights, sums

    @cached_property
    def variance(self) -> Array:
        return self._sums.squares / self._sums.weight

    def total(self, values: Array) -> Array:
        return values


class MergedOutcome(Outcome):
    def __init__(
        self, truth: MergedTruth, totals: Mapping[Basis, HostArray], squared_errors: Array | None
    ) -> None:
        super().__init__(truth, NotImplemented, lambda: squared_errors)
        self._totals = totals

    def per_row(self, function: Callable[[Outcome], Array]) -> Array:
        return self._totals[function]

    def class_counts(self) -> ClassCounts:
        hits, predicted, rows, occurs = self._totals[Outcome.class_counts].swapaxes(0, 1)
        return ClassCounts(hits, predicted, rows[0], occurs > 0)
