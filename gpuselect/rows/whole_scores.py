"""Scores that no sums give, such as ROC AUC or a median, of rows in partitions.

The models' outputs meet the scored rows' targets and weights on one worker, as many models at a
time as it has room for. X stays where it is, and only the scores come back.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import over
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch
from gpuselect.metrics import Outcome, Truth
from gpuselect.metrics.echo import ClassEcho, Echo
from gpuselect.rows.dataset import Site, SpreadDataset
from gpuselect.rows.measures import Measure
from gpuselect.rows.row_sets import RowSet, Share, Targets

_BYTES_PER_SORTED_ROW = 128

type Score = float | Exception


class Wanted(NamedTuple):
    batch: Batch
    rows: RowSet
    measure: Measure


class _Tally(NamedTuple):
    """The rows that some models have met so far, and their scores once they have met all."""

    measure: Measure
    classes: tuple[Any, Any]
    """Of the data, and of the models."""
    n_rows: int
    pieces: tuple[tuple[HostArray, HostArray, HostArray], ...] = ()
    """Targets, weights and outputs."""
    scores: Sequence[Score] = ()


def whole_scores(data: SpreadDataset, wanted: Sequence[Wanted]) -> list[list[Score]]:
    """For each, its models' scores."""
    found: list[list[Score]] = [[] for _ in wanted]
    for turn in _turns(data, wanted):
        shares = data.shares([wanted[i].rows for i, _ in turn], ordered=False)
        errands = []
        for i, models in turn:
            batch, rows, measure = wanted[i]
            errands.append(
                (batch, models, _Tally(measure, (data.classes, batch.classes), len(rows)))
            )
        tallies = over(_meet, data.site, data.features, data.targets, shares, errands, merge=_join)
        for (i, _), tally in zip(turn, tallies, strict=True):
            found[i] += tally.scores
    return found


def _turns(data: SpreadDataset, wanted: Sequence[Wanted]) -> Iterator[list[tuple[int, slice]]]:
    """The models of each pass."""
    worker, used = Resources(CPU, 1, data.task_memory), 0
    turn: list[tuple[int, slice]] = []
    for i, (batch, rows, measure) in enumerate(wanted):
        n_outputs = data.y.size // len(data.y) if batch.classes is None else len(batch.classes)
        model_bytes = 8 * len(rows) * n_outputs
        what = f"Scoring {len(rows):,} rows on one worker, as {measure.scorer} must,"
        advice = 'Use a scorer that adds up, such as "r2" or "neg_log_loss".'
        worker.require(2 * model_bytes + _BYTES_PER_SORTED_ROW * len(rows), what, advice)
        for models in worker.chunks(len(batch.members), model_bytes, worker.budget):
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
        for share, (batch, models, tally) in zip(shares, errands, strict=True):
            if len(rows := share.rows(targets)):
                batch, outputs = batch.placed(resources), None
                if tally.measure.method != "predict_proba":
                    outputs = batch.decide(data.X, rows, models)
                outputs = batch.respond(data.X, rows, models) if outputs is None else outputs
                weights = targets.weights_of(rows) if tally.measure.is_weighted else np.empty(0)
                piece = targets.y[rows], weights, resources.device.to_host(outputs)
                tally = _settled(tally._replace(pieces=(piece,)))
            tallies.append(tally)
    return tallies


def _join(ones: list[_Tally], others: list[_Tally]) -> list[_Tally]:
    return [
        other if other.scores else _settled(one._replace(pieces=one.pieces + other.pieces))
        for one, other in zip(ones, others, strict=True)
    ]


def _settled(tally: _Tally) -> _Tally:
    if sum(len(piece[0]) for piece in tally.pieces) < tally.n_rows:
        return tally
    y, weights, outputs = zip(*tally.pieces, strict=True)
    joined = np.concatenate(weights) if tally.measure.is_weighted else None
    truth = Truth(CPU, np.concatenate(y), joined, *tally.classes)
    by_model = (np.concatenate(pieces) for pieces in zip(*outputs, strict=True))
    return tally._replace(pieces=(), scores=[_score(tally.measure, truth, o) for o in by_model])


def _score(measure: Measure, truth: Truth, outputs: HostArray) -> Score:
    """Of one model, whose `outputs` are (rows, outputs)."""
    outcome, metric = Outcome(truth, lambda: outputs[None]), measure.metric
    if metric and truth.total_weight > 0 and metric.applies(truth):
        return float(metric.compute(outcome)[0])
    echo, y = Echo(), truth.y
    predictions = outputs[:, 0] if outputs.shape[1] == 1 else outputs
    if truth.classes is not None:
        echo, y = ClassEcho(truth.classes[truth.model_classes]), truth.classes[y]
        if measure.method == "predict":
            predictions = truth.classes[outcome.labels[0]]
    params = {} if truth.weights is None else {"sample_weight": truth.weights}
    try:
        with config_context(enable_metadata_routing=False):
            return float(measure.scorer(echo, predictions, y, **params))
    except Exception as error:
        return error
