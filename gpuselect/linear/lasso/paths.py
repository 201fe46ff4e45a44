"""Elastic-net paths: coordinate descent on a working set, until the duality gap is small."""

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.batch import Solution
from gpuselect.linear.descent import Goals, descend
from gpuselect.linear.descent.rules import CURVATURE, NEAR_THRESHOLD
from gpuselect.linear.design import divide
from gpuselect.linear.lanes import Lanes, Paths
from gpuselect.linear.squares import Fit, Squares, solutions_by_set

_GPU_LANES = 256  # a lane is one block, so a GPU gains more from many short runs than warm starts
_TINY_SWEEP, _TINY_LANES = 2500, 50  # so do sweeps that cost less than the calls between them
_TIGHTENING = 0.3
_ROUNDING = 1e-14


def longest_run(resources: Resources, paths: Paths, n_sources: int, n_values: int) -> int:
    """`n_values` is how many a sweep reads."""
    is_tiny = n_values <= _TINY_SWEEP
    n_lanes = _GPU_LANES if resources.device.is_gpu else _TINY_LANES if is_tiny else 1
    return -(-len(paths.members) // max(n_lanes // n_sources, 1))


def follow_paths(
    resources: Resources, squares: Squares, paths: Paths, positive: bool
) -> list[Solution]:
    """The models of `paths`, for each training set."""
    device, xp, n_features = resources.device, resources.xp, squares.quadratic.columns.shape[2]
    lanes = Lanes(device, paths, squares.n_sets * squares.n_targets, (n_features,))
    problem = lanes.source // squares.n_targets
    curvature = xp.take(squares.quadratic.columns[:, CURVATURE, :], device.put(problem), axis=0)
    inverse_curvature = divide(xp, 1.0, curvature)
    coef = device.full((len(lanes), n_features), 0.0, xp.float64)
    fit, strictness = squares.examine(coef), np.ones(len(lanes))
    scale = device.to_host(fit.error)
    while lanes.active.any():
        l1, l2, tol, sweeps_left = lanes.current()
        is_near = _push(xp, fit.pull, positive) > device.put(NEAR_THRESHOLD * l1)[:, None]
        eligible = (is_near | (coef != 0)) & device.put(lanes.active)[:, None]
        goals = Goals(problem, l1, l2, sweeps_left, tol * strictness, positive=positive)
        coef, sweeps, settled = descend(
            resources, squares.quadratic, goals, coef, fit.residual, eligible
        )
        lanes.n_iter += np.maximum(sweeps, 1)
        fit = squares.examine(coef)
        gap, step, largest = _optimality(resources, fit, coef, inverse_curvature, l1, l2, positive)
        # Without a penalty the gradient must decide, and with a tiny one rounding hides the gap.
        flat = np.maximum(np.where(l1 + l2 > 0, 0, tol / 100), _ROUNDING)
        is_close = ((gap <= tol * scale) & (l1 + l2 > 0)) | (step <= flat**2 * scale)
        is_out_of_sweeps = np.maximum(sweeps, 1) >= sweeps_left
        is_still = settled & (step <= tol**2 * largest + _ROUNDING**2 * scale)
        done = lanes.active & ((is_close & is_still) | is_out_of_sweeps)
        lanes.move_on(done, coef, is_close, gap)
        strictness = np.where(done, 1.0, strictness * _TIGHTENING)
    return solutions_by_set(xp, squares, lanes.solutions, lanes.progress)


def _push(xp: Array, pull: Array, positive: bool) -> Array:
    """The pull on a zero coefficient in the directions that it may take."""
    return pull if positive else xp.abs(pull)


def _optimality(
    resources: Resources,
    fit: Fit,
    coef: Array,
    inverse_curvature: Array,
    l1: HostArray,
    l2: HostArray,
    positive: bool,
) -> tuple[HostArray, HostArray, HostArray]:
    """The duality gap, and the largest squares of a coordinate's next step and of a coefficient.

    The squares are in units of the curvature, so no column's scale counts.
    """
    device, xp = resources.device, resources.xp
    l1_column, l2_column = device.put(l1)[:, None], device.put(l2)[:, None]
    is_live = inverse_curvature > 0
    pull = xp.where(is_live, fit.pull - l2_column * coef, 0.0)
    push = _push(xp, pull, positive)
    excess = xp.where(
        coef == 0, xp.maximum(push - l1_column, 0.0), pull - l1_column * xp.sign(coef)
    )
    excess *= excess
    sums = [
        fit.error,
        xp.max(push, axis=1),
        xp.sum(xp.abs(coef), axis=1),
        xp.vecdot(coef, coef),
        xp.vecdot(coef, pull),
        xp.sum(excess, axis=1),
        xp.max(excess * inverse_curvature, axis=1),
        xp.max(divide(xp, coef * coef, inverse_curvature), axis=1),
    ]
    error, most_push, l1_norm, squares, along, excesses, step, largest = device.to_host(
        xp.stack(sums)
    )
    # The dual point is the residual, scaled until it is feasible.
    shrunk = np.divide(l1, most_push, out=np.ones_like(l1), where=most_push > l1)
    gap = (1 - shrunk) ** 2 * (error + l2 * squares) / 2 + l1 * l1_norm - shrunk * along
    # An L2 penalty bounds the gap through strong convexity, even where there is no L1 penalty.
    gap = np.minimum(gap, np.divide(excesses, 2 * l2, out=gap.copy(), where=l2 > 0))
    return np.where(l1 + l2 > 0, np.maximum(gap, 0), excesses), step, largest
