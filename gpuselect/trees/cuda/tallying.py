"""One feature of one node on a GPU, through `tallies`: a block sums, and one thread searches."""

from gpuselect.backend.cuda_jit import jit
from gpuselect.backend.types import Array, float64, int64, uint64
from gpuselect.trees.cuda.blocks import THREADS, rank
from gpuselect.trees.cuda.tables import AMOUNT, KEY, ROW, ROW_MASS, START, STOP
from gpuselect.trees.recipes import COUNT_BITS, CRITERION, N_COLUMNS, TARGET_SCALE, setting
from gpuselect.trees.rules import (
    ANY_VALUE,
    FREE,
    GINI,
    MISSING_BIN,
    cell_of,
    feature_key,
    has_outputs,
    row_amount,
)
from gpuselect.trees.tallies import SPARE_ROWS, clear_cells, list_cells, search_tally


def needs_tally(recipe: Array, kind: int, bounds: Array) -> bool:
    is_bounded = (bounds[0] > -ANY_VALUE) | (bounds[1] < ANY_VALUE)
    return bool((kind != FREE) | is_bounded | has_outputs(setting(recipe, CRITERION)))


def try_tally(
    column: Array,
    items: Array,
    node: Array,
    recipe: Array,
    logs: Array,
    outputs: Array,
    bounds: Array,
    kind: int,
    feature: int,
    lowest: int,
    shift: int,
    tally: Array,
    unsigned_tally: Array,
    listed: Array,
    best: float,
    split: Array,
) -> float:
    """The first thread returns the best score. Atomic additions need the tally as unsigned."""
    missing, width = int64(len(tally)) - SPARE_ROWS - 1, setting(recipe, N_COLUMNS)
    for i in range(node[START] + rank(), node[STOP], THREADS):
        bin_ = int64(column[items[ROW, i]])
        cell = missing if bin_ == MISSING_BIN else cell_of(bin_, lowest, shift)
        _add_row(recipe, outputs, items, i, unsigned_tally[cell])
    jit.syncthreads()
    score = best
    if rank() == 0:
        n_listed, key = list_cells(tally, missing, listed), feature_key(node[KEY], feature)
        score = search_tally(
            recipe, logs, bounds, kind, key, tally, width, listed, n_listed, missing, lowest, shift,
            best, split,
        )  # fmt: skip
        clear_cells(tally, width, listed, list_cells(tally, missing, listed), missing)
    jit.syncthreads()
    return score


def _add_row(recipe: Array, outputs: Array, items: Array, i: int, sums: Array) -> None:
    criterion, weight = (
        setting(recipe, CRITERION),
        items[ROW_MASS, i] >> setting(recipe, COUNT_BITS),
    )
    jit.atomic_add(sums, 0, uint64(items[ROW_MASS, i]))
    if criterion >= GINI:
        jit.atomic_add(sums, 1 + items[AMOUNT, i], uint64(weight))
    elif has_outputs(criterion):
        for k in range(setting(recipe, N_COLUMNS)):
            output = outputs[items[ROW, i], k]
            amount = row_amount(criterion, weight, output, float64(0), recipe[TARGET_SCALE])
            jit.atomic_add(sums, 1 + k, uint64(amount))
    else:
        jit.atomic_add(sums, 1, uint64(items[AMOUNT, i]))
