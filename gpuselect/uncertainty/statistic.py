"""A metric of fixed predictions, as a function of how often each row is counted."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn import metrics

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.metrics.echo import ClassEcho, Echo
from gpuselect.metrics.resampled import Original
from gpuselect.uncertainty.predictions import batched_metric, read_outcome

# scikit-learn's functions that a batched metric equals, but for the sign of the "neg_" ones.
_SCORER_NAMES = {
    metrics.accuracy_score: "accuracy",
    metrics.average_precision_score: "average_precision",
    metrics.balanced_accuracy_score: "balanced_accuracy",
    metrics.brier_score_loss: "neg_brier_score",
    metrics.f1_score: "f1",
    metrics.jaccard_score: "jaccard",
    metrics.log_loss: "neg_log_loss",
    metrics.matthews_corrcoef: "matthews_corrcoef",
    metrics.mean_absolute_error: "neg_mean_absolute_error",
    metrics.mean_absolute_percentage_error: "neg_mean_absolute_percentage_error",
    metrics.mean_squared_error: "neg_mean_squared_error",
    metrics.precision_score: "precision",
    metrics.r2_score: "r2",
    metrics.recall_score: "recall",
    metrics.root_mean_squared_error: "neg_root_mean_squared_error",
}


def scorer_name(scoring: Any, predictions: HostArray) -> str | None:
    """The name of the batched metric that equals `scoring`, if there is one."""
    if isinstance(scoring, str):
        return scoring if batched_metric(scoring) else None
    if scoring is metrics.roc_auc_score and predictions.ndim == 1:
        return "roc_auc"
    return next((name for function, name in _SCORER_NAMES.items() if function is scoring), None)


class Statistic:
    def __init__(
        self,
        device: Device,
        scoring: Any,
        y: HostArray,
        predictions: HostArray,
        weights: HostArray | None,
    ) -> None:
        self._device, self._arrays, self._weights = device, (y, predictions), weights
        self._function, name = _as_function(scoring, y), scorer_name(scoring, predictions)
        outcome = None if name is None else read_outcome(device, name, y, predictions, weights)
        self._original = None if outcome is None else Original(outcome)
        self._metric = batched_metric(name)
        is_error = name is not None and name.startswith("neg_") and not isinstance(scoring, str)
        self._sign = -1.0 if is_error else 1.0
        self.errors: Counter[str] = Counter()
        """Of the resamples on which a function that is called for each one failed."""

    @property
    def is_batched(self) -> bool:
        return self._original is not None

    def estimate(self) -> float:
        n_rows = len(self._arrays[0])
        if not self.is_batched:
            return self._call(np.arange(n_rows))
        return float(self.of(self._device.full((1, n_rows), 1, self._device.xp.int32))[0])

    def of(self, counts: Array) -> HostArray:
        """For each row of `counts`, (resamples, rows). NaN where the metric is undefined."""
        if self._original is None or self._metric is None:
            return np.array([self._try(one) for one in self._device.to_host(counts)])
        with np.errstate(invalid="ignore", divide="ignore"):  # a resample may have no weight
            scores = self._metric.compute(self._original.resampled(counts))
        return self._sign * self._device.to_host(scores)

    def _try(self, counts: HostArray) -> float:
        try:
            return self._call(np.repeat(np.arange(len(counts)), counts))
        except (ValueError, ZeroDivisionError) as error:
            self.errors[f"{type(error).__name__}: {error}"] += 1
            return np.nan

    def _call(self, rows: HostArray) -> float:
        params = {} if self._weights is None else {"sample_weight": self._weights[rows]}
        value = self._function(*(array[rows] for array in self._arrays), **params)
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
            raise TypeError(f"scoring must return a number; it returned {value!r}.")
        return float(np.asarray(value).item())


def _as_function(scoring: Any, y: HostArray) -> Callable[..., Any]:
    """`scoring` as a function of the true targets and the predictions."""
    scorer = metrics.get_scorer(scoring) if isinstance(scoring, str) else scoring
    # Scorers have no public way to say what they ask of an estimator.
    if hasattr(scorer, "_response_method"):
        wants_labels = scorer._response_method == "predict"
        return partial(_score, scorer, Echo() if wants_labels else ClassEcho(np.unique(y)))
    try:
        signature(scorer).bind(y, y)
    except TypeError as error:
        raise ValueError(
            f"scoring must take y_true and y_pred, and {scoring!r} does not: {error}."
        ) from None
    except ValueError:  # a built-in function, whose signature is unknown
        pass
    function: Callable[..., Any] = scorer
    return function


def _score(scorer: Any, echo: Echo, y: HostArray, predictions: HostArray, **params: Any) -> Any:
    return scorer(echo, predictions, y, **params)
