"""The score of each row as a test set of its own, for leave-one-out: (models, rows)."""

from collections.abc import Callable

import numpy as np

from gpuselect.backend.types import Array
from gpuselect.metrics.outcome import Outcome
from gpuselect.metrics.regression import relative_errors


def _negative_mean(outcome: Outcome, errors: Array) -> Array:
    return -errors[:, 0, :] if errors.shape[1] == 1 else -outcome.xp.mean(errors, axis=1)


def _neg_squared_error(outcome: Outcome) -> Array:
    return _negative_mean(outcome, outcome.residuals**2)


def _neg_absolute_error(outcome: Outcome) -> Array:
    return _negative_mean(outcome, outcome.xp.abs(outcome.residuals))


def _neg_percentage_error(outcome: Outcome) -> Array:
    return _negative_mean(outcome, relative_errors(outcome))


def _undefined(outcome: Outcome) -> Array:
    return outcome.response[:, :, 0] * np.nan


def _is_right(outcome: Outcome) -> Array:
    return outcome.xp.astype(outcome.labels == outcome.truth.device_y, outcome.xp.float64)


_OF_TARGETS = {
    "neg_mean_squared_error": _neg_squared_error,
    "neg_root_mean_squared_error": _neg_absolute_error,
    "neg_mean_absolute_error": _neg_absolute_error,
    "neg_median_absolute_error": _neg_absolute_error,
    "neg_mean_absolute_percentage_error": _neg_percentage_error,
    "r2": _undefined,
}
_OF_CLASSES = dict.fromkeys(["accuracy", "balanced_accuracy", "f1_micro"], _is_right)


def find_row_metric(name: str | None, is_classifier: bool) -> Callable[[Outcome], Array] | None:
    return (_OF_CLASSES if is_classifier else _OF_TARGETS).get(name or "")
