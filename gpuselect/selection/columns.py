"""What each column of a table holds, and which columns only name the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.selection.cells import Cells
from gpuselect.selection.parsing import readings

USED_KINDS = ("number", "boolean", "category", "text", "date")
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
WORD = r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+"
MOST_CATEGORIES = 64
"""Above this many labels, a category's own effect is too noisy for a tree to find."""

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|[prsu]id|[gu]uid|idx|key|no|nr|row[\W_]?(names?|num(ber)?))\W*$"
    r"|^id[\W_]|^(index|row|order|serial|#|unnamed.*)$|编号|序号)|[a-z](Id|ID)$"
)
_NEARLY_ALL = 0.95
_LEAST_COLLISIONS = 10
_YEARS = 1800, 2100


@dataclass(frozen=True)
class Column:
    """What `select` learnt about a column."""

    name: str
    kind: str
    """"number", "boolean", "category", "text" (free text), "date" or "sparse". A column that was
    left out is "id", "constant", "empty" or "ignore"."""
    labels: tuple[str, ...] = ()
    """Of a category."""
    format: str | None = None
    """Of dates or times of day that came as text: "iso", "clock" or a `strptime` format."""

    @property
    def is_used(self) -> bool:
        return self.kind in (*USED_KINDS, "sparse")


def learn_column(name: str, cells: Cells, distinct_rows: HostArray, finds_ids: bool) -> Column:
    cells, form = next(readings(cells), (cells, None)) if cells.kind == "text" else (cells, None)
    values = cells.values[distinct_rows]
    known = values[~np.isnan(values)]
    if not len(known):
        return Column(name, "empty")
    found = np.unique(known)
    if len(found) == 1 and len(known) == len(values):
        return Column(name, "constant")
    is_unique = finds_ids and len(found) >= _NEARLY_ALL * len(values)
    if cells.kind not in ("category", "text"):
        is_id = is_unique and cells.kind == "number" and not form and _is_serial(name, found, known)
        return Column(name, "id") if is_id else Column(name, cells.kind, format=form)
    labels = cells.labelled().labels
    has_words = _has_words(labels)
    if is_unique and (_ID_NAME.search(name) or not has_words):
        return Column(name, "id")
    if has_words and (len(found) > MOST_CATEGORIES or is_unique) and len(found) > len(known) / 5:
        return Column(name, "text")
    return Column(name, "category", tuple(labels))


def declared_column(name: str, cells: Cells, kind: str) -> Column:
    if kind == "category":
        return Column(name, kind, tuple(cells.labelled().labels))
    ways = readings(cells) if cells.kind in ("category", "text") and kind != "ignore" else ()
    return Column(name, kind, format=next((f for read, f in ways if read.kind == kind), None))


def _is_serial(name: str, found: HostArray, known: HostArray) -> bool:
    """Whether distinct numbers were handed out, and not measured."""
    if (found % 1).any():
        return False
    if _ID_NAME.search(name):
        return True
    if len(found) < len(known) or _YEARS[0] <= found[0] <= found[-1] <= _YEARS[1]:
        return False
    span = found[-1] - found[0] + 1
    # Measurements that lay this close together would have had ties.
    is_crowded = len(found) ** 2 / (2 * span) >= _LEAST_COLLISIONS
    return bool(is_crowded or (span == len(found) and found[0] in (0, 1)))


def _has_words(labels: Sequence[str]) -> bool:
    sample = labels[:: len(labels) // 500 + 1]
    return sum(bool(re.search(r"\s|[\u3040-\u9fff]{4}", one)) for one in sample) > len(sample) / 2
