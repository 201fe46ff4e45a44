"""Scores of predicted classes and of class probabilities."""

import warnings
from functools import partial
from typing import Any

import array_api_extra as xpx
import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from gpuselect.backend.types import Array
from gpuselect.metrics.outcome import Metric, Outcome, Truth

_EPSILON = float(np.finfo(np.float64).eps)


def likelier_and_other(xp: Any, decisions: Array) -> tuple[Array, Array]:
    """The probabilities of two classes, each with all its digits, from one `exp`."""
    small = xp.exp(-xp.abs(decisions))
    large = 1 / (1 + small)
    small *= large
    return large, small


def softmax(xp: Any, decisions: Array, axis: int) -> Array:
    result = xp.exp(decisions - xp.max(decisions, axis=axis, keepdims=True))
    result /= xp.sum(result, axis=axis, keepdims=True)
    return result


def probabilities(xp: Any, decisions: Array) -> Array:
    """The softmax over the last axis. One decision stands for two classes."""
    if decisions.shape[-1] > 1:
        return softmax(xp, decisions, -1)
    (large, small), is_second = likelier_and_other(xp, decisions), decisions > 0
    both = xp.where(is_second, small, large), xp.where(is_second, large, small)
    return xp.concat(both, axis=-1)


def log_probabilities(xp: Any, decisions: Array) -> Array:
    """The logarithm of `probabilities`, which stays finite where they round to zero."""
    if decisions.shape[-1] == 1:
        softplus = xp.log1p(xp.exp(-xp.abs(decisions)))
        return xp.concat([xp.minimum(z, 0.0) - softplus for z in (-decisions, decisions)], axis=-1)
    shifted = decisions - xp.max(decisions, axis=-1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=-1, keepdims=True))


def _is_right(outcome: Outcome) -> Array:
    return outcome.labels == outcome.truth.device_y


def _accuracy(outcome: Outcome) -> Array:
    return outcome.truth.mean(outcome.per_row(_is_right))


def _ratio(xp: Any, part: Array, whole: Array) -> Array:
    return part / xp.where(whole > 0, whole, 1.0)


def _balanced_accuracy(outcome: Outcome) -> Array:
    xp, (hits, _, rows, _) = outcome.xp, outcome.class_counts()
    n_present = xp.sum(xp.astype(rows > 0, xp.float64), axis=-1)
    return xp.sum(_ratio(xp, hits, rows), axis=1) / n_present


def _retrieval(name: str, average: str, outcome: Outcome) -> Array:
    """Precision, recall, F1 or Jaccard: hits over predictions, rows, their mean or their union."""
    xp, truth = outcome.xp, outcome.truth
    hits, predicted, rows, occurs = outcome.class_counts()
    wholes = {"precision": predicted, "recall": rows, "f1": (predicted + rows) / 2}
    whole = wholes.get(name, predicted + rows - hits)
    if average == "binary":
        occurs = truth.device.arange(truth.n_classes) == truth.positive_class
    if xp.any(occurs & (whole == 0)):
        message = (
            f"{name} is ill-defined for a class with no rows or no predictions, and is set to 0."
        )
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
    weights = rows if average == "weighted" else xp.astype(occurs, xp.float64)
    return xp.sum(_ratio(xp, hits, whole) * weights, axis=-1) / xp.sum(weights, axis=-1)


def _matthews_corrcoef(outcome: Outcome) -> Array:
    xp, (hits, predicted, rows, _) = outcome.xp, outcome.class_counts()

    def covariance(agreed: Array, one: Array, other: Array) -> Array:
        return xp.sum(agreed * xp.sum(one, axis=-1, keepdims=True) - one * other, axis=-1)

    variances = covariance(rows, rows, rows) * covariance(predicted, predicted, predicted)
    correlation = _ratio(xp, covariance(hits, rows, predicted), xp.sqrt(variances))
    return xp.where(variances > 0, correlation, 0.0)


def _log_likelihoods(outcome: Outcome) -> Array:
    xp, (n_models, n_rows, n_classes) = outcome.xp, outcome.response.shape
    index = outcome.truth.device.arange(n_rows) * n_classes + outcome.truth.device_y
    of_truth = xp.take(xp.reshape(outcome.response, (n_models, -1)), index, axis=1)
    return xp.log(xp.clip(of_truth, _EPSILON, 1 - _EPSILON))


def _neg_log_loss(outcome: Outcome) -> Array:
    return outcome.truth.mean(outcome.per_row(_log_likelihoods))


def _squared_misses(outcome: Outcome) -> Array:
    xp, truth = outcome.xp, outcome.truth
    certain = xpx.one_hot(truth.device_y, truth.n_classes, dtype=xp.float64, xp=xp)
    return xp.sum((outcome.response - certain) ** 2, axis=2)


def _neg_brier_score(outcome: Outcome) -> Array:
    truth = outcome.truth
    return -truth.mean(outcome.per_row(_squared_misses)) / (2 if truth.n_classes == 2 else 1)


def _has_positive_class(truth: Truth) -> bool:
    return truth.knows_every_class and truth.positive_class is not None


def _has_brier_score(truth: Truth) -> bool:
    return truth.has_every_class if truth.n_classes > 2 else _has_positive_class(truth)


_of_counts = partial(Metric, basis=Outcome.class_counts)

CLASSIFICATION_METRICS = {
    "accuracy": Metric(_accuracy, basis=_is_right),
    "balanced_accuracy": _of_counts(_balanced_accuracy),
    "matthews_corrcoef": _of_counts(_matthews_corrcoef),
    "neg_log_loss": Metric(
        _neg_log_loss,
        lambda truth: truth.has_every_class,
        needs_probabilities=True,
        basis=_log_likelihoods,
    ),
    "neg_brier_score": Metric(
        _neg_brier_score, _has_brier_score, needs_probabilities=True, basis=_squared_misses
    ),
}
for _name in ("precision", "recall", "f1", "jaccard"):
    CLASSIFICATION_METRICS |= {
        _name: _of_counts(partial(_retrieval, _name, "binary"), _has_positive_class),
        f"{_name}_macro": _of_counts(partial(_retrieval, _name, "macro")),
        f"{_name}_weighted": _of_counts(partial(_retrieval, _name, "weighted")),
    }
for _name in ("precision", "recall", "f1"):  # the same thing, with one label for each row
    CLASSIFICATION_METRICS[f"{_name}_micro"] = Metric(_accuracy, basis=_is_right)
