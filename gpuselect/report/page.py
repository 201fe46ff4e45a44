"""One page that holds everything it shows."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from typing import NamedTuple

from gpuselect.backend.files import FilePath, write_atomically
from gpuselect.comparison.table import Comparison, format_like, printable
from gpuselect.plots.levels import label_of
from gpuselect.plots.measures import Measure, measure_of
from gpuselect.report.pictures import draw_pictures
from gpuselect.selection.findings import count_of
from gpuselect.selection.result import Selection
from gpuselect.uncertainty.intervals import Interval

_MOST_COLUMNS = 1000
_MOST_LABELS = 6
_WARNINGS = {
    "leak": "Nearly gives the target away.",
    "date": "May call for a split by time.",
    "groups": "May call for a split by group.",
}
_KINDS = {"id": "row id", "ignore": "as asked", "text": "free text", "sparse": "number"}


class _Column(NamedTuple):
    name: str
    kind: str
    is_used: bool
    warning: str
    detail: str


def write_report(selection: Selection, path: FilePath) -> None:
    """Write the account of a selection as one HTML file, which needs no network and no script.

    It opens with the findings that may make the estimate wrong. The choice and its estimate
    follow, then the comparison, the pictures and the columns.

    Parameters
    ----------
    selection : the result of `select`
        One that was saved and loaded serves too.
    path : str or path
        A file that is there is replaced, and only by a whole report.
    """
    if not isinstance(selection, Selection):
        raise TypeError(f"Expected the result of select; got {type(selection).__name__}.")
    with write_atomically(path) as file:
        file.write(_render(selection).encode())


def _render(selection: Selection) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count_of": count_of, "label": label_of}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    measure = measure_of(selection.metric_)
    interval = _as_read(selection.interval_, measure)
    columns = sorted(_columns(selection), key=lambda column: (not column.warning, column.is_used))
    return template.render(
        selection=selection,
        measure=measure,
        estimate=format_like(measure.sign * selection.estimate_, interval),
        interval=[format_like(end, interval) for end in interval],
        table=_table_as_read(selection.comparison_, measure)._repr_html_(),
        pictures=draw_pictures(selection),
        columns=columns[:_MOST_COLUMNS],
        n_hidden=len(columns[_MOST_COLUMNS:]),
        n_used=sum(column.is_used for column in columns),
    )


def _as_read(interval: Interval, measure: Measure) -> Interval:
    return Interval(*sorted(measure.sign * end for end in interval))


def _table_as_read(comparison: Comparison, measure: Measure) -> Comparison:
    """With errors positive, as the pictures have them."""
    rows = tuple(
        row._replace(
            mean=measure.sign * row.mean,
            interval=_as_read(row.interval, measure),
            difference=measure.sign * row.difference,
        )
        for row in comparison
    )
    return replace(comparison, rows=rows, measure=measure.name)


def _columns(selection: Selection) -> Iterator[_Column]:
    warned = [finding for finding in reversed(selection.findings_) if finding.is_warning]
    warnings = {
        name: _WARNINGS.get(one.kind, "See above.") for one in warned for name in one.columns
    }
    for column in selection.columns_:
        labels, n_more = column.labels[:_MOST_LABELS], len(column.labels[_MOST_LABELS:])
        detail = ", ".join(labels) + f" and {n_more:,} more" * bool(n_more)
        kind = _KINDS.get(column.kind, column.kind)
        yield _Column(column.name, kind, column.is_used, warnings.get(column.name, ""), detail)
