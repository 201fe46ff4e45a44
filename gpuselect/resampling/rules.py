"""The draw of one row of a bootstrap sample, compiled for both devices."""

from gpuselect.backend.random import draw_below
from gpuselect.backend.types import Array, int64, uint64


def draw_row(key: int, draw: int, n_rows: int, ends: Array, guide: Array) -> int:
    """A row, with equal chances if `ends` is empty and otherwise by weight.

    The rows tile [0, n_rows) in proportion to their weights: row i ends at `ends[i]`, and
    `guide[k]` is the row that covers the integer k.
    """
    point = draw_below(key, draw, n_rows)
    row = int64(point)
    if len(ends) > 0:
        row = int64(guide[uint64(row)])
        while ends[uint64(row)] <= point:
            row += 1
    return row
