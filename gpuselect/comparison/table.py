"""The result of a comparison, and how it prints."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from math import floor, isfinite, log10
from typing import NamedTuple
from unicodedata import combining, east_asian_width

from gpuselect.backend.types import HostArray
from gpuselect.uncertainty.intervals import Interval

MOST_SHOWN = 20


class Row(NamedTuple):
    """One model's line in a comparison."""

    name: str
    """As it was given, or made from the model's class."""
    mean: float
    """Its mean score or, across data sets, its mean rank."""
    interval: Interval
    """For this mean alone, with `low` and `high`."""
    difference: float
    """This mean less the best one's."""
    statistic: float
    """Of the test against the best. This and the p-values are NaN for the best itself."""
    unadjusted_p_value: float
    """Of that one test."""
    p_value: float
    """Adjusted over all pairs."""
    is_worse: bool
    """Whether it is shown to be worse than the best."""
    verdict: str
    """The same, in words."""


class Omnibus(NamedTuple):
    """Friedman's test of whether the models differ at all."""

    statistic: float
    p_value: float
    critical_difference: float
    """The least gap between two mean ranks that Nemenyi's test accepts."""


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of `compare`. Print it, or index it by a model's name."""

    rows: tuple[Row, ...]
    """The best first. `pandas.DataFrame(rows)` makes a frame of them."""
    scores: dict[str, HostArray]
    """Each model's score on each split, test row or data set."""
    measure: str
    alpha: float
    description: str
    omnibus: Omnibus | None = None

    @property
    def best(self) -> str:
        return self.rows[0].name

    def __getitem__(self, name: str) -> Row:
        return {row.name: row for row in self.rows}[name]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __repr__(self) -> str:
        lines = self._cells()
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

        def padded(column: int, cell: str) -> str:
            gap = " " * (widths[column] - _width(cell))
            return cell + gap if column in (0, len(widths) - 1) else gap + cell

        table = ["  ".join(map(padded, range(len(line)), line)).rstrip() for line in lines]
        return "\n".join([*table, *self._notes()])

    def _repr_html_(self) -> str:
        head, *body = self._cells()

        def line(tag: str, cells: list[str]) -> str:
            sides = ["left", *["right"] * (len(cells) - 2), "left"]
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
                    for side, cell in zip(sides, cells, strict=True)
                )
            )

        rows = "".join(line("td", cells) for cells in body)
        notes = "<br>".join(map(escape, self._notes()))
        # The classes keep a notebook from reading dollar signs in a name as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead>{line('th', head)}</thead><tbody>{rows}</tbody></table>"
            f"<p>{notes}</p></div>"
        )

    def _cells(self) -> list[list[str]]:
        best, level = self.rows[0].interval, f"{100 * (1 - self.alpha):g}%"
        head = ["model", f"mean {self.measure}", f"{level} interval", "difference", "adjusted p"]
        lines = [[*head, "verdict"]]
        for place, row in enumerate(self.rows[:MOST_SHOWN]):
            mean, low, high = (format_like(value, best) for value in (row.mean, *row.interval))
            p_value = "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
            tested = [format_like(row.difference, best, "+"), p_value] if place else ["", ""]
            lines.append([row.name, mean, f"{low} to {high}", *tested, row.verdict])
        return [list(map(printable, line)) for line in lines]

    def _notes(self) -> list[str]:
        hidden = self.rows[MOST_SHOWN:]
        rest = f"and {len(hidden)} more, of which {sum(row.is_worse for row in hidden)} are worse"
        return [rest] * bool(hidden) + self.description.splitlines()


def format_like(value: float, interval: Interval, sign: str = "") -> str:
    """With enough decimals for two digits of the interval's width."""
    width = interval.high - interval.low
    decimals = 1 - floor(log10(width)) if width > 0 and isfinite(width) else 3
    style = f".{max(decimals, 0)}f" if decimals <= 8 and abs(value) < 1e12 else ".3e"
    return format(value, sign + style)


def printable(text: str) -> str:
    """Line breaks and a terminal's control codes are shown, and not obeyed."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))
