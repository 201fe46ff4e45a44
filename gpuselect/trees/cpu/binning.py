"""The edges of bins, on the CPU."""

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, uint64
from gpuselect.trees.binning import SortedColumns
from gpuselect.trees.rules import bin_of


def mark_edges(_device: Device, columns: SortedColumns, max_bins: int, edges: Array) -> None:
    _mark_edges(columns, max_bins, edges)


@cpu_kernel
def _mark_edges(columns: SortedColumns, max_bins: int, edges: Array) -> None:
    for column in range(len(columns.values)):
        n_values, n_distinct = columns.n_values[column], columns.n_distinct[column]
        rank, bin_, first_edge = 0, -1, columns.first_edge[column]
        for position in range(n_values):
            if columns.is_new[column, position]:
                previous, bin_ = bin_, bin_of(position, rank, n_values, n_distinct, max_bins)
                rank += 1
                edge = uint64(first_edge + bin_)
                edges[edge, 1] = columns.values[column, position]
                for opened in range(first_edge + previous + 1, first_edge + bin_ + 1):
                    edges[uint64(opened), 0] = columns.values[column, position]
