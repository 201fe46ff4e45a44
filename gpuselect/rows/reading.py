"""Dask collections as a `SpreadDataset`: one pass checks each partition like local input."""

import zlib
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from gpuselect.backend import inputs
from gpuselect.backend.coding import Coding, Column, as_table, sorted_labels, with_text_as_numbers
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import Parts, each, gather
from gpuselect.backend.placement import device_of, requested_device
from gpuselect.backend.sparse import dense, is_sparse
from gpuselect.backend.types import Array, HostArray
from gpuselect.rows.alignment import aligned
from gpuselect.rows.dataset import Elsewhere, Site, SpreadDataset
from gpuselect.rows.row_sets import Kinds, Targets

_SAMPLED_ROWS = 64
_CHANGED = (
    "The rows of a Dask partition changed between two passes, as they may after a shuffle, a merge "
    "or an unseeded draw. Call persist() on the collection that X and y come from."
)


class _Survey(NamedTuple):
    """Of one partition."""

    columns: dict[str, Any]
    """The attributes that reading X gave the model."""
    dtype: Any
    device_name: str
    memory: int
    y_shape: tuple[int, ...]
    labels: HostArray | None
    kinds: Kinds
    """With indices into `labels`."""
    has_weight: bool
    marks: tuple[int, int]
    """Of X and of y."""


def read_spread(
    model: Any, X: Any, y: Any, weights: Any, groups: Any = None, *, reset: bool = True
) -> SpreadDataset:
    """`X` is a Dask collection. The others are too, in partitions of any size, or are local."""
    probe = copy(model)
    _check_target_columns(model, y)
    blocks, *beside = aligned(X, y, weights, groups)
    site = Site(requested_device(model.device), None, {})
    surveys: list[_Survey] = gather(_survey, probe, reset, site, blocks, *beside)
    if weights is not None:
        inputs.require_some_weight(np.array([survey.has_weight for survey in surveys]))
    if reset:
        vars(probe).pop("feature_names_in_", None)
        vars(probe).update(surveys[0].columns, _coding=_merged_coding(surveys, blocks))
    classes, kinds = _merged_classes(surveys)
    dtype, n_rows = np.result_type(*(survey.dtype for survey in surveys)), blocks.n_rows
    of_X, of_y = zip(*(survey.marks for survey in surveys), strict=True)
    stand_ins: list[Any] = [
        Elsewhere((n_rows, *surveys[0].y_shape), np.float64 if classes is None else np.int64),
        None if weights is None else Elsewhere((n_rows,), np.float64),
    ]
    return SpreadDataset(
        Elsewhere((n_rows, probe.n_features_in_), dtype),
        stand_ins[0],
        classes,
        stand_ins[1],
        getattr(probe, "feature_names_in_", None),
        probe._coding,
        features=each(_read_features, probe, blocks, dtype, blocks.listed(of_X)),
        targets=each(_read_targets, probe, classes, *beside, blocks.listed(of_y)),
        site=Site(site.device, classes, probe._coding),
        kinds=kinds,
        device_name=", ".join(sorted({survey.device_name for survey in surveys})),
        task_memory=min(survey.memory for survey in surveys),
        checksum=zlib.crc32(np.array(of_y)),
    )


def _check_target_columns(model: Any, y: Any) -> None:
    """Here, where the user sees the warning about a column, and not once for each partition."""
    if y is not None:
        width = np.shape(y)[1:] if not hasattr(y, "columns") else (len(y.columns),)
        y = np.zeros((2, *width)) if getattr(y, "ndim", 2) > 1 else np.zeros(2)
    several = get_tags(model).target_tags.multi_output
    y = inputs.read_targets(y, numeric=True, several=several)
    if is_classifier(model) and y.ndim == 2:
        if y.shape[1] > 1:
            raise NotSupportedError("Several outputs of classes are not supported on partitions.")
        column_or_1d(y, warn=True)


