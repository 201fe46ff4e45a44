"""A linear model's coefficients against its penalty."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from gpuselect.backend.inputs import count_rows, on_host
from gpuselect.backend.types import HostArray
from gpuselect.plots.candidates import penalty_name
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
from gpuselect.plots.models import open_model
from gpuselect.search.dispatch import open_evaluation
from gpuselect.search.evaluation import Options
from gpuselect.search.steps import dissect
from gpuselect.search.task import make_task
from gpuselect.tuned.shell import Tuned, as_grid

_AROUND = np.geomspace(1e-3, 1e3, 61)


class _Path(NamedTuple):
    estimator: Any
    parameter: str
    own: float
    """The penalty that the model has, or chose."""
    tried: HostArray | None


def plot_regularization_path(
    model: Any,
    X: Any,
    y: Any,
    *,
    penalties: Any = None,
    output: Any = None,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each coefficient of a linear model against the strength of its penalty.

    The path is fitted on all the rows, as one batch. A dotted line marks the model's own penalty,
    and the ten coefficients that are largest there are named.

    Parameters
    ----------
    model : ridge, lasso, elastic net or logistic regression, or a pipeline that ends in one
        A fitted search over one, or a fitted `LassoCV` or the like, gives its winner's path over
        the range of penalties that it tried.
    X, y : the data
    penalties : array-like, default=None
        Values of `alpha`, or of `C` for a logistic model that was given `C`. By default, the
        range that was searched, or else a thousandth to a thousand times the model's own.
    output : class or int, default=None
        Of more than two classes, or several targets, the one whose coefficients are drawn. By
        default, the length of each feature's coefficients over all of them.
    sample_weight : array-like, default=None
    ax : matplotlib.axes.Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    path = _read_path(model)
    grid = _grid(path, penalties)
    fitted = _fit(path, grid, X, y, sample_weight)
    coefs, label = _coefficients([open_model(one).last for one in fitted], output)
    names = _feature_names(fitted[0], coefs.shape[1])
    nearest = np.abs(np.log(grid / np.clip(path.own, grid[0], grid[-1]))).argmin()
    order = np.lexsort((-np.abs(coefs).max(axis=0), -np.abs(coefs[nearest])))

    from matplotlib.collections import LineCollection

    ax = open_axes(ax)
    ax.set_xscale("log")
    rest = [np.column_stack([grid, coefs[:, feature]]) for feature in order[N_COLOURS:]]
    ax.add_collection(LineCollection(rest, color=FAINT, linewidth=0.6, zorder=1))
    for feature in order[:N_COLOURS]:
        ax.plot(grid, coefs[:, feature], label=plain(names[feature], 24))
    name, notes = path.parameter.rpartition("__")[2], []
    if 0 < path.own < np.inf:
        ax.axvline(path.own, color=GREY, linestyle=":")
        notes.append(f"The dotted line is the model's {name}, {path.own:.3g}.")
    notes += [f"Of {len(order):,} features, the largest {N_COLOURS} are named."] * bool(rest)
    add_legend(ax, loc="center left", bbox_to_anchor=(1, 0.5))
    finish(ax, name, label, notes)
    return ax


def _read_path(model: Any) -> _Path:
    if isinstance((anatomy := dissect(model, {})).last, Tuned):
        inner = _of_tuned(open_model(model).last)
        if not anatomy.path:
            return inner
        whole = clone(model).set_params(**{anatomy.path: inner.estimator})
        return inner._replace(estimator=whole, parameter=f"{anatomy.path}__{inner.parameter}")
    results: Mapping[str, Any] = {}
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        if not hasattr(model, "best_params_"):
            raise ValueError("The search must be fitted, and have a winner.")
        best, results = clone(model.best_params_, safe=False), model.cv_results_
        model = clone(model.estimator).set_params(**best)
    anatomy = dissect(model, {})
    params = anatomy.last.get_params() if hasattr(anatomy.last, "get_params") else {}
    name = next((n for n in ("C", "alpha") if isinstance(params.get(n), Real)), None)
    if name is None or "fit_intercept" not in params:
        raise TypeError(
            f"Expected a linear model with one alpha or C; got {type(anatomy.last).__name__}."
        )
    parameter = f"{anatomy.path}__{name}".removeprefix("__")
    tried = results.get(f"param_{parameter}")
    return _Path(model, parameter, params[name], tried if tried is None else tried.compressed())


def _of_tuned(model: Any) -> _Path:
    if np.ndim(model.alpha_):
        raise ValueError("A path needs one penalty for all targets: set alpha_per_target=False.")
    name = penalty_name(model)
    tried, chosen = getattr(model, f"{name}s_", model.alphas), {name: getattr(model, f"{name}_")}
    chosen |= {"l1_ratio": model.l1_ratio_} if hasattr(model, "l1_ratio_") else {}
    learner = model._make_learner(chosen).set_params(**chosen)
    if hasattr(model, "mse_path_") and not hasattr(model, "l1_ratio_"):
        learner.set_params(l1_ratio=1.0)
    return _Path(learner, name, chosen[name], as_grid(tried).ravel())


def _grid(path: _Path, penalties: Any) -> HostArray:
    if penalties is not None:
        grid: HostArray = np.unique(as_grid(penalties))
        if len(grid) < 2 or not (np.isfinite(grid) & (grid > 0)).all():
            raise ValueError(f"penalties must be two or more numbers above 0; got {penalties}.")
        return grid
    tried = np.unique(as_grid([] if path.tried is None else path.tried))
    tried = tried[np.isfinite(tried) & (tried > 0)]
    if len(tried) > 1:
        return np.geomspace(tried[0], tried[-1], len(_AROUND))
    return _AROUND * (path.own if 0 < path.own < np.inf else 1)


def _fit(path: _Path, grid: HostArray, X: Any, y: Any, weights: Any) -> list[Any]:
    """A search with one split, which trains on every row and scores nothing."""
    rows = np.arange(count_rows(X))
    params = {} if weights is None else {_weights_name(path.estimator): weights}
    cv = [(rows, rows[:1])]
    task = make_task(
        path.estimator, X, y, cv, [], params, groups=None, device="auto", weigh_scores=False
    )
    settings = [{path.parameter: value} for value in grid.tolist()]
    options = Options(None, "2*n_jobs", "raise", return_estimator=True)
    with open_evaluation(task, settings, options) as evaluation:
        evaluation.run()
    evaluation.report_convergence()
    return [evaluation.ledger.estimators[0, index] for index in range(len(grid))]


def _weights_name(model: Any) -> str:
    """What the outermost `fit` calls the last step's weights."""
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{_weights_name(model[-1])}"
    return _weights_name(model.regressor) if hasattr(model, "regressor") else "sample_weight"


def _coefficients(models: list[Any], output: Any) -> tuple[HostArray, str]:
    """(penalties, features), and what they are."""
    coefs = np.stack([np.atleast_2d(on_host(model.coef_)) for model in models])
    n_outputs, kind = coefs.shape[1], "class" if is_classifier(models[0]) else "target"
    if output is None:
        if n_outputs == 1:
            return coefs[:, 0], "coefficient"
        return np.linalg.norm(coefs, axis=1), f"length of the {n_outputs} coefficients"
    known = models[0].classes_.tolist()[-n_outputs:] if kind == "class" else [*range(n_outputs)]
    if output not in known:
        raise ValueError(f"output must be one of {known}; got {output!r}.")
    return coefs[:, known.index(output)], f"coefficient for {kind} {output}"


def _feature_names(model: Any, n_features: int) -> Any:
    opened, names = open_model(model), None
    try:
        for steps in opened.earlier:
            names = steps.get_feature_names_out(names)
    except AttributeError:  # a step that cannot name its columns
        names = None
    numbered = [f"x{feature}" for feature in range(n_features)]
    return getattr(opened.last, "feature_names_in_", numbered) if names is None else names
