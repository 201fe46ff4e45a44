"""The rounds of AdaBoost. Each yields a member's weight and error, until the algorithm stops."""

from collections.abc import Iterator
from itertools import count
from math import exp, log

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.ensemble.adaboost.rules import LEAST_WEIGHT
from gpuselect.ensemble.adaboost.weak import Weak, WeakPredictor
from gpuselect.resampling.draws import RowDraws
from gpuselect.trees.training import SAMPLE, most_weight, tree_keys


def weight_scale(n_rows: int) -> float:
    """The integer that stands for all the weight. Rounding and clipping may add to it."""
    return float(most_weight(n_rows) // 2)


def samme(weak: Weak, start: HostArray, rate: float) -> Iterator[tuple[float, float]]:
    """Zhu, Zou, Rosset and Hastie's SAMME. Errors come from integer sums, so devices agree."""
    device, xp, n_classes = weak.resources.device, weak.resources.xp, weak.fold.n_classes
    weights, masses = device.put(start / start.sum()), device.empty(len(start), xp.int64)
    scale, factors = weight_scale(len(weak.fold.rows)), (1.0, 1.0)
    is_wrong, kernels = (
        device.full(len(start), False, xp.bool),
        device.kernels("gpuselect.ensemble.adaboost"),
    )
    for number in count():
        kernels.reweigh(device, is_wrong, *factors, scale, weak.count_bits, weights, masses)
        is_wrong, wrong, total = weak.mistakes(masses, weights)
        if not wrong:
            yield 1.0, 0.0
            return
        if wrong / total >= 1 - 1 / n_classes - 1e-12:
            if number == 0:
                raise ValueError(
                    "The first weak learner is no better than chance, so AdaBoost cannot be fitted."
                )
            return
        alpha = rate * (log((total - wrong) / wrong) + log(n_classes - 1))
        yield alpha, wrong / total
        # Shrinking the right rows equals raising the wrong ones, and cannot overflow.
        new_total = exp(-alpha) * (total - wrong) + wrong
        factors = exp(-alpha) * scale / new_total, scale / new_total


def r2(
    weak: WeakPredictor, start: HostArray, rate: float, loss: str, seed: int
) -> Iterator[tuple[float, float]]:
    """Drucker's AdaBoost.R2. Its weights stay on the host, which is where draws are set up."""
    device, y, weights = weak.resources.device, weak.fold.targets[weak.rows], start
    for number in count():
        weights = np.maximum(weights / weights.sum(), LEAST_WEIGHT)
        keys = tree_keys(seed, range(number, number + 1), SAMPLE)
        counts = RowDraws(device, len(y), len(y), weights).counts(keys)[0, :]
        losses = np.abs(
            device.to_host(weak.fit(device.xp.astype(counts, device.xp.int64), None)) - y
        )
        losses /= losses.max() or 1
        losses = (
            losses**2
            if loss == "square"
            else -np.expm1(-losses)
            if loss == "exponential"
            else losses
        )
        error = float((weights * losses).sum())
        if error >= 0.5 and number > 0:
            return
        if not 0 < error < 0.5:
            yield 1.0, error
            return
        alpha = rate * log((1 - error) / error)
        yield alpha, error
        weights = weights * np.exp(alpha * (losses - losses.max()))
