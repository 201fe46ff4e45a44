"""Stepwise growth on a GPU: each launch takes a step of every lane. A row's node is its `owner`."""

from gpuselect.backend.cuda_jit import jit, thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, int32, int64, uint32, uint64
from gpuselect.trees.cuda.blocks import THREADS, add_wide, rank, read_wide
from gpuselect.trees.stepwise.search import search_classes, side_of_bin
from gpuselect.trees.stepwise.steps import choose_and_pick, plant_root, search_feature
from gpuselect.trees.stepwise.stumps import StumpTables
from gpuselect.trees.stepwise.tables import (
    BYTE_BINS,
    CHILD,
    FIRST_NEW,
    MISSING,
    N_NODES,
    N_ROWS,
    OWNER,
    TARGET,
    TILE,
    TILE_WIDTH,
    Tables,
)
from gpuselect.trees.tallies import FEATURE

_ROWS_PER_BLOCK = 2**14  # enough to repay clearing and writing out its tallies
_SUMS = 2 * TILE * BYTE_BINS


def grow_trees(device: Device, t: Tables, owners: Array, keys: Array) -> None:
    """A tree for each lane, from `t.pairs`."""
    xp, (n_lanes, n_new, _) = device.xp, t.scores.shape
    owners[...], t.tallies[...] = 0, 0
    device.launch_each(_plant_roots, n_lanes, t.plan, t.nodes, t.marks, t.fills, keys)
    common = t.plan, t.recipe, t.kinds, t.n_bins, t.nodes, t.marks, t.tallies, t.scores, t.options
    while True:
        _sum(device, t.plan, t.fills, t.tiles, t.pairs, owners, t.tallies)
        device.launch_each(_search_features, t.scores.size, *common, t.logs, t.listed)
        device.launch(_choose_and_pick, n_lanes, n_new, *common, t.splits, t.fills, t.feature_order)
        if not xp.any(t.plan[:, FIRST_NEW] < t.plan[:, N_NODES]):
            return
        device.launch_each(
            _route_rows, owners.size, t.plan, t.kinds, t.nodes, t.splits, t.tiles, owners
        )


def search_stump(resources: Resources, t: StumpTables, masses: Array) -> None:
    device, xp = resources.device, resources.xp
    t.by_class[...] = 0
    lane = (
        t.plan,
        t.fills,
        t.tiles,
        xp.stack([masses, xp.zeros_like(masses)]),
        t.classes,
        t.by_class,
    )
    _sum(device, *(array[None, ...] for array in lane))
    device.launch_each(
        _search_stump, t.scores.size, t.plan, t.recipe, t.logs, t.bounds, t.kinds, t.n_bins,
        t.by_class, t.tallies, t.listed, t.scores, t.options,
    )  # fmt: skip


