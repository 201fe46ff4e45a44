"""Candidates and their scores, from whatever holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend.inputs import on_host
from gpuselect.backend.types import HostArray
from gpuselect.plots.levels import Levels, key_of, label_of
from gpuselect.plots.measures import Measure, measure_of
from gpuselect.search.scorers import SINGLE, default_scoring, is_multimetric
from gpuselect.selection.result import Selection
from gpuselect.tuned.logistic import LogisticRegressionCV
from gpuselect.tuned.shell import as_grid


@dataclass(frozen=True)
class Candidates:
    settings: Sequence[Mapping[str, Any]]
    test: HostArray
    """(candidates, splits), larger being better."""
    train: HostArray | None
    measure: Measure
    chosen: Mapping[str, Any] | None
    notes: tuple[str, ...] = ()

    @property
    def means(self) -> HostArray:
        """NaN for a candidate that failed."""
        is_sound = np.isfinite(self.test).all(axis=1, keepdims=True)
        means: HostArray = np.where(is_sound, self.test, np.nan).mean(axis=1)
        return means

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for params in self.settings for name in params))

    def levels(self, name: str) -> Levels:
        if name not in self.names:
            raise ValueError(f"{name!r} was not searched. The parameters are {self.names}.")
        return Levels(name, self.settings)

    def varied(self, *besides: str | None) -> list[str]:
        """The parameters that take several values, those with the most first."""
        counts = {name: len(self.levels(name)) for name in self.names if name not in besides}
        return sorted((name for name in counts if counts[name] > 1), key=lambda n: -counts[n])

    def holding(self, held: Mapping[str, Any] | None) -> Self:
        """Only the candidates with these values."""
        if not held:
            return self
        matches = [(levels := self.levels(n)).codes == levels.find(v) for n, v in held.items()]
        kept = np.flatnonzero(np.all(matches, axis=0))
        where = ", ".join(f"{name}={label_of(value)}" for name, value in held.items())
        if not len(kept):
            raise ValueError(f"No candidate has {where}.")
        return replace(self._only(kept), notes=(f"Held at {where}.",))

    def having(self, name: str) -> Self:
        """Only the candidates with this parameter: in a list of grids, some may lack it."""
        return self._only(np.flatnonzero(self.levels(name).codes >= 0))

    def _only(self, kept: HostArray) -> Self:
        train = None if self.train is None else self.train[kept]
        settings = [self.settings[i] for i in kept]
        return replace(self, settings=settings, test=self.test[kept], train=train)

    def best_in(self, cells: HostArray, n_cells: int) -> HostArray:
        """The best candidate of each cell, or -1 if it has none. Cell -1 is no cell."""
        order = np.argsort(-self.means, kind="stable")  # failures sort last
        occupied, first = np.unique(cells[order], return_index=True)
        best = np.full(n_cells + 1, -1)
        best[occupied] = order[first]
        return best[:-1]

    def chosen_index(self) -> int | None:
        """None if nothing was chosen, or the choice is not among these candidates."""
        keys = [{name: key_of(value) for name, value in one.items()} for one in self.settings]
        wanted = {name: key_of(value) for name, value in (self.chosen or {}).items()}
        return keys.index(wanted) if self.chosen is not None and wanted in keys else None


def read_candidates(source: Any, scoring: Any) -> Candidates:
    """`source` is a fitted search or its `cv_results_`, a selection, or a self-tuning model."""
    if isinstance(source, Selection):
        if scoring not in (None, source.metric_):
            raise ValueError(f"The selection was scored by {source.metric_!r}, not {scoring!r}.")
        source, scoring = source.cv_results_[source.best_name_], source.metric_
    if isinstance(source, Mapping):
        return _of_results(source, scoring)
    if not hasattr(source, "fit"):
        raise TypeError(f"Expected a fitted search; got {type(source).__name__}.")
    while isinstance(source, Pipeline):
        source = source[-1]
    check_is_fitted(source)
    if isinstance(getattr(source, "cv_results_", None), dict):
        return _of_search(source, scoring)
    if scoring is not None:
        raise ValueError("scoring picks one of a search's scores, and this is not a search.")
    if isinstance(source, LogisticRegressionCV):
        return _of_logistic_path(source)
    if hasattr(source, "mse_path_"):
        return _of_lasso_path(source)
    raise TypeError(
        f"{type(source).__name__} keeps no scores of its candidates on each split. "
        "Pass a fitted GridSearchCV or RandomizedSearchCV."
    )


def read_curve(scores: Any, name: str | None, values: Any, scoring: Any) -> Candidates:
    """`scores` is the result of `validation_curve`."""
    if name is None or values is None:
        raise ValueError("The result of validation_curve needs param_name and param_range too.")
    train, test = (np.asarray(on_host(part), np.float64) for part in scores)
    settings = [{name: value} for value in on_host(values)]
    if test.ndim != 2 or len(test) != len(settings):
        raise ValueError(f"There are {len(settings)} values, and scores of shape {test.shape}.")
    return Candidates(settings, test, train, measure_of(scoring), None)


def _of_search(search: Any, wanted: Any) -> Candidates:
    results, scoring = search.cv_results_, search.scoring
    if search.multimetric_:
        key = _score_key(results, wanted or (isinstance(search.refit, str) and search.refit))
        scoring = scoring[key] if isinstance(scoring, dict) else key
        measure = measure_of(scoring if is_multimetric(search.scoring) else None, key)
    else:
        key, scoring = SINGLE, default_scoring(search.estimator) if scoring is None else scoring
        if wanted not in (None, scoring):
            raise ValueError(f"The search was scored by {scoring!r}, not {wanted!r}.")
        measure = measure_of(scoring)
    return _tabled(results, key, measure, getattr(search, "best_params_", None))


def _of_results(results: Mapping[str, Any], scoring: Any) -> Candidates:
    """A lone score's column does not say what it measures, so `scoring` may."""
    if "params" not in results:
        raise ValueError("Expected the cv_results_ of one search, and this dict has no 'params'.")
    key = SINGLE if f"rank_test_{SINGLE}" in results else _score_key(results, scoring)
    best = results["params"][np.argmin(results[f"rank_test_{key}"])]
    return _tabled(results, key, measure_of(scoring or key), best)


