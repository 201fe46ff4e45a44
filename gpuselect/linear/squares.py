"""The squared loss of several training sets and targets: from their moments, or from the rows.

A source is a training set and a target, in that order. Weights sum to 1.
"""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.batch import Solution
from gpuselect.linear.descent import Quadratic, column_quadratic, gram_quadratic
from gpuselect.linear.design import Design, Sums, times, transposed_times
from gpuselect.linear.moments import Moments, normal_equations
from gpuselect.linear.rows import OVERFLOW, Table


class Fit(NamedTuple):
    """Of each lane's coefficients."""

    residual: Array
    """As coordinate descent takes it."""
    pull: Array
    """Minus the gradient: (lanes, features)."""
    error: Array
    """The mean squared residual."""


class Squares(Protocol):
    n_sets: int
    n_targets: int

    @property
    def quadratic(self) -> Quadratic: ...

    def examine(self, coef: Array) -> Fit:
        """`coef` is (lanes, features), with equally many lanes for each source."""

    def intercepts(self, coef: Array) -> Array:
        """Of (sets, models, targets, features)."""


class MomentSquares:
    def __init__(self, table: Table, moments: Moments, fit_intercept: bool) -> None:
        device, xp, d = table.resources.device, table.resources.xp, table.n_features
        self._xp, self.n_sets, self.n_targets = xp, len(moments.weight), table.n_targets
        gram, moment = normal_equations(device, moments, d, fit_intercept)
        weight = device.put(moments.weight)[:, None]
        self._gram = gram / weight[:, :, None]
        self._moment = (xp.matrix_transpose(moment) / weight[:, :, None])[:, :, None, :]
        self._mean = moments.mean * float(fit_intercept)
        variance = xp.linalg.diagonal(moments.scatter) / weight
        self._target_squares = (variance + (moments.mean - self._mean) ** 2)[:, d:, None]
        self.quadratic = gram_quadratic(table.resources, self._gram)

    def examine(self, coef: Array) -> Fit:
        xp, d = self._xp, coef.shape[1]
        shape = self.n_sets, self.n_targets, -1, d
        pull = self._moment - xp.reshape(xp.reshape(coef, (self.n_sets, -1, d)) @ self._gram, shape)
        error = self._target_squares - xp.vecdot(xp.reshape(coef, shape), self._moment + pull)
        pull = xp.reshape(pull, coef.shape)
        return Fit(pull, pull, xp.abs(xp.reshape(error, (-1,))))

    def intercepts(self, coef: Array) -> Array:
        d = coef.shape[3]
        return _intercepts(self._xp, coef, self._mean[:, :d], self._mean[:, d:])


class RowSquares:
    def __init__(self, design: Design, targets: HostArray, weights: HostArray) -> None:
        """`targets` is (rows, targets) and `weights` is (sets, rows)."""
        device, self._design = design.resources.device, design
        self.n_sets, self.n_targets = len(weights), targets.shape[1]
        self.total_weights = weights.sum(axis=1)
        weights = weights / self.total_weights[:, None]
        # About a training row first, so that a constant target becomes exactly zero.
        anchor = targets[weights.argmax(axis=1)] * design.has_intercept
        centred = targets.T - anchor[:, :, None]
        offset = np.vecdot(centred, weights[:, None, :]) * design.has_intercept
        centred -= offset[:, :, None]
        if np.abs(centred).max() > np.sqrt(np.finfo(np.float64).max):
            raise ValueError(OVERFLOW)
        self._weights, self._target_means = device.put(weights), device.put(anchor + offset)
        self._targets = device.put(centred)[:, :, None, :]
        self.columns = design.columns(self._weights)

    @cached_property
    def quadratic(self) -> Quadratic:
        return column_quadratic(self._design, self._weights, self.columns)

    def curvature_times(self, directions: Array) -> Array:
        """X'X, of the centred and weighted rows, times a direction for each source."""
        xp, (n_lanes, d) = self._design.resources.xp, directions.shape
        means = self.columns.means[:, None, :]
        centres = xp.vecdot(xp.reshape(directions, (self.n_sets, -1, d)), means)[:, :, None]

        def product(rows: slice, block: Array) -> Sums:
            moves = xp.reshape(times(block, directions), (self.n_sets, self.n_targets, -1))
            moves = (moves - centres) * self._weights[:, None, rows]
            return (transposed_times(block, xp.reshape(moves, (n_lanes, -1))),)

        return self._design.total(product, n_lanes)[0]

    def examine(self, coef: Array) -> Fit:
        design, xp, n_lanes = self._design, self._design.resources.xp, coef.shape[0]
        weights = self._weights[:, None, None, :]
        fitted = xp.reshape(design.times(coef), (self.n_sets, self.n_targets, -1, design.n_rows))
        errors = self._targets - fitted
        if design.has_intercept:
            errors -= xp.vecdot(errors, weights)[..., None]
        errors, residual = (xp.reshape(a, (n_lanes, -1)) for a in (errors, errors * weights))
        return Fit(residual, design.transposed_times(residual), xp.vecdot(residual, errors))

    def intercepts(self, coef: Array) -> Array:
        means = self.columns.means + self._design.shift
        return _intercepts(self._design.resources.xp, coef, means, self._target_means)


def solutions_by_set(
    xp: Array, squares: Squares, coef: Array, progress: HostArray
) -> list[Solution]:
    """From (sources, models, features) and (sources, models)."""
    shape = squares.n_sets, squares.n_targets, *coef.shape[1:]
    coef = xp.permute_dims(xp.reshape(coef, shape), (0, 2, 1, 3))
    intercept, progress = squares.intercepts(coef), progress.reshape(shape[:3])
    return [Solution(coef[i, ...], intercept[i, ...], progress[i].T) for i in range(shape[0])]


def _intercepts(xp: Array, coef: Array, feature_means: Array, target_means: Array) -> Array:
    return target_means[:, None, :] - xp.vecdot(coef, feature_means[:, None, None, :])
