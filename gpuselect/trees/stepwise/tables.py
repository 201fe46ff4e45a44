"""The arrays that stepwise growth works on. Each has a first axis of lanes: one for each model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.planting import Bins, small_logarithms
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.rules import MISSING_BIN
from gpuselect.trees.tallies import N_SPLIT_COLUMNS, SPARE_ROWS

TILE = 8
"""Features whose tallies fit the fastest memory together, on either device."""
BYTE_BINS = 256
TALLY_ROWS = BYTE_BINS + 1 + SPARE_ROWS
TALLY_BYTES = 16 * TALLY_ROWS
_FEWEST_FEATURES_PER_THREAD = 2

# Entries of a `plan`. The nodes from FIRST_NEW on are the children that the last step made.
(
    N_ROWS, MISSING, TILE_WIDTH, MAX_LEAVES, MOST_PICKED, N_NODES, FIRST_NEW, N_RECORDED,
    N_PLAN_ENTRIES,
) = range(9)  # fmt: skip
# Columns of `nodes`. CHILD is the left one, or 0. SMALLER is the sibling whose tally a node
# subtracts from its parent's, or -1.
(
    DEPTH, KEY, MASS, TOTAL, TALLY, SMALLER, IS_SEARCHED, CHILD, BELOW, ABOVE, RECORD, QUEUE,
    N_NODE_COLUMNS,
) = range(13)  # fmt: skip
# Columns of `marks`. The first two are the node's bounds. A node with no GAIN stays a leaf.
LOWER, UPPER, GAIN, VALUE, N_MARKS = range(5)
# Columns of `fills`, for each leaf that the last step split: the leaf; the child whose rows to sum,
# or -1; the tally to sum them in; and where a GPU lists those rows.
PARENT, OWNER, TARGET, FIRST_LISTED, N_LISTED, N_FILL_COLUMNS = range(6)


class Tiled(NamedTuple):
    """Some rows of a training set as one-byte bins."""

    tiles: Array
    """(tiles, rows, TILE), of which `width` columns are used."""
    width: int
    n_bins: Array
    missing: int
    """The bin of missing values."""


class Tables(NamedTuple):
    tiles: Array
    n_bins: Array
    kinds: Array
    recipe: Array
    logs: Array
    plan: Array
    pairs: Array
    """Each row's mass and amount: (rows, 2)."""
    nodes: Array
    marks: Array
    splits: Array
    fills: Array
    tallies: Array
    """(tallies, features, TALLY_ROWS, 2)"""
    scores: Array
    """Of each new node and feature, as are `options` and `listed`."""
    options: Array
    listed: Array
    feature_order: Array


class Lane(NamedTuple):
    tiled: Tiled
    kinds: HostArray
    recipe: Recipe
    max_leaves: int


def most_threads(n_features: int) -> int:
    """Each takes whole tiles."""
    return max(n_features // _FEWEST_FEATURES_PER_THREAD, 1)


def tile(resources: Resources, bins: Bins, rows: HostArray, max_bins: int) -> Tiled:
    """With all 256 bins, the rows must have no missing value."""
    device, xp, n_features = resources.device, resources.xp, bins.by_row.shape[1]
    n_threads = min(resources.n_threads, most_threads(n_features))
    n_tiles = -(-n_features // TILE)
    width = -(-n_features // (n_tiles + -n_tiles % n_threads))
    tiles = device.full((-(-n_features // width), len(rows), TILE), 0, xp.uint8)
    index = device.put(rows)

    def fill(number: int) -> list[Array]:
        counts = []
        for place, feature in enumerate(
            range(number * width, min(number * width + width, n_features))
        ):
            column = xp.take(bins.by_column[feature, :], index)
            tiles[number, :, place] = xp.astype(column, xp.uint8)  # the missing bin becomes 255
            counts.append(xp.max(column + 1))  # and here it wraps round to 0
        return counts

    parts = resources.scaled_to(len(rows) * n_features).map(fill, range(tiles.shape[0]))
    n_bins = xp.astype(xp.stack([count for part in parts for count in part]), xp.int64)
    return Tiled(tiles, width, n_bins, max(max_bins, MISSING_BIN % BYTE_BINS))


def padded(device: Device, arrays: Sequence[Array], axis: int) -> Array:
    """The arrays stacked, with zeros after those that are shorter along `axis`."""
    if len(arrays) == 1:
        return arrays[0][None, ...]
    longest = max(arrays, key=lambda array: array.shape[axis])
    result = device.full((len(arrays), *longest.shape), 0, longest.dtype)
    for lane, array in enumerate(arrays):
        result[lane, *map(slice, array.shape)] = array
    return result


def make_tables(device: Device, lanes: Sequence[Lane], most_picked: Sequence[int]) -> Tables:
    """A step splits up to `most_picked` leaves of each lane. Only with 1 does the best go first."""
    xp, n_lanes, n_features = device.xp, len(lanes), len(lanes[0].kinds)
    tiles = padded(device, [lane.tiled.tiles for lane in lanes], axis=1)
    n_leaves, n_new = max(lane.max_leaves for lane in lanes), 2 * max(most_picked)
    plan = np.zeros((n_lanes, N_PLAN_ENTRIES), np.int64)
    for entries, (tiled, _, _, max_leaves), most in zip(plan, lanes, most_picked, strict=True):
        entries[:N_NODES] = tiled.tiles.shape[1], tiled.missing, tiled.width, max_leaves, most

    def empty(dtype: Array, *shape: int) -> Array:
        return device.empty((n_lanes, *shape), dtype)

    return Tables(
        tiles=tiles,
        n_bins=xp.stack([lane.tiled.n_bins for lane in lanes]),
        kinds=device.put(np.stack([lane.kinds for lane in lanes])),
        recipe=device.put(np.array([lane.recipe for lane in lanes], np.float64)),
        logs=device.put(small_logarithms()[None]),
        plan=device.put(plan),
        pairs=empty(xp.int64, tiles.shape[2], 2),
        nodes=empty(xp.int64, 2 * n_leaves, N_NODE_COLUMNS),
        marks=empty(xp.float64, 2 * n_leaves, N_MARKS),
        splits=empty(xp.int64, 2 * n_leaves, N_SPLIT_COLUMNS),
        fills=empty(xp.int64, n_new // 2, N_FILL_COLUMNS),
        tallies=empty(xp.int64, n_leaves, n_features, TALLY_ROWS, 2),
        scores=empty(xp.float64, n_new, n_features),
        options=empty(xp.int64, n_new, n_features, N_SPLIT_COLUMNS),
        listed=empty(xp.int32, n_new, n_features, BYTE_BINS + 1),
        feature_order=device.put(
            np.tile(np.arange(n_features, dtype=np.int32), (n_lanes, n_new, 1))
        ),
    )
