"""Ensembles in a search: one run for each split and setting serves every number of members."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

from gpuselect.backend import progress
from gpuselect.backend.parameters import identity
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Failure, Family
from gpuselect.ensemble.chains import Chain
from gpuselect.resampling.splits import Split
from gpuselect.trees.categories import Known
from gpuselect.trees.fold import Fold

_RUNS_PER_THREAD, _RUNS_ON_A_GPU = 8, 64


class Run(ABC):
    """The fit of one split and setting. Making one raises ValueError if it cannot be fitted."""

    fold: Fold
    chain: Chain
    """Once it is finished, unless it met an `error`."""
    error: Exception | None = None
    converged = True
    n_bytes: int

    def stages_for(self, size: int) -> int:
        """How many stages a fit of that `size` would have kept."""
        return min(size, self.chain.n_stages)

    @abstractmethod
    def install(self, n_stages: int, estimator: Any) -> None: ...


@dataclass
class _Ended(Run):
    """All that predictions need of a run."""

    chain: Chain

    def install(self, n_stages: int, estimator: Any) -> None:
        estimator._chain = self.chain.first(n_stages)


class Job(NamedTuple):
    split: Split
    run: Run
    sizes: dict[int, int]
    """The number of members that each candidate asks for."""


@dataclass
class ChainBatch(Batch):
    resources: Resources
    run: Run
    stops: list[int]

    def respond(self, X: Array, rows: HostArray | None, models: slice) -> Array:
        outputs = self.run.chain.outputs(self.resources, X, rows, self.stops[models])
        return self.run.chain.respond(self.resources.xp, outputs)

    def decide(self, X: Array, rows: HostArray | None, models: slice) -> Array | None:
        chain = self.run.chain
        if not (chain.n_classes and chain.decides):
            return None
        return chain.outputs(self.resources, X, rows, self.stops[models])

    def placed(self, resources: Resources) -> Batch:
        return replace(self, resources=resources, run=_Ended(self.run.chain.to(resources.device)))

    def unconverged(self) -> list[int]:
        return [] if self.run.converged else list(range(len(self.stops)))

    def install(self, model: int, estimator: Any) -> None:
        self.run.install(self.stops[model], estimator)


class ChainFamily(Family):
    size_name: ClassVar[str] = "n_estimators"
    batch_type: ClassVar[type[ChainBatch]] = ChainBatch
    fold_type: ClassVar[type[Fold]] = Fold

    @abstractmethod
    def _start(self, fold: Fold, candidate: Any, seed: int) -> Run: ...

    @abstractmethod
    def _finish(self, runs: list[Any]) -> None:
        """Each stage of each run is a step of progress."""

    def _known(self, candidate: Any) -> Known | None:
        return None

    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        resources, groups = self.resources, self._groups(candidates)
        most = _RUNS_ON_A_GPU if resources.device.is_gpu else _RUNS_PER_THREAD * resources.n_threads
        most = most if self.fold_type is Fold else 1  # so that partitions hold one fold's bins
        window: list[Job] = []
        began, size = perf_counter(), resources.next_window(most)
        for split in splits:
            fold = self.fold_type(resources, self.data, split.train, self._known(candidates[0]))
            for sizes in groups:
                longest = candidates[max(sizes, key=sizes.__getitem__)]
                try:
                    run = self._start(fold, longest, self.seed_for(longest))
                except ValueError as error:
                    yield Failure(split.number, list(sizes), error)
                    continue
                window.append(Job(split, run, sizes))
                used = sum(job.run.n_bytes for job in window)
                if len(window) == size or used + run.n_bytes > resources.budget:
                    yield from self._batches(window, began)
                    window, began, size = [], perf_counter(), resources.next_window(most)
        yield from self._batches(window, began)

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        groups = self._groups(candidates)
        has_prefixes = any(len(set(sizes.values())) > 1 for sizes in groups)
        return len(groups), [f"{self.size_name}: the start of the longest run"] * has_prefixes

    def groups(self, candidates: Sequence[Any]) -> list[list[int]]:
        return list(map(list, self._groups(candidates)))

    def _groups(self, candidates: Sequence[Any]) -> list[dict[int, int]]:
        groups: dict[Hashable, dict[int, int]] = {}
        names = [n for n in candidates[0]._domains if n not in (self.size_name, "random_state")]
        for index, candidate in enumerate(candidates):
            key = self.seed_for(candidate), *(_key_of(getattr(candidate, n)) for n in names)
            groups.setdefault(key, {})[index] = int(getattr(candidate, self.size_name))
        return list(groups.values())

    def _batches(self, jobs: list[Job], began: float) -> Iterator[Batch | Failure]:
        if jobs:
            n_stages = sum(max(job.sizes.values()) for job in jobs)
            with progress.part(sum(len(job.sizes) for job in jobs), n_stages):
                self._finish([job.run for job in jobs])
            self.resources.device.synchronize()
        seconds = (perf_counter() - began) / max(len(jobs), 1)
        for split, run, sizes in jobs:
            if run.error:
                yield Failure(split.number, list(sizes), run.error)
                continue
            members: dict[int, list[int]] = {}
            for index in sorted(sizes, key=sizes.__getitem__):
                members.setdefault(run.stages_for(sizes[index]), []).append(index)
            common = split, list(members.values()), run.fold.classes, seconds
            yield self.batch_type(*common, self.resources, run, list(members))


def _key_of(value: Any) -> Any:
    if not hasattr(value, "get_params"):
        return identity(value)
    return type(value), identity(value.get_params(deep=False))


def share_threads[T](
    resources: Resources, work: Callable[[T, Resources], None], items: Sequence[T]
) -> None:
    """A thread to an item while there are enough items. The last few get several threads each."""
    n_alone = len(items) - len(items) % resources.n_threads
    for some in (items[:n_alone], items[n_alone:]):
        own = replace(resources, n_threads=max(resources.n_threads // max(len(some), 1), 1))
        resources.map(lambda item, own=own: work(item, own), some)  # type: ignore[misc]
