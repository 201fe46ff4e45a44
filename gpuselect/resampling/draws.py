"""Bootstrap samples as vectors of counts, the same on every device."""

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray

MAX_DRAWS = 2**31 - 1


class RowDraws:
    """Draws `n_draws` of `n_rows` rows with replacement, with chances that follow `weights`."""

    def __init__(self, device: Device, n_rows: int, n_draws: int, weights: HostArray | None):
        self.device, self.n_rows, self.n_draws = device, n_rows, n_draws
        ends, guide = np.empty(0), np.empty(0, np.int32)
        if weights is not None and (weights != weights[0]).any():
            running = np.cumsum(weights / weights.max())
            ends = running / running[-1] * n_rows
            guide = np.searchsorted(ends, np.arange(n_rows), side="right").astype(np.int32)
        self._ends, self._guide = device.put(ends), device.put(guide)

    def counts(self, keys: HostArray) -> Array:
        """How often each key's sample holds each row: (keys, rows)."""
        device = self.device
        counts = device.full((len(keys), self.n_rows), 0, device.xp.int32)
        device.kernels("gpuselect.resampling").count_draws(
            device, device.put(keys), self.n_draws, self._ends, self._guide, counts
        )
        return counts
