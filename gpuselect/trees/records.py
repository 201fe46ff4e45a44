"""The tables that growth writes its nodes to, and the rules that fill them on both devices."""

from typing import NamedTuple

from gpuselect.backend.types import Array, float64, int32, int64
from gpuselect.trees.rules import ANY_VALUE, BY_SUBSET, MISSING_BIN, SUBSET_WORDS, across_gap
from gpuselect.trees.tallies import SUBSET

# Rows of `facts` (int32). A test is 2 * feature + 1 if missing values go left, or LEAF. BELOW and
# ABOVE are the node's bins next to its cut.
TREE, DEPTH, N_ROWS, TEST, BELOW, ABOVE, N_SHARES, N_FACTS = range(8)
# Rows of `figures` (float64).
THRESHOLD, VALUE, WEIGHT, GAIN, N_FIGURES = range(5)
LEAF = -1


class NodeRecords(NamedTuple):
    """Nodes in the order of growth, which within one level of one tree is left to right."""

    facts: Array
    figures: Array
    share_classes: Array
    """With more than two classes: those in each node, node after node, and their shares of it."""
    shares: Array
    subsets: Array
    """(words, nodes), with no words unless some feature is unordered."""


def record_node(
    facts: Array, figures: Array, node: int, tree: int, depth: int, n_rows: int, weight: float
) -> None:
    """Write a node as a leaf."""
    facts[TREE, node] = int32(tree)
    facts[DEPTH, node] = int32(depth)
    facts[N_ROWS, node] = int32(n_rows)
    facts[TEST, node] = LEAF
    figures[THRESHOLD, node] = ANY_VALUE
    figures[WEIGHT, node] = weight
    figures[GAIN, node] = float64(0)


def record_split(
    facts: Array,
    figures: Array,
    node: int,
    test: int,
    below: int,
    above: int,
    share: float,
    gain: float,
) -> None:
    """`share` is the `gap_share`, which stands in for the threshold until that is recorded."""
    figures[THRESHOLD, node] = share if above != MISSING_BIN else ANY_VALUE
    facts[TEST, node] = int32(test)
    facts[BELOW, node] = int32(below)
    facts[ABOVE, node] = int32(above)
    figures[GAIN, node] = gain


def record_subset(figures: Array, subsets: Array, node: int, split: Array) -> None:
    figures[THRESHOLD, node] = BY_SUBSET
    for word in range(SUBSET_WORDS):
        subsets[word, node] = split[SUBSET + word]


def record_threshold(
    facts: Array, figures: Array, node: int, edges: Array, first_edge: Array
) -> None:
    """Between the values on either side of a split, unless only missing ones go right."""
    share = figures[THRESHOLD, node]
    if (share != ANY_VALUE) & (share != BY_SUBSET):
        first = first_edge[facts[TEST, node] >> 1]
        below, above = first + int64(facts[BELOW, node]), first + int64(facts[ABOVE, node])
        figures[THRESHOLD, node] = across_gap(edges[below, 1], edges[above, 0], share)
