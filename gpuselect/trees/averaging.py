"""A forest's predictions. One walk serves every prefix of its trees and every cut of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.forest import Forest, Shares
from gpuselect.trees.planting import Cut

_CPU_CHUNK_BYTES = 2**24


class View(NamedTuple):
    """The first `n_trees` of a forest under `cut`, which is None for whole trees."""

    n_trees: int
    cut: Cut | None


def find_leaves(forest: Forest, X: Array) -> Array:
    """The leaf that each row reaches in each tree: (trees, rows)."""
    device = forest.device
    leaves = device.empty((forest.n_trees, X.shape[0]), device.xp.int32)
    device.kernels("gpuselect.trees").find_leaves(device, forest, X, leaves)
    return leaves


def row_chunks(resources: Resources, forest: Forest, X: Array, n_rows: int) -> list[slice]:
    return resources.chunks(n_rows, 4 * forest.n_trees + 8 * X.shape[1], _CPU_CHUNK_BYTES)


def average(
    resources: Resources,
    forest: Forest,
    views: Sequence[View],
    X: Array,
    rows: HostArray | None,
    n_classes: int,
) -> Array:
    """Mean targets or class probabilities of `X[rows]`: (views, rows, outputs)."""
    device, n_rows = resources.device, X.shape[0] if rows is None else len(rows)
    result = device.empty((len(views), n_rows, max(n_classes, 1)), device.xp.float64)
    by_cut: dict[Cut | None, list[int]] = {}
    for index in sorted(range(len(views)), key=lambda index: views[index].n_trees):
        by_cut.setdefault(views[index].cut, []).append(index)
    ends = resources.map(lambda cut: _ends(forest, cut), list(by_cut))

    def average_chunk(chunk: slice) -> None:
        leaves = find_leaves(forest, device.take_rows(X, chunk if rows is None else rows[chunk]))
        for cut_ends, indices in zip(ends, by_cut.values(), strict=True):
            sums, n_summed = _zero_sums(forest, leaves.shape[1], n_classes), 0
            for index in indices:
                n_trees = views[index].n_trees
                if n_trees > n_summed:
                    _add(forest, leaves[n_summed:n_trees, :], cut_ends, sums)
                result[index, chunk, :] = _outputs(forest, sums / n_trees, n_classes)
                n_summed = n_trees

    resources.map(average_chunk, row_chunks(resources, forest, X, n_rows))
    return result


def average_out_of_bag(
    resources: Resources,
    forest: Forest,
    X: Array,
    rows: HostArray,
    n_classes: int,
    sample_counts: Callable[[range], Array],
) -> Array:
    """As `average`, over the trees whose sample lacks the row. NaN where there is none."""
    device, xp = resources.device, resources.xp
    sums, n_votes = _zero_sums(forest, len(rows), n_classes), device.full(len(rows), 0, xp.int64)

    def add_trees(trees: range) -> Array:
        part, is_out = forest.trees(trees.start, trees.stop), sample_counts(trees) == 0

        def add_chunk(chunk: slice) -> None:
            leaves = find_leaves(part, device.take_rows(X, rows[chunk]))
            _add(part, xp.where(is_out[:, chunk], leaves, -1), _ends(part, None), sums[chunk, :])

        resources.map(add_chunk, row_chunks(resources, part, X, len(rows)))
        return xp.count_nonzero(is_out, axis=0)

    for trees in resources.chunks(forest.n_trees, 5 * len(rows), on_cpu=2**27):
        n_votes += add_trees(range(trees.start, trees.stop))
    divisor = xp.where(n_votes > 0, xp.astype(n_votes, xp.float64), np.nan)
    return _outputs(forest, sums / divisor[:, None], n_classes)


def _ends(forest: Forest, cut: Cut | None) -> Array:
    return forest.device.empty(0, forest.device.xp.int32) if cut is None else forest.ends(cut)


def _zero_sums(forest: Forest, n_rows: int, n_classes: int) -> Array:
    width = n_classes if isinstance(forest.value, Shares) else 1
    return forest.device.full((n_rows, width), 0.0, forest.device.xp.float64)


def _add(forest: Forest, leaves: Array, ends: Array, sums: Array) -> None:
    """Add the trees in order, so that every device rounds alike. A leaf of -1 is skipped."""
    kernels = forest.device.kernels("gpuselect.trees")
    add = kernels.add_shares if isinstance(forest.value, Shares) else kernels.add_values
    add(forest.device, forest.value, leaves, ends, sums)


def _outputs(forest: Forest, means: Array, n_classes: int) -> Array:
    """With one class or two, trees hold only the share of the second."""
    if n_classes not in (1, 2):
        return means
    return forest.device.xp.concat([1 - means, means], axis=1)[:, :n_classes]
