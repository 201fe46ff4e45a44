"""Confidence intervals from a bootstrap distribution (Efron and Tibshirani, 1993)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from gpuselect.backend.types import HostArray

# Equal values may have been summed in different orders.
_ROUNDING = 1e-12


class Interval(NamedTuple):
    low: float
    high: float


def quantile_interval(values: HostArray, levels: HostArray) -> Interval:
    return Interval(*np.quantile(values, levels).tolist())


def central_levels(confidence_level: float) -> HostArray:
    return np.array([(1 - confidence_level) / 2, (1 + confidence_level) / 2])


def reflected(interval: Interval, estimate: float) -> Interval:
    return Interval(2 * estimate - interval.high, 2 * estimate - interval.low)


def do_not_vary(values: HostArray) -> bool:
    return bool(np.ptp(values) <= _ROUNDING * np.abs(values).max())


def bca_levels(
    levels: HostArray, values: HostArray, estimate: float, acceleration: float
) -> HostArray | None:
    """`levels`, corrected for bias and skew. None if there is too much of either."""
    margin = _ROUNDING * np.abs(values).max()
    bias = ndtri((np.mean(values < estimate - margin) + np.mean(values <= estimate + margin)) / 2)
    shifted = bias + ndtri(levels)
    if not np.isfinite(bias) or (acceleration * shifted >= 1).any():
        return None
    corrected: HostArray = ndtr(bias + shifted / (1 - acceleration * shifted))
    return corrected


def acceleration_of(jackknife: HostArray, strata: HostArray) -> float:
    """From the statistic without each block of rows, and the stratum of each block."""
    is_defined = np.isfinite(jackknife)
    jackknife, strata = jackknife[is_defined], strata[is_defined]
    sizes = np.bincount(strata)[strata]
    influence = (np.bincount(strata, jackknife)[strata] / sizes - jackknife) * (sizes - 1) / sizes
    if not influence.any() or do_not_vary(jackknife):
        return 0.0
    influence /= np.abs(influence).max()
    return float(np.sum(influence**3) / (6 * np.sum(influence**2) ** 1.5))
