"""The rows that AdaBoost holds out for early stopping, in memory or in partitions."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import Parts, each, keep, over
from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.partitions.evolving import Evolving
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import open_resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.adaboost.committees import Committee, weighted_medians
from gpuselect.ensemble.stopping import Patience
from gpuselect.trees.fold import Fold


class Jury:
    """Accuracy moves in steps, so a fall in the exponential loss is progress too."""

    def __init__(self, fold: Fold, is_held_out: Column, weights: Column, estimator: Any) -> None:
        rows = each(np.flatnonzero, is_held_out)
        self._y, self._weights = y, weights = [
            keep(np.take, v, rows) for v in (fold.targets, weights)
        ]
        X, start = fold.features(rows), each(lambda y, n: np.zeros((len(y), n)), y, fold.n_classes)
        self._heard = Evolving(start, _hear, X.keep() if isinstance(X, Parts) else X)
        self._whole = float(over(np.sum, weights))
        self._spread = over(_squares, y, over(np.dot, weights, y) / self._whole, weights)
        self._patience = Patience(int(estimator.n_iter_no_change), float(estimator.tol))
        self._member_weights: list[float] = []
        self._smooth_scores: list[float] = []
        self.scores: list[float] = []

    def stops(self, newest: Committee) -> bool:
        self._heard.advance(newest)
        self._member_weights.append(float(newest.weights[0]))
        inputs = self._heard.value, self._y, self._weights
        if newest.n_classes:
            n_right, log_loss = over(_judge_votes, *inputs, merge=_merge_verdicts)
            self.scores.append(n_right / self._whole)
            self._smooth_scores.append(-log_loss)
        else:
            missed = over(_judge_medians, *inputs, np.array(self._member_weights))
            self.scores.append(1 - missed / self._spread if self._spread else float(not missed))
        return not any(
            self._patience.rounds_left(s) for s in (self.scores, self._smooth_scores) if s
        )


def _hear(heard: HostArray, newest: Committee, X: Array) -> HostArray:
    """Each row's votes for each class, or each member's prediction of it."""
    predicted = np.empty(0, np.int64)
    if len(heard):
        with open_resources(device_of(X), 1) as resources:
            ballots = newest.to(resources.device).ballots(resources, X)
            cast, predicted = map(resources.device.to_host, ballots[:2])
        predicted = predicted[cast[0]]
    if not newest.n_classes:
        return np.column_stack([heard, predicted])
    votes = heard.copy()
    votes[np.arange(len(votes)), predicted] += newest.weights[0]
    return votes


def _judge_votes(votes: HostArray, y: HostArray, weights: HostArray) -> tuple[float, float]:
    """The weight of the rows that are right, and the logarithm of the exponential loss."""
    if not len(y):
        return 0.0, -np.inf
    margins = votes[np.arange(len(y)), y] - votes.mean(axis=1)
    return float(weights @ (votes.argmax(axis=1) == y)), float(logsumexp(-margins, b=weights))


def _merge_verdicts(one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
    return one[0] + other[0], float(np.logaddexp(one[1], other[1]))


def _judge_medians(heard: HostArray, y: HostArray, weights: HostArray, says: HostArray) -> float:
    (median,) = weighted_medians(CPU.xp, heard, says, [len(says)])
    return _squares(y, median[:, 0], weights)


def _squares(y: HostArray, predicted: Any, weights: HostArray) -> float:
    return float(weights @ (y - predicted) ** 2)
