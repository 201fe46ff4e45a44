"""Bootstrap samples as vectors of counts, the same on every device and in any partitions."""

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.resampling.rules import BELOW_ONE, STRETCH
from gpuselect.resampling.subsamples import uniforms_at

MAX_DRAWS = 2**31 - 1


class RowDraws:
    """Draws `n_draws` of `n_rows` rows with replacement, with chances that follow `weights`."""

    def __init__(self, device: Device, n_rows: int, n_draws: int, weights: HostArray | None):
        self.device, self.n_rows, self.n_draws = device, n_rows, n_draws
        ends, guide = np.empty(0), np.empty(0, np.int32)
        if weights is not None and (weights != weights[0]).any():
            running = np.cumsum(tickets(weights, weights.max(), n_rows))
            ends = running / running[-1] * n_rows
            guide = np.searchsorted(ends, np.arange(n_rows), side="right").astype(np.int32)
        self._ends, self._guide = device.put(ends), device.put(guide)

    def counts(self, keys: HostArray) -> Array:
        """How often each key's sample holds each row: (keys, rows)."""
        device, dealt = self.device, _deal(keys, self.n_rows, self.n_draws)
        counts = device.full((len(keys), self.n_rows), 0, device.xp.int32)
        tables = device.put(dealt), self._ends, self._guide, counts
        device.kernels("gpuselect.resampling").count_draws(
            device, device.put(keys), self.n_draws, *tables
        )
        return counts


def tickets(weights: HostArray, most: float, n_rows: int) -> HostArray:
    """Weights as integers, whose running sums do not depend on the order of additions."""
    return np.asarray(np.rint(weights / most * 2.0 ** (62 - n_rows.bit_length())), np.int64)


def _deal(keys: HostArray, n_rows: int, n_draws: int) -> HostArray:
    """The first draw of each stretch, and then `n_draws`: (keys, stretches + 1)."""
    dealt = np.zeros((len(keys), -(-n_rows // STRETCH) + 1), np.int64)
    dealt[:, -1] = n_draws
    if n_rows > STRETCH:
        shares = np.diff([*range(0, n_rows, STRETCH), n_rows]) / n_rows
        for key, firsts in zip(keys.tolist(), dealt, strict=True):
            firsts[1:] = np.random.default_rng(key % 2**64).multinomial(n_draws, shares).cumsum()
    return dealt


def count_within(key: int, n_rows: int, n_draws: int, spans: HostArray) -> HostArray:
    """`RowDraws.counts` of some rows alone, given where each starts and ends: (2, rows).

    Rows of equal weight have no ends, and start at their numbers. The rows are in order.
    """
    counts = np.zeros(spans.shape[1], np.int64)
    if not counts.size:
        return counts
    (dealt,), starts, ends = _deal(np.array([key]), n_rows, n_draws), spans[0], spans[-1]
    for stretch in range(int(starts[0]) // STRETCH, min(int(ends[-1]), n_rows - 1) // STRETCH + 1):
        first, stop = stretch * STRETCH, min(stretch * STRETCH + STRETCH, n_rows)
        own = slice(np.searchsorted(ends, first), np.searchsorted(starts, stop))
        offsets = uniforms_at(key, np.arange(dealt[stretch], dealt[stretch + 1])) * (stop - first)
        points = np.minimum(first + offsets, stop * BELOW_ONE)
        if len(spans) == 1:
            hits = np.bincount(points.astype(np.int64) - first, minlength=stop - first)
            counts[own] = hits[starts[own] - first]
        else:
            counts[own] += np.diff(np.searchsorted(np.sort(points), spans[:, own]), axis=0)[0]
    return counts
