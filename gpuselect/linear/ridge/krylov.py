"""Ridge on large sparse data: one run of conjugate gradients serves every penalty.

The residuals of systems that differ by a multiple of the identity are parallel. So the weakest
penalty pays for the products with X, and the others follow from recurrences of a few numbers.
"""

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.batch import PROGRESS, Solution
from gpuselect.linear.design import Design, divide
from gpuselect.linear.ridge.paths import Problem
from gpuselect.linear.squares import RowSquares, solutions_by_set

HISTORY = 16
"""Residuals that are kept, so that one matrix product brings all the solutions up to date."""
_MARGIN = 0.1  # `tol` bounds a residual, which understates the error of the coefficients
_TIGHTEST_TOLERANCE = 1e-14


class _Shifts:
    """Each penalty's solution and direction, for each lane: (lanes, alphas, features)."""

    def __init__(self, device: Device, shifts: HostArray, n_lanes: int, n_features: int) -> None:
        self._device, self._shifts, shape = device, shifts, shifts.shape
        self.size, self._ratio = np.ones(shape), np.ones(shape)
        """Of each residual, beside the weakest penalty's."""
        self._solution = device.full((*shape, n_features), 0.0, device.xp.float64)
        # The stored directions, then recent residuals, and the share that each has in what is new.
        self._direction = device.full((*shape, n_features), 0.0, device.xp.float64)
        self._recent = device.empty((n_lanes, HISTORY, n_features), device.xp.float64)
        self._n_recent, self._in_solution = 0, np.zeros((*shape, HISTORY + 1))
        self._in_direction = np.zeros((*shape, HISTORY + 1))

    def step(
        self,
        residual: Array,
        length: HostArray,
        turn: HostArray,
        last_length: HostArray,
        live: HostArray,
    ) -> None:
        """Follow a step of `length` along `residual` plus `turn` times the last direction."""
        if self._n_recent == HISTORY:
            self.solutions()
        self._recent[:, self._n_recent, :] = residual
        self._n_recent += 1
        self._in_direction *= (turn[:, None] * self._ratio**2)[:, :, None]
        self._in_direction[:, :, self._n_recent] = self.size
        drag = (length * turn / np.where(last_length > 0, last_length, 1))[:, None]
        self._ratio = 1 / (1 + self._shifts * length[:, None] + drag * (1 - self._ratio))
        self._in_solution += (live * length[:, None] * self._ratio)[:, :, None] * self._in_direction
        self.size *= self._ratio * live

    def solutions(self) -> Array:
        def combined(shares: HostArray) -> Array:
            shares, n = self._device.put(shares), self._n_recent
            result = shares[:, :, 1 : n + 1] @ self._recent[:, :n, :]
            result += shares[:, :, :1] * self._direction
            return result

        self._solution += combined(self._in_solution)
        self._direction = combined(self._in_direction)
        self._n_recent, self._in_solution[...], self._in_direction[...] = 0, 0, 0
        self._in_direction[:, :, 0] = 1
        return self._solution


def krylov_paths(design: Design, problems: RowSquares, problem: Problem) -> list[Solution]:
    """For each training set. A lane is a training set and a target."""
    device, xp = design.resources.device, design.resources.xp
    n_lanes, n_alphas = problems.n_sets * problems.n_targets, len(problem.alphas)
    of_lane = np.arange(n_lanes) // problems.n_targets
    alphas = problem.alphas / problems.total_weights[of_lane, None]  # as the weights sum to 1
    weakest = device.put(alphas[:, :1])
    squares = xp.take(problems.columns.squares, device.put(of_lane), axis=0)
    is_live = xp.astype(squares > 0, xp.float64)
    units = divide(xp, is_live, squares + weakest)

    def norms(residual: Array) -> HostArray:
        """Squared: plain, and with the columns scaled alike so that none hides the others."""
        both = [xp.vecdot(residual, residual), xp.vecdot(residual * units, residual)]
        return device.to_host(xp.stack(both))

    zeros = device.full((n_lanes, design.n_features), 0.0, xp.float64)
    residual = direction = problems.examine(zeros).pull * is_live
    shifts = _Shifts(device, alphas - alphas[:, :1], n_lanes, design.n_features)
    sizes, turn, length = norms(residual), np.zeros(n_lanes), np.ones(n_lanes)
    goal = max(_MARGIN * problem.tol, _TIGHTEST_TOLERANCE) ** 2 * sizes
    progress = np.zeros((n_lanes, n_alphas), PROGRESS)
    for n_iter in range(problem.max_iter + 1):
        live = (shifts.size**2 * sizes[:, :, None] > goal[:, :, None]).any(axis=0)
        if n_iter == problem.max_iter or not live.any():
            break
        progress["n_iter"] += live
        product = problems.curvature_times(direction) * is_live + weakest * direction
        bend, last_length = device.to_host(xp.vecdot(direction, product)), length
        is_moving = live.any(axis=1) & (bend > 0)
        length = np.divide(sizes[0], bend, out=np.zeros(n_lanes), where=is_moving)
        shifts.step(residual, length, turn, last_length, live)
        residual = residual - device.put(length)[:, None] * product
        sizes, last_sizes = norms(residual), sizes
        turn = np.divide(sizes[0], last_sizes[0], out=np.zeros(n_lanes), where=is_moving)
        direction = residual + device.put(turn)[:, None] * direction
    progress["converged"] = ~live
    return solutions_by_set(xp, problems, shifts.solutions(), progress)
