"""AdaBoost's weights on a GPU."""

from typing import Any

from gpuselect.backend.cuda_jit import thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array
from gpuselect.ensemble.adaboost.rules import reweigh_row


def reweigh(device: Device, is_wrong: Array, *others: Any) -> None:
    device.launch_each(_reweigh, is_wrong.size, is_wrong, *others)


def _reweigh(
    is_wrong: Array,
    if_right: float,
    if_wrong: float,
    scale: float,
    count_bits: int,
    weights: Array,
    masses: Array,
) -> None:
    row = thread_index()
    if row < len(weights):
        reweigh_row(
            row, if_wrong if is_wrong[row] else if_right, scale, count_bits, weights, masses
        )
