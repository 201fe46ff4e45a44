"""Gradient boosting over partitions. Each keeps its rows' raw outputs from round to round."""

from operator import itemgetter
from typing import Any

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.itemwise import end_of_items, first_item, on_cpu, run_items
from gpuselect.backend.partitions import Parts, each, keep, over
from gpuselect.backend.partitions.evolving import Evolving
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import open_resources
from gpuselect.backend.types import Array, HostArray, float64, int64
from gpuselect.ensemble.family import Run
from gpuselect.ensemble.gradient import rules
from gpuselect.ensemble.gradient.chain import Boosted
from gpuselect.ensemble.gradient.family import GradientFamily
from gpuselect.ensemble.gradient.losses import quantiles_in_parts
from gpuselect.ensemble.gradient.rules import (
    BEND_SCALE,
    LEVEL,
    LOSS,
    MULTINOMIAL,
    PULL_SCALE,
    fixed_amount,
    fixed_mass,
    pull_and_bend,
    softmax_row,
)
from gpuselect.ensemble.gradient.run import GradientRun
from gpuselect.trees import records
from gpuselect.trees.fold import Fold
from gpuselect.trees.forest import Forest, assemble, join
from gpuselect.trees.rules import SUBSET_WORDS, UNORDERED
from gpuselect.trees.spread.binning import bin_counts
from gpuselect.trees.spread.fold import SpreadFold
from gpuselect.trees.spread.passes import Ground, route_part
from gpuselect.trees.spread.rows import NEXT
from gpuselect.trees.spread.stored import grow_together, routes_of, without_rows
from gpuselect.trees.stepwise import tables as t
from gpuselect.trees.stepwise.steps import record_tree


class SpreadGradientRun(GradientRun):
    fold: SpreadFold

    def _count_bytes(self, n_features: int, of_tallies: int) -> int:
        return 2 * len(self.baseline) * of_tallies

    def finish(self) -> None:
        fold, bins, (controls, unit) = self.fold, self.binned.bins.by_row, self._controls()
        y = fold.put(each(np.asarray, fold.y, np.float64), bins)
        weights = fold.put(each(np.divide, self._all_weights, unit), bins)
        raw, lanes = Evolving(self._first_raw(bins), _add_trees, bins), self._lanes()
        controls = np.tile(controls, (len(lanes), 1))
        while self.rounds_left():
            slopes = each(_slopes, controls[0], y, weights, raw.value)
            for i, most in enumerate(over(_largest, slopes, merge=np.maximum)):
                rules.choose_scales(controls[i], lanes[i].recipe, *most)
            fixed = keep(_fixed, controls, self.recipe.count_bits, weights, slopes)
            ground = Ground(bins, each(itemgetter(0), fixed), each(itemgetter(1), fixed))
            grow_together(ground, self.recipe, lanes, self.keys(1))
            trees, routes = zip(*map(self._record, lanes), strict=True)
            if self.loss.code == rules.QUANTILE:
                trees[0].value[:] = self._quantiles(raw.value, routes, trees[0].n_nodes)
            raw.advance((routes, [tree.value for tree in trees]))
            self.add(fold.resources, join(trees, fold.resources))
        self.close(fold.resources)

    def _first_raw(self, bins: Parts) -> Parts:
        if self._parts:
            raw = each(_outputs_of, self._as_chain(self._parts[0]), self.fold.features(None))
            return self.fold.put(raw, bins)
        baseline = self.baseline[:, None]
        return self.fold.put(each(lambda y: np.repeat(baseline, len(y), axis=1), self.fold.y), bins)

    def _lanes(self) -> list[t.Tables]:
        """One for each output."""
        tiled = without_rows(bin_counts(self.binned, self.fold.data.coding), self.max_bins)
        lane = t.Lane(tiled, self.kinds, self.recipe, self.max_leaves)
        tables = (t.make_tables(CPU, [lane], [1]) for _ in self.baseline)
        return [t.Tables._make(array[0] for array in own) for own in tables]

    def _record(self, tables: t.Tables) -> tuple[Forest, HostArray]:
        """The tree, and routes that lead to its leaves."""
        size, tables.plan[t.N_RECORDED] = tables.plan[t.N_NODES], 0
        facts, figures = (
            np.empty((records.N_FACTS, size), np.int32),
            np.empty((records.N_FIGURES, size)),
        )
        subsets = np.zeros((SUBSET_WORDS * (UNORDERED in self.kinds), size), np.int64)
        on_cpu(record_tree)(
            0, tables.plan, tables.recipe, tables.kinds, tables.nodes, tables.marks, tables.splits,
            *self.binned.bins[2:], facts, figures, subsets,
        )  # fmt: skip
        routes, nodes = routes_of(tables), tables.nodes[:size]
        is_leaf = nodes[:, t.CHILD] == 0
        routes[is_leaf, NEXT:] = -1 - nodes[is_leaf, t.RECORD, None]
        grown = records.NodeRecords(facts, figures, None, None, subsets)
        return assemble(CPU, grown, has_shares=False), routes

    def _quantiles(self, raw: Parts, routes: Any, n_nodes: int) -> HostArray:
        found = keep(_residuals, self.binned.bins.by_row, routes, raw, self.rows, self.y)
        residuals, leaves = (each(itemgetter(i), found) for i in range(2))
        values = quantiles_in_parts(residuals, leaves, n_nodes, self.fixed_weights, self.loss.level)
        return np.asarray(values * self._estimator.learning_rate)


