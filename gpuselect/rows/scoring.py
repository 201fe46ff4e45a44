"""Scores of batches on rows in partitions. The models go to the rows, and sums come back."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import over
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch
from gpuselect.metrics import Metric, Outcome, Truth, find_metric
from gpuselect.metrics.merged import MergedOutcome, MergedTruth, TruthSums, sum_basis, sum_truth
from gpuselect.metrics.outcome import count_models_scored_together, squared_residuals
from gpuselect.resampling.splits import all_rows
from gpuselect.rows.dataset import Site, SpreadDataset
from gpuselect.rows.ranking import Ranked, rank
from gpuselect.rows.row_sets import RowSet, Share, Targets

Scores = dict[str, HostArray | ValueError]


class Measure(NamedTuple):
    scoring: str
    metric: Metric
    is_weighted: bool


class Job(NamedTuple):
    batch: Batch
    """From `portable`."""
    rows: RowSet
    measures: dict[str, Measure]
    squared_errors: HostArray | None = None
    """If the batch knows them, under the data's weights."""


def measure_of(scoring: Any, is_classifier: bool, is_weighted: bool) -> Measure:
    metric = find_metric(scoring if isinstance(scoring, str) else None, is_classifier)
    if metric is None:
        raise NotSupportedError(
            f"The scorer {scoring!r} cannot be merged from Dask partitions. Name one that can, "
            'such as "r2", "neg_mean_absolute_error", "accuracy", "neg_log_loss" or "roc_auc".'
        )
    return Measure(scoring, metric, is_weighted)


def require_probabilities(model: Any, measure: Measure) -> None:
    if measure.metric.needs_probabilities and not hasattr(model, "predict_proba"):
        name = type(model).__name__
        raise AttributeError(f"{measure.scoring} needs predict_proba, and {name} has none.")


def portable(batch: Batch, resources: Resources) -> Batch:
    """Without its split, which describes every partition."""
    batch = copy(batch.placed(resources))
    batch.split = all_rows(0)
    return batch


def score_jobs(data: SpreadDataset, jobs: Sequence[Job]) -> list[Scores]:
    """Each model's score by each measure, or why it has none. One pass serves all that add up."""
    errands = [_errand(data, job) for job in jobs]
    features = data.features if any(errand.bases for errand in errands) else None
    shares = data.shares([job.rows for job in jobs], ordered=False)
    sums = over(_sums, data.site, features, data.targets, shares, errands, merge=_merge_sums)
    results: list[Scores] = [{} for _ in jobs]
    ranked: dict[tuple[int, str], Ranked] = {}
    for i, job in enumerate(jobs):
        for name, (scoring, metric, is_weighted) in job.measures.items():
            truth = MergedTruth(sums[i, is_weighted, None], data.classes, job.batch.classes)
            if truth.total_weight == 0 or not metric.applies(truth):
                results[i][name] = ValueError(_undefined(scoring, truth))
            elif metric.basis is None:
                ranked[i, name] = Ranked(job.batch, job.rows, metric, is_weighted)
            else:
                totals = {metric.basis: sums.get((i, is_weighted, metric.basis))}
                known = _known_errors(data, job, is_weighted)
                results[i][name] = metric.compute(MergedOutcome(truth, totals, known))
    for (i, name), scores in zip(ranked, rank(data, list(ranked.values())), strict=True):
        results[i][name] = scores
    return results


def _undefined(scoring: str, truth: Truth) -> str:
    if truth.total_weight == 0:
        return f"{scoring} is undefined on rows whose weights are all zero."
    assert truth.classes is not None
    known, present = truth.classes[truth.model_classes], truth.classes[truth.class_weights > 0]
    return f"{scoring} is undefined for a model of classes {known} on rows of classes {present}."


def _known_errors(data: SpreadDataset, job: Job, is_weighted: bool) -> HostArray | None:
    return job.squared_errors if is_weighted == (data.weights is not None) else None


class _Errand(NamedTuple):
    """A job, as a partition sees it."""

    batch: Batch | None
    weighings: set[bool]
    bases: set[tuple[bool, Any]]


def _errand(data: SpreadDataset, job: Job) -> _Errand:
    bases, known = set(), job.batch.classes
    for _, metric, is_weighted in job.measures.values():
        has_errors = _known_errors(data, job, is_weighted) is not None
        lacks_class = known is not None and len(known) < len(data.site.classes)  # type: ignore[arg-type]
        if metric.basis and not (
            (metric.basis is squared_residuals and has_errors)
            or (metric.needs_probabilities and lacks_class)
        ):
            bases.add((is_weighted, metric.basis))
    weighings = {measure.is_weighted for measure in job.measures.values()}
    return _Errand(job.batch if bases else None, weighings, bases)


def _sums(
    site: Site, X: Array | None, targets: Targets, shares: list[Share], errands: list[_Errand]
) -> dict[Any, Any]:
    """By job, whether weighted, and basis. The basis None stands for the truth's own sums."""
    sums: dict[Any, Any] = {}
    with nullcontext((None, None)) if X is None else site.open(X, targets) as (data, resources):
        for i, (share, (batch, weighings, bases)) in enumerate(zip(shares, errands, strict=True)):
            rows, truths = share.rows(targets), {}
            for is_weighted in weighings:
                truths[is_weighted] = Truth(
                    resources.device if resources else CPU,
                    targets.y[rows],
                    targets.weights_of(rows) if is_weighted else None,
                    site.classes,
                    batch.classes if batch else None,
                )
                sums[i, is_weighted, None] = sum_truth(truths[is_weighted])
            if batch and data and resources and len(rows):
                found = _sum_bases(batch.placed(resources), data.X, rows, truths, bases, resources)
                sums |= {(i, *key): totals for key, totals in found.items()}
    return sums


def _sum_bases(
    batch: Batch,
    X: Array,
    rows: HostArray,
    truths: dict[bool, Truth],
    bases: set[tuple[bool, Any]],
    resources: Resources,
) -> dict[Any, HostArray]:
    found: dict[Any, list[HostArray]] = {key: [] for key in bases}
    for models in _few_at_a_time(batch, next(iter(truths.values())), resources):
        respond, decide = (
            cache(partial(f, X, rows, models)) for f in (batch.respond, batch.decide)
        )
        outcomes = {key: Outcome(truth, respond, decide=decide) for key, truth in truths.items()}
        for is_weighted, basis in bases:
            found[is_weighted, basis].append(sum_basis(outcomes[is_weighted], basis))
    return {key: np.concatenate(totals) for key, totals in found.items()}


def _few_at_a_time(batch: Batch, truth: Truth, resources: Resources) -> Iterator[slice]:
    n_models, n_outputs = len(batch.members), truth.n_classes or truth.y[:1].size
    size = count_models_scored_together(resources, len(truth.y) * n_outputs, batch.response_bytes())
    return (slice(first, min(first + size, n_models)) for first in range(0, n_models, size))


def _merge_sums(one: dict[Any, Any], other: dict[Any, Any]) -> dict[Any, Any]:
    def merge(a: Any, b: Any) -> Any:
        return a.merged(b) if isinstance(a, TruthSums) else a + b

    return one | other | {key: merge(one[key], other[key]) for key in one.keys() & other.keys()}
