"""One feature of one node on the CPU, through `tallies`."""

from gpuselect.backend.instructions import lowest_set_bit
from gpuselect.backend.types import Array, int64, uint64
from gpuselect.trees.cpu.histogram import Zoom
from gpuselect.trees.cpu.workspace import Node, Tallying, Workspace
from gpuselect.trees.planting import Planting
from gpuselect.trees.rules import (
    GINI,
    MISSING_BIN,
    MOST_CATEGORIES,
    UNORDERED,
    cell_of,
    feature_key,
    has_outputs,
    row_amount,
)
from gpuselect.trees.tallies import CUT, SPARE_ROWS, clear_cells, search_tally


def try_tally(
    planting: Planting,
    work: Workspace,
    tallying: Tallying,
    node: Node,
    feature: int,
    key: int,
    zoom: Zoom,
    at: int,
    best: float,
) -> tuple[float, int]:
    """The best score, and its cut or -1 if it did not beat `best`."""
    recipe, tally, kind = planting.recipe, tallying.tally, int64(planting.kinds[feature])
    width = node.total if recipe.criterion >= GINI else recipe.n_columns
    missing = len(tally) - SPARE_ROWS - 1
    lowest, shift, top = (0, 0, MOST_CATEGORIES) if kind == UNORDERED else zoom[:3]
    for i in range(node.start, node.stop):
        bin_ = int64(work.column[uint64(at + i - node.start)])
        cell = missing if bin_ == MISSING_BIN else cell_of(bin_, lowest, shift)
        _add_row(planting, work, tally[uint64(cell)], uint64(i))
        work.occupied[uint64(cell >> 6)] |= int64(cell != missing) << (cell & 63)
    n_listed = _list_occupied(work, top, tallying.listed)
    score = search_tally(
        tallying.recipe, work.logs, tallying.bounds, kind, feature_key(key, feature), tally, width,
        tallying.listed, n_listed, missing, lowest, shift, best, tallying.split,
    )  # fmt: skip
    n_listed += int64((kind == UNORDERED) & zoom.has_missing)
    clear_cells(tally, width, tallying.listed, n_listed, missing)
    return score, tallying.split[CUT] if score > best else -1


def _add_row(planting: Planting, work: Workspace, sums: Array, i: int) -> None:
    recipe = planting.recipe
    sums[0] += work.mass[i]
    if recipe.criterion >= GINI:
        sums[uint64(1 + work.amount[i])] += work.mass[i] >> recipe.count_bits
    elif has_outputs(recipe.criterion):
        for k in range(recipe.n_columns):
            sums[1 + k] += output_amount(planting, work, i, k)
    else:
        sums[1] += work.amount[i]


def output_amount(planting: Planting, work: Workspace, i: int, k: int) -> int:
    recipe, output = planting.recipe, planting.outputs[work.rows[i], k]
    weight = work.mass[i] >> recipe.count_bits
    return row_amount(recipe.criterion, weight, output, 0.0, recipe.target_scale)


def _list_occupied(work: Workspace, top: int, listed: Array) -> int:
    n_listed = 0
    for word in range((top >> 6) + 1):
        bits, work.occupied[word] = work.occupied[word], 0
        while bits:
            listed[n_listed] = 64 * word + lowest_set_bit(bits)
            bits &= bits - 1
            n_listed += 1
    return n_listed
