"""Rounds of gradient boosting on the CPU: one lane, and a crew that stays inside one kernel."""

import numpy as np

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.crew import Member, is_dismissed, meet, run_crew
from gpuselect.backend.resources import Resources
from gpuselect.backend.team import share_of
from gpuselect.backend.threads import borrowed_threads
from gpuselect.backend.types import Array, float64, int64, uint64
from gpuselect.ensemble.gradient.rules import (
    BEND_SCALE,
    BINARY,
    LEVEL,
    LOSS,
    MULTINOMIAL,
    PULL_SCALE,
    QUANTILE,
    choose_scales,
    fixed_amount,
    fixed_mass,
    pull_and_bend,
    softmax_row,
)
from gpuselect.ensemble.gradient.state import Progress, Records
from gpuselect.trees.recipes import COUNT_BITS, setting
from gpuselect.trees.stepwise.cpu import Rows, grow_tree, make_rows
from gpuselect.trees.stepwise.steps import record_tree
from gpuselect.trees.stepwise.tables import CHILD, DEPTH, N_NODES, RECORD, VALUE, Tables

_VALUES_WORTH_A_MEMBER = 2**14
_FLOATS_IN_A_CACHE_LINE = 8


def boost(resources: Resources, tables: Tables, progress: Progress, out: Records) -> None:
    tables, progress = (type(lanes)._make(a[0] for a in lanes) for lanes in (tables, progress))  # type: ignore[assignment]
    out, n_values = Records._make(array[0] for array in out), len(progress.y) * len(tables.kinds)
    size = min(resources.n_threads, len(tables.tiles), max(n_values // _VALUES_WORTH_A_MEMBER, 1))
    with borrowed_threads(size) as size:
        rows, extremes = make_rows(tables, size), np.empty((size, _FLOATS_IN_A_CACHE_LINE))
        n_updates = n_values * len(out.keys)
        run_crew(lambda me: _boost(me, tables, rows, progress, out, extremes), size, n_updates)


@cpu_kernel
def _boost(
    me: Member, tables: Tables, rows: Rows, progress: Progress, out: Records, extremes: Array
) -> None:
    start, stop = share_of(me.rank, me.size, len(progress.y))
    for tree in range(len(out.keys)):
        output = tree % len(progress.raw)
        if (output == 0) & (progress.controls[LOSS] == MULTINOMIAL):
            for row in range(uint64(start), uint64(stop)):
                softmax_row(progress.raw, progress.chances, row)
        _find_slopes(progress, output, start, stop)
        for part in range(2):
            extremes[me.rank, part] = _largest(progress.slopes[part, start:stop])
        meet(me)
        if me.rank == 0:
            most_pull, most_bend = _largest(extremes[:, 0]), _largest(extremes[:, 1])
            choose_scales(progress.controls, tables.recipe, most_pull, most_bend)
        meet(me)
        _fix_slopes(tables, progress, start, stop)
        grow_tree(me, tables, rows, out.keys[tree])
        if is_dismissed(me):
            return
        if me.rank == 0:
            record_tree(
                tree, tables.plan, tables.recipe, tables.kinds, tables.nodes, tables.marks,
                tables.splits, progress.edges, progress.first_edge, out.facts, out.figures,
                out.subsets,
            )  # fmt: skip
        meet(me)
        _add_leaves(me, tables, rows, progress, output)


def _find_slopes(progress: Progress, output: int, start: int, stop: int) -> None:
    loss = int64(progress.controls[LOSS])
    if loss == BINARY:  # each call is compiled, and vectorised, for its constant
        _slopes_under(BINARY, progress, output, progress.raw[0], start, stop)
    elif loss == MULTINOMIAL:
        _slopes_under(MULTINOMIAL, progress, output, progress.chances[output], start, stop)
    else:
        _slopes_under(loss, progress, output, progress.raw[0], start, stop)


def _slopes_under(
    loss: int, progress: Progress, output: int, raw: Array, start: int, stop: int
) -> None:
    level, y, weights = progress.controls[LEVEL], progress.y, progress.weights
    pulls, bends = progress.slopes[0], progress.slopes[1]
    for row in range(uint64(start), uint64(stop)):
        target = float64(y[row] == output) if loss == MULTINOMIAL else y[row]
        pull, bend = pull_and_bend(loss, level, target, raw[row])
        pulls[row], bends[row] = pull * weights[row], bend * weights[row]


def _largest(values: Array) -> float:
    largest = float64(0)
    for i in range(len(values)):
        largest = abs(values[i]) if abs(values[i]) > largest else largest
    return largest


def _fix_slopes(tables: Tables, progress: Progress, start: int, stop: int) -> None:
    pull_scale, bend_scale = progress.controls[PULL_SCALE], progress.controls[BEND_SCALE]
    bits = setting(tables.recipe, COUNT_BITS)
    for row in range(uint64(start), uint64(stop)):
        tables.pairs[row, 0] = fixed_mass(progress.slopes[1, row], bend_scale, bits)
        tables.pairs[row, 1] = fixed_amount(progress.slopes[0, row], pull_scale)


def _add_leaves(me: Member, tables: Tables, rows: Rows, progress: Progress, output: int) -> None:
    raw, ranges = progress.raw[output], rows.ranges[me.rank]
    for index in range(tables.plan[N_NODES]):
        node, value = tables.nodes[index], tables.marks[index, VALUE]
        if node[CHILD] == 0:
            own = rows.order[node[DEPTH] & 1, ranges[index, 0] : ranges[index, 1]]
            if progress.controls[LOSS] == QUANTILE:
                for row in own:
                    progress.leaves[row] = node[RECORD]
            else:
                for row in own:
                    raw[row] += value
