"""Scores of predicted targets. Several targets count equally."""

import warnings

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from gpuselect.backend.types import Array
from gpuselect.metrics.outcome import Metric, Outcome, squared_residuals

R2_IS_UNDEFINED = "R^2 score is not well-defined with less than two samples."
_EPSILON = float(np.finfo(np.float64).eps)


def _neg_mean_squared_error(outcome: Outcome) -> Array:
    return -outcome.xp.mean(outcome.squared_errors, axis=1)


def _neg_root_mean_squared_error(outcome: Outcome) -> Array:
    return -outcome.xp.mean(outcome.xp.sqrt(outcome.squared_errors), axis=1)


def _absolute_errors(outcome: Outcome) -> Array:
    return outcome.xp.abs(outcome.residuals)


def _neg_mean_absolute_error(outcome: Outcome) -> Array:
    return -outcome.xp.mean(outcome.truth.mean(outcome.per_row(_absolute_errors)), axis=1)


def relative_errors(outcome: Outcome) -> Array:
    y = outcome.truth.y.reshape(len(outcome.truth.y), -1).T
    return _absolute_errors(outcome) / outcome.truth.device.put(np.maximum(np.abs(y), _EPSILON))


def _neg_mean_percentage_error(outcome: Outcome) -> Array:
    return -outcome.xp.mean(outcome.truth.mean(outcome.per_row(relative_errors)), axis=1)


def _r2(outcome: Outcome) -> Array:
    xp, truth, errors = outcome.xp, outcome.truth, outcome.squared_errors
    if len(truth.y) < 2:
        warnings.warn(R2_IS_UNDEFINED, UndefinedMetricWarning, stacklevel=2)
        return errors[:, 0] * np.nan
    variance = truth.variance
    # A constant target scores 1 if it is predicted exactly, and 0 if not.
    explained = 1 - errors / xp.where(variance > 0, variance, 1.0)
    return xp.mean(xp.where(variance > 0, explained, xp.astype(errors == 0, xp.float64)), axis=1)


REGRESSION_METRICS = {
    "neg_mean_squared_error": Metric(_neg_mean_squared_error, basis=squared_residuals),
    "neg_root_mean_squared_error": Metric(_neg_root_mean_squared_error, basis=squared_residuals),
    "neg_mean_absolute_error": Metric(_neg_mean_absolute_error, basis=_absolute_errors),
    "neg_mean_absolute_percentage_error": Metric(_neg_mean_percentage_error, basis=relative_errors),
    "r2": Metric(_r2, basis=squared_residuals),
}
