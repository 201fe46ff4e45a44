"""The values that a named metric can take. An interval ends there."""

from dataclasses import replace
from math import inf

from gpuselect.comparison.table import Comparison
from gpuselect.uncertainty.intervals import Interval

SHARES = "accuracy", "balanced", "roc_auc", "average", "f1", "precision", "recall", "jaccard"
_AT_MOST_ONE = "r2", "explained_variance", "matthews_corrcoef"


def within_range(metric: str, mean: float, interval: Interval) -> Interval:
    lowest = 0.0 if metric.startswith(SHARES) else -inf
    highest = 1.0 if metric.startswith(SHARES + _AT_MOST_ONE) else inf
    highest = 0.0 if metric.startswith("neg_") else highest
    if not lowest <= mean <= highest:  # a function of the user's that shares the name
        return interval
    return Interval(max(interval.low, lowest), min(interval.high, highest))


def measured_as(metric: str, comparison: Comparison) -> Comparison:
    rows = (r._replace(interval=within_range(metric, r.mean, r.interval)) for r in comparison.rows)
    return replace(comparison, measure=metric, rows=tuple(rows))
