"""Warm-started paths of penalties, followed side by side.

A lane takes one training set along one run of penalties, from the strongest down. It starts each
from the solution of the last, as soon as that has converged, without waiting for the other lanes.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuselect.backend import progress
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, HostArray
from gpuselect.linear.batch import PROGRESS

_TIGHTEST_TOLERANCE = 1e-14  # float64 cannot show more


class Penalty(NamedTuple):
    """What sets one model apart from others that share its data. Sorting puts paths in order."""

    l1_ratio: float
    tol: float
    max_iter: int
    strength: float


class Paths(NamedTuple):
    penalties: list[Penalty]
    members: list[list[int]]
    starts: list[int]
    """Where each run begins."""

    def candidates_by_run(self) -> list[list[int]]:
        runs = pairwise([*self.starts, len(self.members)])
        return [list(chain(*self.members[start:stop])) for start, stop in runs]

    def advancing(self, n_splits: int, n_targets: int = 1) -> AbstractContextManager[None]:
        """Around following them. `Lanes` counts each model that it finishes as a step."""
        n_scores = n_splits * sum(map(len, self.members))
        return progress.part(n_scores, n_splits * n_targets * len(self.members))

    def cut(self, footprint: "Footprint", room: int, longest: int) -> Iterator["Paths"]:
        """Parts that each fit in `room` bytes, with runs of at most `longest` penalties."""
        part, starts = Paths([], [], []), set(self.starts)
        for i, (penalty, members) in enumerate(zip(self.penalties, self.members, strict=True)):
            is_start = (
                not part.starts or i in starts or len(part.members) - part.starts[-1] == longest
            )
            if (
                part.starts
                and footprint.of(part) + is_start * footprint.lane + footprint.model > room
            ):
                yield part
                part, is_start = Paths([], [], []), True
            if is_start:
                part.starts.append(len(part.members))
            part.penalties.append(penalty)
            part.members.append(members)
        yield part


class Footprint(NamedTuple):
    """Bytes, for one training set."""

    lane: int
    model: int

    def of(self, paths: Paths) -> int:
        return self.lane * len(paths.starts) + self.model * len(paths.members)


def plan_paths[K: Hashable](candidates: Sequence[Any], key: Callable[[Any], K]) -> dict[K, Paths]:
    """The candidates' distinct penalties, for each `key` of what they must have in common."""
    groups: dict[K, dict[Penalty, list[int]]] = {}
    for index, candidate in enumerate(candidates):
        groups.setdefault(key(candidate), {}).setdefault(candidate._penalty(), []).append(index)
    plans = {}
    for shared, members in groups.items():
        penalties = sorted(members, reverse=True)
        starts = [i for i, p in enumerate(penalties) if i == 0 or p[:3] != penalties[i - 1][:3]]
        plans[shared] = Paths(penalties, [members[penalty] for penalty in penalties], starts)
    return plans


class Lanes:
    """A lane for each source and run, in that order. A source is a problem without its penalty."""

    def __init__(
        self,
        device: Device,
        paths: Paths,
        n_sources: int,
        shape: tuple[int, ...],
        totals: HostArray | None = None,
    ) -> None:
        """Each source's penalties are divided by its entry in `totals`."""
        self._totals = np.ones(n_sources) if totals is None else totals
        n_models, starts = len(paths.members), paths.starts
        self._table = np.array(paths.penalties)
        self.source = np.repeat(np.arange(n_sources), len(starts))
        self._model = np.tile(starts, n_sources)
        self._last = np.tile([*starts[1:], n_models], n_sources) - 1
        self.active = np.ones(len(self.source), bool)
        self.n_iter = np.zeros(len(self.source), np.int64)
        self.solutions = device.empty((n_sources, n_models, *shape), device.xp.float64)
        self.progress = np.zeros((n_sources, n_models), PROGRESS)

    def __len__(self) -> int:
        return len(self.source)

    def current(self) -> tuple[HostArray, HostArray, HostArray, HostArray]:
        """Each lane's L1 penalty, L2 penalty, tolerance and iterations left."""
        l1_ratio, tol, max_iter, strength = self._table[self._model].T
        tol, strength = np.maximum(tol, _TIGHTEST_TOLERANCE), strength / self._totals[self.source]
        return strength * l1_ratio, strength * (1 - l1_ratio), tol, max_iter - self.n_iter

    def move_on(self, done: HostArray, values: Array, converged: HostArray, gap: HostArray) -> None:
        """Record the lanes that are `done`, and give each its next penalty if it has one."""
        for lane in np.flatnonzero(done).tolist():
            place = int(self.source[lane]), int(self._model[lane])
            self.solutions[*place, ...] = values[lane, ...]
            self.progress[place] = self.n_iter[lane], converged[lane], gap[lane]
        self.active &= ~(done & (self._model == self._last))
        self._model += done & self.active
        self.n_iter[done] = 0
        progress.step(int(done.sum()))

    def drop_finished(self) -> HostArray:
        """Returns the places that the remaining lanes had."""
        kept = np.flatnonzero(self.active)
        self.source, self._model, self._last, self.active, self.n_iter = (
            array[kept]
            for array in (self.source, self._model, self._last, self.active, self.n_iter)
        )
        return kept
