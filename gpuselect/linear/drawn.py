"""Moments of many bootstrap draws, a few draws to each pass over the rows.

Most rows are drawn 0, 1 or 2 times, so g draws sort the rows into 3^g blocks. Each block's products
are summed once, and a draw adds up the blocks. The few further copies are added draw by draw.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.moments import Moments
from gpuselect.linear.rows import Table
from gpuselect.resampling.splits import Draw

_KINDS = 3
_MOST_TO_A_PASS = 5  # their blocks' numbers fit in a byte, which NumPy sorts in linear time
_ROWS_WORTH_A_BLOCK, _BLOCKS_WORTH_A_PASS = 200, 27
_SAMPLED_ROWS = 15
_CPU_PIECE_BYTES, _CPU_BLOCKS_BYTES, _CPU_KEPT_BYTES = 2**20, 2**28, 2**25
# The share of a column's squares about the common centre that must be left about its own mean.
LEAST_SHARE_LEFT = 0.01


class DrawnMoments:
    """Sums run over Z: the rows of [X, y, 1] less a common centre, times their root weights."""

    def __init__(self, table: Table) -> None:
        self._table, self._resources = table, table.resources
        self._n_rows, self._width = len(table.data.y), table.width + 1
        self._centre = typical_row(table)
        row_bytes = 8 * self._width
        on_cpu = max(_CPU_PIECE_BYTES, 8 * self._width * row_bytes)
        self._piece_rows = max(self._resources.batch_bytes(3 * on_cpu) // (3 * row_bytes), 16)
        self._kept = None
        if self._n_rows * row_bytes <= self._resources.batch_bytes(_CPU_KEPT_BYTES):
            self._kept = self._read(self._resources.device.arange(self._n_rows))

    def of(self, draws: Sequence[Draw]) -> tuple[Moments, Moments, HostArray]:
        """Of the training rows and of the test rows, and whether each draw's kept their digits."""
        resources, xp, size = self._resources, self._resources.xp, self._draws_to_a_pass
        passes = [draws[first : first + size] for first in range(0, len(draws), size)]
        resources = resources.scaled_to(self._n_rows * self._width**2 // 8)
        sums = xp.concat(resources.map_blas(self._sum_products, passes), axis=1)
        (train, is_train_kept), (test, is_test_kept) = (self._centred(sums[i, ...]) for i in (0, 1))
        return train, test, resources.device.to_host(is_train_kept & is_test_kept)

    @property
    def window(self) -> int:
        """Enough draws to keep the threads busy. On a CPU, more would only leave the cache."""
        round_ = self._draws_to_a_pass * self._resources.n_threads
        that_fit = self._resources.batch_bytes(_CPU_KEPT_BYTES) // (16 * self._width**2)
        return max(that_fit // round_, 1) * round_

    @cached_property
    def _draws_to_a_pass(self) -> int:
        most_blocks = min(
            max(self._n_rows // _ROWS_WORTH_A_BLOCK, _BLOCKS_WORTH_A_PASS),
            self._n_rows // self._width,
            self._resources.batch_bytes(_CPU_BLOCKS_BYTES) // (16 * self._width**2),
        )
        return 1 + sum(_KINDS**g <= most_blocks for g in range(2, _MOST_TO_A_PASS + 1))

    def _read(self, rows: Array) -> Array:
        if self._kept is not None:
            return self._resources.xp.take(self._kept, rows, axis=0)
        table, index = self._table, self._resources.device.to_host(rows)
        block = table.read(index, n_spare=1)
        block[:, -1] = 1.0
        block -= self._centre
        if table.data.weights is not None:
            block *= table.root_weights(index)[:, None]
        return block

    def _sum_products(self, draws: Sequence[Draw]) -> Array:
        """Z'Z of each draw's training rows and of its test rows: (2, draws, width, width)."""
        xp = self._resources.xp
        with np.errstate(over="ignore", invalid="ignore"):
            sums = self._sum_blocks([draw.counts for draw in draws])
            sums = xp.reshape(sums, (2, len(draws), self._width, self._width))
            for i, draw in enumerate(draws):
                (rows,) = xp.nonzero(draw.counts >= _KINDS)
                roots = xp.sqrt(xp.astype(xp.take(draw.counts, rows) - (_KINDS - 1), xp.float64))
                for piece in self._pieces(rows.shape[0]):
                    block = self._read(rows[piece])
                    block *= roots[piece, None]
                    sums[0, i, ...] += block.T @ block
        return sums

    def _sum_blocks(self, counts: list[Array]) -> Array:
        device, xp = self._resources.device, self._resources.xp
        block_of_row = device.full(self._n_rows, 0, xp.uint8)
        for of_draw in counts:
            block_of_row *= _KINDS
            block_of_row += xp.astype(xp.minimum(of_draw, _KINDS - 1), xp.uint8)
        order = xp.argsort(block_of_row, stable=True)
        copies = np.indices([_KINDS] * len(counts)).reshape(len(counts), -1)  # (draws, blocks)
        shares = device.put(np.concatenate([copies, copies == 0]).astype(np.float64))
        numbers = device.put(np.arange(copies.shape[1] + 1, dtype=np.uint8))
        starts = device.to_host(xp.searchsorted(xp.take(block_of_row, order), numbers))
        sums = device.full((2 * len(counts), self._width**2), 0.0, xp.float64)
        for piece in self._pieces(self._n_rows):
            rows = self._read(order[piece])
            first, last = np.searchsorted(starts, [piece.start, piece.stop - 1], "right") - 1
            cuts = np.clip(starts[first : last + 2] - piece.start, 0, rows.shape[0]).tolist()
            blocks = (rows[a:b, :] for a, b in pairwise(cuts))
            products = xp.concat([block.T @ block for block in blocks])
            sums += shares[:, int(first) : int(last) + 1] @ xp.reshape(
                products, (len(cuts) - 1, -1)
            )
        return sums

    def _pieces(self, n_rows: int) -> list[slice]:
        size = self._piece_rows
        return [slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size)]

    def _centred(self, sums: Array) -> tuple[Moments, Array]:
        """Moments about each set's own mean, and whether they kept their digits."""
        device, xp, weight = self._resources.device, self._resources.xp, sums[:, -1, -1]
        with np.errstate(over="ignore", invalid="ignore"):
            offset = sums[:, -1, :-1] / xp.where(weight > 0, weight, 1.0)[:, None]
            scatter = sums[:, :-1, :-1] - offset[:, :, None] * sums[:, -1:, :-1]
            before, after = xp.linalg.diagonal(sums)[:, :-1], xp.linalg.diagonal(scatter)
            is_kept = xp.all(xp.isfinite(after) & (after >= LEAST_SHARE_LEFT * before), axis=1)
        centre = xp.broadcast_to(self._centre[:-1], offset.shape)
        return Moments(device.to_host(weight), centre, offset, scatter), is_kept


def typical_row(table: Table) -> Array:
    """Medians, which a few huge held-out rows cannot drag away from the training rows, then 0."""
    rows = table.weighted(np.arange(len(table.data.y)))
    sample = table.read(rows[np.linspace(0, len(rows) - 1, _SAMPLED_ROWS).astype(np.int64)], 1)
    sample[:, -1] = 0.0
    return table.resources.xp.sort(sample, axis=0)[_SAMPLED_ROWS // 2, :]
