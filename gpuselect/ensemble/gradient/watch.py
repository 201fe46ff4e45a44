"""Scores of a boosted model on some rows, round by round."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from gpuselect.backend.device import CPU
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import each, over
from gpuselect.backend.partitions.evolving import Evolving
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import Resources, open_resources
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
        for raw in _after_each(resources, rounds, self._X, self._raw):
            self.scores.append(self._score(rounds, raw))
            self._raw = raw

    def _score(self, chain: Boosted, raw: HostArray) -> float:
        if self._scorer is None:
            return -self._loss.summed(self._y, raw, self._weights) / float(self._weights.sum())
        model = echo(self._X, chain.respond(CPU.xp, raw), self._labels)
        y = self._y if self._labels is None else self._labels[self._y]
        params = {"sample_weight": self._weights} if (self._weights != 1).any() else {}
        return float(self._scorer(model, self._X, y, **params))


class SpreadWatch(Watch):
    """Its `X`, `y` and `weights` are in parts."""

    def __init__(self, estimator: Any, *others: Any) -> None:
        super().__init__(estimator, *others)
        if self._scorer is not None:
            raise NotSupportedError(
                f"scoring={estimator.scoring!r} is not supported on partitions, where early "
                'stopping follows the loss. Set scoring="loss".'
            )

    def follow(self, resources: Resources, rounds: Boosted) -> None:
        if not self.scores:
            self._total_weight = over(np.sum, self._weights)
            start = each(_start, self._loss, rounds.baseline, self._y, self._weights)
            self._state = Evolving(start, _advance, self._loss, self._X, self._y, self._weights)
            self._add_scores()
        self._state.advance(rounds)
        self._add_scores()

    def _add_scores(self) -> None:
        self.scores += (-over(itemgetter(1), self._state.value) / self._total_weight).tolist()


type _State = tuple[HostArray, HostArray]
"""The rows' raw outputs, and their summed loss after each of the latest rounds."""


def _start(loss: Loss, baseline: HostArray, y: HostArray, weights: HostArray) -> _State:
    raw = np.tile(baseline, (len(y), 1))
    return raw, np.array([loss.summed(y, raw, weights)])


def _advance(
    state: _State, rounds: Boosted, loss: Loss, X: Array, y: HostArray, weights: HostArray
) -> _State:
    raw, sums = state[0], []
    with open_resources(device_of(X), 1) as resources:
        for raw in _after_each(resources, rounds, X, state[0]):
            sums.append(loss.summed(y, raw, weights))
    return raw.copy(), np.array(sums)


def _after_each(
    resources: Resources, rounds: Boosted, X: Array, raw: HostArray
) -> Iterator[HostArray]:
    """The raw outputs after each round, of rows that had `raw` before them."""
    step = max(_BYTES_AT_ONCE // max(raw.nbytes, 1), 1)
    for first in range(0, rounds.n_stages, step):
        piece = rounds.increments(first, min(first + step, rounds.n_stages))
        outputs = piece.outputs(resources, X, None, range(1, piece.n_stages + 1))
        raws = resources.device.to_host(outputs) + raw
        yield from raws
        raw = raws[-1]
