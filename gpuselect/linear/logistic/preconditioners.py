"""Approximate inverses of the Hessian, from each row's curvature: (lanes, outputs, rows)."""

from typing import NamedTuple

from gpuselect.backend.types import Array
from gpuselect.linear.design import Design, divide
from gpuselect.linear.logistic.hessians import solve_scaled


class Scaling(NamedTuple):
    """Centres each column, and divides it by its curvature. The classes share one."""

    means: Array
    curvature: Array
    """(lanes, 1, features + 1)"""

    @staticmethod
    def cost_in_products(design: Design) -> float:
        return 8  # nearer 1, but a new one seldom saves many

    @classmethod
    def measure(cls, design: Design, weights: Array) -> "Scaling":
        xp = design.resources.xp
        weights = xp.mean(weights, axis=1)
        means, squares = design.columns(weights)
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
    """Also undoes the correlations of the columns, for each class."""

    matrix: Array
    """(lanes, outputs, features + 1, features + 1): the curvature, or its penalised inverse."""

    @staticmethod
    def cost_in_products(design: Design) -> float:
        return 3 + design.n_rows * design.n_features**2 / design.n_values / 5

    @classmethod
    def measure(cls, design: Design, weights: Array) -> "Whitening":
        xp = design.resources.xp
        grams = design.weighted_grams(xp.reshape(weights, (-1, design.n_rows)))
        return cls(xp.reshape(grams, (*weights.shape[:2], *grams.shape[1:])))

    def penalised(self, design: Design, ridge: Array) -> "Whitening":
        resources, xp, width = design.resources, design.resources.xp, ridge.shape[2]
        identity = xp.eye(width, dtype=xp.float64, device=resources.device.handle)
        ridges = xp.reshape(xp.broadcast_to(ridge, self.matrix.shape[:3]), (-1, width))
        inverse = solve_scaled(
            resources, xp.reshape(self.matrix, (-1, width, width)), ridges, identity
        )
        return Whitening(xp.reshape(inverse, self.matrix.shape))

    def solve(self, xp: Array, residual: Array) -> Array:
        result = (residual[:, :, None, :] @ self.matrix)[:, :, 0, :]
        # The softmax ignores what all classes have in common, so steps stay out of it.
        return result - xp.mean(result, axis=1, keepdims=True) if result.shape[1] > 1 else result


Preconditioner = Scaling | Whitening


def of_lanes(design: Design, whole: Preconditioner, lanes: Array) -> Preconditioner:
    return type(whole)(*(design.resources.device.take_rows(array, lanes) for array in whole))
