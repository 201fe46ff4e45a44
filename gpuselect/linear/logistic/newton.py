"""Paths of logistic models: proximal Newton steps with a line search, for many lanes at once."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.lanes import Lanes
from gpuselect.linear.logistic.loss import LogLoss

_SUFFICIENT_DECREASE = 1e-4
_SHORTEST_STEP = 1e-12
_ROUNDING = 1e-14
_NO_LOSS = 1e-10  # which a penalised model nears only if one class has all the weight
# A small gradient says little when columns are tiny or classes nearly separate. So the share of the
# objective that the last step promised must be within `tol` too, or that of the next far within it.
_NEXT_DECREASE = 0.01


class Point(NamedTuple):
    """Of each lane. The loss and its gradient leave the penalty out, so they serve the next one."""

    params: Array
    loss: HostArray
    gradient: Array
    chances: Array | None = None
    """Of each class and row, if the stepper wants them and they came with the gradient."""


class Move(NamedTuple):
    before: Point
    after: Point
    was_shortened: HostArray
    decrease: HostArray
    """What the whole step promised."""
    n_iter: HostArray


class Stepper(ABC):
    """Minimises each lane's quadratic model of the loss, with the penalty."""

    is_cheap = False
    """Whether a step costs much less than a pass over the rows."""
    reads_chances = False

    @abstractmethod
    def step(self, loss: LogLoss, point: Point, l1: HostArray, l2: HostArray) -> Array: ...

    def learn(self, move: Move) -> None:  # noqa: B027
        """See how the step went."""

    def keep(self, lanes: HostArray) -> None:  # noqa: B027
        """Forget all other lanes."""


def on_coef(device: Device, penalty: HostArray, width: int) -> Array:
    """(lanes, 1, width): each lane's `penalty`, and 0 for the intercept."""
    result = device.full((len(penalty), 1, width), 0.0, device.xp.float64)
    result[:, 0, :-1] = device.put(penalty[:, None])
    return result


def follow_paths(loss: LogLoss, stepper: Stepper, lanes: Lanes, start: Array, units: Array) -> None:
    """Fill `lanes`. Gradients are measured in `units`, which is (lanes, 1, width)."""
    device, point = loss.design.resources.device, Point(start, *loss.evaluate(start))
    failures = np.zeros(len(lanes), np.int64)
    while len(lanes):
        l1, l2, tol, steps_left = lanes.current()
        step = stepper.step(loss, point, l1, l2)
        promise = _promise(device, point, step, l1, l2)
        # Without a penalty, the loss of classes that separate falls towards zero for ever.
        goal = tol * np.maximum(promise.objective, np.where(l1 + l2 > 0, _NO_LOSS, tol))
        done = stepper.is_cheap & (np.abs(promise.decrease) <= _NEXT_DECREASE * goal)
        if done.any():
            slope = _steepest_slope(device, point, l1, l2, units)
            converged = done = done & (slope <= tol)
        if not done.any():
            after, length = _search_line(loss, point, step, promise, stepper.reads_chances)
            lanes.n_iter += 1
            stepper.learn(Move(point, after, length < 1, np.abs(promise.decrease), lanes.n_iter))
            point, failures = after, np.where(length > 0, 0, failures + 1)
            slope, is_stuck = _steepest_slope(device, point, l1, l2, units), failures > 1
            converged = (slope <= tol) & ((np.abs(promise.decrease) <= goal) | is_stuck)
            done = converged | (steps_left <= 1) | is_stuck
        lanes.move_on(done, point.params, converged, slope)
        failures[done] = 0
        if not lanes.active.all():
            kept = lanes.drop_finished()
            loss, point = loss.of_lanes(kept), _of_lanes(device, point, kept)
            units, failures = device.take_rows(units, kept), failures[kept]
            stepper.keep(kept)


def _of_lanes(device: Device, point: Point, lanes: HostArray) -> Point:
    params, gradient = (device.take_rows(a, lanes) for a in (point.params, point.gradient))
    return Point(params, point.loss[lanes], gradient)


class _Promise(NamedTuple):
    """Of a whole step, for each lane."""

    objective: HostArray
    """Before it."""
    decrease: HostArray
    """Of the objective, to first order."""
    penalty_slope: HostArray
    penalty_bend: HostArray


def _promise(device: Device, point: Point, step: Array, l1: HostArray, l2: HostArray) -> _Promise:
    xp, coef, move = device.xp, point.params[:, :, :-1], step[:, :, :-1]
    sums = [
        xp.vecdot(*pair)
        for pair in ((step, point.gradient), (coef, coef), (coef, move), (move, move))
    ]
    if l1.any():
        sizes = xp.abs(coef)
        sums += [xp.sum(sizes, axis=2), xp.sum(xp.abs(coef + move) - sizes, axis=2)]
    along, squares, across, move_squares, *norms = device.to_host(xp.stack(sums)).sum(axis=2)
    l1_norm, l1_growth = norms or (0.0, 0.0)
    # The L1 norm is convex, so this bounds the penalty's growth over any part of the step.
    slope, objective = l2 * across + l1 * l1_growth, point.loss + l1 * l1_norm + l2 * squares / 2
    return _Promise(objective, -(along + slope), slope, l2 * move_squares / 2)


def _search_line(
    loss: LogLoss, point: Point, step: Array, promise: _Promise, with_chances: bool
) -> tuple[Point, HostArray]:
    """The next point, and the share of `step` that reached it: 0 if no share helps."""
    device, length = loss.design.resources.device, np.ones(len(point.loss))
    params, chances = point.params + step, None
    if with_chances and loss.n_outputs > 1:
        chances = device.empty((*step.shape[:2], loss.design.n_rows), step.dtype)
    losses, gradient = loss.evaluate(params, chances)
    noise, wanted = _ROUNDING * (promise.objective + 1), np.maximum(promise.decrease, 0)
    while True:
        growth = length * (promise.penalty_slope + length * promise.penalty_bend)
        is_better = losses - point.loss + growth <= noise - _SUFFICIENT_DECREASE * length * wanted
        (lanes,) = np.nonzero(~is_better & (length > 0))
        if not len(lanes):
            return Point(params, losses, gradient, chances), length
        length[lanes] *= np.where(losses[lanes] < 10 * promise.objective[lanes], 0.5, 0.1)
        length[length < _SHORTEST_STEP] = 0
        shorter = device.put(length[lanes])[:, None, None] * device.take_rows(step, lanes)
        trial = device.take_rows(point.params, lanes) + shorter
        losses[lanes], trial_gradient = loss.of_lanes(lanes).evaluate(trial)
        params, chances = with_lanes(params, lanes, trial), None
        gradient = with_lanes(gradient, lanes, trial_gradient)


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
    xp, params, gradient = device.xp, point.params, point.gradient
    slopes = gradient + on_coef(device, l2, params.shape[2]) * params
    if l1.any():
        limit = on_coef(device, l1, params.shape[2])
        at_zero = xp.maximum(xp.abs(slopes) - limit, 0.0)
        slopes = xp.where(params == 0, at_zero, slopes + limit * xp.sign(params))
    return device.to_host(xp.max(xp.abs(slopes) / units, axis=(1, 2)))
