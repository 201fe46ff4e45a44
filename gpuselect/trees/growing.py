"""Grow several forests at once, in batches of trees that fit the memory budget."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuselect.backend import progress
from gpuselect.backend.resources import Resources
from gpuselect.trees.binning import SORT_BYTES_PER_VALUE
from gpuselect.trees.forest import MAX_NODES, NODE_BYTES, SHARE_BYTES, Forest, assemble, join
from gpuselect.trees.planting import Cut, Planting
from gpuselect.trees.rules import UNORDERED
from gpuselect.trees.training import MAX_ROWS, Training

# Scratch space for one row of one tree while it grows: its lists, its nodes and their sorting.
_GROWTH_BYTES_PER_ROW = 400
_BINS_BYTES_PER_VALUE = 4
_CPU_BATCH_BYTES = 2**26
_UPDATES_WORTH_A_BATCH = 2**16
SMALLER_FOREST = "Lower n_estimators or max_depth, or raise min_samples_leaf."


class Stand(NamedTuple):
    """Consecutive trees of one forest that grow under the same limits."""

    training: Training
    trees: range
    cut: Cut

    @property
    def n_rows(self) -> int:
        return len(self.training.fold.rows)

    @property
    def most_bytes(self) -> int:
        n_nodes: int = min(2 * self.n_rows, 2 ** min(self.cut.max_depth + 1, 32))
        fold = self.training.fold
        node_bytes = NODE_BYTES * (1 + fold.by_class + bool(fold.data.coding))
        return len(self.trees) * n_nodes * (node_bytes + SHARE_BYTES * fold.n_outputs)

    @property
    def tree_bytes(self) -> int:
        """Scratch space for one tree while it grows."""
        subspace, n_outputs = self.training.growth.subspace, self.training.fold.n_outputs
        own_bins = 2 * _BINS_BYTES_PER_VALUE * (subspace.size if subspace else 0)
        return self.n_rows * (_GROWTH_BYTES_PER_ROW + own_bins + 6 * SHARE_BYTES * n_outputs)


def require_few_rows(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"Trees take at most {MAX_ROWS:,} rows; got {n_rows:,}.")


def least_row_bytes(n_features: int) -> int:
    """To grow a tree on rows that are all in memory."""
    return _BINS_BYTES_PER_VALUE * n_features + SORT_BYTES_PER_VALUE + _GROWTH_BYTES_PER_ROW


def require_room(resources: Resources, n_rows: int, n_features: int, n_trees: int) -> None:
    """Refuse a forest that cannot fit however small its trees turn out."""
    require_few_rows(n_rows)
    what = f"Growing a tree on {n_rows:,} rows of {n_features:,} features"
    resources.require(n_rows * least_row_bytes(n_features), what, "Use fewer rows or features.")
    resources.require(2 * NODE_BYTES * n_trees, f"A forest of {n_trees:,} trees", SMALLER_FOREST)


def grow(resources: Resources, training: Training, plantings: Sequence[Planting]) -> Forest:
    """`training` made the first of the plantings. The others must be able to share its launch."""
    device, kernels = resources.device, resources.device.kernels("gpuselect.trees")
    launches = [plantings] if device.is_gpu else [[planting] for planting in plantings]
    has_subsets = UNORDERED in training.kinds
    grown = (kernels.grow(device, launch, has_subsets) for launch in launches)
    return join([assemble(device, nodes, training.fold.has_shares) for nodes in grown], resources)


def grow_forests(resources: Resources, forests: Sequence[Sequence[Stand]]) -> list[Forest]:

    def grow_batch(batch: list[tuple[Stand, range]]) -> list[Forest]:
        plantings = [
            p for stand, trees in batch for p in stand.training.plantings(trees, stand.cut)
        ]
        grown, parts, first = grow(resources, batch[0][0].training, plantings), [], 0
        for stand, trees in batch:
            parts.append(stand.training.finished(grown.trees(first, first + len(trees)), trees))
            first += len(trees)
            require_room_like(resources, parts[-1], len(stand.trees))
        progress.step(first)
        return parts

    batches = list(_batches(resources, [stand for stands in forests for stand in stands]))
    parts = [part for grown in resources.map(grow_batch, batches) for part in grown][::-1]
    result = []
    for stands in forests:
        own = [parts.pop()]
        missing = stands[-1].trees.stop - stands[0].trees.start - own[0].n_trees
        while missing:
            own.append(parts.pop())
            missing -= own[-1].n_trees
        result.append(join(own, resources))
    return result


def require_room_like(resources: Resources, first_trees: Forest, n_trees: int) -> None:
    """The first trees show how large the forest will be. Joining its parts takes as much again."""
    factor = n_trees / first_trees.n_trees
    what = f"A forest of {n_trees:,} trees like the first"
    resources.require(2 * factor * first_trees.n_bytes, what, SMALLER_FOREST)
    if factor * first_trees.n_nodes > MAX_NODES:
        raise ValueError(f"{what} has more than {MAX_NODES:,} nodes. {SMALLER_FOREST}")


def _batches(resources: Resources, stands: list[Stand]) -> Iterator[list[tuple[Stand, range]]]:
    """A CPU thread takes a few trees of one stand. A GPU takes all the stands that fit."""
    room = resources.batch_bytes(_CPU_BATCH_BYTES)
    fair_share = sum(len(stand.trees) for stand in stands) // (4 * resources.n_threads)
    batch: list[tuple[Stand, range]] = []
    used = 0
    for stand in stands:
        tree_bytes = stand.tree_bytes
        size = room // tree_bytes
        if resources.n_threads > 1:
            updates = stand.n_rows * stand.training.growth.max_features
            size = min(size, max(fair_share, _UPDATES_WORTH_A_BATCH // updates))
        for first in range(0, len(stand.trees), max(size, 1)):
            trees = stand.trees[first : first + max(size, 1)]
            used += len(trees) * tree_bytes
            if batch and (used > room or not _share_a_launch(resources, batch[0][0], stand)):
                yield batch
                batch, used = [], len(trees) * tree_bytes
            batch.append((stand, trees))
    if batch:
        yield batch


def _share_a_launch(resources: Resources, one: Stand, other: Stand) -> bool:
    first, second = one.training, other.training
    is_alike = first.fold.by_class == second.fold.by_class and not first.fold.n_outputs
    is_alike &= first.growth.subspace == second.growth.subspace
    return resources.device.is_gpu and (first is second or is_alike)
