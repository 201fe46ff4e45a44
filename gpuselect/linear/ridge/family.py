"""Ridge and least squares in a search: one pass serves many splits and every penalty."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, groupby
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Dataset, Failure, LeftOut
from gpuselect.linear.batch import LinearBatch, Solution
from gpuselect.linear.family import LinearFamily, row_weights, suits_dense_solvers
from gpuselect.linear.passes import Passes
from gpuselect.linear.ridge.krylov import HISTORY, krylov_paths
from gpuselect.linear.ridge.left_out import leave_out_tall, leave_out_wide
from gpuselect.linear.ridge.paths import Problem, tall_paths, wide_path
from gpuselect.linear.ridge.wide_draws import SharedKernel
from gpuselect.linear.rows import Table
from gpuselect.linear.squares import RowSquares
from gpuselect.resampling.splits import Draw, Split

_VECTORS_PER_MODEL = 5


class _Group(NamedTuple):
    """Candidates that share a factorisation."""

    problem: Problem
    members: list[list[int]]
    alpha_index: HostArray
    """Each model's penalty for each target, as an index into `problem.alphas`."""


class RidgeFamily(LinearFamily):
    def __init__(self, data: Dataset, resources: Resources, seed: int | None = None) -> None:
        super().__init__(data, resources, seed)
        self._table = Table(data, resources)
        self._passes = Passes(self._table)
        self._is_direct = suits_dense_solvers(data.X)

    def _is_tall(self, n_rows: int) -> bool:
        return n_rows > self._table.n_features

    def _fit(self, splits: Iterator[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        groups, misfits = self._groups(candidates)
        failures: list[Failure] = []

        def method(split: Split) -> Callable[[Iterable[Split], list[_Group]], Iterator[Batch]]:
            failures.extend(Failure(split.number, [i], error) for i, error in misfits.items())
            if not self._is_direct:
                return self._fit_iteratively
            return self._fit_tall if self._is_tall(len(split.train)) else self._fit_wide

        for fit, run in groupby(splits, method):
            yield from fit(run, groups) if groups else ()
        yield from failures

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        groups, _ = self._groups(candidates)
        if not self._is_direct:
            shared, source = ["the splits advance side by side"], "run of conjugate gradients"
        elif not self._is_tall(len(self.data.y)):
            shared, source = [], "dual problem"
        else:
            shared, source = ["one pass of second moments for the splits"], "moments"
        if any(len(group.problem.alphas) > 1 for group in groups):
            shared.append(f"alpha: every value from the same {source}")
        return len(groups), shared

    def leaves_one_out(self, candidates: Sequence[Any]) -> bool:
        n_weighted = len(self._table.weighted(np.arange(len(self.data.y))))
        return n_weighted > 1 and not self._groups(candidates)[1]

    def leave_one_out(self, candidates: Sequence[Any], use: Callable[[LeftOut], None]) -> None:
        for group in self._groups(candidates)[0]:
            self._leave_one_out(group, use)

    def _leave_one_out(self, group: _Group, use: Callable[[LeftOut], None]) -> None:
        table, problem, alphas = self._table, group.problem, group.problem.alphas[group.alpha_index]
        alphas = alphas[:, :1] if (alphas == alphas[:, :1]).all() else alphas

        def deliver(rows: slice, predictions: Array, is_sound: HostArray) -> None:
            use(LeftOut(rows, group.members, predictions, is_sound))

        if len(self.data.y) > table.n_features + problem.fit_intercept:
            leave_out_tall(table, problem, self._passes.of_all_rows(), alphas, deliver)
        else:
            leave_out_wide(table, self.design(problem.fit_intercept), problem, alphas, deliver)

    def _groups(self, candidates: Sequence[Any]) -> tuple[list[_Group], dict[int, ValueError]]:
        models: dict[tuple[bool, float, float, int], dict[tuple[float, ...], list[int]]] = {}
        misfits = {}
        for index, candidate in enumerate(candidates):
            try:
                alphas = candidate._penalties(self._table.n_targets)
            except ValueError as error:
                misfits[index] = error
            else:
                tol, max_iter = (0.0, 0) if self._is_direct else candidate._stopping()
                key = bool(candidate.fit_intercept), candidate._cutoff(), tol, max_iter
                models.setdefault(key, {}).setdefault(alphas, []).append(index)
        groups = []
        for key, members in models.items():
            penalties, size = sorted(members), max(self.resources.budget // self._model_bytes(), 1)
            for part in (penalties[i : i + size] for i in range(0, len(penalties), size)):
                distinct = np.array(sorted(set(chain(*part))))
                index_ = distinct.searchsorted(part)
                groups.append(_Group(Problem(*key, distinct), [members[p] for p in part], index_))
        return groups, misfits

    def _model_bytes(self) -> int:
        return 8 * _VECTORS_PER_MODEL * self._table.n_features * self._table.n_targets

    def _fit_wide(self, splits: Iterable[Split], groups: list[_Group]) -> Iterator[Batch]:
        kernel = cache(partial(SharedKernel, self._table))
        for split in splits:
            for group in groups:
                start, problem = perf_counter(), group.problem
                if isinstance(split, Draw) and SharedKernel.fits(self._table):
                    path = kernel(problem.fit_intercept).path(problem, split.train)
                else:
                    path = wide_path(self._table, problem, split.train)
                yield self._batch(split, group, path, None, self.seconds_since(start))

    def _fit_tall(self, splits: Iterable[Split], groups: list[_Group]) -> Iterator[Batch]:
        for one in self._passes.over(splits, max(len(group.problem.alphas) for group in groups)):
            for group in groups:
                start, rows = perf_counter(), [split.train for split in one.splits]
                paths = tall_paths(self._table, group.problem, one.train, rows)
                seconds = (one.seconds / len(groups) + self.seconds_since(start)) / len(paths)
                for i, split in enumerate(one.splits):
                    yield self._batch(split, group, paths[i], one.moments_of(i), seconds)

    def _fit_iteratively(self, splits: Iterable[Split], groups: list[_Group]) -> Iterator[Batch]:
        table, n_rows = self._table, len(self.data.y)
        n_alphas = max(len(group.problem.alphas) for group in groups)
        lane_bytes = 8 * table.n_targets * ((HISTORY + 8) * table.n_features + 8 * n_rows)
        for window in self.windows(splits, lane_bytes + n_alphas * self._model_bytes()):
            weights = np.stack([row_weights(self.data, split.train) for split in window])
            for group in groups:
                start, design = perf_counter(), self.design(group.problem.fit_intercept)
                with self.resources.own_threads():
                    squares = RowSquares(design, self.data.y.reshape(n_rows, -1), weights)
                    paths = krylov_paths(design, squares, group.problem)
                seconds = self.seconds_since(start) / len(window)
                for split, path in zip(window, paths, strict=True):
                    yield self._batch(split, group, path, None, seconds)

    def _batch(
        self, split: Split, group: _Group, path: Solution, moments: Any, seconds: float
    ) -> LinearBatch:
        """Pick out each model's solution for each target."""
        device, (n_models, n_targets) = self.resources.device, group.alpha_index.shape
        index = group.alpha_index * n_targets + np.arange(n_targets)

        def pick(array: Array) -> Array:
            flat = device.xp.reshape(array, (-1, *array.shape[2:]))
            picked = device.xp.take(flat, device.put(index.ravel()), axis=0)
            return device.xp.reshape(picked, (n_models, *array.shape[1:]))

        progress = None if path.progress is None else path.progress.ravel()[index]
        models = Solution(pick(path.coef), pick(path.intercept), progress, path.spectrum)
        y_ndim = self.data.y.ndim
        return LinearBatch(
            split, group.members, None, seconds, self.resources, models, y_ndim, moments
        )
