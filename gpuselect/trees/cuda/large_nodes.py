"""The best split of a large node: a block of threads, and a histogram in shared memory.

Each thread owns one cell. A histogram with more cells than threads is made a tile at a time, and
classes are taken one at a time, so shared memory does not grow with either.
"""

from gpuselect.backend.cuda_jit import jit
from gpuselect.backend.types import Array, float64, int64, uint32
from gpuselect.trees.cuda.blocks import (
    THREADS,
    add_wide,
    best_of_block,
    extremes,
    rank,
    read_wide,
    running_sum,
)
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
    FIRST_RUN,
    KEY,
    N_RUNS,
    ROW,
    ROW_MASS,
    START,
    STOP,
    TREE,
)
from gpuselect.trees.cuda.tallying import needs_tally, try_tally
from gpuselect.trees.recipes import CRITERION, MAX_FEATURES, PLANTING, setting
from gpuselect.trees.rules import (
    GINI,
    MISSING_BIN,
    NO_SPLIT,
    UNORDERED,
    cell_of,
    cut_at,
    draw_feature,
    return_features,
    wants_feature,
)
from gpuselect.trees.tallies import CUT

# After a tile's own cells come one for the rows past it and one for missing values. Rows before
# the tile count in its first cell. Masses come first, and then sums of targets.
_PAST, _MISSING, _SUMS = THREADS, THREADS + 1, THREADS + 2


