"""The tests, as functions of arrays. Every p-value is two-sided."""

from typing import Any

import numpy as np
from scipy import special, stats

from gpuselect.backend.types import HostArray

Tested = tuple[HostArray, HostArray]
"""Statistics and their p-values."""


def _quotient(part: Any, whole: Any) -> HostArray:
    """No difference is no evidence, even where nothing varies."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(part == 0, 0.0, part / whole)


def corrected_error(scores: HostArray, test_to_train: float) -> HostArray:
    """The mean's standard error, allowing for training sets that overlap (Nadeau and Bengio)."""
    error: HostArray = scores.std(axis=1, ddof=1) * np.sqrt(1 / scores.shape[1] + test_to_train)
    return error


def corrected_t(differences: HostArray, test_to_train: float) -> Tested:
    """Of (pairs, splits)."""
    t = _quotient(differences.mean(axis=1), corrected_error(differences, test_to_train))
    return t, 2 * special.stdtr(differences.shape[1] - 1, -np.abs(t))


def _within_halvings(differences: HostArray) -> HostArray:
    variance: HostArray = differences.reshape(-1, 5, 2).var(axis=2, ddof=1).mean(axis=1)
    return variance


def five_by_two_t(differences: HostArray) -> Tested:
    """Dietterich's, of (pairs, 10)."""
    t = _quotient(differences[:, 0], np.sqrt(_within_halvings(differences)))
    return t, 2 * special.stdtr(5, -np.abs(t))


def five_by_two_f(differences: HostArray) -> Tested:
    """Alpaydin's, of (pairs, 10)."""
    f = _quotient(np.mean(differences**2, axis=1), _within_halvings(differences))
    return f, special.fdtrc(10, 5, f)


def mcnemar(differences: HostArray) -> Tested:
    """The exact test, of (pairs, rows) that hold 1 or -1 where only one of the two is right."""
    wins, losses = (np.count_nonzero(differences == sign, axis=1) for sign in (1, -1))
    fewer = np.minimum(wins, losses)
    return fewer, np.minimum(2 * stats.binom.cdf(fewer, wins + losses, 0.5), 1.0)


def friedman(ranks: HostArray) -> tuple[float, float]:
    """Of (models, data sets), corrected for ties. SciPy's function refuses two models."""
    deviations = ranks - (len(ranks) + 1) / 2
    between = (len(ranks) - 1) * np.sum(deviations.sum(axis=1) ** 2)
    statistic = float(_quotient(between, np.sum(deviations**2)))
    return statistic, float(special.chdtrc(len(ranks) - 1, statistic))


def rank_error(n_models: int, n_data_sets: int) -> float:
    """The unit in which a gap between mean ranks follows the studentised range, for Nemenyi."""
    return float(np.sqrt(n_models * (n_models + 1) / (12 * n_data_sets)))


def holm(p_values: HostArray, n_tests: float) -> HostArray:
    """Holm's adjustment, where `n_tests` may count further tests that could have been picked."""
    order, adjusted = np.argsort(p_values), np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * (n_tests - np.arange(len(order))))
    return np.minimum(adjusted, 1.0)
