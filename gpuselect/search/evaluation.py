"""The part of an evaluation that batches and the loop have in common."""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpuselect.backend import parameters as p
from gpuselect.backend.types import HostArray
from gpuselect.learner import CONVERGENCE_ADVICE, withheld_convergence
from gpuselect.resampling.splits import Split
from gpuselect.search.candidates import make_candidate
from gpuselect.search.ledger import Ledger, tolerate
from gpuselect.search.nesting import copies_together
from gpuselect.search.plan import Plan
from gpuselect.search.scorers import SINGLE, Scorer, as_numbers
from gpuselect.search.task import Rows, Task

OPTION_DOMAINS = {
    "estimator": p.Domain(
        lambda value: hasattr(value, "fit") and not isinstance(value, type), "an estimator instance"
    ),
    "n_jobs": p.N_JOBS,
    "verbose": p.VERBOSE,
    "error_score": p.options("raise") | p.instances(Real, "a number"),
    "device": p.DEVICE,
}
_MOST_NAMED = 20


@dataclass(frozen=True)
class Options:
    n_jobs: int | None
    pre_dispatch: int | str | None
    error_score: Any
    return_train_score: bool = False
    return_estimator: bool = False

    def parts(self, split: Split) -> dict[str, HostArray]:
        """The rows to score."""
        return {"test": split.test} | ({"train": split.train} if self.return_train_score else {})


class Evaluation(ABC):
    def __init__(self, task: Task, settings: Sequence[Mapping[str, Any]], options: Options) -> None:
        self.task, self.settings, self.options = task, settings, options
        self.ledger = Ledger(len(settings), options.error_score)

    def score_names(self) -> list[str]:
        """A lone scoring function may have returned several scores, under names of its own."""
        names = [scorer.name for scorer in self.task.scorers]
        return (self.ledger.scored_names() or names) if names == [SINGLE] else names

    @abstractmethod
    def run(self) -> Plan:
        """Fill the ledger."""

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
