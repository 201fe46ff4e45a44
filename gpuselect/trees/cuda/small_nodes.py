"""The best split of a small node: one thread, and no histogram. Each row's cell is a candidate."""

from gpuselect.backend.cuda_jit import jit, thread_index
from gpuselect.backend.types import Array, float64, int32, int64
from gpuselect.trees.cuda.scoring import (
    has_range,
    is_better,
    node_window,
    note_split,
    score_classes,
    score_sums,
    term_of,
    widen_range,
)
from gpuselect.trees.cuda.tables import (
    AMOUNT,
    KEY,
    ROW,
    ROW_MASS,
    START,
    STOP,
    TREE,
)
from gpuselect.trees.recipes import CRITERION, MAX_FEATURES, setting
from gpuselect.trees.rules import (
    GINI,
    MISSING_BIN,
    NO_SPLIT,
    cell_of,
    cut_at,
    draw_feature,
    goes_right,
    return_features,
    wants_feature,
)

MOST_ROWS = 32
THREADS = 64


def search_small_nodes(
    bins: Array,
    items: Array,
    nodes: Array,
    recipes: Array,
    logs: Array,
    edges: Array,
    first_edge: Array,
    chosen: Array,
    orders: Array,
    splits: Array,
    scores: Array,
) -> None:
    """Each thread owns a row of `orders`, and takes nodes in turn. It reports in lane 0."""
    for task in range(thread_index(), int64(len(chosen)), int64(len(orders))):
        index = chosen[task]
        node, order = nodes[index], orders[thread_index()]
        recipe = recipes[node[TREE]]
        best, slot, found_varying = NO_SPLIT, int64(0), False
        while wants_feature(slot, setting(recipe, MAX_FEATURES), int64(len(bins)), found_varying):
            feature = draw_feature(order, node[KEY], slot)
            varies, score, cut = _try_feature(
                bins, feature, items, node, recipe, logs, edges, first_edge
            )
            found_varying |= varies
            if score > best:
                best = score
                note_split(splits[index, 0], feature, slot, cut)
            slot += 1
        return_features(order, slot)
        scores[index, 0] = best


def _kept(i: int) -> int:
    """Where this thread keeps the bin of its node's row `i`. Neighbours use neighbouring words."""
    return i * THREADS + int64(jit.threadIdx.x)


def _try_feature(
    bins: Array,
    feature: int,
    items: Array,
    node: Array,
    recipe: Array,
    logs: Array,
    edges: Array,
    first_edge: Array,
) -> tuple[bool, float, int]:
    kept = jit.shared_memory(int32, MOST_ROWS * THREADS)
    n_rows = node[STOP] - node[START]
    lowest, highest, has_missing = int64(MISSING_BIN), int64(-1), False
    for i in range(n_rows):
        bin_ = int64(bins[feature, items[ROW, node[START] + i]])
        kept[_kept(i)] = int32(bin_)
        lowest, highest, has_missing = widen_range(bin_, lowest, highest, has_missing)
    if not has_range(lowest, highest, has_missing):
        return False, NO_SPLIT, int64(0)
    lowest, shift = node_window(recipe, node, edges, first_edge, feature, lowest, highest)
    best, best_place = NO_SPLIT, int64(0)
    for i in range(n_rows):
        if kept[_kept(i)] != MISSING_BIN:
            for missing_left in range(1 + int64(has_missing)):
                place = 2 * cell_of(int64(kept[_kept(i)]), lowest, shift) + missing_left
                cut = cut_at(place, lowest, shift, has_missing)
                if setting(recipe, CRITERION) >= GINI:
                    score = _try_classes(kept, items, node, recipe, cut, logs)
                else:
                    score = _try_sums(kept, items, node, recipe, cut, logs)
                if is_better(score, place, best, best_place):
                    best, best_place = score, place
    return True, best, cut_at(best_place, lowest, shift, has_missing)


def _try_sums(
    kept: Array, items: Array, node: Array, recipe: Array, cut: int, logs: Array
) -> float:
    left_mass, left_sum = int64(0), int64(0)
    for i in range(node[START], node[STOP]):
        if not goes_right(int64(kept[_kept(i - node[START])]), cut):
            left_mass += items[ROW_MASS, i]
            left_sum += items[AMOUNT, i]
    return score_sums(recipe, node, left_mass, left_sum, logs)


def _try_classes(
    kept: Array, items: Array, node: Array, recipe: Array, cut: int, logs: Array
) -> float:
    """Rows are grouped by class, so one pass sums each class in turn, however many there are."""
    left_mass, class_left, class_right = int64(0), int64(0), int64(0)
    left, right = float64(0), float64(0)
    for i in range(node[START], node[STOP]):
        if goes_right(int64(kept[_kept(i - node[START])]), cut):
            class_right += items[ROW_MASS, i]
        else:
            class_left += items[ROW_MASS, i]
        if i + 1 == node[STOP] or items[AMOUNT, min(i + 1, node[STOP] - 1)] != items[AMOUNT, i]:
            left += term_of(recipe, class_left, logs)
            right += term_of(recipe, class_right, logs)
            left_mass += class_left
            class_left, class_right = int64(0), int64(0)
    return score_classes(recipe, node, left_mass, left, right, logs)
