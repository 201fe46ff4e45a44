"""The rounds of AdaBoost. Each yields a member's weight and error, until the algorithm stops."""

from collections.abc import Iterator
from itertools import count
from math import exp, log

import numpy as np

from gpuselect.backend.partitions import each, keep
from gpuselect.backend.partitions.columns import Column, extremes, total
from gpuselect.backend.types import HostArray
from gpuselect.ensemble.adaboost.rules import LEAST_WEIGHT
from gpuselect.ensemble.adaboost.weak import Weak
from gpuselect.trees.training import SAMPLE, most_weight, tree_keys


def weight_scale(n_rows: int) -> float:
    """The integer that stands for all the weight. Rounding and clipping may add to it."""
    return float(most_weight(n_rows) // 2)


def samme(weak: Weak, start: Column, rate: float) -> Iterator[tuple[float, float]]:
    """Zhu, Zou, Rosset and Hastie's SAMME. Errors come from integer sums, so devices agree."""
    n_rows, n_classes = len(weak.fold.rows), weak.fold.n_classes
    scale, factors = weight_scale(n_rows), (1.0, 1.0)
    weak.weigh(each(np.divide, start, total(start, n_rows)))
    for number in count():
        wrong, whole = weak.fit_reweighted(factors, scale)
        if not wrong:
            yield 1.0, 0.0
            return
        if wrong / whole >= 1 - 1 / n_classes - 1e-12:
            if number == 0:
                raise ValueError(
                    "The first weak learner is no better than chance, so AdaBoost cannot be fitted."
                )
            return
        alpha = rate * (log((whole - wrong) / wrong) + log(n_classes - 1))
        yield alpha, wrong / whole
        # Shrinking the right rows equals raising the wrong ones, and cannot overflow.
        new_total = exp(-alpha) * (whole - wrong) + wrong
        factors = exp(-alpha) * scale / new_total, scale / new_total


def r2(
    weak: Weak, weights: Column, rate: float, loss: str, seed: int
) -> Iterator[tuple[float, float]]:
    """Drucker's AdaBoost.R2. Its weights stay on the host, which is where draws are set up."""
    y, n_rows = keep(np.take, weak.fold.targets, weak.rows), len(weak.fold.rows)
    for number in count():
        weights = keep(_normalised, weights, total(weights, n_rows))
        predicted = weak.fit_sample(weights, tree_keys(seed, range(number, number + 1), SAMPLE))
        misses = keep(lambda predicted, y: np.abs(predicted - y), predicted, y)
        losses = keep(_losses, misses, extremes(misses)[1] or 1, loss)
        error = total(each(np.multiply, weights, losses), n_rows)
        if error >= 0.5 and number > 0:
            return
        if not 0 < error < 0.5:
            yield 1.0, error
            return
        alpha = rate * log((1 - error) / error)
        yield alpha, error
        weights = keep(_raised, weights, alpha, losses, extremes(losses)[1])


def _normalised(weights: HostArray, whole: float) -> HostArray:
    return np.asarray(np.maximum(weights / whole, LEAST_WEIGHT))


def _losses(misses: HostArray, worst: float, loss: str) -> HostArray:
    shares = misses / worst
    return (
        shares**2 if loss == "square" else -np.expm1(-shares) if loss == "exponential" else shares
    )


def _raised(weights: HostArray, alpha: float, losses: HostArray, worst: float) -> HostArray:
    return np.asarray(weights * np.exp(alpha * (losses - worst)))
