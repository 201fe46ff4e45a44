"""The GPU kernels around the search, each with a thread for a node or for one of its rows."""

from gpuselect.backend.cuda_jit import jit, thread_index
from gpuselect.backend.types import Array, float64, int32, int64
from gpuselect.trees import recipes as r
from gpuselect.trees import records
from gpuselect.trees.cuda import tables as t
from gpuselect.trees.cuda.scoring import is_better, term_of
from gpuselect.trees.recipes import setting
from gpuselect.trees.records import record_node, record_split, record_subset, record_threshold
from gpuselect.trees.rules import (
    NO_SPLIT,
    UNORDERED,
    child_key,
    feature_key,
    gain_of,
    gains_enough,
    gap_share,
    goes_right,
    has_outputs,
    may_split,
    node_mean,
    node_test,
    row_amount,
    row_mass,
)
from gpuselect.trees.tallies import (
    CUT,
    FEATURE,
    SLOT,
    as_two_bins,
    bounds_below,
)

LEFT, RIGHT, SETTLED = range(3)


def weigh_items(targets: Array, recipes: Array, items: Array) -> None:
    """Turn the roots' weights, found in place of their masses, into masses and amounts."""
    i = thread_index()
    if i < items.shape[1]:
        recipe, weight = recipes[items[t.OWNER, i]], items[t.ROW_MASS, i]
        criterion, target = setting(recipe, r.CRITERION), targets[items[t.ROW, i]]
        items[t.ROW_MASS, i] = row_mass(weight, setting(recipe, r.COUNT_BITS))
        items[t.AMOUNT, i] = row_amount(
            criterion, weight, target, recipe[r.CENTRE], recipe[r.TARGET_SCALE]
        )


def open_nodes(
    targets: Array,
    recipes: Array,
    items: Array,
    nodes: Array,
    depth: int,
    facts: Array,
    figures: Array,
    is_open: Array,
) -> None:
    """Record each node as a leaf, and say whether it may be split."""
    index = thread_index()
    if index >= len(nodes):
        return
    node = nodes[index]
    recipe, n_rows, is_pure = (
        recipes[node[t.TREE]],
        node[t.STOP] - node[t.START],
        node[t.N_RUNS] == 1,
    )
    weight = node[t.MASS] >> setting(recipe, r.COUNT_BITS)
    record_node(
        facts, figures, index, node[t.TREE], depth, n_rows, float64(weight) * recipe[r.WEIGHT_UNIT]
    )
    mean = node_mean(weight, node[t.TOTAL], recipe[r.CENTRE], recipe[r.TARGET_SCALE])
    figures[records.VALUE, index] = targets[items[t.ROW, node[t.START]]] if is_pure else mean
    is_many = has_outputs(setting(recipe, r.CRITERION))
    n_shares = setting(recipe, r.N_COLUMNS) if is_many else node[t.N_RUNS]
    facts[records.N_SHARES, index] = int32(n_shares)
    min_rows, max_depth = setting(recipe, r.MIN_SPLIT_ROWS), setting(recipe, r.MAX_DEPTH)
    is_open[index] = may_split(n_rows, depth, min_rows, max_depth) & (not is_pure)


def _best_lane(splits: Array, scores: Array, max_features: int) -> int:
    """The lane whose split a search in drawing order would have kept.

    A lane that met only constant features drew more. The first such draw counts, and only if no
    lane found a varying feature within `max_features`.
    """
    best = int64(0)
    for lane in range(1, int64(len(scores))):
        slot, best_slot = splits[lane, SLOT], splits[best, SLOT]
        if max(slot, best_slot) >= max_features:
            best = lane if slot < best_slot else best
        elif is_better(scores[lane], slot, scores[best], best_slot):
            best = lane
    return best


def choose_splits(
    recipes: Array,
    nodes: Array,
    run_masses: Array,
    logs: Array,
    splits: Array,
    scores: Array,
    gains: Array,
) -> None:
    """Leave each node's split in its lane 0, with `NO_FEATURE` for a node that stays a leaf."""
    index = thread_index()
    if index >= len(nodes):
        return
    node = nodes[index]
    recipe = recipes[node[t.TREE]]
    lane = _best_lane(splits[index], scores[index], setting(recipe, r.MAX_FEATURES))
    split, feature = splits[index, lane], int64(t.NO_FEATURE)
    if scores[index, lane] != NO_SPLIT:
        gains[index] = _gain(recipe, node, run_masses, scores[index, lane], logs)
        if gains_enough(gains[index], recipe[r.MIN_GAIN]):
            feature = split[FEATURE]
    for column in range(int64(len(split))):
        splits[index, 0, column] = split[column]
    splits[index, 0, FEATURE] = feature


