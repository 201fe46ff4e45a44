"""The splits that every family is scored on, and those inside each training set."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from gpuselect.backend.types import HostArray
from gpuselect.resampling.splits import check_splits
from gpuselect.selection.effort import Effort
from gpuselect.selection.findings import Finding
from gpuselect.selection.problem import Problem

Pair = tuple[HostArray, HostArray]
"""Training rows and test rows."""

_UNDEFINED = "The metric is undefined there: ROC AUC needs both classes, and R2 two rows."
_FOLDS = 5
# A choice made on less of a training set than this would be mostly luck.
_LEAST_INNER_SHARE = 0.08


class Splitter:
    def __init__(self, problem: Problem, effort: Effort, scorer: Any, seed: int) -> None:
        self._problem, self._effort, self._random = problem, effort, np.random.default_rng(seed)
        self._scorer, self._cause = scorer, ""
        self.findings: list[Finding] = []
        self._units = problem.origins if problem.groups is None else problem.groups
        target = problem.target
        # The rarest class is 0, so that a group is dealt out by the rarest class that it holds.
        rarity = np.argsort(np.argsort(target.counts, kind="stable"))
        self._strata = rarity[target.codes] * target.has_classes
        self._needs_each_class = target.has_classes and len(target.classes) == 2

    def nested(self, cv: Any) -> tuple[list[Pair], list[list[Pair]]]:
        """The splits, and for each of them those of its training rows."""
        outer = self._outer(cv)
        return outer, [self._inner(outer, number) for number in range(len(outer))]

    def _outer(self, cv: Any) -> list[Pair]:
        rows = np.arange(len(self._units))
        if cv is None:
            pairs = self._thinned(islice(self._repeated(rows), self._effort.n_splits))
        elif isinstance(cv, Integral):
            pairs = self._folds(rows, int(cv), is_exact=True)
        else:
            pairs = self._given(cv)
        wanted = list(pairs)
        usable = list(self._usable(wanted))
        count = f"{len(wanted) - len(usable)} of the {len(wanted)} splits"
        if len(usable) < 2:
            raise ValueError(f"No model can be scored on {count}. {self._cause}")
        if len(usable) < len(wanted):
            self.findings.append(Finding("splits", f"Did not use {count}. {self._cause}"))
        return usable

    def _inner(self, outer: Sequence[Pair], number: int) -> list[Pair]:
        """Splits of one training set: the other splits cut down to it, or else its own folds."""
        rows, wanted = outer[number][0], self._effort.n_inner
        is_inside = np.zeros(len(self._units), bool)
        is_inside[rows] = True
        others = [outer[number - back] for back in range(1, min(len(outer), 2 * _FOLDS))]
        cut = ((train[is_inside[train]], test[is_inside[test]]) for train, test in others)
        least = max(_LEAST_INNER_SHARE * len(rows), 2)
        large = (pair for pair in cut if min(map(len, pair)) >= least)
        pairs = list(islice(self._usable(large), wanted))
        if pairs or len(np.unique(self._units[rows])) < 2:
            return pairs
        return list(islice(self._usable(self._folds(rows, _FOLDS)), wanted))

    def _repeated(self, rows: HostArray) -> Iterator[Pair]:
        while True:
            yield from self._folds(rows, _FOLDS)

    def _folds(self, rows: HostArray, n_folds: int, is_exact: bool = False) -> Iterator[Pair]:
        """Whole units, dealt out class by class. There are fewer folds where units are few."""
        units, unit_of_row = np.unique(self._units[rows], return_inverse=True)
        strata = np.full(len(units), len(self._units))
        np.minimum.at(strata, unit_of_row, self._strata[rows])
        if len(units) < (n_folds if is_exact else 2):
            noun = "distinct rows" if self._problem.groups is None else "groups"
            raise ValueError(f"{len(units)} {noun} are too few for {n_folds} folds.")
        if not is_exact:
            n_rarest = np.count_nonzero(strata == 0) if self._needs_each_class else n_folds
            n_folds = max(min(n_folds, len(units), len(rows) // 2, int(n_rarest)), 2)
        fold_of_unit = np.empty(len(units), np.intp)
        order = np.lexsort((self._random.permutation(len(units)), strata))
        fold_of_unit[order] = np.arange(len(units)) % n_folds
        folds = fold_of_unit[unit_of_row]
        return ((rows[folds != fold], rows[folds == fold]) for fold in range(n_folds))

    def _thinned(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Training sets lose rows at random, and keep some of every class."""
        most = self._effort.most_rows
        for train, test in pairs:
            if most is not None and len(train) > most:
                train = self._random.permutation(train)
                first_of_class = np.unique(self._strata[train], return_index=True)[1]
                train = np.union1d(train[:most], train[first_of_class])
            yield train, test

    def _given(self, cv: Any) -> Iterator[Pair]:
        """A splitter sees the rows that have a target. A list numbers those of the whole table."""
        problem, groups = self._problem, self._problem.groups
        if hasattr(cv, "split"):
            with warnings.catch_warnings(action="ignore"):  # that groups go unread: see below
                given = list(cv.split(problem.X, problem.target.y, groups))
            pairs = [(split.train, split.test) for split in check_splits(given, len(self._units))]
        else:
            places = np.full(problem.table.n_rows, -1)
            places[problem.target.rows] = np.arange(len(self._units))
            moved = ((places[s.train], places[s.test]) for s in check_splits(cv, len(places)))
            pairs = [(train[train >= 0], test[test >= 0]) for train, test in moved]
        if groups is not None and any(np.isin(groups[a], groups[b]).any() for a, b in pairs):
            raise ValueError(
                "cv puts rows of one group on both sides of a split. Use a splitter that reads "
                "groups, such as GroupKFold, or a number of folds."
            )
        if len(pairs) == 1:  # an interval and a test need several scores
            return ((pairs[0][0], part) for _, part in self._folds(pairs[0][1], _FOLDS))
        return iter(pairs)

    def _usable(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Those that can be scored, without the training rows that are copies of test rows."""
        origins, target = self._problem.origins, self._problem.target
        for train, test in pairs:
            train = train[~np.isin(origins[train], origins[test])]
            cause = self._fault(train, test)
            if cause and target.has_classes:  # some scorers refuse a class that training lacked
                test = test[np.isin(target.codes[test], target.codes[train])]
                cause = self._fault(train, test) if len(test) else cause
            if cause:
                self._cause = cause
            else:
                yield train, test

    def _fault(self, train: HostArray, test: HostArray) -> str | None:
        X, target = self._problem.X, self._problem.target
        if not len(train) or (target.has_classes and np.ptp(target.codes[train]) == 0):
            return "Their training rows have fewer than two values of the target."
        baseline = DummyClassifier() if target.has_classes else DummyRegressor()
        baseline.fit(np.empty((len(train), 1)), target.y[train])
        try:
            with warnings.catch_warnings(action="ignore"):
                score = self._scorer(baseline, X[test], target.y[test])
        except ValueError as error:
            return f"The scorer fails there: {error}"
        return None if np.isfinite(score) else _UNDEFINED
