"""Dates whose day and month could be in either order."""

import shlex

import polars as pl

from gpuselect.selection.cells import read_cells
from gpuselect.selection.parsing import readings

_DAY_AND_MONTH = r"^\d\d?[/-]\d\d?[/-]\d\d"
_WITH_YEAR = r"^(\d{4}[/-]\d\d?[/-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{4})(\b|T)"
_STRAY_SHARE = 0.05


def settled_dates(text: pl.Series, order: str | None, is_declared: bool) -> pl.Series:
    """Text that `select` can read in just one way is left to it, so that it learns the format."""
    _refuse_stray(text)
    if not (is_declared or text.drop_nulls().head(1).str.contains(_DAY_AND_MONTH).any()):
        return text
    ways = {
        "day-first" if str(form).startswith("%d") else "month-first": cells.values
        for cells, form in readings(read_cells(text))
        if cells.kind == "date"
    }
    dates = {
        name: (pl.Series(text.name, seconds, nan_to_null=True) * 1e6)
        .cast(pl.Int64)
        .cast(pl.Datetime)
        for name, seconds in ways.items()
    }
    if len(dates) < 2:
        return next(iter(dates.values()), text) if is_declared else text
    differs = dates["day-first"].ne_missing(dates["month-first"])
    if order is None and differs.any():
        raise ValueError(
            f"the column {text.name!r} has dates such as {text.filter(differs)[0]!r}. "
            "Give --dates day-first or --dates month-first"
        )
    return dates[order or "day-first"]


def _refuse_stray(text: pl.Series) -> None:
    """One word among dates would make them all labels."""
    strays = text.filter(~text.str.contains(_WITH_YEAR))
    is_rare = 0 < len(strays) <= max(1, _STRAY_SHARE * text.count()) < text.count() / 2
    if is_rare and not any(readings(read_cells(text))):
        raise ValueError(
            f"the column {text.name!r} has {strays[0][:60]!r} among dates. Correct it, or give "
            f"--type {shlex.quote(text.name)}=category"
        )
