"""The tables that GPU growth works on. `cupyx.jit` has no structures, so rows are named here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.types import Array
from gpuselect.trees.planting import Planting, small_logarithms
from gpuselect.trees.recipes import ROOT_WEIGHT
from gpuselect.trees.rules import GINI, MOST_CATEGORIES
from gpuselect.trees.tallies import SPARE_ROWS

# Columns of `nodes` (int64, a row for each node of a level). A run is a stretch of a node's rows
# with one target, so with rows grouped by class each class is one run.
START, STOP, TREE, KEY, MASS, TOTAL, FIRST_RUN, N_RUNS = range(8)

# Rows of `items` (int64, a column for each training row of each node).
ROW, ROW_MASS, AMOUNT, OWNER, N_ITEM_FIELDS = range(5)

NO_FEATURE = -1


class Shared(NamedTuple):
    """What stays the same while a batch of trees grows. The folds' rows are end to end."""

    by_column: Array
    by_row: Array
    """The same bins, indexed alike and laid out row by row."""
    edges: Array
    first_edge: Array
    """(plantings, features), as is `kinds`."""
    kinds: Array
    outputs: Array
    targets: Array
    recipes: Array
    """A row for each tree."""
    logs: Array
    by_class: bool
    most_features: int
    tally_shape: tuple[int, int] | None
    """None unless some tree needs `tallies`."""
    has_subsets: bool


def share(
    device: Device, plantings: Sequence[Planting], has_subsets: bool
) -> tuple[Shared, list[int]]:
    """The batch's tables, and where each planting's rows start in them."""
    xp = device.xp
    folds = list({id(planting.bins): planting for planting in plantings}.values())
    number = {id(fold.bins): i for i, fold in enumerate(folds)}
    first_row = np.cumsum([0, *(fold.targets.shape[0] for fold in folds)]).tolist()
    first_edge = np.cumsum([0, *(fold.bins.edges.shape[0] for fold in folds)]).tolist()

    def joined(arrays: list[Array], axis: int = 0) -> Array:
        return arrays[0] if len(arrays) == 1 else xp.concat(arrays, axis=axis)

    recipes = np.array([p.recipe._replace(planting=i) for i, p in enumerate(plantings)], np.float64)
    recipes = device.put(np.repeat(recipes, [len(p.keys) for p in plantings], axis=0))
    root_weights = joined([xp.sum(p.weights, axis=1) for p in plantings])
    recipes[:, ROOT_WEIGHT] = xp.astype(root_weights, xp.float64)
    tally_shape = (
        max(MOST_CATEGORIES, *(p.recipe.n_cells for p in plantings)) + 1 + SPARE_ROWS,
        max(p.recipe.n_columns for p in plantings) + 1,
    )
    shared = Shared(
        by_column=joined([fold.bins.by_column for fold in folds], axis=1),
        by_row=joined([fold.bins.by_row for fold in folds]).T,
        edges=joined([fold.bins.edges for fold in folds]),
        first_edge=xp.stack(
            [p.bins.first_edge + first_edge[number[id(p.bins)]] for p in plantings]
        ),
        kinds=device.put(np.stack([planting.kinds for planting in plantings])),
        outputs=joined([fold.outputs for fold in folds]),
        targets=joined([fold.targets for fold in folds]),
        recipes=recipes,
        logs=device.put(small_logarithms()),
        by_class=plantings[0].recipe.criterion >= GINI,
        most_features=max(planting.recipe.max_features for planting in plantings),
        tally_shape=tally_shape if any(p.needs_tallies for p in plantings) else None,
        has_subsets=has_subsets,
    )
    return shared, [first_row[number[id(planting.bins)]] for planting in plantings]
