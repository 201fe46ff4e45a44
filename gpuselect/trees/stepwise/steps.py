"""The steps that decide a tree which grows leaf by leaf. They are compiled for both devices.

A device repeats: sum the rows that `fills` names; `search_feature` for each new node and feature;
`choose_and_pick`; and send the picked leaves' rows to their children.
"""

from gpuselect.backend.team import barrier, rank, team_size
from gpuselect.backend.types import Array, float64, int64
from gpuselect.trees.recipes import (
    COUNT_BITS,
    GAIN_UNIT,
    L2,
    MAX_DEPTH,
    MAX_FEATURES,
    MIN_SPLIT_ROWS,
    TARGET_SCALE,
    setting,
)
from gpuselect.trees.records import VALUE as RECORDED_VALUE
from gpuselect.trees.records import record_node, record_split, record_subset, record_threshold
from gpuselect.trees.rules import (
    ANY_VALUE,
    NO_SPLIT,
    UNORDERED,
    child_key,
    draw_feature,
    gap_share,
    may_split,
    newton_purity,
    node_test,
    return_features,
)
from gpuselect.trees.stepwise.search import bins_beside, search_stored, sum_cells
from gpuselect.trees.stepwise.tables import (
    ABOVE,
    BELOW,
    CHILD,
    DEPTH,
    FIRST_LISTED,
    FIRST_NEW,
    GAIN,
    IS_SEARCHED,
    KEY,
    LOWER,
    MASS,
    MAX_LEAVES,
    MISSING,
    MOST_PICKED,
    N_LISTED,
    N_NODES,
    N_RECORDED,
    N_ROWS,
    OWNER,
    PARENT,
    QUEUE,
    RECORD,
    SMALLER,
    TALLY,
    TARGET,
    TOTAL,
    UPPER,
    VALUE,
)
from gpuselect.trees.tallies import (
    CUT,
    FEATURE,
    LEFT_MASS,
    LEFT_SUM,
    N_SPLIT_COLUMNS,
    bounds_below,
    value_of,
)

_NOISE = float64(1e-13)  # of a score: a smaller gain is rounding


def plant_root(plan: Array, nodes: Array, marks: Array, fills: Array, key: int) -> None:
    plan[N_NODES] = 1
    plan[FIRST_NEW] = 0
    _open(nodes[0], marks[0], int64(0), key, -ANY_VALUE, ANY_VALUE)
    nodes[0, IS_SEARCHED] = 1
    _cancel(fills)
    fills[0, OWNER] = 0
    fills[0, TARGET] = 0
    fills[0, FIRST_LISTED] = 0
    fills[0, N_LISTED] = plan[N_ROWS]


def _open(node: Array, mark: Array, depth: int, key: int, lower: float, upper: float) -> None:
    node[DEPTH] = depth
    node[KEY] = key
    node[TALLY] = 0
    node[SMALLER] = -1
    node[CHILD] = 0
    mark[LOWER] = lower
    mark[UPPER] = upper
    mark[GAIN] = float64(0)


def _cancel(fills: Array) -> None:
    for i in range(int64(len(fills))):
        fills[i, OWNER] = -1
        fills[i, N_LISTED] = 0


def search_feature(
    index: int,
    feature: int,
    plan: Array,
    recipe: Array,
    logs: Array,
    kinds: Array,
    n_bins: Array,
    nodes: Array,
    marks: Array,
    tallies: Array,
    listed: Array,
    option: Array,
    rival: float,
) -> float:
    """A team runs it. Unless it beats `rival`, an earlier feature's score, it may return that."""
    node, missing, size = nodes[index], plan[MISSING], n_bins[feature]
    if node[IS_SEARCHED] == 0:
        return NO_SPLIT
    tally, mass, total = tallies[node[TALLY], feature], node[MASS], node[TOTAL]
    if node[SMALLER] >= 0:
        _subtract(tally, tallies[nodes[node[SMALLER], TALLY], feature], size, missing)
    if index == 0:
        mass, total = sum_cells(tally, size, missing)
        if (feature == 0) & (rank() == 0):
            node[MASS] = mass
            node[TOTAL] = total
    kind = int64(kinds[feature])
    return search_stored(
        recipe, logs, marks[index], kind, tally, size, missing, mass, total, listed, option, rival
    )


