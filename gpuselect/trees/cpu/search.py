"""The best split of one node on the CPU.

Ties go to the feature drawn first, then to the lowest cell, then to missing values on the right.
A scan returns its best score and `2 * cell + missing_left`, or -1 if it did not beat `best`. It
clears the histogram as it goes.
"""

from gpuselect.backend.instructions import lowest_set_bit
from gpuselect.backend.types import float64, int64, uint64
from gpuselect.trees.cpu.histogram import Zoom, fill_histogram, gather_bins, sum_first_cell, zoom_on
from gpuselect.trees.cpu.tallying import try_tally
from gpuselect.trees.cpu.workspace import Node, Tallying, Workspace
from gpuselect.trees.planting import Planting
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.rules import (
    ANY_VALUE,
    GINI,
    NO_SPLIT,
    UNORDERED,
    VARIANCE,
    class_term,
    classes_score,
    cut_at,
    draw_feature,
    leaves_are_allowed,
    return_features,
    sums_score,
    variance_score,
    wants_feature,
)

_MOST_ROWS_TO_ENUMERATE = 16


def best_split(
    planting: Planting, work: Workspace, tallying: Tallying | None, node: Node, key: int
) -> tuple[float, int, int, int]:
    """The score, feature and cut, and where in `work.column` that feature's bins are."""
    (n_features, n_rows), size = planting.bins.by_column.shape, node.stop - node.start
    best, best_feature, best_cut = NO_SPLIT, 0, 0
    slot, at, found_varying = 0, 0, False
    unbeatable = _unbeatable_score(planting.recipe, work, node, tallying is None)
    while wants_feature(slot, planting.recipe.max_features, n_features, found_varying):
        feature = draw_feature(work.feature_order, key, slot)
        slot += 1
        lowest, highest = gather_bins(planting.bins, work, node, feature, at)
        if lowest == highest:
            continue
        found_varying = True
        zoom = zoom_on(planting, work.column[at : at + size], feature, key, lowest, highest)
        best, cut = _try_cuts(planting, work, tallying, node, feature, key, zoom, at, best)
        best_feature = feature if cut >= 0 else best_feature
        best_cut = cut if cut >= 0 else best_cut
        at = n_rows - at if cut >= 0 else at
        if (cut >= 0) & (best >= unbeatable):
            break
    return_features(work.feature_order, slot)
    return best, best_feature, best_cut, n_rows - at


def _unbeatable_score(recipe: Recipe, work: Workspace, node: Node, is_plain: bool) -> float:
    """A split with this score ends the search, since any other feature could only tie.

    It is known where the rows can be parted in fewer ways than there are features to try.
    """
    size = node.stop - node.start
    if size == 2:
        return NO_SPLIT
    is_known = is_plain & (recipe.criterion == VARIANCE) & (size <= _MOST_ROWS_TO_ENUMERATE)
    if not is_known or 1 << (size - 1) > recipe.max_features:
        return ANY_VALUE
    best, mass, amount, bits = NO_SPLIT, 0, 0, recipe.count_bits
    for way in range(1, 1 << (size - 1)):  # in Gray's order, where one row changes side at a time
        place = int64(lowest_set_bit(way))
        sign, i = 1 - (way >> place & 2), uint64(node.start + place)
        mass += sign * work.mass[i]
        amount += sign * work.amount[i]
        best = max(best, variance_score(mass >> bits, amount, node.mass >> bits, node.total))
    return best


def _try_cuts(
    planting: Planting,
    work: Workspace,
    tallying: Tallying | None,
    node: Node,
    feature: int,
    key: int,
    zoom: Zoom,
    at: int,
    best: float,
) -> tuple[float, int]:
    """The best score, and its cut or -1 if it did not beat `best`."""
    if tallying is not None:  # noqa: SIM102  (Numba prunes only a plain test of None)
        if tallying.takes_all | (planting.kinds[feature] == UNORDERED):
            return try_tally(planting, work, tallying, node, feature, key, zoom, at, best)
    best, place = _try_feature(planting.recipe, work, node, zoom, at, best)
    cut = cut_at(place, zoom.lowest, zoom.shift, zoom.has_missing)
    return best, cut if place >= 0 else -1


def _try_feature(
    recipe: Recipe, work: Workspace, node: Node, zoom: Zoom, at: int, best: float
) -> tuple[float, int]:
    if recipe.criterion >= GINI:
        fill_histogram(work, node, True, zoom, at)
        return _scan_classes(recipe, work, node, zoom, best)
    unlimited = (recipe.min_leaf_rows == 1) & (node.min_leaf_weight == 0)
    if (recipe.criterion == VARIANCE) & unlimited & (not zoom.has_missing):
        if zoom.top == 1:
            return _try_only_cut(recipe, work, node, zoom, at, best)
        fill_histogram(work, node, False, Zoom(zoom.lowest, zoom.shift, zoom.top, False), at)
        return _scan_plain(recipe, work, node, zoom, best)
    fill_histogram(work, node, False, zoom, at)
    return _scan_sums(recipe, work, node, zoom, best)


