"""The losses of gradient boosting: their best constants, and their values for early stopping."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU, Device
from gpuselect.backend.partitions import Parts, each, over
from gpuselect.backend.partitions.columns import Column, extremes, first_reaching, total, totals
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

    def check(self, y: Column, weights: Column) -> None:
        least, most = extremes(y)
        if self.code == rules.POISSON and (least < 0 or not over(np.dot, weights, y) > 0):
            raise ValueError("loss='poisson' requires non-negative y and sum(y) > 0.")
        if self.code == rules.GAMMA and least <= 0:
            raise ValueError("loss='gamma' requires strictly positive y.")
        largest, reach = rules.LARGEST_MEAN if self.has_log_link else 1e100, max(-least, most)
        if reach > largest or (self.has_log_link and most < 1 / largest):
            raise ValueError(f"y reaches {reach:.3g}, which is out of range. Rescale it.")

    def baseline(
        self, y: Column, weights: Column, fixed: Column, n_rows: int, n_classes: int
    ) -> HostArray:
        """The best constant raw outputs. `fixed` is the weights as integers."""
        if n_classes:
            sizes = totals(weights, n_rows, y, max(n_classes, 2))
            logs: HostArray = np.log(np.maximum(sizes / sizes.sum(), _LEAST_SHARE))
            return logs - logs.mean() if n_classes > 2 else logs[1:] - logs[0]
        if self.code == rules.QUANTILE:
            find = quantiles_in_parts if isinstance(y, Parts) else partial(quantiles, CPU)
            return np.asarray(find(y, each(np.zeros_like, fixed), 1, fixed, self.level))
        mean = np.array([total(each(np.multiply, y, weights), n_rows) / total(weights, n_rows)])
        return np.asarray(np.log(mean) if self.has_log_link else mean)

    def summed(self, y: HostArray, raw: HostArray, weights: HostArray) -> float:
        """The rows' weighted losses, as scikit-learn has them. `raw` is (rows, outputs)."""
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
        return float((losses * weights).sum())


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


def quantiles_in_parts(
    values: Column, groups: Column, n_groups: int, weights: Column, level: float
) -> HostArray:
    """The same numbers as `quantiles`, with no sort."""
    sizes = over(np.bincount, groups, weights, n_groups)
    starts = np.cumsum(sizes) - sizes
    wanted = starts + level * sizes
    sides = np.clip([np.ceil(wanted) - starts, np.floor(wanted) - starts + 1], 1, sizes)
    low, high = np.where(sizes > 0, first_reaching(values, groups, weights, sides), 0.0)
    return np.asarray(low / 2 + high / 2)
