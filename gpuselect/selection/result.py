"""The result of `select`: a fitted model, and the account of how it was chosen."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from html import escape
from math import isfinite
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags, _safe_indexing
from sklearn.utils.metaestimators import available_if

from gpuselect.backend.inputs import like_input, refuse_dask
from gpuselect.backend.types import HostArray
from gpuselect.comparison.table import Comparison, printable
from gpuselect.search.evaluation import describe
from gpuselect.selection.cells import Table
from gpuselect.selection.columns import Column
from gpuselect.selection.features import find_columns, own_columns, read_matrix
from gpuselect.selection.findings import Finding
from gpuselect.selection.refitting import HeldOut
from gpuselect.selection.scoring import CUSTOM, scoring_for
from gpuselect.selection.target import read_values
from gpuselect.uncertainty.intervals import Interval

_Method = Callable[..., Any]


def _winner_has(method: str) -> Callable[[_Method], _Method]:
    decorator: Callable[[_Method], _Method] = available_if(
        lambda self: hasattr(self.best_estimator_, method)
    )
    return decorator


@dataclass(repr=False, eq=False)
class Selection:
    """A chosen model, which predicts from raw rows. Print it for the report.

    Attributes
    ----------
    task_ : "classification" or "regression"
    target_ : str or None
        The target's name, if `y` named a column.
    classes_ : array or None
    positive_class_ : label or None
        Of two classes, the one labelled 1, or else the rarer. Metrics such as F1 are about it.
    columns_ : tuple of Column
        Every column but the target, in order, with `name`, `kind` and `is_used`.
    findings_ : tuple of Finding
        The gravest first, with `kind`, `message`, `columns`, `n_rows` and `is_warning`.
    metric_ : str
        The scorer's name, or "score" for a callable. Larger is better.
    estimate_ : float
        The score to expect on new rows, by nested cross-validation.
    interval_ : Interval
        Its 95% interval, with `low` and `high`.
    comparison_ : Comparison
        The best candidate of each family, and "baseline". Its best mean is flattered by the choice.
    best_name_ : str
        The winning family.
    best_params_ : dict
    best_estimator_ : estimator
        Fitted on all rows. It reads the coded matrix, so predict through the selection.
    cv_results_ : dict
        For each family's name, its search's `cv_results_`.
    held_out_ : HeldOut
        With `rows`, `y_true`, `y_pred` and `y_proba`.
    skipped_ : tuple of str
        The families that ran out of time or failed.
    n_rows_, n_splits_ : int
        The rows that had a target, and the splits that the families were scored on.
    """

    task_: str
    target_: str | None
    classes_: HostArray | None
    positive_class_: Any
    columns_: tuple[Column, ...]
    findings_: tuple[Finding, ...]
    metric_: str
    estimate_: float
    interval_: Interval
    comparison_: Comparison
    best_name_: str
    best_params_: dict[str, Any]
    best_estimator_: Any
    cv_results_: dict[str, dict[str, Any]]
    held_out_: HeldOut
    skipped_: tuple[str, ...]
    n_rows_: int
    n_splits_: int
    _has_names: bool
    _reads_table: bool
    _scorer = None
    """The user's callable, which is code and so is not saved."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scorer": None}

    def __sklearn_tags__(self) -> Tags:
        if self.classes_ is None:
            return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def predict(self, X: Any) -> Any:
        """The class or target of each row. A frame's columns are found by name."""
        return self._call("predict", X)

    @_winner_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        """The probability of each of `classes_`, for each row."""
        return self._call("predict_proba", X)

    @_winner_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        """The winner's score for each row and class. Two classes have one."""
        return self._call("decision_function", X)

    def score(self, X: Any, y: Any = None) -> float:
        """The metric on the rows that have a target. `y` may name a column, as in `select`."""
        refuse_dask("Selection.score", X, y)
        if self.metric_ == CUSTOM and self._scorer is None:
            raise ValueError("The scorer was a function, which is not saved. Call it yourself.")
        table, y = Table(X), self.target_ if y is None else y
        column = table.column(y, "y")[0]
        values, rows, _ = read_values(column, self.task_)
        if self.classes_ is not None and self.classes_.dtype.kind == "U":
            values = values.astype(str)
        scorer = get_scorer(self._scorer or scoring_for(self.metric_, self.positive_class_, True))
        return float(scorer(self.best_estimator_, _safe_indexing(self._read(table), rows), values))

    def _call(self, method: str, X: Any) -> Any:
        refuse_dask(f"Selection.{method}", X)
        table = Table(X)
        if table.n_rows == 0:
            find_columns(self.columns_, table, self._has_names)
            known = {"predict": self.held_out_.y_pred, "predict_proba": self.held_out_.y_proba}
            return np.asarray(known.get(method, []))[:0]
        return like_input(getattr(self.best_estimator_, method)(self._read(table)), X)

    def _read(self, table: Table) -> Any:
        read = own_columns if self._reads_table else read_matrix
        return read(self.columns_, table, self._has_names)

    def to_dict(self) -> dict[str, Any]:
        """The report, in values that JSON can hold."""
        report = {
            "task": self.task_,
            "target": self.target_,
            "classes": self.classes_,
            "n_rows": self.n_rows_,
            "n_splits": self.n_splits_,
            "findings": [asdict(finding) for finding in self.findings_],
            "metric": self.metric_,
            "estimate": self.estimate_,
            "interval": self.interval_,
            "best": self.best_name_,
            "best_params": self.best_params_,
            "comparison": [row._asdict() for row in self.comparison_.rows],
            "skipped": self.skipped_,
            "columns": [{"name": column.name, "kind": column.kind} for column in self.columns_],
        }
        return {name: _plain(value) for name, value in report.items()}

    def summary(self) -> list[str]:
        """The choice and its estimate, in two sentences."""
        settings = f" ({describe(self.best_params_)})" * bool(self.best_params_)
        low, high = self.interval_
        style = ".3f" if 0.01 <= max(abs(low), abs(high)) < 100 else ",.5g"
        return [
            f"Chose {self.best_name_}{settings}, fitted on {self.n_rows_:,} rows.",
            f"Expect {self.metric_} {self.estimate_:{style}} on new rows (95% interval "
            f"{low:{style}} to {high:{style}}), by nested cross-validation.",
        ]

    def _messages(self, are_warnings: bool) -> list[str]:
        messages = [f.message for f in self.findings_ if f.is_warning == are_warnings]
        return ["Warning: " * are_warnings + message for message in messages]

    def __repr__(self) -> str:
        above = self._messages(True), self.summary()
        parts = *above, repr(self.comparison_).splitlines(), self._messages(False)
        return "\n\n".join("\n".join(map(printable, lines)) for lines in parts if lines)

    def _repr_html_(self) -> str:
        def paragraphs(lines: list[str], tag: str = "span") -> str:
            return "".join(f"<p><{tag}>{escape(printable(line))}</{tag}></p>" for line in lines)

        above = paragraphs(self._messages(True), "strong") + paragraphs(self.summary())
        table, below = self.comparison_._repr_html_(), paragraphs(self._messages(False))
        return f'<div class="tex2jax_ignore mathjax_ignore">{above}{table}{below}</div>'


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else repr(value)
