"""Checks on the arrays that users pass, and the way back to their array type."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj, is_numpy_array
from array_api_compat import device as device_attribute
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from gpuselect.backend import gpu
from gpuselect.backend.coding import as_table, encode, has_labels, learn_coding
from gpuselect.backend.device import Device
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.partitions import is_dask
from gpuselect.backend.placement import device_of, move, to_host
from gpuselect.backend.plain import plain_features, plain_vector
from gpuselect.backend.sparse import dense, is_sparse, with_values, without_duplicates
from gpuselect.backend.types import Array, HostArray

_DLPACK_CUDA = 2


def _is_foreign(array: Any) -> bool:
    return hasattr(array, "__dlpack__") and not (is_numpy_array(array) or device_of(array).is_gpu)


def refuse_dask(name: str, *arrays: Any) -> None:
    if any(map(is_dask, arrays)):
        raise NotSupportedError(
            f"{name} does not take a Dask collection, whose rows it would have to gather. A "
            "learner's fit, predict and score, the searches and cross_validate take a Dask X."
        )


def adopt(array: Any) -> Any:
    """Another library's array as NumPy or CuPy, through DLPack. Anything else as it is."""
    refuse_dask("This argument", array)
    if not _is_foreign(array):
        return array
    kind, index = array.__dlpack_device__()
    if kind != _DLPACK_CUDA:
        return np.from_dlpack(array)
    device = gpu.open_gpu(index)
    with device.activate():
        return device.xp.from_dlpack(array)


def on_host(array: Any) -> Any:
    """Any library's array as NumPy. Data frames, lists and None stay as they are."""
    return to_host(adopt(array))


def count_rows(array: Any) -> int:
    return int(array.shape[0]) if hasattr(array, "shape") else len(array)


def like_input(result: Array, X: Any) -> Any:
    """`result` in the array type, and on the device, of the user's `X`."""
    if type(result) is np.ndarray and (type(X) is np.ndarray or result.dtype.kind not in "biuf"):
        return result  # labels such as strings exist only in NumPy
    result = move(result, device_of(adopt(X)))
    if _is_foreign(X) and is_array_api_obj(X):
        xp = array_namespace(X)
        return xp.asarray(xp.from_dlpack(result), device=device_attribute(X))
    return result


def read_features(estimator: Any, X: Any, *, reset: bool, allow_nan: bool) -> Array:
    """`X`, left on its device: a float32 or float64 matrix, or a float64 CSR matrix.

    `reset` records its columns.
    """
    if (matrix := plain_features(estimator, X, reset)) is not None:
        return matrix
    X = adopt(X)
    if device_of(X).is_gpu:
        with device_of(X).activate():
            X = _read_gpu_features(X, allow_nan)
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite="allow-nan" if allow_nan else True,
    )
    return without_duplicates(X.astype(np.float64, copy=False)) if is_sparse(X) else X


def read_coded_features(
    estimator: Any, X: Any, *, reset: bool, allow_nan: bool, categorical: Any
) -> Array:
    """`read_features`, with labels as codes. `reset` also records `estimator._coding`."""
    is_plain = categorical is None if reset else not has_labels(estimator._coding)
    table = None if is_plain else as_table(X)
    if table is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        if reset:
            estimator._coding = learn_coding(table, table.shape[1], categorical)
        X = encode(table, estimator._coding) if has_labels(estimator._coding) else X
    elif not (reset or is_plain):
        numbers = to_host(read_features(estimator, X, reset=False, allow_nan=allow_nan))
        return _relabelled(estimator, numbers, device_of(adopt(X)))
    X = read_features(estimator, X, reset=reset, allow_nan=allow_nan)
    if reset and table is None:
        estimator._coding = {} if is_plain else learn_coding(None, X.shape[1], categorical)
    return X


def _relabelled(estimator: Any, numbers: Array, device: Device) -> Array:
    """Plain numbers, for a model that was fitted on labels. They must be those labels."""
    for column in estimator._coding.values():
        if any(isinstance(label, str) for label in column.labels or ()):
            raise ValueError(f"The column {column.name!r} held text in training, and now numbers.")
    return move(encode(dense(numbers), estimator._coding).astype(np.float64), device)


def _read_gpu_features(X: Array, allow_nan: bool) -> Array:
    xp = device_of(X).xp
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"Expected 2D array with rows and columns, got shape {X.shape}.")
    if xp.isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported.")
    if is_sparse(X):
        X = without_duplicates(X)
        X = with_values(X, xp.astype(X.data, xp.float64, copy=False))
    elif X.dtype not in (xp.float32, xp.float64):
        X = xp.astype(X, xp.float64)
    values = X.data if is_sparse(X) else X
    if xp.any(xp.isinf(values)):
        raise ValueError("Input X contains infinity.")
    if not allow_nan and xp.any(xp.isnan(values)):
        raise ValueError("Input X contains NaN.")
    return X


def read_targets(y: Any, *, numeric: bool, several: bool) -> HostArray:
    """`y` on the host: one column, or as many as it has if `several`."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    dtype = np.float64 if numeric else None
    if (vector := plain_vector(y)) is not None:
        return np.asarray(vector, dtype)
    if not numeric and hasattr(y, "to_numpy"):
        y = y.to_numpy()  # check_array would turn pandas' nullable types into floats
    y = check_array(on_host(y), ensure_2d=False, dtype=dtype, input_name="y")
    if not several and y.ndim == 2 and y.shape[1] > 1:
        raise NotSupportedError(
            f"Several outputs are not supported by this learner: y has {y.shape[1]} columns."
        )
    targets: HostArray = y if several else column_or_1d(y, warn=True)
    return targets


def encode_labels(y: HostArray) -> tuple[HostArray, HostArray]:
    """The sorted classes, and each row's index among them. Several outputs have rows of classes."""
    if y.ndim == 2:
        codes = np.column_stack([encode_labels(column)[1] for column in y.T])
        _, first, codes = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        return y[first], codes
    if y.dtype.kind in "biu" and 2 * len(classes := np.unique(y)) <= len(y):
        return classes, np.searchsorted(classes, y)  # plainly classes
    check_classification_targets(y)
    encoder = LabelEncoder()
    codes = encoder.fit_transform(y)
    return encoder.classes_, codes


def read_weights(sample_weight: Any, n_rows: int) -> HostArray | None:
    weights = check_weights(sample_weight, n_rows)
    require_some_weight(weights)
    return weights


def check_weights(sample_weight: Any, n_rows: int) -> HostArray | None:
    """They may all be zero."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: HostArray = check_array(
        on_host(sample_weight),
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    return weights


def require_some_weight(weights: HostArray | None) -> None:
    if weights is not None and not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
