"""Weighted means and second moments of [X, y], for every split of a group from one pass.

Each block is summed about its own mean, and a split adds up its blocks. Nothing is ever taken
away from a total, so a huge held-out row cannot cancel the training rows' digits.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.rows import OVERFLOW, Table, varies

_OPERATIONS_WORTH_BLAS_THREADS = 2**26  # waking them takes milliseconds if the cores are busy


class Moments(NamedTuple):
    """Of several sets of rows, which the first axis counts."""

    weight: HostArray
    centre: Array
    offset: Array
    scatter: Array
    """Sums of products about the mean: (sets, columns, columns)."""

    @property
    def mean(self) -> Array:
        return self.centre + self.offset

    def select(self, sets: slice) -> "Moments":
        return Moments(self.weight[sets], *(array[sets, ...] for array in self[1:]))

    def take(self, device: Device, sets: HostArray) -> "Moments":
        return Moments(self.weight[sets], *(device.take_rows(array, sets) for array in self[1:]))


def block_moments(
    table: Table, blocks: list[HostArray], most_pieces: int
) -> tuple[Moments, HostArray]:
    """The moments of the blocks, cut into pieces for the threads, and the block of each piece."""
    xp, blocks = table.resources.xp, [table.weighted(rows) for rows in blocks]
    n_rows = sum(map(len, blocks))
    resources = table.resources.scaled_to(table.width * n_rows)
    wanted = min(resources.n_threads * (1 if len(blocks) == 1 else 4), most_pieces)
    piece_rows = max(-(-n_rows // wanted), 2 * table.width)
    pieces = [
        (block, piece)
        for block, rows in enumerate(blocks)
        if len(rows)
        for piece in np.array_split(rows, -(-len(rows) // piece_rows))
    ]
    is_small = n_rows * table.width**2 < _OPERATIONS_WORTH_BLAS_THREADS
    with resources.own_threads() if is_small else nullcontext():
        parts = resources.map_blas(lambda piece: _moments_of(table, piece[1]), pieces)
    moments = concatenate(xp, parts)
    if not xp.all(xp.isfinite(moments.scatter)):
        raise ValueError(OVERFLOW)
    return moments, np.array([block for block, _ in pieces])


def _moments_of(table: Table, rows: HostArray) -> Moments:
    device, xp = table.resources.device, table.resources.xp
    scatter, means = device.full((table.width, table.width), 0.0, xp.float64), []
    with np.errstate(over="ignore", invalid="ignore"):
        for chunk in table.chunks(rows):
            block, *mean = table.centred(chunk)
            scatter += block.T @ block
            means.append(mean)
        weights, centres, offsets = zip(*means, strict=True)
        weight, centre, offset = np.array(weights), xp.stack(centres), xp.stack(offsets)
        scatter -= (offset.T * device.put(weight)) @ offset
        if len(weight) == 1:
            return Moments(weight, centre, offset, scatter[None, ...])
        return _merge(device, weight[None, :], centre, offset, scatter[None, ...])


def combine(device: Device, blocks: Moments, counts: HostArray) -> Moments:
    """The moments of sets that hold each block `counts[set, block]` times."""
    if counts.size == 1 and counts[0, 0] == 1:
        return blocks
    xp, (n_blocks, width, _) = device.xp, blocks.scatter.shape
    within = device.put(counts.astype(np.float64)) @ xp.reshape(blocks.scatter, (n_blocks, -1))
    within = xp.reshape(within, (len(counts), width, width))
    return _merge(device, counts * blocks.weight, blocks.centre, blocks.offset, within)


def concatenate(xp: Array, runs: Sequence[Moments]) -> Moments:
    if len(runs) == 1:
        return runs[0]
    weights, *arrays = zip(*runs, strict=True)
    return Moments(np.concatenate(weights), *map(xp.concat, arrays))


def _merge(
    device: Device, weights: HostArray, centre: Array, offset: Array, within: Array
) -> Moments:
    """Add the scatter between the blocks' means to the scatter `within` them."""
    xp, total = device.xp, weights.sum(axis=1)
    shares = device.put(weights / np.where(total > 0, total, 1)[:, None])
    anchor = xp.take(centre, device.put(weights.argmax(axis=1)), axis=0)
    gaps = (centre - anchor[:, None, :]) + offset  # (sets, blocks, columns)
    mean_gap = shares[:, None, :] @ gaps
    gaps = (gaps - mean_gap) * device.put(np.sqrt(weights))[:, :, None]
    within += xp.matrix_transpose(gaps) @ gaps
    return Moments(total, anchor, mean_gap[:, 0, :], within)


def normal_equations(
    device: Device, moments: Moments, n_features: int, fit_intercept: bool
) -> tuple[Array, Array]:
    """X'X and X'y for each set."""
    xp, mean, weight = device.xp, moments.mean, device.put(moments.weight)[:, None]
    is_live = xp.astype(varies(xp.linalg.diagonal(moments.scatter), weight, mean), xp.float64)
    products = moments.scatter[:, :n_features, :] * is_live[:, None, :]
    products *= is_live[:, :n_features, None]
    if not fit_intercept:
        products += (weight * mean)[:, :n_features, None] * mean[:, None, :]
    return products[:, :, :n_features], products[:, :, n_features:]


def mean_squared_errors(
    device: Device, rows: Moments, coef: Array, intercept: Array
) -> Array | None:
    """Of models (models, targets, features) on one set of rows. None if too many digits cancel."""
    if rows.weight[0] == 0:
        return None
    xp, n_features = device.xp, coef.shape[2]
    scatter, mean = rows.scatter[0, ...], rows.mean[0, :]
    squares = xp.linalg.diagonal(scatter)
    flat = xp.reshape(coef, (-1, n_features))
    fitted = xp.reshape(flat @ scatter[:n_features, :n_features], coef.shape)
    spread = xp.sum(coef * (fitted - 2 * scatter[n_features:, :n_features]), axis=2)
    bias = mean[n_features:] - coef @ mean[:n_features] - intercept
    errors = spread + squares[n_features:] + float(rows.weight[0]) * bias**2
    roots = xp.sqrt(xp.abs(squares))
    largest_term = (xp.abs(coef) @ roots[:n_features] + roots[n_features:]) ** 2
    weight = float(rows.weight[0])
    is_sound = (errors >= 1e-7 * largest_term) & varies(errors, weight, mean[n_features:])
    return errors / weight if xp.all(is_sound) else None
