"""The best split of one feature, from its stored tally. One thread runs it, on either device."""

from gpuselect.backend.types import Array, float64, int64
from gpuselect.trees.recipes import (
    COUNT_BITS,
    CRITERION,
    L2,
    MIN_LEAF_ROWS,
    MIN_LEAF_SHARE,
    N_COLUMNS,
    ROOT_WEIGHT,
    setting,
)
from gpuselect.trees.rules import (
    ANY_VALUE,
    FREE,
    MISSING_BIN,
    NEWTON,
    NO_SPLIT,
    UNORDERED,
    cut_at,
    goes_right,
    leaves_are_allowed,
    newton_score,
)
from gpuselect.trees.stepwise.tables import LOWER, UPPER
from gpuselect.trees.tallies import CUT, LEFT_MASS, LEFT_SUM, as_two_bins, list_cells, search_tally


def search_stored(
    recipe: Array,
    logs: Array,
    bounds: Array,
    kind: int,
    tally: Array,
    n_bins: int,
    missing: int,
    mass: int,
    total: int,
    listed: Array,
    split: Array,
) -> float:
    """Of a node that has `mass` and `total`. Returns the score, and fills `split`."""
    is_free = (kind == FREE) & (bounds[LOWER] == -ANY_VALUE) & (bounds[UPPER] == ANY_VALUE)
    if is_free & (setting(recipe, CRITERION) == NEWTON):
        return _scan_free(recipe, tally, n_bins, missing, mass, total, split)
    width, n_listed, zero = setting(recipe, N_COLUMNS), list_cells(tally, n_bins, listed), int64(0)
    return search_tally(
        recipe, logs, bounds, kind, zero, tally, width, listed, n_listed, missing, zero, zero,
        NO_SPLIT, split,
    )  # fmt: skip


def _scan_free(
    recipe: Array, tally: Array, n_bins: int, missing: int, mass: int, total: int, split: Array
) -> float:
    """`search_tally` for boosting's common case, with its sums in registers."""
    bits, min_rows, l2 = setting(recipe, COUNT_BITS), setting(recipe, MIN_LEAF_ROWS), recipe[L2]
    min_weight, has_missing = recipe[MIN_LEAF_SHARE] * recipe[ROOT_WEIGHT], tally[missing, 0] != 0
    best, best_place, best_mass, best_sum = NO_SPLIT, int64(0), int64(0), int64(0)
    for missing_left in range(1 + int64(has_missing)):
        start = missing_left * tally[missing, 0]
        left_mass, left_sum = start, missing_left * tally[missing, 1]
        for cell in range(n_bins):
            left_mass += tally[cell, 0]
            left_sum += tally[cell, 1]
            score = newton_score(left_mass >> bits, left_sum, mass >> bits, total, l2)
            if score > best:  # noqa: SIM102  (the first test is seldom passed, and the second is dear)
                if (left_mass != start) & leaves_are_allowed(
                    left_mass, mass, bits, min_rows, min_weight
                ):
                    best, best_place = score, 2 * cell + missing_left
                    best_mass, best_sum = left_mass, left_sum
    split[CUT] = cut_at(best_place, int64(0), int64(0), has_missing)
    split[LEFT_MASS] = best_mass
    split[LEFT_SUM] = best_sum
    return float64(best)


def sum_cells(tally: Array, n_bins: int, missing: int, column: int) -> int:
    total = int64(tally[missing, column])
    for cell in range(n_bins):
        total += tally[cell, column]
    return total


def bins_beside(tally: Array, n_bins: int, cut: int) -> tuple[int, int]:
    """The bins with rows that are next to an ordered `cut`."""
    above = (cut >> 2) + 1
    while above < n_bins and tally[above, 0] == 0:
        above += 1
    return cut >> 2, above if above < n_bins else int64(MISSING_BIN)


def side_of_bin(bin_: int, missing: int, kind: int, split: Array) -> int:
    wide = int64(MISSING_BIN) if bin_ == missing else bin_
    return int64(goes_right(as_two_bins(wide, split) if kind == UNORDERED else wide, split[CUT]))


def _merge_classes(
    recipe: Array, by_class: Array, feature: int, n_bins: int, missing: int, tally: Array
) -> None:
    """From each class's tally of masses to one tally. With one column it is the second class's."""
    bits, n_classes = setting(recipe, COUNT_BITS), int64(len(by_class))
    first_column = setting(recipe, N_COLUMNS) + 1 - n_classes
    for i in range(n_bins + 1):
        cell, mass = int64(i) if i < n_bins else missing, int64(0)
        for k in range(n_classes):
            mass += by_class[k, feature, cell, 0]
            tally[cell, first_column + k] = by_class[k, feature, cell, 0] >> bits
        tally[cell, 0] = mass


def search_classes(
    recipe: Array,
    logs: Array,
    bounds: Array,
    kind: int,
    by_class: Array,
    feature: int,
    n_bins: int,
    missing: int,
    tally: Array,
    listed: Array,
    split: Array,
) -> float:
    """`search_stored` for a root whose classes were summed apart."""
    _merge_classes(recipe, by_class, feature, n_bins, missing, tally)
    mass, total = (
        sum_cells(tally, n_bins, missing, int64(0)),
        sum_cells(tally, n_bins, missing, int64(1)),
    )
    return search_stored(
        recipe, logs, bounds, kind, tally, n_bins, missing, mass, total, listed, split
    )
