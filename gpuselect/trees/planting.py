"""What the growth kernels are given."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.rules import logarithm

UNLIMITED = 2**31 - 1


class Bins(NamedTuple):
    """A training set as uint16 bins, twice: large nodes read columns and small ones read rows."""

    by_column: Array
    by_row: Array
    edges: Array
    """The lowest and highest value of each bin, column after column: (bins, 2).

    A bin that was skipped has the lowest value of the next, so that edges can be searched.
    """
    first_edge: Array
    """Where each column starts in `edges`."""


class Cut(NamedTuple):
    """Limits under which a tree is a cut of one without them. The last two apply after growth."""

    max_depth: int
    min_split_rows: int
    min_gain: float
    max_leaves: int = UNLIMITED
    ccp_alpha: float = 0.0

    @property
    def on_growth(self) -> "Cut":
        return Cut(*self[:3])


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
    kinds: HostArray
    """Of each feature, such as `rules.UNORDERED`."""
    outputs: Array
    """(rows, outputs), about their centres. With one output it is empty, and `targets` serves."""

    @property
    def needs_tallies(self) -> bool:
        return bool(self.kinds.any() or self.outputs.shape[1])


@cache
def small_logarithms() -> HostArray:
    """The table that `rules.log_of` reads. The rule is arithmetic, so it runs on a whole array."""
    counts = np.arange(2**14)
    return np.where(counts > 0, logarithm(np.maximum(counts, 1)), 0.0)  # type: ignore[arg-type]