def _try_only_cut(
    recipe: Recipe, work: Workspace, node: Node, zoom: Zoom, at: int, best: float
) -> tuple[float, int]:
    """Of a random split, or of a feature with two values. It needs no histogram."""
    mass, amount = sum_first_cell(work, node, zoom, at)
    bits = recipe.count_bits
    score = variance_score(mass >> bits, amount, node.mass >> bits, node.total)
    return (score, 0) if score > best else (best, -1)


def _take_word(work: Workspace, word: int) -> int:
    bits: int = work.occupied[word]
    work.occupied[word] = 0
    return bits


def _take_cell(work: Workspace, index: int) -> int:
    content: int = work.histogram[uint64(index)]
    work.histogram[uint64(index)] = 0
    return content


def _is_allowed(recipe: Recipe, node: Node, left_mass: int) -> bool:
    return leaves_are_allowed(
        left_mass, node.mass, recipe.count_bits, recipe.min_leaf_rows, node.min_leaf_weight
    )


def _scan_plain(
    recipe: Recipe, work: Workspace, node: Node, zoom: Zoom, best: float
) -> tuple[float, int]:
    """`_scan_sums` for the default settings, where every cut below the top cell is allowed."""
    place, left_mass, left_sum, weight = -1, 0, 0, node.mass >> recipe.count_bits
    work.occupied[uint64(zoom.top >> 6)] ^= 1 << (zoom.top & 63)
    for word in range((zoom.top >> 6) + 1):
        bits = _take_word(work, word)
        while bits:
            index = 2 * (64 * word + lowest_set_bit(bits))
            bits &= bits - 1
            left_mass += _take_cell(work, index)
            left_sum += _take_cell(work, index + 1)
            score = variance_score(left_mass >> recipe.count_bits, left_sum, weight, node.total)
            place = index if score > best else place
            best = score if score > best else best
    _take_cell(work, 2 * zoom.top)
    _take_cell(work, 2 * zoom.top + 1)
    return best, place


def _scan_sums(
    recipe: Recipe, work: Workspace, node: Node, zoom: Zoom, best: float
) -> tuple[float, int]:
    place, left_mass, left_sum, weight = -1, 0, 0, node.mass >> recipe.count_bits
    missing_mass = _take_cell(work, 2 * zoom.top + 2)
    missing_sum = _take_cell(work, 2 * zoom.top + 3)
    for word in range((zoom.top >> 6) + 1):
        bits = _take_word(work, word)
        while bits:
            index = 2 * (64 * word + lowest_set_bit(bits))
            bits &= bits - 1
            left_mass += _take_cell(work, index)
            left_sum += _take_cell(work, index + 1)
            for missing_left in range(1 + zoom.has_missing):
                mass = left_mass + missing_left * missing_mass
                if _is_allowed(recipe, node, mass):
                    total = left_sum + missing_left * missing_sum
                    left = mass >> recipe.count_bits
                    score = sums_score(recipe.criterion, left, total, weight, node.total, work.logs)
                    place = index + missing_left if score > best else place
                    best = score if score > best else best
    return best, place


def _scan_classes(
    recipe: Recipe, work: Workspace, node: Node, zoom: Zoom, best: float
) -> tuple[float, int]:
    place, left_mass, weight = -1, 0, node.mass >> recipe.count_bits
    n_classes, missing_mass, missing = node.total, 0, (zoom.top + 1) * node.total
    for k in range(n_classes):
        work.left_weight[k] = 0
        missing_mass += work.histogram[uint64(missing + k)]
    for word in range((zoom.top >> 6) + 1):
        bits = _take_word(work, word)
        while bits:
            cell = 64 * word + lowest_set_bit(bits)
            bits &= bits - 1
            for k in range(n_classes):
                content = _take_cell(work, cell * n_classes + k)
                work.left_weight[k] += content >> recipe.count_bits
                left_mass += content
            for missing_left in range(1 + zoom.has_missing):
                mass = left_mass + missing_left * missing_mass
                if _is_allowed(recipe, node, mass):
                    left, right = _class_terms(recipe, work, n_classes, missing, missing_left)
                    score = classes_score(
                        recipe.criterion, mass >> recipe.count_bits, weight, left, right, work.logs
                    )
                    place = 2 * cell + missing_left if score > best else place
                    best = score if score > best else best
    for k in range(n_classes * zoom.has_missing):
        _take_cell(work, missing + k)
    return best, place


def _class_terms(
    recipe: Recipe, work: Workspace, n_classes: int, missing: int, missing_left: int
) -> tuple[float, float]:
    left, right = float64(0), float64(0)
    for k in range(n_classes):
        weight = work.left_weight[k]
        if missing_left:
            weight += work.histogram[uint64(missing + k)] >> recipe.count_bits
        left += class_term(recipe.criterion, weight, work.logs)
        right += class_term(recipe.criterion, work.class_weight[k] - weight, work.logs)
    return left, right
