"""Numbers as people write them. Each column is tried with a decimal point and a decimal comma."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

EXACT_DIGITS = 15

# Missing only among numbers: "None" can be a kind of roof, and "-" a class.
_NO_NUMBER = ["none", "nil", "missing", "unknown", "-", "--", "\u2013", "\u2014", ".", "..", "..."]
_GROUPED = {  # in threes, or in India's twos and a three
    mark: rf"^[+-]?[1-9](\d{{0,2}}([{gap}]\d{{3}})+|\d?([{gap}]\d\d)+[{gap}]\d{{3}})([{mark}]\d*)?$"
    for mark, gap in [(".", ", '"), (",", ". '")]
}
_WORDY = r"(?i)[\p{L}--einfty]"  # a letter of neither 1e5 nor infinity
_MINUS = r"^\u2212(.*)$|^\((.*)\)$"  # as typeset, and as in accounts
_CURRENCY = r"\p{Sc}"
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?(°?\p{L}[\p{L}/]{0,9}[23]?)$"
_MANY_VALUES, _FEW_STRAYS, _STRAY_SHARE = 10, 3, 0.05
_SAMPLE_ROWS = 200


class Readings(NamedTuple):
    """One column's cells, and the numbers in them. A cell that is no number is null there."""

    text: pl.Series
    by_mark: dict[str, pl.Series]
    """For each decimal mark that reads the most cells."""
    are_all_numbers: bool = True
    """Whether each cell is a number by one mark or the other."""

    @property
    def strays(self) -> pl.Series:
        """Whether each cell holds something other than a number."""
        return self.text.is_not_null() & next(iter(self.by_mark.values())).is_null()

    @property
    def is_numeric(self) -> bool:
        return not self.strays.any()

    def settled(self, decimal: str | None) -> pl.Series:
        """The numbers. `decimal` decides between readings that differ."""
        first, *others = self.by_mark.values()
        if decimal in self.by_mark:
            return self.by_mark[decimal]
        if others and (differs := first.ne_missing(others[0])).any():
            row = differs.arg_true()[0]
            raise ValueError(
                f"{self.cell(row)}, which may be {first[row]:g} or {others[0][row]:g}. "
                "Give --decimal point or --decimal comma"
            )
        return first

    def cell(self, row: int) -> str:
        return f"row {row + 1} of the column {self.text.name!r} has {self.text[row][:60]!r}"


def read_numbers(text: pl.Series) -> Readings:
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count():  # by far the commonest case
        if not text.str.contains(".", literal=True).any():
            return Readings(text, {".": plain, ",": plain})
        if not all_match(text, rf"^[^.]*$|{_GROUPED[',']}"):
            return Readings(text, {".": plain})
    text = text.set(text.str.to_lowercase().is_in(_NO_NUMBER), None)
    bare = text.set(text.str.contains(_WORDY), None)  # which spares the work on labels
    bare, scale = _without_symbol(bare.str.normalize("NFKC").str.replace(_MINUS, "-$1$2"))
    by_mark = {mark: _with_mark(bare, mark) / scale for mark in ".,"}
    by_either = by_mark["."].fill_null(by_mark[","])
    least = min(numbers.null_count() for numbers in by_mark.values())
    best = {mark: one for mark, one in by_mark.items() if one.null_count() == least}
    return Readings(text, best, by_either.count() == text.count())


def all_match(text: pl.Series, pattern: str) -> bool:
    """The first rows settle it for most columns."""
    return all(part.str.contains(pattern).all() for part in (text.head(_SAMPLE_ROWS), text))


def _without_symbol(text: pl.Series) -> tuple[pl.Series, int]:
    """One currency's sign is dropped, and percentages are fractions, as in a spreadsheet."""
    if text.str.ends_with("%").all():
        return text.str.strip_chars_end("% "), 100
    if text.str.extract(f"({_CURRENCY})").drop_nulls().n_unique() == 1:
        return text.str.replace(f" ?{_CURRENCY} ?", ""), 1
    return text, 1


def _with_mark(text: pl.Series, mark: str) -> pl.Series:
    joined = text.str.replace_all(rf"[^\d{mark}+-]", "").zip_with(
        text.str.contains(_GROUPED[mark]), text
    )
    if mark == ",":  # a point that is left makes no number
        joined = joined.str.replace_many([".", ","], ["x", "."])
    return joined.cast(pl.Float64, strict=False)


def usual_decimal(columns: Iterable[Readings], separator: str | None) -> dict[str, str | None]:
    """The decimal mark to read 1.234 by, and 1,234, if the rest of the file makes it clear."""
    shown = {m for one in columns if len(one.by_mark) == 1 and one.is_numeric for m in one.by_mark}
    mark = next(iter(shown)) if len(shown) == 1 else None
    if separator not in (";", "\t"):  # which are used where a thousand is 1.000
        return {".": None if "," in shown else ".", ",": mark}
    return {".": mark, ",": mark}


def check_text(readings: Readings) -> None:
    """Refuse a column that is numbers but for a slip, which would be learnt as labels."""
    text, strays = readings.text, readings.strays
    n_strays, name = int(strays.sum()), text.name
    fix = f"or give --type {shlex.quote(name)}=category"
    if readings.are_all_numbers:
        raise ValueError(
            f"{readings.cell(strays.arg_true()[0])}, and others have another decimal mark. "
            f"Correct it, {fix}"
        )
    if 2 * n_strays <= text.count():
        is_varied = text.filter(~strays).drop_nulls().n_unique() > _MANY_VALUES
        is_slip = text.filter(strays).n_unique() <= _FEW_STRAYS
        if n_strays == 1 or (is_varied and (is_slip or n_strays <= _STRAY_SHARE * text.count())):
            raise ValueError(
                f"{readings.cell(strays.arg_true()[0])} among numbers. Correct it, {fix}"
            )
    units = text.drop_nulls().unique().str.normalize("NFKC").str.extract(_WITH_UNIT)
    if not units.has_nulls() and units.n_unique() == 1 and len(units) > _MANY_VALUES:
        raise ValueError(
            f"{readings.cell(strays.arg_true()[0])}. Move the unit to the header, {fix}"
        )
