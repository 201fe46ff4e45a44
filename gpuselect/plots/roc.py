"""ROC curves, for two classes or many."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import auc, roc_curve

from gpuselect.backend.inputs import on_host, read_targets
from gpuselect.backend.types import HostArray
from gpuselect.plots.canvas import (
    FAINT,
    GREY,
    N_COLOURS,
    Axes,
    add_legend,
    finish,
    open_axes,
    plain,
)

_N_HARDEST = 5
_RATES = np.linspace(0, 1, 1001)


class _Curve(NamedTuple):
    false_rate: HostArray
    true_rate: HostArray
    area: float


def plot_roc_curve(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    pos_label: Any = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a classifier's ROC curve, with the area under it.

    With more than two classes, each is drawn against the rest, beside their mean. Of more than
    ten, the five hardest are named. Several models get one curve each: the mean over the classes.

    Parameters
    ----------
    model : fitted classifier, array of scores, or a dict of either by name
        Scores, such as those of `cross_val_predict`, have a column for each class in sorted order,
        or one for the greater of two classes.
    X : rows that the classifier did not train on, default=None
        Not needed with scores.
    y : their classes
    pos_label : class, default=None
        Draw only this class against the rest. Of two classes, the greater by default.
    label : str, default=None
        The curve's name in the legend, to tell several calls on one `ax` apart.
    ax : matplotlib.axes.Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if y is None:
        raise ValueError("plot_roc_curve needs the true classes, as y.")
    y = read_targets(y, numeric=False, several=False)
    models = model if isinstance(model, Mapping) else {label: model}
    if not models:
        raise ValueError("There are no models to draw.")
    curves = {name: _curves(one, X, y, pos_label) for name, one in models.items()}

    ax = open_axes(ax)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    for name, by_class in curves.items():
        if len(by_class) == 1:
            _draw(ax, name, *by_class.values())
            note = f"The positive class is {next(iter(by_class))}."
        elif len(models) > 1:
            _draw(ax, name, _mean(by_class))
            note = f"The mean over {len(by_class)} classes, each against the rest."
        else:
            note = _draw_classes(ax, name, by_class)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    add_legend(ax, loc="lower right")
    finish(ax, "false positive rate", "true positive rate", [note])
    return ax


def _curves(model: Any, X: Any, y: HostArray, positive: Any) -> dict[Any, _Curve]:
    """By class. Two classes have one, and a class that `y` lacks has none."""
    present = np.unique(y)
    if len(present) < 2:
        raise ValueError("A ROC curve needs rows of at least two classes.")
    scores, classes = _respond(model, X) if hasattr(model, "predict") else (model, present)
    scores = np.asarray(on_host(scores), np.float64)
    scores, classes = scores.reshape(len(scores), -1), np.asarray(on_host(classes)).tolist()
    if unknown := [one for one in present.tolist() if one not in classes]:
        raise ValueError(f"y has classes that the model does not know: {unknown[:5]}.")
    if scores.shape[0] != len(y) or scores.shape[1] not in (len(classes), int(len(classes) == 2)):
        raise ValueError(
            f"y has {len(y)} rows and {len(classes)} classes, but the scores have shape "
            f"{scores.shape}."
        )
    if positive is not None and positive not in present.tolist():
        raise ValueError(f"pos_label must be a class that y has; got {positive!r}.")
    if scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    drawn = classes[1:] if len(classes) == 2 else present.tolist()
    rates = {
        one: roc_curve(y == one, scores[:, classes.index(one)])[:2]
        for one in (drawn if positive is None else [positive])
    }
    return {one: _Curve(false, true, auc(false, true)) for one, (false, true) in rates.items()}


def _respond(model: Any, X: Any) -> tuple[Any, Any]:
    if X is None:
        raise ValueError("A classifier needs X, the rows to predict.")
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return getattr(model, method)(X), model.classes_
    raise TypeError(f"{type(model).__name__} has neither predict_proba nor decision_function.")


def _mean(curves: Mapping[Any, _Curve]) -> _Curve:
    """Its area is the exact mean of the areas, which is scikit-learn's `roc_auc_ovr`."""
    rates = np.mean(
        [np.interp(_RATES, one.false_rate, one.true_rate) for one in curves.values()], 0
    )
    area = float(np.mean([one.area for one in curves.values()]))
    return _Curve(np.append(0, _RATES), np.append(0, rates), area)


def _draw_classes(ax: Axes, name: str | None, curves: Mapping[Any, _Curve]) -> str:
    are_many = len(curves) > N_COLOURS
    named = sorted(curves, key=lambda one: curves[one].area)[:_N_HARDEST] if are_many else curves
    for one in (one for one in curves if one not in named):
        ax.plot(*curves[one][:2], color=FAINT, linewidth=0.6, zorder=1)
    for one in named:
        _draw(ax, one, curves[one], linewidth=1.1)
    _draw(ax, f"{name}, mean" if name else "mean", _mean(curves), color="black", linewidth=2)
    rest = f" The hardest {_N_HARDEST} are named." * are_many
    return f"Each of {len(curves)} classes against the rest.{rest}"


def _draw(ax: Axes, name: Any, curve: _Curve, **style: Any) -> None:
    text = f"{plain(name, 28)}: " * (name is not None) + f"AUC {curve.area:.3f}"
    ax.plot(curve.false_rate, curve.true_rate, label=text, **style)
