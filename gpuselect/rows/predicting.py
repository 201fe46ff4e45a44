"""A fitted model's predictions and scores of Dask collections and of very large arrays."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuselect.backend.device import CPU
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import each, is_dask
from gpuselect.backend.placement import device_of, move, requested_device, to_host
from gpuselect.backend.resources import Resources, open_resources
from gpuselect.backend.streaming import Streamed, is_mapped
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch
from gpuselect.resampling.splits import all_rows
from gpuselect.rows.alignment import aligned
from gpuselect.rows.measures import measure_of
from gpuselect.rows.reading import read_spread
from gpuselect.rows.row_sets import Targets
from gpuselect.rows.scoring import Job, score_jobs
from gpuselect.rows.streaming import is_too_large, row_chunks

_FEW_VALUES = 2**12


def by_partition[M](method: Callable[[M, Any], Any]) -> Callable[[M, Any], Any]:
    """`method` gives a lazy Dask array of a Dask collection, and takes a large array in chunks."""

    @wraps(method)
    def predict(self: M, X: Any) -> Any:
        if is_dask(X):
            return _lazily(copy(self), method.__name__, X)
        if not (chunks := _chunks_of(self, X)):
            return method(self, X)
        read = X.read if isinstance(X, Streamed) else getattr(X, "iloc", X).__getitem__
        results = [method(self, read(chunk)) for chunk in chunks]
        if isinstance(results[0], list):
            return list(map(np.concatenate, zip(*results, strict=True)))
        return np.concatenate(results)

    return predict


def _chunks_of(model: Any, X: Any) -> list[slice]:
    """None of an array that can be taken whole."""
    is_on_host = isinstance(X, np.ndarray) or nw.dependencies.is_pandas_dataframe(X)
    is_large = is_on_host and X.ndim == 2 and X.size > _FEW_VALUES
    if not (is_large or isinstance(X, Streamed)) or "n_features_in_" not in vars(model):
        return []
    device = CPU if requested_device(model.device) == "cpu" else model._home()
    if is_on_host and not (device.is_gpu or is_mapped(X)):
        return []
    with open_resources(device, 1) as resources:
        is_whole = is_on_host and not is_too_large(X, resources)
        return [] if is_whole else row_chunks(resources, *X.shape)


def _lazily(model: Any, method: str, X: Any) -> Array:
    check_is_fitted(model)
    (blocks,) = aligned(X)
    columns = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    names = getattr(model, "feature_names_in_", None)
    validate_data(model, columns, reset=False, skip_check_array=True)
    like = _call(_for_checked_input(model), method, _one_row(model, X._meta))
    if isinstance(like, list):
        raise NotSupportedError(f"{method} of several outputs is not supported on partitions.")
    if names is not None and not hasattr(X, "columns"):
        del model.feature_names_in_  # the user has been warned, and once is enough
    return each(_call, model, method, blocks).as_array(like[:0, ...])


def _call(model: Any, method: str, X: Any) -> Array:
    return getattr(model, method)(X)


def _one_row(model: Any, like: Any) -> Array:
    return move(np.zeros((1, model.n_features_in_)), device_of(like))


def _for_checked_input(model: Any) -> Any:
    """A copy that takes the codes of categories, in columns without names."""
    model = copy(model)
    vars(model).pop("feature_names_in_", None)
    model._coding = {i: column._replace(labels=None) for i, column in model._coding.items()}
    return model


@dataclass
class _Fitted(Batch):
    """A batch of one model that is fitted already."""

    model: Any
    method: str
    """The one whose outputs are scored. A model's others may pick another class."""

    def placed(self, resources: Resources) -> Batch:
        return self

    def respond(self, X: Array, rows: HostArray | None, models: slice) -> Array:
        """To all the rows of `X`."""
        device, outputs = device_of(X), _call(self.model, self.method, X)
        if self.classes is not None and self.method == "predict":
            outputs = device.put((to_host(outputs)[:, None] == self.model.classes_).astype(float))
        return device.xp.reshape(outputs, (1, X.shape[0], -1))

    def install(self, model: int, estimator: Any) -> None:
        raise NotImplementedError


def score_spread(model: Any, X: Any, y: Any, weights: Any, scoring: Any) -> float:
    """`scoring` is as for `measure_of`."""
    check_is_fitted(model)
    measure = measure_of(model, scoring, weights is not None)
    data, known = read_spread(model, X, y, weights, reset=False), None
    if data.classes is not None:
        if (data.classes.dtype.kind in "OUS") != (model.classes_.dtype.kind in "OUS"):
            raise ValueError(f"y has the classes {data.classes}, and the model {model.classes_}.")
        classes = np.union1d(data.classes, model.classes_)
        targets = each(_recoded, data.targets, np.searchsorted(classes, data.classes))
        site, known = replace(data.site, classes=classes), np.searchsorted(classes, model.classes_)
        data = replace(data, classes=classes, site=site, targets=targets)
    batch = _Fitted(all_rows(0), [[0]], known, 0.0, _for_checked_input(model), measure.method)
    (scores,) = score_jobs(data, [Job(batch, data.all_rows(), {"score": measure})])
    if isinstance(score := scores["score"][0], Exception):
        raise score
    return score


def _recoded(targets: Targets, codes: HostArray) -> Targets:
    return replace(targets, y=codes[targets.y])