def _gain(recipe: Array, node: Array, run_masses: Array, score: float, logs: Array) -> float:
    terms, weight = float64(0), node[t.MASS] >> setting(recipe, r.COUNT_BITS)
    if len(run_masses) > 0:
        for run in range(node[t.FIRST_RUN], node[t.FIRST_RUN] + node[t.N_RUNS]):
            terms += term_of(recipe, run_masses[run], logs)
    gain = gain_of(setting(recipe, r.CRITERION), score, weight, node[t.TOTAL], terms, logs)
    return float64(gain / recipe[r.ROOT_WEIGHT] * recipe[r.GAIN_UNIT])


def route_items(
    bins: Array,
    items: Array,
    is_subset: Array,
    splits: Array,
    below: Array,
    above: Array,
    sides: Array,
) -> None:
    """Each row's side, and each node's bins next to its cut."""
    i = thread_index()
    if i >= len(sides):
        return
    index = items[t.OWNER, i]
    feature, cut = splits[index, 0, FEATURE], splits[index, 0, CUT]
    if feature == t.NO_FEATURE:
        sides[i] = SETTLED
        return
    bin_ = int32(bins[feature, items[t.ROW, i]])
    if is_subset[index]:
        bin_ = int32(as_two_bins(int64(bin_), splits[index, 0]))
    sides[i] = int32(goes_right(int64(bin_), cut))
    # Most rows lose to a plain read, and skip the atomic. A stale read only costs an atomic.
    if bin_ <= cut >> 2:
        if bin_ > below[index]:
            jit.atomic_max(below, index, bin_)
    elif bin_ < above[index]:
        jit.atomic_min(above, index, bin_)


def record_splits(
    edges: Array,
    first_edge: Array,
    kinds: Array,
    recipes: Array,
    nodes: Array,
    bounds: Array,
    parents: Array,
    splits: Array,
    gains: Array,
    below: Array,
    above: Array,
    child_starts: Array,
    facts: Array,
    figures: Array,
    subsets: Array,
    child_keys: Array,
    child_bounds: Array,
) -> None:
    number = thread_index()
    if number >= len(parents):
        return
    index = parents[number]
    node, feature, cut = nodes[index], splits[index, 0, FEATURE], splits[index, 0, CUT]
    n_left = child_starts[2 * number + 1] - child_starts[2 * number]
    test = node_test(feature, cut, n_left, node[t.STOP] - node[t.START])
    recipe, split = recipes[node[t.TREE]], splits[index, 0]
    share = gap_share(recipe[r.IS_RANDOM] > 0, feature_key(node[t.KEY], feature))
    record_split(facts, figures, index, test, below[index], above[index], share, gains[index])
    kind = int64(kinds[setting(recipe, r.PLANTING), feature])
    if kind == UNORDERED:
        record_subset(figures, subsets, index, split)
    record_threshold(facts, figures, index, edges, first_edge[setting(recipe, r.PLANTING)])
    for side in range(int64(2)):
        child_keys[2 * number + side] = child_key(node[t.KEY], side)
        lower, upper = bounds_below(
            recipe, kind, node[t.MASS], node[t.TOTAL], split, bounds[index], side
        )
        child_bounds[2 * number + side, 0] = lower
        child_bounds[2 * number + side, 1] = upper


def move_items(
    items: Array,
    nodes: Array,
    sides: Array,
    lefts: Array,
    first_child: Array,
    child_starts: Array,
    moved: Array,
) -> None:
    """Copy each row to its child, in order. `lefts` counts the rows before it that go left."""
    i = thread_index()
    if i >= len(sides):
        return
    if sides[i] != SETTLED:
        index = items[t.OWNER, i]
        start, child = nodes[index, t.START], first_child[index] + int64(sides[i])
        n_left = lefts[i] - lefts[start]
        place = child_starts[child] + (n_left if sides[i] == LEFT else i - start - n_left)
        moved[t.ROW, place] = items[t.ROW, i]
        moved[t.ROW_MASS, place] = items[t.ROW_MASS, i]
        moved[t.AMOUNT, place] = items[t.AMOUNT, i]
        moved[t.OWNER, place] = child
