"""The target: which rows have one, whether it holds classes, and the metric that suits it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.selection.cells import Cells, label_of, read_cells
from gpuselect.selection.parsing import ALWAYS_MISSING, MISSING_AMONG_NUMBERS, amounts, parse

_MOST_CLASSES, _MOST_NUMBERED_CLASSES = 20, 50
_LEAST_GRADES, _THIN_TAIL, _STANDARD_ERRORS = 6, 10, 2
_IMBALANCE = 3
_LEAST_ROWS = 6


@dataclass(frozen=True)
class Target:
    y: HostArray
    """Of the `rows` that have one."""
    rows: HostArray
    has_classes: bool

    @cached_property
    def classes(self) -> HostArray:
        return np.unique(self.y)

    @cached_property
    def codes(self) -> HostArray:
        return np.searchsorted(self.classes, self.y)

    @cached_property
    def counts(self) -> HostArray:
        return np.bincount(self.codes)

    @property
    def is_imbalanced(self) -> bool:
        return self.has_classes and bool(self.counts.max() > _IMBALANCE * self.counts.min())

    @property
    def positive(self) -> Any:
        """Of two classes, the one labelled 1, or else the rarer."""
        labels = self.classes.tolist()
        if not self.has_classes or len(labels) != 2:
            return None
        return labels[labels.index(1) if 1 in labels else int(self.counts[1] <= self.counts[0])]


def read_target(column: Any, task: str) -> Target:
    values, rows, is_declared = read_values(column, task)
    found, counts = np.unique(values, return_counts=True)
    if len(rows) < _LEAST_ROWS:
        raise ValueError(f"select needs {_LEAST_ROWS} rows with a target; got {len(rows)}.")
    if len(found) == 1:
        raise ValueError(f"The target is {found.item()!r} in every row: there is nothing to learn.")
    has_classes = task == "classification" or (
        task == "auto" and (is_declared or _are_classes(found, counts))
    )
    if not has_classes:
        return Target(values.astype(np.float64), rows, False)
    if len(found) > len(rows) / 2:
        raise ValueError(
            f"The target has {len(found)} classes in {len(rows)} rows, which is too few rows for "
            'each. If it holds quantities, pass task="regression".'
        )
    if np.count_nonzero(counts > 1) < 2:
        raise ValueError(
            f"Only the class {found[counts.argmax()].item()!r} has more than one row. A class "
            "needs two: one to learn from, and one to test on."
        )
    is_fractional = values.dtype.kind == "f" and (found % 1).any()
    return Target(values.astype(str) if is_fractional else values, rows, True)


def read_values(column: Any, task: str) -> tuple[HostArray, HostArray, bool]:
    """The known values, in their own type; their rows; and whether that type is for classes."""
    cells = read_cells(column)
    if cells.kind == "date":
        raise ValueError("The target holds dates. Turn them into numbers, such as days from one.")
    if cells.kind in ("category", "text"):
        cells = _typed(cells, column, task)
    rows = np.flatnonzero(~np.isnan(cells.values))
    values, is_declared = cells.values[rows], cells.kind != "number"
    if cells.labels:
        spelling = {label_of(one): one for one in _objects(column) if isinstance(one, str)}
        labels = np.array([spelling.get(label, label) for label in cells.labels])
        return labels[values.astype(np.intp)], rows, True
    if cells.kind == "boolean":
        return values.astype(bool), rows, True
    is_whole = not (values % 1).any() and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if is_whole else values, rows, is_declared


def _typed(cells: Cells, column: Any, task: str) -> Cells:
    """Text stays text, so that predictions equal it, unless it spells quantities."""
    is_text = any(isinstance(one, str) for one in _objects(column))
    if not is_text and task != "regression":
        with suppress(ValueError):
            return parse(cells, "boolean", None)
    try:
        numbers = parse(cells, "number", None)
    except ValueError as error:
        is_varied = task == "auto" and len(cells.labels) > _MOST_NUMBERED_CLASSES
        if (is_varied or task == "regression") and (amount := next(amounts(cells), None)):
            return amount[0]
        if task == "regression":
            raise ValueError(f"A regression needs a target of numbers: {error}.") from None
        return cells
    if cells.kind == "category" and not is_text:
        return numbers._replace(kind="category")
    found = np.unique(numbers.values[~np.isnan(numbers.values)], return_counts=True)
    if is_text and (task == "classification" or (task == "auto" and _are_classes(*found))):
        missing = MISSING_AMONG_NUMBERS if task == "auto" else ALWAYS_MISSING
        is_missing = cells.look_up(label.lower() in missing for label in cells.labels) == 1
        return cells._replace(values=np.where(is_missing, np.nan, cells.values))
    return numbers


def _objects(column: Any) -> Any:
    series = nw.from_native(column, series_only=True, pass_through=True)
    return series.drop_nulls().to_list() if isinstance(series, nw.Series) else column


def _are_classes(found: HostArray, counts: HostArray) -> bool:
    if (found % 1).any():
        return False
    if len(found) <= 2:
        return True
    if _LEAST_GRADES <= len(found) <= _MOST_NUMBERED_CLASSES and _are_graded(found, counts):
        return False
    if len(found) <= _MOST_CLASSES:
        return bool(counts.mean() >= 3)
    is_run = found[-1] - found[0] + 1 == len(found)
    is_even = counts.max() <= _IMBALANCE * counts.min()
    return bool(is_run and found[0] in (0, 1) and len(found) <= _MOST_NUMBERED_CLASSES and is_even)


def _are_graded(found: HostArray, counts: HostArray) -> bool:
    """Whether numbers get rarer away from one peak, as ratings and counts of events do."""
    after_gaps = np.flatnonzero(np.diff(found) > 1) + 1
    heights = np.insert(counts, after_gaps, 0)
    peak = int(heights.argmax())
    slopes = [(one, np.minimum.accumulate(one)) for one in (heights[peak:], heights[peak::-1])]
    top, tail = heights[peak], min(counts[0], counts[-1])
    is_inside = 0 < peak < len(heights) - 1
    if is_inside and all((slope == lowest).all() for slope, lowest in slopes):
        return bool(top > _IMBALANCE * tail)
    # Classes may be numbered by their size, or nearly so by chance, but seldom have so thin a tail.
    has_tail = top > _THIN_TAIL * tail and (is_inside or (peak == 0 and found[0] in (0, 1)))
    return bool(has_tail and not any(_clearly_exceeds(*pair).any() for pair in slopes))


def _clearly_exceeds(count: HostArray, other: HostArray) -> Any:
    return count - other > _STANDARD_ERRORS * np.sqrt(count + other)
