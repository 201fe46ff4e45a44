"""scikit-learn's `cv_results_`, and the choice of the best candidate."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata

from gpuselect.backend.types import HostArray
from gpuselect.search.ledger import Ledger, summarise

ALL_SCORES_ARE_NAN = "Every candidate's mean score is NaN, so none can be chosen.\n"
UNDEFINED_SCORER = (
    "The scorer is undefined on some split. R2 needs two test rows and ROC AUC two "
    'classes; with leave-one-out, try scoring="neg_mean_squared_error" or "accuracy".'
)


def tabulate(
    ledger: Ledger, settings: Sequence[Mapping[str, Any]], names: Sequence[str], with_train: bool
) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for column in ("fit_time", "score_time"):
        results |= _summary(column, ledger.column(column))
    results |= _parameter_columns(settings) | {"params": list(settings)}
    for name in names:
        for part in ("test", "train") if with_train else ("test",):
            column, scores = f"{part}_{name}", ledger.column(f"{part}_{name}")
            results |= {f"split{i}_{column}": values for i, values in enumerate(scores.T)}
            results |= _summary(column, scores)
            means = results[f"mean_{column}"]
            if not np.isfinite(means).all():
                warnings.warn(
                    f"One or more of the {part} scores are non-finite: {means}", stacklevel=3
                )
            if part == "test":
                results[f"rank_{column}"] = _ranks(means)
    return results


def _summary(column: str, values: HostArray) -> dict[str, HostArray]:
    if values.strides[1] == 0:  # one value stands for all the splits
        values = values[:, :1]
    with np.errstate(invalid="ignore"):
        return {f"mean_{column}": values.mean(axis=1), f"std_{column}": values.std(axis=1)}


def _ranks(means: HostArray) -> HostArray:
    """1 for the best. Candidates without a score share the last rank."""
    ranks: HostArray = rankdata(-means, method="min", nan_policy="omit")
    return np.where(np.isnan(means), np.count_nonzero(~np.isnan(means)) + 1, ranks).astype(np.int32)


def _parameter_columns(settings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for params in settings for name in params):
        values = {i: params[name] for i, params in enumerate(settings) if name in params}
        are_numbers = all(
            isinstance(value, int | float | np.number | np.bool_) for value in values.values()
        )
        dtype = np.array(list(values.values())).dtype if are_numbers else object
        column = np.empty(len(settings), dtype)
        for i, value in values.items():
            column[i] = value
        columns[f"param_{name}"] = np.ma.array(column, mask=[name not in p for p in settings])
    return columns


def best_index(results: Mapping[str, Any], refit: Any, metric: str, ledger: Ledger) -> int:
    """The candidate with the best mean score, or the one that a callable `refit` picks."""
    if callable(refit):
        index = refit(results)
        if not isinstance(index, Integral):
            raise TypeError(f"refit must return an integer; got {index!r}.")
        if not 0 <= int(index) < len(results["params"]):
            raise IndexError(f"refit returned {index}, which is not the index of a candidate.")
        return int(index)
    if np.isnan(results[f"mean_test_{metric}"]).all():
        cause = summarise(ledger.score_errors + ledger.fit_errors) or UNDEFINED_SCORER
        raise ValueError(ALL_SCORES_ARE_NAN + cause)
    return int(results[f"rank_test_{metric}"].argmin())
