"""Each training set's coefficients for every penalty, by the fastest solver that is safe for it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.batch import Solution, Spectrum
from gpuselect.linear.moments import Moments, normal_equations
from gpuselect.linear.ridge.solvers import (
    MAX_CONDITION,
    Factors,
    factorise,
    solve_factored,
    solve_normal,
)
from gpuselect.linear.rows import Table, varies

_EPSILON = float(np.finfo(np.float64).eps)


class Problem(NamedTuple):
    """What one factorisation of a training set serves."""

    fit_intercept: bool
    cutoff: float
    tol: float
    max_iter: int
    """This and `tol` stop the iterative solver, which only large sparse data needs."""
    alphas: HostArray

    @property
    def max_condition(self) -> float:
        """Normal equations cannot drop a direction, so they must stay clear of the cutoff."""
        return min(MAX_CONDITION, 0.01 / max(self.cutoff, _EPSILON) ** 2)


def tall_paths(
    table: Table, problem: Problem, moments: Moments, rows: list[HostArray]
) -> list[Solution]:
    """For training sets with more rows than features, side by side, from their moments."""
    resources = table.resources
    gram, moment = normal_equations(
        resources.device, moments, table.n_features, problem.fit_intercept
    )
    coef, trusted = solve_normal(resources, gram, moment, problem.alphas, problem.max_condition)

    def finish(i: int) -> Solution:
        one = moments.select(slice(i, i + 1))
        mean = one.mean[0, :] * float(problem.fit_intercept)
        if trusted[i].all():
            return _path(table, coef[i, ...], mean, lambda: _spectrum(table, gram[i, ...]))
        factors = tall_factors(table, problem, one, rows[i])
        return _path_from_factors(table, problem, factors, mean, table.n_features)

    if trusted.all():
        return [finish(i) for i in range(len(rows))]
    return resources.map_blas(finish, range(len(rows)))


def wide_path(table: Table, problem: Problem, rows: HostArray) -> Solution:
    """For a training set with no more rows than features: the dual problem, rows by rows."""
    resources, xp, rows = table.resources, table.resources.xp, table.weighted(rows)
    what = f"A fit on {len(rows):,} rows of {table.n_features:,} features"
    resources.require(
        8 * len(rows) * (2 * table.width + 6 * len(rows)), what, "Use fewer of either."
    )
    origin = None if problem.fit_intercept else resources.device.full(table.width, 0.0, xp.float64)
    block, weight, centre, offset = table.centred(rows, origin)
    mean, root_weights = centre, table.root_weights(rows)[:, None]
    if problem.fit_intercept:
        block -= offset if table.data.weights is None else root_weights * offset
        block, mean = _without_constants(table, block, weight, centre), centre + offset
    X, y = block[:, : table.n_features], block[:, table.n_features :]
    kernel = X @ X.T
    dual = solve_dual(table, problem, kernel, y, root_weights, weight)
    if dual is None:
        factors = _factors(table, problem, block, len(rows))
        return _path_from_factors(table, problem, factors, mean, len(rows))
    coef = xp.reshape(xp.reshape(dual, (-1, len(rows))) @ X, (*dual.shape[:2], -1))
    return _path(table, coef, mean, lambda: _spectrum(table, kernel, int(problem.fit_intercept)))


def solve_dual(
    table: Table, problem: Problem, kernel: Array, y: Array, root_weights: Array, weight: float
) -> Array | None:
    """(alphas, targets, rows), or None if it cannot be trusted."""
    xp = table.resources.xp
    if problem.fit_intercept:
        # Centring leaves one direction empty, in X and y alike. Filling it changes no solution.
        filling = xp.mean(xp.linalg.diagonal(kernel)) / weight
        kernel = kernel + filling * root_weights * root_weights.T
    dual, trusted = solve_normal(
        table.resources, kernel[None, ...], y[None, ...], problem.alphas, problem.max_condition
    )
    return dual[0, ...] if trusted.all() else None


def _path(table: Table, coef: Array, mean: Array, spectrum: Callable[[], Spectrum]) -> Solution:
    intercept = mean[table.n_features :] - coef @ mean[: table.n_features]
    return Solution(coef, intercept, spectrum=spectrum)


def _path_from_factors(
    table: Table, problem: Problem, factors: Factors, mean: Array, size: int
) -> Solution:
    """`size` is the number of singular values to report, zeros included."""
    device, rank = table.resources.device, factors.singular.shape[0]
    singular = device.xp.concat([factors.singular, device.full(size - rank, 0.0, mean.dtype)])
    coef = solve_factored(device, factors, problem.alphas)
    return _path(table, coef, mean, lambda: Spectrum(rank, singular))


def tall_factors(table: Table, problem: Problem, moments: Moments, rows: HostArray) -> Factors:
    """Of one training set, from its rows. `moments` supplies their mean."""
    centre, offset = (a[0, :] * float(problem.fit_intercept) for a in moments[1:3])
    root = table.triangular_root(rows, centre, offset)
    root = _without_constants(table, root, float(moments.weight[0]), centre)
    return _factors(table, problem, root, len(rows))


def _factors(table: Table, problem: Problem, rows: Array, n_rows: int) -> Factors:
    d = table.n_features
    cutoff = max(problem.cutoff, _EPSILON * max(n_rows, d))
    return factorise(table.resources.device, rows[:, :d], rows[:, d:], cutoff)


def _without_constants(table: Table, rows: Array, weight: float, mean: Array) -> Array:
    xp = table.resources.xp
    if not xp.all(varies(rows[0, :] ** 2, weight, mean)):  # one row is usually proof enough
        rows *= xp.astype(varies(xp.vecdot(rows, rows, axis=-2), weight, mean), xp.float64)
    return rows


def _spectrum(table: Table, gram: Array, n_empty: int = 0) -> Spectrum:
    """Of a well-conditioned system, where only constant columns and centring lower the rank."""
    xp = table.resources.xp
    rank = max(int(xp.count_nonzero(xp.linalg.diagonal(gram))) - n_empty, 0)
    return Spectrum(rank, xp.sqrt(xp.abs(xp.flip(xp.linalg.eigvalsh(gram)))))
