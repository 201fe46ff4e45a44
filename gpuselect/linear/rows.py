"""Rows of [X, y] in float64, a chunk at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.sparse import dense
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Dataset
from gpuselect.resampling.splits import as_slice

OVERFLOW = "X or y holds values so large that their squares overflow float64."
_CPU_CHUNK_BYTES = 2**21
_NARROW = 24
_EPSILON = float(np.finfo(np.float64).eps)


class Centred(NamedTuple):
    """Rows less their `centre`, times the root of their weights.

    Their mean is `centre + offset`. Keeping the two apart keeps the digits of data far from zero.
    """

    rows: Array
    weight: float
    centre: Array
    offset: Array


class Table:
    def __init__(self, data: Dataset, resources: Resources) -> None:
        self.data, self.resources = data, resources
        self.n_features, self.n_targets = int(data.X.shape[1]), data.y.size // len(data.y)
        self.width = self.n_features + self.n_targets
        self._lies_by_column = isinstance(data.X, np.ndarray) and np.isfortran(data.X)

    @cached_property
    def targets(self) -> Array:
        return self.resources.device.put(self.data.y.reshape(len(self.data.y), -1))

    def weighted(self, rows: HostArray) -> HostArray:
        """Those of `rows` that have any weight."""
        return rows if self.data.weights is None else rows[self.data.weights[rows] > 0]

    def chunks(self, rows: HostArray) -> Iterator[HostArray]:
        """Small enough for a cache, but tall enough to repay a product as wide as the table."""
        on_cpu = max(_CPU_CHUNK_BYTES, 8 * self.width * 2 * self.width)
        size = max(self.resources.batch_bytes(2 * on_cpu) // (16 * self.width), 16)
        return (rows[first : first + size] for first in range(0, len(rows), size))

    def read(self, rows: HostArray, n_spare: int = 0) -> Array:
        """A copy of the rows, with `n_spare` unwritten columns after the targets."""
        device, index = self.resources.device, as_slice(rows)
        shape = len(rows), self.width + n_spare
        # NumPy is slow along a short axis, and slow to turn a long one round.
        is_by_column = shape[1] <= _NARROW or self._lies_by_column
        block = device.empty(shape[::-1] if is_by_column else shape, device.xp.float64)
        block = block.T if is_by_column else block
        block[:, : self.n_features] = dense(device.take_rows(self.data.X, index))
        block[:, self.n_features : self.width] = device.take_rows(self.targets, index)
        return block

    def centred(self, rows: HostArray, centre: Array | None = None) -> Centred:
        """About `centre`, or by default about the rows' own mean."""
        device, block = self.resources.device, self.read(rows)
        weights = np.ones(len(rows)) if self.data.weights is None else self.data.weights[rows]
        weight = float(weights.sum())
        shares = device.put(weights / weight)
        centre = shares @ block if centre is None else centre
        block -= centre
        offset = shares @ block
        if self.data.weights is not None:
            block *= device.put(np.sqrt(weights))[:, None]
        return Centred(block, weight, centre, offset)

    def about_mean(self, rows: HostArray, centre: Array, offset: Array) -> Array:
        """The rows of `centred`, about a mean that is known."""
        block, weights = self.centred(rows, centre).rows, self.data.weights_of(rows)
        block -= offset if weights is None else self.root_weights(rows)[:, None] * offset
        return block

    def triangular_root(self, rows: HostArray, centre: Array, offset: Array) -> Array:
        """R of the QR factorisation of the rows `about_mean`, a chunk at a time."""
        device = self.resources.device
        root = device.empty((0, self.width), device.xp.float64)
        for chunk in self.chunks(self.weighted(rows)):
            block = self.about_mean(chunk, centre, offset)
            root = device.triangular_factor(device.xp.concat([root, block]))
        return root

    def root_weights(self, rows: HostArray) -> Array:
        weights = self.data.weights_of(rows)
        return self.resources.device.put(
            np.ones(len(rows)) if weights is None else np.sqrt(weights)
        )


def varies(sum_of_squares: Array, weight: Array, mean: Array) -> Array:
    """False for a constant column, whose centred squares are only the residue of rounding."""
    return sum_of_squares > weight * (1e-3 * _EPSILON * mean) ** 2
