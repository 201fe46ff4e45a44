"""Statistics of a number for each row, whose every bit is the same however the rows are parted.

Each argument is a host array, or `Parts` of them. A part may have no rows.
"""

from math import frexp
from typing import Any

import numpy as np

from gpuselect.backend.partitions.parts import over
from gpuselect.backend.types import HostArray

type Column = Any

_SUM_BITS = 96
_DIGIT_BITS = 11
_ROWS_IN_CACHE = 2**15
_SIGN = np.uint64(2**63)


def extremes(values: Column) -> tuple[float, float]:
    """The least and the greatest."""
    negated, most = over(_extremes, values, merge=np.maximum).tolist()
    return -negated, most


def _extremes(values: HostArray) -> HostArray:
    return np.array([-float(values.min()), values.max()] if values.size else [-np.inf] * 2)


def total(values: Column, n_rows: int) -> float:
    return float(totals(values, n_rows, None, 1)[0])


def totals(values: Column, n_rows: int, groups: Column | None, n_groups: int) -> HostArray:
    """The sum of each group. Values are cut into digits, which float64 sums without rounding."""
    least, most = extremes(values)
    exponent, width = frexp(max(-least, most, 0))[1], 52 - n_rows.bit_length()
    sums = np.zeros(n_groups)
    for digits in over(_sum_digits, values, exponent, width, groups, n_groups)[::-1]:
        sums = np.ldexp(sums + digits, -width)
    return np.ldexp(sums, exponent)


def _sum_digits(
    values: HostArray, exponent: int, width: int, groups: HostArray | None, n_groups: int
) -> HostArray:
    sums = np.zeros((-(-_SUM_BITS // width), n_groups))
    halves = 2.0 ** -(exponent // 2), 2.0 ** (exponent // 2 - exponent)  # either is in range
    for first in range(0, len(values), _ROWS_IN_CACHE):
        rows = slice(first, first + _ROWS_IN_CACHE)
        rest = values[rows] * halves[0] * halves[1]
        for of_place in sums:
            rest *= 2.0**width
            digits = np.rint(rest)
            of_place += (
                digits.sum() if groups is None else np.bincount(groups[rows], digits, n_groups)
            )
            rest -= digits
            if not rest.any():
                break
    return sums


def first_reaching(
    values: Column, groups: Column, weights: Column | None, wanted: HostArray
) -> HostArray:
    """For each group, the least value whose rows and the lower ones weigh at least `wanted`.

    `wanted` is (searches, groups), and so is the result. Weights are integers that sum to less than
    2^53. Each pass settles some more of the results' bits.
    """
    found, wanted = np.zeros(wanted.shape, np.uint64), wanted.astype(np.float64)
    for shift in range(64 - 64 % _DIGIT_BITS, -1, -_DIGIT_BITS):
        running = over(_weigh_digits, values, groups, weights, found, shift).cumsum(axis=-1)
        is_short = running < wanted[..., None]
        wanted -= running.max(axis=-1, where=is_short, initial=0)
        digits = is_short[..., :-1].sum(axis=-1, dtype=np.uint64)
        found = found << np.uint64(_DIGIT_BITS) | digits
    return np.where(found >= _SIGN, found ^ _SIGN, ~found).view(np.float64)


def _weigh_digits(
    values: HostArray, groups: HostArray, weights: HostArray | None, found: HostArray, shift: int
) -> HostArray:
    bits, n_digits = (values + 0.0).view(np.uint64), 2**_DIGIT_BITS
    keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)  # in the values' order
    sums = np.empty((*found.shape, n_digits))
    for of_search, prefixes in zip(sums, found, strict=True):
        rows = np.flatnonzero(keys >> np.uint64(_DIGIT_BITS) == prefixes[groups])
        cells = groups[rows].astype(np.int64) * n_digits + (keys[rows] % n_digits).astype(np.int64)
        own = None if weights is None else weights[rows]
        of_search.flat = np.bincount(cells, own, of_search.size)
    return sums
