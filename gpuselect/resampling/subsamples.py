"""Draws without replacement, and draws of features. They are made on the host."""

from typing import Any

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.random import draw_below
from gpuselect.backend.types import Array, HostArray


def uniforms(keys: Any, size: int) -> HostArray:
    """`size` numbers in [0, 1) for each key, along a new last axis."""
    column: Any = np.asarray(keys)[..., None]
    counters: Any = np.arange(size)
    with np.errstate(over="ignore"):
        return np.asarray(draw_below(column, counters, 1))


def draw_features(keys: HostArray, n_features: int, size: int, with_replacement: bool) -> HostArray:
    """(keys, size)"""
    if with_replacement:
        return (uniforms(keys, size) * n_features).astype(np.int64)
    return np.sort(np.argsort(uniforms(keys, n_features))[:, :size])


class SubsampleDraws:
    """`RowDraws` without replacement: the rows that win a race, at speeds that follow `weights`."""

    def __init__(self, device: Device, n_rows: int, n_draws: int, weights: HostArray | None):
        self.device, self.n_rows, self.n_draws = device, n_rows, n_draws
        self._speeds = np.ones(n_rows) if weights is None else weights
        if n_draws > np.count_nonzero(self._speeds):
            raise ValueError(
                f"max_samples asks for {n_draws:,} rows without replacement, and only "
                f"{np.count_nonzero(self._speeds):,} have weight."
            )

    def counts(self, keys: HostArray) -> Array:
        counts = np.zeros((len(keys), self.n_rows), np.int32)
        for key, sample in zip(keys, counts, strict=True):
            pace = self._speeds / -np.log(np.maximum(uniforms(key, self.n_rows), 1e-300))
            sample[np.argpartition(-pace, self.n_draws - 1)[: self.n_draws]] = 1
        return self.device.put(counts)