class SpreadGradientFamily(GradientFamily):
    fold_type = SpreadFold

    def _start(self, fold: Fold, candidate: Any, seed: int) -> Run:
        return SpreadGradientRun(fold, candidate, seed)

    def _finish(self, runs: list[Any]) -> None:
        for run in runs:
            run.finish()


def _outputs_of(chain: Boosted, X: Array) -> HostArray:
    with open_resources(device_of(X), 1) as resources:
        outputs = chain.outputs(resources, X, None, [chain.n_stages])
        return np.ascontiguousarray(resources.device.to_host(outputs)[0].T)


def _slopes(controls: HostArray, y: Array, weights: Array, raw: Array) -> Array:
    """Each row's pull and bend: (outputs, 2, rows)."""
    device = device_of(raw)
    with device.activate():
        slopes = device.empty((raw.shape[0], 2, raw.shape[1]), raw.dtype)
        inputs = device.put(controls), y, weights, raw, device.xp.empty_like(raw)
        run_items(device, _find_slopes, y.size, *inputs, slopes)
        return slopes


def _find_slopes(
    controls: Array, y: Array, weights: Array, raw: Array, chances: Array, slopes: Array
) -> None:
    loss = int64(controls[LOSS])
    for row in range(first_item(), end_of_items(len(y))):
        if loss == MULTINOMIAL:
            softmax_row(raw, chances, row)
        for output in range(int64(len(raw))):
            target = float64(y[row] == float64(output)) if loss == MULTINOMIAL else y[row]
            guess = chances[output, row] if loss == MULTINOMIAL else raw[0, row]
            pull, bend = pull_and_bend(loss, controls[LEVEL], target, guess)
            slopes[output, 0, row] = pull * weights[row]
            slopes[output, 1, row] = bend * weights[row]


def _largest(slopes: Array) -> HostArray:
    device = device_of(slopes)
    with device.activate():
        return device.to_host(device.xp.max(device.xp.abs(slopes), axis=2))


def _fixed(controls: HostArray, bits: int, weights: Array, slopes: Array) -> tuple[Array, Array]:
    """The `weights` and `targets` of a `Ground`."""
    device, shape = device_of(slopes), (slopes.shape[0], slopes.shape[2])
    with device.activate():
        fixed = device.empty(shape, device.xp.int64), device.empty((*shape, 1), slopes.dtype)
        run_items(
            device, _fix_slopes, shape[1], device.put(controls), bits, weights, slopes, *fixed
        )
        return fixed


def _fix_slopes(
    controls: Array, bits: int, weights: Array, slopes: Array, bends: Array, pulls: Array
) -> None:
    for row in range(first_item(), end_of_items(len(weights))):
        for output in range(int64(len(slopes))):
            mass = fixed_mass(slopes[output, 1, row], controls[output, BEND_SCALE], bits)
            bends[output, row] = (mass >> bits) * int64(weights[row] > 0)
            amount = fixed_amount(slopes[output, 0, row], controls[output, PULL_SCALE])
            pulls[output, row, 0] = float64(amount)


def _leaves(bins: Array, routes: Any) -> Array:
    """(trees, rows)"""
    device, xp = device_of(bins), device_of(bins).xp
    return (
        xp.astype(route_part(bins, device.full((1, bins.shape[0]), 1, xp.uint8), routes), xp.int64)
        - 1
    )


def _add_trees(raw: Array, trees: tuple[Any, list[HostArray]], bins: Array) -> Array:
    device, (routes, values) = device_of(raw), trees
    with device.activate():
        xp, leaves = device.xp, _leaves(bins, routes)
        return raw + xp.stack([xp.take(device.put(v), leaves[i, :]) for i, v in enumerate(values)])


def _residuals(
    bins: Array, routes: Any, raw: Array, rows: HostArray, y: HostArray
) -> tuple[HostArray, HostArray]:
    """Of the rows that have weight, and their leaves."""
    device = device_of(raw)
    with device.activate():
        return y - device.to_host(raw)[0, rows], device.to_host(_leaves(bins, routes))[0, rows]