def _subtract(tally: Array, part: Array, n_bins: int, missing: int) -> None:
    for cell in range(rank(), n_bins, team_size()):
        tally[cell, 0] -= part[cell, 0]
        tally[cell, 1] -= part[cell, 1]
    if rank() == 0:
        tally[missing, 0] -= part[missing, 0]
        tally[missing, 1] -= part[missing, 1]
    barrier()


def choose_and_pick(
    plan: Array,
    recipe: Array,
    kinds: Array,
    n_bins: Array,
    nodes: Array,
    marks: Array,
    splits: Array,
    fills: Array,
    tallies: Array,
    scores: Array,
    options: Array,
    feature_order: Array,
) -> None:
    """Give each new node its best split. Then split the leaves that gain most. A team runs it."""
    first, stop = plan[FIRST_NEW], plan[N_NODES]
    for index in range(first + rank(), stop, team_size()):
        node, split = nodes[index], splits[index]
        feature = _best_feature(
            recipe, node[KEY], scores[index - first], feature_order[index - first]
        )
        if scores[index - first, feature] != NO_SPLIT:
            for column in range(N_SPLIT_COLUMNS):
                split[column] = options[index - first, feature, column]
            split[FEATURE] = feature
            below, above = bins_beside(tallies[node[TALLY], feature], n_bins[feature], split[CUT])
            node[BELOW] = below
            node[ABOVE] = above
            marks[index, GAIN] = _gain(recipe, node, marks[index], scores[index - first, feature])
    barrier()
    if rank() == 0:
        _pick_leaves(plan, recipe, nodes, marks, fills)
    barrier()
    for pick in range(rank(), (plan[N_NODES] - stop) >> 1, team_size()):
        parent = fills[pick, PARENT]
        kind = int64(kinds[splits[parent, FEATURE]])
        _make_children(plan, recipe, kind, nodes, marks, splits[parent], parent)
        _plan_fill(nodes, recipe, fills[pick])


def _pick_leaves(plan: Array, recipe: Array, nodes: Array, marks: Array, fills: Array) -> None:
    stop, leaf, n_listed = plan[N_NODES], int64(-1), int64(0)
    _cancel(fills)
    plan[FIRST_NEW] = stop
    for pick in range(min(plan[MOST_PICKED], plan[MAX_LEAVES] - ((stop + 1) >> 1))):
        leaf = _next_leaf(nodes, marks, leaf + 1, stop, plan[MOST_PICKED] == 1)
        if leaf < 0:
            break
        nodes[leaf, CHILD] = stop + 2 * pick
        plan[N_NODES] = stop + 2 * pick + 2
        fills[pick, PARENT] = leaf
        fills[pick, FIRST_LISTED] = n_listed
        n_listed += _count(recipe, nodes[leaf, MASS])


def _best_feature(recipe: Array, key: int, scores: Array, order: Array) -> int:
    """Of those that the node draws. Ties go to the first."""
    n_drawn, best = setting(recipe, MAX_FEATURES), int64(0)
    draws = n_drawn < int64(len(scores))
    for slot in range(n_drawn):
        feature = draw_feature(order, key, slot) if draws else int64(slot)
        best = feature if (slot == 0) | (scores[feature] > scores[best]) else best
    return_features(order, n_drawn * int64(draws))
    return best


def _gain(recipe: Array, node: Array, bounds: Array, score: float) -> float:
    weight, value = (
        node[MASS] >> setting(recipe, COUNT_BITS),
        value_of(recipe, node[MASS], node[TOTAL], bounds),
    )
    gain = score - newton_purity(weight, node[TOTAL], recipe[L2], value)
    return gain if gain > _NOISE * max(score, -score) else float64(0)


def _next_leaf(nodes: Array, marks: Array, start: int, stop: int, wants_best: bool) -> int:
    """The leaf that gains most, or else the first that gains anything."""
    best, most = int64(-1), float64(0)
    for index in range(start, stop):
        if (marks[index, GAIN] > most) & (nodes[index, CHILD] == 0):
            best, most = int64(index), marks[index, GAIN]
            if not wants_best:
                break
    return best


