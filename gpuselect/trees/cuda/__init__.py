"""Tree kernels for a GPU: all the trees of a batch, of any fold, grown level by level."""

from gpuselect.trees.cuda.binning import mark_edges
from gpuselect.trees.cuda.growth import grow
from gpuselect.trees.cuda.walk import add_shares, add_values, cut_ends, find_leaves, limit_trees

__all__ = [
    "add_shares",
    "add_values",
    "cut_ends",
    "find_leaves",
    "grow",
    "limit_trees",
    "mark_edges",
]
