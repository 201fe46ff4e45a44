"""Searches over rows that stay in their Dask partitions."""

import pickle
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import is_dask
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import HostArray
from gpuselect.learner import Learner, require_spread_family
from gpuselect.resampling.record import SplitRecord
from gpuselect.resampling.splits import Split
from gpuselect.rows.dataset import SpreadDataset
from gpuselect.rows.folds import check_splitter, count_splits, reads_groups, spread_splits
from gpuselect.rows.reading import read_spread
from gpuselect.rows.scoring import (
    Job,
    Measure,
    measure_of,
    portable,
    require_probabilities,
    score_jobs,
)
from gpuselect.search.batch_scoring import record_fits
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.fits import Fits
from gpuselect.search.ledger import tolerate
from gpuselect.search.scorers import Scorer
from gpuselect.search.task import Task, make_task, routed_task

_MOST_BATCHES = 64
_CPU_MODEL_BYTES = 2**27


@dataclass
class SpreadTask(Task):
    """Its data is read when the evaluation is opened, and only then has it any splits."""

    def read(self, learner: Learner, weights: Any) -> SpreadDataset:
        """All that can be refused is, before the first pass."""
        require_spread_family(learner)
        groups = self.split_params.get("groups")
        check_splitter(self.cv, is_classifier(learner), groups is not None)
        self.measures = {s.name: _measure(learner, s, weights) for s in self.scorers}
        groups = groups if reads_groups(self.cv) else None
        self.data = read_spread(learner, self.X, self.y, weights, groups)
        return self.data

    @property
    def has_several_labels(self) -> bool:
        return False  # reading y refuses them

    @cached_property
    def n_rows(self) -> int:
        return len(self.data.y)

    @cached_property
    def expected_splits(self) -> int:
        return 5 if isinstance(self.cv, Iterator) else count_splits(self.cv, self.data)

    def splits(self, resources: Resources | None = None) -> Iterator[Split]:
        assert resources is not None
        self._entries: list[list[int]] = []
        for split in spread_splits(self.cv, self.data, resources):
            sets: list[Any] = [split.train, split.test]
            self._entries.append([*(rows.mark for rows in sets), *map(len, sets)])
            yield split

    def log_splits(self) -> None:
        """They always are."""

    def split_record(self) -> SplitRecord:
        table = np.array(self._entries, np.int64).reshape(-1, 4)
        return SplitRecord(self.n_rows, self.data.checksum, table[:, :2], table[:, 2:])


def make_any_task(estimator: Any, X: Any, y: Any, cv: Any, *others: Any, **options: Any) -> Task:
    """`make_task`, for callers that take Dask collections too."""
    if not is_dask(X):
        return make_task(estimator, X, y, cv, *others, **options)
    if cv is None or isinstance(cv, Integral):
        cv = check_cv(cv, [0, 1], classifier=is_classifier(estimator))
    elif not isinstance(cv, Iterator | str):
        cv = check_cv(cv)
    task = SpreadTask(**vars(routed_task(estimator, X, y, cv, *others, **options)))
    if len(task.devices) > 1:
        raise NotSupportedError(
            f"device={list(task.devices)} is not supported on Dask partitions. Start a worker for "
            'each GPU, and pass device="cuda".'
        )
    return task


def _measure(learner: Learner, scorer: Scorer, weights: Any) -> Measure:
    own = scorer.params.get("sample_weight")
    if scorer.params.keys() - {"sample_weight"} or not (own is None or own is weights):
        raise NotSupportedError(
            f"On Dask partitions, the scorer {scorer.name} can be given only the fits' weights."
        )
    scoring = scorer.standard_name or scorer.call
    measure = measure_of(scoring, is_classifier(learner), own is not None)
    require_probabilities(learner, measure)
    return measure


class SpreadEvaluation(BatchedEvaluation):
    """Batches wait for each other, so that one pass over the rows scores many."""

    task: SpreadTask

    def evaluate(self, splits: Iterator[Split], candidates: HostArray) -> Generator[int]:
        self._waiting: list[tuple[Fits, dict[str, Job]]] = []
        self._waiting_bytes = 0
        room = min(self.task.data.task_memory // 8, _CPU_MODEL_BYTES)
        for number in super().evaluate(splits, candidates):
            yield number
            if len(self._waiting) == _MOST_BATCHES or self._waiting_bytes > room:
                yield from self._score()
        yield from self._score()

    def record(self, fits: Fits) -> None:
        batch, jobs = portable(fits.batch, self.family.resources), {}
        for part, rows in self.options.parts(fits.split).items():
            known = fits.mean_squared_errors(part, slice(None))
            jobs[part] = Job(batch, rows, self.task.measures, known)  # type: ignore[arg-type]
        self._waiting.append((fits, jobs))
        self._waiting_bytes += len(pickle.dumps(batch, protocol=5))

    def _score(self) -> Iterator[int]:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if not waiting:
            return
        start, jobs = perf_counter(), [job for _, jobs in waiting for job in jobs.values()]
        results = iter(score_jobs(self.task.data, jobs))
        seconds = (perf_counter() - start) / len(waiting)
        for fits, parts in waiting:
            number, members = fits.split.number, fits.batch.members
            candidates = fits.candidates[np.concatenate(members)]
            for part in parts:
                for name, scores in next(results).items():
                    if isinstance(scores, ValueError):
                        error = tolerate(scores, self.options.error_score)
                        self.ledger.score_errors[error] += len(candidates)
                    else:
                        scores = np.repeat(scores, list(map(len, members)))
                        self.ledger.record(f"{part}_{name}", number, candidates, scores)
            record_fits(self.ledger, self.options, fits, seconds)
            yield number
