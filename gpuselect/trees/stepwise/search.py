"""The best split of one feature, from its stored tally. A team runs it, on either device."""

from gpuselect.backend.team import barrier, largest, rank, share_of, sums, team_size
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
    rival: float,
) -> float:
    """Of a node that has `mass` and `total`. Fills `split`. The first thread gets the score."""
    is_free = (kind == FREE) & (bounds[LOWER] == -ANY_VALUE) & (bounds[UPPER] == ANY_VALUE)
    if is_free & (setting(recipe, CRITERION) == NEWTON):
        return _scan_free(recipe, tally, n_bins, missing, mass, total, split, rival)
    if rank() > 0:
        return NO_SPLIT
    width, n_listed, zero = setting(recipe, N_COLUMNS), list_cells(tally, n_bins, listed), int64(0)
    return search_tally(
        recipe, logs, bounds, kind, zero, tally, width, listed, n_listed, missing, zero, zero,
        NO_SPLIT, split,
    )  # fmt: skip


def _scan_free(
    recipe: Array,
    tally: Array,
    n_bins: int,
    missing: int,
    mass: int,
    total: int,
    split: Array,
    rival: float,
) -> float:
    """`search_tally` for boosting's common case, with its sums in registers."""
    bits, min_rows, l2 = setting(recipe, COUNT_BITS), setting(recipe, MIN_LEAF_ROWS), recipe[L2]
    min_weight, has_missing = recipe[MIN_LEAF_SHARE] * recipe[ROOT_WEIGHT], tally[missing, 0] != 0
    first, stop = share_of(rank(), team_size(), n_bins)
    mass_before, sum_before = _sums_before(tally, first, stop)
    top = float64(rival)
    for missing_left in range(1 + int64(has_missing)):
        start = missing_left * tally[missing, 0]
        left_mass, left_sum = start + mass_before, missing_left * tally[missing, 1] + sum_before
        best, best_place, best_mass, best_sum = top, int64(0), int64(0), int64(0)
        for cell in range(first, stop):
            left_mass += tally[cell, 0]
            left_sum += tally[cell, 1]
            score = newton_score(left_mass >> bits, left_sum, mass >> bits, total, l2)
            if score > best:  # noqa: SIM102  (the first test is seldom passed, and the second is dear)
                if (left_mass != start) & leaves_are_allowed(
                    left_mass, mass, bits, min_rows, min_weight
                ):
                    best, best_place = score, 2 * cell + missing_left
                    best_mass, best_sum = left_mass, left_sum
        best, is_mine = largest(best)
        if is_mine & ((best > top) | (missing_left == 0)):
            split[CUT] = cut_at(best_place, int64(0), int64(0), has_missing)
            split[LEFT_MASS] = best_mass
            split[LEFT_SUM] = best_sum
        top = best
    return float64(top)


def _sums_before(tally: Array, first: int, stop: int) -> tuple[int, int]:
    """Each thread has the cells from `first` to `stop`. No thread needs the last one's sums."""
    mass, total = int64(0), int64(0)
    for cell in range(first, stop if rank() + 1 < team_size() else first):
        mass += tally[cell, 0]
        total += tally[cell, 1]
    mass, _ = sums(mass)
    total, _ = sums(total)
    return mass, total


def sum_cells(tally: Array, n_bins: int, missing: int) -> tuple[int, int]:
    """The mass and the total."""
    mass, total = int64(0), int64(0)
    for cell in range(rank(), n_bins, team_size()):
        mass += tally[cell, 0]
        total += tally[cell, 1]
    _, mass = sums(mass)
    _, total = sums(total)
    return mass + tally[missing, 0], total + tally[missing, 1]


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
    for i in range(rank(), n_bins + 1, team_size()):
        cell, mass = int64(i) if i < n_bins else missing, int64(0)
        for k in range(n_classes):
            mass += by_class[k, feature, cell, 0]
            tally[cell, first_column + k] = by_class[k, feature, cell, 0] >> bits
        tally[cell, 0] = mass
    barrier()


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
    mass, total = sum_cells(tally, n_bins, missing)
    return search_stored(
        recipe, logs, bounds, kind, tally, n_bins, missing, mass, total, listed, split, NO_SPLIT
    )
