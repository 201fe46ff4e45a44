"""Tree kernels for the CPU: a tree to a thread, grown depth first."""

from gpuselect.trees.cpu.binning import mark_edges
from gpuselect.trees.cpu.growth import grow
from gpuselect.trees.cpu.walk import add_shares, add_values, cut_ends, find_leaves, limit_trees

__all__ = [
    "add_shares",
    "add_values",
    "cut_ends",
    "find_leaves",
    "grow",
    "limit_trees",
    "mark_edges",
]
