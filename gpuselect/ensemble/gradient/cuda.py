"""Rounds of gradient boosting on a GPU, with every lane in each launch."""

from gpuselect.backend.cuda_jit import thread_index
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, float64, int32, int64
from gpuselect.ensemble.gradient.rules import (
    BEND_SCALE,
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
from gpuselect.trees.stepwise.cuda import grow_trees, lane_and_row
from gpuselect.trees.stepwise.steps import record_tree
from gpuselect.trees.stepwise.tables import RECORD, VALUE, Tables


def boost(resources: Resources, t: Tables, p: Progress, out: Records) -> None:
    device, xp, (n_lanes, n_outputs, _) = resources.device, resources.xp, p.raw.shape
    owners, n_rows = xp.empty_like(p.leaves), p.y.size
    for tree in range(out.keys.shape[1]):
        output = tree % n_outputs
        device.launch_each(
            _find_slopes,
            n_rows,
            output,
            t.plan,
            p.controls,
            p.y,
            p.weights,
            p.raw,
            p.chances,
            p.slopes,
        )
        device.launch_each(
            _choose_scales, n_lanes, p.controls, t.recipe, xp.max(xp.abs(p.slopes), axis=2)
        )
        device.launch_each(_fix_slopes, n_rows, t.plan, t.recipe, p.controls, p.slopes, t.pairs)
        grow_trees(device, t, owners, out.keys[:, tree])
        device.launch_each(
            _record_trees, n_lanes, tree, t.plan, t.recipe, t.kinds, t.nodes, t.marks, t.splits,
            p.edges, p.first_edge, *out[1:],
        )  # fmt: skip
        device.launch_each(
            _add_leaves,
            n_rows,
            output,
            t.plan,
            p.controls,
            t.nodes,
            t.marks,
            owners,
            p.raw,
            p.leaves,
        )


def _find_slopes(
    output: int,
    plans: Array,
    controls: Array,
    y: Array,
    weights: Array,
    raw: Array,
    chances: Array,
    slopes: Array,
) -> None:
    lane, row, exists = lane_and_row(plans, int64(y.shape[1]))
    if not exists:
        return
    loss, target, guess = int64(controls[lane, LOSS]), y[lane, row], raw[lane, 0, row]
    if loss == MULTINOMIAL:
        if output == 0:
            softmax_row(raw[lane], chances[lane], row)
        target, guess = float64(target == float64(output)), chances[lane, output, row]
    pull, bend = pull_and_bend(loss, controls[lane, LEVEL], target, guess)
    slopes[lane, 0, row] = pull * weights[lane, row]
    slopes[lane, 1, row] = bend * weights[lane, row]


def _choose_scales(controls: Array, recipes: Array, extremes: Array) -> None:
    lane = thread_index()
    if lane < len(controls):
        choose_scales(controls[lane], recipes[lane], extremes[lane, 0], extremes[lane, 1])


def _fix_slopes(plans: Array, recipes: Array, controls: Array, slopes: Array, pairs: Array) -> None:
    lane, row, exists = lane_and_row(plans, int64(slopes.shape[2]))
    if exists:
        bits = setting(recipes[lane], COUNT_BITS)
        pairs[lane, 0, row] = fixed_mass(slopes[lane, 1, row], controls[lane, BEND_SCALE], bits)
        pairs[lane, 1, row] = fixed_amount(slopes[lane, 0, row], controls[lane, PULL_SCALE])


def _record_trees(
    tree: int,
    plans: Array,
    recipes: Array,
    kinds: Array,
    nodes: Array,
    marks: Array,
    splits: Array,
    edges: Array,
    first_edge: Array,
    facts: Array,
    figures: Array,
    subsets: Array,
) -> None:
    lane = thread_index()
    if lane < len(plans):
        record_tree(
            tree, plans[lane], recipes[lane], kinds[lane], nodes[lane], marks[lane], splits[lane],
            edges[lane], first_edge[lane], facts[lane], figures[lane], subsets[lane],
        )  # fmt: skip


def _add_leaves(
    output: int,
    plans: Array,
    controls: Array,
    nodes: Array,
    marks: Array,
    owners: Array,
    raw: Array,
    leaves: Array,
) -> None:
    lane, row, exists = lane_and_row(plans, int64(owners.shape[1]))
    if not exists:
        return
    if controls[lane, LOSS] == QUANTILE:
        leaves[lane, row] = int32(nodes[lane, owners[lane, row], RECORD])
    else:
        raw[lane, output, row] += marks[lane, owners[lane, row], VALUE]
