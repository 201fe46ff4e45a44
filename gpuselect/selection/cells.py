"""Any table as columns of numbers or labels, whichever library holds it."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.inputs import on_host
from gpuselect.backend.sparse import dense, is_sparse
from gpuselect.backend.types import HostArray
from gpuselect.comparison.names import distinct

_MOST_MADE_DENSE = 256
MOST_EXACT = 2**53
"""A float cannot tell larger whole numbers apart, so they are read as text."""


class Cells(NamedTuple):
    """One column's values."""

    kind: str
    """By its dtype alone: "number", "boolean", "date", "category" or "text"."""
    values: HostArray
    """Numbers, seconds since 1970 or places in `labels`. NaN is missing."""
    labels: Sequence[str] = ()

    def take(self, rows: HostArray) -> "Cells":
        return self._replace(values=self.values[rows])

    def labelled(self) -> "Cells":
        """As text, with just the labels that occur."""
        is_known = ~np.isnan(self.values)
        found, places = np.unique(self.values[is_known], return_inverse=True)
        values = np.full(len(is_known), np.nan)
        values[is_known] = places
        if self.kind in ("category", "text"):
            return Cells(self.kind, values, [self.labels[int(place)] for place in found])
        shown = found.astype(bool) if self.kind == "boolean" else found
        return Cells("text", values, [label_of(value) for value in shown.tolist()])

    def look_up(self, by_label: Iterable[float]) -> HostArray:
        """For each row, the number that its label is given."""
        numbers: HostArray = np.array([*by_label, np.nan], np.float64)
        return numbers[np.nan_to_num(self.values, nan=-1).astype(np.intp)]


class Table:
    """A data frame, an array or a sparse matrix, on the host."""

    def __init__(self, X: Any) -> None:
        frame = _as_frame(X)
        self.has_names = frame is not None
        self.data: Any = _as_matrix(X) if frame is None else frame
        self.n_rows, self.n_columns = map(int, self.data.shape)
        self.is_sparse = is_sparse(self.data)

    @cached_property
    def names(self) -> list[str]:
        return self.data.columns if self.has_names else [f"x{i}" for i in range(self.n_columns)]

    def cells(self, index: int) -> Cells:
        if self.is_sparse:
            return read_cells(dense(self.data[:, [index]])[:, 0])
        return read_cells(self.data[self.names[index]] if self.has_names else self.data[:, index])

    def place_of(self, name: object, role: str) -> int:
        if str(name) not in self.names:
            nearest = get_close_matches(str(name), self.names, cutoff=0.5)
            hint = f" The nearest names are {', '.join(map(repr, nearest))}." * bool(nearest)
            raise ValueError(f"X has no column {name!r}, which was given as {role}.{hint}")
        return self.names.index(str(name))

    def column(self, given: Any, role: str) -> tuple[Any, str | None]:
        """The values of an argument such as `y`, and its name if it is one of the columns."""
        if isinstance(given, str | int):
            if not self.has_names:
                raise ValueError(f"{role}={given!r} names a column, so X must be a data frame.")
            name = self.names[self.place_of(given, role)]
            return self.data[name], name
        values = _as_vector(given, role)
        if len(values) != self.n_rows:
            raise ValueError(f"X has {self.n_rows} rows, and {role} has {len(values)}.")
        return values, None


def _as_vector(values: Any, name: str) -> Any:
    """A series, a list or an array of one dimension."""
    values = _unmasked(on_host(values))
    frame = nw.from_native(values, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and frame.shape[1] == 1:
        return frame[:, 0]
    shape = values.shape if hasattr(values, "shape") else np.array(values, object).shape
    if len(shape) == 2 and shape[1] != 1:
        raise NotSupportedError(f"select takes one column as {name}; got {shape[1]}.")
    if len(shape) not in (1, 2):
        raise ValueError(f"{name} must be a column's name or a value for each row; got {values!r}.")
    return np.asarray(values)[:, 0] if len(shape) == 2 else values


def _unmasked(array: Any) -> Any:
    if not isinstance(array, np.ma.MaskedArray):
        return array
    return np.ma.filled(array.astype(np.float64 if array.dtype.kind in "iuf" else object), np.nan)


def _as_frame(X: Any) -> Any:
    if nw.dependencies.is_pandas_like_dataframe(X):  # its names may repeat, or not be text
        X = X.set_axis(distinct(list(map(str, X.columns))), axis=1)
    frame = nw.from_native(X, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_matrix(X: Any) -> Any:
    X = _unmasked(on_host(X))
    if not is_sparse(X):
        X = np.array(X, object) if isinstance(X, list | tuple) else np.asarray(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must be a data frame or an array of rows and columns; got the shape {X.shape}."
        )
    if not is_sparse(X):
        return X
    return dense(X) if X.shape[1] <= _MOST_MADE_DENSE else X.tocsr()


def read_cells(column: Any) -> Cells:
    """`column` is a series, a vector or a list."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _of_series(series)
    array = np.array(column, object) if isinstance(column, list | tuple) else np.asarray(column)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if array.dtype.kind in "bf" or (array.dtype.kind in "iu" and _are_exact(array)):
        return _of_numbers("boolean" if array.dtype == bool else "number", array)
    if array.dtype.kind in "Mm":
        is_date = array.dtype.kind == "M"
        spans = array - np.datetime64(0, "s") if is_date else array
        return _of_numbers("date" if is_date else "number", spans / np.timedelta64(1, "s"))
    return _of_objects("text", array.tolist())


def _of_series(series: Any) -> Cells:
    dtype = series.dtype
    is_long = dtype.is_integer() and not _are_exact(series.drop_nulls().to_numpy())
    if (dtype.is_numeric() and not is_long) or dtype == nw.Boolean:
        kind = "boolean" if dtype == nw.Boolean else "number"
        return _of_numbers(kind, series.cast(nw.Float64).to_numpy())
    if dtype == nw.Datetime:  # the clock on the wall, which is what hours and weekdays follow
        series = series.dt.replace_time_zone(None) if dtype.time_zone else series
        return read_cells(series.to_numpy().astype("datetime64[us]"))
    is_known = ~series.is_null().to_numpy()
    kind = "category" if dtype in (nw.Categorical, nw.Enum) else "text"
    known, values = _of_objects(kind, series.drop_nulls().to_list()), np.full(len(series), np.nan)
    values[is_known] = known.values
    return known._replace(values=values)


def _are_exact(whole: HostArray) -> bool:
    return not len(whole) or max(int(whole.max()), -int(whole.min())) <= MOST_EXACT


def _of_numbers(kind: str, array: HostArray) -> Cells:
    values = array.astype(np.float64)
    values[np.isinf(values)] = np.nan
    return Cells(kind, values)


def _of_objects(kind: str, objects: list[Any]) -> Cells:
    texts = [one.strip() if type(one) is str else label_of(one) for one in objects]
    labels = sorted(set(texts) - {""})
    places = {label: float(place) for place, label in enumerate(labels)} | {"": np.nan}
    return Cells(kind, np.fromiter(map(places.__getitem__, texts), np.float64, len(texts)), labels)


def label_of(value: Any) -> str:
    """The same text for 1 and 1.0, and none for a missing value."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
