"""Stepwise growth on a GPU: each launch takes a step of every lane.

A row's node is its `owner`. Rows that are to be summed are listed as they are routed, in any order.
"""

from gpuselect.backend.cuda_jit import jit, thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray, int32, int64, uint32, uint64
from gpuselect.trees.cuda.blocks import THREADS, add_wide, rank, read_wide
from gpuselect.trees.rules import NO_SPLIT
from gpuselect.trees.stepwise.search import search_classes, side_of_bin
from gpuselect.trees.stepwise.steps import choose_and_pick, plant_root, search_feature
from gpuselect.trees.stepwise.stumps import StumpTables
from gpuselect.trees.stepwise.tables import (
    BYTE_BINS,
    CHILD,
    FIRST_LISTED,
    FIRST_NEW,
    MISSING,
    N_LISTED,
    N_NODES,
    N_ROWS,
    OWNER,
    TARGET,
    TILE,
    TILE_WIDTH,
    Tables,
)
from gpuselect.trees.tallies import FEATURE

SMALL_TEAM = 16
"""Threads that share the cells of a tally, or the nodes of a tree."""
_ROWS_PER_BLOCK = 2**12  # enough to repay clearing and writing out its tallies
_SUMS = 2 * TILE * BYTE_BINS


def grow_trees(device: Device, t: Tables, rows: Array, keys: Array, fewest_steps: int) -> int:
    """A tree for each lane, from `t.pairs`. `rows` is scratch: the owners, and then the lists.

    Returns the number of steps. A step after the end does nothing, and asking whether the trees
    are finished stalls the GPU, so the first `fewest_steps` are taken without asking.
    """
    (n_lanes, n_new, _), owners, lists = t.scores.shape, rows[0, ...], rows[1, ...]
    t.tallies[...] = 0
    tallies, fills = device.as_unsigned(t.tallies), device.as_unsigned(t.fills)
    device.launch_each(
        _plant_roots, owners.size, t.plan, t.nodes, t.marks, t.fills, keys, owners, lists
    )
    common = t.plan, t.recipe, t.kinds, t.n_bins, t.nodes, t.marks, t.tallies, t.scores, t.options
    routing = t.plan, t.kinds, t.nodes, t.splits, t.tiles, t.fills, fills, owners, lists
    n_steps, n_chunks = 0, -(-owners.shape[1] // THREADS)
    while True:
        _sum(device, t.plan, t.fills, t.tiles, t.pairs, lists, tallies)
        device.launch(_search_features, t.scores.size, SMALL_TEAM, *common, t.logs, t.listed)
        device.launch(_choose_and_pick, n_lanes, n_new, *common, t.splits, t.fills, t.feature_order)
        n_steps += 1
        if n_steps >= fewest_steps and _are_finished(device.to_host(t.plan)):
            return n_steps
        device.launch(_route_rows, n_lanes * n_chunks, THREADS, n_chunks, *routing)


def _are_finished(plans: HostArray) -> bool:
    return bool((plans[:, FIRST_NEW] == plans[:, N_NODES]).all())


def search_stump(resources: Resources, t: StumpTables, masses: Array) -> None:
    device = resources.device
    lane = t.plan, t.fills, t.tiles, masses[:, None], t.rows, device.as_unsigned(t.by_class)
    _sum(device, *(array[None, ...] for array in lane))
    device.launch(
        _search_stump, t.scores.size, SMALL_TEAM, t.plan, t.recipe, t.logs, t.bounds, t.kinds,
        t.n_bins, t.by_class, t.tallies, t.listed, t.scores, t.options,
    )  # fmt: skip


def mark_mistakes(device: Device, t: StumpTables, tile: int, place: int, votes: Array) -> None:
    device.launch_each(
        _mark_mistakes, t.classes.size, t.tiles, tile, place, votes, t.classes, t.is_wrong
    )


def _sum(device: Device, plans: Array, fills: Array, tiles: Array, *others: Array) -> None:
    n_lanes, n_tiles, n_rows, _ = tiles.shape
    n_chunks = n_rows // _ROWS_PER_BLOCK + fills.shape[1]
    n_blocks = n_lanes * n_tiles * n_chunks
    device.launch(_sum_rows, n_blocks, THREADS, n_chunks, plans, fills, tiles, *others)


def _plant_roots(
    plans: Array, nodes: Array, marks: Array, fills: Array, keys: Array, owners: Array, lists: Array
) -> None:
    lane, row, exists = lane_and_row(plans, int64(owners.shape[1]))
    if exists:
        owners[lane, row] = 0
        lists[lane, row] = int32(row)
        if row == 0:
            plant_root(plans[lane], nodes[lane], marks[lane], fills[lane], keys[lane])


def _find_chunk(fills: Array, chunk: int) -> tuple[int, int, int]:
    """Each fill's rows are cut into chunks. Returns this one's tally and its place in the list."""
    skipped = chunk * _ROWS_PER_BLOCK
    for i in range(int64(len(fills))):
        first, size = fills[i, FIRST_LISTED], fills[i, N_LISTED]
        if skipped < size:
            return fills[i, TARGET], first + skipped, first + min(skipped + _ROWS_PER_BLOCK, size)
        skipped -= (size + _ROWS_PER_BLOCK - 1) // _ROWS_PER_BLOCK * _ROWS_PER_BLOCK
    return int64(0), int64(0), int64(0)


def _sum_rows(
    n_chunks: int,
    plans: Array,
    fills: Array,
    tiles: Array,
    pairs: Array,
    lists: Array,
    tallies: Array,
) -> None:
    """A block takes one tile of a chunk of a node's rows, and sums it in shared memory."""
    block, n_tiles = int64(jit.blockIdx.x), int64(tiles.shape[1])
    lane, number = block // (n_tiles * n_chunks), block % n_tiles
    target, start, stop = _find_chunk(fills[lane], block // n_tiles % n_chunks)
    if start == stop:
        return
    first, n_parts = number * plans[lane, TILE_WIDTH], int64(pairs.shape[2])
    width = min(plans[lane, TILE_WIDTH], int64(tallies.shape[2]) - first)
    words = jit.shared_memory(uint32, 2 * _SUMS)
    for word in range(rank(), int64(2 * _SUMS), THREADS):
        words[word] = uint32(0)
    jit.syncthreads()
    for i in range(start + rank(), stop, THREADS):
        row = lists[lane, i]
        for part in range(n_parts):
            _add_row(words, tiles[lane, number, row], width, part, pairs[lane, row, part])
    jit.syncthreads()
    for place in range(width):  # there is a thread for each bin
        for part in range(n_parts):
            value = read_wide(words, (part * TILE + place) * BYTE_BINS + rank())
            if value != 0:
                jit.atomic_add(tallies[lane, target, first + place, rank()], part, uint64(value))


def _add_row(words: Array, bins: Array, width: int, part: int, value: int) -> None:
    for place in range(width):
        add_wide(words, (part * TILE + place) * BYTE_BINS + int64(bins[place]), value)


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
    feature, task = int64(jit.blockIdx.x) % n_features, int64(jit.blockIdx.x) // n_features
    lane, child = task // n_new, task % n_new
    if plans[lane, FIRST_NEW] + child < plans[lane, N_NODES]:
        score = search_feature(
            plans[lane, FIRST_NEW] + child, feature, plans[lane], recipes[lane], logs[0],
            kinds[lane], n_bins[lane], nodes[lane], marks[lane], tallies[lane],
            listed[lane, child, feature], options[lane, child, feature], NO_SPLIT,
        )  # fmt: skip
        if rank() == 0:
            scores[lane, child, feature] = score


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
    n_chunks: int,
    plans: Array,
    kinds: Array,
    nodes: Array,
    splits: Array,
    tiles: Array,
    fills: Array,
    unsigned_fills: Array,
    owners: Array,
    lists: Array,
) -> None:
    """A block takes a chunk of one lane's rows."""
    lane = int64(jit.blockIdx.x) // n_chunks
    row, plan = int64(jit.blockIdx.x) % n_chunks * THREADS + rank(), plans[lane]
    if plan[FIRST_NEW] == plan[N_NODES]:
        return
    pick = int64(-1)
    if row < plan[N_ROWS]:
        left, split = nodes[lane, owners[lane, row], CHILD], splits[lane, owners[lane, row]]
        if left != 0:
            feature, width = int32(split[FEATURE]), int32(plan[TILE_WIDTH])
            bin_ = int64(tiles[lane, feature // width, row, feature % width])
            child = left + side_of_bin(bin_, plan[MISSING], int64(kinds[lane, feature]), split)
            owners[lane, row] = int32(child)
            pick = (left - plan[FIRST_NEW]) >> 1
            pick = pick if fills[lane, pick, OWNER] == child else int64(-1)
    place = _claim_place(unsigned_fills[lane], pick)
    if pick >= 0:
        lists[lane, fills[lane, pick, FIRST_LISTED] + place] = int32(row)


def _claim_place(fills: Array, pick: int) -> int:
    """In the list of fill `pick`, unless that is -1. The block claims all of its places at once."""
    counts = jit.shared_memory(uint32, THREADS)
    counts[rank()] = uint32(0)
    jit.syncthreads()
    place = int64(0)
    if pick >= 0:
        place = int64(jit.atomic_add(counts, pick, uint32(1)))
    jit.syncthreads()
    if counts[rank()] > 0:
        counts[rank()] = uint32(jit.atomic_add(fills[rank()], N_LISTED, uint64(counts[rank()])))
    jit.syncthreads()
    return place + int64(counts[max(pick, int64(0))])


def _mark_mistakes(
    tiles: Array, tile: int, place: int, votes: Array, classes: Array, is_wrong: Array
) -> None:
    row = thread_index()
    if row < len(classes):
        is_wrong[row] = votes[tiles[tile, row, place]] != classes[row]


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
    feature = int64(jit.blockIdx.x)
    score = search_classes(
        recipe, logs, bounds, int64(kinds[feature]), by_class, feature, n_bins[feature],
        plan[MISSING], tallies[feature], listed[feature], options[feature],
    )  # fmt: skip
    if rank() == 0:
        scores[feature] = score
