"""Models' means, with their intervals and verdicts."""

from textwrap import wrap
from typing import Any

import numpy as np

from gpuselect.comparison.table import MOST_SHOWN, Comparison, printable
from gpuselect.plots.canvas import GREY, Axes, finish, open_axes, plain
from gpuselect.plots.measures import measure_of
from gpuselect.selection.result import Selection

_LINE = 32
_STYLES: dict[str, dict[str, Any]] = {
    "best": {"color": "C0", "marker": "D"},
    "not shown to be worse": {"color": "C0", "marker": "o", "markerfacecolor": "white"},
    "worse than the best": {"color": GREY, "marker": "s", "markersize": 5},
}


def plot_comparison(comparison: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each model's mean score and its interval, the best first, marked by its verdict.

    An interval is for one mean alone. Two may overlap where the paired test finds a difference.
    Of more than 20 models, the best 20 are drawn.

    Parameters
    ----------
    comparison : the result of `compare` or of `select`
    ax : matplotlib.axes.Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    comparison = comparison.comparison_ if isinstance(comparison, Selection) else comparison
    if not isinstance(comparison, Comparison):
        raise TypeError(f"Expected the result of compare; got {type(comparison).__name__}.")
    rows, measure = comparison.rows[:MOST_SHOWN], measure_of(comparison.measure)
    means = measure.sign * np.array([row.mean for row in rows])
    bounds = measure.sign * np.array([row.interval for row in rows])
    kinds = np.array(["best", *(row.verdict for row in rows[1:])])

    ax = open_axes(ax, height_for(comparison))
    ax.axvline(means[0], color="C0", linewidth=0.8, linestyle=":")
    for kind, style in _STYLES.items():
        if len(places := np.flatnonzero(kinds == kind)):
            ax.hlines(places, *bounds[places].T, color=style["color"])
            ax.plot(means[places], places, linestyle="none", label=kind, **style)
    ax.set_yticks(range(len(rows)), [_folded(row.name) for row in rows], linespacing=0.9)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    is_folded = any(len(row.name) > _LINE for row in rows)
    ax.tick_params(axis="y", length=0, labelsize="small" if is_folded else "medium")
    ax.locator_params("x", nbins=6)
    label = "rank (lower is better)" if comparison.omnibus else measure.label
    shown = f", for the best {len(rows)} of {len(comparison.rows):,}" * (rows != comparison.rows)
    finish(ax, label, "", grid="x")
    title = f"Means and {100 * (1 - comparison.alpha):g}% intervals{shown}"
    spacing: dict[str, Any] = {"columnspacing": 1, "handletextpad": 0, "borderaxespad": 0}
    above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3}
    small: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "frameon": False}
    ax.legend(title=title, alignment="right", **above, **spacing, **small)
    return ax


def _folded(name: str) -> str:
    """On two lines at most."""
    first, *rest = wrap(printable(name), _LINE) or [""]
    return "\n".join(plain(line, _LINE) for line in (first, " ".join(rest)) if line)


def height_for(comparison: Comparison) -> float:
    """In inches."""
    return 1.3 + 0.3 * len(comparison.rows[:MOST_SHOWN])
