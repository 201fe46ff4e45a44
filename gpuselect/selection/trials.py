"""Each family's search on the splits, and again inside them, within the time allowed."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.comparison.significance import corrected_error
from gpuselect.search.searches import GridSearchCV
from gpuselect.selection.families import Family
from gpuselect.selection.splits import Pair


class OutOfTime(Exception):
    """The budget would end before this family's splits do."""


class Trial(NamedTuple):
    search: GridSearchCV
    outer: HostArray
    """(candidates, splits)"""
    inner: HostArray
    """The same, but each is the mean over the splits inside that split's training rows."""


@dataclass(frozen=True)
class Terms:
    """What every family is tried on."""

    y: HostArray
    outer: Sequence[Pair]
    inner: Sequence[Sequence[Pair]]
    scoring: Any
    n_jobs: int | None
    device: str

    def attempt(self, family: Family, X: Any, deadline: float | None) -> Trial:
        inner = [pair for pairs in self.inner for pair in pairs]
        clock = _Clock(deadline, len(self.outer) + len(inner))
        search = self.search(family, X, clock.watch(self.outer))
        outer = split_scores(search)
        scores = split_scores(self.search(family, X, clock.watch(inner))) if inner else outer
        ends = pairwise(accumulate(map(len, self.inner), initial=0))
        means = [scores[:, a:b].sum(axis=1) / max(b - a, 1) for a, b in ends]
        return Trial(search, outer, np.stack(means, axis=1))

    def search(self, family: Family, X: Any, splits: Any) -> GridSearchCV:
        search = GridSearchCV(
            family.estimator,
            family.grid,
            scoring=self.scoring,
            cv=splits,
            refit=False,
            n_jobs=self.n_jobs,
            device=self.device,
        )
        # A grid's far ends are expected to fit badly, and their scores show it.
        with warnings.catch_warnings(action="ignore"):
            return search.fit(X, self.y)


def split_scores(search: GridSearchCV) -> HostArray:
    results = search.cv_results_
    return np.stack([results[f"split{i}_test_score"] for i in range(search.n_splits_)], axis=1)


class _Clock:
    def __init__(self, deadline: float | None, n_splits: int) -> None:
        self._deadline = deadline

    def watch(self, splits: Sequence[Pair]) -> Any:
        return splits if self._deadline is None else self._until(self._deadline, splits)

    def _until(self, deadline: float, splits: Sequence[Pair]) -> Iterator[Pair]:
        for split in splits:
            if monotonic() > deadline:
                raise OutOfTime
            yield split


def nested_scores(trials: Sequence[Trial]) -> HostArray:
    """On each split, the score of the candidate that its training rows alone would choose."""
    outer, inner = (np.concatenate(part) for part in zip(*(t[1:] for t in trials), strict=True))
    is_usable = np.isfinite(outer).all(axis=1, keepdims=True) & np.isfinite(inner)
    chosen = np.where(is_usable, inner, -np.inf).argmax(axis=0)
    scores: HostArray = outer[chosen, np.arange(outer.shape[1])]
    return scores


def standard_error(scores: HostArray, test_to_train: float) -> float:
    return float(corrected_error(scores[None], test_to_train)[0])
