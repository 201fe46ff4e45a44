"""Predictions beside the truth."""

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.plots.canvas import GREY, Axes, finish, plain

_MOST_POINTS = 1000
_MOST_CLASSES = 26
_MOST_COUNTED = 7


def draw_predictions(y_true: HostArray, y_pred: HostArray, ax: Axes) -> None:
    shown = np.random.default_rng(0).permutation(len(y_true))[:_MOST_POINTS]
    ax.plot(y_true[shown], y_pred[shown], "o", markersize=4, alpha=0.45, markeredgewidth=0)
    ax.axline((y_true[shown[0]],) * 2, slope=1, color=GREY, linewidth=0.8, linestyle=":")
    ax.locator_params(nbins=5)
    sample = [f"A random {len(shown):,} of {len(y_true):,} rows."] * (len(shown) < len(y_true))
    finish(ax, "true", "predicted", ["A point on the dotted line is exact.", *sample])


def draw_confusions(y_true: HostArray, y_pred: HostArray, classes: HostArray, ax: Axes) -> None:
    """`classes` are sorted. Of many, those with the most errors are drawn."""
    true, predicted = np.searchsorted(classes, y_true), np.searchsorted(classes, y_pred)
    errors = np.bincount(true, true != predicted, len(classes))
    shown = np.sort(np.argsort(-errors, stable=True)[:_MOST_CLASSES])
    counts = np.array([np.bincount(predicted[true == i], None, len(classes)) for i in shown])
    shares = counts[:, shown] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # Cells as shapes: a picture inside the picture would be blurred when scaled.
    edges = np.arange(len(shown) + 1) - 0.5
    cells = ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    ax.invert_yaxis()
    if len(shown) <= _MOST_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
    else:
        ax.figure.colorbar(cells, ax=ax).outline.set_visible(False)
        ax.tick_params(labelsize="x-small")
    _name_classes(ax, [plain(label, 16) for label in classes[shown]])
    notes = ["Darker is a larger share of the true class."]
    if len(shown) < len(classes):
        notes.append(f"The {len(shown)} of {len(classes):,} classes with the most errors.")
    finish(ax, "predicted", "true", notes, grid=None)


def _name_classes(ax: Axes, labels: list[str]) -> None:
    """Names that would not fit under the columns are numbered, and stand beside the rows."""
    places, longest = range(len(labels)), max(map(len, labels))
    across = labels
    if longest > 4 and len(labels) * longest > 32:
        across = [str(place + 1) for place in places]
        labels = [f"{label} ({number})" for label, number in zip(labels, across, strict=True)]
    ax.set_xticks(places, across, rotation=90 * (sum(map(len, across)) > 32))
    ax.set_yticks(places, labels)
