"""Scores of batches on rows in partitions. The models go to the rows, and sums come back."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import over
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch
from gpuselect.metrics import Outcome, Truth
from gpuselect.metrics.merged import MergedOutcome, MergedTruth, TruthSums, sum_basis, sum_truth
from gpuselect.metrics.outcome import count_models_scored_together, squared_residuals
from gpuselect.resampling.splits import all_rows
from gpuselect.rows.dataset import Site, SpreadDataset
from gpuselect.rows.measures import Measure
from gpuselect.rows.row_sets import RowSet, Share, Targets
from gpuselect.rows.whole_scores import Score, Wanted, whole_scores

type Sums = dict[tuple[bool, Any], Any]
"""Of one job, by whether they are weighted and by basis. None stands for the truth's own."""


class Job(NamedTuple):
    batch: Batch
    """From `portable`."""
    rows: RowSet
    measures: dict[str, Measure]
    squared_errors: HostArray | None = None
    """If the batch knows them, under the data's weights."""


def portable(batch: Batch, resources: Resources) -> Batch:
    """Without its split, which describes every partition."""
    batch = copy(batch.placed(resources))
    batch.split = all_rows(0)
    return batch


def score_jobs(data: SpreadDataset, jobs: Sequence[Job]) -> list[dict[str, list[Score]]]:
    """Each model's score by each measure, or its error. One pass serves all that add up."""
    errands, sums = [_errand(data, job) for job in jobs], {}
    if any(errand.weighings for errand in errands):
        features = data.features if any(errand.bases for errand in errands) else None
        shares = data.shares([job.rows for job in jobs], ordered=False)
        sums = over(_sums, data.site, features, data.targets, shares, errands, merge=_merge_sums)
    results: list[dict[str, list[Score]]] = [{} for _ in jobs]
    others: dict[tuple[int, str], Wanted] = {}
    for i, job in enumerate(jobs):
        for name, measure in job.measures.items():
            if (scores := _from_sums(data, job, measure, sums.get(i, {}))) is None:
                others[i, name] = Wanted(job.batch, job.rows, measure)
            else:
                results[i][name] = scores.tolist()
    for (i, name), found in zip(others, whole_scores(data, list(others.values())), strict=True):
        results[i][name] = found
    return results


def _from_sums(data: SpreadDataset, job: Job, measure: Measure, sums: Sums) -> Array | None:
    metric, is_weighted = measure.metric, measure.is_weighted
    if metric is None or metric.basis is None:
        return None
    truth = MergedTruth(sums[is_weighted, None], data.classes, job.batch.classes)
    if truth.total_weight == 0 or not metric.applies(truth):
        return None
    totals = {basis: total for (key, basis), total in sums.items() if key == is_weighted}
    return metric.compute(MergedOutcome(truth, totals, _known_errors(data, job, is_weighted)))


def _known_errors(data: SpreadDataset, job: Job, is_weighted: bool) -> HostArray | None:
    return job.squared_errors if is_weighted == (data.weights is not None) else None


class _Errand(NamedTuple):
    """A job, as a partition sees it."""

    batch: Batch | None
    weighings: set[bool]
    bases: set[tuple[bool, Any]]


def _errand(data: SpreadDataset, job: Job) -> _Errand:
    weighings, bases, known = set(), set(), job.batch.classes
    lacks_class = known is not None and data.classes is not None and len(known) < len(data.classes)
    for _, metric, _, is_weighted in job.measures.values():
        if metric and metric.basis:
            weighings.add(is_weighted)
            has_errors = _known_errors(data, job, is_weighted) is not None
            is_known = has_errors and metric.basis is squared_residuals
            if not (is_known or (lacks_class and metric.needs_probabilities)):
                bases.add((is_weighted, metric.basis))
    return _Errand(job.batch if bases else None, weighings, bases)


def _sums(
    site: Site, X: Array | None, targets: Targets, shares: list[Share], errands: list[_Errand]
) -> dict[int, Sums]:
    sums: dict[int, Sums] = {}
    with nullcontext((None, None)) if X is None else site.open(X, targets) as (data, resources):
        for i, (share, (batch, weighings, bases)) in enumerate(zip(shares, errands, strict=True)):
            rows, device = share.rows(targets), resources.device if resources else CPU
            classes, truths = (site.classes, batch.classes if batch else None), {}
            for is_weighted in weighings:
                weights = targets.weights_of(rows) if is_weighted else None
                truths[is_weighted] = Truth(device, targets.y[rows], weights, *classes)
            sums[i] = {(key, None): sum_truth(truth) for key, truth in truths.items()}
            if batch and data and resources and len(rows):
                sums[i] |= _sum_bases(
                    batch.placed(resources), data.X, rows, truths, bases, resources
                )
    return sums


def _sum_bases(
    batch: Batch,
    X: Array,
    rows: HostArray,
    truths: dict[bool, Truth],
    bases: set[tuple[bool, Any]],
    resources: Resources,
) -> Sums:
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


def _merge_sums(one: Any, other: Any) -> Any:
    """A partition that has none of a job's rows has no totals for it."""
    if isinstance(one, dict):
        return one | other | {key: _merge_sums(one[key], other[key]) for key in one.keys() & other}
    return one.merged(other) if isinstance(one, TruthSums) else one + other
