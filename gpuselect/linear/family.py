"""Ridge and least squares in a search: one pass serves many splits and every penalty."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.inputs import require_some_weight
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Dataset, Failure, Family
from gpuselect.linear.moments import Moments, block_moments, combine, mean_squared_errors
from gpuselect.linear.paths import Path, Problem, tall_paths, wide_path
from gpuselect.linear.predictions import predict_rows
from gpuselect.linear.rows import Table
from gpuselect.resampling.overlap import SplitGroup, group_splits
from gpuselect.resampling.splits import Split

# Matrices of features x features that a split needs at once: its blocks, its two sets of moments,
# its equations and their factors.
_SQUARES_PER_SPLIT = 10
_MOST_SPLITS = 64  # merging blocks costs the square of their number
_CPU_GROUP_BYTES = 2**29


class _Group(NamedTuple):
    """Candidates that share a factorisation."""

    problem: Problem
    members: list[list[int]]
    alpha_index: HostArray
    """Each model's penalty for each target, as an index into `problem.alphas`."""


@dataclass
class RidgeBatch(Batch):
    table: Table
    path: Path
    """With one entry for each model."""
    moments: tuple[Moments, Moments] | None
    """Of the test rows and of the training rows."""

    def respond(self, rows: HostArray, models: slice) -> Array:
        coef, intercept = self.path.coef[models, ...], self.path.intercept[models, :]
        return predict_rows(self.table.resources, self.table.data.X, rows, coef, intercept)

    def mean_squared_errors(self, on_training_rows: bool, models: slice) -> Array | None:
        if self.moments is None:
            return None
        device, moments = self.table.resources.device, self.moments[on_training_rows]
        coef, intercept = self.path.coef[models, ...], self.path.intercept[models, :]
        return mean_squared_errors(device, moments, coef, intercept)

    def install(self, model: int, estimator: Any) -> None:
        to_host = self.table.resources.device.to_host
        coef, intercept = (to_host(array[model, ...]).copy() for array in self.path[:2])
        estimator._set_solution(coef, intercept, self.table.data.y.ndim, self.path.spectrum)


class RidgeFamily(Family):
    def __init__(self, data: Dataset, resources: Resources) -> None:
        super().__init__(data, resources)
        self._table = Table(data, resources)
        self._all_rows: Moments | None = None  # kept from a search's pass, for its refit

    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        groups, misfits = self._groups(candidates)
        failures: list[Failure] = []

        def usable_splits() -> Iterator[Split]:
            for split in splits:
                try:
                    require_some_weight(self.data.weights_of(split.train))
                except ValueError as error:
                    failures.append(Failure(split.number, list(range(len(candidates))), error))
                    continue
                failures.extend(Failure(split.number, [i], error) for i, error in misfits.items())
                if groups:
                    yield split

        n_features = self._table.n_features
        for is_tall, run in groupby(usable_splits(), lambda split: len(split.train) > n_features):
            yield from (self._fit_tall if is_tall else self._fit_wide)(run, groups)
        yield from failures

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        groups, _ = self._groups(candidates)
        shared = ["one pass of second moments for the splits, where rows outnumber features"]
        if any(len(group.problem.alphas) > 1 for group in groups):
            shared.append("alpha: every value from the same moments")
        return len(groups), shared

    def _groups(self, candidates: Sequence[Any]) -> tuple[list[_Group], dict[int, ValueError]]:
        models: dict[tuple[bool, float], dict[tuple[float, ...], list[int]]] = {}
        misfits = {}
        for index, candidate in enumerate(candidates):
            try:
                alphas = candidate._penalties(self._table.n_targets)
            except ValueError as error:
                misfits[index] = error
            else:
                key = bool(candidate.fit_intercept), candidate._cutoff()
                models.setdefault(key, {}).setdefault(alphas, []).append(index)
        groups = []
        for key, members in models.items():
            distinct, alpha_index = np.unique(list(members), return_inverse=True)
            groups.append(_Group(Problem(*key, distinct), list(members.values()), alpha_index))
        return groups, misfits

    def _fit_wide(self, splits: Iterable[Split], groups: list[_Group]) -> Iterator[Batch]:
        for split in splits:
            for group in groups:
                start = perf_counter()
                path = wide_path(self._table, group.problem, split.train)
                yield self._batch(split, group, path, None, self._seconds_since(start))

    def _fit_tall(self, splits: Iterable[Split], groups: list[_Group]) -> Iterator[Batch]:
        most_splits = self._most_splits(groups)
        for overlap in group_splits(splits, len(self.data.y), most_splits):
            start = perf_counter()
            train, test = self._moments(overlap, 2 * most_splits)
            pass_seconds = self._seconds_since(start) / len(groups)
            for group in groups:
                start, rows = perf_counter(), [split.train for split in overlap.splits]
                paths = tall_paths(self._table, group.problem, train, rows)
                seconds = (pass_seconds + self._seconds_since(start)) / len(paths)
                for i, split in enumerate(overlap.splits):
                    moments = test.select(slice(i, i + 1)), train.select(slice(i, i + 1))
                    yield self._batch(split, group, paths[i], moments, seconds)

    def _most_splits(self, groups: list[_Group]) -> int:
        table, resources = self._table, self.resources
        n_solutions = table.n_targets * sum(len(group.problem.alphas) for group in groups)
        size = 8 * table.width * (_SQUARES_PER_SPLIT * table.width + 3 * n_solutions)
        resources.require(size, f"A fit on {table.n_features:,} features", "Use fewer features.")
        room = resources.batch_bytes(_CPU_GROUP_BYTES) * resources.n_threads
        return max(min(room // (size + 8 * len(self.data.y)), _MOST_SPLITS), 1)

    def _moments(self, overlap: SplitGroup, most_pieces: int) -> tuple[Moments, Moments]:
        """Of the splits' training rows and test rows."""
        is_plain_fit = overlap.splits[0].is_plain_fit
        if not is_plain_fit or self._all_rows is None:
            device = self.resources.device
            pieces, block = block_moments(self._table, overlap.blocks(), most_pieces)
            self._all_rows = combine(device, pieces, np.ones((1, len(block))))
            if not is_plain_fit:
                train, test = overlap.train_counts[:, block], overlap.test_counts[:, block]
                return combine(device, pieces, train), combine(device, pieces, test)
        return self._all_rows, self._all_rows

    def _seconds_since(self, start: float) -> float:
        self.resources.device.synchronize()
        return perf_counter() - start

    def _batch(
        self, split: Split, group: _Group, path: Path, moments: Any, seconds: float
    ) -> RidgeBatch:
        """Pick out each model's solution for each target."""
        device, (n_models, n_targets) = self.resources.device, group.alpha_index.shape
        index = device.put((group.alpha_index * n_targets + np.arange(n_targets)).ravel())

        def pick(array: Array) -> Array:
            flat = device.xp.reshape(array, (-1, *array.shape[2:]))
            picked = device.xp.take(flat, index, axis=0)
            return device.xp.reshape(picked, (n_models, *array.shape[1:]))

        models = Path(pick(path.coef), pick(path.intercept), path.spectrum)
        return RidgeBatch(split, group.members, None, seconds, self._table, models, moments)
