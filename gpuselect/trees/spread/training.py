"""A `Training` whose rows lie in partitions, and the trees that grow on it."""

from functools import cached_property
from typing import Any

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import Parts, each, over
from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.types import HostArray
from gpuselect.trees.forest import NODE_BYTES, Forest, assemble
from gpuselect.trees.growing import SMALLER_FOREST
from gpuselect.trees.planting import Cut
from gpuselect.trees.records import NodeRecords
from gpuselect.trees.spread.binning import bin_counts
from gpuselect.trees.spread.draws import SpreadDraws, SpreadSubsamples
from gpuselect.trees.spread.fold import SpreadFold
from gpuselect.trees.spread.levels import Plot, grow_levels
from gpuselect.trees.spread.passes import Ground
from gpuselect.trees.training import ROOT, Training, count_draws, tree_keys


class SpreadTraining(Training):
    fold: SpreadFold

    def _plan_draws(self, weights: Column | None, estimator: Any) -> Any:
        max_samples, n_rows = getattr(estimator, "max_samples", None), len(self.fold.rows)
        n_draws = count_draws(max_samples, n_rows, weights)
        if self.growth.bootstrap:
            return SpreadDraws(self.fold, n_rows, n_draws, weights)
        return None if max_samples is None else SpreadSubsamples(self.fold, n_draws, weights)

    def weights(self, trees: range) -> Parts:
        """Each tree's integer weight for each row, on the host."""
        weights: Parts = (
            self.sample_counts(trees) if self._draws else each(np.atleast_2d, self._fixed)
        )
        if self._balances_samples:
            counts, y = weights.keep(), self.fold.y
            units = self._class_units(over(_class_sizes, counts, y, self.fold.n_classes))
            weights = each(lambda counts, y: counts.astype(np.int64) * units[:, y], counts, y)
        return weights

    @cached_property
    def _ground(self) -> tuple[Parts, Parts, Parts]:
        fold, bins = self.fold, self.binned().bins.by_row
        y = each(lambda y: np.reshape(y + 0.0, (len(y), -1)), fold.y)  # and -0.0 becomes 0.0
        # Several outputs are centred beforehand, as in a `Planting`.
        targets = each(
            lambda y, centres: y[None] - centres, y, self._centres * (fold.n_outputs > 0)
        )
        marks = each(np.ndarray.view, each(np.ascontiguousarray, y), np.int64)
        return bins, fold.put(each(np.ascontiguousarray, targets), bins), fold.put(marks, bins)

    def grow(self, trees: range, cut: Cut, weights: Parts, unit: float | None = None) -> Forest:
        """`weights` are on their partitions' devices. Each stands for `unit`, if that is given."""
        fold, binned, (bins, *targets) = self.fold, self.binned(), self._ground
        recipe = self.recipe_under(cut)._replace(
            centre=0.0 if fold.n_outputs else self.recipe.centre,
            weight_unit=unit or self.recipe.weight_unit,
        )
        columns = np.broadcast_to(np.arange(len(self.kinds)), (len(trees), len(self.kinds)))
        plot = Plot(
            Ground(bins, weights, *targets),
            binned.bins,
            bin_counts(binned, fold.data.coding),
            self.kinds,
            recipe,
            tree_keys(self.growth.seed, trees, ROOT),
            self._features(trees) if self.growth.subspace else columns,
            len(fold.rows),
            fold.budget,
        )
        levels, n_nodes = [], 0
        for level in grow_levels(plot):
            levels.append(level)
            n_nodes += level.facts.shape[1]
            what = f"Growing {len(trees):,} trees to depth {len(levels)}"
            fold.resources.require(2 * NODE_BYTES * n_nodes, what, SMALLER_FOREST)
        nodes = NodeRecords(*(np.concatenate(f, axis=-1) for f in zip(*levels, strict=True)))
        return self.finished(assemble(CPU, nodes, fold.has_shares), trees)


def _class_sizes(counts: HostArray, y: HostArray, n_classes: int) -> HostArray:
    return np.array([np.bincount(y, own, n_classes) for own in counts], np.int64)
