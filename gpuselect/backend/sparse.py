"""SciPy's and CuPy's sparse matrices, which have the same methods. Learners see them as CSR."""

from typing import Any

from gpuselect.backend.types import Array


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def dense(X: Array) -> Array:
    return X.toarray() if is_sparse(X) else X


def count_values(X: Array) -> int:
    return int(X.nnz if is_sparse(X) else X.size)


def without_duplicates(X: Array) -> Array:
    """CSR with one entry for each place. The user's matrix is left as it is."""
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def with_values(X: Array, values: Array) -> Array:
    return type(X)((values, X.indices, X.indptr), shape=X.shape)
