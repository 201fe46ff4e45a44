"""Spreadsheets, through calamine."""

from collections.abc import Collection, Sequence
from typing import Any, BinaryIO

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from gpuselect.selection.cells import label_of
from gpuselect.tables.source import HEAD_ROWS, header_index, names_any


def read_workbook(
    file: BinaryIO, sheet: str | None, wanted: Collection[str]
) -> tuple[list[str], pl.DataFrame]:
    """The header, and the cells under it: as numbers where a column holds no other, or as text."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        rows = _rows(book, _chosen_sheet(book, sheet, wanted))
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook: {error}") from error
    head = _as_text(rows[:HEAD_ROWS])
    index = header_index(head, wanted)
    columns = (_column([row[i] for row in rows[index + 1 :]]) for i in range(len(head[index])))
    return head[index], pl.DataFrame({f"c{i}": column for i, column in enumerate(columns)})


def _chosen_sheet(book: CalamineWorkbook, sheet: str | None, wanted: Collection[str]) -> str:
    names = book.sheet_names
    if sheet is None and len(names) > 1:
        heads = {n: _as_text(_rows(book, n, HEAD_ROWS)) for n in names}
        filled = [name for name in names if heads[name]]
        named = [name for name in filled if any(names_any(row, wanted) for row in heads[name])]
        names = named or filled or names[:1]
    if sheet in names or (sheet is None and len(names) == 1):
        return sheet or names[0]
    problem = (
        "several sheets could hold the table" if sheet is None else f"it has no sheet {sheet!r}"
    )
    raise ValueError(f"{problem}. Give --sheet one of {', '.join(map(repr, names))}")


def _rows(book: CalamineWorkbook, sheet: str, most: int | None = None) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(nrows=most)


def _as_text(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [list(map(_text, row)) for row in rows]


def _text(cell: Any) -> str:
    return str(cell).upper() if isinstance(cell, bool) else label_of(cell)


def _column(cells: list[Any]) -> pl.Series:
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pl.Series([None if cell == "" else cell for cell in cells], dtype=pl.Float64)
    return pl.Series([_text(cell) or None for cell in cells], dtype=pl.String)
