"""What each column of a table holds, and which columns only name the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.selection.cells import MOST_EXACT, Cells
from gpuselect.selection.parsing import UNIX, numbered_date_format, readings

USED_KINDS = ("number", "boolean", "category", "text", "date")
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
WORD = r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+"
MOST_CATEGORIES = 64
"""Above this many labels, a category's own effect is too noisy for a tree to find."""

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|[prsu]id|[gu]uid|idx|key|no|nr|row[\W_]?(names?|num(ber)?))\W*$"
    r"|^id[\W_]|^(index|row|order|serial|#|unnamed.*)$|编号|序号)|[a-z](Id|ID)$"
)
_NUMBER = re.compile(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?")
_NEARLY_ALL, _STRAY_SHARE = 0.95, 0.2
_LEAST_COLLISIONS = 10
_YEARS = 1800, 2100


@dataclass(frozen=True)
class Column:
    """What `select` learnt about a column."""

    name: str
    kind: str
    """One of "number", "boolean", "category", "text" (free text) and "date", or "sparse" for all
    of a wide sparse matrix. A column that was left out is "id", "constant", "empty" or "ignore"."""
    labels: tuple[str, ...] = ()
    """Of a category."""
    format: str | None = None
    """Of times that came as text or numbers: "iso", "clock", "unix" or a `strptime` format. Of
    amounts that came as text: "1,234.5" or "1.234,5"."""
    width: int = 1
    """How many of the table's columns it stands for."""

    @property
    def is_used(self) -> bool:
        return self.kind in (*USED_KINDS, "sparse")


def learn_column(name: str, cells: Cells, distinct_rows: HostArray, finds_counters: bool) -> Column:
    """`finds_counters` takes numbers for ids by their pattern, and not only by their name."""
    form = None
    if cells.kind == "text" and not _are_codes(cells.labels):
        cells, form = next(readings(cells), (cells, None))
    values = cells.values[distinct_rows]
    known = values[~np.isnan(values)]
    found = np.unique(known)
    if not len(found):
        return Column(name, "empty")
    if len(found) == 1 and len(known) == len(values):
        return Column(name, "constant")
    is_unique = len(found) >= _NEARLY_ALL * len(values)
    if cells.kind in ("category", "text"):
        return _of_labels(name, cells.labelled().labels, len(known), is_unique)
    if cells.kind == "number" and not form and not (found % 1).any():
        if not is_id_name(name) and (form := numbered_date_format(found, _is_date_name(name))):
            return Column(name, "date", format=form)
        # A float cannot tell the longest ids apart.
        is_named = is_id_name(name) and (is_unique or found[-1] > MOST_EXACT)
        if is_named or (finds_counters and len(found) == len(values) and _is_counter(known)):
            return Column(name, "id")
    return Column(name, cells.kind, format=form)


def _are_codes(labels: Sequence[str]) -> bool:
    """Digits that would lose something as numbers: a leading zero, or what tells two apart."""
    if not all(label.removeprefix("-").isdecimal() for label in labels):
        return False
    is_padded = any(label.startswith("0") and len(label) > 1 for label in labels)
    return is_padded or len(set(map(float, labels))) < len(labels)


def _of_labels(name: str, labels: Sequence[str], n_known: int, is_unique: bool) -> Column:
    has_words = _has_words(labels)
    if is_unique and (is_id_name(name) or not has_words):
        _refuse_measurements(name, labels)
        return Column(name, "id")
    if has_words and (len(labels) > MOST_CATEGORIES or is_unique) and len(labels) > n_known / 5:
        return Column(name, "text")
    return Column(name, "category", tuple(labels))


def _refuse_measurements(name: str, labels: Sequence[str]) -> None:
    """A few words among them must not pass them off as ids."""
    strays = [label for label in labels if not _NUMBER.fullmatch(label)]
    are_fractions = 2 * sum("." in label for label in labels) > len(labels)
    if are_fractions and 0 < len(strays) <= _STRAY_SHARE * len(labels) and not is_id_name(name):
        raise ValueError(
            f"The column {name!r} has {strays[0][:60]!r} among numbers. Correct it, or pass "
            f"types={{{name!r}: 'ignore'}}."
        )


def declared_column(name: str, cells: Cells, kind: str) -> Column:
    if kind == "category":
        return Column(name, kind, tuple(cells.labelled().labels))
    if kind == "date" and cells.kind == "number" and not np.isnan(cells.values).all():
        found = np.unique(cells.values[~np.isnan(cells.values)])
        return Column(name, kind, format=numbered_date_format(found, True) or UNIX)
    ways = readings(cells) if cells.kind in ("category", "text") and kind != "ignore" else ()
    return Column(name, kind, format=next((f for read, f in ways if read.kind == kind), None))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _is_date_name(name: str) -> bool:
    return bool(re.search(r"date|time|_at$|^ts$", name, re.IGNORECASE))


def _is_counter(values: HostArray) -> bool:
    """Whether distinct whole numbers were handed out, and not measured."""
    n_rows, span = len(values), np.ptp(values) + 1
    if _YEARS[0] <= values.min() <= values.max() <= _YEARS[1]:
        return False
    if span == n_rows and values.min() in (0, 1):
        return True
    # Measurements that lay this close together would have had ties.
    is_crowded = n_rows**2 / (2 * span) >= _LEAST_COLLISIONS
    return bool(is_crowded and (span <= 2 * n_rows or (np.diff(values) > 0).all()))


def _has_words(labels: Sequence[str]) -> bool:
    sample = labels[:: len(labels) // 500 + 1]
    return sum(bool(re.search(r"\s|[\u3040-\u9fff]{4}", one)) for one in sample) > len(sample) / 2
