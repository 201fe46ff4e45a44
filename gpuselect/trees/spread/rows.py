"""What a pass does with each row of a partition, on either device.

A view is one feature of one node. Its cell 0 has the missing values. A large node's views have a
run of cells each. A small node has fewer rows than cells, so each row claims a cell of its own, and
`listed` says which it stands for.
"""

from gpuselect.backend.itemwise import add_to, end_of_items, first_item, raise_to
from gpuselect.backend.types import Array, int64, uint64
from gpuselect.trees.recipes import CENTRE, COUNT_BITS, CRITERION, N_COLUMNS, TARGET_SCALE, setting
from gpuselect.trees.rules import GINI, MISSING_BIN, NEWTON, cell_of, row_amount, row_mass
from gpuselect.trees.stepwise.search import side_of_bin
from gpuselect.trees.tallies import FEATURE, N_SPLIT_COLUMNS

# A route is a split, and then its feature's kind and what follows on either side: another route, or
# minus the node where the row stops. Both count from 1 within the tree, and node 0 is nowhere.
KIND, NEXT, N_ROUTE_COLUMNS = N_SPLIT_COLUMNS, N_SPLIT_COLUMNS + 1, N_SPLIT_COLUMNS + 3
# Columns of a view. FIRST_CELL is -1 in a small node.
COLUMN, LOWEST, SHIFT, FIRST_CELL = range(4)
CELL_BITS = 17


def list_rows(
    owners: Array,
    places: Array,
    all_weights: Array,
    rows: Array,
    nodes: Array,
    weights: Array,
    count: Array,
) -> None:
    """In any order, the rows whose nodes have `places`; those places; and the rows' weights."""
    for row in range(first_item(), end_of_items(len(owners))):
        place = places[uint64(owners[uint64(row)])]
        if place >= 0:
            i = uint64(add_to(count, int64(0), int64(1)))
            rows[i], nodes[i], weights[i] = row, place, int64(all_weights[uint64(row)])


def route_rows(bins: Array, routes: Array, starts: Array, stops: Array) -> None:
    """From the route that each row starts on to the node where it stops."""
    for i in range(first_item(), end_of_items(len(starts))):
        row = uint64(i)
        entry = int64(starts[row])
        while entry > 0:
            route = routes[uint64(entry - 1)]
            bin_ = int64(bins[row, uint64(route[FEATURE])])
            entry = route[uint64(NEXT + side_of_bin(bin_, int64(MISSING_BIN), route[KIND], route))]
        stops[row] = uint64(-entry)


def _first_sums(recipe: Array, weight: int, target: float) -> tuple[int, int, int]:
    """A row's mass, and the column and the amount that its first target adds to."""
    criterion, mass = setting(recipe, CRITERION), row_mass(weight, setting(recipe, COUNT_BITS))
    if criterion >= GINI:
        return mass, 1 + int64(target), weight
    if criterion == NEWTON:  # a pull, in fixed point already
        return mass, int64(1), int64(target)
    return (
        mass,
        int64(1),
        row_amount(criterion, weight, target, recipe[CENTRE], recipe[TARGET_SCALE]),
    )


def _add_outputs(recipe: Array, weight: int, targets: Array, sums: Array, start: int) -> None:
    for k in range(int64(1), int64(len(targets))):
        _, _, amount = _first_sums(recipe, weight, targets[k])
        add_to(sums, start + 1 + k, amount)


def survey_rows(
    recipe: Array,
    bins: Array,
    targets: Array,
    rows: Array,
    nodes: Array,
    weights: Array,
    marks: Array,
    watched: Array,
    totals: Array,
    peaks: Array,
) -> None:
    """Each node's sums, and the extremes of its targets' bits and of the `watched` features' bins.

    A least value is kept as the greatest of its opposite, and missing values count for neither.
    """
    width, n_marks = 1 + setting(recipe, N_COLUMNS), int64(marks.shape[1])
    n_watched = int64(watched.shape[1])
    for i in range(first_item(), end_of_items(len(rows))):
        row, node, weight = uint64(rows[i]), nodes[i], weights[i]
        mass, column, amount = _first_sums(recipe, weight, targets[row, 0])
        add_to(totals, node * width, mass)
        add_to(totals, node * width + column, amount)
        _add_outputs(recipe, weight, targets[row], totals, node * width)
        peak = 2 * node * (n_marks + n_watched)
        for k in range(n_marks):
            raise_to(peaks, peak + 2 * k, marks[row, k])
            raise_to(peaks, peak + 2 * k + 1, ~marks[row, k])
        for j in range(n_watched):
            bin_ = int64(bins[row, uint64(watched[uint64(node), j])])
            raise_to(peaks, peak + 2 * (n_marks + j), (bin_ + 1) & MISSING_BIN)
            raise_to(peaks, peak + 2 * (n_marks + j) + 1, MISSING_BIN - bin_)


def sum_rows(
    recipe: Array,
    bins: Array,
    targets: Array,
    rows: Array,
    nodes: Array,
    weights: Array,
    first_view: Array,
    views: Array,
    n_cells: int,
    cells: Array,
    listed: Array,
    n_listed: Array,
) -> None:
    width = 1 + setting(recipe, N_COLUMNS)
    for i in range(first_item(), end_of_items(len(rows))):
        row, node, weight = uint64(rows[i]), uint64(nodes[i]), weights[i]
        mass, column, amount = _first_sums(recipe, weight, targets[row, 0])
        for index in range(first_view[node], first_view[node + uint64(1)]):
            view = views[uint64(index)]
            bin_ = int64(bins[row, uint64(view[COLUMN])])
            cell = (1 + cell_of(bin_, int64(view[LOWEST]), int64(view[SHIFT]))) * int64(
                bin_ != MISSING_BIN
            )
            place = view[FIRST_CELL] + cell
            if view[FIRST_CELL] < 0:
                place = add_to(n_listed, int64(0), int64(1))
                listed[place] = (index << CELL_BITS) | cell
                place += n_cells
            add_to(cells, place * width, mass)
            add_to(cells, place * width + column, amount)
            _add_outputs(recipe, weight, targets[row], cells, place * width)
