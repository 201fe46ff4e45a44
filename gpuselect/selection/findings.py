"""What a reader must know about a table before trusting a score on it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpuselect.selection.cells import Cells
from gpuselect.selection.columns import Column, is_id_name
from gpuselect.selection.target import Target

_WARNINGS = "leak", "date", "groups"
_LEAST_GROUPS = 20
_MOST_GUESSED = 50  # values of a target that might have been meant as classes
_MOST_NAMED = 8
_LEFT_OUT = {
    "id": "Left out as row ids",
    "constant": "Left out as constant",
    "empty": "Left out as empty",
}


@dataclass(frozen=True)
class Finding:
    kind: str
    """One of "leak", "date", "groups", "id", "constant", "empty", "duplicates", "no_target",
    "task", "imbalance", "splits", "budget" and "failure"."""
    message: str
    columns: tuple[str, ...] = ()
    n_rows: int | None = None
    strength: float | None = None
    """Of a leak: the share of the target that the column explains alone."""

    @property
    def is_warning(self) -> bool:
        """Whether it may make the estimate wrong."""
        return self.kind in _WARNINGS


def gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    places = {kind: place for place, kind in enumerate(_WARNINGS)}
    return tuple(sorted(findings, key=lambda finding: places.get(finding.kind, len(places))))


def about_repeated_ids(columns: Iterable[tuple[Column, Cells]]) -> Iterator[Finding]:
    for column, cells in columns:
        if is_id_name(name := column.name):
            found = np.unique(cells.values[~np.isnan(cells.values)])
            if len(found) >= _LEAST_GROUPS and not (found % 1).any():
                message = (
                    f"The column {name!r} looks like an id that several rows share. If the model "
                    f"is for new values of it, the scores flatter: pass groups={name!r}."
                )
                yield Finding("groups", message, (name,))


def about_columns(columns: Sequence[Column], is_random: bool) -> Iterator[Finding]:
    def named(kind: str) -> tuple[tuple[str, ...], str]:
        names = tuple(column.name for column in columns if column.kind == kind)
        rest = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        return names, ", ".join(map(repr, names[:_MOST_NAMED])) + rest

    names, listed = named("date")
    if names and is_random:
        message = (
            f"There are dates in {listed}, and the rows were split at random. If the model is to "
            "predict later rows, that flatters it: split by time, by sorting the rows and passing "
            "cv=TimeSeriesSplit()."
        )
        yield Finding("date", message, names)
    for kind, words in _LEFT_OUT.items():
        names, listed = named(kind)
        if names:
            yield Finding(kind, f"{words}: {listed}.", names)


def about_target(target: Target, n_rows: int, task: str, metric: str | None) -> Iterator[Finding]:
    """`metric` is the default, if that is used."""
    if n_dropped := n_rows - len(target.rows):
        message = f"Dropped {count_of(n_dropped, 'row')} with no target."
        yield Finding("no_target", message, n_rows=n_dropped)
    n_values, is_whole = len(target.classes), target.y.dtype.kind in "if"
    most = min(_MOST_GUESSED, len(target.y) // 2)
    if task == "auto" and is_whole and 2 < n_values <= most and not (target.classes % 1).any():
        taken, other = ("classes", "regression")
        if not target.has_classes:
            taken, other = "quantities", "classification"
        message = f"The target's {n_values} whole numbers were taken as {taken}."
        yield Finding("task", f'{message} If that is wrong, pass task="{other}".')
    if target.is_imbalanced:
        rarest, count = target.classes[target.counts.argmin()].item(), int(target.counts.min())
        message = (
            f"The classes are imbalanced: {rarest!r} has {count_of(count, 'row')} of "
            f"{len(target.y):,}."
        )
        reason = f" So the metric is {metric}, on which guessing the commonest scores chance."
        yield Finding("imbalance", message + reason * bool(metric), n_rows=count)


def about_copies(n_copies: int, are_natural: bool) -> Iterator[Finding]:
    what = (
        "The columns have so few values that rows are bound to repeat, so they were split freely."
        if are_natural
        else "Copies of a row were kept on one side of each split."
    )
    if n_copies:
        message = f"Found {count_of(n_copies, 'duplicate row')}. {what}"
        yield Finding("duplicates", message, n_rows=n_copies)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
