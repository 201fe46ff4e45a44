"""How much to try. It follows from the table's size and the budget, never from a clock."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuselect.selection.features import Layout
from gpuselect.selection.findings import Finding
from gpuselect.selection.preparation import dense_words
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
    5e6: Effort(3, 1, True),
}
_LEAST_ROWS = 20_000
_COLUMNS_OF_OVERHEAD = 10
_SECONDS_FOR_FULL_EFFORT = 30


def choose_effort(layout: Layout, target: Target, time_budget: float | None = None) -> Effort:
    """Work is about the values that a round of boosting reads. A short budget magnifies it."""
    n_rows, n_classes = len(target.y), len(target.classes) if target.has_classes else 0
    width = layout.n_dense + dense_words(n_rows) * layout.has_sparse
    haste = max(_SECONDS_FOR_FULL_EFFORT / time_budget, 1) if time_budget else 1
    work_of_row = haste * (width + _COLUMNS_OF_OVERHEAD) * (n_classes if n_classes > 2 else 1)
    for most, effort in _EFFORTS.items():
        if n_rows * work_of_row <= most:
            return effort
    most_rows = max(int(most / work_of_row), _LEAST_ROWS)
    return effort._replace(most_rows=most_rows if 1.25 * most_rows < n_rows else None)


def about_effort(effort: Effort, unhurried: Effort, has_own_cv: bool) -> Iterator[Finding]:
    cuts = {
        f"the splits to {effort.n_splits}": effort.n_splits < unhurried.n_splits and not has_own_cv,
        f"the inner splits to {effort.n_inner}": effort.n_inner < unhurried.n_inner,
        "the grids short": effort.is_lean and not unhurried.is_lean,
    }
    if made := [cut for cut, is_made in cuts.items() if is_made]:
        yield Finding("budget", f"The time budget cut {' and '.join(made)}.")
    if effort.most_rows and not has_own_cv:
        message = (
            f"Each split trained on a sample of {effort.most_rows:,} rows. The winner was fitted "
            "on all rows, so it may do better than the estimate."
        )
        yield Finding("splits", message, n_rows=effort.most_rows)
