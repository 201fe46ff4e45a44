"""Fitted trees as flat arrays on a device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend.device import Device
from gpuselect.backend.placement import device_of, move, to_host
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array
from gpuselect.trees import records
from gpuselect.trees.categories import Known
from gpuselect.trees.links import LEAF_LINK, child_offset, make_link, node_test_of
from gpuselect.trees.planting import Cut

MAX_NODES = 2**31 - 1
NODE_BYTES, SHARE_BYTES = 52, 12
_NODE_FIELDS = ("link", "threshold", "depth", "n_rows", "weight", "gain", "subset")
_ARRAY_FIELDS = ("roots", *_NODE_FIELDS, "value")


class Shares(NamedTuple):
    """A value for each class or output, sparse: most nodes hold few classes."""

    start: Array
    size: Array
    classes: Array
    values: Array


@dataclass(frozen=True)
class Forest:
    """Tree after tree, each level by level, so that one tree has one layout on every device."""

    roots: Array
    link: Array
    threshold: Array
    depth: Array
    n_rows: Array
    weight: Array
    gain: Array
    """The fall in impurity, weighted by the node's share of the tree's weight."""
    subset: Array
    """(nodes, words), with no words unless some feature is unordered."""
    value: Any
    """Each node's mean target, which for two classes is the second's share; or `Shares`."""
    known: Known = field(default_factory=dict)

    @property
    def device(self) -> Device:
        return device_of(self.link)

    @property
    def n_trees(self) -> int:
        return int(self.roots.shape[0])

    @property
    def n_nodes(self) -> int:
        return int(self.link.shape[0])

    @property
    def n_bytes(self) -> int:
        n_shares = self.value.values.shape[0] if isinstance(self.value, Shares) else 0
        return NODE_BYTES * self.n_nodes + SHARE_BYTES * int(n_shares) + 8 * int(self.subset.size)

    def to(self, device: Device) -> "Forest":
        if device is self.device:
            return self
        return Forest(*self._converted(lambda array: move(array, device)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles hold NumPy arrays, so they load on a machine without CuPy."""
        return Forest, self._converted(to_host)

    def _converted(self, convert: Callable[[Array], Array]) -> tuple[Any, ...]:
        parts = (getattr(self, name) for name in _ARRAY_FIELDS)
        arrays = (Shares(*map(convert, a)) if isinstance(a, Shares) else convert(a) for a in parts)
        return *arrays, self.known

    def _nodes(self, select: Callable[[Array], Array]) -> dict[str, Any]:
        """The same selection from every array that has an entry for each node."""
        value = self.value
        if isinstance(value, Shares):
            value = _select_shares(self.device, value, select(value.start), select(value.size))
        else:
            value = select(value)
        return {name: select(getattr(self, name)) for name in _NODE_FIELDS} | {
            "value": value,
            "known": self.known,
        }

    def trees(self, start: int, stop: int) -> "Forest":
        if stop - start == self.n_trees:
            return self
        first = int(self.roots[start])
        last = int(self.roots[stop]) if stop < self.n_trees else self.n_nodes
        return Forest(self.roots[start:stop] - first, **self._nodes(lambda a: a[first:last, ...]))

    def tree_of_nodes(self) -> Array:
        xp = self.device.xp
        return xp.cumulative_sum(xp.astype(self.depth == 0, xp.int64)) - 1

    def ends(self, cut: Cut) -> Array:
        """For each node, itself if it exists under `cut`, or else the leaf that replaces it."""
        device = self.device
        ends = device.empty(self.n_nodes, device.xp.int32)
        kernels = device.kernels("gpuselect.trees")
        kernels.cut_ends(device, self, cut, ends)
        if cut != cut.on_growth:
            scratch = device.xp.empty_like(ends), device.xp.empty_like(self.gain)
            kernels.limit_trees(device, self, cut, ends, *scratch)
        return ends

    def pruned(self, cut: Cut) -> "Forest":
        """The trees that growth under `cut` gives."""
        device, xp = self.device, self.device.xp
        index = device.arange(self.n_nodes)
        exists = xp.astype(self.ends(cut), xp.int64) == index
        kept = xp.nonzero(exists)[0]
        nodes = self._nodes(lambda array: xp.take(array, kept, axis=0))
        offset = child_offset(nodes["link"])
        is_inner = (offset > 0) & xp.take(exists, kept + offset)
        nodes["threshold"] = xp.where(is_inner, nodes["threshold"], np.inf)
        nodes["gain"] = xp.where(is_inner, nodes["gain"], 0.0)
        return _linked(device, is_inner, node_test_of(nodes.pop("link")), nodes)


