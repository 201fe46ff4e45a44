"""Fitted weak learners, and the two ways in which AdaBoost combines them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpuselect.backend.device import CPU, Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.chains import Chain
from gpuselect.ensemble.members import predictions_of, readable_by
from gpuselect.trees.averaging import find_leaves, running_sums
from gpuselect.trees.forest import Forest, Shares

_HALF = 0.5 * (1 - 1e-12)  # so that the order of additions cannot decide a tie


def node_predictions(forest: Forest, n_classes: int) -> Array:
    """Each node's mean target, or its likeliest class."""
    device, xp = forest.device, forest.device.xp
    if not isinstance(forest.value, Shares):
        return xp.astype(forest.value > 0.5, xp.int32) if n_classes else forest.value
    nodes, whole = xp.astype(device.arange(forest.n_nodes), xp.int32), device.empty(0, xp.int32)
    (shares,) = running_sums(device, forest.value, nodes[None, :], whole, n_classes, [1])
    return xp.astype(xp.argmax(shares, axis=1), xp.int32)


@dataclass(frozen=True)
class Committee(Chain):
    """A weighted vote of classes, or a weighted median of targets."""

    members: Forest | list[Any]
    weights: HostArray
    labels: HostArray | None

    @property
    def n_classes(self) -> int:  # type: ignore[override]
        return 0 if self.labels is None else len(self.labels)

    @property
    def device(self) -> Device:
        return self.members.device if isinstance(self.members, Forest) else CPU

    @property
    def n_stages(self) -> int:
        return len(self.weights)

    def first(self, n_stages: int) -> Self:
        members = self.members
        members = members.trees(0, n_stages) if isinstance(members, Forest) else members[:n_stages]
        return replace(self, members=members, weights=self.weights[:n_stages])

    def to(self, device: Device) -> Self:
        return (
            replace(self, members=self.members.to(device))
            if isinstance(self.members, Forest)
            else self
        )

    def temperature(self) -> float:
        return max(self.n_classes - 1, 1)

    def _runs_on_threads(self) -> bool:
        return isinstance(self.members, Forest)

    def _row_bytes(self) -> int:
        return (4 if self.n_classes else 48) * self.n_stages

    def ballots(self, resources: Resources, X: Array) -> tuple[Array, Array, Array]:
        """Which ballot each member casts for each row; and each ballot's prediction and member."""
        device, xp, members = resources.device, resources.xp, self.members
        if isinstance(members, Forest):
            return (
                find_leaves(members, X),
                node_predictions(members, self.n_classes),
                members.tree_of_nodes(),
            )
        X = readable_by(members[0], resources, X)
        predicted = device.put(np.stack([predictions_of(m, X, self.labels) for m in members]))
        numbers = device.arange(
            predicted.size if self.labels is None else len(members) * self.n_classes
        )
        if self.labels is None:
            return (
                xp.reshape(numbers, predicted.shape),
                xp.reshape(predicted, (-1,)),
                numbers // X.shape[0],
            )
        firsts = xp.astype(numbers[:: self.n_classes], xp.int32)
        return (
            predicted + firsts[:, None],
            xp.astype(numbers % self.n_classes, xp.int32),
            numbers // self.n_classes,
        )

    def _stages(self, resources: Resources, X: Array, stops: Sequence[int]) -> Iterator[Array]:
        device, xp = resources.device, resources.xp
        cast, predicted, member = self.ballots(resources, X)
        weights = device.put(self.weights)
        if not self.n_classes:
            values = xp.reshape(xp.take(predicted, xp.reshape(cast, (-1,))), cast.shape)
            yield from weighted_medians(xp, values.T, weights, stops)
            return
        values, whole = xp.take(weights, member), device.empty(0, xp.int32)
        if self.n_classes > 2:
            values = Shares(
                device.arange(values.shape[0]), xp.ones_like(predicted), predicted, values
            )
        else:
            values = xp.where(predicted > 0, values, -values)
        totals = np.cumsum(self.weights)
        for stop, votes in zip(
            stops, running_sums(device, values, cast, whole, self.n_classes, stops), strict=True
        ):
            yield self.decisions(votes / float(totals[stop - 1]))

    def decisions(self, shares: Array) -> Array:
        """From each class's share of the votes, or the second of two classes' lead."""
        if self.n_classes > 2:
            return (shares * self.n_classes - 1) / (self.n_classes - 1)
        return shares * (2.0 * (self.n_classes - 1))


def weighted_medians(
    xp: Any, values: Array, weights: Array, stops: Sequence[int]
) -> Iterator[Array]:
    """Of the first members, up to each stop. `values` is (rows, members), and is sorted once."""
    order = xp.argsort(values, axis=1, stable=False)
    sorted_weights = xp.reshape(xp.take(weights, xp.reshape(order, (-1,))), order.shape)
    for stop in stops:
        running = xp.cumulative_sum(xp.where(order < stop, sorted_weights, 0.0), axis=1)
        places = xp.count_nonzero(running < running[:, -1:] * _HALF, axis=1, keepdims=True)
        yield xp.take_along_axis(values, xp.take_along_axis(order, places, axis=1), axis=1)
