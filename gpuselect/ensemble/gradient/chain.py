"""Fitted gradient boosting: a baseline, and a tree for each round and output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.ensemble.chains import Chain
from gpuselect.trees.averaging import find_leaves, running_sums
from gpuselect.trees.forest import Forest, Shares


@dataclass(frozen=True)
class Boosted(Chain):
    forest: Forest
    baseline: HostArray
    n_classes: int
    has_log_link: bool

    @property
    def device(self) -> Device:
        return self.forest.device

    @property
    def n_stages(self) -> int:
        return self.forest.n_trees // len(self.baseline)

    def first(self, n_stages: int) -> Self:
        return replace(self, forest=self.forest.trees(0, n_stages * len(self.baseline)))

    def increments(self, start: int, stop: int) -> Self:
        """What those rounds add."""
        trees = self.forest.trees(start * len(self.baseline), stop * len(self.baseline))
        return replace(self, forest=trees, baseline=0 * self.baseline)

    def to(self, device: Device) -> Self:
        return replace(self, forest=self.forest.to(device))

    def respond(self, xp: Any, outputs: Array) -> Array:
        return xp.exp(outputs) if self.has_log_link else super().respond(xp, outputs)

    def _row_bytes(self) -> int:
        return 4 * self.forest.n_trees

    def _stages(self, resources: Resources, X: Array, stops: Sequence[int]) -> Iterator[Array]:
        device, xp, forest, width = resources.device, resources.xp, self.forest, len(self.baseline)
        values, baseline = forest.value, device.put(self.baseline)
        if width > 1:
            sizes = device.full(forest.n_nodes, 1, xp.int32)
            outputs = xp.astype(forest.tree_of_nodes() % width, xp.int32)
            values = Shares(device.arange(forest.n_nodes), sizes, outputs, values)
        leaves, whole = find_leaves(forest, X), device.empty(0, xp.int32)
        for sums in running_sums(device, values, leaves, whole, width, [n * width for n in stops]):
            yield sums + baseline
