"""Predictions for held-out rows, gathered from the batches on their device."""

import warnings
from collections.abc import Iterator

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.learner import likeliest
from gpuselect.resampling.splits import Split
from gpuselect.search.batched import BatchedEvaluation


def as_partition(splits: Iterator[Split], n_rows: int) -> Iterator[tuple[HostArray, HostArray]]:
    times_tested = np.zeros(n_rows, np.int64)
    for split in splits:
        np.add.at(times_tested, split.test, 1)
        if times_tested[split.test].max() > 1:
            break
        yield split.train, split.test
    if (times_tested != 1).any():
        raise ValueError("cross_val_predict only works for partitions: test each row exactly once.")


def held_out_predictions(evaluation: BatchedEvaluation, method: str) -> Array:
    data, device = evaluation.family.data, evaluation.family.resources.device
    xp, parts, rows = device.xp, [], []
    for batch in evaluation.batches():
        response = batch.respond(batch.split.test, slice(0, 1))[0, ...]
        if method == "predict_log_proba":
            with np.errstate(divide="ignore"):
                response = xp.log(response)
        if data.classes is not None and batch.classes is not None:
            response = _with_every_class(device, response, batch.classes, len(data.classes), method)
        parts.append(response)
        rows.append(batch.split.test)
    result = xp.take(xp.concat(parts), device.put(np.argsort(np.concatenate(rows))), axis=0)
    if data.classes is not None:
        return likeliest(device, result, data.classes) if method == "predict" else result
    is_vector = evaluation.task.estimator._predicts_vector(data.y.ndim, result.shape[1])
    return result[:, 0] if is_vector else result


def _with_every_class(
    device: Device, response: Array, known: HostArray, n_classes: int, method: str
) -> Array:
    """A class that the training rows lacked has probability 0."""
    if len(known) == n_classes:
        return response
    if method != "predict":
        warnings.warn(
            f"A training set has {len(known)} of the {n_classes} classes. The others get "
            "probability 0; a stratified splitter avoids this.",
            RuntimeWarning,
            stacklevel=4,
        )
    xp, column = device.xp, np.full(n_classes, len(known))
    column[known] = np.arange(len(known))
    impossible = float(np.finfo(np.float64).min) if method == "predict_log_proba" else 0.0
    padded = xp.concat([response, xp.full_like(response[:, :1], impossible)], axis=1)
    return xp.take(padded, device.put(column), axis=1)
