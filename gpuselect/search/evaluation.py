"""The part of an evaluation that batches and the loop have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from gpuselect.backend import parameters as p
from gpuselect.backend.types import HostArray
from gpuselect.resampling.splits import Split
from gpuselect.search.ledger import Ledger, tolerate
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

    @abstractmethod
    def refit(self, index: int) -> Any:
        """Candidate `index`, fitted on all rows."""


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
