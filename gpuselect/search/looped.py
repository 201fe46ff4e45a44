"""Any estimator: a fit for each candidate and split, through joblib."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from time import perf_counter, process_time
from typing import Any

import joblib
from sklearn.utils.parallel import Parallel, delayed

from gpuselect.backend.placement import device_of, requested_device
from gpuselect.backend.threads import count_threads
from gpuselect.resampling.splits import Split
from gpuselect.search.candidates import is_search, learners_in, make_candidate
from gpuselect.search.evaluation import Evaluation, Options, fit_quietly, score_model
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
            ledger.record_fit_error(self.split_number, 1, self.fit_error)
        ledger.score_errors += self.score_errors
        if self.estimator is not None:
            ledger.estimators[self.split_number, self.candidate] = self.estimator
        if not self.converged:
            ledger.unconverged.add(self.candidate)


class LoopedEvaluation(Evaluation):
    def __init__(
        self, task: Task, settings: Sequence[Mapping[str, Any]], options: Options, reason: str
    ) -> None:
        super().__init__(replace(task.on_host(), device=_inner_device(task)), settings, options)
        self._splits, self._n_fits = task.splits(), task.expected_splits * len(settings)
        self._reason = reason

    def run(self) -> Plan:
        ledger, devices = self.ledger, set()
        for fit in self._fits():
            fit.record_in(ledger)
            devices |= fit.devices
        sizes = len(self.settings), ledger.n_splits, len(self.settings) * ledger.n_splits
        looped = (f"every fit, because {self._reason}",)
        return Plan(", ".join(sorted(devices)) or "cpu", False, *sizes, (), looped)

    def _fits(self) -> Iterator[Fit]:
        jobs = (
            (self.task, params, index, split, self.options)
            for split in self._splits
            for index, params in enumerate(self.settings)
        )
        n_jobs = self.options.n_jobs or joblib.parallel.get_active_backend()[1]
        if n_jobs is None:
            n_jobs = count_threads(None)
            yield from self._fits_until_workers_pay(jobs, n_jobs)
        parallel = Parallel(n_jobs=n_jobs, pre_dispatch=self.options.pre_dispatch or "all")
        first = next(jobs, None)
        if first is not None:
            yield from parallel(delayed(fit_and_score)(*job) for job in chain([first], jobs))

    def _fits_until_workers_pay(self, jobs: Iterator[Any], n_cores: int) -> Iterator[Fit]:
        """Fit here while what is left is short, or the estimator uses the cores or a GPU itself."""
        start, cpu_start = perf_counter(), process_time()
        for n_done, job in enumerate(jobs, start=1):
            fit = fit_and_score(*job)
            yield fit
            elapsed = perf_counter() - start
            is_long = elapsed / n_done * (self._n_fits - n_done) > _SECONDS_WORTH_WORKERS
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
        with copies_together(estimator, task.origins_of(split.train)):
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
