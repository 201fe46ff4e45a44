"""The best split of one feature, from a tally of its cells. One thread runs it, on either device.

It takes every criterion, unordered categories and monotonic constraints. Each device also has
faster searches for the common cases, which find the same splits.

A tally has a row for each cell, and two spare ones at the end. Column 0 is the mass, and the next
`width` are the sums. `listed` names the cells that have rows, in order and without `missing`.
"""

from gpuselect.backend.linking import keep_apart
from gpuselect.backend.random import draw_below
from gpuselect.backend.types import Array, float64, int32, int64
from gpuselect.trees.recipes import (
    COUNT_BITS,
    CRITERION,
    IS_RANDOM,
    L2,
    N_COLUMNS,
    is_allowed,
    setting,
)
from gpuselect.trees.rules import (
    GINI,
    MISSING_BIN,
    NEWTON,
    NO_SPLIT,
    SUBSET_WORDS,
    UNORDERED,
    bounded_value,
    child_bounds,
    class_term,
    classes_score,
    cut_at,
    has_outputs,
    in_subset,
    newton_purity,
    output_gain,
    sums_score,
)

# Columns of a split (int64). SLOT is the feature's place among the node's draws.
FEATURE, SLOT, CUT, LEFT_MASS, LEFT_SUM, SUBSET = range(6)
N_SPLIT_COLUMNS = SUBSET + SUBSET_WORDS
SPARE_ROWS = 2
MOST_FOR_ALL_SUBSETS = 10


def list_cells(tally: Array, n_cells: int, listed: Array) -> int:
    n_listed = int64(0)
    for cell in range(n_cells):
        listed[n_listed] = int32(cell)
        n_listed += int64(tally[cell, 0] != 0)
    return n_listed


def clear_cells(tally: Array, width: int, listed: Array, n_listed: int, missing: int) -> None:
    for i in range(n_listed + 1):
        _clear(tally, width, int64(listed[i]) if i < n_listed else missing)


def search_tally(
    recipe: Array,
    logs: Array,
    bounds: Array,
    kind: int,
    key: int,
    tally: Array,
    width: int,
    listed: Array,
    n_listed: int,
    missing: int,
    lowest: int,
    shift: int,
    best: float,
    split: Array,
) -> float:
    """The best score, or `best`. A better split is written to `split`, from its `CUT` on."""
    _clear(tally, width, _total(tally))
    for i in range(n_listed + 1):
        _add(tally, width, _total(tally), int64(listed[i]) if i < n_listed else missing, int64(1))
    has_missing = tally[missing, 0] != 0
    if kind == UNORDERED:
        listed[n_listed] = int32(missing)
        n_all = n_listed + int64(has_missing)
        return _search_subsets(
            recipe, logs, bounds, key, tally, width, listed, n_all, missing, best, split
        )
    _clear(tally, width, _left(tally))
    for i in range(n_listed):
        _move_left(tally, width, int64(listed[i]), int64(1))
        for missing_left in range(1 + int64(has_missing)):
            _move_left(tally, width, missing, int64(missing_left))
            score = _score(recipe, logs, bounds, kind, tally, width)
            if score > best:
                best = score
                _note(
                    tally,
                    cut_at(2 * int64(listed[i]) + missing_left, lowest, shift, has_missing),
                    split,
                )
            _move_left(tally, width, missing, -int64(missing_left))
    return best


def as_two_bins(bin_: int, split: Array) -> int:
    """A category as bin 0 or 1, which the cut of a `split` by subset parts like any other bins."""
    return bin_ if bin_ == MISSING_BIN else in_subset(split, int64(SUBSET), bin_)


def bounds_below(
    recipe: Array, kind: int, mass: int, total: int, split: Array, bounds: Array, side: int
) -> tuple[float, float]:
    """The bounds of a child of a node that has `mass`, `total` and `bounds`."""
    if kind * kind != 1:
        return bounds[0], bounds[1]
    left = value_of(recipe, split[LEFT_MASS], split[LEFT_SUM], bounds)
    right = value_of(recipe, mass - split[LEFT_MASS], total - split[LEFT_SUM], bounds)
    return child_bounds(kind, side, left, right, bounds[0], bounds[1])


