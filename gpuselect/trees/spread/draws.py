"""`RowDraws` and `SubsampleDraws`, which each partition makes for its own rows."""

import numpy as np

from gpuselect.backend.partitions import Parts, each, keep, over
from gpuselect.backend.partitions.columns import Column, extremes, first_reaching
from gpuselect.backend.types import HostArray
from gpuselect.resampling.draws import count_within, tickets
from gpuselect.resampling.subsamples import paces, require_runners
from gpuselect.trees.spread.fold import SpreadFold


class SpreadDraws:
    """Among the fold's rows, or only the `n_rows` of them that have weight."""

    def __init__(self, fold: SpreadFold, n_rows: int, n_draws: int, weights: Column | None) -> None:
        self.n_rows, self.n_draws = n_rows, n_draws
        least, most = (1, 1) if weights is None else extremes(weights)
        if least == most:
            self._spans = each(np.atleast_2d, fold.positions)
        else:
            own = keep(tickets, weights, most, n_rows)
            self._spans = each(_spans, own, fold.running(own), over(np.sum, own), n_rows)

    def counts(self, keys: HostArray) -> Parts:
        """(keys, rows), in the narrowest type that holds them."""
        counts: Parts = each(_count, keys, self.n_rows, self.n_draws, self._spans)
        return counts


def _spans(own: HostArray, running: HostArray, whole: int, n_rows: int) -> HostArray:
    return np.asarray(np.stack([running - own, running]) / whole * n_rows)


def _count(keys: HostArray, n_rows: int, n_draws: int, spans: HostArray) -> HostArray:
    counts = (count_within(key, n_rows, n_draws, spans) for key in keys)
    return np.stack([own.astype(np.min_scalar_type(own.max(initial=0))) for own in counts])


class SpreadSubsamples:
    def __init__(self, fold: SpreadFold, n_draws: int, weights: Column | None) -> None:
        self._fold, self.n_draws = fold, n_draws
        self._speeds = fold.ones() if weights is None else weights
        require_runners(n_draws, over(np.count_nonzero, self._speeds))

    def counts(self, keys: HostArray) -> Parts:
        fold, wanted = self._fold, np.array([[len(self._fold.rows) - self.n_draws + 1]])
        runners, groups = (fold.positions, self._speeds), each(np.zeros_like, fold.positions)
        slowest = [first_reaching(keep(paces, key, *runners), groups, None, wanted) for key in keys]
        counts: Parts = each(_winners, keys, np.ravel(slowest), *runners)
        return counts


def _winners(keys: HostArray, slowest: HostArray, *runners: HostArray) -> HostArray:
    wins = [paces(key, *runners) >= pace for key, pace in zip(keys, slowest, strict=True)]
    return np.array(wins, np.uint8)
