"""Everything that decides a tree, as plain functions that are compiled for both devices.

Rows are summed as integers, so the order of additions cannot matter. The floating-point steps
use only + - * /, which round alike everywhere once fused multiply-adds are off.
"""

from math import inf

from gpuselect.backend.linking import keep_apart
from gpuselect.backend.random import draw_below, draw_key
from gpuselect.backend.types import Array, float64, int64

# The first four criteria see a node as a weight and a sum of targets. Two classes are the targets
# 0 and 1, whose Gini impurity is twice their variance. Boosting's weights are Hessians. The next
# three see a sum for each of several outputs, and the last two a weight for each class.
VARIANCE, POISSON, BINARY_ENTROPY, NEWTON = range(4)
MANY_VARIANCE, MANY_POISSON, MANY_ENTROPY = range(4, 7)
GINI, ENTROPY = range(7, 9)

# Kinds of feature. The first three are the values of `monotonic_cst`.
FALLING, FREE, RISING, UNORDERED = range(-1, 3)

MISSING_BIN = 65535
NO_SPLIT = float64(-1e308)
ANY_VALUE = float64(inf)
BY_SUBSET = float64(-inf)
"""The threshold of a split of unordered categories. It has a bit for each that goes right."""
SUBSET_WORDS, MOST_CATEGORIES = 4, 255

_RANDOM_CELLS, _WAYS = 65, 8

_ZERO, _HALF, _ONE, _TWO = float64(0), float64(0.5), float64(1), float64(2)
_LOG_TWO, _ROOT_HALF = float64(0.6931471805599453), float64(0.7071067811865476)


# Bins


def bin_of(position: int, rank: int, n_values: int, n_distinct: int, max_bins: int) -> int:
    """The bin of a column's `rank`-th distinct value, first seen at `position` in sorted order.

    If the bins do not go round, the outermost values still get one each. The rest are spaced half
    by rows and half by distinct values, so that one common value cannot swallow the others.
    """
    if n_distinct <= max_bins:
        return rank
    tail = max_bins >> 5
    in_tails = min(rank, tail) + max(rank - (n_distinct - 1 - tail), int64(0))
    progress = float64(position) / float64(n_values) + float64(rank) / float64(n_distinct)
    return in_tails + int64(progress * _HALF * float64(max_bins - 2 * tail))


def zoom_shift(span: int, n_cells: int) -> int:
    """How many times to halve a node's `span` of bins so that it fits a histogram's cells."""
    shift = int64(0)
    for halving in range(4):
        step = int64(8) >> halving
        shift += step * int64(span > (n_cells - 1) << (shift + step - 1))
    return shift


def window(
    is_random: bool, edges: Array, first: int, lowest: int, highest: int, n_cells: int, key: int
) -> tuple[int, int]:
    """The last bin of a node's first cell, and its `zoom_shift`. A random split has two cells."""
    if not is_random:
        return lowest, zoom_shift(highest - lowest, n_cells)
    return _random_bin(edges, first, lowest, highest, key), int64(16)


def _random_bin(edges: Array, first: int, lowest: int, highest: int, key: int) -> int:
    """Of a value that is uniform over a node's range.

    A wide range is searched on a coarse grid of bins, which stays in the cache. The grid's step is
    odd, so that its points do not compete for one set of the cache's lines. The search has two
    rounds of reads that do not wait for each other, since on wide data they all miss the cache.
    """
    step = (int64(1) << zoom_shift(highest - lowest, int64(_RANDOM_CELLS))) | 1
    low, high, share = lowest // step, (highest + step - 1) // step, draw_below(key, 0, 1)
    value = edges[first + lowest, 0] * (_ONE - share) + edges[first + highest, 0] * share
    for stride in range(int64(_WAYS), int64(0), int64(1 - _WAYS)):
        n_below = int64(0)
        for way in range(1, _WAYS + 1):
            point = low + way * stride
            is_below = edges[first + min(point * step, highest), 0] <= value
            n_below += int64(is_below & (point < high))
        low += n_below * stride
    high = min(low + 1, high)
    low, high = max(low * step, lowest), min(high * step, highest)
    return low + int64(draw_below(key, 2, max(high - low, int64(0))))


def cell_of(bin_: int, lowest: int, shift: int) -> int:
    """A bin's histogram cell. The lowest bin, often a common zero, has a cell to itself."""
    return (bin_ - lowest + (int64(1) << shift) - 1) >> shift


def cut_at(place: int, lowest: int, shift: int, saw_missing: bool) -> int:
    """From a place, `2 * cell + missing_left`, to a cut: the last left bin, and two flags."""
    last_left_bin = min(lowest + ((place >> 1) << shift), int64(MISSING_BIN - 1))
    return (last_left_bin << 2) | (int64(saw_missing) << 1) | (place & 1)


