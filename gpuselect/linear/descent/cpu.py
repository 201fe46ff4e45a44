"""Coordinate descent on the CPU: a thread to a lane."""

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array
from gpuselect.linear.descent import Quadratic
from gpuselect.linear.descent.rules import descend_lane

_descend_lane = cpu_kernel(descend_lane)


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
    resources.scaled_to(4 * int(sizes.sum()) * column_length).map(
        lambda lane: _descend_lane(lane, *quadratic, controls, order, coef, residual),
        np.argsort(-sizes).tolist(),
    )
