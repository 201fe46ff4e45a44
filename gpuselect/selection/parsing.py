"""Numbers, truth values and dates that are held as text."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import partial
from math import isfinite, nan

from gpuselect.backend.types import HostArray
from gpuselect.selection.cells import Cells

ISO, CLOCK = "iso", "clock"
COMPACT, UNIX = "%Y%m%d", "unix"
"""The formats of dates that are held as numbers."""
POINT, COMMA = "1,234.5", "1.234,5"
"""The formats of amounts, which may have a currency's sign or be percentages."""
ALWAYS_MISSING = frozenset(["?", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null"])
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {"-", "--", ".", "none"}
_MISSING = MISSING_AMONG_NUMBERS | {"unknown", "missing", "0000-00-00", "0000-00-00 00:00:00"}
_SYMBOL = re.compile(r" ?([$¢-¥\u20a0-\u20c0]|%$) ?")
_TRUTHS = {"true": 1.0, "false": 0.0}
_DAYS = [
    *(sep.join(order) for sep in "/-" for order in (["%m", "%d", "%Y"], ["%d", "%m", "%Y"])),
    *("%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y", "%d/%m/%y"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    *("%Y-%m-%d", "%Y.%m.%d", "%d.%m.%y", "%Y年%m月%d日"),
    *("%b %d %Y", "%B %d %Y", "%d%b%Y", "%a, %d %b %Y", "%A, %B %d, %Y"),
]
_HOUR = re.compile(r"(?i),? (\d\d?:[\d:.]+)(?: ?([ap])m)?$")
_MONTHS = ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y"]
_TWO_NUMBERS_OR_A_YEAR = re.compile(r"\d\D+\d|\d{4}")
_ZONE = re.compile(r" (UTC|GMT)$")
_EPOCH, _HALF_DAY = datetime(1970, 1, 1), 43_200
_UNIX_RANGE, _COMPACT_RANGE = (6e8, 4e9), (19000101, 21001231)
_LEAST_UNNAMED_DATES = 10


def parse(cells: Cells, kind: str, form: str | None) -> Cells:
    """Raises ValueError at the first label that is not of that kind."""
    read = _reader(kind, form)
    numbers = (nan if label.lower() in _MISSING else read(label) for label in cells.labels)
    return Cells(kind, cells.look_up(number if isfinite(number) else nan for number in numbers))


def readings(cells: Cells) -> Iterator[tuple[Cells, str | None]]:
    """Each way in which all of the labels can be read, with its format."""
    forms = [("boolean", None), ("number", None), ("date", ISO), ("number", CLOCK)]
    known = [label for label in cells.labels if label.lower() not in _MISSING]
    if known and _TWO_NUMBERS_OR_A_YEAR.search(known[0]):  # each format is slow to compile
        forms += [("date", form) for form in (*_DAYS, *_MONTHS)]
    for kind, form in forms:
        try:
            yield parse(cells, kind, form), form
        except ValueError:
            continue
    yield from amounts(cells)


def amounts(cells: Cells) -> Iterator[tuple[Cells, str]]:
    """The readings as money in one currency, as percentages, or as digits in groups."""
    for form in POINT, COMMA:
        with suppress(ValueError):
            numbers = parse(cells, "number", form)
            known = (label for label in cells.labels if label.lower() not in _MISSING)
            if len({match and match[1] for match in map(_SYMBOL.search, known)}) == 1:
                yield numbers, form


def numbered_date_format(found: HostArray, is_named: bool) -> str | None:
    """Of sorted whole numbers such as 20240131, or seconds since 1970 under a date's name."""
    if is_named and _UNIX_RANGE[0] <= found[0] <= found[-1] <= _UNIX_RANGE[1]:
        return UNIX
    is_recent = _COMPACT_RANGE[0] <= found[0] <= found[-1] <= _COMPACT_RANGE[1]
    if not is_recent or not (is_named or len(found) >= _LEAST_UNNAMED_DATES):
        return None
    try:
        parse(Cells("number", found).labelled(), "date", COMPACT)
    except ValueError:
        return None
    return COMPACT


def _reader(kind: str, form: str | None) -> Callable[[str], float]:
    if kind == "date" and form != UNIX:
        return partial(_date, form)
    if form in (POINT, COMMA):
        return partial(_amount, str(form))
    return _clock if form == CLOCK else _truth if kind == "boolean" else _number


def _truth(label: str) -> float:
    if label.lower() not in _TRUTHS:
        raise ValueError(f"{label!r} is neither true nor false")
    return _TRUTHS[label.lower()]


def _number(label: str) -> float:
    if "_" in label:  # which Python would skip
        raise ValueError(f"{label!r} is not a number")
    return _TRUTHS[label.lower()] if label.lower() in _TRUTHS else float(label)


def _amount(form: str, label: str) -> float:
    gap, mark = ",." if form == POINT else ".,"
    bare = _SYMBOL.sub("", label, count=1)
    if not re.fullmatch(rf"[+-]?([1-9]\d{{0,2}}([{gap}]\d{{3}})+|\d+)([{mark}]\d+)?", bare):
        raise ValueError(f"{label!r} is not a number such as {form}")
    return float(bare.replace(gap, "").replace(mark, ".")) / (100 if label.endswith("%") else 1)


def _clock(label: str) -> float:
    if ":" not in label:  # ISO would read "T10" and "10-19" too
        raise ValueError(f"{label!r} is not a time of day")
    moment = time.fromisoformat("0" * (label[1:2] == ":") + label)
    return 3600.0 * moment.hour + 60 * moment.minute + moment.second


def _date(form: str | None, label: str) -> float:
    """ISO's form is unambiguous, so it is read whatever the column's own."""
    label = _ZONE.sub("", label)
    try:
        moment = datetime.fromisoformat(label)
    except ValueError:
        if form in (ISO, None):
            raise
        return _written_date(str(form), label)
    return (moment.replace(tzinfo=None) - _EPOCH).total_seconds()


def _written_date(form: str, label: str) -> float:
    """Any row may have a time of day, since many programs leave out just midnight."""
    day, seconds = label, 0.0
    if hour := _HOUR.search(label):
        day, seconds = label[: hour.start()], _clock(hour[1])
        if hour[2]:
            seconds = seconds % _HALF_DAY + _HALF_DAY * (hour[2].lower() == "p")
    return (datetime.strptime(day, form) - _EPOCH).total_seconds() + seconds
