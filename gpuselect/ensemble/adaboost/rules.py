"""A row's weight from one round to the next. It is compiled for both devices."""

import numpy as np

from gpuselect.backend.types import Array, float64, int64
from gpuselect.trees.rules import row_mass

LEAST_WEIGHT = float64(np.finfo(np.float64).eps)
_HALF = float64(0.5)


def reweigh_row(
    row: int, factor: float, scale: float, count_bits: int, weights: Array, masses: Array
) -> None:
    weight = max(weights[row] * factor, LEAST_WEIGHT)
    weights[row] = weight
    masses[row] = row_mass(max(int64(weight * scale + _HALF), int64(1)), count_bits)
