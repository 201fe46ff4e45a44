"""Paths of logistic models: proximal Newton steps with a line search, for many lanes at once."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.lanes import Lanes
from gpuselect.linear.logistic.loss import LogLoss

_SUFFICIENT_DECREASE = 1e-4
_MOST_HALVINGS = 40
_ROUNDING = 1e-14
# The last step may promise this share of `tol`, as a fraction of the objective. A gradient alone
# says little when columns are tiny or classes nearly separate.
_LAST_DECREASE = 0.1


class Point(NamedTuple):
    """Of each lane. The loss and its gradient leave the penalty out, so they serve the next one."""

    params: Array
    loss: HostArray
    gradient: Array


class Move(NamedTuple):
    before: Point
    after: Point
    was_shortened: HostArray
    decrease: HostArray
    """What the whole step promised."""
    n_iter: HostArray


class Stepper(ABC):
    """Minimises each lane's quadratic model of the loss, with the penalty."""

    @abstractmethod
    def step(self, loss: LogLoss, point: Point, l1: HostArray, l2: HostArray) -> Array: ...

    def learn(self, move: Move) -> None:  # noqa: B027
        """See how the step went."""

    def keep(self, lanes: HostArray) -> None:  # noqa: B027
        """Forget all other lanes."""


def on_coef(device: Device, penalty: HostArray, width: int) -> Array:
    """(lanes, 1, width): each lane's `penalty`, and 0 for the intercept."""
    is_coef = device.xp.astype(device.arange(width) < width - 1, device.xp.float64)
    return device.put(penalty)[:, None, None] * is_coef


def follow_paths(loss: LogLoss, stepper: Stepper, lanes: Lanes, start: Array, units: Array) -> None:
    """Fill `lanes`. Gradients are measured in `units`, which is (lanes, 1, width)."""
    device, point = loss.design.resources.device, Point(start, *loss.evaluate(start))
    failures = np.zeros(len(lanes), np.int64)
    while len(lanes):
        l1, l2, tol, steps_left = lanes.current()
        step = stepper.step(loss, point, l1, l2)
        after, length, decrease, objective = _search_line(loss, point, step, l1, l2)
        lanes.n_iter += 1
        stepper.learn(Move(point, after, length < 1, decrease, lanes.n_iter))
        point, failures = after, np.where(length > 0, 0, failures + 1)
        slope = _steepest_slope(device, point, l1, l2, units)
        # Without a penalty, the loss of classes that separate falls towards zero for ever.
        scale = np.where(l1 + l2 > 0, objective, np.maximum(objective, tol))
        is_flat = slope <= tol
        converged = is_flat & ((decrease <= _LAST_DECREASE * tol * scale) | (failures > 1))
        done = converged | (steps_left <= 1) | (failures > 1)
        lanes.move_on(done, point.params, converged, slope)
        failures[done] = 0
        if not lanes.active.all():
            kept = lanes.drop_finished()
            loss, point, failures = (
                loss.of_lanes(kept),
                _of_lanes(device, point, kept),
                failures[kept],
            )
            units = device.take_rows(units, kept)
            stepper.keep(kept)


def _of_lanes(device: Device, point: Point, lanes: HostArray) -> Point:
    params, gradient = (device.take_rows(a, lanes) for a in (point.params, point.gradient))
    return Point(params, point.loss[lanes], gradient)


def _search_line(
    loss: LogLoss, point: Point, step: Array, l1: HostArray, l2: HostArray
) -> tuple[Point, HostArray, HostArray, HostArray]:
    """The next point, the share of `step` that reached it, its promise, and the old objective."""
    device, xp = loss.design.resources.device, loss.design.resources.xp
    coef, move = point.params[:, :, :-1], step[:, :, :-1]
    products = [step * point.gradient, coef * coef, coef * move, move * move, xp.abs(coef)]
    products.append(xp.abs(coef + move) - xp.abs(coef))
    sums = device.to_host(xp.stack([xp.sum(product, axis=(1, 2)) for product in products]))
    along, squares, across, move_squares, l1_norm, l1_growth = sums
    objective = point.loss + l1 * l1_norm + l2 * squares / 2
    decrease = -(along + l2 * across + l1 * l1_growth)
    length, pending = np.ones(len(l1)), np.arange(len(l1))
    params, losses, gradient = point.params + step, point.loss.copy(), point.gradient
    trial, part = params, loss
    for _ in range(_MOST_HALVINGS):
        losses[pending], trial_gradient = part.evaluate(trial)
        params, gradient = (
            with_lanes(params, pending, trial),
            with_lanes(gradient, pending, trial_gradient),
        )
        # The L1 norm is convex, so this bounds the growth of the penalty.
        growth = length * (l1 * l1_growth + l2 * (across + length * move_squares / 2))
        allowed = _ROUNDING * (objective + 1) - _SUFFICIENT_DECREASE * length * np.maximum(
            decrease, 0
        )
        pending = np.flatnonzero(~(losses - point.loss + growth <= allowed))
        if not len(pending):
            break
        length[pending] *= np.where(losses[pending] < 10 * objective[pending], 0.5, 0.1)
        base, part = _of_lanes(device, point, pending), loss.of_lanes(pending)
        trial = base.params + device.put(length[pending])[:, None, None] * device.take_rows(
            step, pending
        )
    else:
        params, gradient = (
            with_lanes(params, pending, base.params),
            with_lanes(gradient, pending, base.gradient),
        )
        losses[pending], length[pending] = base.loss, 0
    return Point(params, losses, gradient), length, np.abs(decrease), objective


def with_lanes(array: Array, lanes: HostArray, values: Array) -> Array:
    if len(lanes) == array.shape[0]:
        return values
    for i, lane in enumerate(lanes.tolist()):
        array[lane, ...] = values[i, ...]
    return array


def _steepest_slope(
    device: Device, point: Point, l1: HostArray, l2: HostArray, units: Array
) -> HostArray:
    """The largest entry of the shortest subgradient of the objective."""
    xp, (params, _, gradient) = device.xp, point
    slopes = gradient + on_coef(device, l2, params.shape[2]) * params
    if l1.any():
        limit = on_coef(device, l1, params.shape[2])
        at_zero = xp.maximum(xp.abs(slopes) - limit, 0.0)
        slopes = xp.where(params == 0, at_zero, slopes + limit * xp.sign(params))
    return device.to_host(xp.max(xp.abs(slopes) / units, axis=(1, 2)))
