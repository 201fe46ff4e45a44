"""Rounds of gradient boosting on a GPU, with every lane in each launch."""

from gpuselect.backend.cuda_jit import jit
from gpuselect.backend.resources import Resources
from gpuselect.backend.team import largest, rank, team_size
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
from gpuselect.trees.stepwise.cuda import SMALL_TEAM, grow_trees, lane_and_row
from gpuselect.trees.stepwise.steps import record_tree
from gpuselect.trees.stepwise.tables import N_ROWS, RECORD, VALUE, Tables

_SLOPE_TEAM, _SLOPE_ROWS = 64, 1024


def boost(resources: Resources, t: Tables, p: Progress, out: Records) -> None:
    device, xp, (n_lanes, n_outputs, _) = resources.device, resources.xp, p.raw.shape
    rows, n_rows, n_steps = device.empty((2, *p.leaves.shape), xp.int32), p.y.size, 0
    extremes = device.empty((n_lanes, -(-p.y.shape[1] // _SLOPE_ROWS), 2), xp.float64)
    slope_parts = t.plan, p.controls, p.y, p.weights, p.raw, p.chances, p.slopes, extremes
    leaf_parts = t.plan, p.controls, t.nodes, t.marks, rows[0, ...], p.raw, p.leaves
    for tree in range(out.keys.shape[1]):
        output = tree % n_outputs
        device.launch(_find_slopes, extremes.size // 2, _SLOPE_TEAM, output, *slope_parts)
        device.launch(_choose_scales, n_lanes, _SLOPE_TEAM, p.controls, t.recipe, extremes)
        device.launch_each(_fix_slopes, n_rows, t.plan, t.recipe, p.controls, p.slopes, t.pairs)
        n_steps = grow_trees(device, t, rows, out.keys[:, tree], n_steps)
        device.launch(
            _record_trees, n_lanes, SMALL_TEAM, tree, t.plan, t.recipe, t.kinds, t.nodes, t.marks,
            t.splits, p.edges, p.first_edge, *out[1:],
        )  # fmt: skip
        device.launch_each(_add_leaves, n_rows, output, *leaf_parts)


def _find_slopes(
    output: int,
    plans: Array,
    controls: Array,
    y: Array,
    weights: Array,
    raw: Array,
    chances: Array,
    slopes: Array,
    extremes: Array,
) -> None:
    """A block takes a chunk of one lane's rows, and notes its largest pull and bend."""
    n_chunks = int64(extremes.shape[1])
    lane, chunk = int64(jit.blockIdx.x) // n_chunks, int64(jit.blockIdx.x) % n_chunks
    loss, most_pull, most_bend = int64(controls[lane, LOSS]), float64(0), float64(0)
    stop = min((chunk + 1) * _SLOPE_ROWS, plans[lane, N_ROWS])
    for row in range(chunk * _SLOPE_ROWS + rank(), stop, team_size()):
        target, guess = y[lane, row], raw[lane, 0, row]
        if loss == MULTINOMIAL:
            if output == 0:
                softmax_row(raw[lane], chances[lane], row)
            target, guess = float64(target == float64(output)), chances[lane, output, row]
        pull, bend = pull_and_bend(loss, controls[lane, LEVEL], target, guess)
        pull, bend = pull * weights[lane, row], bend * weights[lane, row]
        slopes[lane, 0, row] = pull
        slopes[lane, 1, row] = bend
        most_pull, most_bend = max(most_pull, max(pull, -pull)), max(most_bend, max(bend, -bend))
    most_pull, _ = largest(most_pull)
    most_bend, _ = largest(most_bend)
    if rank() == 0:
        extremes[lane, chunk, 0] = most_pull
        extremes[lane, chunk, 1] = most_bend


def _choose_scales(controls: Array, recipes: Array, extremes: Array) -> None:
    lane, most_pull, most_bend = int64(jit.blockIdx.x), float64(0), float64(0)
    for chunk in range(rank(), int64(extremes.shape[1]), team_size()):
        most_pull = max(most_pull, extremes[lane, chunk, 0])
        most_bend = max(most_bend, extremes[lane, chunk, 1])
    most_pull, _ = largest(most_pull)
    most_bend, _ = largest(most_bend)
    if rank() == 0:
        choose_scales(controls[lane], recipes[lane], most_pull, most_bend)


def _fix_slopes(plans: Array, recipes: Array, controls: Array, slopes: Array, pairs: Array) -> None:
    lane, row, exists = lane_and_row(plans, int64(slopes.shape[2]))
    if exists:
        bits = setting(recipes[lane], COUNT_BITS)
        pairs[lane, row, 0] = fixed_mass(slopes[lane, 1, row], controls[lane, BEND_SCALE], bits)
        pairs[lane, row, 1] = fixed_amount(slopes[lane, 0, row], controls[lane, PULL_SCALE])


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
    lane = int64(jit.blockIdx.x)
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
