"""The part of an evaluation that batches and the loop have in common."""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpuselect.backend import parameters as p
from gpuselect.backend import progress
from gpuselect.backend.convergence import withheld_convergence
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import HostArray
from gpuselect.batches import Dataset
from gpuselect.learner import CONVERGENCE_ADVICE
from gpuselect.resampling.splits import Split
from gpuselect.search.candidates import make_candidate
from gpuselect.search.ledger import Ledger, require_room, tolerate
from gpuselect.search.nesting import copies_together
from gpuselect.search.plan import Plan
from gpuselect.search.running import run_here
from gpuselect.search.scorers import SINGLE, Scorer, as_numbers
from gpuselect.search.spreading import run_on_cluster, run_on_gpus
from gpuselect.search.task import Rows, Task
from gpuselect.search.units import Opener

if TYPE_CHECKING:
    from gpuselect.search.checkpoint import Checkpoint

OPTION_DOMAINS = {
    "estimator": p.Domain(
        lambda value: hasattr(value, "fit") and not isinstance(value, type), "an estimator instance"
    ),
    "n_jobs": p.N_JOBS,
    "verbose": p.VERBOSE,
    "error_score": p.options("raise") | p.instances(Real, "a number"),
    "device": p.DEVICES,
}
_MOST_NAMED = 20

type Sharing = Literal["nothing", "candidates", "splits"]


@dataclass(frozen=True)
class Options:
    n_jobs: int | None
    pre_dispatch: int | str | None
    error_score: Any
    return_train_score: bool = False
    return_estimator: bool = False
    seed: int | None = None
    """For the learners with `random_state=None`, if it has been drawn already."""

    def parts(self, split: Split) -> dict[str, HostArray]:
        """The rows to score."""
        return {"test": split.test} | ({"train": split.train} if self.return_train_score else {})


class Evaluation(ABC):
    reopen: Opener | None = None
    """Opens a part of it elsewhere. Without one, it runs here."""
    resources: Resources | None = None
    """If it has one device."""
    seed: int | None = None
    is_saved = False

    def __init__(self, task: Task, settings: Sequence[Mapping[str, Any]], options: Options) -> None:
        self.task, self.settings, self.options = task, settings, options
        self.ledger = Ledger(len(settings), options.error_score)
        self.candidates: HostArray = np.arange(len(settings))
        """Those with valid parameters. The others' errors are `rejected`."""
        self.rejected: Sequence[str] = ()

    def score_names(self) -> list[str]:
        """A lone scoring function may have returned several scores, under names of its own."""
        names = [scorer.name for scorer in self.task.scorers]
        return (self.ledger.scored_names() or names) if names == [SINGLE] else names

    @property
    def n_splits(self) -> int:
        return self.task.expected_splits

    def splits(self, resources: Resources | None) -> Iterator[Split]:
        return self.task.splits(resources)

    def shares(self) -> Sharing:
        """What is best kept together when it is cut into units."""
        return "candidates"

    @abstractmethod
    def groups(self) -> list[HostArray]:
        """The candidates that share fits."""

    @abstractmethod
    def evaluate(self, splits: Iterator[Split], candidates: HostArray) -> Generator[int]:
        """Fit, score and record. Yields a split's number each time it has more that is done."""

    @abstractmethod
    def plan(self) -> Plan: ...

    def halve_batches(self, error: MemoryError) -> None:
        """Or raise `error`, if there is nothing to halve."""
        raise error

    def data_on(self, device: str) -> Dataset | None:
        """A copy for all the units that one GPU runs, if they can share one."""
        return None

    def run(self, checkpoint: "Checkpoint | None" = None) -> Plan:
        """Fill the ledger."""
        require_room(len(self.settings), self.n_splits)
        ledger, self.is_saved = self.ledger, checkpoint is not None
        if checkpoint:
            checkpoint.resume(ledger)
        n_resumed = ledger.n_done

        def report() -> None:
            if checkpoint:
                checkpoint.save_if_cheap(ledger)
            progress.reach(ledger.n_done - n_resumed)

        try:
            with progress.showing("Searching", self.n_splits * len(self.candidates) - n_resumed):
                cluster = self._run_units(report)
        finally:
            if checkpoint:
                checkpoint.save(ledger)
        self._count_rejected()
        return replace(self.plan(), cluster=cluster, n_resumed=n_resumed)

    def _run_units(self, report: Callable[[], None]) -> str | None:
        if self.reopen and (cluster := run_on_cluster(self, report)):
            return cluster
        if self.reopen and len(self.task.devices) > 1:
            run_on_gpus(self, report)
        else:
            with closing(run_here(self, self.splits(self.resources))) as records:
                for _ in records:
                    report()
        return None

    def _count_rejected(self) -> None:
        for error in self.rejected:
            self.ledger.fit_errors[error] += self.ledger.n_splits

    def _fail(self, split: int, candidates: HostArray, error: Exception) -> int:
        self.ledger.record_fit_error(split, candidates, tolerate(error, self.options.error_score))
        return split

    def _plan(
        self, is_batched: bool, n_fits: int, shared: Sequence[str], looped: Sequence[str]
    ) -> Plan:
        ledger = self.ledger
        devices = ", ".join(sorted(ledger.noted("devices"))) or "cpu"
        scorers = [f"the scorer {name}, over the shared fits" for name in ledger.noted("scorers")]
        sizes = len(self.settings), ledger.n_splits, n_fits
        return Plan(devices, is_batched, *sizes, tuple(shared), (*scorers * is_batched, *looped))

    def refit(self, index: int) -> Any:
        """Candidate `index`, fitted on all rows."""
        task = self.task
        estimator = make_candidate(task.estimator, self.settings[index], task.device)
        with copies_together(estimator, task.origins_of(np.arange(task.n_rows))):
            if not fit_quietly(estimator, task.host_X, task.y, task.fit_params):
                self.ledger.unconverged.add(index)
        return estimator

    def report_convergence(self) -> None:
        indices = sorted(self.ledger.unconverged)
        if not indices:
            return
        names = [f"\n  {describe(self.settings[i]) or self.task.estimator}" for i in indices]
        rest = [f"\n  and {len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
        message = (
            f"{len(indices)} of {len(self.settings)} candidates did not converge in some fit. "
            f"{CONVERGENCE_ADVICE}{''.join(names[:_MOST_NAMED] + rest)}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def describe(params: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={value.item() if isinstance(value, np.generic) else value!r}"
        for name, value in params.items()
    )


def fit_quietly(estimator: Any, X: Any, y: Any, params: Mapping[str, Any]) -> bool:
    """Returns whether the fit converged, in place of the warning if it did not."""
    with withheld_convergence() as withheld:
        estimator.fit(*((X,) if y is None else (X, y)), **params)
    return not withheld


def score_model(
    task: Task, scorers: Sequence[Scorer], model: Any, rows: Rows, error_score: Any
) -> tuple[dict[str, float], Counter[str]]:
    """One model's scores by name, and the errors of the scorers that failed."""
    scores: dict[str, float] = {}
    errors: Counter[str] = Counter()
    arrays = (rows.X,) if rows.y is None else (rows.X, rows.y)
    for scorer in scorers:
        try:
            result = scorer.call(model, *arrays, **task.params_for(scorer.params, rows.numbers))
        except Exception as error:
            errors[tolerate(error, error_score)] += 1
        else:
            scores |= as_numbers(scorer, result)
    return scores, errors
