"""What a metric is given: the true targets of some rows, and a batch's responses to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.metrics.order import Ranking, rank_each

# A response, and the copies that ranking it makes.
_BYTES_PER_VALUE = 96
_CPU_BYTES = 2**27


def count_models_scored_together(resources: Resources, n_values: int, model_bytes: int) -> int:
    """Each model responds with `n_values`, and needs `model_bytes` besides."""
    return max(resources.batch_bytes(_CPU_BYTES) // (_BYTES_PER_VALUE * n_values + model_bytes), 1)


@dataclass
class Truth:
    device: Device
    y: HostArray
    """Targets, or indices into `classes`."""
    weights: HostArray | None
    classes: HostArray | None
    model_classes: HostArray | None
    """The classes that the models know, as indices into `classes`."""

    @cached_property
    def device_y(self) -> Array:
        return self.device.put(self.y)

    @cached_property
    def device_weights(self) -> Array:
        return self.device.put(np.ones(len(self.y)) if self.weights is None else self.weights)

    @cached_property
    def total_weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def class_weights(self) -> HostArray:
        return np.bincount(self.y, self.weights, self.n_classes).astype(np.float64)

    @cached_property
    def knows_every_class(self) -> bool:
        return self.model_classes is not None and len(self.model_classes) == self.n_classes > 1

    @cached_property
    def has_every_class(self) -> bool:
        """Both the training rows and these rows do."""
        return self.knows_every_class and bool(self.class_weights.all())

    @cached_property
    def positive_class(self) -> int | None:
        """Of two classes, the one labelled 1, which is scikit-learn's default `pos_label`."""
        labels = [] if self.classes is None else self.classes.tolist()
        return labels.index(1) if len(labels) == 2 and 1 in labels else None

    @cached_property
    def variance(self) -> Array:
        """Of each target."""
        y = self.y.reshape(len(self.y), -1)
        deviations = y - np.average(y, axis=0, weights=self.weights)
        return self.device.put(np.average(deviations**2, axis=0, weights=self.weights))

    def total(self, values: Array) -> Array:
        """The weighted sum over the last axis. A product could round equal rows unequally."""
        xp = self.device.xp
        if self.weights is None and values.dtype == xp.bool:
            return xp.astype(xp.count_nonzero(values, axis=-1), xp.float64)
        values = xp.astype(values, xp.float64, copy=False)
        return xp.sum(values if self.weights is None else values * self.device_weights, axis=-1)

    def mean(self, values: Array) -> Array:
        return self.total(values) / self.total_weight


class ClassCounts(NamedTuple):
    """By weight: (models, classes)."""

    hits: Array
    predicted: Array
    rows: Array
    occurs: Array
    """Whether any row is of the class, or is predicted to be."""


def best_class(xp: Any, scores: Array) -> Array:
    """The index of the best score in the last axis. A lone score above 0 picks the second class."""
    if scores.shape[-1] == 1:
        return xp.astype(scores[..., 0] > 0, xp.int64)
    return xp.argmax(scores, axis=-1)


@dataclass
class Outcome:
    """Its parts are computed when a metric first asks for them."""

    truth: Truth
    respond: Callable[[], Array]
    known_squared_errors: Callable[[], Array | None] = lambda: None
    decide: Callable[[], Array | None] = lambda: None

    @property
    def xp(self) -> Any:
        return self.truth.device.xp

    @cached_property
    def response(self) -> Array:
        """Class probabilities or predicted targets: (models, rows, outputs)."""
        return self.respond()

    @cached_property
    def scores(self) -> Array:
        """The decision function if the models have one, since probabilities round to 0 and 1."""
        decisions = self.decide()
        return self.response if decisions is None else decisions

    def scores_of_class(self, label: int) -> Array:
        if self.scores.shape[2] == 1:
            return self.scores[:, :, 0] if label else -self.scores[:, :, 0]
        return self.scores[:, :, label]

    @cached_property
    def labels(self) -> Array:
        """Predicted classes, as indices into `truth.classes`: (models, rows)."""
        xp, best = self.xp, best_class(self.xp, self.scores)
        if self.truth.knows_every_class:
            return best
        assert self.truth.model_classes is not None
        # A model of one class has one score, which may pick a "second".
        known = self.truth.device.put(np.tile(self.truth.model_classes, 2))
        return xp.reshape(xp.take(known, xp.reshape(best, (-1,))), best.shape)

    @cached_property
    def residuals(self) -> Array:
        """(models, targets, rows)"""
        y = self.xp.reshape(self.truth.device_y, (len(self.truth.y), -1))
        return self.xp.matrix_transpose(self.response) - y.T

    @cached_property
    def squared_errors(self) -> Array:
        """Mean squared errors: (models, targets)."""
        known = self.known_squared_errors()
        return self.truth.mean(self.per_row(squared_residuals)) if known is None else known

    def per_row(self, function: Callable[["Outcome"], Array]) -> Array:
        """Values that do not depend on the rows' weights, so that resamples can share them."""
        return function(self)

    def ranking(self, label: int, scores: Callable[[], Array]) -> Ranking:
        """Of one class against the others, by `scores()`: (models, rows)."""
        truth = self.truth
        return rank_each(truth.device, scores(), truth.device_y == label, truth.device_weights)

    def class_counts(self) -> ClassCounts:
        truth = self.truth
        classes = truth.device.arange(truth.n_classes)[:, None]
        is_predicted = self.labels[:, None, :] == classes  # (models, classes, rows)
        is_true = truth.device_y == classes
        occurs = self.xp.any(is_predicted, axis=2) | self.xp.any(is_true, axis=1)
        hits, predicted = truth.total(is_predicted & is_true), truth.total(is_predicted)
        return ClassCounts(hits, predicted, truth.device.put(truth.class_weights), occurs)


def squared_residuals(outcome: Outcome) -> Array:
    return outcome.residuals**2


class Metric(NamedTuple):
    compute: Callable[[Outcome], Array]
    """A score for each model. Larger is better."""
    applies: Callable[[Truth], bool] = lambda _: True
    """False in the odd cases where scikit-learn's own scorer must decide, or raise its error."""
    needs_probabilities: bool = False
    basis: Callable[[Outcome], Any] | None = None
    """What it adds up over the rows: a `per_row` function, or `class_counts`. None if it ranks."""
