"""Passes over the rows, each of which gives the moments of a group of splits."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from gpuselect.linear.drawn import DrawnMoments
from gpuselect.linear.family import count_splits_that_fit
from gpuselect.linear.moments import Moments, block_moments, combine
from gpuselect.linear.rows import Table
from gpuselect.resampling.overlap import SplitGroup, group_splits
from gpuselect.resampling.splits import Draw, Split, all_rows

# Matrices of features x features that a split needs at once: its blocks, its two sets of moments,
# its equations and their factors.
_SQUARES_PER_SPLIT = 10
_BYTES_PER_DRAWN_ROW = 16


class Pass(NamedTuple):
    splits: list[Split]
    train: Moments
    test: Moments
    seconds: float

    def moments_of(self, i: int) -> tuple[Moments, Moments]:
        return self.test.select(slice(i, i + 1)), self.train.select(slice(i, i + 1))


class Passes:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._all_rows: Moments | None = None  # kept from a search's pass, for its refit

    def split_bytes(self, n_models: int) -> int:
        table = self._table
        return 8 * table.width * (_SQUARES_PER_SPLIT * table.width + 3 * n_models * table.n_targets)

    def over(self, splits: Iterable[Split], n_models: int) -> Iterator[Pass]:
        table, resources = self._table, self._table.resources
        what = f"A fit on {table.n_features:,} features"
        resources.require(self.split_bytes(1), what, "Use fewer features.")
        for are_draws, run in groupby(splits, lambda split: isinstance(split, Draw)):
            yield from (self._over_draws if are_draws else self._over_blocks)(run, n_models)

    def _over_draws(self, draws: Iterator[Any], n_models: int) -> Iterator[Pass]:
        table, device, moments = (
            self._table,
            self._table.resources.device,
            DrawnMoments(self._table),
        )
        draw_bytes = self.split_bytes(n_models) + _BYTES_PER_DRAWN_ROW * len(table.data.y)
        size = min(count_splits_that_fit(table.resources, draw_bytes), moments.window)
        while window := list(islice(draws, size)):
            start = perf_counter()
            train, test, is_sound = moments.of(window)
            if len(sound := np.flatnonzero(is_sound)):
                train, test = train.take(device, sound), test.take(device, sound)
                yield Pass([window[i] for i in sound], train, test, perf_counter() - start)
            yield from self._over_blocks((window[i] for i in np.flatnonzero(~is_sound)), n_models)

    def _over_blocks(self, splits: Iterator[Split], n_models: int) -> Iterator[Pass]:
        table, resources = self._table, self._table.resources
        split_bytes = self.split_bytes(n_models) + 8 * len(table.data.y)
        most_splits = count_splits_that_fit(resources, split_bytes)
        for overlap in group_splits(splits, len(table.data.y), most_splits):
            start = perf_counter()
            train, test = self._moments(overlap, 2 * most_splits)
            resources.device.synchronize()
            yield Pass(overlap.splits, train, test, perf_counter() - start)

    def of_all_rows(self) -> Moments:
        return next(self.over([all_rows(len(self._table.data.y))], 1)).train

    def _moments(self, overlap: SplitGroup, most_pieces: int) -> tuple[Moments, Moments]:
        is_plain_fit = overlap.splits[0].is_plain_fit
        if not is_plain_fit or self._all_rows is None:
            device = self._table.resources.device
            pieces, block = block_moments(self._table, overlap.blocks(), most_pieces)
            self._all_rows = combine(device, pieces, np.ones((1, len(block))))
            if not is_plain_fit:
                train, test = overlap.train_counts[:, block], overlap.test_counts[:, block]
                return combine(device, pieces, train), combine(device, pieces, test)
        return self._all_rows, self._all_rows
