"""The tables that GPU growth works on. `cupyx.jit` has no structures, so rows are named here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, int64
from gpuselect.trees.planting import Planting, Recipe, small_logarithms
from gpuselect.trees.rules import GINI

# Columns of `recipes` (float64, a row for each tree): the fields of `Recipe`, and then two more.
CRITERION = Recipe._fields.index("criterion")
N_CELLS = Recipe._fields.index("n_cells")
MAX_FEATURES = Recipe._fields.index("max_features")
MIN_LEAF_ROWS = Recipe._fields.index("min_leaf_rows")
MIN_LEAF_SHARE = Recipe._fields.index("min_leaf_share")
MAX_DEPTH = Recipe._fields.index("max_depth")
MIN_SPLIT_ROWS = Recipe._fields.index("min_split_rows")
MIN_GAIN = Recipe._fields.index("min_gain")
COUNT_BITS = Recipe._fields.index("count_bits")
WEIGHT_UNIT = Recipe._fields.index("weight_unit")
CENTRE = Recipe._fields.index("centre")
TARGET_SCALE = Recipe._fields.index("target_scale")
GAIN_UNIT = Recipe._fields.index("gain_unit")
FOLD, ROOT_WEIGHT = len(Recipe._fields), len(Recipe._fields) + 1

# Columns of `nodes` (int64, a row for each node of a level). A run is a stretch of a node's rows
# with one target, so with rows grouped by class each class is one run.
START, STOP, TREE, KEY, MASS, TOTAL, FIRST_RUN, N_RUNS = range(8)

# Rows of `items` (int64, a column for each training row of each node).
ROW, ROW_MASS, AMOUNT, OWNER, N_ITEM_FIELDS = range(5)

# Columns of a split (int64): the feature, its slot among the node's draws, and the packed cut.
FEATURE, SLOT, CUT, N_SPLIT_COLUMNS = range(4)
NO_FEATURE = -1


class Shared(NamedTuple):
    """What stays the same while a batch of trees grows. The folds' rows are end to end."""

    by_column: Array
    by_row: Array
    """The same bins, indexed alike and laid out row by row."""
    edges: Array
    first_edge: Array
    """(folds, features)"""
    targets: Array
    recipes: Array
    logs: Array
    by_class: bool
    most_features: int


def share(device: Device, plantings: Sequence[Planting]) -> tuple[Shared, list[int]]:
    """The batch's tables, and where each planting's rows start in them."""
    xp = device.xp
    folds = list({id(planting.bins): planting for planting in plantings}.values())
    number = {id(fold.bins): i for i, fold in enumerate(folds)}
    first_row = np.cumsum([0, *(fold.targets.shape[0] for fold in folds)]).tolist()
    first_edge = np.cumsum([0, *(fold.bins.edges.shape[0] for fold in folds)]).tolist()

    def joined(arrays: list[Array], axis: int = 0) -> Array:
        return arrays[0] if len(arrays) == 1 else xp.concat(arrays, axis=axis)

    settings = np.array([(*p.recipe, number[id(p.bins)]) for p in plantings], np.float64)
    settings = np.repeat(settings, [len(p.keys) for p in plantings], axis=0)
    root_weights = xp.astype(joined([xp.sum(p.weights, axis=1) for p in plantings]), xp.float64)
    shared = Shared(
        by_column=joined([fold.bins.by_column for fold in folds], axis=1),
        by_row=joined([fold.bins.by_row for fold in folds]).T,
        edges=joined([fold.bins.edges for fold in folds]),
        first_edge=xp.stack([fold.bins.first_edge + first_edge[i] for i, fold in enumerate(folds)]),
        targets=joined([fold.targets for fold in folds]),
        recipes=xp.concat([device.put(settings), root_weights[:, None]], axis=1),
        logs=device.put(small_logarithms()),
        by_class=plantings[0].recipe.criterion >= GINI,
        most_features=max(planting.recipe.max_features for planting in plantings),
    )
    return shared, [first_row[number[id(planting.bins)]] for planting in plantings]


def setting(recipe: Array, column: int) -> int:
    return int64(recipe[column])
