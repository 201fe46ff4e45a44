"""Coordinate descent on the CPU: a thread to a lane."""

from functools import partial

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.resources import Resources
from gpuselect.backend.threads import run_stoppable
from gpuselect.backend.types import Array
from gpuselect.linear.descent import Quadratic
from gpuselect.linear.descent.rules import MOST_SWEEPS, descend_lane

_descend_lane = cpu_kernel(descend_lane)
_FEW_USED = 32  # most lanes settle long before their last sweep, and are not worth a thread


def descend(
    resources: Resources,
    quadratic: Quadratic,
    controls: Array,
    order: Array,
    coef: Array,
    residual: Array,
) -> None:
    sizes = np.count_nonzero(order, axis=1)
    column_length = min(len(quadratic.values) // order.shape[1], residual.shape[2])

    def stop() -> None:
        controls[:, MOST_SWEEPS] = 0  # which the kernel reads before each sweep

    def run(lane: int) -> None:
        kernel = partial(_descend_lane, lane, *quadratic, controls, order, coef, residual)
        n_sweeps = min(controls[lane, MOST_SWEEPS], 2**31)
        run_stoppable(kernel, stop, int(sizes[lane]) * column_length * int(n_sweeps) // _FEW_USED)

    resources.scaled_to(4 * int(sizes.sum()) * column_length).map(run, np.argsort(-sizes).tolist())