def _count(recipe: Array, mass: int) -> int:
    return mass & ((int64(1) << setting(recipe, COUNT_BITS)) - 1)


def _make_children(
    plan: Array, recipe: Array, kind: int, nodes: Array, marks: Array, split: Array, index: int
) -> None:
    parent, left = nodes[index], nodes[index, CHILD]
    has_room = (left + 3) >> 1 < plan[MAX_LEAVES]
    min_rows, max_depth = setting(recipe, MIN_SPLIT_ROWS), setting(recipe, MAX_DEPTH)
    for side in range(int64(2)):
        child, depth = nodes[left + side], parent[DEPTH] + 1
        lower, upper = bounds_below(
            recipe, kind, parent[MASS], parent[TOTAL], split, marks[index], side
        )
        _open(child, marks[left + side], depth, child_key(parent[KEY], side), lower, upper)
        child[MASS] = split[LEFT_MASS] if side == 0 else parent[MASS] - split[LEFT_MASS]
        child[TOTAL] = split[LEFT_SUM] if side == 0 else parent[TOTAL] - split[LEFT_SUM]
        child[IS_SEARCHED] = int64(
            has_room & may_split(_count(recipe, child[MASS]), depth, min_rows, max_depth)
        )


def _plan_fill(nodes: Array, recipe: Array, fill: Array) -> None:
    """The smaller child's rows are summed. The larger takes over its parent's tally."""
    left = nodes[fill[PARENT], CHILD]
    is_right = _count(recipe, nodes[left + 1, MASS]) < _count(recipe, nodes[left, MASS])
    smaller, larger = left + int64(is_right), left + 1 - int64(is_right)
    if nodes[larger, IS_SEARCHED] != 0:
        nodes[larger, TALLY] = nodes[fill[PARENT], TALLY]
        nodes[larger, SMALLER] = smaller
        nodes[smaller, TALLY] = (left + 1) >> 1
        fill[OWNER] = smaller
        fill[TARGET] = nodes[smaller, TALLY]


def record_tree(
    tree: int,
    plan: Array,
    recipe: Array,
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
    """A team runs it. A leaf's VALUE is what its rows gain, which for a lone root is nothing."""
    if rank() == 0:
        _queue_by_level(nodes, plan[N_NODES])
    barrier()
    for place in range(rank(), plan[N_NODES], team_size()):
        index, record = nodes[place, QUEUE], plan[N_RECORDED] + place
        node, split = nodes[index], splits[index]
        n_rows, value = (
            _count(recipe, node[MASS]),
            value_of(recipe, node[MASS], node[TOTAL], marks[index]),
        )
        node[RECORD] = record
        marks[index, VALUE] = value / recipe[TARGET_SCALE] if plan[N_NODES] > 1 else float64(0)
        record_node(facts, figures, record, tree, node[DEPTH], n_rows, float64(n_rows))
        figures[RECORDED_VALUE, record] = marks[index, VALUE]
        if node[CHILD] != 0:
            test = node_test(split[FEATURE], split[CUT], _count(recipe, split[LEFT_MASS]), n_rows)
            gain, share = marks[index, GAIN] * recipe[GAIN_UNIT], gap_share(False, node[KEY])
            record_split(facts, figures, record, test, node[BELOW], node[ABOVE], share, gain)
            if kinds[split[FEATURE]] == UNORDERED:
                record_subset(figures, subsets, record, split)
            record_threshold(facts, figures, record, edges, first_edge)
    barrier()
    if rank() == 0:
        plan[N_RECORDED] += plan[N_NODES]


def _queue_by_level(nodes: Array, n_nodes: int) -> None:
    nodes[0, QUEUE] = 0
    n_queued = int64(1)
    for place in range(n_nodes):
        left = nodes[nodes[place, QUEUE], CHILD]
        if left != 0:
            nodes[n_queued, QUEUE] = left
            nodes[n_queued + 1, QUEUE] = left + 1
            n_queued += 2
