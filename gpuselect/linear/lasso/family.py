"""Lasso and elastic net in a search: every split and `l1_ratio` follows its path at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from time import perf_counter
from typing import Any

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.batches import Batch, Dataset
from gpuselect.linear.batch import LinearBatch
from gpuselect.linear.family import LinearFamily, row_weights, suits_dense_solvers
from gpuselect.linear.lanes import Footprint, Paths, plan_paths
from gpuselect.linear.lasso.paths import follow_paths, longest_run
from gpuselect.linear.passes import Pass, Passes
from gpuselect.linear.rows import Table
from gpuselect.linear.squares import MomentSquares, RowSquares, Squares
from gpuselect.resampling.splits import Split

# Second moments cost as much as a sweep over the rows for every fifty or so features.
_FEATURES_WORTH_MOMENTS = 1000
_FEATURES_PER_MODEL = 30
_VECTORS_PER_LANE = 16

_Groups = dict[tuple[bool, bool], Paths]


class LassoFamily(LinearFamily):
    def __init__(self, data: Dataset, resources: Resources, seed: int | None = None) -> None:
        super().__init__(data, resources, seed)
        self._table = Table(data, resources)
        self._passes = Passes(self._table)
        self._most_models = 0  # of any fit so far: a refit uses the moments that its search made

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        groups = _groups(candidates).values()
        n_paths = sum(len(paths.starts) for paths in groups)
        shared = ["the splits advance side by side"]
        if self._uses_moments(self.data.X.shape[0]):
            shared.append("one pass of second moments for the splits")
        if n_paths < sum(len(paths.members) for paths in groups):
            shared.append("alpha: one warm-started path")
        return n_paths, shared

    def groups(self, candidates: Sequence[Any]) -> list[list[int]]:
        return [run for paths in _groups(candidates).values() for run in paths.candidates_by_run()]

    def _fit(self, splits: Iterator[Split], candidates: Sequence[Any]) -> Iterator[Batch]:
        groups = _groups(candidates)
        self._most_models = max(self._most_models, len(candidates))
        for uses_moments, run in groupby(splits, lambda s: self._uses_moments(len(s.train))):
            yield from (self._fit_moments if uses_moments else self._fit_rows)(run, groups)

    def _uses_moments(self, n_rows: int) -> bool:
        n_features = self._table.n_features
        return (
            n_rows > n_features
            and n_features <= _FEATURES_WORTH_MOMENTS + _FEATURES_PER_MODEL * self._most_models
            and suits_dense_solvers(self.data.X)
            and self._passes.split_bytes(1) < self.resources.memory
        )

    def _fit_moments(self, splits: Iterable[Split], groups: _Groups) -> Iterator[Batch]:
        n_models = max(len(paths.members) for paths in groups.values())
        for one in self._passes.over(splits, n_models):
            for (fit_intercept, positive), paths in groups.items():
                start = perf_counter() - one.seconds / len(groups)
                squares = MomentSquares(self._table, one.train, fit_intercept)
                yield from self._follow(one.splits, squares, paths, positive, start, one)

    def _fit_rows(self, splits: Iterable[Split], groups: _Groups) -> Iterator[Batch]:
        table, n_rows = self._table, len(self.data.y)
        most = max(map(self._footprint(n_rows).of, groups.values()))
        for window in self.windows(splits, most):
            weights = np.stack([row_weights(self.data, split.train) for split in window])
            for (fit_intercept, positive), paths in groups.items():
                start, targets = perf_counter(), self.data.y.reshape(n_rows, table.n_targets)
                squares = RowSquares(self.design(fit_intercept), targets, weights)
                yield from self._follow(window, squares, paths, positive, start, None)

    def _follow(
        self,
        splits: list[Split],
        squares: Squares,
        all_paths: Paths,
        positive: bool,
        start: float,
        moments: Pass | None,
    ) -> Iterator[Batch]:
        resources, footprint = self.resources, self._footprint(0 if moments else len(self.data.y))
        table = self._table
        n_values = table.n_features * (table.n_features if moments else len(self.data.y))
        longest = longest_run(resources, all_paths, len(splits) * table.n_targets, n_values)
        for paths in all_paths.cut(footprint, resources.budget // len(splits), longest):
            with resources.own_threads(), paths.advancing(len(splits), self._table.n_targets):
                solutions = follow_paths(resources, squares, paths, positive)
            seconds = self.seconds_since(start) / len(splits)
            for i, (split, solution) in enumerate(zip(splits, solutions, strict=True)):
                known = moments.moments_of(i) if moments else None
                yield LinearBatch(
                    split,
                    paths.members,
                    None,
                    seconds,
                    resources,
                    solution,
                    self.data.y.ndim,
                    known,
                )
            start = perf_counter()

    def _footprint(self, residual_length: int) -> Footprint:
        n_features, n_targets = self._table.n_features, self._table.n_targets
        lane = 8 * _VECTORS_PER_LANE * (n_features + residual_length)
        return Footprint(n_targets * lane, n_targets * 16 * n_features)


def _groups(candidates: Sequence[Any]) -> _Groups:
    return plan_paths(candidates, lambda c: (bool(c.fit_intercept), bool(c.positive)))
