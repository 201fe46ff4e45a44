"""X's partitions, and beside each the same rows of y, the weights and the groups."""

from operator import itemgetter
from typing import Any

import numpy as np

from gpuselect.backend.inputs import on_host
from gpuselect.backend.partitions import DaskParts, Parts, each, is_dask


class _Together(tuple[Any, ...]):
    """One partition of several frames."""

    @property
    def shape(self) -> tuple[int]:
        if len({len(frame) for frame in self}) > 1:
            sizes = [len(frame) for frame in self]
            raise ValueError(f"Found inconsistent numbers of samples in a partition: {sizes}.")
        return (len(self[0]),)


def aligned(X: Any, *columns: Any) -> list[Any]:
    """`Parts` of each, matched by position. None and scalars stay as they are."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
    kin = [i for i, column in enumerate(columns) if _share_a_frame(X, column)]
    blocks: Parts
    if kin:
        # Optimised apart, each would get a shuffle of its own, and its rows in another order.
        options = {"meta": X._meta, "enforce_metadata": False, "transform_divisions": False}
        whole = DaskParts.of(X.map_partitions(_together, *(columns[i] for i in kin), **options))
        blocks, *picked = (each(itemgetter(i), whole) for i in range(len(kin) + 1))
    else:
        blocks, picked = DaskParts.of(X), []
    if not len(blocks):
        raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
    found = dict(zip(kin, picked, strict=True))
    return [blocks, *(found.get(i) or _beside(blocks, c) for i, c in enumerate(columns))]


def _share_a_frame(X: Any, column: Any) -> bool:
    if not all(is_dask(one) and hasattr(one, "divisions") for one in (X, column)):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(X.npartitions == column.npartitions and are_co_aligned(X.expr, column.expr))


def _together(*frames: Any) -> _Together:
    return _Together(frames)


def _beside(blocks: Parts, column: Any) -> Any:
    """What is local goes to the workers once, and not with each pass."""
    if column is None or np.isscalar(column):
        return column
    return blocks.align(column) if is_dask(column) else blocks.align(on_host(column)).keep()
