"""A search's score against one parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.plots.candidates import Candidates, read_candidates, read_curve
from gpuselect.plots.canvas import (
    FAILED,
    GREY,
    N_COLOURS,
    Axes,
    add_legend,
    finish,
    open_axes,
    plain,
)
from gpuselect.plots.levels import Levels

_CHOSEN: dict[str, Any] = {
    "marker": "*",
    "markersize": 14,
    "markerfacecolor": "white",
    "markeredgecolor": "black",
    "linestyle": "none",
    "label": "chosen",
    "zorder": 4,
}
_MOST_LINES = 6
_MOST_MARKERS = 30


def plot_validation_curve(
    search: Any,
    param_name: str | None = None,
    param_range: Any = None,
    *,
    by: str | None = None,
    hold: Mapping[str, Any] | None = None,
    scoring: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the cross-validated score against one parameter, with its spread over the splits.

    Training scores are dashed, if they were kept. A star marks the chosen candidate, and a cross
    a value that failed. Where other parameters vary, each point is the best over them.

    Parameters
    ----------
    search : fitted search, or the result of `validation_curve`
        A search's `cv_results_` serves too, as does a fitted `LassoCV`, `ElasticNetCV` or
        `LogisticRegressionCV`. The result of `select` stands for its winner's search.
    param_name : str, default=None
        By default, the parameter with the most values.
    param_range : array-like, default=None
        The values that were given to `validation_curve`. A search knows its own.
    by : str, default=None
        Draw a line for each of this parameter's values, up to ten. By default, that is done if just
        one other parameter varies, over at most six values.
    hold : dict, default=None
        Draw only the candidates with these values.
    scoring : str, default=None
        Of a search's several scores, the one to draw: by default, the one that chose the winner.
        With bare scores, the scorer that gave them.
    ax : matplotlib.axes.Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if isinstance(search, tuple):
        found = read_curve(search, param_name, param_range, scoring).holding(hold)
    elif param_range is None:
        found = read_candidates(search, scoring).holding(hold)
    else:
        raise ValueError("param_range goes with the result of validation_curve, not a search.")
    if not found.names:
        raise ValueError("The search has no parameters to draw.")
    name = param_name or (found.varied() or found.names)[0]
    found = found.having(name)
    along = found.levels(name)
    by = by or _natural_grouping(found, along)
    others = found.varied(along.name, by)
    # A random search has one candidate for each value, so a line would join unrelated points.
    is_scattered = bool(others) and len(along) > 0.75 * len(found.settings)
    lines = _lines(found, along, by)

    ax = open_axes(ax)
    along.lay_out(ax, "x")
    failed = [
        _draw(ax, found, along, found.best_in(cells, len(along)), label, is_scattered)
        for label, cells in lines.items()
    ]
    _mark(ax, found, along, np.unique(np.concatenate(failed)))
    add_legend(ax, title=by and plain(by))
    finish(ax, along.name, found.measure.label, _notes(found, others, is_scattered))
    return ax


def _natural_grouping(found: Candidates, along: Levels) -> str | None:
    others = found.varied(along.name)
    if len(others) != 1:
        return None
    groups = found.levels(others[0])
    return others[0] if len(groups) <= _MOST_LINES and (groups.codes >= 0).all() else None


def _lines(found: Candidates, along: Levels, by: str | None) -> dict[str, HostArray]:
    """For each line's label, each candidate's place on it, or -1."""
    if by is None:
        return {"test": along.codes}
    if by == along.name:
        raise ValueError(f"by must differ from the parameter on the axis, {by!r}.")
    if len(groups := found.levels(by)) > N_COLOURS:
        raise ValueError(f"{by} has {len(groups)} values, too many for lines. Use plot_heat_map.")
    return {n: np.where(groups.codes == i, along.codes, -1) for i, n in enumerate(groups.labels)}


def _draw(
    ax: Axes, found: Candidates, along: Levels, best: HostArray, label: str, is_scattered: bool
) -> HostArray:
    """Returns the places that failed."""
    x, best = along.positions[best >= 0], best[best >= 0]

    def shown(scores: HostArray) -> tuple[HostArray, HostArray]:
        sound = np.where(np.isfinite(scores[best]), scores[best], np.nan)
        return found.measure.sign * sound.mean(axis=1), sound.std(axis=1)

    mean, spread = shown(found.test)
    is_joined = along.is_ordered and not is_scattered
    marker = "o" if len(x) <= _MOST_MARKERS or not is_joined else ""
    style: dict[str, Any] = {"marker": marker, "markersize": 4}
    (line,) = ax.plot(x, mean, linestyle="-" if is_joined else "", label=plain(label), **style)
    style["color"] = line.get_color()
    if is_joined and len(x) > 1:
        ax.fill_between(x, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
    else:
        ax.vlines(x, mean - spread, mean + spread, color=style["color"], alpha=0.35)
    if found.train is not None:
        dashes = "--" if is_joined else ""
        ax.plot(x, shown(found.train)[0], ls=dashes, lw=1, markerfacecolor="white", **style)
    return x[np.isnan(mean)]


def _mark(ax: Axes, found: Candidates, along: Levels, failed: HostArray) -> None:
    if len(failed):
        on_axis: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        ax.plot(failed, 0 * failed, "x", color=FAILED, label="failed", zorder=3, **on_axis)
    if found.train is not None:
        ax.plot([], [], "o--", color=GREY, lw=1, ms=4, markerfacecolor="white", label="training")
    chosen = found.chosen_index()
    if chosen is not None:
        score = found.measure.sign * found.means[chosen]
        ax.plot(along.positions[along.codes[chosen]], score, **_CHOSEN)


def _notes(found: Candidates, others: list[str], is_scattered: bool) -> list[str]:
    n_splits, names = found.test.shape[1], ", ".join(others)
    spread = (
        f"Mean and standard deviation over {n_splits} splits." if n_splits > 1 else "One split."
    )
    rest = f"The points also differ in {names}." if is_scattered else f"Best over {names}."
    return [spread, *found.notes, *[rest] * bool(others)]