def _score_key(results: Mapping[str, Any], wanted: Any) -> str:
    known = [key.removeprefix("rank_test_") for key in results if key.startswith("rank_test_")]
    if wanted and wanted not in known:
        raise ValueError(f"scoring must be one of the search's scores, {known}; got {wanted!r}.")
    return wanted or known[0]


def _tabled(results: Mapping[str, Any], key: str, measure: Measure, chosen: Any) -> Candidates:
    def on_splits(part: str) -> HostArray:
        names = takewhile(results.__contains__, (f"split{i}_{part}_{key}" for i in count()))
        return np.stack([results[name] for name in names], axis=1)

    train = on_splits("train") if f"mean_train_{key}" in results else None
    return Candidates(results["params"], on_splits("test"), train, measure, chosen)


def _of_lasso_path(model: Any) -> Candidates:
    ratios = as_grid(getattr(model, "l1_ratio", 1))
    alphas = np.broadcast_to(model.alphas_, (len(ratios), model.alphas_.shape[-1]))
    settings = [
        {"alpha": alpha, "l1_ratio": ratio}
        for ratio, path in zip(ratios, alphas, strict=True)
        for alpha in path
    ]
    chosen = {"alpha": float(model.alpha_), "l1_ratio": float(getattr(model, "l1_ratio_", 1))}
    scores = -model.mse_path_.reshape(len(settings), -1)
    return Candidates(settings, scores, None, measure_of("neg_mean_squared_error"), chosen)


def _of_logistic_path(model: Any) -> Candidates:
    name = penalty_name(model)
    tried = getattr(model, f"{name}s_")
    settings = [{name: value, "l1_ratio": ratio} for ratio in model.l1_ratios_ for value in tried]
    chosen = {name: getattr(model, f"{name}_"), "l1_ratio": model.l1_ratio_}
    scores = model.scores_.reshape(-1, len(settings)).T
    return Candidates(settings, scores, None, measure_of(model._scoring()), chosen)


def penalty_name(tuned: Any) -> str:
    """The name by which a self-tuning model was given its penalties."""
    return "alpha" if isinstance(getattr(tuned, "Cs", ""), str) else "C"