def _survey(model: Any, reset: bool, site: Site, block: Any, *columns: Any) -> _Survey:
    probe = copy(model)
    # Text that holds no label here may hold some in other partitions.
    is_open = reset and model._categorical() is not None
    X = probe._read_features(with_text_as_numbers(block) if is_open else block, reset=reset)
    y, weights, groups = _checked(model, *columns)
    labels, marks = None, (_mark_of_features(X, block), _mark(y))
    if is_classifier(model):
        if type_of_target(y) not in ("binary", "multiclass"):
            check_classification_targets(y)
        labels, y = np.unique(y, return_inverse=True)
    names = vars(probe).keys() & {"n_features_in_", "feature_names_in_", "_coding"}
    with site.resources(X) as resources:
        return _Survey(
            {"_coding": {}} | {name: getattr(probe, name) for name in names},
            np.dtype(f"float{device_of(X).xp.finfo(X.dtype).bits}"),
            resources.device.name,
            resources.memory,
            y.shape[1:],
            labels,
            Targets(y, weights, groups).kinds(),
            weights is None or bool(weights.any()),
            marks,
        )


def _checked(model: Any, y: Any, weights: Any, groups: Any) -> tuple[HostArray, Any, Any]:
    y = inputs.read_targets(y, numeric=not is_classifier(model), several=True)
    if is_classifier(model) or not get_tags(model).target_tags.multi_output:
        y = y.ravel()
    if groups is not None:
        groups = check_array(
            inputs.on_host(groups), ensure_2d=False, dtype=None, input_name="groups"
        )
    return y, inputs.check_weights(weights, len(y)), groups


def _merged_classes(surveys: list[_Survey]) -> tuple[HostArray | None, list[Kinds]]:
    found = [survey.labels for survey in surveys if survey.labels is not None]
    if not found:
        return None, [survey.kinds for survey in surveys]
    classes = np.unique(np.concatenate(found))
    return classes, [
        survey.kinds._replace(y=np.searchsorted(classes, labels)[survey.kinds.y])
        for survey, labels in zip(surveys, found, strict=True)
    ]


def _merged_coding(surveys: list[_Survey], blocks: Parts) -> Coding:
    codings: list[Coding] = [survey.columns["_coding"] for survey in surveys]
    merged: Coding = {}
    for index in sorted({index for coding in codings for index in coding}):
        columns = [coding[index] for coding in codings if index in coding]
        found = [column.labels for column in columns if column.labels is not None]
        name = columns[0].name
        if any(column.is_ordered for column in columns):
            if columns != columns[:1] * len(codings):
                raise ValueError(f"The partitions order the categories of {name!r} differently.")
        elif found:
            if len(found) < len(codings):  # some partition's text is all numbers, or all missing
                found = gather(_labels_of, blocks, index, name)
            labels = np.array([label for labels in found for label in labels], object)
            columns[0] = Column(name, False, sorted_labels(labels, name))
        merged[index] = columns[0]
    return merged


def _labels_of(block: Any, index: int, name: str | int) -> list[Any]:
    return sorted_labels(as_table(block)[:, index], name)


def _read_features(model: Any, block: Any, dtype: Any, mark: int) -> Array:
    X = model._read_features(block, reset=False)
    if _mark_of_features(X, block) != mark:
        raise ValueError(_CHANGED)
    if is_sparse(X):
        return dense(X) if model._needs_dense() else X
    xp = device_of(X).xp
    return xp.astype(X, getattr(xp, dtype.name), copy=False)


def _read_targets(
    model: Any, classes: Any, y: Any, weights: Any, groups: Any, mark: int
) -> Targets:
    y, weights, groups = _checked(model, y, weights, groups)
    if _mark(y) != mark:
        raise ValueError(_CHANGED)
    return Targets(y if classes is None else np.searchsorted(classes, y), weights, groups)


def _sampled_rows(n_rows: int) -> HostArray:
    return np.linspace(0, n_rows - 1, min(n_rows, _SAMPLED_ROWS)).astype(np.int64)


def _mark(values: HostArray) -> int:
    """Of the rises and falls of a sample, since two workers may round a computed value apart."""
    sample = values[_sampled_rows(len(values))]
    return zlib.crc32(np.ascontiguousarray(sample[1:] > sample[:-1]))


def _mark_of_features(X: Array, block: Any) -> int:
    """Of the numbers. A partition's codes of labels are its own until they have been merged."""
    device, table = device_of(X), as_table(block)
    with device.activate():
        sample = device.to_host(dense(device.take_rows(X, _sampled_rows(X.shape[0]))))
    if table is not None:
        dtypes = table.schema.dtypes() if hasattr(table, "schema") else []
        sample = sample[:, [i for i, dtype in enumerate(dtypes) if dtype.is_numeric()]]
    return _mark(sample)
