"""The draw of one row of a bootstrap sample, compiled for both devices."""

from gpuselect.backend.random import draw_below
from gpuselect.backend.types import Array, float64, int64, uint64

STRETCH = 2**16
"""Draws are dealt to stretches of this length first, so that a partition can make its own."""
BELOW_ONE = float64(1 - 2.0**-53)


def draw_row(key: int, draw: int, stretch: int, n_rows: int, ends: Array, guide: Array) -> int:
    """A row, with equal chances if `ends` is empty and otherwise by weight.

    The rows tile [0, n_rows) in proportion to their weights: row i ends at `ends[i]`, and
    `guide[k]` is the row that covers the integer k.
    """
    first = stretch * STRETCH
    stop = first + min(n_rows - first, int64(STRETCH))
    point = min(float64(first) + draw_below(key, draw, stop - first), float64(stop) * BELOW_ONE)
    row = int64(point)
    if len(ends) > 0:
        row = int64(guide[uint64(row)])
        while ends[uint64(row)] <= point:
            row += 1
    return row
