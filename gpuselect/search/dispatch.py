"""Choose between batches, a prepared pipeline and the loop."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sklearn import get_config
from sklearn.base import is_classifier

from gpuselect.batches import Dataset
from gpuselect.learner import Learner, open_family, read_dataset
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.candidates import (
    check_names,
    is_batched,
    make_learners,
    sample_weight_of,
    sort_out,
)
from gpuselect.search.evaluation import Evaluation, Options
from gpuselect.search.looped import LoopedEvaluation
from gpuselect.search.pipelines import PipelineEvaluation
from gpuselect.search.steps import Anatomy, dissect
from gpuselect.search.task import Task


def _reason_to_loop(task: Task, anatomies: Sequence[Anatomy]) -> str | None:
    ours, first = [one for one in anatomies if is_batched(one.last)], anatomies[0]
    if not ours and isinstance(first.last, Learner):
        return f"{type(first.last).__name__} is a subclass, which may fit or predict in its own way"
    if not ours:
        return f"{type(first.last).__name__} is not one of gpuselect's batched learners"
    if not first.path:
        return (
            "the grid sets the device" if any("device" in one.last_params for one in ours) else None
        )
    if len({is_classifier(one.last) for one in ours}) > 1:
        return "the grid mixes classifiers and regressors"
    if task.fit_params and get_config()["enable_metadata_routing"]:
        return "metadata is routed through the pipeline"
    return None


@contextmanager
def open_evaluation(
    task: Task, settings: Sequence[Mapping[str, Any]], options: Options
) -> Iterator[Evaluation]:
    """Check all that can be checked without fitting."""
    check_names(task.estimator, settings)
    anatomies = [dissect(task.estimator, params) for params in settings]
    if reason := _reason_to_loop(task, anatomies):
        yield LoopedEvaluation(task, settings, options, reason)
    elif anatomies[0].path:
        yield PipelineEvaluation(task, settings, options, anatomies)
    else:
        with open_batches(task, settings, options) as evaluation:
            yield evaluation


@contextmanager
def open_batches(
    task: Task, settings: Sequence[Mapping[str, Any]], options: Options, data: Dataset | None = None
) -> Iterator[BatchedEvaluation]:
    """For one of gpuselect's learners. `data` is the task's, if it has been read already."""
    weights = sample_weight_of(task.estimator, task.fit_params)
    made = make_learners(task.estimator, settings, task.device)
    learners, rejected = sort_out(dict(enumerate(made)), options.error_score)
    candidates = list(learners.values())
    data = data or read_dataset(candidates[0], task.X, task.y, weights)
    n_jobs = options.n_jobs or getattr(candidates[0], "n_jobs", None)
    with open_family(candidates, data, task.expected_splits, n_jobs) as family:
        yield BatchedEvaluation(task, settings, options, family, learners, rejected)
