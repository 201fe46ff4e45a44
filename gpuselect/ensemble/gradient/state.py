"""What the kernels of a run of rounds work on, besides the trees' own tables."""

from typing import NamedTuple

from gpuselect.backend.types import Array


class Progress(NamedTuple):
    """Each array has a first axis of lanes."""

    controls: Array
    y: Array
    weights: Array
    raw: Array
    """(outputs, rows), as is `chances`."""
    chances: Array
    slopes: Array
    """Each row's pull, and then each row's bend."""
    leaves: Array
    """With a quantile loss, each row's record in the last tree. Its value is set afterwards."""
    edges: Array
    first_edge: Array


class Records(NamedTuple):
    keys: Array
    """Of the trees to grow."""
    facts: Array
    figures: Array
    subsets: Array
