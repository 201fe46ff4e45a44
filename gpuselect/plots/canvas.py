"""Axes, and users' text on them."""

from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.comparison.table import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

GREY, FAINT, FAILED = "#555555", "#c4c4c4", "#c0392b"
N_COLOURS = 10
"""As many lines as matplotlib's default colours tell apart."""
_LONGEST_NAME = 40
_NOTE_WIDTH = 64


def open_axes(ax: Axes | None, height: float | None = None) -> Axes:
    """`ax`, or the axes of a new figure, `height` inches tall."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    width, usual = pyplot.rcParams["figure.figsize"]
    return pyplot.subplots(figsize=(width, height or usual), layout="constrained")[1]


def plain(text: Any, longest: int | None = _LONGEST_NAME) -> str:
    """`text` as matplotlib must get it to draw it as it stands, less the middle if it is long."""
    from matplotlib import rcParams

    line = printable(str(text))
    if longest and len(line) > longest:
        line = f"{line[: longest // 2]}…{line[1 - longest // 2 :]}"
    if rcParams["text.parse_math"]:
        line = line.replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" * line.startswith("_") + line  # or a legend would leave it out


def finish(
    ax: Axes, x_label: str, y_label: str, notes: Sequence[str] = (), grid: Any = "both"
) -> None:
    """Label the axes, and say above them how to read the picture."""
    ax.set_xlabel(plain(x_label, 60))
    ax.set_ylabel(plain(y_label, 60))
    lines = [plain(line, None) for note in notes for line in wrap(note, _NOTE_WIDTH)]
    ax.set_title("\n".join(lines), loc="left", fontsize="small", color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(axis=grid, color="#e8e8e8")
        ax.set_axisbelow(True)


def add_legend(ax: Axes, **options: Any) -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", title_fontsize="small", edgecolor="none", **options)


def is_geometric(values: HostArray) -> bool:
    """Whether distinct values bunch at their low end, as powers do."""
    positive = values[values > 0]
    if values.min() < 0 or len(positive) < 3 or positive.max() < 20 * positive.min():
        return False
    return bool(np.median(positive) < positive.max() / 4)


def scale_for(values: HostArray) -> dict[str, Any]:
    """Arguments for `set_xscale`. A zero among powers gets a short linear stretch."""
    if not is_geometric(values):
        return {"value": "linear"}
    if values.min() > 0:
        return {"value": "log"}
    return {"value": "symlog", "linthresh": 10 ** np.floor(np.log10(values[values > 0].min()))}
