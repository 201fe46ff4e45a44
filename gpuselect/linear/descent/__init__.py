"""Coordinate descent on quadratics with an L1 penalty, for many lanes at once."""

from typing import NamedTuple

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.descent import rules
from gpuselect.linear.design import Columns, Design


class Quadratic(NamedTuple):
    """The curvature of several problems, as Gram matrices or as weighted columns of X."""

    storage: int
    values: Array
    indices: Array
    starts: Array
    row_weights: Array
    columns: Array
    """Each column's mean, sum and curvature: (problems, 3, features)."""


class Goals(NamedTuple):
    """For each lane. The fields are in the order of the controls in `rules`."""

    problem: HostArray
    l1: HostArray
    l2: HostArray
    most_sweeps: HostArray | int
    tolerance: HostArray | float
    """Stop when a sweep's changes are this small beside the coefficients,"""
    reduction: float = 0.0
    """or beside those of the first sweep."""
    positive: bool = False


def gram_quadratic(resources: Resources, gram: Array) -> Quadratic:
    device, xp = resources.device, resources.xp
    diagonal = xp.linalg.diagonal(gram)
    columns = xp.stack([xp.zeros_like(diagonal), xp.zeros_like(diagonal), diagonal], axis=1)
    unused = device.empty(1, xp.int32), device.empty(1, xp.int64)
    weights = device.empty((gram.shape[0], 1), xp.float64)
    return Quadratic(rules.GRAM, _packed(resources, gram, (-1,)), *unused, weights, columns)


def column_quadratic(design: Design, weights: Array, columns: Columns) -> Quadratic:
    """Of the columns centred under `weights`, which is (problems, rows)."""
    resources, xp, matrix = design.resources, design.resources.xp, design.by_column
    sums = columns.means * xp.sum(weights, axis=1)[:, None]
    common = _packed(resources, weights), xp.stack([columns.means, sums, columns.squares], axis=1)
    if design.is_sparse:
        indices = xp.astype(matrix.indices, xp.int32, copy=False)
        starts = xp.astype(matrix.indptr, xp.int64)
        return Quadratic(rules.SPARSE, matrix.data, indices, starts, *common)
    unused = resources.device.empty(1, xp.int32), resources.device.empty(1, xp.int64)
    return Quadratic(rules.DENSE, xp.reshape(matrix, (-1,)), *unused, *common)


def descend(
    resources: Resources,
    quadratic: Quadratic,
    goals: Goals,
    coef: Array,
    residual: Array,
    eligible: Array,
) -> tuple[Array, HostArray, HostArray]:
    """Improve the `eligible` coordinates of `coef`, which is (lanes, features).

    For a Gram matrix, `residual` is minus the quadratic's gradient. For columns it is each row's
    weighted residual, and sums to zero if they are centred. Returns the coefficients, the number
    of sweeps and whether the lane met its goal.
    """
    device, xp, (n_lanes, length) = resources.device, resources.xp, residual.shape
    controls = np.zeros((n_lanes, rules.N_CONTROLS))
    for i, values in enumerate(goals):
        controls[:, i] = values
    controls = device.put(controls)
    coefs = device.empty((n_lanes, 2, coef.shape[1]), xp.float64)
    coefs[...] = coef[:, None, :]
    residuals = device.full((n_lanes, 2, length + 1), 0.0, xp.float64)
    residuals[:, :, :length] = residual[:, None, :]
    order = _packed(resources, xp.astype(eligible, xp.int32))
    quadratic = quadratic._replace(columns=_packed(resources, quadratic.columns))
    device.kernels(__name__).descend(resources, quadratic, controls, order, coefs, residuals)
    outcome = device.to_host(controls)
    return coefs[:, 0, :], outcome[:, rules.SWEEPS].astype(np.int64), outcome[:, rules.SETTLED] > 0


def _packed(resources: Resources, array: Array, shape: tuple[int, ...] | None = None) -> Array:
    """In C order, so that the kernel is compiled for one layout."""
    return resources.xp.reshape(resources.xp.reshape(array, (-1,)), shape or array.shape)