def _sum(
    device: Device,
    plans: Array,
    fills: Array,
    tiles: Array,
    pairs: Array,
    owners: Array,
    tallies: Array,
) -> None:
    n_lanes, n_tiles, n_rows, _ = tiles.shape
    n_chunks = -(-n_rows // _ROWS_PER_BLOCK)
    n_blocks, unsigned = n_lanes * fills.shape[1] * n_tiles * n_chunks, device.as_unsigned(tallies)
    device.launch(
        _sum_rows, n_blocks, THREADS, n_chunks, plans, fills, tiles, pairs, owners, unsigned
    )


def _plant_roots(plans: Array, nodes: Array, marks: Array, fills: Array, keys: Array) -> None:
    lane = thread_index()
    if lane < len(plans):
        plant_root(plans[lane], nodes[lane], marks[lane], fills[lane], keys[lane])


def _sum_rows(
    n_chunks: int,
    plans: Array,
    fills: Array,
    tiles: Array,
    pairs: Array,
    owners: Array,
    tallies: Array,
) -> None:
    """A block takes one tile of a chunk of rows, for one node, and sums it in shared memory."""
    block, n_tiles, n_fills = int64(jit.blockIdx.x), int64(tiles.shape[1]), int64(fills.shape[1])
    number, chunk, task = (
        block % n_tiles,
        block // n_tiles % n_chunks,
        block // (n_tiles * n_chunks),
    )
    lane = task // n_fills
    fill, plan = fills[lane, task % n_fills], plans[lane]
    if fill[OWNER] < 0:
        return
    first = number * plan[TILE_WIDTH]
    width = min(plan[TILE_WIDTH], int64(tallies.shape[2]) - first)
    words = jit.shared_memory(uint32, 2 * _SUMS)
    for word in range(rank(), 4 * width * BYTE_BINS, THREADS):
        words[word] = uint32(0)
    jit.syncthreads()
    stop = min((chunk + 1) * _ROWS_PER_BLOCK, plan[N_ROWS])
    for row in range(chunk * _ROWS_PER_BLOCK + rank(), stop, THREADS):
        if owners[lane, row] == fill[OWNER]:
            _add_row(
                words, tiles[lane, number, row], width, pairs[lane, 0, row], pairs[lane, 1, row]
            )
    jit.syncthreads()
    for index in range(rank(), 2 * width * BYTE_BINS, THREADS):
        if read_wide(words, index) != 0:
            cell = tallies[
                lane, fill[TARGET], first + (index >> 1) // BYTE_BINS, (index >> 1) % BYTE_BINS
            ]
            jit.atomic_add(cell, index & 1, uint64(read_wide(words, index)))


def _add_row(words: Array, bins: Array, width: int, mass: int, amount: int) -> None:
    for place in range(width):
        index = 2 * (place * BYTE_BINS + int64(bins[place]))
        add_wide(words, index, mass)
        if amount != 0:
            add_wide(words, index + 1, amount)


def _search_features(
    plans: Array,
    recipes: Array,
    kinds: Array,
    n_bins: Array,
    nodes: Array,
    marks: Array,
    tallies: Array,
    scores: Array,
    options: Array,
    logs: Array,
    listed: Array,
) -> None:
    n_new, n_features = int64(scores.shape[1]), int64(scores.shape[2])
    feature, task = thread_index() % n_features, thread_index() // n_features
    lane, child = task // n_new, task % n_new
    if lane >= len(plans):
        return
    if plans[lane, FIRST_NEW] + child < plans[lane, N_NODES]:
        scores[lane, child, feature] = search_feature(
            plans[lane, FIRST_NEW] + child, feature, plans[lane], recipes[lane], logs[0],
            kinds[lane], n_bins[lane], nodes[lane], marks[lane], tallies[lane],
            listed[lane, child, feature], options[lane, child, feature],
        )  # fmt: skip


def _choose_and_pick(
    plans: Array,
    recipes: Array,
    kinds: Array,
    n_bins: Array,
    nodes: Array,
    marks: Array,
    tallies: Array,
    scores: Array,
    options: Array,
    splits: Array,
    fills: Array,
    orders: Array,
) -> None:
    lane = int64(jit.blockIdx.x)
    choose_and_pick(
        plans[lane], recipes[lane], kinds[lane], n_bins[lane], nodes[lane], marks[lane],
        splits[lane], fills[lane], tallies[lane], scores[lane], options[lane], orders[lane],
    )  # fmt: skip


def lane_and_row(plans: Array, n_rows: int) -> tuple[int, int, bool]:
    """This thread's, and whether that row exists."""
    lane, row = thread_index() // n_rows, thread_index() % n_rows
    return (
        lane,
        row,
        lane < int64(len(plans)) and row < plans[min(lane, int64(len(plans)) - 1), N_ROWS],
    )


def _route_rows(
    plans: Array, kinds: Array, nodes: Array, splits: Array, tiles: Array, owners: Array
) -> None:
    lane, row, exists = lane_and_row(plans, int64(owners.shape[1]))
    if not exists:
        return
    left, split = nodes[lane, owners[lane, row], CHILD], splits[lane, owners[lane, row]]
    if left != 0:
        feature, width = split[FEATURE], plans[lane, TILE_WIDTH]
        bin_, kind = (
            int64(tiles[lane, feature // width, row, feature % width]),
            int64(kinds[lane, feature]),
        )
        owners[lane, row] = int32(left + side_of_bin(bin_, plans[lane, MISSING], kind, split))


def _search_stump(
    plan: Array,
    recipe: Array,
    logs: Array,
    bounds: Array,
    kinds: Array,
    n_bins: Array,
    by_class: Array,
    tallies: Array,
    listed: Array,
    scores: Array,
    options: Array,
) -> None:
    feature = thread_index()
    if feature < len(scores):
        scores[feature] = search_classes(
            recipe, logs, bounds, int64(kinds[feature]), by_class, feature, n_bins[feature],
            plan[MISSING], tallies[feature], listed[feature], options[feature],
        )  # fmt: skip
