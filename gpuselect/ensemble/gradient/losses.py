"""The losses of gradient boosting: their best constants, and their values for early stopping."""

from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU, Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.gradient import rules
from gpuselect.metrics.classification import log_probabilities

_CODES = {
    "squared_error": rules.SQUARED,
    "absolute_error": rules.QUANTILE,
    "quantile": rules.QUANTILE,
    "poisson": rules.POISSON,
    "gamma": rules.GAMMA,
}
TARGET_LOSSES = tuple(_CODES)
_LEAST_SHARE = 1e-15


class Loss(NamedTuple):
    code: int
    level: float
    """Of a quantile."""
    factor: float
    """The absolute error is twice the loss of the median."""

    @property
    def has_log_link(self) -> bool:
        return self.code in (rules.POISSON, rules.GAMMA)

    def check(self, y: HostArray, weights: HostArray) -> None:
        if self.code == rules.POISSON and (y.min() < 0 or not weights @ y > 0):
            raise ValueError("loss='poisson' requires non-negative y and sum(y) > 0.")
        if self.code == rules.GAMMA and y.min() <= 0:
            raise ValueError("loss='gamma' requires strictly positive y.")
        largest = rules.LARGEST_MEAN if self.has_log_link else 1e100
        if np.abs(y).max() > largest or (self.has_log_link and y.max() < 1 / largest):
            raise ValueError(f"y reaches {np.abs(y).max():.3g}, which is out of range. Rescale it.")

    def baseline(
        self, y: HostArray, weights: HostArray, fixed: HostArray, n_classes: int
    ) -> HostArray:
        """The best constant raw outputs. `fixed` is the weights as integers."""
        if n_classes:
            shares = np.bincount(y, weights, max(n_classes, 2)) / weights.sum()
            logs: HostArray = np.log(np.maximum(shares, _LEAST_SHARE))
            return logs - logs.mean() if n_classes > 2 else logs[1:] - logs[0]
        if self.code == rules.QUANTILE:
            return np.asarray(quantiles(CPU, y, np.zeros(len(y), np.int64), 1, fixed, self.level))
        mean = np.average(y, weights=weights, keepdims=True)
        return np.asarray(np.log(mean) if self.has_log_link else mean)

    def mean(self, y: HostArray, raw: HostArray, weights: HostArray) -> float:
        """As scikit-learn reports it. `raw` is (rows, outputs)."""
        z = raw[:, 0]
        if self.code == rules.MULTINOMIAL:
            losses = -log_probabilities(CPU.xp, raw)[np.arange(len(y)), y]
        elif self.code == rules.BINARY:
            losses = np.log1p(np.exp(-np.abs(z))) + np.maximum(z, 0) - y * z
        elif self.code == rules.QUANTILE:
            losses = self.factor * (y - z) * (self.level - (y < z))
        elif self.has_log_link:
            losses = np.exp(z) - y * z if self.code == rules.POISSON else z + y * np.exp(-z)
        else:
            losses = (y - z) ** 2 / 2
        return float((losses * weights).sum() / weights.sum())


def loss_of(estimator: Any, n_classes: int) -> Loss:
    if n_classes:
        return Loss(rules.MULTINOMIAL if n_classes > 2 else rules.BINARY, 0.0, 1.0)
    if estimator.loss == "quantile":
        return Loss(rules.QUANTILE, float(estimator.quantile), 1.0)
    return Loss(_CODES[estimator.loss], 0.5, 2.0)


def quantiles(
    device: Device, values: Array, groups: Array, n_groups: int, weights: Array, level: float
) -> Array:
    """Each group's weighted quantile, or 0 if it is empty. Integer `weights` are summed exactly."""
    xp, size = device.xp, values.shape[0]
    order = xp.argsort(values, stable=False)
    keys = xp.sort(xp.take(groups, order) * size + device.arange(size), stable=False)
    order = xp.take(order, keys % size)
    running = xp.cumulative_sum(xp.take(weights, order), include_initial=True)
    running = xp.astype(running, xp.float64)
    bounds = xp.searchsorted(keys, device.arange(n_groups + 1) * size)
    ends = xp.take(running, bounds)
    wanted, result = ends[:-1] + level * xp.diff(ends), 0.0
    for side in ("left", "right"):  # they differ where the quantile falls between two rows
        places = xp.maximum(xp.searchsorted(running, wanted, side=side) - 1, bounds[:-1])
        result += xp.take(values, xp.take(order, xp.minimum(places, bounds[1:] - 1) % size)) / 2
    return xp.where(xp.diff(bounds) > 0, result, 0.0)
