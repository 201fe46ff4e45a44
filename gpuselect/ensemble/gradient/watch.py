"""Scores of a boosted model on some rows, round by round."""

from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from gpuselect.backend.device import CPU
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.echo import echo
from gpuselect.ensemble.gradient.chain import Boosted
from gpuselect.ensemble.gradient.losses import Loss

_BYTES_AT_ONCE = 2**26


class Watch:
    """`y` is targets, or indices into `labels`. The first score is the baseline's."""

    def __init__(
        self,
        estimator: Any,
        loss: Loss,
        labels: HostArray | None,
        X: Array,
        y: HostArray,
        weights: HostArray,
    ) -> None:
        self._loss, self._labels, self._X, self._y, self._weights = loss, labels, X, y, weights
        wants_loss = isinstance(estimator.scoring, str) and estimator.scoring == "loss"
        self._scorer = None if wants_loss else check_scoring(estimator, estimator.scoring)
        self.scores: list[float] = []
        self._raw: HostArray

    def follow(self, resources: Resources, rounds: Boosted) -> None:
        """Score each of the `rounds` that come next."""
        if not self.scores:
            self._raw = np.tile(rounds.baseline, (len(self._y), 1))
            self.scores.append(self._score(rounds, self._raw))
        step = max(_BYTES_AT_ONCE // self._raw.nbytes, 1)
        for first in range(0, rounds.n_stages, step):
            piece = rounds.increments(first, min(first + step, rounds.n_stages))
            outputs = piece.outputs(resources, self._X, None, range(1, piece.n_stages + 1))
            raws = resources.device.to_host(outputs) + self._raw
            self.scores += [self._score(rounds, raw) for raw in raws]
            self._raw = raws[-1]

    def _score(self, chain: Boosted, raw: HostArray) -> float:
        if self._scorer is None:
            return -self._loss.mean(self._y, raw, self._weights)
        model = echo(self._X, chain.respond(CPU.xp, raw), self._labels)
        y = self._y if self._labels is None else self._labels[self._y]
        params = {"sample_weight": self._weights} if (self._weights != 1).any() else {}
        return float(self._scorer(model, self._X, y, **params))
