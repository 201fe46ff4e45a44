"""The matrix that iterative solvers see: dense or sparse, a piece of rows at a time."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.sparse import count_values, dense, is_sparse, with_values
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.rows import OVERFLOW

Sums = tuple[Array, ...]

_CPU_PIECE_BYTES = 2**21
_FEWEST_PIECE_ROWS = 256  # or adding up the pieces' results costs as much as the products
_LONG_PIECE_ROWS, _LONG_PIECE_BYTES = 2048, 2**23  # NumPy pays for each model's run of rows
_ARRAYS_PER_MODEL = 6
_SAMPLED_ROWS = 15
_FAR_FROM_ZERO = 100


def times(block: Array, coef: Array) -> Array:
    """(rows, features) by (models, features): (models, rows)."""
    return (block @ coef.T).T if is_sparse(block) else coef @ block.T


def transposed_times(block: Array, values: Array) -> Array:
    """(rows, features) by (models, rows): (models, features)."""
    return (block.T @ values.T).T if is_sparse(block) else values @ block


class Columns(NamedTuple):
    """Under each of several sets of row weights: (sets, features)."""

    means: Array
    """Zero if there is no intercept to absorb them."""
    squares: Array
    """Weighted sums of squares about `means`. Zero for a column that does not vary."""


class Design:
    """X in float64. With an intercept, a column that lies far from zero is moved by `shift`."""

    def __init__(
        self, resources: Resources, X: Array, has_intercept: bool, shift: HostArray | None = None
    ) -> None:
        """A `shift` is given when these rows are a part of the data, and are read only once."""
        self.resources, self.has_intercept = resources, has_intercept
        self.n_rows, self.n_features = map(int, X.shape)
        device, is_part = resources.device, shift is not None
        if shift is None:
            shift = far_columns(device, X) if has_intercept else np.zeros(self.n_features)
        if is_sparse(X) and shift.any():
            X = dense(X) if is_part else _shifted(device, X, shift)
        self._X, self.shift = X, device.put(shift)
        self._shares: dict[int, list[list[slice]]] = {}
        self._moves = bool(shift.any()) and not is_sparse(X)
        if not (is_sparse(X) or is_part) and 8 * count_values(X) < resources.budget:
            self._X, self._moves = self.block(slice(0, self.n_rows)), False

    def block(self, rows: HostArray | slice) -> Array:
        block, xp = self.resources.device.take_rows(self._X, rows), self.resources.xp
        if is_sparse(block):
            return block
        return block - self.shift if self._moves else xp.astype(block, xp.float64, copy=False)

    def unshifted(self, coef: Array, intercept: Array) -> Array:
        """The intercept of a model, for the user's X."""
        return intercept - coef @ self.shift

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self._X)

    @property
    def n_values(self) -> int:
        return count_values(self._X)

    def total(self, function: Callable[[slice, Array], Sums], n_models: int) -> Sums:
        """The sums of `function(rows, block)` over pieces of the rows, on the threads."""

        def add_up(pieces: Sequence[slice]) -> Sums:
            return reduce(_add, (function(rows, self.block(rows)) for rows in pieces))

        if self.is_sparse:
            return reduce(_add, self.resources.map(lambda p: function(*p), self._sparse_pieces))
        if n_models not in self._shares:
            self._shares[n_models] = self._share_out(n_models)
        return reduce(_add, self.resources.map_blas(add_up, self._shares[n_models]))

    def _share_out(self, n_models: int) -> list[list[slice]]:
        """Each thread's pieces."""
        resources = self.resources.scaled_to(self.n_values * (4 + n_models) // 32)
        row_bytes = 8 * (self.n_features + _ARRAYS_PER_MODEL * n_models)
        on_cpu = max(_CPU_PIECE_BYTES, _FEWEST_PIECE_ROWS * 8 * self.n_features)
        on_cpu = max(on_cpu, min(_LONG_PIECE_ROWS * row_bytes, _LONG_PIECE_BYTES))
        pieces, n = resources.chunks(self.n_rows, row_bytes, on_cpu), resources.n_threads
        return [pieces[i::n] for i in range(min(n, len(pieces)))]

    @cached_property
    def _sparse_pieces(self) -> list[tuple[slice, Array]]:
        """One for each thread, cut once, because a slice of a sparse matrix is a copy."""
        count = min(self.resources.threads_for(2 * self.n_values), self.n_rows)
        if count == 1:
            return [(slice(0, self.n_rows), self._X)]
        ends = [self.n_rows * i // count for i in range(count + 1)]
        return [(rows, self.block(rows)) for rows in map(slice, ends[:-1], ends[1:])]

    def times(self, coef: Array) -> Array:
        result = self.resources.device.empty((coef.shape[0], self.n_rows), coef.dtype)

        def fill(rows: slice, block: Array) -> Sums:
            result[:, rows] = times(block, coef)
            return ()

        self.total(fill, coef.shape[0])
        return result

    def transposed_times(self, values: Array) -> Array:
        (result,) = self.total(
            lambda rows, block: (transposed_times(block, values[:, rows]),), values.shape[0]
        )
        return result

    def columns(self, weights: Array) -> Columns:
        """`weights` is (sets, rows)."""
        xp = self.resources.xp

        def sums(rows: slice, block: Array) -> Sums:
            with np.errstate(over="ignore", invalid="ignore"):
                squared = with_values(block, block.data**2) if is_sparse(block) else block**2
                return tuple(transposed_times(b, weights[:, rows]) for b in (block, squared))

        first, second = self.total(sums, weights.shape[0])
        if not xp.all(xp.isfinite(second)):
            raise ValueError(OVERFLOW)
        means = divide(xp, first, xp.sum(weights, axis=1)[:, None]) * float(self.has_intercept)
        squares = second - first * means
        return Columns(means, xp.where(squares > 1e-13 * second, squares, 0.0))

    def grams(
        self,
        roots: Callable[[HostArray | slice, Array], Array],
        shape: tuple[int, int],
        rows: HostArray | None,
    ) -> Array:
        """For each set, B'B. A row of B is a row of [X, 1] times each of its roots, side by side.

        `roots(index, block)` gives (sets, copies, rows), where `shape` is (sets, copies). A sample
        of `rows` stands for all of them.
        """
        resources, xp, width = self.resources, self.resources.xp, self.n_features + 1
        n_rows, (n_sets, n_copies) = self.n_rows if rows is None else len(rows), shape

        def products(chunk: slice) -> Array:
            index = chunk if rows is None else rows[chunk]
            block = dense(self.block(index))
            scaled = resources.device.empty((n_sets, block.shape[0], n_copies, width), xp.float64)
            scaled[..., :-1] = block[:, None, :]
            scaled[..., -1] = float(self.has_intercept)
            scaled *= xp.matrix_transpose(roots(index, block))[..., None]
            scaled = xp.reshape(scaled, (n_sets, -1, n_copies * width))
            return xp.matrix_transpose(scaled) @ scaled

        row_bytes = 8 * n_sets * n_copies * width
        on_cpu = max(_CPU_PIECE_BYTES, 4 * n_copies * width * row_bytes)
        chunks = resources.chunks(n_rows, row_bytes, on_cpu)
        n_threads = min(resources.threads_for(n_rows * row_bytes // 8), len(chunks))
        shares = [chunks[i::n_threads] for i in range(n_threads)]
        result = sum(resources.map_blas(lambda share: sum(map(products, share)), shares))
        return result * (self.n_rows / n_rows)

    def weighted_grams(self, weights: Array) -> Array:
        """Of [X, 1], under each of `weights`, which is (sets, rows)."""
        xp, n_sets, width = self.resources.xp, weights.shape[0], self.n_features + 1
        if n_sets < width or self.is_sparse:
            roots = xp.sqrt(weights)[:, None, :]
            return self.grams(lambda rows, _: roots[..., rows], (n_sets, 1), None)

        def sums(rows: slice, block: Array) -> Sums:
            """One large product, which is several times quicker than a small one for each set."""
            ones = xp.full_like(block[:, :1], float(self.has_intercept))
            block = xp.concat([block, ones], axis=1)
            pairs = xp.reshape(block[:, :, None] * block[:, None, :], (-1, width**2))
            return (weights[:, rows] @ pairs,)

        (result,) = self.total(sums, -(-(width**2) // _ARRAYS_PER_MODEL))
        return xp.reshape(result, (n_sets, width, width))

    def sample(self, n_rows: int) -> HostArray | None:
        """So many random rows, in order. None if that is most of them."""
        return np.sort(self._shuffled_rows[:n_rows]) if 1.5 * n_rows < self.n_rows else None

    @cached_property
    def _shuffled_rows(self) -> HostArray:
        return np.random.default_rng(0).permutation(self.n_rows)

    @cached_property
    def by_column(self) -> Array:
        """A copy that holds each column in one run: CSC, or dense and transposed."""
        resources = self.resources
        size = self.n_values * (12 if self.is_sparse else 8)
        resources.require(size, "A copy of X by columns", "Use fewer rows or features.")
        if self.is_sparse:
            return self._X.tocsc()
        result = resources.device.empty((self.n_features, self.n_rows), resources.xp.float64)

        def fill(rows: slice, block: Array) -> Sums:
            result[:, rows] = block.T
            return ()

        self.total(fill, 0)
        return result


def far_columns(device: Device, X: Array) -> HostArray:
    """Their medians, which a few huge held-out rows cannot drag away. Zero for the others."""
    n_rows, n_features = map(int, X.shape)
    rows = np.linspace(0, n_rows - 1, _SAMPLED_ROWS).astype(np.int64)
    sample = device.to_host(dense(device.take_rows(X, rows))).astype(np.float64)
    (full,) = np.nonzero(sample.all(axis=0))
    median = np.sort(sample[:, full], axis=0)[_SAMPLED_ROWS // 2]
    spread = np.sort(np.abs(sample[:, full] - median), axis=0)[_SAMPLED_ROWS // 2]
    shift = np.zeros(n_features)
    shift[full] = np.where(np.abs(median) > _FAR_FROM_ZERO * spread, median, 0)
    if shift.any() and is_sparse(X):
        shift *= np.bincount(device.to_host(X.indices), minlength=n_features) == n_rows
    return shift


def _shifted(device: Device, X: Array, shift: HostArray) -> Array:
    """Sparse X, whose shifted columns store every row."""
    return with_values(X, X.data - device.xp.take(device.put(shift), X.indices))


def _add(one: Sums, other: Sums) -> Sums:
    return tuple(a + b for a, b in zip(one, other, strict=True))


def divide(xp: Array, part: Array, whole: Array) -> Array:
    """Zero where `whole` is."""
    return part / xp.where(whole > 0, whole, xp.inf)
