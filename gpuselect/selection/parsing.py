"""Numbers, truth values and dates that are held as text."""

from collections.abc import Callable, Iterator
from datetime import datetime, time
from functools import partial
from itertools import product
from math import isfinite, nan

from gpuselect.backend.types import HostArray
from gpuselect.selection.cells import Cells

ISO, CLOCK = "iso", "clock"
COMPACT, UNIX = "%Y%m%d", "unix"
"""The formats of dates that are held as numbers."""
_MISSING = frozenset(["?", "-", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none"])
_TRUTHS = {"true": 1.0, "false": 0.0}
_DAYS = [
    *(sep.join(order) for sep in "/-" for order in (["%m", "%d", "%Y"], ["%d", "%m", "%Y"])),
    *("%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y", "%d/%m/%y", "%Y-%m"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_HOURS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_EPOCH = datetime(1970, 1, 1)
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
    for kind, form in [*forms, *(("date", day + hour) for day, hour in product(_DAYS, _HOURS))]:
        try:
            yield parse(cells, kind, form), form
        except ValueError:
            continue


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
    return _clock if form == CLOCK else _truth if kind == "boolean" else _number


def _truth(label: str) -> float:
    if label.lower() not in _TRUTHS:
        raise ValueError(f"{label!r} is neither true nor false")
    return _TRUTHS[label.lower()]


def _number(label: str) -> float:
    if "_" in label:  # which Python would skip
        raise ValueError(f"{label!r} is not a number")
    return _TRUTHS[label.lower()] if label.lower() in _TRUTHS else float(label)


def _clock(label: str) -> float:
    if ":" not in label:  # ISO would read "T10" and "10-19" too
        raise ValueError(f"{label!r} is not a time of day")
    moment = time.fromisoformat(label)
    return 3600.0 * moment.hour + 60 * moment.minute + moment.second


def _date(form: str | None, label: str) -> float:
    """ISO's form is unambiguous, so it is read whatever the column's own."""
    try:
        moment = datetime.fromisoformat(label)
    except ValueError:
        if form in (ISO, None):
            raise
        moment = datetime.strptime(label, str(form))
    return (moment.replace(tzinfo=None) - _EPOCH).total_seconds()
