"""Predictions on standard output."""

import json
from collections.abc import Mapping

import polars as pl

from gpuselect.backend.types import HostArray

_FORMULA = r"^[=+\-@\t\r]."
_ROWS_AT_ONCE = 100_000


def write_predictions(columns: Mapping[str, HostArray], as_json: bool) -> None:
    table = pl.DataFrame(columns)
    if as_json:
        print(
            "[" + ",\n ".join(json.dumps(row, ensure_ascii=False) for row in table.to_dicts()) + "]"
        )
        return
    table = pl.DataFrame(_as_text(c) if c.dtype == pl.String else c for c in table)
    table.columns = _as_text(pl.Series(table.columns)).to_list()
    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        lines = table.slice(start, _ROWS_AT_ONCE).write_csv(include_header=not start)
        print(lines.removesuffix("\n"))  # unbuffered, only a second write shows that one fell short


def _as_text(cells: pl.Series) -> pl.Series:
    """On one line, and after an apostrophe where a spreadsheet would run it as a formula."""
    cells = cells.str.replace_all(r"[\r\n]+", " ")
    is_formula = cells.str.contains(_FORMULA) & cells.cast(pl.Float64, strict=False).is_null()
    return ("'" + cells).zip_with(is_formula, cells).alias(cells.name)
