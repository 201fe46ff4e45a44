"""Approximate inverses of the Hessian, for conjugate gradients.

The classes share one, so that steps stay out of the direction that the softmax ignores.
"""

from typing import NamedTuple

from gpuselect.backend.types import Array
from gpuselect.linear.design import Design, divide
from gpuselect.linear.logistic.hessians import solve_scaled


class Scaling(NamedTuple):
    """Centres each column, and divides it by its curvature."""

    means: Array
    curvature: Array
    """(lanes, 1, features + 1)"""

    @classmethod
    def measure(cls, design: Design, weights: Array) -> "Scaling":
        xp, (means, squares) = design.resources.xp, design.columns(weights)
        squares = xp.where(squares > 0, squares, xp.inf)  # so that a constant column stays at zero
        curvature = xp.concat([squares, xp.sum(weights, axis=1, keepdims=True)], axis=1)
        return cls(means[:, None, :], curvature[:, None, :])

    def penalised(self, design: Design, ridge: Array) -> "Scaling":
        return Scaling(self.means, self.curvature + ridge)

    def solve(self, xp: Array, residual: Array) -> Array:
        result = xp.asarray(residual, copy=True)
        result[..., :-1] -= residual[..., -1:] * self.means
        result *= divide(xp, 1.0, self.curvature)
        result[..., -1] -= xp.vecdot(result[..., :-1], self.means)
        return result


class Whitening(NamedTuple):
    """Also undoes the correlations of the columns."""

    matrix: Array
    """(lanes, features + 1, features + 1): the curvature, or once penalised its inverse."""

    @classmethod
    def measure(cls, design: Design, weights: Array) -> "Whitening":
        roots = design.resources.xp.sqrt(weights)[:, None, :]
        return cls(design.grams(lambda rows, _: roots[..., rows], roots.shape[:2], None))

    def penalised(self, design: Design, ridge: Array) -> "Whitening":
        resources, xp = design.resources, design.resources.xp
        identity = xp.eye(ridge.shape[2], dtype=xp.float64, device=resources.device.handle)
        return Whitening(solve_scaled(resources, self.matrix, ridge[:, 0, :], identity))

    def solve(self, xp: Array, residual: Array) -> Array:
        return residual @ self.matrix


Preconditioner = Scaling | Whitening


def of_lanes(design: Design, whole: Preconditioner, lanes: Array) -> Preconditioner:
    return whole._make(design.resources.device.take_rows(array, lanes) for array in whole)
