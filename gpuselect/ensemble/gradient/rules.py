"""A round's gradients, and their fixed-point form. They are compiled for both devices.

A row's pull is minus the gradient of its loss, and its bend is the Hessian. The tree engine sees
bends as weights and pulls as sums of targets.
"""

from gpuselect.backend.types import Array, float64, int64
from gpuselect.trees.recipes import (
    COUNT_BITS,
    GAIN_UNIT,
    L2,
    MIN_LEAF_SHARE,
    TARGET_SCALE,
    setting,
)
from gpuselect.trees.rules import row_mass

SQUARED, QUANTILE, POISSON, GAMMA, BINARY, MULTINOMIAL = range(6)
# Entries of a lane's `controls`.
LOSS, LEVEL, RATE, PENALTY, LEAST_BEND, PULL_SCALE, BEND_SCALE, N_CONTROLS = range(8)

LARGEST_MEAN = 1e40
"""Under a log link. It leaves `exponential` some room."""

_ONE, _HALF = float64(1), float64(0.5)
_LARGEST_EXPONENT, _SMALL_STEP = float64(128), float64(1 / 512)
_TINY = float64(1e-130)


def exponential(value: float) -> float:
    """To about 13 digits, by + and * alone. Devices' own exponentials round differently.

    It has no loop of its own, which would keep the loop over the rows from being vectorised.
    """
    small = min(max(value, -_LARGEST_EXPONENT), _LARGEST_EXPONENT) * _SMALL_STEP
    series = _three_terms(small, 7, _ONE + small * (_ONE / float64(10)))
    series = _three_terms(small, 1, _three_terms(small, 4, series))
    return _eighth_power(_eighth_power(_eighth_power(series)))


def _three_terms(small: float, first: int, rest: float) -> float:
    """Of the Taylor series, by Horner's rule."""
    rest = _ONE + rest * (small * (_ONE / float64(first + 2)))
    rest = _ONE + rest * (small * (_ONE / float64(first + 1)))
    return _ONE + rest * (small * (_ONE / float64(first)))


def _eighth_power(value: float) -> float:
    square = value * value
    return (square * square) * (square * square)


def pull_and_bend(loss: int, level: float, y: float, raw: float) -> tuple[float, float]:
    """With many classes, `y` is 0 or 1 and `raw` is that class's chance."""
    if loss == SQUARED:
        return y - raw, _ONE
    if loss == QUANTILE:
        return level - float64(y < raw), _ONE
    if loss == POISSON:
        return y - exponential(raw), exponential(raw)
    if loss == GAMMA:
        return y * exponential(-raw) - _ONE, y * exponential(-raw)
    chance = raw if loss == MULTINOMIAL else _ONE / (_ONE + exponential(-raw))
    return y - chance, chance * (_ONE - chance)


def softmax_row(raw: Array, chances: Array, row: int) -> None:
    """Both arrays are (classes, rows)."""
    largest, total = raw[0, row], float64(0)
    for k in range(int64(len(raw))):
        largest = max(largest, raw[k, row])
    for k in range(int64(len(raw))):
        chances[k, row] = exponential(raw[k, row] - largest)
        total += chances[k, row]
    for k in range(int64(len(raw))):
        chances[k, row] *= _ONE / total


def choose_scales(controls: Array, recipe: Array, most_pull: float, most_bend: float) -> None:
    """As fine as lets every row's largest value be summed. The recipe follows the new units."""
    bits = setting(recipe, COUNT_BITS)
    pull_scale = float64(int64(1) << (62 - bits)) / max(most_pull, _TINY)
    bend_scale = float64(int64(1) << (62 - 2 * bits)) / max(most_bend, _TINY)
    controls[PULL_SCALE] = pull_scale
    controls[BEND_SCALE] = bend_scale
    recipe[L2] = controls[PENALTY] * bend_scale
    recipe[MIN_LEAF_SHARE] = controls[LEAST_BEND] * bend_scale
    recipe[TARGET_SCALE] = pull_scale / bend_scale / controls[RATE]
    recipe[GAIN_UNIT] = bend_scale / pull_scale / pull_scale


def fixed_mass(bend: float, scale: float, count_bits: int) -> int:
    return row_mass(max(int64(bend * scale + _HALF), int64(1)), count_bits)


def fixed_amount(pull: float, scale: float) -> int:
    return int64(pull * scale)
