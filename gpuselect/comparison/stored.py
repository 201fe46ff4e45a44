"""Scores that fitted searches already hold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer

from gpuselect.backend.types import HostArray
from gpuselect.comparison.names import distinct, measure_name
from gpuselect.comparison.verdicts import Scores
from gpuselect.resampling.record import SplitRecord
from gpuselect.search.evaluation import describe
from gpuselect.search.scorers import SINGLE, default_scoring


class _Stored(NamedTuple):
    values: HostArray
    """(candidates, splits)"""
    winner: int
    scoring: Any

    @property
    def scorer(self) -> str:
        return repr(get_scorer(self.scoring))


def read_searches(searches: Mapping[str, Any], scoring: Any) -> tuple[Scores, SplitRecord]:
    """The candidates of a lone search, or the winner of each of several."""
    stored = {name: _read(name, search, scoring) for name, search in searches.items()}
    (first, search), one = next(iter(searches.items())), next(iter(stored.values()))
    record, measure = search.split_record_, measure_name(one.scoring)
    if len(searches) == 1:
        names = distinct([describe(_rounded(params)) for params in search.cv_results_["params"]])
        return Scores(names, one.values, measure), record
    for name, other in searches.items():
        require_same_splits(first, record, name, other.split_record_)
        if stored[name].scorer != one.scorer:
            raise ValueError(
                f"{first!r} was scored by {one.scoring!r} and {name!r} by "
                f"{stored[name].scoring!r}, so they cannot be compared."
            )
    winners = np.stack([each.values[each.winner] for each in stored.values()])
    n_tried = sum(len(each.values) for each in stored.values())
    return Scores(list(searches), winners, measure, n_tried), record


def _rounded(params: Mapping[str, Any]) -> dict[str, Any]:
    return {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in params.items()}


def require_same_splits(name: str, record: SplitRecord, other: str, others: SplitRecord) -> None:
    if not record.has_rows_of(others):
        raise ValueError(
            f"{name!r} and {other!r} were scored on different data: their rows, targets or weights "
            "differ, so their splits do too."
        )
    if not record.has_splits_of(others):
        raise ValueError(
            f"{name!r} and {other!r} were scored on different splits, so their scores do not pair "
            "up. Give them one splitter with an integer random_state."
        )


def _read(name: str, search: Any, wanted: Any) -> _Stored:
    if not hasattr(search, "split_record_"):
        raise ValueError(
            f"{name!r} is not one of gpuselect's fitted searches, which record their splits. "
            "Pass X and y, and compare will fit it."
        )
    results, scoring, key = search.cv_results_, search.scoring, SINGLE
    if search.multimetric_:
        known = [k.removeprefix("rank_test_") for k in results if k.startswith("rank_test_")]
        key = search.refit if wanted is None else wanted
        if key not in known:
            raise ValueError(f"{name!r} has several scores: pass one of {known} as scoring.")
        scoring = scoring[key] if isinstance(scoring, dict) else key
    scoring = default_scoring(search.estimator) if scoring is None else scoring
    if not search.multimetric_ and wanted not in (None, scoring):
        raise ValueError(
            f"{name!r} was scored by {scoring!r}, not {wanted!r}. Pass X and y to score it again."
        )
    values = np.stack([results[f"split{i}_test_{key}"] for i in range(search.n_splits_)], axis=1)
    has_chosen = not search.multimetric_ or key == search.refit
    winner = search.best_index_ if has_chosen else int(results[f"rank_test_{key}"].argmin())
    return _Stored(values, winner, scoring)
