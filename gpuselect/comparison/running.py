"""Scores that have to be earned: estimators on the same splits, or on one test set."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target, unique_labels

from gpuselect.backend import progress
from gpuselect.backend.inputs import count_rows, on_host
from gpuselect.backend.parameters import check_domains
from gpuselect.backend.types import HostArray
from gpuselect.comparison.names import measure_name
from gpuselect.comparison.stored import require_same_splits
from gpuselect.comparison.verdicts import Scores
from gpuselect.learner import is_batched
from gpuselect.model import Model
from gpuselect.resampling.record import SplitRecord
from gpuselect.resampling.resampler import class_codes
from gpuselect.search.dispatch import open_evaluation
from gpuselect.search.evaluation import OPTION_DOMAINS, Options
from gpuselect.search.scorers import SINGLE, default_scoring, is_multimetric, make_scorers
from gpuselect.search.task import Task, make_task

_FOLDS, _REPEATS = 5, 5
_ONE_SCORER = "compare takes one scorer."


@dataclass(frozen=True)
class Contest:
    """Estimators, and the terms on which all of them are scored."""

    estimators: Mapping[str, Any]
    scoring: Any
    cv: Any
    n_jobs: int | None
    device: str
    seed: int
    in_halves: bool

    def run(
        self, X: Any, y: Any, groups: Any = None, params: Mapping[str, Any] | None = None
    ) -> tuple[Scores, SplitRecord]:
        scoring, splitter = self._scoring(), self._splitter(y, groups)
        values: dict[str, HostArray] = {}
        records: dict[str, SplitRecord] = {}
        batches = list(self._batches())
        with progress.showing("Comparing", len(batches)):
            for names in batches:
                estimator = self.estimators[names[0]]
                job = estimator, X, y, splitter, make_scorers(estimator, scoring), params or {}
                task = make_task(*job, groups=groups, device=self.device, weigh_scores=True)
                values |= dict(zip(names, self._score(task, names), strict=True))
                records[names[0]] = record = task.split_record()
                require_same_splits(*next(iter(records.items())), names[0], record)
        table = np.stack([values[name] for name in self.estimators])
        return Scores(list(self.estimators), table, measure_name(scoring)), record

    def _score(self, task: Task, names: list[str]) -> HostArray:
        task.log_splits()
        settings = [_setting(self.estimators[name]) for name in names]
        with open_evaluation(
            task, settings, Options(self.n_jobs, "2*n_jobs", "raise")
        ) as evaluation:
            evaluation.run()
        evaluation.report_convergence()
        if evaluation.score_names() != [SINGLE]:
            raise ValueError(_ONE_SCORER)
        return evaluation.ledger.column(f"test_{SINGLE}")

    def _scoring(self) -> Any:
        domains = {"estimator": OPTION_DOMAINS["estimator"]}
        for estimator in self.estimators.values():
            check_domains("compare", {"estimator": estimator}, domains)
        if is_multimetric(self.scoring):
            raise ValueError(_ONE_SCORER)
        defaults = set(map(default_scoring, self.estimators.values()))
        if self.scoring is None and len(defaults) > 1:
            raise ValueError("These models are of different kinds, so pass a scoring for them all.")
        return defaults.pop() if self.scoring is None else self.scoring

    def _batches(self) -> list[list[str]]:
        """Learners of one class share their work, as a search's candidates do."""
        batches: dict[object, list[str]] = {}
        for name, estimator in self.estimators.items():
            key = (type(estimator), estimator.device) if is_batched(estimator) else name
            batches.setdefault(key, []).append(name)
        return list(batches.values())

    def _splitter(self, y: Any, groups: Any) -> Any:
        """One that gives the same splits each time that it is asked."""
        has_classes = all(map(is_classifier, self.estimators.values()))
        if self.cv is None:
            return self._default_splitter(has_classes and class_codes(y) is not None, groups)
        cv = copy(model_selection.check_cv(self.cv, on_host(y), classifier=has_classes))
        if hasattr(cv, "random_state") and not isinstance(cv.random_state, int | np.integer):
            cv.random_state = self.seed
        return cv

    def _default_splitter(self, stratify: bool, groups: Any) -> Any:
        n_folds = 2 if self.in_halves else _FOLDS
        if groups is not None:
            return _RepeatedGroupKFold(n_folds, self.seed)
        kind = (
            model_selection.RepeatedStratifiedKFold if stratify else model_selection.RepeatedKFold
        )
        return kind(n_splits=n_folds, n_repeats=_REPEATS, random_state=self.seed)


@dataclass
class _RepeatedGroupKFold:
    n_folds: int
    seed: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_folds * _REPEATS

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[HostArray, HostArray]]:
        generator = np.random.RandomState(self.seed)
        folds = model_selection.GroupKFold(self.n_folds, shuffle=True, random_state=generator)
        for _ in range(_REPEATS):
            yield from folds.split(np.arange(count_rows(X)), groups=groups)


def _setting(estimator: Any) -> dict[str, Any]:
    params = estimator.get_params(deep=False) if is_batched(estimator) else {}
    return {name: value for name, value in params.items() if name != "device"}


def mark_predictions(models: Mapping[str, Any], X: Any, y: Any) -> Scores:
    """Where each fitted classifier, or each array of predicted labels, is right."""
    if y is None:
        raise ValueError('test="mcnemar" needs y, the labels of the test set.')
    y = column_or_1d(on_host(y))
    marks = [_predicted_labels(name, model, X, y) == y for name, model in models.items()]
    return Scores(list(models), np.array(marks, np.int8), "accuracy")


def _predicted_labels(name: str, model: Any, X: Any, y: HostArray) -> HostArray:
    if hasattr(model, "predict"):
        if X is None or is_regressor(model):
            raise ValueError(f'test="mcnemar" needs {name!r} to be a classifier, and a test set X.')
        model = model.predict(X if isinstance(model, Model) else on_host(X))
    labels: HostArray = column_or_1d(on_host(model))
    if len(labels) != len(y) or len(y) == 0:
        raise ValueError(f"{name!r} has {len(labels)} predictions, and y has {len(y)} rows.")
    if type_of_target(labels) == "continuous":
        raise ValueError(
            f'test="mcnemar" needs class labels, and those of {name!r} are continuous.'
        )
    unique_labels(y, labels)  # for its error, where one has strings and the other numbers
    return labels
