"""Each partition's moments, about its own means, merged in pairs."""

from collections.abc import Iterator
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import over
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.family import count_splits_that_fit
from gpuselect.linear.moments import Moments, combine, concatenate
from gpuselect.linear.passes import Pass, Passes
from gpuselect.linear.rows import Table
from gpuselect.resampling.splits import Split
from gpuselect.rows.dataset import Site, SpreadDataset
from gpuselect.rows.row_sets import Share, SplitPart, Targets


class SpreadTable(Table):
    data: SpreadDataset

    def triangular_root(self, rows: Any, centre: Array, offset: Array) -> Array:
        """The R of two sets of rows is that of their two Rs, one above the other."""
        data, shares = self.data, self.data.shares([rows], ordered=False)
        arguments = data.site, data.features, data.targets, shares, centre, offset
        return over(_root, *arguments, merge=_merge_roots)


def _root(site: Site, X: Array, targets: Targets, shares: list[Share], *mean: HostArray) -> Array:
    with site.open(X, targets) as (data, resources):
        device, table = resources.device, Table(data, resources)
        root = table.triangular_root(shares[0].rows(targets), *map(device.put, mean))
        return device.to_host(root)


def _merge_roots(one: HostArray, other: HostArray) -> Array:
    return CPU.triangular_factor(np.concatenate([one, other]))


class SpreadPasses(Passes):
    _table: SpreadTable

    def _over_blocks(self, splits: Iterator[Split], n_models: int) -> Iterator[Pass]:
        data, resources = self._table.data, self._table.resources
        size = count_splits_that_fit(resources, self.split_bytes(n_models))
        while window := list(islice(splits, size)):
            start = perf_counter()
            if window[0].is_plain_fit and self._all_rows is not None:
                yield Pass(window, self._all_rows, self._all_rows, 0.0)
                continue
            sets = [split.train for split in window] + [split.test for split in window]
            arguments = data.site, data.features, data.targets, data.shares(sets, ordered=False)
            moments, n = over(_moments, *arguments, merge=_merge_moments), len(window)
            self._all_rows = moments.select(slice(2 * n, None))
            train, test = moments.select(slice(n)), moments.select(slice(n, 2 * n))
            yield Pass(window, train, test, perf_counter() - start)


def _moments(site: Site, X: Array, targets: Targets, shares: list[Share]) -> Moments | None:
    """Of the splits' training rows, then of their test rows, then of all rows."""
    if targets.weights is not None and not targets.weights.any():
        return None
    n = len(shares) // 2
    splits = (SplitPart(i, shares[i].rows(targets), shares[n + i].rows(targets)) for i in range(n))
    with site.open(X, targets) as (data, resources):
        passes = Passes(Table(data, resources))
        train, test = zip(*(one[1:3] for one in passes.over(splits, 1)), strict=True)
        weight, *arrays = concatenate(resources.xp, [*train, *test, passes.of_all_rows()])
        return Moments(weight, *map(resources.device.to_host, arrays))


def _merge_moments(one: Moments | None, other: Moments | None) -> Moments | None:
    if one is None or other is None:
        return one or other
    both, n = concatenate(np, [one, other]), len(one.weight)
    pairs = (both.select(slice(i, None, n)) for i in range(n))
    return concatenate(np, [combine(CPU, pair, np.ones((1, 2))) for pair in pairs])
