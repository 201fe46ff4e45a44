"""The edges of bins, on a GPU: a thread for each value."""

from gpuselect.backend.cuda_jit import thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, int64, uint16
from gpuselect.trees.binning import SortedColumns
from gpuselect.trees.rules import bin_of


def mark_edges(device: Device, columns: SortedColumns, max_bins: int, edges: Array) -> None:
    xp, values = device.xp, columns.values
    ranks = xp.cumulative_sum(xp.astype(columns.is_new, xp.int32), axis=1, dtype=xp.int32) - 1
    bin_of_rank = device.empty(values.shape, xp.uint16)
    counts = columns.n_values, columns.n_distinct
    device.launch_each(
        _bin_ranks, values.size, columns.is_new, ranks, *counts, max_bins, bin_of_rank
    )
    device.launch_each(
        _mark_edges,
        values.size,
        values,
        columns.is_new,
        ranks,
        columns.n_distinct,
        bin_of_rank,
        columns.first_edge,
        edges,
    )


def _place(ranks: Array) -> tuple[int, int]:
    """This thread's column, and its position in the column's sorted order."""
    return thread_index() // int64(ranks.shape[1]), thread_index() % int64(ranks.shape[1])


def _bin_ranks(
    is_new: Array,
    ranks: Array,
    n_values: Array,
    n_distinct: Array,
    max_bins: int,
    bin_of_rank: Array,
) -> None:
    column, position = _place(ranks)
    if column >= len(ranks):
        return
    if is_new[column, position]:
        rank = int64(ranks[column, position])
        bin_ = bin_of(position, rank, int64(n_values[column]), int64(n_distinct[column]), max_bins)
        bin_of_rank[column, rank] = uint16(bin_)


def _mark_edges(
    values: Array,
    is_new: Array,
    ranks: Array,
    n_distinct: Array,
    bin_of_rank: Array,
    first_edge: Array,
    edges: Array,
) -> None:
    column, position = _place(ranks)
    if column >= len(ranks):
        return
    if is_new[column, position]:
        rank, last = int64(ranks[column, position]), int64(n_distinct[column]) - 1
        bin_ = bin_of_rank[column, rank]
        edge = first_edge[column] + int64(bin_)
        previous = int64(bin_of_rank[column, max(rank - 1, 0)]) if rank > 0 else int64(-1)
        for opened in range(first_edge[column] + previous + 1, edge + 1):
            edges[opened, 0] = values[column, position]
        if rank == last or bin_of_rank[column, min(rank + 1, last)] != bin_:
            edges[edge, 1] = values[column, position]
