"""Coordinate descent on a GPU: a block to a lane."""

from gpuselect.backend.cuda_jit import jit
from gpuselect.backend.resources import Resources
from gpuselect.backend.team import LARGEST_TEAM
from gpuselect.backend.types import Array, int64
from gpuselect.linear.descent import Quadratic
from gpuselect.linear.descent.rules import descend_lane

_VALUES_PER_THREAD = 2


def descend(
    resources: Resources,
    quadratic: Quadratic,
    controls: Array,
    order: Array,
    coef: Array,
    residual: Array,
) -> None:
    device, n_threads = resources.device, -(-residual.shape[2] // _VALUES_PER_THREAD)
    arrays = controls, order, coef, residual
    device.launch(_descend, order.shape[0], min(n_threads, LARGEST_TEAM), *quadratic, *arrays)


def _descend(
    storage: int,
    values: Array,
    indices: Array,
    starts: Array,
    weights: Array,
    columns: Array,
    controls: Array,
    order: Array,
    coef: Array,
    residual: Array,
) -> None:
    descend_lane(
        int64(jit.blockIdx.x), storage, values, indices, starts, weights, columns, controls, order,
        coef, residual,
    )  # fmt: skip
