"""Predictions that are already made, checked and put in the form that a batched metric reads."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target, unique_labels

from gpuselect.backend.device import Device
from gpuselect.backend.inputs import encode_labels
from gpuselect.backend.types import HostArray
from gpuselect.metrics import Metric, Outcome, Truth, find_metric
from gpuselect.metrics.echo import ClassEcho
from gpuselect.metrics.ranking import RANKING_METRICS

_SUM_TOLERANCE = 1e-4  # float32 probabilities of many classes


def batched_metric(name: str | None) -> Metric | None:
    return find_metric(name, is_classifier=True) or find_metric(name, is_classifier=False)


def response_methods(name: str) -> tuple[str, ...]:
    """The methods of an estimator whose output the batched metric reads, best first."""
    metric = find_metric(name, is_classifier=True)
    if metric is not None and metric.needs_probabilities:
        return ("predict_proba",)
    return ("decision_function", "predict_proba") if name in RANKING_METRICS else ("predict",)


def read_outcome(
    device: Device, name: str, y: HostArray, predictions: HostArray, weights: HostArray | None
) -> Outcome | None:
    """None in the odd cases where scikit-learn's own scorer must decide, or raise its error."""
    metric, outcome = find_metric(name, is_classifier=True), None
    if metric is None:
        return _of_targets(device, y, predictions, weights)
    if y.ndim == 1 and response_methods(name) == ("predict",):
        outcome = _of_labels(device, name, y, predictions, weights)
    elif y.ndim == 1:
        outcome = _of_scores(device, name, y, predictions, weights)
    return outcome if outcome is not None and metric.applies(outcome.truth) else None


def _numbers(values: HostArray, name: str) -> HostArray:
    numbers: HostArray = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    return numbers


def _of_targets(
    device: Device, y: HostArray, predictions: HostArray, weights: HostArray | None
) -> Outcome:
    if y.shape != predictions.shape:
        raise ValueError(f"y_true has shape {y.shape}, but the predictions {predictions.shape}.")
    response = device.put(_numbers(predictions, "y_pred").reshape(1, len(y), -1))
    return Outcome(Truth(device, _numbers(y, "y_true"), weights, None, None), lambda: response)


def _of_labels(
    device: Device, name: str, y: HostArray, predictions: HostArray, weights: HostArray | None
) -> Outcome:
    for what, labels in (("y_true", y), ("y_pred", predictions)):
        if (kind := type_of_target(labels, input_name=what)) not in ("binary", "multiclass"):
            raise ValueError(f"{name} needs one class label for each row, and {what} is {kind}.")
    classes = unique_labels(y, predictions)
    truth = Truth(device, np.searchsorted(classes, y), weights, classes, np.arange(len(classes)))
    outcome = Outcome(truth, lambda: None)
    outcome.labels = device.put(np.searchsorted(classes, predictions)[None, :])
    return outcome


def _of_scores(
    device: Device, name: str, y: HostArray, scores: Any, weights: HostArray | None
) -> Outcome:
    (classes, codes), scores = encode_labels(y), _numbers(scores, "y_pred")
    if len(classes) < 2:
        raise ValueError(f"{name} needs at least two classes, and y_true has one.")
    if scores.shape[1:] != (len(classes),) and (scores.ndim > 1 or len(classes) > 2):
        raise ValueError(
            f"{name} needs a column of y_pred for each of the {len(classes)} classes, or for the "
            f"greater of two; got shape {scores.shape}."
        )
    if response_methods(name) == ("predict_proba",):
        scores = ClassEcho(classes).predict_proba(scores)
        if scores.min() < 0 or np.abs(scores.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
            raise ValueError(f"{name} needs probabilities: from 0 to 1, and summing to 1 in a row.")
    response = device.put(scores.reshape(1, len(y), -1))
    return Outcome(
        Truth(device, codes, weights, classes, np.arange(len(classes))), lambda: response
    )
