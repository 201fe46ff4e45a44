"""A forest's predictions. One walk serves every prefix of its trees and every cut of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.categories import as_ranks
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.planting import Cut

_CPU_CHUNK_BYTES = 2**24
_BYTES_PER_WALK = 32


class View(NamedTuple):
    """The first `n_trees` of a forest under `cut`, which is None for whole trees."""

    n_trees: int
    cut: Cut | None


def find_leaves(forest: Forest, X: Array) -> Array:
    """The leaf that each row reaches in each tree: (trees, rows)."""
    device = forest.device
    X = as_ranks(device, X, forest.known)
    leaves = device.empty((forest.n_trees, X.shape[0]), device.xp.int32)
    device.kernels("gpuselect.trees").find_leaves(device, forest, X, leaves)
    return leaves


def row_chunks(resources: Resources, forest: Forest, X: Array, n_rows: int) -> list[slice]:
    return resources.chunks(n_rows, 4 * forest.n_trees + 8 * X.shape[1], _CPU_CHUNK_BYTES)


def _by_cut(views: Sequence[View]) -> dict[Cut | None, list[int]]:
    """The views of each cut, with the fewest trees first."""
    by_cut: dict[Cut | None, list[int]] = {}
    for index in sorted(range(len(views)), key=lambda index: views[index].n_trees):
        by_cut.setdefault(views[index].cut, []).append(index)
    return by_cut


def average(
    resources: Resources,
    forest: Forest,
    views: Sequence[View],
    X: Array,
    rows: HostArray | None,
    width: int,
    is_out: Array | None = None,
) -> Array:
    """Mean targets or class probabilities of `X[rows]`: (views, rows, outputs).

    `width` is the number of classes or outputs, and 0 for a single target. Given `is_out`, which is
    (trees, rows), a row has only the trees that it marks, and is NaN if there are none.
    """
    device, xp, n_rows = resources.device, resources.xp, X.shape[0] if rows is None else len(rows)
    result, by_cut = device.empty((len(views), n_rows, max(width, 1)), xp.float64), _by_cut(views)
    ends = resources.map(lambda cut: _ends(forest, cut), list(by_cut))

    def average_chunk(chunk: slice) -> None:
        leaves = find_leaves(forest, device.take_rows(X, chunk if rows is None else rows[chunk]))
        leaves = leaves if is_out is None else xp.where(is_out[:, chunk], leaves, -1)
        for cut_ends, indices in zip(ends, by_cut.values(), strict=True):
            stops = [views[index].n_trees for index in indices]
            running = running_sums(device, forest.value, leaves, cut_ends, width, stops)
            for index, stop, sums in zip(indices, stops, running, strict=True):
                count = stop if is_out is None else _count_votes(xp, is_out[:stop, chunk])
                result[index, chunk, :] = _outputs(forest, sums / count, width)

    resources = resources.scaled_to(_BYTES_PER_WALK * forest.n_trees * n_rows)
    resources.map(average_chunk, row_chunks(resources, forest, X, n_rows))
    return result


def running_sums(
    device: Device, values: Any, leaves: Array, ends: Array, width: int, stops: Iterable[int]
) -> Iterator[Array]:
    """The sums of `values` over the first trees, up to each of `stops`. It reuses one array.

    Trees are added in order, so that every device rounds alike. A leaf of -1 is skipped.
    """
    kernels, is_sparse = device.kernels("gpuselect.trees"), isinstance(values, Shares)
    sums = device.full((leaves.shape[1], width if is_sparse else 1), 0.0, device.xp.float64)
    add, n_summed = kernels.add_shares if is_sparse else kernels.add_values, 0
    for stop in stops:
        if stop > n_summed:
            add(device, values, leaves[n_summed:stop, :], ends, sums)
        n_summed = stop
        yield sums


def _count_votes(xp: Any, is_out: Array) -> Array:
    counts = xp.astype(xp.count_nonzero(is_out, axis=0), xp.float64)
    return xp.where(counts > 0, counts, np.nan)[:, None]


def out_of_bag_mask(
    resources: Resources, n_members: int, n_rows: int, sample_counts: Callable[[range], Array]
) -> Array:
    """Whether each member's sample lacks each row: (members, rows)."""
    resources.require(n_members * n_rows, "The out-of-bag rows", "Lower n_estimators.")
    is_out = resources.device.empty((n_members, n_rows), resources.xp.bool)

    def fill(members: slice) -> None:
        is_out[members, :] = sample_counts(range(members.start, members.stop)) == 0

    resources.map(fill, resources.chunks(n_members, 5 * n_rows, _CPU_CHUNK_BYTES))
    return is_out


def _ends(forest: Forest, cut: Cut | None) -> Array:
    return forest.device.empty(0, forest.device.xp.int32) if cut is None else forest.ends(cut)


def _outputs(forest: Forest, means: Array, width: int) -> Array:
    """With one class or two, trees hold only the share of the second."""
    if isinstance(forest.value, Shares) or not width:
        return means
    return forest.device.xp.concat([1 - means, means], axis=1)[:, :width]
