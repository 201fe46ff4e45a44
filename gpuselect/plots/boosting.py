"""A boosted model's score, round by round."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from gpuselect.backend.inputs import on_host
from gpuselect.backend.types import HostArray
from gpuselect.echo import echo
from gpuselect.plots.canvas import Axes, add_legend, finish, open_axes, plain
from gpuselect.plots.measures import Measure, measure_of
from gpuselect.plots.models import Opened, open_model
from gpuselect.search.scorers import default_scoring, is_multimetric


def plot_boosting_curve(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Any = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a boosted model's score after each round, with a dot at the best round.

    Parameters
    ----------
    model : fitted gradient boosting or AdaBoost
        It may be the last step of a pipeline, or the winner of a search.
    X, y : rows to score, default=None
        Without them, the scores that early stopping recorded are drawn.
    scoring : str or callable, default=None
        For `X` and `y`. Accuracy or R2 by default.
    label : str, default=None
        The curve's name in the legend, to tell several calls on one `ax` apart.
    ax : matplotlib.axes.Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    opened = open_model(model)
    if not hasattr(opened.last, "staged_predict"):
        raise TypeError(f"Expected a boosted model; got {type(opened.last).__name__}.")
    if (X is None) != (y is None) or (X is None and scoring is not None):
        raise ValueError("X and y go together, and scoring needs them.")
    if is_multimetric(scoring):
        raise ValueError("A boosting curve takes one scorer.")
    if X is None:
        measure, first_round, curves = _recorded(opened.last)
    else:
        scoring = default_scoring(opened.last) if scoring is None else scoring
        measure, first_round = measure_of(scoring), 1
        curves = {"": np.fromiter(_staged_scores(opened, X, on_host(y), scoring), float)}

    ax = open_axes(ax)
    for part, scores in curves.items():
        rounds, best = (
            np.arange(len(scores)) + first_round,
            int(np.argsort(-scores, stable=True)[0]),
        )
        name = " ".join(filter(None, [label and plain(label), part]))
        text = (
            f"{name}: " * bool(name) + f"{measure.sign * scores[best]:.4g} at round {rounds[best]}"
        )
        ax.plot(rounds, measure.sign * scores, marker="o", markevery=[best], label=text)
    ax.locator_params("x", integer=True)
    add_legend(ax)
    finish(ax, "round", measure.label)
    return ax


def _recorded(model: Any) -> tuple[Measure, int, dict[str, HostArray]]:
    """The measure, the round of the first score, and the scores."""
    attributes = {"training": "train_score_", "validation": "validation_score_"}
    curves = {part: np.asarray(getattr(model, name, ())) for part, name in attributes.items()}
    curves = {part: scores for part, scores in curves.items() if len(scores)}
    if not curves or not hasattr(model, "validation_score_"):
        raise ValueError(
            f"This {type(model).__name__} recorded no scores, which takes early_stopping=True. "
            "Pass X and y, and it will be scored on them."
        )
    scoring = getattr(model, "scoring", None) or default_scoring(model)
    measure = Measure("loss", -1) if scoring == "loss" else measure_of(scoring)
    # Gradient boosting scores its baseline too.
    return measure, 0 if hasattr(model, "train_score_") else 1, curves


def _staged_scores(opened: Opened, X: Any, y: Any, scoring: Any) -> Iterator[float]:
    model, scorer = opened.last, check_scoring(scoring=scoring)
    classes = model.classes_ if is_classifier(model) else None
    staged = model.staged_predict if classes is None else model.staged_predict_proba
    for response in map(on_host, staged(opened.transform(X))):
        response = response.reshape(len(response), -1)
        for transformer in reversed(opened.target_transformers):
            response = np.asarray(transformer.inverse_transform(response))
        yield scorer(echo(X, response, classes), X, y)
