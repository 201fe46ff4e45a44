"""A table as one matrix. Nothing here depends on the targets or on a column's distribution."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from gpuselect.backend.types import HostArray
from gpuselect.selection.cells import Cells, Table
from gpuselect.selection.columns import MOST_CATEGORIES, WORD, Column
from gpuselect.selection.parsing import COMPACT, UNIX, parse

_WORD_SLOTS = 2**18
_DAY = 86_400
_DATE_PARTS = "number", "category", "category", "number", "category"


@dataclass(frozen=True)
class Layout:
    """The matrix has `n_dense` columns of numbers and codes, and then any sparse ones."""

    n_dense: int
    categories: tuple[int, ...]
    """The places of codes with few labels."""
    crowded: tuple[int, ...]
    """The places of codes with many."""
    has_sparse: bool


def layout_of(columns: Sequence[Column]) -> Layout:
    roles: list[str] = []
    for column in columns:
        if column.kind == "date":
            roles += _DATE_PARTS
        elif column.is_used and column.kind != "sparse":
            roles.append("crowded" if len(column.labels) > MOST_CATEGORIES else column.kind)
    few, many = (
        tuple(i for i, role in enumerate(roles) if role == wanted)
        for wanted in ("category", "crowded")
    )
    return Layout(len(roles), few, many, any(c.kind in ("text", "sparse") for c in columns))


def conform(column: Column, cells: Cells) -> Cells:
    """`cells` in the kind that the column was learnt to have."""
    if column.kind == "text":
        return cells.labelled()
    if column.kind == "category":
        cells, places = cells.labelled(), _places(column.labels)
        codes = cells.look_up(places.get(label, np.nan) for label in cells.labels)
        return Cells("category", codes, column.labels)
    is_numbered = cells.kind == "number" and column.format in (COMPACT, UNIX)
    if cells.kind in ("category", "text") or is_numbered:
        try:
            kind = "date" if column.kind == "date" else "number"
            return parse(cells.labelled(), kind, column.format)
        except ValueError as error:
            message = f"The column {column.name!r} must hold {column.kind}s: {error}."
            raise ValueError(message) from None
    if (cells.kind == "date") != (column.kind == "date") and not np.isnan(cells.values).all():
        raise ValueError(f"The column {column.name!r} must hold {column.kind}s, not {cells.kind}s.")
    return cells


def _places(labels: Sequence[str]) -> dict[str, int]:
    """A code such as 007 is also known as 7, which is how most readers of files return it."""
    bare = {i: one.lstrip("0") or "0" for i, one in enumerate(labels) if one.isdecimal()}
    counts = Counter(bare.values())
    places = {code: place for place, code in bare.items() if counts[code] == 1}
    return places | {label: place for place, label in enumerate(labels)}


def assemble(columns: Sequence[Column], conformed: Sequence[Cells]) -> Any:
    """Of the columns that are used. It is sparse if any of them is free text."""
    numbers, words = [], []
    for column, cells in zip(columns, conformed, strict=True):
        if column.kind == "date":
            numbers += _date_parts(cells.values)
        elif column.kind == "text":
            numbers.append(cells.look_up(map(len, cells.labels)))
            words.append(_words(cells))
        else:
            numbers.append(cells.values)
    matrix = np.column_stack(numbers)
    return sparse.hstack([sparse.csr_array(matrix), *words], "csr") if words else matrix


def _date_parts(seconds: HostArray) -> list[HostArray]:
    """The moment, and its month, weekday, day of the month and hour."""
    days = (np.nan_to_num(seconds) // _DAY).astype(np.int64)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    day_of_month = days - months.astype("datetime64[D]").astype(np.int64)
    parts = months.astype(np.int64) % 12, days % 7, day_of_month, seconds % _DAY // 3600
    return [seconds, *(np.where(np.isnan(seconds), np.nan, part) for part in parts)]


def _words(cells: Cells) -> Any:
    hasher = HashingVectorizer(
        token_pattern=WORD, n_features=_WORD_SLOTS, binary=True, norm=None, alternate_sign=False
    )
    places = np.nan_to_num(cells.values, nan=len(cells.labels)).astype(np.intp)
    return sparse.csr_array(hasher.transform([*cells.labels, ""]))[places]


def sparse_features(matrix: Any) -> Any:
    """Values that are not finite count as absent."""
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.data[~np.isfinite(matrix.data)] = 0
    matrix.eliminate_zeros()
    return matrix


def read_matrix(columns: Sequence[Column], table: Table, by_name: bool) -> Any:
    """New rows, as those that `columns` were learnt from were read."""
    places = find_columns(columns, table, by_name)
    if columns[0].kind == "sparse":
        return sparse_features(table.data.to_numpy() if table.has_names else table.data)
    used = [column for column in columns if column.is_used]
    return assemble(used, [conform(c, table.cells(places[c.name])) for c in used])


def own_columns(columns: Sequence[Column], table: Table, by_name: bool) -> Any:
    """The table as it came, for a candidate that picks its own columns. A frame loses its ids."""
    places = find_columns(columns, table, by_name)
    if not (by_name and table.has_names):
        return table.data.to_numpy() if table.has_names else table.data
    kept = [c.name for c in columns if c.kind not in ("id", "ignore") and c.name in places]
    return table.data.select(kept).to_native()


def find_columns(columns: Sequence[Column], table: Table, by_name: bool) -> dict[str, int]:
    if not (by_name and table.has_names):
        if table.n_columns != (width := sum(column.width for column in columns)):
            raise ValueError(
                f"X has {table.n_columns} columns, and the model was chosen on {width}."
            )
        return {column.name: place for place, column in enumerate(columns)}
    places = {name: place for place, name in enumerate(table.names)}
    if missing := [c.name for c in columns if c.is_used and c.name not in places]:
        raise ValueError(f"X lacks columns that the model needs: {', '.join(map(repr, missing))}.")
    return places
