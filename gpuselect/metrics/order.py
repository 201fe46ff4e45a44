"""Rows in the order of their scores, and the weight above each. Equal scores count as tied."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array


class Ranking(NamedTuple):
    """For each model or resample, rows from the highest score down: (sets, rows).

    Rows that are not of the class may be left out.
    """

    positive: Array
    """The row's weight if it is of the class, else 0."""
    positives_through: Callable[[], Array]
    """The weight down to the end of the row's tie."""
    negatives_through: Callable[[], Array]
    negatives_before: Callable[[], Array]
    """The weight above the row's tie."""
    negatives: Array
    """The weight of all of them: (sets,)."""


def running_totals(xp: Any, weights: Array) -> Array:
    """Along the rows, with a leading zero."""
    return xp.cumulative_sum(weights, axis=1, dtype=weights.dtype, include_initial=True)


def rank_each(device: Device, scores: Array, is_positive: Array, weights: Array) -> Ranking:
    """Of several models' scores, (models, rows), under one set of weights."""
    xp, (n_models, n_rows) = device.xp, scores.shape

    def take(array: Array, index: Array) -> Array:
        return xp.reshape(xp.take(xp.reshape(array, (-1,)), xp.reshape(index, (-1,))), index.shape)

    order = xp.argsort(-scores, axis=1, stable=False)
    scores = take(scores, order + device.arange(n_models)[:, None] * n_rows)
    positive = take(xp.where(is_positive, weights, 0.0), order)
    negative = take(xp.where(is_positive, 0.0, weights), order)

    # Running sums have a leading zero, so a tie is bounded by two marked places in them.
    is_bound = device.full((n_models, n_rows + 1), True, xp.bool)
    is_bound[:, 1:-1] = scores[:, 1:] != scores[:, :-1]
    marks = xp.reshape(is_bound, (-1,))
    bounds = xp.nonzero(marks)[0]
    following = xp.reshape(xp.cumulative_sum(xp.astype(marks, xp.int64)), is_bound.shape)[:, :-1]
    start, stop = take(bounds, following - 1), take(bounds, following)
    positives, negatives = running_totals(xp, positive), running_totals(xp, negative)
    return Ranking(
        positive,
        partial(take, positives, stop),
        partial(take, negatives, stop),
        partial(take, negatives, start),
        negatives[:, -1],
    )


class FixedOrder:
    """One model's scores, sorted once, to be ranked under many sets of weights."""

    def __init__(self, xp: Any, scores: Array, is_positive: Array) -> None:
        self._xp, order = xp, xp.argsort(-scores, stable=False)
        is_positive = xp.take(is_positive, order)
        self._positives, self._negatives = order[is_positive], order[~is_positive]
        own, others = (xp.take(-scores, rows) for rows in (self._positives, self._negatives))
        self._own_stop = xp.searchsorted(own, own, side="right")
        self._start = xp.searchsorted(others, own, side="left")
        self._stop = xp.searchsorted(others, own, side="right")
        self._has_ties = bool(xp.any(self._start != self._stop))

    def rank(self, weights: Array) -> Ranking:
        """`weights` is (sets, rows). Whole numbers stay whole, since those add up fastest."""
        xp = self._xp
        positive = xp.take(weights, self._positives, axis=1)
        negatives = running_totals(xp, xp.take(weights, self._negatives, axis=1))

        def read(totals: Array, places: Array) -> Array:
            return xp.astype(xp.take(totals, places, axis=1), xp.float64, copy=False)

        through = cache(partial(read, negatives, self._stop))
        return Ranking(
            xp.astype(positive, xp.float64, copy=False),
            lambda: read(running_totals(xp, positive), self._own_stop),
            through,
            partial(read, negatives, self._start) if self._has_ties else through,
            xp.astype(negatives[:, -1], xp.float64),
        )
