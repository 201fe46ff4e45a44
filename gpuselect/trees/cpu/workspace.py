"""The arrays that one thread grows trees in. Kernels allocate nothing."""

from typing import NamedTuple

import numpy as np

from gpuselect.backend.types import Array
from gpuselect.trees.planting import Planting, small_logarithms
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.rules import GINI, MOST_CATEGORIES, UNORDERED
from gpuselect.trees.tallies import N_SPLIT_COLUMNS, SPARE_ROWS


class Workspace(NamedTuple):
    # A node owns a range of these three. They are twice as long as the training set: a split
    # moves its rows to the same place in the other half.
    rows: Array
    mass: Array
    amount: Array
    column: Array
    """A node's bins for the feature being tried in one half, and for the best yet in the other."""
    histogram: Array
    """All zero between uses, as is `occupied`, which has a bit for each cell."""
    occupied: Array
    class_weight: Array
    left_weight: Array
    feature_order: Array
    pending: Array
    """The stack of nodes to grow: start, stop, depth and key."""
    logs: Array
    halt: Array
    """One word, which another thread sets to stop the growth."""


class Tallying(NamedTuple):
    """For trees that need `tallies`. Others pass None, and are compiled without that code."""

    takes_all: bool
    """Or else only the unordered features."""
    recipe: Array
    tally: Array
    """All zero between uses."""
    listed: Array
    split: Array
    bounds: Array
    """Of the node being split, and of each pending one."""
    pending_bounds: Array


class Node(NamedTuple):
    start: int
    stop: int
    mass: int
    total: int
    """The sum of targets, or the number of classes present."""
    min_leaf_weight: float


def make_workspace(n_rows: int, n_features: int, recipe: Recipe) -> Workspace:
    words = recipe.n_columns if recipe.criterion >= GINI else 2
    return Workspace(
        rows=np.empty(2 * n_rows, np.uint32),
        mass=np.empty(2 * n_rows, np.int64),
        amount=np.empty(2 * n_rows, np.int64),
        column=np.empty(2 * n_rows, np.uint16),
        histogram=np.zeros((recipe.n_cells + 1) * words, np.int64),
        occupied=np.zeros(max(recipe.n_cells, MOST_CATEGORIES) // 64 + 1, np.int64),
        class_weight=np.empty(words, np.int64),
        left_weight=np.empty(words, np.int64),
        feature_order=np.arange(n_features, dtype=np.uint32),
        pending=np.empty((min(n_rows, recipe.max_depth) + 2, 4), np.int64),
        logs=small_logarithms(),
        halt=np.zeros(1, np.int64),
    )


def make_tallying(planting: Planting, work: Workspace) -> Tallying | None:
    if not planting.needs_tallies:
        return None
    recipe, kinds = planting.recipe, planting.kinds
    n_cells = max(recipe.n_cells, MOST_CATEGORIES) + 1
    return Tallying(
        takes_all=bool(planting.outputs.shape[1] or kinds[kinds != UNORDERED].any()),
        recipe=np.array(recipe, np.float64),
        tally=np.zeros((n_cells + SPARE_ROWS, 1 + recipe.n_columns), np.int64),
        listed=np.empty(n_cells, np.int32),
        split=np.zeros(N_SPLIT_COLUMNS, np.int64),
        bounds=np.empty(2),
        pending_bounds=np.empty((len(work.pending), 2)),
    )
