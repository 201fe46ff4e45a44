"""Which columns hold categories, and their labels as numbers."""

from itertools import repeat
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from gpuselect.backend.types import HostArray


class Column(NamedTuple):
    name: str | int
    is_ordered: bool
    labels: list[Any] | None
    """A label's code is its place in this list. None if the column holds numbers already."""


Coding = dict[int, Column]


def as_table(X: Any) -> Any:
    """A data frame, or an array that may hold text. None for anything else."""
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)
    if isinstance(X, list | tuple):
        X = np.array(X, object)
    is_mixed = isinstance(X, np.ndarray) and X.dtype.kind in "OUS" and X.ndim == 2
    return X if is_mixed else None


def learn_coding(table: Any, n_features: int, wanted: Any) -> Coding:
    """`wanted` is a learner's `categorical_features`."""
    is_frame = isinstance(table, nw.DataFrame)
    names = list(table.columns if is_frame else range(n_features))
    if isinstance(wanted, str):
        chosen = [i for i in range(n_features * is_frame) if _holds_labels(table[:, i])]
    else:
        chosen = _chosen_columns(wanted, names)
    coding = {}
    for index in chosen:
        column: Any = None if table is None else table[:, index]
        if is_frame and nw.is_ordered_categorical(column):
            coding[index] = Column(names[index], True, _dtype_labels(column))
        elif column is None or not _holds_labels(column):
            coding[index] = Column(names[index], False, None)
        else:
            coding[index] = Column(names[index], False, sorted_labels(column, names[index]))
    return coding


def _holds_labels(column: Any) -> bool:
    """Text does, unless it is all numbers, which scikit-learn would read as such."""
    if isinstance(column, nw.Series):
        if column.dtype not in (nw.String, nw.Object):
            return column.dtype in (nw.Categorical, nw.Enum)
        column = column.drop_nulls().to_numpy()
    try:
        np.asarray(column, np.float64)
    except (TypeError, ValueError):
        return True
    return False


def with_text_as_numbers(X: Any) -> Any:
    """A data frame, with floats for each column of text that is all numbers or missing."""
    if not isinstance(table := as_table(X), nw.DataFrame):
        return X
    texts = (column for column in table.iter_columns() if column.dtype == nw.String)
    numbers = [
        nw.new_series(c.name, c.fill_null("nan").to_numpy().astype(float), backend=c.implementation)
        for c in texts
        if not _holds_labels(c)
    ]
    return table.with_columns(*numbers).to_native()


def _chosen_columns(wanted: Any, names: list[Any]) -> list[int]:
    given = np.asarray(wanted)
    if given.dtype == bool and given.shape == (len(names),):
        return np.flatnonzero(given).tolist()
    allowed = list(range(len(names))) if given.dtype.kind in "iu" else names
    if given.ndim != 1 or given.dtype == bool or not set(given.tolist()) <= set(allowed):
        raise ValueError(
            f"categorical_features must be a mask of {len(names)} booleans, or numbers or names of "
            f"columns of X; got {wanted!r}."
        )
    return sorted({allowed.index(column) for column in given.tolist()})


def _dtype_labels(column: Any) -> list[Any]:
    native = column.to_native()
    return list(native.cat.categories if _has_codes(native) else column.dtype.categories)


def _has_codes(native: Any) -> bool:
    return hasattr(getattr(native, "cat", None), "codes")


def sorted_labels(column: Any, name: str | int) -> list[Any]:
    values = column if isinstance(column, np.ndarray) else column.drop_nulls().unique()
    try:
        labels = {label for label in _as_list(values) if label is not None and label == label}
        return sorted(labels, key=lambda label: (isinstance(label, str), label))
    except TypeError as error:
        raise ValueError(f"The column {name!r} holds neither text nor numbers: {error}") from error


def _as_list(column: Any) -> list[Any]:
    return list(column.tolist() if isinstance(column, np.ndarray) else column.to_list())


def has_labels(coding: Coding) -> bool:
    return any(column.labels is not None for column in coding.values())


def encode(table: Any, coding: Coding) -> Any:
    """`table` with codes for its labels, and NaN for labels that are missing or new."""
    codes = {
        index: _codes(table[:, index], column.labels)
        for index, column in coding.items()
        if column.labels is not None
    }
    if isinstance(table, nw.DataFrame):
        series = (
            nw.new_series(table.columns[i], values, backend=table.implementation)
            for i, values in codes.items()
        )
        return table.with_columns(*series).to_native()
    table = table.astype(object)
    for index, values in codes.items():
        table[:, index] = values
    return table


def _codes(column: Any, labels: list[Any]) -> HostArray:
    places = {label: float(place) for place, label in enumerate(labels)}

    def look_up(values: list[Any]) -> HostArray:
        return np.fromiter(map(places.get, values, repeat(np.nan)), np.float64, len(values))

    if isinstance(column, nw.Series) and _has_codes(column.to_native()):
        return look_up([*_dtype_labels(column), None])[np.asarray(column.to_native().cat.codes)]
    return look_up(_as_list(column))
