"""Draws without replacement, and draws of features. They are made on the host."""

from typing import Any

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.random import draw_below
from gpuselect.backend.types import Array, HostArray


def uniforms(keys: Any, size: int) -> HostArray:
    """`size` numbers in [0, 1) for each key, along a new last axis."""
    return uniforms_at(keys, np.arange(size))


def uniforms_at(keys: Any, counters: Any) -> HostArray:
    column: Any = np.asarray(keys)[..., None]
    with np.errstate(over="ignore"):
        return np.asarray(draw_below(column, counters, 1))


def draw_features(keys: HostArray, n_features: int, size: int, with_replacement: bool) -> HostArray:
    """(keys, size)"""
    if with_replacement:
        return (uniforms(keys, size) * n_features).astype(np.int64)
    return np.sort(np.argsort(uniforms(keys, n_features))[:, :size])


def paces(key: int, rows: HostArray, speeds: HostArray) -> HostArray:
    return np.asarray(speeds / -np.log(np.maximum(uniforms_at(key, rows), 1e-300)))


def require_runners(n_draws: int, n_with_weight: int) -> None:
    if n_draws > n_with_weight:
        raise ValueError(
            f"max_samples asks for {n_draws:,} rows without replacement, and only "
            f"{n_with_weight:,} have weight."
        )


class SubsampleDraws:
    """`RowDraws` without replacement: the rows that win a race, at speeds that follow `weights`."""

    def __init__(self, device: Device, n_rows: int, n_draws: int, weights: HostArray | None):
        self.device, self.n_rows, self.n_draws = device, n_rows, n_draws
        self._speeds = np.ones(n_rows) if weights is None else weights
        require_runners(n_draws, int(np.count_nonzero(self._speeds)))

    def counts(self, keys: HostArray) -> Array:
        counts = np.zeros((len(keys), self.n_rows), np.int32)
        for key, sample in zip(keys, counts, strict=True):
            pace = paces(key, np.arange(self.n_rows), self._speeds)
            sample[np.argpartition(-pace, self.n_draws - 1)[: self.n_draws]] = 1
        return self.device.put(counts)
