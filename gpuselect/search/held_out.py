"""Predictions for held-out rows, gathered from the batches on their device."""

import warnings
from collections.abc import Iterator

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import LeftOut
from gpuselect.metrics.classification import log_probabilities
from gpuselect.model import likeliest
from gpuselect.resampling.splits import Split
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.fits import Fits
from gpuselect.search.left_out import each_left_out

_FIRST = slice(0, 1)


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
    result = _left_out(evaluation) if evaluation.has_closed_form else _gathered(evaluation, method)
    if data.classes is None:
        is_vector = evaluation.task.estimator._predicts_vector(data.y.ndim, result.shape[1])
    elif method == "predict":
        return likeliest(device, result, data.classes)
    else:
        is_vector = method == "decision_function" and result.shape[1] == 1
    return result[:, 0] if is_vector else result


def _left_out(evaluation: BatchedEvaluation) -> Array:
    data, device = evaluation.family.data, evaluation.family.resources.device
    n_outputs = data.y[:1].size if data.classes is None else len(data.classes)
    n_outputs = 1 if data.classes is not None and n_outputs == 2 else n_outputs
    result = device.empty((len(data.y), n_outputs), device.xp.float64)

    def keep(part: LeftOut) -> None:
        result[part.rows, :] = part.outputs[0, ...]

    each_left_out(evaluation.family, evaluation.learners, keep)
    return result


def _gathered(evaluation: BatchedEvaluation, method: str) -> Array:
    data, device = evaluation.family.data, evaluation.family.resources.device
    parts, rows = [], []

    def keep(fits: Fits) -> None:
        if fits.batch.unconverged():
            evaluation.ledger.unconverged.add(0)
        if data.classes is None:
            parts.append(fits.respond("test", _FIRST)[0, ...])
        else:
            parts.append(_class_outputs(fits, len(data.classes), method))
        rows.append(fits.split.test)
        evaluation.ledger.finish(fits.split.number, fits.candidates)

    evaluation.use = keep
    evaluation.run()
    return device.take_rows(device.xp.concat(parts), np.argsort(np.concatenate(rows)))


def _class_outputs(fits: Fits, n_classes: int, method: str) -> Array:
    device, known = fits.family.resources.device, fits.classes
    assert known is not None
    xp, outputs = device.xp, None if method == "predict_proba" else fits.decide("test", _FIRST)
    if outputs is None:
        outputs = fits.respond("test", _FIRST)
        with np.errstate(divide="ignore"):
            outputs = xp.log(outputs) if method == "predict_log_proba" else outputs
    elif method == "predict_log_proba":
        outputs = log_probabilities(xp, outputs)
    elif outputs.shape[2] == 1 and method == "predict":
        outputs = xp.concat([-outputs, outputs], axis=2)[:, :, : len(known)]
    elif outputs.shape[2] == 1 and len(known) < n_classes:
        raise ValueError(
            f"A training set has {len(known)} of the {n_classes} classes, so its decision "
            "function has another shape. Use a stratified splitter."
        )
    return _with_every_class(device, outputs[0, ...], known, n_classes, method)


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
    impossible = 0.0 if method == "predict_proba" else float(np.finfo(np.float64).min)
    padded = xp.concat([response, xp.full_like(response[:, :1], impossible)], axis=1)
    return xp.take(padded, device.put(column), axis=1)
