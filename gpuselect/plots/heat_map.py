"""A search's score against two parameters."""

from collections.abc import Mapping
from math import floor, log10
from typing import Any

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.plots.candidates import Candidates, read_candidates
from gpuselect.plots.canvas import FAILED, Axes, finish, open_axes, plain
from gpuselect.plots.levels import Levels

_MOST_WRITTEN = 10, 14
"""The columns and rows that leave room for a score in each cell."""


def plot_heat_map(
    search: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    hold: Mapping[str, Any] | None = None,
    scoring: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean cross-validated score for each pair of values of two parameters.

    Brighter is better. The chosen candidate is outlined, a cross marks a pair that failed, and one
    that was not tried is blank. Where other parameters vary, each cell is the best over them. A
    random search over continuous values is drawn as points.

    Parameters
    ----------
    search : fitted search
        Or whatever `plot_validation_curve` takes in place of one.
    x, y : str, default=None
        By default, the parameters with the most values.
    hold : dict, default=None
        Draw only the candidates with these values.
    scoring : str, default=None
        Of several scores, the one to draw. By default, the one that chose the winner.
    ax : matplotlib.axes.Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = read_candidates(search, scoring).holding(hold)
    across, up = _pick_axes(found, x, y)
    is_placed = (across.codes >= 0) & (up.codes >= 0)
    if not np.isfinite(found.means[is_placed]).any():
        raise ValueError(f"No candidate with both {across.name} and {up.name} has a score.")
    occupied, cells = np.unique(up.codes * len(across) + across.codes, return_inverse=True)
    best = found.best_in(np.where(is_placed, cells, -1), len(occupied))
    best = best[best >= 0]

    ax = open_axes(ax)
    is_sparse = max(len(across), len(up)) > _MOST_WRITTEN[0] and 2 * len(best) <= len(across) * len(
        up
    )
    colours = (_draw_points if is_sparse else _draw_cells)(ax, found, across, up, best)
    label, is_clipped = plain(found.measure.label, 60), _clip(colours, found, best)
    extend = ("min" if found.measure.sign > 0 else "max") if is_clipped else "neither"
    ax.figure.colorbar(colours, ax=ax, label=label, extend=extend).outline.set_visible(False)
    if not is_sparse and len(across) <= _MOST_WRITTEN[0] and len(up) <= _MOST_WRITTEN[1]:
        _write_scores(ax, colours)
    others = found.varied(across.name, up.name)
    notes = [*found.notes, *[f"Best over {', '.join(others)}."] * bool(others)]
    notes += ["The chosen candidate is outlined."] * _is_chosen_drawn(found, across, up)
    notes += ["A cross is a failure."] * bool(np.isnan(found.means[best]).any())
    finish(ax, across.name, up.name, notes, grid="both" * is_sparse)
    return ax


def _pick_axes(found: Candidates, x: str | None, y: str | None) -> tuple[Levels, Levels]:
    spare = iter(found.varied(x, y))
    x, y = x or next(spare, None), y or next(spare, None)
    if x is None or y is None or x == y:
        raise ValueError(
            f"A heat map needs two parameters, and those that vary are {found.varied()}. "
            "For one, use plot_validation_curve."
        )
    return found.levels(x), found.levels(y)


def _is_chosen_drawn(found: Candidates, across: Levels, up: Levels) -> bool:
    chosen = found.chosen_index()
    return chosen is not None and bool(min(across.codes[chosen], up.codes[chosen]) >= 0)


def _palette(found: Candidates) -> str:
    return "viridis" if found.measure.sign > 0 else "viridis_r"


def _draw_cells(ax: Axes, found: Candidates, across: Levels, up: Levels, best: HostArray) -> Any:
    from matplotlib.patches import Rectangle

    table, scores = np.full((len(up), len(across)), np.nan), found.means[best]
    table[up.codes[best], across.codes[best]] = found.measure.sign * scores
    image = ax.imshow(
        table, _palette(found), aspect="auto", origin="lower", interpolation="nearest"
    )
    across.name_ticks(ax, "x")
    up.name_ticks(ax, "y")
    failed = best[np.isnan(scores)]
    ax.plot(across.codes[failed], up.codes[failed], "x", color=FAILED, scalex=False, scaley=False)
    if _is_chosen_drawn(found, across, up):
        corner = tuple(levels.codes[found.chosen_index()] - 0.5 for levels in (across, up))
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, lw=2, clip_on=False, zorder=3))
    ax.spines[:].set_visible(False)
    return image


def _draw_points(ax: Axes, found: Candidates, across: Levels, up: Levels, best: HostArray) -> Any:
    def places(candidates: Any) -> list[HostArray]:
        return [levels.positions[levels.codes[candidates]] for levels in (across, up)]

    across.lay_out(ax, "x")
    up.lay_out(ax, "y")
    scores = found.means
    sound = best[np.isfinite(scores[best])]
    sound = sound[np.argsort(scores[sound])]  # the best on top
    x, y = places(sound)
    points = ax.scatter(x, y, 45, found.measure.sign * scores[sound], cmap=_palette(found))
    ax.plot(*places(best[np.isnan(scores[best])]), "x", color=FAILED)
    if _is_chosen_drawn(found, across, up):
        ax.plot(*places(found.chosen_index()), "ko", markersize=12, fillstyle="none", mew=2)
    return points


def _clip(colours: Any, found: Candidates, best: HostArray) -> bool:
    """Keep a few very poor scores from making all the rest one colour."""
    worst, low, high, top = np.nanpercentile(found.means[best], [0, 25, 75, 100])
    limit = low - 3 * (high - low)
    if not worst < limit < top:
        return False
    colours.set_clim(sorted(found.measure.sign * np.array([limit, top])))
    return True


def _write_scores(ax: Axes, image: Any) -> None:
    table = image.get_array()
    span = image.norm.vmax - image.norm.vmin
    decimals = max(1 - floor(log10(span / 3)), 0) if span > 0 else 3
    size = "small" if table.shape[1] <= 7 else "xx-small"
    for (row, column), score in np.ma.ndenumerate(table):
        text = f"{score:.{decimals}f}"
        red, green, blue, _ = image.to_rgba(score)
        ink = "black" if 0.3 * red + 0.6 * green + 0.1 * blue > 0.5 else "white"
        text = text if len(text) <= 7 else f"{score:.3g}"
        ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
