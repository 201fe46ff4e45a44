"""scikit-learn's common scorers, for a whole batch of models at once and on their device."""

from gpuselect.metrics.classification import CLASSIFICATION_METRICS
from gpuselect.metrics.outcome import Metric, Outcome, Truth
from gpuselect.metrics.ranking import RANKING_METRICS
from gpuselect.metrics.regression import REGRESSION_METRICS

__all__ = ["Metric", "Outcome", "Truth", "find_metric"]


def find_metric(scorer_name: str | None, is_classifier: bool) -> Metric | None:
    table = CLASSIFICATION_METRICS | RANKING_METRICS if is_classifier else REGRESSION_METRICS
    return table.get(scorer_name or "")
