"""Scores of how well a model ranks one class above the others. Equal scores count as tied."""

from typing import NamedTuple

from gpuselect.backend.types import Array
from gpuselect.metrics.outcome import Metric, Outcome, Truth


class _Ranking(NamedTuple):
    """For each model, the rows from the highest score down: (models, rows)."""

    positive: Array
    """The row's weight if it is of the class, else 0."""
    positives_through: Array
    """The weight down to the end of the row's tie."""
    negatives_through: Array
    negatives_before: Array
    """The weight above the row's tie."""


def _rank(outcome: Outcome, label: int, scores: Array) -> _Ranking:
    xp, truth, (n_models, n_rows) = outcome.xp, outcome.truth, scores.shape
    device = truth.device

    def take(array: Array, index: Array) -> Array:
        return xp.reshape(xp.take(xp.reshape(array, (-1,)), xp.reshape(index, (-1,))), index.shape)

    order = xp.argsort(-scores, axis=1, stable=False)
    scores = take(scores, order + device.arange(n_models)[:, None] * n_rows)
    is_positive = truth.device_y == label
    positive = take(xp.where(is_positive, truth.device_weights, 0.0), order)
    negative = take(xp.where(is_positive, 0.0, truth.device_weights), order)

    # Running sums have a leading zero, so a tie is bounded by two marked places in them.
    is_bound = device.full((n_models, n_rows + 1), True, xp.bool)
    is_bound[:, 1:-1] = scores[:, 1:] != scores[:, :-1]
    marks = xp.reshape(is_bound, (-1,))
    bounds = xp.nonzero(marks)[0]
    following = xp.reshape(xp.cumulative_sum(xp.astype(marks, xp.int64)), is_bound.shape)[:, :-1]
    start, stop = take(bounds, following - 1), take(bounds, following)
    positives, negatives = (
        xp.cumulative_sum(weights, axis=1, include_initial=True) for weights in (positive, negative)
    )
    return _Ranking(positive, take(positives, stop), take(negatives, stop), take(negatives, start))


def _roc_auc_of(outcome: Outcome, label: int, scores: Array) -> Array:
    ranking, truth = _rank(outcome, label, scores), outcome.truth
    positives = float(truth.class_weights[label])
    negatives = truth.total_weight - positives
    beaten = negatives - (ranking.negatives_through + ranking.negatives_before) / 2
    return outcome.xp.sum(ranking.positive * beaten, axis=1) / (positives * negatives)


def _roc_auc(outcome: Outcome) -> Array:
    return _roc_auc_of(outcome, 1, outcome.scores_of_class(1))


def _roc_auc_one_vs_rest(outcome: Outcome) -> Array:
    labels = range(outcome.truth.n_classes)
    return sum(_roc_auc_of(outcome, k, outcome.response[:, :, k]) for k in labels) / len(labels)


def _average_precision(outcome: Outcome) -> Array:
    xp, label = outcome.xp, outcome.truth.positive_class
    assert label is not None
    ranking = _rank(outcome, label, outcome.scores_of_class(label))
    predicted = ranking.positives_through + ranking.negatives_through
    precision = ranking.positives_through / xp.where(predicted > 0, predicted, 1.0)
    return xp.sum(ranking.positive * precision, axis=1) / float(outcome.truth.class_weights[label])


def _has_both_classes(truth: Truth) -> bool:
    return truth.has_every_class and truth.n_classes == 2


RANKING_METRICS = {
    "roc_auc": Metric(_roc_auc, _has_both_classes),
    "roc_auc_ovr": Metric(
        _roc_auc_one_vs_rest, lambda truth: truth.has_every_class, needs_probabilities=True
    ),
    "average_precision": Metric(
        _average_precision,
        lambda truth: _has_both_classes(truth) and truth.positive_class is not None,
    ),
}
