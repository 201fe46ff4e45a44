"""Newton steps for models with many parameters, from products with X and no Hessian."""

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.descent import Goals, column_quadratic, descend
from gpuselect.linear.descent.rules import NEAR_THRESHOLD
from gpuselect.linear.design import Design, Sums, divide
from gpuselect.linear.logistic.loss import LogLoss
from gpuselect.linear.logistic.newton import Point, Stepper, on_coef, with_lanes
from gpuselect.linear.logistic.preconditioners import Preconditioner, of_lanes

_PRODUCTS_WHEN_FRESH = 2
_MOST_PRODUCTS, _RESIDUAL_LEFT = 200, 0.15
_SWEEPS, _REDUCTION = 50, 0.05
_ROUNDS_OF_THE_CLASSES = 3


class _Curvature:
    """The Hessian at a point, as it acts on each row's decisions."""

    def __init__(self, loss: LogLoss, point: Point) -> None:
        design, params, known = loss.design, point.params, point.chances
        shape, empty = (*params.shape[:2], design.n_rows), design.resources.device.empty
        self.loss = loss
        self.chances = empty(shape, params.dtype) if known is None else known
        self._variances = empty(shape, params.dtype) if loss.n_outputs == 1 else None
        """Of two classes, times each row's weight."""

        def fill(rows: slice, block: Array) -> Sums:
            self.chances[..., rows], variances = loss.probabilities(loss.decisions(block, params))
            if self._variances is not None:
                self._variances[..., rows] = variances * loss.weights[:, None, rows]
            return ()

        if known is None:
            design.total(fill, shape[0] * shape[1])

    def diagonal(self) -> Array:
        if self._variances is not None:
            return self._variances
        return self.chances * (1 - self.chances) * self.loss.weights[:, None, :]

    def keep(self, lanes: HostArray) -> None:
        take = self.loss.design.resources.device.take_rows
        self.chances, self.loss = take(self.chances, lanes), self.loss.of_lanes(lanes)
        self._variances = None if self._variances is None else take(self._variances, lanes)

    def on_rows(self, moves: Array, rows: slice) -> Array:
        """Overwrites `moves`."""
        if self._variances is not None:
            moves *= self._variances[..., rows]
            return moves
        chances = self.chances[..., rows]
        moves *= chances
        moves -= chances * self.loss.design.resources.xp.sum(moves, axis=1, keepdims=True)
        moves *= self.loss.weights[:, None, rows]
        return moves

    def times(self, directions: Array) -> Array:
        loss = self.loss

        def product(rows: slice, block: Array) -> Sums:
            return loss.gather(block, self.on_rows(loss.decisions(block, directions), rows))

        return loss.joined(*loss.design.total(product, directions.shape[0] * loss.n_outputs))


class GradientStepper(Stepper):
    """Conjugate gradients. The preconditioner is renewed once its age has cost as much as that."""

    reads_chances = True

    def __init__(self, design: Design, kind: type[Preconditioner]) -> None:
        self._design, self._kind, self._extra_products = design, kind, np.inf
        self._measured: Preconditioner

    def keep(self, lanes: HostArray) -> None:
        self._measured = of_lanes(self._design, self._measured, lanes)

    def step(self, loss: LogLoss, point: Point, l1: HostArray, l2: HostArray) -> Array:
        design, device, xp = self._design, self._design.resources.device, self._design.resources.xp
        curvature, ridge = (
            _Curvature(loss, point),
            on_coef(device, l2, design.n_features + 1),
        )
        if self._extra_products >= self._kind.cost_in_products(design):
            weights = curvature.diagonal()
            if self._extra_products == np.inf:  # at the start the classes are alike
                weights = xp.mean(weights, axis=1, keepdims=True)
            self._measured, self._extra_products = self._kind.measure(design, weights), 0
        residual, penalised = (
            -(point.gradient + ridge * point.params),
            self._measured.penalised(design, ridge),
        )
        step, n_products = _conjugate_gradients(curvature, ridge, penalised, residual)
        self._extra_products += max(n_products - _PRODUCTS_WHEN_FRESH, 0)
        return step


def _conjugate_gradients(
    curvature: _Curvature, ridge: Array, preconditioner: Preconditioner, residual: Array
) -> tuple[Array, int]:
    """The steps, and the number of products. Lanes drop out as they finish."""
    design = curvature.loss.design
    device, xp = design.resources.device, design.resources.xp

    def dot(one: Array, other: Array) -> Array:
        return xp.sum(xp.vecdot(one, other), axis=1)[:, None, None]

    result, step = xp.zeros_like(residual), xp.zeros_like(residual)
    direction = preconditioner.solve(xp, residual)
    size, lanes = dot(residual, direction), np.arange(residual.shape[0])
    goal = _RESIDUAL_LEFT**2 * size
    for n_products in range(1, _MOST_PRODUCTS + 1):  # noqa: B007
        product = curvature.times(direction) + ridge * direction
        length = divide(xp, size, dot(direction, product))
        step += length * direction
        residual -= length * product
        scaled, last_size = preconditioner.solve(xp, residual), size
        size = dot(residual, scaled)
        direction = scaled + divide(xp, size, last_size) * direction
        (kept,) = np.nonzero(device.to_host((size > goal) & (length > 0))[:, 0, 0])
        if not len(kept):
            break
        if len(kept) < len(lanes):
            result, lanes = with_lanes(result, lanes, step), lanes[kept]
            curvature.keep(kept)
            preconditioner = of_lanes(design, preconditioner, kept)
            step, residual, direction, size, goal, ridge = (
                device.take_rows(array, kept)
                for array in (step, residual, direction, size, goal, ridge)
            )
    return with_lanes(result, lanes, step), n_products


class ColumnStepper(Stepper):
    """Coordinate descent on the columns that are in the model or near it, a class at a time."""

    reads_chances = True

    def step(self, loss: LogLoss, point: Point, l1: HostArray, l2: HostArray) -> Array:
        design, resources, xp = loss.design, loss.design.resources, loss.design.resources.xp
        curvature, n_outputs = _Curvature(loss, point), loss.n_outputs
        labels = resources.device.arange(n_outputs)[:, None] + int(n_outputs == 1)
        pulls = (xp.astype(loss.labels == labels, xp.float64) - curvature.chances) * loss.weights[
            :, None, :
        ]
        near = resources.device.put(NEAR_THRESHOLD * l1)[:, None, None]
        eligible = (point.params != 0) | (xp.abs(point.gradient) > near)
        diagonal = curvature.diagonal()
        weights = [diagonal[:, k, :] for k in range(n_outputs)]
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
