"""Trees and forests in a search: one forest for each split and `Growth` serves all its cuts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

from gpuselect.backend import progress
from gpuselect.backend.device import Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Dataset, Failure, Family, NothingToAdd
from gpuselect.resampling.splits import Split
from gpuselect.trees.averaging import View, average, out_of_bag_mask
from gpuselect.trees.categories import Known
from gpuselect.trees.fold import Fold
from gpuselect.trees.forest import Forest, join
from gpuselect.trees.growing import Stand, grow_forests, require_room
from gpuselect.trees.planting import Cut
from gpuselect.trees.settings import Growth, count_trees, cut_of, growth_of, loosest
from gpuselect.trees.training import Training

# Enough forests to keep the threads busy between two rounds of scoring.
_CPU_WINDOW_BYTES_PER_THREAD = 2**26


class _Job(NamedTuple):
    split: Split
    members: dict[tuple[int, Cut], list[int]]
    """The candidates for each number of trees and cut."""
    stands: list[Stand]
    seconds: float
    earlier: Forest | None
    """Under `warm_start`, the trees that the new ones join."""


@dataclass
class ForestViews(Batch):
    resources: Resources
    forest: Forest
    views: list[View]
    width: int

    def respond(self, X: Array, rows: HostArray | None, models: slice) -> Array:
        return average(self.resources, self.forest, self.views[models], X, rows, self.width)

    def response_bytes(self) -> int:
        return 4 * self.forest.n_nodes

    def placed(self, resources: Resources) -> Batch:
        common, forest = (self.split, self.members, self.classes), self.forest.to(resources.device)
        return ForestViews(*common, self.seconds, resources, forest, self.views, self.width)

    def install(self, model: int, estimator: Any) -> None:
        n_trees, cut = self.views[model]
        forest = self.forest.trees(0, n_trees)
        estimator._set_forest(forest if cut is None else forest.pruned(cut), self.width)


@dataclass
class ForestBatch(ForestViews):
    training: Training

    def respond_out_of_bag(self, models: slice) -> Array:
        fold, views = self.training.fold, self.views[models]
        return average(
            fold.resources, self.forest, views, fold.data.X, fold.rows, fold.width, self._is_out
        )

    @cached_property
    def _is_out(self) -> Array:
        fold, counts = self.training.fold, self.training.sample_counts
        return out_of_bag_mask(fold.resources, self.forest.n_trees, len(fold.rows), counts)

    def install(self, model: int, estimator: Any) -> None:
        super().install(model, estimator)
        estimator._seed = self.training.growth.seed
        if getattr(estimator, "oob_score", False):
            self._score_out_of_bag(model, estimator)

    def _score_out_of_bag(self, model: int, estimator: Any) -> None:
        response = self.respond_out_of_bag(slice(model, model + 1))[0, ...]
        estimator._set_out_of_bag(self.resources.device.to_host(response), self.training.fold.y)


class ForestFamily(Family):
    training_type: ClassVar[type[Training]] = Training
    batch_type: ClassVar[type[ForestBatch]] = ForestBatch

    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        resources, groups = self.resources, self._groups(candidates)
        n_trees = max(map(count_trees, candidates))
        earlier = earlier_trees(candidates[0], self.data, resources.device)
        room = resources.batch_bytes(_CPU_WINDOW_BYTES_PER_THREAD) * resources.n_threads
        if earlier and earlier.n_trees == n_trees:
            raise NothingToAdd
        window: list[_Job] = []
        used = 0
        for split in splits:
            fold = self._fold(split, n_trees, earlier.known if earlier else None)
            for growth, indices in groups.items():
                try:
                    start = perf_counter()
                    training = self.training_type(fold, growth, candidates[indices[0]])
                    job = _plan(split, training, {i: candidates[i] for i in indices}, earlier)
                except ValueError as error:
                    yield Failure(split.number, indices, error)
                    continue
                window.append(job._replace(seconds=perf_counter() - start))
                size = self._most_bytes(job.stands)
                used += size
                if used + size > room:  # another job like it would not fit
                    yield from self._grow(window)
                    window, used = [], 0
        yield from self._grow(window)

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        groups = self._groups(candidates).values()
        shared = ["the bins of each training set"] if len(candidates) > 1 else []
        for name, how in _READ_OFF.items():
            values = ({getattr(candidates[i], name, None) for i in group} for group in groups)
            if any(len(distinct) > 1 for distinct in values):
                shared.append(f"{name}: {how}")
        return len(groups), shared

    def groups(self, candidates: Sequence[Any]) -> list[list[int]]:
        return list(self._groups(candidates).values())

    def _groups(self, candidates: Sequence[Any]) -> dict[Growth, list[int]]:
        groups: dict[Growth, list[int]] = {}
        for index, candidate in enumerate(candidates):
            seed = self.seed_for(candidate)
            groups.setdefault(growth_of(candidate, seed, self.data.X.shape[1]), []).append(index)
        return groups

    def _fold(self, split: Split, n_trees: int, known: Known | None) -> Fold:
        require_room(self.resources, len(split.train), self.data.X.shape[1], n_trees)
        return Fold(self.resources, self.data, split.train, known)

    def _most_bytes(self, stands: list[Stand]) -> int:
        bins = stands[0].training.binned().bins
        # Four bytes a value, as much again if a GPU joins the folds, and a fixed cost in objects.
        fold = 8 * bins.by_row.size + 8 * bins.edges.size + 48 * stands[0].n_rows + 2**16
        return int(fold) + sum(stand.most_bytes for stand in stands)

    def _grow_forests(self, forests: list[list[Stand]]) -> list[Forest]:
        return grow_forests(self.resources, forests)

    def _grow(self, jobs: list[_Job]) -> Iterator[Batch]:
        start = perf_counter()
        n_scores = sum(len(members) for job in jobs for members in job.members.values())
        n_trees = sum(len(stand.trees) for job in jobs for stand in job.stands)
        with progress.part(n_scores, n_trees):
            forests = self._grow_forests([job.stands for job in jobs])
        self.resources.device.synchronize()
        node_seconds = (perf_counter() - start) / max(sum(f.n_nodes for f in forests), 1)
        for job in jobs:
            forest, (training, _, grown_cut) = forests.pop(0), job.stands[0]
            views = [View(n, None if cut == grown_cut else cut) for n, cut in job.members]
            if job.earlier:
                grown = forest if views[0].cut is None else forest.pruned(views[0].cut)
                forest, views = (
                    join([job.earlier, grown], self.resources),
                    [views[0]._replace(cut=None)],
                )
            seconds = job.seconds + node_seconds * forest.n_nodes
            common = job.split, list(job.members.values()), training.fold.classes, seconds
            width = training.fold.width
            yield self.batch_type(*common, self.resources, forest, views, width, training)


_READ_OFF = {
    "n_estimators": "the first trees of the largest forest",
    "max_depth": "a cut of the deepest trees",
    "min_samples_split": "a cut of the deepest trees",
    "min_impurity_decrease": "a cut of the deepest trees",
    "max_leaf_nodes": "a cut of the deepest trees",
    "ccp_alpha": "a cut of the deepest trees",
}


def earlier_trees(candidate: Any, data: Dataset, device: Device) -> Forest | None:
    """Those that a fit under `warm_start` keeps."""
    if not candidate._is_warm():
        return None
    forest: Forest = candidate._forest.to(device)
    candidate._check_warm_start(data, "n_estimators", forest.n_trees)
    return forest


def _plan(
    split: Split, training: Training, candidates: dict[int, Any], earlier: Forest | None
) -> _Job:
    """Each tree grows only as far as the candidates that use it need."""
    training.binned()
    members: dict[tuple[int, Cut], list[int]] = {}
    for index, candidate in candidates.items():
        view = count_trees(candidate), cut_of(candidate, len(training.fold.rows))
        members.setdefault(view, []).append(index)
    stands: list[Stand] = []
    for n_trees, cut in sorted(members, reverse=True):
        if stands and loosest([cut, stands[0].cut]) == stands[0].cut:
            continue
        if stands:
            cut = loosest([cut, stands[0].cut])
            later = stands.pop(0)
            if later.trees.stop > n_trees:
                stands.insert(0, later._replace(trees=range(n_trees, later.trees.stop)))
        stands.insert(
            0, Stand(training, range(earlier.n_trees if earlier else 0, n_trees), cut.on_growth)
        )
    return _Job(split, members, stands, 0.0, earlier)