def walks_right(value: float, threshold: float, test: int) -> bool:
    """`goes_right` for a fitted tree and a raw value."""
    return (value > threshold) | ((value != value) & (test & 1 == 0))


def goes_right(bin_: int, cut: int) -> bool:
    missing_left = cut & 1  # adding it wraps the missing bin round to 0
    return (bin_ + missing_left) & MISSING_BIN > (cut >> 2) + missing_left


def in_subset(words: Array, first: int, category: int) -> int:
    return int64((words[first + (category >> 6)] >> (category & 63)) & 1)


def gap_share(is_random: bool, key: int) -> float:
    """How far across the gap between its two sides a threshold lies."""
    return draw_below(key, 1, 1) if is_random else _HALF


def across_gap(below: float, above: float, share: float) -> float:
    """A threshold with `below` at or under it and `above` over it."""
    threshold = below * (_ONE - share) + above * share
    return threshold if (below <= threshold) & (threshold < above) else below


def node_test(feature: int, cut: int, n_left: int, n_rows: int) -> int:
    """A node that met no missing value will send them to its larger child."""
    return 2 * feature + (cut & 1 if cut & 2 != 0 else int64(2 * n_left > n_rows))


# Random draws


def child_key(key: int, side: int) -> int:
    """A node's key depends only on its path, so a shallow tree is a cut of a deep one."""
    return draw_key(key, side)


def feature_key(key: int, feature: int) -> int:
    """For a node's random choices about one feature."""
    return draw_key(key, (int64(1) << 32) + feature)


def draw_feature(order: Array, key: int, slot: int) -> int:
    """A node's next feature: step `slot` of a Fisher-Yates shuffle of `order`."""
    other = slot + int64(draw_below(key, slot + 2, int64(len(order)) - slot))
    feature = order[other]
    order[other] = order[slot]
    order[slot] = feature
    return int64(feature)


def wants_feature(slot: int, max_features: int, n_features: int, found_varying: bool) -> bool:
    """As in scikit-learn, a node looks past `max_features` until one feature is not constant."""
    return (slot < max_features) | ((slot < n_features) & (not found_varying))


def return_features(order: Array, n_drawn: int) -> None:
    """Undo `n_drawn` steps of the shuffle. Only drawn slots and drawn features' homes changed."""
    for slot in range(n_drawn):
        if order[slot] >= n_drawn:
            order[order[slot]] = order[slot]
        order[slot] = slot


# Statistics


def row_mass(weight: int, count_bits: int) -> int:
    """A row's weight, with a count of 1 in the low bits, so that one addition sums both."""
    return (weight << count_bits) | 1


def row_amount(criterion: int, weight: int, target: float, centre: float, scale: float) -> int:
    """The row's class, or its part of the sum of targets in fixed point."""
    if criterion >= GINI:
        return int64(target)
    return int64(float64(weight) * ((target - centre) * scale))


def leaves_are_allowed(
    left_mass: int, mass: int, count_bits: int, min_rows: int, min_weight: float
) -> bool:
    right_mass, count_mask = mass - left_mass, (int64(1) << count_bits) - 1
    rows = min(left_mass & count_mask, right_mass & count_mask)
    return (rows >= min_rows) & (float64(min(left_mass, right_mass) >> count_bits) >= min_weight)


def node_mean(weight: int, total: int, centre: float, scale: float) -> float:
    return centre + float64(total) / float64(weight) / scale


def has_outputs(criterion: int) -> bool:
    return (criterion >= MANY_VARIANCE) & (criterion < GINI)


# Monotonic constraints. Values and their bounds are in the units of the sums.


def bounded_value(weight: int, total: int, l2: float, lower: float, upper: float) -> float:
    return min(max(float64(total) / (float64(weight) + l2), lower), upper)


def child_bounds(
    kind: int, side: int, left: float, right: float, lower: float, upper: float
) -> tuple[float, float]:
    """From the two children's values, and their parent's bounds."""
    middle, direction = left * _HALF + right * _HALF, kind * (2 * side - 1)
    return middle if direction == 1 else lower, middle if direction == -1 else upper


# Stopping


def may_split(n_rows: int, depth: int, min_rows: int, max_depth: int) -> bool:
    return (n_rows >= min_rows) & (depth < max_depth)


def gains_enough(gain: float, min_gain: float) -> bool:
    return gain >= min_gain


# Scores