def value_of(recipe: Array, mass: int, total: int, bounds: Array) -> float:
    weight = mass >> setting(recipe, COUNT_BITS)
    return bounded_value(weight, total, recipe[L2], bounds[0], bounds[1])


# Rows of the tally


def _left(tally: Array) -> int:
    return int64(len(tally)) - 2


def _total(tally: Array) -> int:
    return int64(len(tally)) - 1


def _clear(tally: Array, width: int, row: int) -> None:
    for column in range(width + 1):
        tally[row, column] = 0


def _add(tally: Array, width: int, row: int, cell: int, times: int) -> None:
    for column in range((width + 1) * int64(times != 0)):
        tally[row, column] += times * tally[cell, column]


def _move_left(tally: Array, width: int, cell: int, times: int) -> None:
    _add(tally, width, _left(tally), cell, times)


def _note(tally: Array, cut: int, split: Array) -> None:
    split[CUT] = cut
    split[LEFT_MASS] = tally[_left(tally), 0]
    split[LEFT_SUM] = tally[_left(tally), 1]


# Scores


def _score(recipe: Array, logs: Array, bounds: Array, kind: int, tally: Array, width: int) -> float:
    """Of the split that the spare rows describe."""
    left, whole = tally[_left(tally)], tally[_total(tally)]
    if not is_allowed(recipe, left[0], whole[0]):
        return NO_SPLIT
    criterion, bits = setting(recipe, CRITERION), setting(recipe, COUNT_BITS)
    left_weight, weight = left[0] >> bits, whole[0] >> bits
    low, high = float64(0), float64(0)
    if criterion >= GINI:
        for k in range(1, width + 1):
            low += class_term(criterion, left[k], logs)
            high += class_term(criterion, whole[k] - left[k], logs)
        return classes_score(criterion, left_weight, weight, low, high, logs)
    if has_outputs(criterion):
        for k in range(1, width + 1):
            low += output_gain(criterion, left_weight, left[k], weight, whole[k], logs)
        return max(low, NO_SPLIT)
    low = value_of(recipe, left[0], left[1], bounds)
    high = value_of(recipe, whole[0] - left[0], whole[1] - left[1], bounds)
    if float64(kind) * (high - low) < 0:
        return NO_SPLIT
    if criterion == NEWTON:
        purity = newton_purity(left_weight, left[1], recipe[L2], low)
        return purity + newton_purity(weight - left_weight, whole[1] - left[1], recipe[L2], high)
    # As in scikit-learn, boosting clips a value to its bounds and a forest refuses the split.
    if (low != _mean(left_weight, left[1])) | (
        high != _mean(weight - left_weight, whole[1] - left[1])
    ):
        return NO_SPLIT
    return sums_score(criterion, left_weight, left[1], weight, whole[1], logs)


def _mean(weight: int, total: int) -> float:
    return float64(total) / float64(weight)


# Subsets. Each search leaves the cells that go left at the front of `listed`.


