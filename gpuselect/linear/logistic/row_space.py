"""Wide data as a square matrix. With an L2 penalty, coefficients lie in the span of the rows."""

from typing import NamedTuple

from gpuselect.backend.types import Array
from gpuselect.linear.design import Design

_FEATURES_PER_ROW = 3
_MOST_ROWS = 1000
_ROWS_PER_MODEL = 50  # the factorisation costs a model's fits again for every so many rows
_LARGEST_SCALE = 1e3  # of a column, beside the median: rotation would hide the others behind it


class RowSpace(NamedTuple):
    design: Design
    basis: Array
    """Orthonormal: (features, rows)."""


def find_row_space(design: Design, n_models: int) -> RowSpace | None:
    """None if it would not pay. Householder's QR keeps each row's digits, whatever the others."""
    resources, xp, n_rows = design.resources, design.resources.xp, design.n_rows
    is_wide = n_rows * _FEATURES_PER_ROW <= design.n_features
    pays = is_wide and n_rows <= min(_MOST_ROWS, _ROWS_PER_MODEL * n_models)
    if design.is_sparse or not pays or 32 * design.n_values > resources.budget:
        return None
    X = design.block(slice(0, n_rows))
    scales = xp.sort(xp.max(xp.abs(X), axis=0))
    if scales[-1] > _LARGEST_SCALE * scales[design.n_features // 2]:
        return None
    basis, factor = xp.linalg.qr(X.T)
    return RowSpace(Design(resources, factor.T, design.has_intercept), basis)
