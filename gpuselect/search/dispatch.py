"""Choose between batches and the loop."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gpuselect.learner import Learner, check_parameters, open_family, read_dataset
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.candidates import check_names, make_learners
from gpuselect.search.evaluation import Evaluation, Options
from gpuselect.search.ledger import tolerate
from gpuselect.search.looped import LoopedEvaluation
from gpuselect.search.task import Task


def reason_to_loop(task: Task, settings: Sequence[Mapping[str, Any]]) -> str | None:
    kind = type(task.estimator)
    if not issubclass(kind, Learner):
        return f"{kind.__name__} is not one of gpuselect's learners"
    if not kind.__module__.startswith("gpuselect."):
        return f"{kind.__name__} is a subclass, which may fit or predict in its own way"
    if any("device" in params for params in settings):
        return "the grid sets the device"
    return None


@contextmanager
def open_evaluation(
    task: Task, settings: Sequence[Mapping[str, Any]], options: Options
) -> Iterator[Evaluation]:
    """Check all that can be checked without fitting."""
    check_names(task.estimator, settings)
    reason = reason_to_loop(task, settings)
    if reason:
        yield LoopedEvaluation(task, settings, options, reason)
        return
    for name in task.fit_params.keys() - {"sample_weight"}:
        raise TypeError(f"{type(task.estimator).__name__}.fit() takes no argument {name!r}.")
    learners, rejected = _valid_learners(task, settings, options.error_score)
    candidates = list(learners.values())
    data = read_dataset(candidates[0], task.X, task.y, task.fit_params.get("sample_weight"))
    n_jobs = options.n_jobs or getattr(candidates[0], "n_jobs", None)
    with open_family(candidates, data, task.expected_splits, n_jobs) as family:
        yield BatchedEvaluation(task, settings, options, family, learners, rejected)


def _valid_learners(
    task: Task, settings: Sequence[Mapping[str, Any]], error_score: Any
) -> tuple[dict[int, Learner], list[str]]:
    learners, errors = {}, []
    for index, learner in enumerate(make_learners(task.estimator, settings, task.device)):
        try:
            check_parameters(learner)
            learners[index] = learner
        except ValueError as error:
            errors.append(error)
    if not learners:
        raise errors[0]
    return learners, [tolerate(error, error_score) for error in errors]
