"""Any estimator: a fit for each candidate and split, through joblib."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import chain
from time import perf_counter, process_time
from typing import Any

import joblib
import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from gpuselect.backend import progress
from gpuselect.backend.placement import device_of, requested_device
from gpuselect.backend.threads import count_threads
from gpuselect.backend.types import HostArray
from gpuselect.resampling.splits import Split
from gpuselect.search.candidates import is_search, learners_in, make_candidate
from gpuselect.search.evaluation import Evaluation, Options, Sharing, fit_quietly, score_model
from gpuselect.search.ledger import Ledger, tolerate
from gpuselect.search.nesting import copies_together
from gpuselect.search.plan import Plan
from gpuselect.search.task import Task

# Starting worker processes takes a second or two, so with n_jobs=None a short loop does without.
_SECONDS_WORTH_WORKERS = 5.0
_SECONDS_TO_JUDGE = 0.25


@dataclass
class Fit:
    candidate: int
    split_number: int
    columns: dict[str, float] = field(default_factory=dict)
    fit_error: str | None = None
    score_errors: Counter[str] = field(default_factory=Counter)
    devices: set[str] = field(default_factory=set)
    estimator: Any = None
    converged: bool = True

    def record_in(self, ledger: Ledger) -> None:
        for column, value in self.columns.items():
            ledger.record(column, self.split_number, self.candidate, value)
        if self.fit_error:
            ledger.fit_errors[self.fit_error] += 1
        ledger.score_errors += self.score_errors
        if self.estimator is not None:
            ledger.estimators[self.split_number, self.candidate] = self.estimator
        if not self.converged:
            ledger.unconverged.add(self.candidate)
        ledger.note("devices", self.devices)
        ledger.finish(self.split_number, np.array([self.candidate]))


class LoopedEvaluation(Evaluation):
    def __init__(
        self, task: Task, settings: Sequence[Mapping[str, Any]], options: Options, reason: str
    ) -> None:
        super().__init__(copy(task), settings, options)
        self.task.device, self._reason = _inner_device(task), reason

    def shares(self) -> Sharing:
        return "nothing"

    def groups(self) -> list[HostArray]:
        return list(self.candidates[:, None])

    def evaluate(self, splits: Iterator[Split], candidates: HostArray) -> Generator[int]:
        task = self.task.on_host()
        jobs = (
            (task, self.settings[index], index, split, self.options)
            for split in splits
            for index in candidates.tolist()
        )
        for fit in self._fits(jobs):
            fit.record_in(self.ledger)
            yield fit.split_number

    def plan(self) -> Plan:
        n_fits = len(self.settings) * self.ledger.n_splits
        return self._plan(False, n_fits, (), [f"every fit, because {self._reason}"])

    def _fits(self, jobs: Iterator[Any]) -> Iterator[Fit]:
        backend, configured = joblib.parallel.get_active_backend()
        n_jobs = self.options.n_jobs or configured
        if n_jobs is None:
            n_jobs = count_threads(None)
            yield from self._fits_until_workers_pay(jobs, n_jobs)
        if n_jobs == 1:
            yield from (fit_and_score(*job) for job in jobs)
        elif (first := next(jobs, None)) is not None:
            parallel = Parallel(
                n_jobs=n_jobs,
                pre_dispatch=self.options.pre_dispatch or "all",
                return_as="generator" if backend.supports_return_generator else "list",
            )
            yield from parallel(delayed(fit_and_score)(*job) for job in chain([first], jobs))

    def _fits_until_workers_pay(self, jobs: Iterator[Any], n_cores: int) -> Iterator[Fit]:
        """Fit here while what is left is short, or the estimator uses the cores or a GPU itself."""
        n_fits = self.n_splits * len(self.settings) - self.ledger.n_done
        start, cpu_start = perf_counter(), process_time()
        for n_done, job in enumerate(jobs, start=1):
            fit = fit_and_score(*job)
            yield fit
            elapsed = perf_counter() - start
            is_long = elapsed / n_done * (n_fits - n_done) > _SECONDS_WORTH_WORKERS
            has_idle_cores = process_time() - cpu_start < 0.6 * n_cores * elapsed
            if (
                elapsed > _SECONDS_TO_JUDGE
                and is_long
                and has_idle_cores
                and fit.devices <= {"cpu"}
            ):
                return


def _inner_device(task: Task) -> str:
    """A search inside the loop runs on the GPU that holds the data, unless a device is named."""
    holder, asked = device_of(task.X), [task, *learners_in(task.estimator)]
    is_free = all(requested_device(part.device) == "auto" for part in asked)
    return holder.name if holder.is_gpu and is_free and is_search(task.estimator) else task.device


def _device_used(part: Any) -> str:
    return str(
        part.plan_.device if hasattr(part, "plan_") else getattr(part, "device_", part.device)
    )


def fit_and_score(
    task: Task, params: Mapping[str, Any], index: int, split: Split, options: Options
) -> Fit:
    estimator = make_candidate(task.estimator, params, task.device)
    fit = Fit(index, split.number, estimator=estimator if options.return_estimator else None)
    start = perf_counter()
    train = task.rows(estimator, split.train, split.train)
    try:
        fit_params = task.params_for(task.fit_params, split.train)
        with progress.part(1), copies_together(estimator, task.origins_of(split.train)):
            fit.converged = fit_quietly(estimator, train.X, train.y, fit_params)
    except Exception as error:
        fit.fit_error = tolerate(error, options.error_score)
    fit.columns["fit_time"] = perf_counter() - start
    if fit.fit_error:
        return fit
    # A wrapper that fits clones leaves only the device that they were asked to use.
    fit.devices = set(map(_device_used, learners_in(estimator)))
    fit.devices.discard("auto")
    for part, index_ in options.parts(split).items():
        start = perf_counter()
        rows = train if part == "train" else task.rows(estimator, index_, split.train)
        scores, errors = score_model(task, task.scorers, estimator, rows, options.error_score)
        fit.columns |= {f"{part}_{name}": score for name, score in scores.items()}
        fit.columns.setdefault("score_time", perf_counter() - start)
        fit.score_errors += errors
    return fit
