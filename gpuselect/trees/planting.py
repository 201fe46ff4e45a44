"""What the growth kernels are given."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.rules import logarithm


class Bins(NamedTuple):
    """A training set as uint16 bins, twice: large nodes read columns and small ones read rows."""

    by_column: Array
    by_row: Array
    edges: Array
    """The lowest and highest value of each bin, column after column: (bins, 2)."""
    first_edge: Array
    """Where each column starts in `edges`."""


class Cut(NamedTuple):
    """Limits that only stop growth, so that a tree under them is a cut of one without them."""

    max_depth: int
    min_split_rows: int
    min_gain: float


class Recipe(NamedTuple):
    """The settings of a tree, in the kernels' units."""

    criterion: int
    n_classes: int
    n_cells: int
    max_features: int
    min_leaf_rows: int
    min_leaf_share: float
    max_depth: int
    min_split_rows: int
    min_gain: float
    count_bits: int
    weight_unit: float
    centre: float
    target_scale: float
    gain_unit: float


class Planting(NamedTuple):
    """Trees to grow on one training set."""

    bins: Bins
    targets: Array
    row_order: Array
    """Rows by class, so that every node's rows stay grouped by class."""
    recipe: Recipe
    weights: Array
    """Each tree's integer weight for each row: (trees, rows)."""
    keys: HostArray


@cache
def small_logarithms() -> HostArray:
    """The table that `rules.log_of` reads. The rule is arithmetic, so it runs on a whole array."""
    counts = np.arange(2**14)
    return np.where(counts > 0, logarithm(np.maximum(counts, 1)), 0.0)  # type: ignore[arg-type]
