"""Single columns that nearly give the target away."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import rankdata

from gpuselect.backend.types import HostArray
from gpuselect.selection.cells import Cells
from gpuselect.selection.columns import Column
from gpuselect.selection.findings import Finding
from gpuselect.selection.target import Target

_MOST_ROWS, _LEAST_ROWS = 50_000, 10
_OF_CLASSES, _OF_QUANTITIES = 0.8, 0.9
_PURITY, _LOG_CHANCE = 0.995, np.log(1e-12)
_MOST_NAMED = 10
_ADVICE = "If it is not known when a prediction is needed, leave it out: the scores rest on it."


def find_leaks(
    columns: Sequence[Column], conformed: Sequence[Cells], target: Target, rows: HostArray
) -> list[Finding]:
    """The worst first. `rows` are those to look at."""
    if len(rows) < _LEAST_ROWS:
        return []
    # Shuffled, or ties would be neighbours in a table that is sorted by its target.
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    judge = _Judge(target, rows)
    found = [
        finding
        for column, cells in zip(columns, conformed, strict=True)
        for finding in judge.findings(column, cells.values[rows])
    ]
    return sorted(found, key=lambda finding: -(finding.strength or 0))[:_MOST_NAMED]


class _Judge:
    def __init__(self, target: Target, rows: HostArray) -> None:
        self._target, self._codes = target, target.codes[rows]
        self._shares = np.bincount(self._codes) / len(rows)
        self._ranks = None if target.has_classes else rankdata(self._codes)

    def findings(self, column: Column, values: HostArray) -> Iterator[Finding]:
        name, is_missing = column.name, np.isnan(values)
        strength = self._explained(values)
        if strength >= (_OF_CLASSES if self._target.has_classes else _OF_QUANTITIES):
            text = (
                f"The column {name!r} nearly gives the target away: alone, it explains "
                f"{strength:.0%} of it. {_ADVICE}"
            )
            yield Finding("leak", text, (name,), strength=strength)
            return
        for state, rows in (("filled in", ~is_missing), ("missing", is_missing)):
            if is_missing.any() and (label := self._sure_label(rows)) is not None:
                count = int(rows.sum())
                most = "" if (self._target.classes[self._codes[rows]] == label).all() else "nearly "
                text = (
                    f"The column {name!r} gives the target away where it is {state}: in {most}all "
                    f"of those {count:,} rows the target is {label!r}. {_ADVICE}"
                )
                yield Finding("leak", text, (name,), count, max(strength, 0.0))
                return

    def _explained(self, values: HostArray) -> float:
        """1 less the disagreement of neighbours in the column's order, over that of any rows."""
        order = np.argsort(values, kind="stable")
        if self._ranks is None:
            gaps, usual = np.diff(self._codes[order]) != 0, 1 - np.sum(self._shares**2)
        else:
            gaps, usual = np.diff(self._ranks[order]) ** 2, 2 * self._ranks.var()
        return float(1 - gaps.mean() / usual) if usual > 0 else 0.0

    def _sure_label(self, rows: HostArray) -> object:
        """The target that `rows` have, if chance cannot explain that they agree."""
        counts = np.bincount(self._codes[rows], minlength=1)
        code = int(counts.argmax())
        is_pure = counts[code] >= _PURITY * rows.sum()
        is_unlikely = counts[code] > 0 and counts[code] * np.log(self._shares[code]) < _LOG_CHANCE
        is_news = 1 - self._shares[code] > 10 * (1 - counts[code] / max(rows.sum(), 1))
        return self._target.classes[code].item() if is_pure and is_unlikely and is_news else None
