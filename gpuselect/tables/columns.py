"""What the cells of a grid mean: missing values, numbers, codes and labels."""

import re
from collections.abc import Mapping, Sequence
from math import isclose

import polars as pl

from gpuselect.tables.dates import settled_dates
from gpuselect.tables.grid import Grid
from gpuselect.tables.labels import as_target, cleaned
from gpuselect.tables.numbers import (
    EXACT_DIGITS,
    Readings,
    all_match,
    check_text,
    read_numbers,
    usual_decimal,
)
from gpuselect.tables.source import Source

_TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?:?|sum|summe|gesamt|合计|总计|合計")
_LEAST_SUMMED = 4


def typed_columns(
    grid: Grid, kinds: Mapping[str, str], source: Source, target: str | None = None
) -> pl.DataFrame:
    """The columns that are keys of `kinds`. Those of kind "auto" get the type that they show."""
    cells = {name: cleaned(grid.column(name)) for name in kinds}
    texts = {name: column for name, column in cells.items() if column.dtype == pl.String}
    readings = {
        n: read_numbers(text) for n, text in texts.items() if kinds[n] in ("auto", "number")
    }
    usual = usual_decimal(readings.values(), grid.separator)
    for name, one in readings.items():
        if one.is_numeric:
            decimal = source.decimal or usual["," if _has_comma(one.text) else "."]
            cells[name] = _numbers_or_codes(texts[name], one, kinds[name], decimal)
    _refuse_totals(list(cells.values()))  # first, since its label is a word among numbers
    for name, one in readings.items():
        if not one.is_numeric:
            (_refuse_strays if kinds[name] == "number" else check_text)(one)
    for name in texts:
        if cells[name].dtype == pl.String and kinds[name] in ("auto", "date"):
            cells[name] = settled_dates(cells[name], source.dates, kinds[name] == "date")
    if target in texts and kinds[target] == "auto":
        cells[target] = as_target(texts[target], cells[target])
    return pl.DataFrame(list(cells.values()))


def _numbers_or_codes(
    text: pl.Series, readings: Readings, kind: str, decimal: str | None
) -> pl.Series:
    if kind == "auto" and not readings.text.count():  # just words such as "None"
        return text
    if kind == "auto" and _are_codes(readings.text):
        return readings.text.cast(pl.Categorical)
    return readings.settled(decimal)


def _has_comma(text: pl.Series) -> bool:
    return text.str.contains(",", literal=True).any()


def _are_codes(text: pl.Series) -> bool:
    """Digits with a leading zero, or too many to be held exactly."""
    odd = rf"^(0\d|\d{{{EXACT_DIGITS + 1}}})"
    return all_match(text, r"^\d+$") and text.str.contains(odd).any()


def _refuse_strays(readings: Readings) -> None:
    strays = readings.text.filter(readings.strays).str.to_lowercase()
    if not strays.is_in(["true", "false"]).all():  # which `select` reads as numbers
        raise ValueError(f"{readings.cell(readings.strays.arg_true()[0])}, and needs a number")


def _refuse_totals(columns: Sequence[pl.Series]) -> None:
    filled = [one for one in columns if len(one) > _LEAST_SUMMED and one[-1] not in (None, 0)]
    are_sums = [
        isclose(one[:-1].sum(), one[-1], rel_tol=1e-6) and one[:-1].n_unique() > 2
        for one in filled
        if one.dtype == pl.Float64
    ]
    first = filled[0] if filled and filled[0].dtype == pl.String else None
    is_named = first is not None and _TOTAL.fullmatch(first[-1]) and first.is_unique()[-1]
    has_gaps = any(one[-1] is None for one in columns if len(one))
    adds_up = 2 * sum(are_sums) > len(are_sums) and (has_gaps or sum(are_sums) > 1)
    is_suspect = adds_up or (is_named and has_gaps)
    if (is_named and any(are_sums)) or (is_suspect and not any(map(_ends_as_data, filled))):
        raise ValueError("its last row holds totals. Remove that row")


def _ends_as_data(column: pl.Series) -> bool:
    """Whether its last cell is one of the labels that tell the other rows apart."""
    if column.dtype != pl.String or not any(map(str.isalnum, column[-1])):
        return False
    return bool((column[:-1] == column[-1]).any() and (column != column[-1]).any())
