"""The families of the squared loss, which need only the partitions' moments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpuselect.backend.inputs import require_some_weight
from gpuselect.backend.partitions import each
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import HostArray
from gpuselect.batches import Batch, Failure
from gpuselect.linear.family import MOST_SPLITS, LinearFamily
from gpuselect.linear.lasso.family import LassoFamily
from gpuselect.linear.passes import Passes
from gpuselect.linear.ridge.classification import RidgeClassifierFamily, signed
from gpuselect.linear.ridge.family import RidgeFamily
from gpuselect.linear.rows import Table
from gpuselect.linear.spread.moments import SpreadPasses, SpreadTable
from gpuselect.resampling.splits import Split
from gpuselect.rows.dataset import Elsewhere, SpreadDataset
from gpuselect.rows.row_sets import Targets, as_many_as_fit


class SpreadFamily(LinearFamily):
    data: SpreadDataset

    def __init__(self, data: SpreadDataset, resources: Resources, seed: int | None = None) -> None:
        # What is solved here has first been summed in a task.
        resources = replace(resources, memory=min(resources.memory, data.task_memory))
        super().__init__(data, resources, seed)
        self._table: Table = SpreadTable(data, resources)
        self._passes: Passes = SpreadPasses(self._table)

    @property
    def n_rows_here(self) -> int:
        return max(self.data.features.sizes)

    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        for window in as_many_as_fit(splits, MOST_SPLITS, self.resources.budget):
            if self.data.classes is not None or self.data.weights is not None:
                sets = [split.train for split in window]
                sizes = zip(*self.data.class_sizes(sets), strict=True)
                self._sizes = dict(zip(map(id, sets), sizes, strict=True))
            yield from super().fit(window, candidates)

    def class_sizes(self, rows: Any) -> tuple[HostArray, HostArray]:
        return self._sizes[id(rows)]

    def require_some_weight(self, rows: Any) -> None:
        if self.data.weights is not None:
            require_some_weight(self.class_sizes(rows)[1])


class SpreadRidgeFamily(SpreadFamily, RidgeFamily):
    def _is_tall(self, n_rows: int) -> bool:
        return True


class SpreadLassoFamily(SpreadFamily, LassoFamily):
    def _uses_moments(self, n_rows: int) -> bool:
        return True


class SpreadRidgeClassifierFamily(SpreadFamily, RidgeClassifierFamily):
    def _open_regression(self, factors: HostArray) -> RidgeFamily:
        data, n_rows = self.data, len(self.data.y)
        n_outputs = signed(np.arange(0), None, factors)[0].shape[1]
        is_weighted = data.weights is not None or (factors != 1).any()
        stand_ins: dict[str, Any] = {
            "y": Elsewhere((n_rows, n_outputs), np.float64),
            "weights": Elsewhere((n_rows,), np.float64) if is_weighted else None,
        }
        targets, site = each(_signed, data.targets, factors), replace(data.site, classes=None)
        data = replace(data, classes=None, targets=targets, site=site, **stand_ins)
        return SpreadRidgeFamily(data, self.resources)


def _signed(targets: Targets, factors: HostArray) -> Targets:
    return targets.standing_for(*signed(targets.y, targets.weights, factors))