def search_large_nodes(
    bins: Array,
    items: Array,
    nodes: Array,
    recipes: Array,
    logs: Array,
    edges: Array,
    first_edge: Array,
    run_starts: Array,
    kinds: Array,
    outputs: Array,
    bounds: Array,
    tallies: Array,
    unsigned_tallies: Array,
    listed: Array,
    chosen: Array,
    orders: Array,
    splits: Array,
    scores: Array,
) -> None:
    """A block takes one lane of a node: every `n_lanes`-th of the features that the node draws.

    If there are `tallies`, each block has one, and it takes whatever the histogram cannot.
    """
    block, n_lanes = int64(jit.blockIdx.x), int64(scores.shape[1])
    for task in range(block, int64(len(chosen)) * n_lanes, int64(len(orders))):
        index, lane = chosen[task // n_lanes], task % n_lanes
        node = nodes[index]
        recipe = recipes[node[TREE]]
        best, slot, found_varying = NO_SPLIT, int64(0), False
        while wants_feature(slot, setting(recipe, MAX_FEATURES), int64(len(bins)), found_varying):
            feature = _draw_together(orders[block], node[KEY], slot)
            if slot % n_lanes == lane:
                column, split = bins[feature], splits[index, lane]
                lowest, highest, has_missing = _range_of(column, items, node)
                if has_range(lowest, highest, has_missing):
                    kind, shift = int64(kinds[setting(recipe, PLANTING), feature]), int64(0)
                    if kind == UNORDERED:
                        lowest = int64(0)
                    else:
                        lowest, shift = node_window(
                            recipe, node, edges, first_edge, feature, lowest, highest
                        )
                    if needs_tally(recipe, kind, bounds[index]):
                        score = try_tally(
                            column, items, node, recipe, logs, outputs, bounds[index], kind,
                            feature, lowest, shift, tallies[block], unsigned_tallies[block],
                            listed[block], best, split,
                        )  # fmt: skip
                        cut = split[CUT]
                    else:
                        score, cut = _try_cuts(
                            column, items, node, recipe, run_starts, logs, lowest, highest, shift,
                            has_missing,
                        )  # fmt: skip
                    if rank() == 0 and (score > best or not found_varying):
                        note_split(split, feature, slot, cut)
                    best, found_varying = max(best, score), True
            slot += 1
        if rank() == 0:
            return_features(orders[block], slot)
            scores[index, lane] = best


def _draw_together(order: Array, key: int, slot: int) -> int:
    drawn = jit.shared_memory(int64, 1)
    jit.syncthreads()
    if rank() == 0:
        drawn[0] = draw_feature(order, key, slot)
    jit.syncthreads()
    return int64(drawn[0])


def _range_of(column: Array, items: Array, node: Array) -> tuple[int, int, bool]:
    lowest, highest, has_missing = int64(MISSING_BIN), int64(-1), False
    for i in range(node[START] + rank(), node[STOP], THREADS):
        lowest, highest, has_missing = widen_range(
            int64(column[items[ROW, i]]), lowest, highest, has_missing
        )
    return extremes(lowest, highest, has_missing)


def _try_cuts(
    column: Array,
    items: Array,
    node: Array,
    recipe: Array,
    run_starts: Array,
    logs: Array,
    lowest: int,
    highest: int,
    shift: int,
    has_missing: bool,
) -> tuple[float, int]:
    top, best, best_place = cell_of(highest, lowest, shift), NO_SPLIT, int64(0)
    for tile in range(0, top + 1, THREADS):
        origin = lowest + (tile << shift)  # the last bin of the tile's first cell
        if setting(recipe, CRITERION) >= GINI:
            right, left = _try_classes(column, items, node, recipe, run_starts, origin, shift, logs)
        else:
            right, left = _try_sums(column, items, node, recipe, origin, shift, logs)
        missing_left = has_missing & (left > right)
        score, place = left if missing_left else right, 2 * (tile + rank()) + int64(missing_left)
        if tile + rank() <= top and is_better(score, place, best, best_place):
            best, best_place = score, place
    best, best_place = best_of_block(best, best_place)
    return best, cut_at(best_place, lowest, shift, has_missing)


def _fill(
    words: Array,
    column: Array,
    items: Array,
    start: int,
    stop: int,
    origin: int,
    shift: int,
    with_sums: bool,
) -> None:
    jit.syncthreads()
    for word in range(rank(), int64(4 * _SUMS), THREADS):
        words[word] = uint32(0)
    jit.syncthreads()
    for i in range(start + rank(), stop, THREADS):
        bin_ = int64(column[items[ROW, i]])
        cell = min(cell_of(max(bin_, origin), origin, shift), int64(_PAST))
        cell = int64(_MISSING) if bin_ == MISSING_BIN else cell
        add_wide(words, cell, items[ROW_MASS, i])
        if with_sums:
            add_wide(words, _SUMS + cell, items[AMOUNT, i])
    jit.syncthreads()


def _try_sums(
    column: Array, items: Array, node: Array, recipe: Array, origin: int, shift: int, logs: Array
) -> tuple[float, float]:
    """The scores of a cut after this thread's cell, with missing values right, and left."""
    words = jit.shared_memory(uint32, 4 * _SUMS)
    _fill(words, column, items, node[START], node[STOP], origin, shift, True)
    mass, _ = running_sum(read_wide(words, rank()))
    total, _ = running_sum(read_wide(words, _SUMS + rank()))
    missing_mass, missing_sum = (
        read_wide(words, int64(_MISSING)),
        read_wide(words, int64(_SUMS + _MISSING)),
    )
    right, left = score_sums(recipe, node, mass, total, logs), NO_SPLIT
    if missing_mass > 0:
        left = score_sums(recipe, node, mass + missing_mass, total + missing_sum, logs)
    return right, left


def _try_classes(
    column: Array,
    items: Array,
    node: Array,
    recipe: Array,
    run_starts: Array,
    origin: int,
    shift: int,
    logs: Array,
) -> tuple[float, float]:
    """As `_try_sums`. `low` and `high` sum the terms on the two sides of the cut."""
    words = jit.shared_memory(uint32, 4 * _SUMS)
    mass, missing_mass = int64(0), int64(0)
    low, high, low_with_missing, high_without = float64(0), float64(0), float64(0), float64(0)
    for run in range(node[FIRST_RUN], node[FIRST_RUN] + node[N_RUNS]):
        _fill(words, column, items, run_starts[run], run_starts[run + 1], origin, shift, False)
        below, in_tile = running_sum(read_wide(words, rank()))
        above = in_tile - below + read_wide(words, int64(_PAST))
        missing = read_wide(words, int64(_MISSING))
        low += term_of(recipe, below, logs)
        high += term_of(recipe, above + missing, logs)
        low_with_missing += term_of(recipe, below + missing, logs)
        high_without += term_of(recipe, above, logs)
        mass += below
        missing_mass += missing
    right = score_classes(recipe, node, mass, low, high, logs)
    return right, score_classes(
        recipe, node, mass + missing_mass, low_with_missing, high_without, logs
    )
