"""The scorers that partitions can serve: those that read only a model's outputs."""

from typing import Any, NamedTuple

from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from gpuselect.backend.errors import NotSupportedError
from gpuselect.metrics import Metric, find_metric

_METHODS = "predict", "predict_proba", "decision_function"


class Measure(NamedTuple):
    scorer: Any
    """scikit-learn's, for when there is no batched metric, or it does not apply."""
    metric: Metric | None
    method: str
    """Of the model, whose outputs it scores."""
    is_weighted: bool


def measure_of(model: Any, scoring: Any, is_weighted: bool) -> Measure:
    """`scoring` is a scorer's name, or comes from `make_scorer`."""
    scorer = get_scorer(scoring)
    wanted = getattr(scorer, "_response_method", ())
    methods = [m for m in ([wanted] if isinstance(wanted, str) else wanted) if m in _METHODS]
    if not methods:
        raise NotSupportedError(
            f"The scorer {getattr(scorer, '__name__', scorer)} would need the rows of X, which "
            "stay in their Dask partitions. Use a scorer's name, or make_scorer."
        )
    method = next((method for method in methods if hasattr(model, method)), None)
    if method is None:
        raise AttributeError(f"{scoring} needs {methods[-1]}, and {type(model).__name__} has none.")
    metric = find_metric(scoring, is_classifier(model)) if isinstance(scoring, str) else None
    return Measure(scorer, metric, method, is_weighted)
