"""Scores of how well a model ranks one class above the others. Equal scores count as tied."""

from functools import partial
from typing import Any

from gpuselect.backend.types import Array
from gpuselect.metrics.order import Ranking
from gpuselect.metrics.outcome import Metric, Outcome, Truth


def _area(xp: Any, ranking: Ranking) -> Array:
    """NaN without both classes."""
    unbeaten = ranking.negatives_through() + ranking.negatives_before()
    unbeaten *= ranking.positive
    lost = xp.sum(unbeaten, axis=1) / 2
    pairs = xp.sum(ranking.positive, axis=1) * ranking.negatives
    return (pairs - lost) / xp.where(pairs > 0, pairs, xp.nan)


def _roc_auc(outcome: Outcome) -> Array:
    return _area(outcome.xp, outcome.ranking(1, partial(outcome.scores_of_class, 1)))


def _roc_auc_one_vs_rest(outcome: Outcome) -> Array:
    def area_of(label: int) -> Array:
        return _area(outcome.xp, outcome.ranking(label, lambda: outcome.response[:, :, label]))

    return sum(map(area_of, range(outcome.truth.n_classes))) / outcome.truth.n_classes


def _average_precision(outcome: Outcome) -> Array:
    """NaN without a row of the class."""
    xp, label = outcome.xp, outcome.truth.positive_class
    assert label is not None
    ranking = outcome.ranking(label, partial(outcome.scores_of_class, label))
    hits, positives = ranking.positives_through(), xp.sum(ranking.positive, axis=1)
    predicted = hits + ranking.negatives_through()
    precision = hits / xp.where(predicted > 0, predicted, 1.0)
    return xp.sum(ranking.positive * precision, axis=1) / xp.where(positives > 0, positives, xp.nan)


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
