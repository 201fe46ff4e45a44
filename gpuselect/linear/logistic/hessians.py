"""Newton steps from a Hessian that is kept for each lane, for models with few parameters.

A Hessian costs many gradients. So it comes from a sample of the rows, follows the lane by BFGS
updates, and is made afresh only when it predicts badly. That affects the speed and not the answer.
"""

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.descent import Goals, descend, gram_quadratic
from gpuselect.linear.design import Design, divide
from gpuselect.linear.logistic.loss import LogLoss
from gpuselect.linear.logistic.newton import Move, Point, Stepper, on_coef, with_lanes

_SAMPLED_ROWS_PER_PARAMETER = 100
_ITERATIONS_ON_THE_SMALLEST_SAMPLE = 4
_NEGLIGIBLE_OPERATIONS = 2e6
_WORST_MISMATCH = 0.3
_WORST_PROGRESS = 0.2
_DAMPING = 1e-12  # of the diagonal, since classes and dependent columns leave flat directions
_SWEEPS, _REDUCTION = 500, 1e-3


class HessianStepper(Stepper):
    is_cheap = True

    def __init__(self, design: Design, n_lanes: int, size: int) -> None:
        self._resources, self._n_rows = design.resources, design.n_rows
        self._hessian = design.resources.device.empty(
            (n_lanes, size, size), design.resources.xp.float64
        )
        self._is_small = design.n_rows * size**2 < _NEGLIGIBLE_OPERATIONS
        self._fewest_rows = design.n_rows if self._is_small else _SAMPLED_ROWS_PER_PARAMETER * size
        self._wanted_rows = np.full(n_lanes, self._fewest_rows)
        """For each lane's next Hessian, or 0 while the last one serves."""
        self._decrease = np.full(n_lanes, np.inf)

    def step(self, loss: LogLoss, point: Point, l1: HostArray, l2: HostArray) -> Array:
        resources, device, xp = self._resources, self._resources.device, self._resources.xp
        for n_rows in set(self._wanted_rows.tolist()) - {0}:
            (lanes,) = np.nonzero(self._wanted_rows == n_rows)
            if len(lanes) == len(l1):
                fresh = loss.hessian(point.params, n_rows)
            else:
                fresh = loss.of_lanes(lanes).hessian(device.take_rows(point.params, lanes), n_rows)
            self._hessian = with_lanes(self._hessian, lanes, fresh)
        self._wanted_rows[:] = 0
        if l1.any():
            return _sparse_step(resources, self._hessian, point, l1, l2)
        ridge = on_coef(device, l2, point.params.shape[2]) * xp.ones_like(point.params)
        slope = _flat(xp, point.gradient + ridge * point.params)[:, :, None]
        step = solve_scaled(resources, self._hessian, _flat(xp, ridge), -slope)
        return xp.reshape(step, point.params.shape)

    def learn(self, move: Move) -> None:
        if self._is_small:
            self._wanted_rows[:] = self._n_rows
            return
        is_slow = (move.n_iter > 1) & (move.decrease > _WORST_PROGRESS * self._decrease)
        is_stale = self._update(move) | is_slow | move.was_shortened
        doublings = (move.n_iter - _ITERATIONS_ON_THE_SMALLEST_SAMPLE).clip(0, 30)
        n_rows = np.where(move.was_shortened, self._n_rows, self._fewest_rows << doublings)
        self._wanted_rows, self._decrease = (
            is_stale * np.minimum(n_rows, self._n_rows),
            move.decrease,
        )

    def keep(self, lanes: HostArray) -> None:
        self._hessian = self._resources.device.take_rows(self._hessian, lanes)
        self._wanted_rows, self._decrease = self._wanted_rows[lanes], self._decrease[lanes]

    def _update(self, move: Move) -> HostArray:
        """BFGS. Returns which Hessians mispredicted the change of the gradient."""
        xp, step = (
            self._resources.xp,
            _flat(self._resources.xp, move.after.params - move.before.params),
        )
        seen = _flat(xp, move.after.gradient - move.before.gradient)
        expected = (self._hessian @ step[:, :, None])[:, :, 0]
        units = divide(xp, 1.0, xp.linalg.diagonal(self._hessian))
        error, size = (xp.vecdot(v * units, v) for v in (seen - expected, expected))
        bend, expected_bend = xp.vecdot(step, seen), xp.vecdot(step, expected)
        is_telling = (bend > 1e-18) & (expected_bend > 1e-18)  # and not the noise of rounding
        shares = xp.stack([divide(xp, 1.0, bend), divide(xp, -1.0, expected_bend)], axis=1)
        vectors = xp.stack([seen, expected], axis=1)
        shares = xp.where(is_telling[:, None], shares, 0.0)
        self._hessian += xp.matrix_transpose(vectors * shares[:, :, None]) @ vectors
        return self._resources.device.to_host(is_telling & (error > _WORST_MISMATCH**2 * size))


def _flat(xp: Array, params: Array) -> Array:
    return xp.reshape(params, (params.shape[0], -1))


def solve_scaled(resources: Resources, matrix: Array, ridge: Array | float, sides: Array) -> Array:
    """(matrix + diag(ridge)) x = sides, with a unit diagonal so that no column's scale counts."""
    xp, size = resources.xp, matrix.shape[1]
    scale = xp.sqrt(divide(xp, 1.0, xp.linalg.diagonal(matrix) + ridge))[:, :, None]
    is_diagonal = xp.eye(size, dtype=xp.bool, device=resources.device.handle)
    system = xp.where(is_diagonal, 1 + _DAMPING, matrix * scale * xp.matrix_transpose(scale))
    return xp.linalg.solve(system, sides * scale) * scale


def _sparse_step(
    resources: Resources, hessian: Array, point: Point, l1: HostArray, l2: HostArray
) -> Array:
    """Coordinate descent, with the intercepts solved for, which centres the columns."""
    xp, (n_lanes, k, width) = resources.xp, point.params.shape
    blocks, size = xp.reshape(hessian, (n_lanes, k, width, k, width)), k * (width - 1)
    across = xp.reshape(blocks[:, :, -1, :, :-1], (n_lanes, k, size))
    sides = xp.concat([across, point.gradient[:, :, -1:]], axis=2)
    solved = solve_scaled(resources, blocks[:, :, -1, :, -1], 0.0, sides)
    absorbed = xp.matrix_transpose(across) @ solved
    whole = xp.reshape(blocks[:, :, :-1, :, :-1], (n_lanes, size, size))
    gram = whole - absorbed[:, :, :-1]
    varies = xp.linalg.diagonal(gram) > 10 * _DAMPING * xp.linalg.diagonal(whole)
    gram *= xp.astype(varies[:, :, None] & varies[:, None, :], xp.float64)
    coef = _flat(xp, point.params[:, :, :-1])
    pull = absorbed[:, :, -1] - _flat(xp, point.gradient[:, :, :-1])
    goals = Goals(np.arange(n_lanes), l1, l2, _SWEEPS, 0.0, _REDUCTION)
    better, _, _ = descend(resources, gram_quadratic(resources, gram), goals, coef, pull, varies)
    step = better - coef
    of_intercept = -(solved[:, :, :-1] @ step[:, :, None] + solved[:, :, -1:])
    return xp.concat([xp.reshape(step, (n_lanes, k, -1)), of_intercept], axis=2)
