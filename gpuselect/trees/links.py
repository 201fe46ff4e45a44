"""Rules for reading a fitted tree. They run in kernels and, being arithmetic, on whole arrays.

A link is one int64: the distance to the node's left child, above the node's test. A leaf links to
itself and sends every value left, so a walk that has arrived stays put.
"""

from gpuselect.backend.types import Array, int64, uint64
from gpuselect.trees.rules import BY_SUBSET, gains_enough, in_subset, may_split, walks_right

LEAF_LINK = 1


def make_link(offset: Array, test: Array) -> Array:
    return (offset << 32) | test


def child_offset(link: Array) -> Array:
    return link >> 32


def node_test_of(link: Array) -> Array:
    return link & 0x7FFFFFFF


def feature_of(link: Array) -> Array:
    return node_test_of(link) >> 1


def side_of(value: float, threshold: float, link: int, subset: Array) -> int:
    """`walks_right`, in a forest that has subsets. A category is its rank among the known ones."""
    if (threshold == BY_SUBSET) & (value == value):
        return in_subset(subset, int64(0), int64(value))
    return int64(walks_right(value, threshold, link))


def survives(
    depth: int, n_rows: int, gain: float, max_depth: int, min_rows: int, min_gain: float
) -> bool:
    """Whether growth under a cut's limits would also have made this split."""
    return may_split(n_rows, depth, min_rows, max_depth) & gains_enough(gain, min_gain)


def end_of(leaf: int, ends: Array) -> int:
    """Where a walk to `leaf` stops under a cut. `ends` is empty for the whole tree."""
    return uint64(ends[uint64(leaf)]) if len(ends) > 0 else uint64(leaf)
