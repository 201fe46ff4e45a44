"""Choose between batches, a prepared pipeline and the loop."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from gpuselect.backend.errors import NotSupportedError
from gpuselect.batches import Dataset
from gpuselect.learner import Learner, is_batched, open_family, read_dataset
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.candidates import (
    check_names,
    is_search,
    make_learners,
    sample_weight_of,
    sort_out,
)
from gpuselect.search.evaluation import Evaluation, Options
from gpuselect.search.looped import LoopedEvaluation
from gpuselect.search.out_of_bag import OutOfBagEvaluation
from gpuselect.search.partitioned import SpreadEvaluation, SpreadTask
from gpuselect.search.pipelines import PipelineEvaluation
from gpuselect.search.steps import Anatomy, dissect
from gpuselect.search.task import OUT_OF_BAG, Task


def _reason_to_loop(task: Task, anatomies: Sequence[Anatomy]) -> str | None:
    ours, first = [one for one in anatomies if is_batched(one.last)], anatomies[0]
    if not ours and isinstance(first.last, Learner):
        return f"{type(first.last).__name__} is a subclass, which may fit or predict in its own way"
    if not ours and is_search(first.last):
        return "each is a search, which shares the work of its own candidates"
    if not ours:
        return f"{type(first.last).__name__} is not one of gpuselect's batched learners"
    if task.has_several_labels and get_tags(ours[0].last).target_tags.multi_output:
        return "y has several outputs of classes"
    if any(name.endswith("X_val") for name in task.fit_params):
        return "the fits are given validation data"
    if not first.path:
        names = {name.split("__")[-1] for one in ours for name in one.last_params}
        if "device" in names:
            return "the grid sets the device"
        if names & {"estimator", "categorical_features", "class_weight"}:
            learners = make_learners(task.estimator, [one.last_params for one in ours], "auto")
            if len({learner._reading() for learner in learners}) > 1:
                return "the candidates read X in different ways"
        return None
    if len({is_classifier(one.last) for one in ours}) > 1:
        return "the grid mixes classifiers and regressors"
    if task.fit_params and get_config()["enable_metadata_routing"]:
        return "metadata is routed through the pipeline"
    return None


@contextmanager
def open_evaluation(
    task: Task, settings: Sequence[Mapping[str, Any]], options: Options, data: Dataset | None = None
) -> Iterator[Evaluation]:
    """Check all that can be checked without fitting. `data` is as for `open_batches`."""
    check_names(task.estimator, settings)
    anatomies = [dissect(task.estimator, params) for params in settings]
    reason = _reason_to_loop(task, anatomies)
    is_spread = isinstance(task, SpreadTask)
    if is_spread and (reason or anatomies[0].path):
        reason = reason or "its earlier steps would need all the rows"
        name = type(task.estimator).__name__
        raise NotSupportedError(f"{name} cannot be evaluated on Dask partitions: {reason}.")
    if task.cv == OUT_OF_BAG and (reason or anatomies[0].path):
        reason = reason or "earlier steps would be fitted on the rows that are scored"
        raise ValueError(
            f'cv="oob" needs a forest or a bagged model of gpuselect\'s, and {reason}.'
        )
    opened: AbstractContextManager[Evaluation]
    if reason:
        opened = nullcontext(LoopedEvaluation(task, settings, options, reason))
    elif anatomies[0].path:
        opened = nullcontext(PipelineEvaluation(task, settings, options, anatomies))
    else:
        opened = open_batches(task, settings, options, data)
    with opened as evaluation:
        evaluation.reopen = None if is_spread else open_evaluation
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
    kind = OutOfBagEvaluation if task.cv == OUT_OF_BAG else BatchedEvaluation
    if isinstance(task, SpreadTask):
        data, kind = task.read(candidates[0], weights), SpreadEvaluation
    data = data or read_dataset(candidates[0], task.X, task.y, weights)
    n_jobs = options.n_jobs or getattr(candidates[0], "n_jobs", None)
    with open_family(candidates, data, task.expected_splits, n_jobs, options.seed) as family:
        yield kind(task, settings, options, family, learners, rejected)