def logarithm(count: int) -> float:
    """The natural logarithm of a positive integer. Devices' own logarithms round differently."""
    exponent = int64(0)
    for halving in range(6):
        step = int64(32) >> halving
        exponent += step * int64((count >> (exponent + step)) > 0)
    mantissa = float64(count) / float64(int64(1) << exponent) * _ROOT_HALF
    ratio = (mantissa - _ONE) / (mantissa + _ONE)
    series = _ZERO
    for term in range(10):
        series = series * (ratio * ratio) + _ONE / float64(19 - 2 * term)
    return (float64(exponent) + _HALF) * _LOG_TWO + _TWO * ratio * series


keep_apart(logarithm)


def log_of(count: int, logs: Array) -> float:
    """`logs` lists the logarithms of small counts, with 0 for a count of 0."""
    return logs[count] if count < len(logs) else logarithm(count)


def class_term(criterion: int, weight: int, logs: Array) -> float:
    """One class's part in `classes_purity`. Terms are summed in the order of the classes."""
    return float64(weight) * (float64(weight) if criterion == GINI else log_of(weight, logs))


def classes_purity(criterion: int, weight: int, terms: float, logs: Array) -> float:
    """Minus a node's weighted impurity, up to a part that no split changes."""
    if criterion == GINI:
        return terms / float64(weight)
    return terms - class_term(criterion, weight, logs)


def sums_purity(criterion: int, weight: int, total: int, logs: Array) -> float:
    """As `classes_purity`, for Poisson deviance and for the entropy of two classes."""
    if criterion == POISSON:
        return float64(total) * (log_of(total, logs) - log_of(weight, logs))
    terms = class_term(criterion, weight - total, logs) + class_term(criterion, total, logs)
    return classes_purity(criterion, weight, terms, logs)


def variance_score(left_weight: int, left_sum: int, weight: int, total: int) -> float:
    """The fall in squared error, times `weight`. It stays accurate far from the target's centre."""
    left, right = float64(left_weight), float64(weight - left_weight)
    contrast = float64(left_sum) * right - float64(total - left_sum) * left
    return contrast * contrast / (left * right)


def sums_score(
    criterion: int, left_weight: int, left_sum: int, weight: int, total: int, logs: Array
) -> float:
    """Ranks the splits of one node: larger is better."""
    if criterion == VARIANCE:
        return variance_score(left_weight, left_sum, weight, total)
    if (criterion == POISSON) & ((left_sum == 0) | (left_sum == total)):
        return NO_SPLIT  # a leaf that predicts 0 has infinite deviance
    left = sums_purity(criterion, left_weight, left_sum, logs)
    return left + sums_purity(criterion, weight - left_weight, total - left_sum, logs)


def newton_purity(weight: int, total: int, l2: float, value: float) -> float:
    """Twice the fall in the loss's quadratic model, when a leaf adds `value`."""
    return value * (_TWO * float64(total) - value * (float64(weight) + l2))


def newton_score(left_weight: int, left_sum: int, weight: int, total: int, l2: float) -> float:
    """The sum of both sides' `newton_purity`, where no bound holds their values back."""
    left, right = float64(left_weight) + l2, float64(weight - left_weight) + l2
    low, high = float64(left_sum), float64(total - left_sum)
    return (low * low * right + high * high * left) / max(left * right, _ONE)


def output_gain(
    criterion: int, left_weight: int, left_sum: int, weight: int, total: int, logs: Array
) -> float:
    """One output's part in the gain. Classes are outputs of 0 and 1, so entropy is Poisson's."""
    if criterion == MANY_VARIANCE:
        return variance_score(left_weight, left_sum, weight, total) / float64(weight)
    if (criterion == MANY_POISSON) & (total > 0) & ((left_sum == 0) | (left_sum == total)):
        return -ANY_VALUE
    left = sums_purity(POISSON, left_weight, left_sum, logs)
    right = sums_purity(POISSON, weight - left_weight, total - left_sum, logs)
    return left + right - sums_purity(POISSON, weight, total, logs)


def classes_score(
    criterion: int, left_weight: int, weight: int, left: float, right: float, logs: Array
) -> float:
    """As `sums_score`, from the summed `class_term`s of the `left` and `right` sides."""
    purity = classes_purity(criterion, left_weight, left, logs)
    return purity + classes_purity(criterion, weight - left_weight, right, logs)


def gain_of(
    criterion: int, score: float, weight: int, total: int, terms: float, logs: Array
) -> float:
    """The fall in weighted impurity that a split's `score` stands for."""
    if criterion == VARIANCE:
        return score / float64(weight)
    if has_outputs(criterion):
        return max(score, _ZERO)
    if criterion >= GINI:
        return max(score - classes_purity(criterion, weight, terms, logs), _ZERO)
    return max(score - sums_purity(criterion, weight, total, logs), _ZERO)
