"""Searches over rows that stay in their Dask partitions."""

import pickle
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from time import perf_counter
from typing import Any, NamedTuple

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
from gpuselect.rows.measures import Measure, measure_of
from gpuselect.rows.reading import read_spread
from gpuselect.rows.scoring import Job, portable, score_jobs
from gpuselect.rows.whole_scores import Score
from gpuselect.search.batch_scoring import record_fits
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.fits import Fits
from gpuselect.search.ledger import tolerate
from gpuselect.search.scorers import Scorer
from gpuselect.search.task import Task, make_task, routed_task

_MOST_BATCHES = 64
_CPU_MODEL_BYTES = 2**27
_SECONDS_OF_UNSCORED_FITS = 60  # which a checkpoint would lose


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
    return measure_of(learner, scorer.standard_name or scorer.call, own is not None)


class _Waiting(NamedTuple):
    fits: Fits
    jobs: dict[str, Job]
    n_bytes: int


class SpreadEvaluation(BatchedEvaluation):
    """Batches wait for each other, so that one pass over the rows scores many."""

    task: SpreadTask

    def evaluate(self, splits: Iterator[Split], candidates: HostArray) -> Generator[int]:
        self._waiting: list[_Waiting] = []
        room = min(self.task.data.task_memory // 8, _CPU_MODEL_BYTES)
        for number in super().evaluate(splits, candidates):
            yield number
            is_full = sum(one.n_bytes for one in self._waiting) > room
            seconds = sum(one.fits.batch.seconds for one in self._waiting)
            is_late = self.is_saved and seconds > _SECONDS_OF_UNSCORED_FITS
            if is_full or is_late or len(self._waiting) == _MOST_BATCHES:
                yield from self._score()
        yield from self._score()

    def record(self, fits: Fits) -> None:
        batch, jobs = portable(fits.batch, self.family.resources), {}
        parts: dict[str, Any] = self.options.parts(fits.split)
        for part, rows in parts.items():
            known = fits.mean_squared_errors(part, slice(None))
            jobs[part] = Job(batch, rows, self.task.measures, known)
        self._waiting.append(_Waiting(fits, jobs, len(pickle.dumps(batch))))

    def _score(self) -> Iterator[int]:
        waiting, self._waiting = self._waiting, []
        start, jobs = perf_counter(), [job for one in waiting for job in one.jobs.values()]
        results = iter(score_jobs(self.task.data, jobs))
        seconds = perf_counter() - start
        for fits, parts, _ in waiting:
            for part in parts:
                for name, scores in next(results).items():
                    self._record_scores(fits, f"{part}_{name}", scores)
            record_fits(self.ledger, self.options, fits, seconds / len(waiting))
            yield fits.split.number

    def _record_scores(self, fits: Fits, column: str, scores: list[Score]) -> None:
        for members, score in zip(fits.batch.members, scores, strict=True):
            if isinstance(score, Exception):
                self.ledger.score_errors[tolerate(score, self.options.error_score)] += len(members)
            else:
                self.ledger.record(column, fits.split.number, fits.candidates[members], score)
