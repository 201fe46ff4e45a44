"""The winner fitted on all rows, and its predictions of rows that it did not see."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from gpuselect.backend.types import HostArray
from gpuselect.search.validation import cross_validate
from gpuselect.selection.splits import Pair
from gpuselect.selection.target import Target
from gpuselect.selection.trials import Trials

_ENOUGH_ROWS = 20_000


class HeldOut(NamedTuple):
    """The winner's predictions of rows that it was not fitted on."""

    rows: HostArray
    """Their places in the table."""
    y_true: HostArray
    y_pred: HostArray
    y_proba: HostArray | None
    """A column for each of `classes_`. None if the winner gives no probabilities."""


def refit(winner: Any, X: Any, target: Target, trials: Trials) -> tuple[Any, HeldOut]:
    """All rows are one more split to train on, so that the fits run side by side."""
    splits = list(_each_row_once(trials.outer, len(target.y)))
    with warnings.catch_warnings(action="ignore"):
        final, *models = cross_validate(
            winner,
            X,
            target.y,
            cv=[(np.arange(len(target.y)), splits[0][1]), *splits],
            scoring=trials.scoring,
            return_estimator=True,
            n_jobs=trials.n_jobs,
            device=trials.device,  # type: ignore[arg-type]
            error_score="raise",
        )["estimator"]
    tests = [test for _, test in splits]
    tested = [(model, _safe_indexing(X, test)) for model, test in zip(models, tests, strict=True)]
    rows, order = np.unique(np.concatenate(tests), return_index=True)
    y_pred, y_proba = np.concatenate([model.predict(part) for model, part in tested])[order], None
    if target.has_classes and hasattr(final, "predict_proba"):
        y_proba = np.concatenate([_probabilities(*pair, target.classes) for pair in tested])[order]
    return final, HeldOut(target.rows[rows], target.y[rows], y_pred, y_proba)


def _each_row_once(splits: Sequence[Pair], n_rows: int) -> Iterator[Pair]:
    """The first splits, until they come round to the same rows or enough have been tested."""
    is_tested = np.zeros(n_rows, bool)
    for train, test in splits:
        if is_tested[test].mean() > 0.5 or is_tested.sum() >= _ENOUGH_ROWS:
            return
        is_tested[test] = True
        yield train, test


def _probabilities(model: Any, X: Any, classes: HostArray) -> HostArray:
    """A class that the training rows lacked has none."""
    known = model.predict_proba(X)
    probabilities = np.zeros((len(known), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = known
    return probabilities
