"""Ridge on bootstrap draws with no more rows than features: one kernel matrix serves them all."""

import numpy as np

from gpuselect.backend.types import HostArray
from gpuselect.linear.batch import Solution, Spectrum
from gpuselect.linear.drawn import LEAST_SHARE_LEFT, typical_row
from gpuselect.linear.ridge.paths import Problem, solve_dual, wide_path
from gpuselect.linear.rows import Table


class SharedKernel:
    """The products of every pair of rows, about a common centre if there is an intercept."""

    def __init__(self, table: Table, fit_intercept: bool) -> None:
        self._table, self._rows = table, table.read(np.arange(len(table.data.y)))
        self._centre = typical_row(table)[:-1] * float(fit_intercept)
        self._rows -= self._centre
        with np.errstate(over="ignore", invalid="ignore"):
            X = self._rows[:, : table.n_features]
            self._kernel = X @ X.T

    @staticmethod
    def fits(table: Table) -> bool:
        n_rows = len(table.data.y)
        return 8 * n_rows * (table.width + 6 * n_rows) <= table.resources.budget

    def path(self, problem: Problem, train: HostArray) -> Solution:
        """`wide_path`, which takes over where this kernel would lose digits."""
        table, d = self._table, self._table.n_features
        device, xp = table.resources.device, table.resources.xp
        weights = np.bincount(train, table.data.weights_of(train), len(table.data.y))
        (rows,), weight = np.nonzero(weights), float(weights.sum())
        all_shares = device.put(weights / weight * problem.fit_intercept)
        shares, roots = device.take_rows(all_shares, rows), device.put(np.sqrt(weights[rows, None]))
        raw = xp.take(device.take_rows(self._kernel, rows), device.put(rows), axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            means = raw @ shares
            kernel = (raw - means - means[:, None] + means @ shares) * roots * roots.T
            before = float(xp.sum(xp.linalg.diagonal(raw) * roots[:, 0] ** 2))
        if not 0 < LEAST_SHARE_LEFT * before <= float(xp.linalg.trace(kernel)) < np.inf:
            return wide_path(table, problem, train)
        y = device.take_rows(self._rows[:, d:], rows)
        dual = solve_dual(table, problem, kernel, (y - shares @ y) * roots, roots, weight)
        if dual is None:
            return wide_path(table, problem, train)
        mixes = xp.reshape(dual, (-1, len(rows))) * roots.T
        mixes -= xp.sum(mixes, axis=1, keepdims=True) * shares
        # Rows that were not drawn get a zero, which saves copying the others.
        padded = xp.concat([mixes, xp.zeros_like(mixes[:, :1])], axis=1)
        place = np.where(weights > 0, np.cumsum(weights > 0) - 1, len(rows))
        mixes = xp.concat([xp.take(padded, device.put(place), axis=1), all_shares[None, :]])
        mixed = mixes @ self._rows
        coef, mean = xp.reshape(mixed[:-1, :d], (*dual.shape[:2], d)), mixed[-1, :] + self._centre

        def spectrum() -> Spectrum:
            of_rows = wide_path(table, problem, train).spectrum
            assert of_rows is not None
            return of_rows()

        return Solution(coef, mean[d:] - coef @ mean[:d], spectrum=spectrum)
