"""One fit of gradient boosting: its rows, its settings in the kernels' units, and its trees."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from gpuselect.backend import progress
from gpuselect.backend.partitions import Parts, each, keep, over
from gpuselect.backend.partitions.columns import Column, total
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.family import Run
from gpuselect.ensemble.gradient import rules
from gpuselect.ensemble.gradient.chain import Boosted
from gpuselect.ensemble.gradient.losses import loss_of
from gpuselect.ensemble.gradient.watch import SpreadWatch, Watch
from gpuselect.ensemble.stopping import Patience, draw_validation, without
from gpuselect.trees.fold import Fold
from gpuselect.trees.forest import Forest, join
from gpuselect.trees.planting import UNLIMITED
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.rules import NEWTON
from gpuselect.trees.settings import feature_kinds
from gpuselect.trees.stepwise.tables import BYTE_BINS, TALLY_BYTES
from gpuselect.trees.training import ROOT, fixed_point_weights, most_weight, tree_keys

_MOST_ROWS = 2**26 - 1  # a bend keeps 62 - 2 log2(rows) bits
_ROWS_WORTH_STOPPING = _MOST_SCORED_ROWS = 10_000
_LEAST_BEND = 1e-3  # of a leaf, in rows of average weight


class GradientRun(Run):
    chain: Boosted

    def __init__(self, fold: Fold, estimator: Any, seed: int) -> None:
        self.fold, self._estimator, self._seed = fold, estimator, seed
        self.loss, n_features = loss_of(estimator, fold.n_classes), fold.data.X.shape[1]
        weights = fold.weighted(getattr(estimator, "class_weight", None), False)
        weights = fold.ones() if weights is None else weights
        self.loss.check(fold.y, weights)
        self.kinds = feature_kinds(estimator.monotonic_cst, fold)
        self._patience = Patience(int(estimator.n_iter_no_change), float(estimator.tol))
        self._watch: Watch | None = None
        self._given_weights = weights
        self._all_weights = weights = self._plan_stopping(weights)

        self.rows = each(np.flatnonzero, weights)
        self.y, self._weights = (keep(np.take, values, self.rows) for values in (fold.y, weights))
        self.n_rows = n_rows = over(len, self.y)
        if n_rows > _MOST_ROWS:
            raise ValueError(
                f"Gradient boosting takes at most {_MOST_ROWS:,} rows; got {n_rows:,}."
            )
        self.fixed_weights, _ = fixed_point_weights(self._weights, n_rows, most_weight(n_rows))
        self.recipe = _recipe(estimator, n_rows, n_features)
        most_leaves = min(2 ** min(self.recipe.max_depth, 31), n_rows // self.recipe.min_leaf_rows)
        self.max_leaves = max(min(most_leaves, int(estimator.max_leaf_nodes or UNLIMITED)), 1)
        self.splits_best_first = self.max_leaves < most_leaves

        earlier = estimator._chain.to(fold.resources.device) if estimator._is_warm() else None
        self._parts: list[Forest] = [earlier.forest] if earlier else []
        self.baseline = (
            earlier.baseline
            if earlier
            else self.loss.baseline(
                self.y, self._weights, self.fixed_weights, n_rows, fold.n_classes
            )
        )
        self.n_rounds = earlier.n_stages if earlier else 0
        if earlier and self._watch:
            self._watch.follow(fold.resources, earlier)

        self.n_bytes = self._count_bytes(
            n_features, (self.max_leaves + 2) * n_features * TALLY_BYTES
        )
        what = f"Boosting trees of {self.max_leaves:,} leaves on {n_rows:,} x {n_features:,} values"
        fold.resources.require(self.n_bytes, what, "Lower max_leaf_nodes, or use less data.")
        self.max_bins = int(estimator.max_bins)
        self.binned = fold.binned(self.max_bins, weights)

    def _count_bytes(self, n_features: int, of_tallies: int) -> int:
        return int(self.n_rows * row_bytes(n_features, len(self.baseline)) + of_tallies)

    def _plan_stopping(self, weights: Column) -> Column:
        """Returns the weights, without those of the rows that are held out."""
        fold, estimator, given = self.fold, self._estimator, self._estimator._validation_data
        stops = estimator.early_stopping
        if stops == "auto":
            stops = len(fold.rows) > _ROWS_WORTH_STOPPING or given is not None
        self._validates = bool(stops and (given or estimator.validation_fraction is not None))
        if given:
            self._watch = self._make_watch(*given(fold.data, fold.resources))
        elif self._validates:
            is_held_out = draw_validation(fold, weights, estimator.validation_fraction, self._seed)
            self._watch = self._watch_rows(each(np.flatnonzero, is_held_out))
            return keep(without, weights, is_held_out)
        elif stops:
            self._watch = self._watch_rows(each(np.flatnonzero, fold.ones(bool)))
        return weights

    def _watch_rows(self, rows: Column) -> Watch:
        y, weights = (keep(np.take, values, rows) for values in (self.fold.y, self._given_weights))
        return self._make_watch(self.fold.features(rows), y, weights)

    def _make_watch(self, X: Array, y: Column, weights: Column) -> Watch:
        kind, X = (SpreadWatch, X.keep()) if isinstance(X, Parts) else (Watch, X)
        return kind(self._estimator, self.loss, self.fold.labels, X, y, weights)

    def kernel_inputs(self, resources: Resources) -> tuple[HostArray, HostArray, Array]:
        """The controls, weights of mean 1, and the raw outputs to start from: (outputs, rows)."""
        device, (controls, unit) = resources.device, self._controls()
        raw = device.put(np.repeat(self.baseline[:, None], len(self.rows), axis=1))
        if self._parts:
            earlier, rows = self._as_chain(self._parts[0]), self.fold.rows[self.rows]
            raw[...] = earlier.outputs(resources, self.fold.data.X, rows, [self.n_rounds])[0, ...].T
        return controls, self._weights / unit, raw

    def _controls(self) -> tuple[HostArray, float]:
        """And the mean weight."""
        estimator, unit = self._estimator, total(self._weights, self.n_rows) / self.n_rows
        controls = np.zeros(rules.N_CONTROLS)
        controls[: rules.PULL_SCALE] = (
            *self.loss[:2], estimator.learning_rate, estimator.l2_regularization / unit, _LEAST_BEND
        )  # fmt: skip
        return controls, unit

    def rounds_left(self) -> int:
        """That are sure to be needed."""
        left = int(self._estimator.max_iter) - self.n_rounds
        return min(left, self._patience.rounds_left(self._watch.scores)) if self._watch else left

    def keys(self, n_rounds: int) -> HostArray:
        first, stop = (n * len(self.baseline) for n in (self.n_rounds, self.n_rounds + n_rounds))
        return tree_keys(self._seed, range(first, stop), ROOT)

    def add(self, resources: Resources, trees: Forest) -> None:
        self._parts.append(replace(trees, known=self.binned.known))
        self.n_rounds += trees.n_trees // len(self.baseline)
        progress.step(trees.n_trees // len(self.baseline))
        if self._watch:
            self._watch.follow(resources, self._as_chain(self._parts[-1]))

    def close(self, resources: Resources) -> None:
        self.chain = self._as_chain(join(self._parts, resources))

    def _as_chain(self, forest: Forest) -> Boosted:
        return Boosted(forest, self.baseline, self.fold.n_classes, self.loss.has_log_link)

    def install(self, n_stages: int, estimator: Any) -> None:
        chain, watch = self.chain.first(n_stages), self._watch
        scores = np.array(watch.scores[: n_stages + 1] if watch else [])
        estimator._chain, estimator._seed, estimator.n_iter_ = chain, self._seed, n_stages
        estimator.n_trees_per_iteration_, estimator.do_early_stopping_ = (
            len(self.baseline),
            bool(watch),
        )
        estimator.validation_score_ = scores if self._validates else np.array([])
        if self._validates:
            counted = each(np.greater, self._all_weights, 0)
            ranks, step = self.fold.running(counted), ceil(self.n_rows / _MOST_SCORED_ROWS)
            watch = self._watch_rows(each(_every, step, counted, ranks))
            watch.follow(self.fold.resources, chain)
            scores = np.array(watch.scores)
        estimator.train_score_ = scores


def row_bytes(n_features: int, n_outputs: int) -> int:
    """To boost on rows that are all in memory."""
    return 6 * n_features + 24 * n_outputs + 80


def _every(step: int, counted: HostArray, ranks: HostArray) -> HostArray:
    rows = np.flatnonzero(counted)
    return np.compress((ranks[rows] - 1) % step == 0, rows)


def _recipe(estimator: Any, n_rows: int, n_features: int) -> Recipe:
    return Recipe(
        criterion=NEWTON,
        n_columns=1,
        n_cells=BYTE_BINS,
        max_features=ceil(estimator.max_features * n_features),
        is_random=False,
        min_leaf_rows=min(int(estimator.min_samples_leaf), n_rows),
        min_leaf_share=0.0,
        max_depth=min(int(estimator.max_depth or UNLIMITED), UNLIMITED),
        min_split_rows=2 * min(int(estimator.min_samples_leaf), n_rows),
        min_gain=0.0,
        count_bits=n_rows.bit_length(),
    )
