"""The settings of a tree, in the kernels' units.

`cupyx.jit` has no structures, so rules that both devices run read a recipe as a row of float64.
"""

from typing import NamedTuple

from gpuselect.backend.types import Array, int64
from gpuselect.trees.rules import leaves_are_allowed


class Recipe(NamedTuple):
    criterion: int
    n_columns: int
    """Of the statistic: the classes if there are more than two, the outputs, or 1."""
    n_cells: int
    max_features: int
    is_random: bool
    min_leaf_rows: int
    min_leaf_share: float
    max_depth: int
    min_split_rows: int
    min_gain: float
    count_bits: int
    weight_unit: float = 1.0
    centre: float = 0.0
    target_scale: float = 1.0
    gain_unit: float = 1.0
    l2: float = 0.0
    root_weight: float = 1.0
    """Kernels fill it in, for each tree."""
    planting: int = 0
    """Its place in a GPU's batch."""


(
    CRITERION, N_COLUMNS, N_CELLS, MAX_FEATURES, IS_RANDOM, MIN_LEAF_ROWS, MIN_LEAF_SHARE,
    MAX_DEPTH, MIN_SPLIT_ROWS, MIN_GAIN, COUNT_BITS, WEIGHT_UNIT, CENTRE, TARGET_SCALE, GAIN_UNIT,
    L2, ROOT_WEIGHT, PLANTING,
) = range(len(Recipe._fields))  # fmt: skip


def setting(recipe: Array, column: int) -> int:
    return int64(recipe[column])


def is_allowed(recipe: Array, left_mass: int, mass: int) -> bool:
    count_bits, min_rows = setting(recipe, COUNT_BITS), setting(recipe, MIN_LEAF_ROWS)
    min_weight = recipe[MIN_LEAF_SHARE] * recipe[ROOT_WEIGHT]
    return leaves_are_allowed(left_mass, mass, count_bits, min_rows, min_weight)
