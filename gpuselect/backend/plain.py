"""Quick answers for input that is plainly valid.

scikit-learn's checks take longer than a small fit or prediction does. Whatever is not plain goes
through them, so that every error and warning is still theirs.
"""

from math import isfinite
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

from gpuselect.backend.types import HostArray

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def plain_features(
    estimator: Any, X: Any, reset: bool, any_values: bool = False
) -> HostArray | None:
    """`X` as a matrix, if it is finite floats in the columns that `estimator` expects.

    With `any_values`, the caller must find out whether they are finite.
    """
    names = None
    if type(X) is not np.ndarray:
        if not _is_plain_frame(X):
            return None
        names, X = np.array(X.columns.tolist(), object), X.to_numpy()
        X = X if X.dtype in _FLOATS else X.astype(np.float64)
    if X.ndim != 2 or X.dtype not in _FLOATS or not (X.size if any_values else is_finite(X)):
        return None
    fitted = vars(estimator)
    if reset:
        fitted.pop("feature_names_in_", None)
        fitted["n_features_in_"] = X.shape[1]
        if names is not None:
            fitted["feature_names_in_"] = names
    elif X.shape[1] != fitted.get("n_features_in_") or not _same(names, fitted):
        return None
    matrix: HostArray = X
    return matrix


def plain_vector(values: Any) -> HostArray | None:
    """`values` as an array, if they are one column of finite numbers or booleans."""
    if (pandas := get_pandas()) and type(values) is pandas.Series and _is_number(values.dtype):
        values = values.to_numpy()
    is_plain = type(values) is np.ndarray and values.ndim == 1 and _is_number(values.dtype, "b")
    return values if is_plain and is_finite(values) else None


def _is_plain_frame(X: Any) -> bool:
    if not (pandas := get_pandas()) or type(X) is not pandas.DataFrame:
        return False
    has_names = X.columns.is_unique and all(type(name) is str for name in X.columns.tolist())
    return has_names and all(map(_is_number, set(X.dtypes.tolist())))


def _is_number(dtype: Any, other_kinds: str = "") -> bool:
    return isinstance(dtype, np.dtype) and (dtype in _FLOATS or dtype.kind in "iu" + other_kinds)


def is_finite(values: HostArray) -> bool:
    """False too if there are none, or their sum overflows. `einsum` is NumPy's quickest sum."""
    if values.size == 0:
        return False
    return values.dtype.kind != "f" or isfinite(np.einsum(values, range(values.ndim), ()))


def _same(names: HostArray | None, fitted: dict[str, Any]) -> bool:
    known = fitted.get("feature_names_in_")
    return names is known if names is None or known is None else bool((names == known).all())
