"""Predictions of linear models, in float64 whatever the precision of X."""

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.sparse import count_values, is_sparse
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.design import times
from gpuselect.resampling.splits import as_slice


def predict_rows(
    resources: Resources, X: Array, rows: HostArray | None, coef: Array, intercept: Array
) -> Array:
    """Of models (models, targets, features) on `X[rows]`: (models, rows, targets)."""
    device, xp, (n_models, n_targets, n_features) = resources.device, resources.xp, coef.shape
    n_rows, flat = X.shape[0] if rows is None else len(rows), xp.reshape(coef, (-1, n_features))
    n_outputs, intercept = n_models * n_targets, xp.reshape(intercept, (-1, 1))
    # Either way, each model's results lie together.
    is_by_row = n_models == 1 and n_targets > 1

    @np.errstate(invalid="ignore")  # callers report values that are not finite
    def predict(chunk: slice) -> Array:
        index = chunk if rows is None else as_slice(rows[chunk])
        is_whole = rows is None and chunk == slice(0, n_rows) and is_sparse(X)
        block = X if is_whole else device.take_rows(X, index)
        block = block if is_sparse(X) else xp.astype(block, xp.float64, copy=False)
        outputs = block @ flat.T if is_by_row else times(block, flat)
        outputs += intercept.T if is_by_row else intercept
        return outputs

    def fill(chunk: slice) -> None:
        result[(chunk, ...) if is_by_row else (..., chunk)] = predict(chunk)

    row_bytes = 8 * (count_values(X) // X.shape[0] + n_outputs)
    resources = resources.scaled_to(n_rows * row_bytes // 32)  # a product is little work for a byte
    on_cpu = 2**27 if is_sparse(X) else max(2**24 if is_by_row else 2**21, 64 * row_bytes)
    chunks = resources.chunks(n_rows, row_bytes, on_cpu)
    if len(chunks) == 1 and not is_sparse(X):
        result = predict(chunks[0])
    else:
        result = device.empty((n_rows, n_outputs) if is_by_row else (n_outputs, n_rows), xp.float64)
        resources.map_blas(fill, chunks)
    return result[None, ...] if is_by_row else xp.reshape(result, (n_models, n_targets, n_rows)).mT
