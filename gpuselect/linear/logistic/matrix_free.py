"""Newton steps for models with many parameters, from products with X and no Hessian."""

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.descent import Goals, column_quadratic, descend
from gpuselect.linear.descent.rules import NEAR_THRESHOLD
from gpuselect.linear.design import Sums, divide
from gpuselect.linear.logistic.loss import LogLoss
from gpuselect.linear.logistic.newton import Point, Stepper, on_coef, with_lanes

_MOST_PRODUCTS, _RESIDUAL_LEFT = 200, 0.1
_SWEEPS, _REDUCTION = 50, 0.05
_ROUNDS_OF_THE_CLASSES = 3


class _Curvature:
    """The Hessian at a point, as it acts on each row's decisions."""

    def __init__(self, loss: LogLoss, params: Array) -> None:
        design, xp = loss.design, loss.design.resources.xp
        shape = *params.shape[:2], design.n_rows
        self.loss = loss
        self.chances = design.resources.device.empty(shape, xp.float64)
        self.diagonal = design.resources.device.empty(shape, xp.float64)

        def fill(rows: slice, block: Array) -> Sums:
            self.chances[..., rows], variances = loss.probabilities(loss.decisions(block, params))
            self.diagonal[..., rows] = variances * loss.weights[:, None, rows]
            return ()

        design.total(fill, shape[0] * shape[1])

    def keep(self, lanes: HostArray) -> None:
        take = self.loss.design.resources.device.take_rows
        self.chances, self.diagonal = take(self.chances, lanes), take(self.diagonal, lanes)
        self.loss = self.loss.of_lanes(lanes)

    def on_rows(self, moves: Array, rows: slice) -> Array:
        if self.loss.n_outputs == 1:
            return moves * self.diagonal[..., rows]
        xp, chances = self.loss.design.resources.xp, self.chances[..., rows]
        result = moves - xp.sum(chances * moves, axis=1, keepdims=True)
        result *= chances
        result *= self.loss.weights[:, None, rows]
        return result

    def times(self, directions: Array) -> Array:
        loss = self.loss

        def product(rows: slice, block: Array) -> Sums:
            return loss.gather(block, self.on_rows(loss.decisions(block, directions), rows))

        return loss.joined(*loss.design.total(product, directions.shape[0] * loss.n_outputs))


class GradientStepper(Stepper):
    """Conjugate gradients, on columns that are centred and scaled by their curvature."""

    def step(self, loss: LogLoss, point: Point, l1: HostArray, l2: HostArray) -> Array:
        device, xp = loss.design.resources.device, loss.design.resources.xp
        curvature, ridge = (
            _Curvature(loss, point.params),
            on_coef(device, l2, point.params.shape[2]),
        )
        # The classes share one scaling, so that steps stay out of the softmax's flat direction.
        weights = xp.mean(curvature.diagonal, axis=1)
        means, squares = (a[:, None, :] for a in loss.design.columns(weights))
        squares = xp.where(squares > 0, squares, -xp.inf)  # so that a constant column stays at zero
        totals = xp.sum(weights, axis=1)[:, None, None]
        inverse = divide(xp, 1.0, xp.concat([squares, totals], axis=2) + ridge)

        def dot(one: Array, other: Array) -> Array:
            return xp.sum(xp.vecdot(one, other), axis=1)[:, None, None]

        residual = -(point.gradient + ridge * point.params)
        result, step = xp.zeros_like(residual), xp.zeros_like(residual)
        direction = _preconditioned(xp, residual, means, inverse)
        size, lanes = dot(residual, direction), np.arange(len(l2))
        goal = _RESIDUAL_LEFT**2 * size
        for _ in range(_MOST_PRODUCTS):
            product = curvature.times(direction) + ridge * direction
            length = divide(xp, size, dot(direction, product))
            step += length * direction
            residual -= length * product
            scaled, last_size = _preconditioned(xp, residual, means, inverse), size
            size = dot(residual, scaled)
            direction = scaled + divide(xp, size, last_size) * direction
            (kept,) = np.nonzero(device.to_host((size > goal) & (length > 0))[:, 0, 0])
            if not len(kept):
                break
            if len(kept) < len(lanes):
                result[...], lanes = with_lanes(result, lanes, step), lanes[kept]
                curvature.keep(kept)
                step, residual, direction, size, goal, ridge, means, inverse = (
                    device.take_rows(array, kept)
                    for array in (step, residual, direction, size, goal, ridge, means, inverse)
                )
        return with_lanes(result, lanes, step)


def _preconditioned(xp: Array, residual: Array, means: Array, inverse: Array) -> Array:
    result = residual * inverse
    result[..., :-1] -= residual[..., -1:] * (means * inverse[..., :-1])
    result[..., -1] -= xp.vecdot(result[..., :-1], means)
    return result


class ColumnStepper(Stepper):
    """Coordinate descent on the columns that are in the model or near it, a class at a time."""

    def step(self, loss: LogLoss, point: Point, l1: HostArray, l2: HostArray) -> Array:
        design, resources, xp = loss.design, loss.design.resources, loss.design.resources.xp
        curvature, n_outputs = _Curvature(loss, point.params), loss.n_outputs
        labels = resources.device.arange(n_outputs)[:, None] + int(n_outputs == 1)
        pulls = (xp.astype(loss.labels == labels, xp.float64) - curvature.chances) * loss.weights[
            :, None, :
        ]
        near = resources.device.put(NEAR_THRESHOLD * l1)[:, None, None]
        eligible = (point.params != 0) | (xp.abs(point.gradient) > near)
        weights = [curvature.diagonal[:, k, :] for k in range(n_outputs)]
        columns = [design.columns(of_class) for of_class in weights]
        goals = Goals(np.arange(len(l1)), l1, l2, _SWEEPS, 0.0, _REDUCTION)
        step, mean_move = xp.zeros_like(point.params), xp.zeros_like(loss.weights)
        for k in list(range(n_outputs)) * (1 if n_outputs == 1 else _ROUNDS_OF_THE_CLASSES):
            chances = curvature.chances[:, k, :]
            residual = pulls[:, k, :] + loss.weights * chances * mean_move
            level = divide(xp, xp.sum(residual, axis=1), xp.sum(weights[k], axis=1))[:, None]
            level *= float(design.has_intercept)
            coef = point.params[:, k, :-1] + step[:, k, :-1]
            quadratic = column_quadratic(design, weights[k], columns[k])
            residual -= level * weights[k]
            move = (
                descend(resources, quadratic, goals, coef, residual, eligible[:, k, :-1])[0] - coef
            )
            level -= xp.vecdot(move, columns[k].means)[:, None]
            step[:, k, :] += xp.concat([move, level], axis=1)
            if n_outputs > 1:
                moves = chances * (design.times(move) + level)
                pulls[:, k, :] -= loss.weights * moves
                mean_move += moves
        return step
