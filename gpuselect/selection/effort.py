"""How much to try. It follows from the table's size and the budget, never from a clock."""

from typing import NamedTuple

from gpuselect.selection.features import Layout
from gpuselect.selection.preparation import MOST_DENSE_WORDS
from gpuselect.selection.target import Target


class Effort(NamedTuple):
    n_splits: int
    """Taken from repeats of five folds."""
    n_inner: int
    """The splits of each training set on which the choice is made again."""
    is_lean: bool
    """Whether grids are cut to their most useful settings."""
    most_rows: int | None = None
    """That a split trains on."""


# By the most work that each is for.
_EFFORTS = {
    2e4: Effort(10, 2, False),
    1e5: Effort(5, 2, False),
    1e6: Effort(5, 1, False),
    4e6: Effort(3, 1, True),
}
_MOST_WORK, _LEAST_ROWS = 1e7, 20_000
_COLUMNS_OF_OVERHEAD = 10


def choose_effort(layout: Layout, target: Target) -> Effort:
    n_rows, n_classes = len(target.y), len(target.classes) if target.has_classes else 0
    width = layout.n_dense + MOST_DENSE_WORDS * layout.has_sparse + _COLUMNS_OF_OVERHEAD
    work_of_row = width * (n_classes if n_classes > 2 else 1)
    for most, effort in _EFFORTS.items():
        if n_rows * work_of_row <= most:
            return effort
    return Effort(2, 1, True, max(int(_MOST_WORK / work_of_row), _LEAST_ROWS))
