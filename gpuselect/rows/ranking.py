"""Exact scores of rankings, such as ROC AUC, of rows in partitions.

A ranking needs all its rows in one order. So the models' outputs meet the rows' classes and weights
on one worker, as many models at a time as it has room for. X stays where it is.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import over
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch
from gpuselect.metrics import Metric, Outcome, Truth
from gpuselect.rows.dataset import Site, SpreadDataset
from gpuselect.rows.row_sets import RowSet, Share, Targets

_BYTES_PER_SORTED_ROW = 128


class Ranked(NamedTuple):
    batch: Batch
    rows: RowSet
    metric: Metric
    is_weighted: bool


class _Tally(NamedTuple):
    """The rows that some models' ranking has met so far, and their scores once it has met all."""

    metric: Metric
    classes: tuple[Any, Any]
    """Of the data, and of the models."""
    n_rows: int
    pieces: tuple[tuple[HostArray, HostArray, HostArray], ...] = ()
    """Classes, weights and outputs."""
    scores: HostArray | None = None


def rank(data: SpreadDataset, wanted: Sequence[Ranked]) -> list[HostArray]:
    """For each, its models' scores."""
    found: list[list[HostArray]] = [[] for _ in wanted]
    for turn in _turns(data, wanted):
        shares = data.shares([wanted[i].rows for i, _ in turn], ordered=False)
        errands = []
        for i, models in turn:
            batch, rows, metric, is_weighted = wanted[i]
            tally = _Tally(metric, (data.classes, batch.classes), len(rows))
            errands.append((batch, models, is_weighted, tally))
        tallies = over(_meet, data.site, data.features, data.targets, shares, errands, merge=_join)
        for (i, _), tally in zip(turn, tallies, strict=True):
            found[i].append(tally.scores)
    return [np.concatenate(scores) for scores in found]


def _turns(data: SpreadDataset, wanted: Sequence[Ranked]) -> Iterator[list[tuple[int, slice]]]:
    """The models of each pass."""
    worker, turn, used = Resources(CPU, 1, data.task_memory), [], 0
    for i, (batch, rows, _, _) in enumerate(wanted):
        assert batch.classes is not None
        model_bytes, n_models = 8 * len(rows) * len(batch.classes), len(batch.members)
        what = f"Ranking {len(rows):,} rows on one worker"
        advice = 'Use a scorer that adds up, such as "neg_log_loss".'
        worker.require(2 * model_bytes + _BYTES_PER_SORTED_ROW * len(rows), what, advice)
        for models in worker.chunks(n_models, model_bytes, worker.budget):
            size = 16 * len(rows) + model_bytes * (models.stop - models.start)
            if turn and used + size > worker.budget:
                yield turn
                turn, used = [], 0
            turn.append((i, models))
            used += size
    if turn:
        yield turn


def _meet(
    site: Site, X: Array, targets: Targets, shares: list[Share], errands: list[Any]
) -> list[_Tally]:
    tallies = []
    with site.open(X, targets) as (data, resources):
        for share, (batch, models, is_weighted, tally) in zip(shares, errands, strict=True):
            if len(rows := share.rows(targets)):
                batch, outputs = batch.placed(resources), None
                if not tally.metric.needs_probabilities:
                    outputs = batch.decide(data.X, rows, models)
                outputs = batch.respond(data.X, rows, models) if outputs is None else outputs
                weights = targets.weights_of(rows) if is_weighted else np.ones(len(rows))
                piece = targets.y[rows], weights, resources.device.to_host(outputs)
                tally = _settled(tally._replace(pieces=(piece,)))
            tallies.append(tally)
    return tallies


def _join(ones: list[_Tally], others: list[_Tally]) -> list[_Tally]:
    return [
        other
        if other.scores is not None
        else _settled(one._replace(pieces=one.pieces + other.pieces))
        for one, other in zip(ones, others, strict=True)
    ]


def _settled(tally: _Tally) -> _Tally:
    if sum(len(piece[0]) for piece in tally.pieces) < tally.n_rows:
        return tally
    y, weights, outputs = zip(*tally.pieces, strict=True)
    truth = Truth(CPU, np.concatenate(y), np.concatenate(weights), *tally.classes)

    def outputs_of(model: int) -> HostArray:
        return np.concatenate([piece[model] for piece in outputs])[None]

    outcomes = (Outcome(truth, partial(outputs_of, model)) for model in range(len(outputs[0])))
    return tally._replace(
        pieces=(), scores=np.concatenate(list(map(tally.metric.compute, outcomes)))
    )
