"""A file's columns by name, before their text is given a meaning."""

import io
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import BinaryIO

import polars as pl

from gpuselect.selection.cells import label_of
from gpuselect.tables.delimited import read_delimited
from gpuselect.tables.source import Source, name_key
from gpuselect.tables.workbooks import read_workbook

_PARQUET = ".parquet", ".pq"
_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_MOST_LISTED = 8


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame
    separator: str | None = None
    n_gaps: int = 0
    """The rows of empty cells that lay between others."""
    repeats: Mapping[str, int] = field(default_factory=dict)
    """How often the header has each name that it has more than once."""

    def column(self, name: str) -> pl.Series:
        """A name twice matters only if the column is needed."""
        if name in self.repeats:
            raise ValueError(f"its header has the name {name!r} {self.repeats[name]} times")
        return self.cells[name]

    def find(self, name: str) -> str:
        """The column with this name, or the only one that differs just in case or spaces."""
        names = self.cells.columns
        alike = [name] if name in names else [n for n in names if name_key(n) == name_key(name)]
        if len(alike) == 1:
            return alike[0]
        keys = get_close_matches(name_key(name), map(name_key, names))
        nearest = alike or [n for key in dict.fromkeys(keys) for n in names if name_key(n) == key]
        listed = ", ".join(map(repr, (nearest or names)[:_MOST_LISTED]))
        if nearest:
            raise ValueError(f"it has no column {name!r}. The nearest names: {listed}")
        rest = f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)
        hint = ". If it was split wrongly, give --separator" * (self.separator is not None)
        raise ValueError(f"it has no column {name!r}. Its header has {listed}{rest}{hint}")


def read_grid(source: Source, wanted: Collection[str]) -> Grid:
    """The names of `wanted` columns tell the header from any title."""
    suffix, separator = Path(source.path).suffix.lower(), None
    with _open(source.path) as file:
        if suffix in _PARQUET:
            return Grid(_read_parquet(file))
        if suffix in _WORKBOOKS:
            header, cells = read_workbook(file, source.sheet, wanted)
        else:
            header, cells, separator = read_delimited(file, source, wanted)
    cells = cells.with_columns(pl.col(pl.String).str.strip_chars())
    is_filled = _are_filled(cells)
    n_gaps = is_filled[: is_filled.arg_true().max() or 0].not_().sum()
    columns = _named(cells.filter(is_filled), header)
    repeats = {name: n for name, n in Counter(one.name for one in columns).items() if n > 1}
    return Grid(pl.DataFrame({one.name: one for one in columns}), separator, int(n_gaps), repeats)


def _open(path: str) -> BinaryIO:
    return io.BytesIO(sys.stdin.buffer.read()) if path == "-" else open(path, "rb")


def _read_parquet(file: BinaryIO) -> pl.DataFrame:
    try:
        cells = pl.read_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"it cannot be read as Parquet: {error}") from error
    cells = cells.drop(r"^__index_level_\d+__$", strict=False)  # pandas's row labels
    cells = cells.with_columns(pl.col(pl.Binary).map_elements(label_of, pl.String))
    return cells.with_columns(pl.col(pl.String).str.strip_chars())


def _are_filled(cells: pl.DataFrame) -> pl.Series:
    if cells.width == 1:  # where a missing value is written "", to tell it from an empty line
        return cells.to_series().is_not_null()
    has_text = pl.col(pl.String).str.contains("[^-]")  # dashes alone are a rule, or absent units
    has_number = pl.col(pl.Float64).is_not_null()
    return cells.select(pl.any_horizontal(has_text, has_number)).to_series().fill_null(False)


def _named(cells: pl.DataFrame, header: list[str]) -> list[pl.Series]:
    return [
        column.alias(name.strip() or f"unnamed {place + 1}")
        for place, (name, column) in enumerate(zip(header, cells, strict=True))
        if name.strip() or (column.cast(pl.String) != "").any()
    ]
