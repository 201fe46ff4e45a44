"""From each model's scores to the rows of the table."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from gpuselect.backend.types import HostArray
from gpuselect.comparison import significance
from gpuselect.comparison.ranges import measured_as
from gpuselect.comparison.significance import Tested
from gpuselect.comparison.table import Comparison, Omnibus, Row
from gpuselect.resampling.record import SplitRecord
from gpuselect.uncertainty.intervals import Interval

SPLIT_TESTS = {
    "corrected_t": "Corrected resampled t-test",
    "5x2cv_t": "5x2cv paired t-test",
    "5x2cv_f": "5x2cv combined F-test",
}
# A batch and a loop may score the same model differently in the last digits.
_ROUNDING = 1e-12


class Scores(NamedTuple):
    names: list[str]
    values: HostArray
    """(models, splits or test rows or data sets)"""
    measure: str
    n_tried: int | None = None
    """The candidates that these models won against, themselves included."""


class _Evidence(NamedTuple):
    """For each model, against the best."""

    statistic: HostArray
    unadjusted: HostArray
    adjusted: HostArray


def on_splits(scores: Scores, record: SplitRecord, test: str, alpha: float) -> Comparison:
    n_splits = scores.values.shape[1]
    if n_splits < 2:
        raise ValueError(
            f'test="{test}" needs at least two splits. For one test set, use test="mcnemar", or '
            "bootstrap_metric with a baseline."
        )
    if test != "corrected_t" and not record.is_five_by_two:
        raise ValueError(
            f'test="{test}" needs five different halvings of the rows, each used both ways: '
            "cv=RepeatedKFold(n_splits=2, n_repeats=5), or its stratified form."
        )
    ratio = record.test_to_train
    tests: dict[str, Callable[[HostArray], Tested]] = {
        "corrected_t": partial(significance.corrected_t, test_to_train=ratio),
        "5x2cv_t": significance.five_by_two_t,
        "5x2cv_f": significance.five_by_two_f,
    }
    scores = _sorted(scores, -scores.values.mean(axis=1))
    evidence, adjustment = _test_pairs(scores, tests[test])
    if test == "5x2cv_t":  # it reads the first split alone, which may favour the other model
        evidence.adjusted[evidence.statistic > 0] = 1.0
    means = scores.values.mean(axis=1)
    reach = stats.t.isf(alpha / 2, n_splits - 1) * significance.corrected_error(
        scores.values, ratio
    )
    rows = _rows(scores.names, means, np.stack([means - reach, means + reach], 1), evidence, alpha)
    return _table(scores, rows, alpha, f"{SPLIT_TESTS[test]} on {n_splits} splits, {adjustment}.")


def on_test_rows(scores: Scores, alpha: float) -> Comparison:
    """`scores` are 1 where a model is right and 0 where it is wrong."""
    scores, n_rows = _sorted(scores, -scores.values.sum(axis=1)), scores.values.shape[1]
    evidence, adjustment = _test_pairs(scores, significance.mcnemar)
    hits = scores.values.sum(axis=1).tolist()
    bounds = np.array([stats.binomtest(k, n_rows).proportion_ci(1 - alpha, "wilson") for k in hits])
    rows = _rows(scores.names, scores.values.mean(axis=1), bounds, evidence, alpha)
    return _table(scores, rows, alpha, f"McNemar's exact test on {n_rows} rows, {adjustment}.")


def on_data_sets(scores: Scores, alpha: float) -> Comparison:
    n_models, n_sets = scores.values.shape
    if n_sets < 2:
        raise ValueError(f'test="friedman" needs at least two data sets; got {n_sets}.')
    scores = _sorted(scores, stats.rankdata(-scores.values, axis=0).mean(axis=1))
    ranks, unit = stats.rankdata(-scores.values, axis=0), significance.rank_error(n_models, n_sets)
    means, spread = ranks.mean(axis=1), stats.studentized_range(n_models, np.inf)
    omnibus = Omnibus(*significance.friedman(ranks), float(unit * spread.isf(alpha)))
    gaps = (means - means[0]) / unit
    # Nemenyi's test counts only once Friedman's has found a difference.
    adjusted = np.maximum(spread.sf(gaps), omnibus.p_value)
    evidence = _Evidence(gaps, 2 * stats.norm.sf(gaps / np.sqrt(2)), adjusted)
    bounds = means[:, None] + np.array([-0.5, 0.5]) * omnibus.critical_difference
    description = (
        f"Friedman's test on {n_sets} data sets: chi-squared {omnibus.statistic:.2f}, "
        f"p = {omnibus.p_value:.2g}. Rank 1 is the best {scores.measure}.\n"
        f"Nemenyi's test over all pairs: critical difference {omnibus.critical_difference:.2f}."
    )
    rows = _rows(scores.names, means, bounds, evidence, alpha)
    return _table(scores._replace(measure="rank"), rows, alpha, description, omnibus)


def _sorted(scores: Scores, keys: HostArray) -> Scores:
    order = np.argsort(keys, kind="stable")
    return scores._replace(names=[scores.names[i] for i in order], values=scores.values[order])


def _test_pairs(scores: Scores, test: Callable[[HostArray], Tested]) -> tuple[_Evidence, str]:
    """The best was picked after looking, so any pair might have been the one to be reported."""
    values, n_models = scores.values, len(scores.names)

    def against(model: int) -> Tested:
        differences = values[model + 1 :] - values[model]
        differences[np.abs(differences) <= _ROUNDING * np.abs(values[model]).max()] = 0
        return test(differences)

    statistic, unadjusted = against(0)
    p_values = np.concatenate([unadjusted, *(against(i)[1] for i in range(1, n_models - 1))])
    # Any of a search's candidates might have won it, and then been set against each other search.
    n_tried = scores.n_tried or n_models
    adjusted = significance.holm(p_values, n_tried * (n_models - 1) / 2)[: n_models - 1]
    evidence = _Evidence(*(np.append(np.nan, part) for part in (statistic, unadjusted, adjusted)))
    pairs = "1 pair" if len(p_values) == 1 else f"{len(p_values):,} pairs"
    picks = f" and for picking from {n_tried:,} candidates" * (n_tried > n_models)
    return evidence, f"adjusted by Holm's method for {pairs}{picks}"


def _rows(
    names: list[str], means: HostArray, bounds: HostArray, evidence: _Evidence, alpha: float
) -> tuple[Row, ...]:
    is_worse = (evidence.adjusted <= alpha) & (means != means[0])
    is_worse[0] = False
    verdicts = ["worse than the best" if worse else "not shown to be worse" for worse in is_worse]
    verdicts[0] = "best, and beats the rest" if is_worse[1:].all() else "best, but not clearly"
    tested = np.stack(evidence, axis=1)
    tested[0] = np.nan
    return tuple(
        Row(
            names[i],
            float(means[i]),
            Interval(*bounds[i].tolist()),
            float(means[i] - means[0]),
            float(statistic),
            float(unadjusted),
            float(adjusted),
            bool(is_worse[i]),
            verdicts[i],
        )
        for i, (statistic, unadjusted, adjusted) in enumerate(tested)
    )


def _table(
    scores: Scores,
    rows: tuple[Row, ...],
    alpha: float,
    description: str,
    omnibus: Omnibus | None = None,
) -> Comparison:
    by_name = dict(zip(scores.names, scores.values, strict=True))
    table = Comparison(rows, by_name, scores.measure, alpha, description, omnibus)
    return measured_as(scores.measure, table)
