"""The metric: the default for a target, and its scorer."""

from typing import Any

import numpy as np
from sklearn import metrics

from gpuselect.backend.types import HostArray
from gpuselect.comparison.ranges import SHARES
from gpuselect.selection.target import Target

CUSTOM = "score"
"""The name of a metric that was given as a callable."""

_LEAST_ROWS_FOR_R2 = 50
_LEAST_ROWS_IN_EVERY_FOLD = 10
_OF_ONE_CLASS = {
    "average_precision": (metrics.average_precision_score, ("decision_function", "predict_proba")),
    "f1": (metrics.f1_score, "predict"),
    "jaccard": (metrics.jaccard_score, "predict"),
    "neg_brier_score": (metrics.brier_score_loss, "predict_proba"),
    "precision": (metrics.precision_score, "predict"),
    "recall": (metrics.recall_score, "predict"),
}
_FOR_MANY_CLASSES = {name: f"{name}_macro" for name in ("f1", "jaccard", "precision", "recall")}
_FOR_MANY_CLASSES["roc_auc"] = "roc_auc_ovr"
_FAVOUR_RARE_CLASSES = "balanced_accuracy", "f1", "recall", "jaccard", "matthews_corrcoef"
_OF_CLASSES = (
    *(*SHARES, "matthews", "top_k", "positive_likelihood", "neg_negative_likelihood"),
    *("neg_log_loss", "neg_brier", "d2_log_loss", "d2_brier"),
)
_OF_QUANTITIES = "r2", "explained", "neg_max", "neg_me", "neg_root", "d2_absolute"


def task_for(scoring: Any, task: str) -> str:
    """A scorer's name tells the task better than the target's values do."""
    for its_task, starts in ("classification", _OF_CLASSES), ("regression", _OF_QUANTITIES):
        if isinstance(scoring, str) and scoring.startswith(starts):
            if task not in ("auto", its_task):
                raise ValueError(f"The scorer {scoring!r} is for {its_task}, and not for {task}.")
            return its_task
    return task


def metric_name(scoring: Any, target: Target) -> str:
    if scoring is not None:
        return CUSTOM if callable(scoring) else str(scoring)
    if not target.has_classes:  # R2 means little on a fold of a few rows
        return "r2" if len(target.y) >= _LEAST_ROWS_FOR_R2 else "neg_root_mean_squared_error"
    if len(target.classes) == 2:
        return "roc_auc"
    return "balanced_accuracy" if target.is_imbalanced else "accuracy"


def wants_class_weights(scoring: Any, target: Target) -> bool:
    """Weights distort probabilities, so they are tried only for a metric that was asked for."""
    is_asked = isinstance(scoring, str) and scoring.startswith(_FAVOUR_RARE_CLASSES)
    return is_asked and target.is_imbalanced


def search_scoring(scoring: Any, target: Target) -> Any:
    """A name wherever one will do, since a search computes those for a whole batch."""
    if callable(scoring):
        return scoring
    if scoring in _FOR_MANY_CLASSES and len(target.classes) > 2:
        raise ValueError(
            f"The scorer {scoring!r} is for two classes, and there are {len(target.classes)}. "
            f"Use {_FOR_MANY_CLASSES[scoring]!r}."
        )
    may_lack = target.has_classes and target.counts.min() < _LEAST_ROWS_IN_EVERY_FOLD
    return scoring_for(metric_name(scoring, target), target.positive, bool(may_lack))


def scoring_for(metric: str, positive: Any, may_lack_classes: bool) -> Any:
    """scikit-learn's named scorers look for the label 1, and for every class in every test set."""
    if positive is None:
        return _OF_SOME_CLASSES.get(metric, metric) if may_lack_classes else metric
    if metric not in _OF_ONE_CLASS or positive == 1:
        return metric
    function, method = _OF_ONE_CLASS[metric]
    signed = {"greater_is_better": not metric.startswith("neg_")}
    return metrics.make_scorer(function, response_method=method, pos_label=positive, **signed)


def _neg_log_loss(model: Any, X: Any, y: HostArray) -> float:
    return -float(metrics.log_loss(y, model.predict_proba(X), labels=model.classes_))


def _neg_brier_score(model: Any, X: Any, y: HostArray) -> float:
    return -float(metrics.brier_score_loss(y, model.predict_proba(X), labels=model.classes_))


def _roc_auc_ovr(model: Any, X: Any, y: HostArray) -> float:
    chances = zip(model.classes_, model.predict_proba(X).T, strict=True)
    return float(np.mean([metrics.roc_auc_score(y == c, p) for c, p in chances if c in y]))


_OF_SOME_CLASSES = {
    "neg_brier_score": _neg_brier_score,
    "neg_log_loss": _neg_log_loss,
    "roc_auc_ovr": _roc_auc_ovr,
}
