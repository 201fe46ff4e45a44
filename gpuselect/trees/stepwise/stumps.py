"""Classification stumps under one set of weights after another: one pass over the rows each."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions.columns import Column
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.trees import records, rules
from gpuselect.trees.forest import Forest, assemble
from gpuselect.trees.planting import small_logarithms
from gpuselect.trees.pruning_path import class_impurity
from gpuselect.trees.settings import count_bins
from gpuselect.trees.stepwise import tables as t
from gpuselect.trees.stepwise.search import bins_beside
from gpuselect.trees.tallies import CUT, FEATURE, N_SPLIT_COLUMNS, SUBSET
from gpuselect.trees.training import Training


class StumpTables(NamedTuple):
    """The rows are sorted by class, and each class is summed as if it were a node."""

    tiles: Array
    n_bins: Array
    kinds: Array
    recipe: Array
    logs: Array
    bounds: Array
    plan: Array
    rows: Array
    starts: Array
    classes: Array
    fills: Array
    is_wrong: Array
    by_class: Array
    tallies: Array
    listed: Array
    scores: Array
    options: Array


class Stump(NamedTuple):
    split: HostArray | None
    below: int
    above: int
    masses: HostArray
    """(sides, classes)"""

    def mistakes(self, count_bits: int) -> tuple[int, int]:
        """The weight of the rows that it gets wrong, and that of all the rows."""
        weights = self.masses >> count_bits
        return int(weights.sum() - weights.max(axis=1).sum()), int(weights.sum())


class Stumps:
    """`rows` are those of the training's fold that have weight, sorted by class."""

    def __init__(self, resources: Resources, training: Training, rows: Column) -> None:
        self._resources, self._training = resources, training
        device, xp, fold = resources.device, resources.xp, training.fold
        max_bins = stump_bins(training, rows)
        self._binned = training.binned(max_bins)
        recipe, (tiled, labels) = training.recipe, self._held_here(rows, max_bins)
        if recipe.criterion == rules.VARIANCE:
            recipe = recipe._replace(criterion=rules.NEWTON)  # which ranks splits alike
        self._n_classes = n_classes = max(fold.n_classes, 2)
        n_features, self._missing, self._width = len(training.kinds), tiled.missing, tiled.width
        size = t.TALLY_BYTES * n_features * 2 * n_classes
        resources.require(size, "A stump's histograms", "Use fewer features or classes.")
        starts, fills = (
            np.searchsorted(labels, np.arange(n_classes + 1)),
            np.zeros((n_classes, t.N_FILL_COLUMNS), np.int64),
        )
        fills[:, t.TARGET], fills[:, t.FIRST_LISTED] = np.arange(n_classes), starts[:-1]
        fills[:, t.N_LISTED] = np.diff(starts)
        self._tables = StumpTables(
            tiles=tiled.tiles,
            n_bins=tiled.n_bins,
            kinds=device.put(training.kinds),
            recipe=device.put(np.array(recipe, np.float64)),
            logs=device.put(small_logarithms()),
            bounds=device.put([-np.inf, np.inf]),
            plan=device.put([len(labels), tiled.missing, tiled.width]),
            rows=xp.astype(device.arange(len(labels)), xp.int32),
            starts=device.put(starts),
            classes=device.put(labels.astype(np.int32)),
            fills=device.put(fills),
            is_wrong=device.empty(len(labels), xp.bool),
            by_class=device.empty((n_classes, n_features, t.TALLY_ROWS, 1), xp.int64),
            tallies=device.empty((n_features, t.TALLY_ROWS, 1 + recipe.n_columns), xp.int64),
            listed=device.empty((n_features, t.BYTE_BINS + 1), xp.int32),
            scores=device.empty(n_features, xp.float64),
            options=device.empty((n_features, N_SPLIT_COLUMNS), xp.int64),
        )
        self._n_bins = device.to_host(tiled.n_bins)

    def _held_here(self, rows: Column, max_bins: int) -> tuple[t.Tiled, HostArray]:
        """The bins and the classes of the rows that the search itself sums."""
        tiled = t.tile(self._resources, self._binned.bins, rows, max_bins)
        return tiled, self._training.fold.y[rows]

    def fit(self, masses: Array) -> tuple[Stump, Array]:
        """The best stump for rows with these `masses`, and whether it gets each of them wrong."""
        device, tables = self._resources.device, self._tables
        tables.by_class[...] = 0
        stump, feature, sides = self._search(masses)
        votes = (stump.masses >> self._training.recipe.count_bits).argmax(axis=1).astype(np.int32)
        by_bin = device.put(votes[sides.astype(np.intp)])
        kernels = device.kernels("gpuselect.trees.stepwise")
        kernels.mark_mistakes(device, tables, *divmod(feature, self._width), by_bin)
        return stump, tables.is_wrong

    def _search(self, masses: Array) -> tuple[Stump, int, HostArray]:
        """Add the rows to `by_class`. Returns the stump, its feature, and each bin's side."""
        device, tables = self._resources.device, self._tables
        device.kernels("gpuselect.trees.stepwise").search_stump(self._resources, tables, masses)
        scores = device.to_host(tables.scores)
        feature = int(scores.argmax())
        by_cell = device.to_host(tables.by_class[:, feature, : t.BYTE_BINS, 0]).T
        split, sides, beside = None, np.zeros(t.BYTE_BINS, bool), (0, 0)
        if scores[feature] != rules.NO_SPLIT and np.count_nonzero(by_cell.any(axis=0)) > 1:
            split = device.to_host(tables.options[feature, :]).copy()
            split[FEATURE], sides = feature, self._sides(feature, split)
            beside = bins_beside(
                by_cell.sum(axis=1, keepdims=True), self._n_bins[feature], split[CUT]
            )
        by_side = np.stack([by_cell[side].sum(axis=0) for side in (~sides, sides)])
        return Stump(split, *beside, by_side), feature, sides

    def _sides(self, feature: int, split: HostArray) -> HostArray:
        """Whether each bin goes right."""
        bins: Any = np.arange(t.BYTE_BINS)
        is_missing = bins == self._missing
        if self._training.kinds[feature] == rules.UNORDERED:
            bins = rules.in_subset(split, SUBSET, bins)
        bins[is_missing] = rules.MISSING_BIN
        return np.asarray(rules.goes_right(bins, split[CUT]))

    def forest(self, stumps: list[Stump], weight_unit: float) -> Forest:
        training, device, room = self._training, self._resources.device, 3 * len(stumps)
        n_words = rules.SUBSET_WORDS * (rules.UNORDERED in training.kinds)
        facts, figures = (
            np.zeros((records.N_FACTS, room), np.int32),
            np.zeros((records.N_FIGURES, room)),
        )
        subsets, shares = np.zeros((n_words, room), np.int64), np.zeros((room, self._n_classes))
        edges, first_edge = map(device.to_host, self._binned.bins[2:])
        bits, node = training.recipe.count_bits, 0
        for tree, (split, below, above, sides) in enumerate(stumps):
            masses = np.vstack([sides.sum(axis=0), sides])[: 1 if split is None else 3]
            counts, weights = (masses & (2**bits - 1)).sum(axis=1), (masses >> bits) * weight_unit
            totals = weights.sum(axis=1)
            shares[node : node + len(masses)] = own = weights / totals[:, None]
            for i in range(len(masses)):
                records.record_node(facts, figures, node + i, tree, min(i, 1), counts[i], totals[i])
            if split is not None:
                impurity = class_impurity(training.growth.criterion, own) * totals / totals[0]
                gain, feature = max(impurity[0] - impurity[1:].sum(), 0), split[FEATURE]
                test = rules.node_test(feature, split[CUT], counts[1], counts[0])
                records.record_split(facts, figures, node, test, below, above, 0.5, gain)
                if training.kinds[feature] == rules.UNORDERED:
                    records.record_subset(figures, subsets, node, split)
                records.record_threshold(facts, figures, node, edges, first_edge)
            node += len(masses)
        figures[records.VALUE], facts[records.N_SHARES] = shares[:, 1], self._n_classes
        classes = np.tile(np.arange(self._n_classes, dtype=np.int32), node)
        grown = (
            facts[:, :node],
            figures[:, :node],
            classes,
            shares[:node].ravel(),
            subsets[:, :node],
        )
        forest = assemble(CPU, records.NodeRecords(*grown), training.fold.by_class)
        return replace(forest, known=self._binned.known).to(device)


def stump_bins(training: Training, rows: Column) -> int:
    """A byte holds 256 bins, or 255 and missing values."""
    max_bins = count_bins(training.growth.max_bins)[0]
    return max_bins if max_bins < t.BYTE_BINS else t.BYTE_BINS - training.fold.has_missing(rows)
