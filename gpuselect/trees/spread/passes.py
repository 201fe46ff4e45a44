"""A pass over the partitions: what it asks of each, and what they return to be summed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.itemwise import run_items
from gpuselect.backend.partitions import Parts, over
from gpuselect.backend.placement import device_of
from gpuselect.backend.types import Array, HostArray
from gpuselect.trees.recipes import Recipe
from gpuselect.trees.spread import rows as kernels
from gpuselect.trees.tallies import FEATURE


class Ground(NamedTuple):
    """What some trees grow on. All but `bins` may have one tree's values, which serve them all."""

    bins: Parts
    """(rows, features)"""
    weights: Parts
    """Integers: (trees, rows)."""
    targets: Parts
    """(trees, rows, outputs)"""
    marks: Parts | None = None
    """The bits of y, which show whether a node's rows have one target: (rows, outputs)."""


class Views(NamedTuple):
    first: HostArray
    """Each node's first, and then their number."""
    table: HostArray
    n_cells: int
    most_listed: int


class Request(NamedTuple):
    """For some of the nodes that rows have reached. Those are numbered tree after tree."""

    recipe: Recipe
    starts: HostArray
    """Each tree's first node, and then their number."""
    nodes: HostArray
    watched: HostArray | None
    """(nodes, features) whose ranges are wanted. None asks for no totals either."""
    views: Views | None


class Sums(NamedTuple):
    totals: HostArray
    peaks: HostArray
    cells: HostArray
    listed: HostArray
    listed_cells: HostArray


def lay_out(n_views: HostArray, table: HostArray, sizes: HostArray, n_rows: HostArray) -> Views:
    """`table` has each view's column, lowest bin and shift, and `sizes` its number of cells."""
    n_rows = np.repeat(n_rows, n_views)
    sizes = np.where(2 * n_rows < sizes, 0, sizes)
    table = np.column_stack([table, np.where(sizes, np.cumsum(sizes) - sizes, -1)]).astype(np.int32)
    first = np.cumulative_sum(n_views, include_initial=True)
    return Views(first, table, int(sizes.sum()), int(n_rows[sizes == 0].sum()))


def run_pass(ground: Ground, owners: Parts, request: Request) -> Sums:
    sums: Sums = over(sum_part, *ground, owners, request, merge=_merge)
    return sums


def _merge(one: Sums, other: Sums) -> Sums:
    return Sums(
        one.totals + other.totals,
        np.maximum(one.peaks, other.peaks),
        one.cells + other.cells,
        *map(np.concatenate, zip(one[3:], other[3:], strict=True)),
    )


def at_roots(weights: Array) -> Array:
    """The `owners` that trees start with. Rows without weight are nowhere."""
    device = device_of(weights)
    with device.activate():
        return device.xp.astype(weights > 0, device.xp.uint8)


def beside(bins: Array, values: HostArray) -> Array:
    return device_of(bins).put(values)


def no_targets(bins: Array) -> Array:
    device = device_of(bins)
    with device.activate():
        return device.full((1, bins.shape[0], 1), 0.0, device.xp.float64)


def as_routes(splits: HostArray, kinds: HostArray) -> HostArray:
    """They lead nowhere yet."""
    routes = np.zeros((len(splits), kernels.N_ROUTE_COLUMNS), np.int64)
    routes[:, : kernels.KIND], routes[:, kernels.KIND] = splits, kinds[splits[:, FEATURE]]
    return routes


def route_part(bins: Array, owners: Array, routes: Sequence[HostArray]) -> Array:
    """The node of each row in each tree, in the narrowest type that holds it: (trees, rows)."""
    device = device_of(bins)
    xp, most = device.xp, -min(table[:, kernels.NEXT :].min(initial=0) for table in routes)
    with device.activate():
        dtype = xp.uint8 if most < 2**8 else xp.uint16 if most < 2**16 else xp.uint32
        result = xp.zeros((len(routes), bins.shape[0]), dtype=dtype, device=device.handle)
        for tree, table in enumerate(routes):
            if len(table):
                arguments = bins, device.put(table), _of_tree(owners, tree), result[tree, :]
                run_items(device, kernels.route_rows, bins.shape[0], *arguments)
        return result


def sum_part(
    bins: Array, weights: Array, targets: Array, marks: Array, owners: Array, request: Request
) -> Sums:
    device, recipe, watched, views = device_of(bins), request.recipe, *request[3:]
    xp, width, n_surveyed = device.xp, 1 + recipe.n_columns, 0 if watched is None else len(watched)
    n_peaks = 0 if watched is None else 2 * (marks.shape[1] + watched.shape[1])
    n_cells, most_listed = views[2:] if views else (0, 0)
    with device.activate():
        totals, peaks, cells, listed, n_listed = (
            xp.zeros(size, dtype=xp.int64, device=device.handle)
            for size in (
                n_surveyed * width, n_surveyed * n_peaks, (n_cells + most_listed) * width,
                most_listed, 1,
            )
        )  # fmt: skip
        settings, unsigned = device.put(np.array(recipe, np.float64)), device.as_unsigned
        steps: list[tuple[Any, ...]] = []
        if watched is not None:
            inputs = marks, device.put(watched.astype(np.int32))
            steps.append((kernels.survey_rows, *inputs, unsigned(totals), unsigned(peaks)))
        if views and len(views.table):
            outputs = n_cells, unsigned(cells), listed, unsigned(n_listed)
            steps.append((kernels.sum_rows, *map(device.put, views[:2]), *outputs))
        for tree, rows, nodes, own in _rows_of_nodes(device, owners, weights, request):
            common = settings, bins, _of_tree(targets, tree), rows, nodes, own
            for kernel, *others in steps:
                run_items(device, kernel, rows.size, *common, *others)
        count = int(n_listed[0])
        summed = device.to_host(cells[: (n_cells + count) * width]).reshape(-1, width)
        return Sums(
            device.to_host(totals).reshape(-1, width),
            device.to_host(peaks).view(np.uint64).reshape(n_surveyed, n_peaks),
            summed[:n_cells],
            device.to_host(listed[:count]),
            summed[n_cells:],
        )


def _of_tree(array: Array, tree: int) -> Array:
    return array[min(tree, array.shape[0] - 1), ...]


def _rows_of_nodes(
    device: Device, owners: Array, weights: Array, request: Request
) -> Iterator[tuple[int, Array, Array, Array]]:
    """For each tree, the rows in the nodes that were asked for, their nodes' places and weights.

    The trees share three arrays, since a Dask worker maps fresh pages for every large one.
    """
    xp, bounds = device.xp, np.searchsorted(request.nodes, request.starts).tolist()
    n_rows = owners.shape[1]
    rows, nodes, own = (device.empty(n_rows, xp.int64) for _ in range(3))
    for tree, (first, stop) in enumerate(pairwise(bounds)):
        if stop > first:
            start, end = request.starts[tree : tree + 2]
            places, count = np.full(end - start + 1, -1), device.full(1, 0, xp.int64)
            places[request.nodes[first:stop] - start + 1] = np.arange(first, stop)
            inputs = _of_tree(owners, tree), device.put(places), _of_tree(weights, tree)
            outputs = rows, nodes, own, device.as_unsigned(count)
            run_items(device, kernels.list_rows, n_rows, *inputs, *outputs)
            size = int(count[0])
            yield tree, rows[:size], nodes[:size], own[:size]
