"""Rows that are held in parts: a Dask collection, or local chunks that stream under the budget."""

from gpuselect.backend.partitions.on_dask import DaskParts, is_dask
from gpuselect.backend.partitions.parts import Parts, add, each, gather, keep, over
from gpuselect.backend.partitions.streamed import StreamedParts

__all__ = [
    "DaskParts",
    "Parts",
    "StreamedParts",
    "add",
    "each",
    "gather",
    "is_dask",
    "keep",
    "over",
]