def _select_shares(device: Device, shares: Shares, start: Array, size: Array) -> Shares:
    xp = device.xp
    bounds = xp.cumulative_sum(size, dtype=xp.int64, include_initial=True)
    index = device.arange(int(bounds[-1]))
    node = xp.searchsorted(bounds, index, side="right") - 1
    index += xp.take(start - bounds[:-1], node)
    return Shares(bounds[:-1], size, xp.take(shares.classes, index), xp.take(shares.values, index))


def _linked(device: Device, is_inner: Array, test: Array, nodes: dict[str, Any]) -> Forest:
    """In level order, children follow from counting: each split adds two nodes, each tree one."""
    xp = device.xp
    is_root = nodes["depth"] == 0
    added = xp.astype(is_inner, xp.int8) * 2 + xp.astype(is_root, xp.int8)
    offset = xp.cumulative_sum(added, dtype=xp.int64) - 2 - device.arange(test.shape[0])
    link = xp.where(is_inner, make_link(offset, xp.astype(test, xp.int64)), LEAF_LINK)
    return Forest(roots=xp.nonzero(is_root)[0], link=link, **nodes)


def assemble(device: Device, grown: records.NodeRecords, has_shares: bool) -> Forest:
    """Put nodes from the order of growth into level order."""
    xp = device.xp
    depth = grown.facts[records.DEPTH, :]
    level = xp.astype(grown.facts[records.TREE, :], xp.int64) * (int(xp.max(depth)) + 1)
    level += xp.astype(depth, xp.int64)
    if int(xp.max(level)) < 2**16:
        level = xp.astype(level, xp.uint16)  # which NumPy sorts in linear time
    order = xp.argsort(level, stable=True)

    def column(table: Array, row: int) -> Array:
        return xp.take(table[row, :], order)

    if has_shares:
        size = grown.facts[records.N_SHARES, :]
        start = xp.cumulative_sum(size, dtype=xp.int64, include_initial=True)
        value = Shares(xp.take(start, order), xp.take(size, order), *grown[2:4])
    else:
        value = column(grown.figures, records.VALUE)
    nodes = {
        "threshold": column(grown.figures, records.THRESHOLD),
        "depth": xp.take(depth, order),
        "n_rows": column(grown.facts, records.N_ROWS),
        "weight": column(grown.figures, records.WEIGHT),
        "gain": column(grown.figures, records.GAIN),
        "subset": xp.take(grown.subsets.T, order, axis=0),
        "value": value,
    }
    test = column(grown.facts, records.TEST)
    return _linked(device, test != records.LEAF, test, nodes)


def join(parts: Sequence[Forest], resources: Resources) -> Forest:
    """One forest with the trees of all `parts`."""
    if len(parts) == 1:
        return parts[0]
    concat = parts[0].device.xp.concat

    def shifted(arrays: Sequence[Array], sizes: Sequence[int]) -> Array:
        offsets = np.cumsum([0, *sizes[:-1]]).tolist()
        return concat([array + offset for array, offset in zip(arrays, offsets, strict=True)])

    def joined(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        if name == "roots":
            return shifted(arrays, [part.n_nodes for part in parts])
        if isinstance(arrays[0], Shares):
            starts, *others = zip(*arrays, strict=True)
            sizes = [shares.values.shape[0] for shares in arrays]
            return Shares(shifted(starts, sizes), *map(concat, others))
        return concat(arrays)

    is_large = sum(part.n_bytes for part in parts) > 2**23
    arrays = resources.map(joined, _ARRAY_FIELDS) if is_large else map(joined, _ARRAY_FIELDS)
    return Forest(**dict(zip(_ARRAY_FIELDS, arrays, strict=True)), known=parts[0].known)
