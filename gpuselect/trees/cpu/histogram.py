"""One feature of one node on the CPU: gather its bins, and sum its rows into cells."""

from typing import NamedTuple

from gpuselect.backend.types import Array, int64, uint16, uint64
from gpuselect.trees.cpu.workspace import Node, Workspace
from gpuselect.trees.planting import Bins, Planting
from gpuselect.trees.rules import MISSING_BIN, UNORDERED, cell_of, feature_key, window

# Measured crossovers. None of them changes a result.
_ROWS_WORTH_VECTORS = 32
_ROWS_WORTH_COLUMNS = 4096
_ROWS_THAT_FILL_CELLS = 256
_BINS_IN_A_CACHE_LINE = 32


class Zoom(NamedTuple):
    """How a node's bins map to cells. Missing values take the cell after `top`."""

    lowest: int
    shift: int
    top: int
    has_missing: bool


def gather_bins(bins: Bins, work: Workspace, node: Node, feature: int, at: int) -> tuple[int, int]:
    """Copy the node's bins to `work.column[at:]`, and return the lowest and the highest."""
    n_rows, offset = node.stop - node.start, uint64(at - node.start)
    lowest, highest = uint16(MISSING_BIN), uint16(0)
    if n_rows < _ROWS_WORTH_VECTORS:
        for i in range(uint64(node.start), uint64(node.stop)):
            bin_ = bins.by_row[work.rows[i], uint64(feature)]
            work.column[offset + i] = bin_
            lowest, highest = min(lowest, bin_), max(highest, bin_)
        return int64(lowest), int64(highest)
    if n_rows < min(_ROWS_WORTH_COLUMNS, len(bins.by_row) // _BINS_IN_A_CACHE_LINE):
        for i in range(uint64(node.start), uint64(node.stop)):
            work.column[offset + i] = bins.by_row[work.rows[i], uint64(feature)]
    else:
        for i in range(uint64(node.start), uint64(node.stop)):
            work.column[offset + i] = bins.by_column[uint64(feature), work.rows[i]]
    for i in range(uint64(at), uint64(at + n_rows)):
        lowest, highest = min(lowest, work.column[i]), max(highest, work.column[i])
    return int64(lowest), int64(highest)


def zoom_on(
    planting: Planting, column: Array, feature: int, key: int, lowest: int, highest: int
) -> Zoom:
    has_missing = highest == MISSING_BIN
    if has_missing:
        above = uint16(0)
        for bin_ in column:
            above = max(above, uint16(bin_ + uint16(1)))  # the missing bin wraps round to 0
        highest = int64(above) - 1
    bins, recipe = planting.bins, planting.recipe
    is_random = recipe.is_random & (planting.kinds[feature] != UNORDERED)
    lowest, shift = window(
        is_random, bins.edges, bins.first_edge[feature], lowest, highest, recipe.n_cells,
        feature_key(key, feature),
    )  # fmt: skip
    return Zoom(lowest, shift, cell_of(highest, lowest, shift), has_missing)


def _cell(zoom: Zoom, bin_: int) -> int:
    missing = zoom.has_missing & (bin_ == MISSING_BIN)
    return zoom.top + 1 if missing else cell_of(int64(bin_), zoom.lowest, zoom.shift)


def _add_row(work: Workspace, node: Node, by_class: bool, cell: int, i: int) -> None:
    if by_class:
        work.histogram[uint64(cell * node.total + work.amount[i])] += work.mass[i]
    else:
        work.histogram[uint64(2 * cell)] += work.mass[i]
        work.histogram[uint64(2 * cell + 1)] += work.amount[i]


def sum_first_cell(work: Workspace, node: Node, zoom: Zoom, at: int) -> tuple[int, int]:
    """Its mass and its amount, summed in registers."""
    offset, last, mass, amount = uint64(at - node.start), uint16(zoom.lowest), 0, 0
    for i in range(uint64(node.start), uint64(node.stop)):
        mask = -int64(work.column[offset + i] <= last)
        mass += work.mass[i] & mask
        amount += work.amount[i] & mask
    return mass, amount


def fill_histogram(work: Workspace, node: Node, by_class: bool, zoom: Zoom, at: int) -> None:
    """Sum the rows, and mark the cells to scan: in a small node, only those that have rows."""
    offset = uint64(at - node.start)
    if node.stop - node.start < max(_ROWS_THAT_FILL_CELLS, zoom.top):
        for i in range(uint64(node.start), uint64(node.stop)):
            cell = _cell(zoom, work.column[offset + i])
            _add_row(work, node, by_class, cell, i)
            work.occupied[uint64(cell >> 6)] |= 1 << (cell & 63)
        work.occupied[uint64((zoom.top + 1) >> 6)] &= ~(1 << ((zoom.top + 1) & 63))
    else:
        for i in range(uint64(node.start), uint64(node.stop)):
            _add_row(work, node, by_class, _cell(zoom, work.column[offset + i]), i)
        for word in range(zoom.top >> 6):
            work.occupied[word] = -1
        work.occupied[uint64(zoom.top >> 6)] = (2 << (zoom.top & 63)) - 1
