"""AdaBoost's weights on the CPU."""

from typing import Any

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array
from gpuselect.ensemble.adaboost.rules import reweigh_row


def reweigh(_device: Device, is_wrong: Array, *others: Any) -> None:
    _reweigh(is_wrong, *others)


@cpu_kernel
def _reweigh(
    is_wrong: Array,
    if_right: float,
    if_wrong: float,
    scale: float,
    count_bits: int,
    weights: Array,
    masses: Array,
) -> None:
    for row in range(len(weights)):
        reweigh_row(
            row, if_wrong if is_wrong[row] else if_right, scale, count_bits, weights, masses
        )
