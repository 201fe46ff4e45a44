"""Each family's search on the splits, and again inside them, within the time allowed."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from gpuselect.backend import progress
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.types import HostArray
from gpuselect.comparison.significance import corrected_error, corrected_t
from gpuselect.search.searches import GridSearchCV
from gpuselect.selection.families import BASELINE, Family
from gpuselect.selection.findings import Finding
from gpuselect.selection.splits import Pair

# A family that trails by this many standard errors would not be chosen on part of the rows either.
_HOPELESS = 5


class _OutOfTime(Exception):
    """The budget would end before this family's splits do."""


class Trial(NamedTuple):
    search: GridSearchCV
    outer: HostArray
    """(candidates, splits)"""
    inner: HostArray
    """The same, but each is the mean over the splits inside that split's training rows."""

    @property
    def best(self) -> HostArray:
        return np.asarray(self.outer[self.search.best_index_])


@dataclass
class Trials:
    """The terms that every family is tried on, and what came of it."""

    y: HostArray
    outer: Sequence[Pair]
    inner: Sequence[Sequence[Pair]]
    scoring: Any
    n_jobs: int | None
    device: str | Sequence[str]
    deadline: float | None
    finished: dict[str, Trial] = field(default_factory=dict)
    late: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def attempt(self, name: str, family: Family, X: Any) -> None:
        try:
            with progress.part(1, 2):
                search = self._search(family, X, self.outer)
                trial = Trial(search, _split_scores(search), np.empty(0))
                self.finished[name] = trial._replace(inner=self._inner_scores(family, X, trial))
            if n_lost := np.count_nonzero(~np.isfinite(trial.outer).all(axis=1)):
                self.failures.append(
                    f"{n_lost} of the {len(trial.outer)} settings of {name!r} could not be fitted "
                    "or scored on some split, and were not chosen from."
                )
        except _OutOfTime:
            self.late.append(name)
        except (ValueError, MemoryError) as error:
            if name == BASELINE or isinstance(error, NotSupportedError):
                raise
            self.failures.append(f"{name!r} could not be fitted: {' '.join(str(error).split())}")

    def findings(self) -> Iterator[Finding]:
        yield from (Finding("failure", message) for message in self.failures)
        if self.late:
            yield Finding("budget", f"The time budget left no room for {', '.join(self.late)}.")

    def estimate(self) -> tuple[float, float]:
        """The mean score of what each training set would choose, and the reach of its interval."""
        outer = np.concatenate([trial.outer for trial in self.finished.values()])
        inner = np.concatenate([trial.inner for trial in self.finished.values()])
        is_usable = np.isfinite(outer).all(axis=1, keepdims=True) & np.isfinite(inner)
        chosen = np.where(is_usable, inner, -np.inf).argmax(axis=0)
        scores = outer[chosen, np.arange(len(chosen))]
        error = corrected_error(scores[None], self._test_to_train)[0]
        return float(scores.mean()), float(stats.t.isf(0.025, len(scores) - 1) * error)

    @property
    def _test_to_train(self) -> float:
        return float(self.finished[BASELINE].search.split_record_.test_to_train)

    def _inner_scores(self, family: Family, X: Any, trial: Trial) -> HostArray:
        means, pairs = np.full_like(trial.outer, np.nan), [p for some in self.inner for p in some]
        if pairs and not self._is_hopeless(trial):
            scores = _split_scores(self._search(family, X, pairs))
            owners = np.repeat(np.arange(len(self.inner)), list(map(len, self.inner)))
            for number in np.unique(owners):
                means[:, number] = scores[:, owners == number].mean(axis=1)
        return means

    def _is_hopeless(self, trial: Trial) -> bool:
        leads = np.array([rival.best - trial.best for rival in self.finished.values()])
        return len(leads) > 0 and corrected_t(leads, self._test_to_train)[0].max() > _HOPELESS

    def _search(self, family: Family, X: Any, splits: Sequence[Pair]) -> GridSearchCV:
        deadline = self.deadline if len(self.finished) > 1 else None
        search = GridSearchCV(
            family.estimator,
            family.grid,
            scoring=self.scoring,
            cv=splits if deadline is None else _until(deadline, splits),
            refit=False,
            n_jobs=self.n_jobs,
            device=self.device,
        )
        # A grid's far ends are expected to fit badly, and their scores show it.
        with warnings.catch_warnings(action="ignore"):
            return search.fit(X, self.y)


def _split_scores(search: GridSearchCV) -> HostArray:
    results = search.cv_results_
    return np.stack([results[f"split{i}_test_score"] for i in range(search.n_splits_)], axis=1)


def _until(deadline: float, splits: Sequence[Pair]) -> Iterator[Pair]:
    """It gives up as soon as the pace shows that the splits will not all fit."""
    pace = 0.0
    for number, split in enumerate(splits):
        began = monotonic()
        if began + pace * (len(splits) - number) > deadline:
            raise _OutOfTime
        yield split
        pace = (monotonic() - began) * (number > 0)  # the first may have compiled kernels
