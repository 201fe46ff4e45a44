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


def log_probabilities(xp: Any, decisions: Array) -> Array:
    """The logarithm of the softmax over the last axis. One decision stands for two classes."""
    if decisions.shape[-1] == 1:
        softplus = xp.log1p(xp.exp(-xp.abs(decisions)))
        return xp.concat([xp.minimum(z, 0.0) - softplus for z in (-decisions, decisions)], axis=-1)
    shifted = decisions - xp.max(decisions, axis=-1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=-1, keepdims=True))


def _accuracy(outcome: Outcome) -> Array:
    return outcome.truth.mean(outcome.labels == outcome.truth.device_y)


def _class_counts(outcome: Outcome) -> tuple[Array, Array, Array, Array]:
    """Each class's hits, predictions and rows, by weight, and whether it occurs in either."""
    truth = outcome.truth
    classes = truth.device.arange(truth.n_classes)[:, None]
    is_predicted = outcome.labels[:, None, :] == classes  # (models, classes, rows)
    is_true = truth.device_y == classes
    occurs = outcome.xp.any(is_predicted, axis=2) | outcome.xp.any(is_true, axis=1)
    hits, predicted = truth.total(is_predicted & is_true), truth.total(is_predicted)
    return hits, predicted, truth.device.put(truth.class_weights), occurs


def _ratio(xp: Any, part: Array, whole: Array) -> Array:
    return part / xp.where(whole > 0, whole, 1.0)


def _balanced_accuracy(outcome: Outcome) -> Array:
    hits, _, rows, _ = _class_counts(outcome)
    n_present = int(np.count_nonzero(outcome.truth.class_weights))
    return outcome.xp.sum(_ratio(outcome.xp, hits, rows), axis=1) / n_present


def _retrieval(name: str, average: str, outcome: Outcome) -> Array:
    """Precision, recall or F1: hits over predictions, over rows, or over the mean of the two."""
    xp, truth = outcome.xp, outcome.truth
    hits, predicted, rows, occurs = _class_counts(outcome)
    whole = {"precision": predicted, "recall": rows, "f1": (predicted + rows) / 2}[name]
    if average == "binary":
        occurs = truth.device.arange(truth.n_classes) == truth.positive_class
    if xp.any(occurs & (whole == 0)):
        message = (
            f"{name} is ill-defined for a class with no rows or no predictions, and is set to 0."
        )
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
    weights = rows if average == "weighted" else xp.astype(occurs, xp.float64)
    return xp.sum(_ratio(xp, hits, whole) * weights, axis=-1) / xp.sum(weights, axis=-1)


def _true_class_probabilities(outcome: Outcome) -> Array:
    xp, (n_models, n_rows, n_classes) = outcome.xp, outcome.response.shape
    index = outcome.truth.device.arange(n_rows) * n_classes + outcome.truth.device_y
    return xp.take(xp.reshape(outcome.response, (n_models, -1)), index, axis=1)


def _neg_log_loss(outcome: Outcome) -> Array:
    xp, probabilities = outcome.xp, _true_class_probabilities(outcome)
    return outcome.truth.mean(xp.log(xp.clip(probabilities, _EPSILON, 1 - _EPSILON)))


def _neg_brier_score(outcome: Outcome) -> Array:
    xp, truth = outcome.xp, outcome.truth
    certain = xpx.one_hot(truth.device_y, truth.n_classes, dtype=xp.float64, xp=xp)
    squares = xp.sum((outcome.response - certain) ** 2, axis=2)
    return -truth.mean(squares) / (2 if truth.n_classes == 2 else 1)


def _has_positive_class(truth: Truth) -> bool:
    return truth.knows_every_class and truth.positive_class is not None


def _has_brier_score(truth: Truth) -> bool:
    return truth.has_every_class if truth.n_classes > 2 else _has_positive_class(truth)


CLASSIFICATION_METRICS = {
    "accuracy": Metric(_accuracy),
    "balanced_accuracy": Metric(_balanced_accuracy),
    "neg_log_loss": Metric(
        _neg_log_loss, lambda truth: truth.has_every_class, needs_probabilities=True
    ),
    "neg_brier_score": Metric(_neg_brier_score, _has_brier_score, needs_probabilities=True),
}
for _name in ("precision", "recall", "f1"):
    CLASSIFICATION_METRICS |= {
        _name: Metric(partial(_retrieval, _name, "binary"), _has_positive_class),
        f"{_name}_macro": Metric(partial(_retrieval, _name, "macro")),
        f"{_name}_weighted": Metric(partial(_retrieval, _name, "weighted")),
        f"{_name}_micro": Metric(_accuracy),  # the same thing, with one label for each row
    }
