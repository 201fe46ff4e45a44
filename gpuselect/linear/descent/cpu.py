"""Coordinate descent on the CPU: a thread to a lane."""

from functools import partial

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.resources import Resources
from gpuselect.backend.threads import run_stoppable
from gpuselect.backend.types import Array
from gpuselect.linear.descent import Quadratic
from gpuselect.linear.descent.rules import MOST_SWEEPS, descend_lane

_FEW_USED = 32  # most lanes settle long before their last sweep, and are not worth a thread


def descend(
    resources: Resources,
    quadratic: Quadratic,
    controls: Array,
    order: Array,
    coef: Array,
    residual: Array,
) -> None:
    column_length = min(len(quadratic.values) // order.shape[1], residual.shape[2])
    updates = order.sum(axis=1) * column_length  # in a sweep

    def stop() -> None:
        controls[:, MOST_SWEEPS] = 0  # which the kernel reads before each sweep

    def run(lanes: slice) -> None:
        arrays = controls, order, coef, residual
        kernel = partial(_descend_lanes, lanes.start, lanes.stop, quadratic, *arrays)
        n_updates = updates[lanes] @ np.minimum(controls[lanes, MOST_SWEEPS], 2**31)
        run_stoppable(kernel, stop, int(n_updates) // _FEW_USED)

    resources = resources.scaled_to(4 * int(updates.sum()))
    if resources.n_threads == 1:
        run(slice(0, len(order)))
    else:
        resources.map(run, [slice(lane, lane + 1) for lane in np.argsort(-updates).tolist()])


@cpu_kernel
def _descend_lanes(
    first: int,
    stop: int,
    q: Quadratic,
    controls: Array,
    order: Array,
    coef: Array,
    residual: Array,
) -> None:
    for lane in range(first, stop):
        descend_lane(
            lane, q.storage, q.values, q.indices, q.starts, q.row_weights, q.columns, controls,
            order, coef, residual,
        )  # fmt: skip
