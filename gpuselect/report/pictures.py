"""The report's pictures, as SVG whose text the browser draws, in whatever script it is written."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from gpuselect.plots.candidates import read_candidates
from gpuselect.plots.comparison import height_for, plot_comparison
from gpuselect.plots.measures import measure_of
from gpuselect.plots.roc import plot_roc_curve
from gpuselect.plots.validation import plot_validation_curve
from gpuselect.report.predictions import draw_confusions, draw_predictions
from gpuselect.selection.result import Selection

_WIDTH, _HEIGHT = 5.0, 3.9
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "gpuselect"}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class Picture(NamedTuple):
    caption: str
    description: str
    source: str


class Pictures(NamedTuple):
    comparison: Picture
    held_out: list[Picture]
    tuning: list[Picture]


def draw_pictures(selection: Selection) -> Pictures:
    comparison, name = selection.comparison_, measure_of(selection.metric_).name
    order = ", ".join(row.name for row in comparison)
    description = f"The mean {name} of each model, with its interval. From the best: {order}."
    source = _as_source(partial(plot_comparison, comparison), height_for(comparison))
    return Pictures(
        Picture("", description, source), list(_held_out(selection)), list(_tuning(selection))
    )


def _held_out(selection: Selection) -> Iterator[Picture]:
    held, classes = selection.held_out_, selection.classes_
    if classes is None:
        source = _as_source(partial(draw_predictions, held.y_true, held.y_pred))
        yield Picture("Predictions", "The predicted targets against the true ones.", source)
        return
    is_present = np.isin(classes, held.y_true)
    if held.y_proba is not None and is_present.sum() > 1:
        scores, positive = held.y_proba[:, is_present], selection.positive_class_
        source = _as_source(partial(plot_roc_curve, scores, y=held.y_true, pos_label=positive))
        yield Picture("ROC curve", "The true positive rate against the false one.", source)
    source = _as_source(partial(draw_confusions, held.y_true, held.y_pred, classes))
    right = np.mean(held.y_true == held.y_pred)
    description = f"The predicted classes against the true ones. {right:.1%} are right."
    yield Picture("Confusions", description, source)


def _tuning(selection: Selection) -> Iterator[Picture]:
    for row in selection.comparison_:
        results, metric = selection.cv_results_[row.name], selection.metric_
        if varied := read_candidates(results, metric).varied():
            source = _as_source(partial(plot_validation_curve, results, scoring=metric))
            description = f"The {measure_of(metric).name} of {row.name} against {varied[0]}."
            yield Picture(row.name, description, source)


def _as_source(draw: Callable[..., Any], height: float = _HEIGHT) -> str:
    """A data URL. The figure is not pyplot's, so no window opens and no notebook shows it."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # matplotlib only measures the text here, so its own font need not have the letters.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure, svg = Figure((_WIDTH, height), layout="constrained"), BytesIO()
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata=_NO_METADATA, bbox_inches="tight")
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