def _search_subsets(
    recipe: Array,
    logs: Array,
    bounds: Array,
    key: int,
    tally: Array,
    width: int,
    listed: Array,
    n_listed: int,
    missing: int,
    best: float,
    split: Array,
) -> float:
    """Missing values are one more category. With one column, sorting finds the best subset."""
    is_random = recipe[IS_RANDOM] > 0
    tries_all = (setting(recipe, N_COLUMNS) > 1) & (n_listed <= MOST_FOR_ALL_SUBSETS)
    for column in range(1, 1 + (int64(1) if is_random | tries_all else width)):
        fewest, most = int64(1), n_listed - 1
        if is_random:
            fewest = _shuffle(listed, n_listed, key)
            most = fewest
        elif tries_all:
            fewest = _try_all(recipe, logs, bounds, tally, width, listed, n_listed)
            most = fewest
        elif (setting(recipe, CRITERION) >= GINI) & (tally[_total(tally), column] == 0):
            most = int64(0)
        else:
            _sort_by_mean(recipe, tally, column, listed, n_listed)
        _clear(tally, width, _left(tally))
        n_left = int64(0)
        for i in range(most):
            _move_left(tally, width, int64(listed[i]), int64(1))
            score = _score(recipe, logs, bounds, int64(0), tally, width)
            if (i + 1 >= fewest) & (score > best):
                best, n_left = score, i + 1
                _note(tally, int64(0), split)
        if n_left > 0:
            _note_subset(recipe, tally, listed, n_listed, n_left, missing, split)
    return best


def _swap(listed: Array, one: int, other: int) -> None:
    cell = listed[one]
    listed[one] = listed[other]
    listed[other] = cell


def _shuffle(listed: Array, n_listed: int, key: int) -> int:
    """Returns how many go left."""
    for i in range(1, n_listed):
        _swap(listed, i, int64(draw_below(key, i + 1, i + 1)))
    return 1 + int64(draw_below(key, 0, n_listed - 1))


def _try_all(
    recipe: Array,
    logs: Array,
    bounds: Array,
    tally: Array,
    width: int,
    listed: Array,
    n_listed: int,
) -> int:
    """Each step of a Gray code moves one cell. Returns how many go left."""
    _clear(tally, width, _left(tally))
    best, best_mask, mask = NO_SPLIT, int64(0), int64(0)
    for step in range(1, int64(1) << (n_listed - 1)):
        moved = int64(0)
        while (step >> moved) & 1 == 0:
            moved += 1
        mask ^= int64(1) << moved
        _move_left(tally, width, int64(listed[moved]), 2 * ((mask >> moved) & 1) - 1)
        score = _score(recipe, logs, bounds, int64(0), tally, width)
        if score > best:
            best, best_mask = score, mask
    n_left = int64(0)
    for i in range(n_listed):
        if (best_mask >> i) & 1 == 1:
            _swap(listed, i, n_left)
            n_left += 1
    return n_left


def _sort_by_mean(recipe: Array, tally: Array, column: int, listed: Array, n_listed: int) -> None:
    """Shell's sort, which needs no memory."""
    bits, gap = setting(recipe, COUNT_BITS), n_listed
    while gap > 1:
        gap = (gap + 1) // 3
        for i in range(gap, n_listed):
            j = int64(i)
            while j >= gap and _precedes(tally, bits, column, listed[j], listed[max(j - gap, 0)]):
                _swap(listed, j, j - gap)
                j -= gap


def _precedes(tally: Array, bits: int, column: int, one: int, other: int) -> bool:
    first = _mean(tally[one, 0] >> bits, tally[one, column])
    second = _mean(tally[other, 0] >> bits, tally[other, column])
    return (first < second) | ((first == second) & (one < other))


def _note_subset(
    recipe: Array,
    tally: Array,
    listed: Array,
    n_listed: int,
    n_left: int,
    missing: int,
    split: Array,
) -> None:
    """Categories that the node lacks follow missing values, by default to the larger side."""
    counts = (int64(1) << setting(recipe, COUNT_BITS)) - 1
    missing_left = 2 * (split[LEFT_MASS] & counts) > (tally[_total(tally), 0] & counts)
    for i in range(n_listed):
        missing_left = i < n_left if listed[i] == missing else missing_left
    split[CUT] = cut_at(int64(missing_left), int64(0), int64(0), True)
    for word in range(SUBSET_WORDS):
        split[SUBSET + word] = int64(missing_left) - 1
    for i in range(n_listed):
        if (i < n_left) != missing_left:
            split[SUBSET + (listed[i] >> 6)] ^= int64(1) << int64(listed[i] & 63)


keep_apart(search_tally, _score, _add)
