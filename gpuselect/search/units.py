"""Units of work for other devices and machines. Each is a small search of its own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config

from gpuselect.backend import progress
from gpuselect.backend.types import HostArray
from gpuselect.batches import Dataset
from gpuselect.resampling.splits import Split
from gpuselect.search.ledger import Ledger
from gpuselect.search.running import run_here, unfinished
from gpuselect.search.task import Task

if TYPE_CHECKING:
    from gpuselect.search.evaluation import Evaluation, Options

type Opener = Callable[..., AbstractContextManager[Evaluation]]

# Enough to even out the load, and few enough that each still has work to share.
_UNITS_PER_WORKER = 3
_MOST_ROW_NUMBERS = 2**24


class Unit(NamedTuple):
    splits: list[Split]
    candidates: HostArray
    settings: list[Mapping[str, Any]]

    @property
    def size(self) -> int:
        return len(self.splits) * len(self.candidates)


@dataclass(frozen=True)
class Job:
    """What all the units have in common, and each worker is given once."""

    open: Opener
    task: Task
    options: "Options"
    config: dict[str, Any]
    data: Dataset | None = None
    """The task's, if it has been read and placed already."""

    @classmethod
    def of(cls, evaluation: "Evaluation", task: Task) -> "Job":
        assert evaluation.reopen is not None
        options = replace(evaluation.options, n_jobs=1, seed=evaluation.seed)
        return cls(evaluation.reopen, task, options, get_config())

    def run(self, unit: Unit) -> tuple[HostArray, Ledger]:
        task = self.task.with_splits(self.task.cv, len(unit.splits))
        with (
            config_context(**self.config),
            progress.part(unit.size, unit.size),
            self.open(task, unit.settings, self.options, self.data) as evaluation,
        ):
            for _ in run_here(evaluation, iter(unit.splits)):
                progress.reach(evaluation.ledger.n_done)
        return unit.candidates, evaluation.ledger


def cut_into_units(evaluation: "Evaluation", n_workers: int) -> Iterator[Unit]:
    """Candidates that share fits stay together. Splits are taken as the units are."""
    groups = evaluation.groups()
    n_together, n_bundles = _shape(evaluation, len(groups), n_workers)
    bundles = [np.concatenate(groups[i::n_bundles]) for i in range(n_bundles)]
    for run, missing in unfinished(evaluation, evaluation.splits(None)):
        wanted = [np.intersect1d(bundle, missing) for bundle in bundles]
        while splits := list(islice(run, n_together)):
            for candidates in filter(len, wanted):
                yield Unit(splits, candidates, [evaluation.settings[i] for i in candidates])


def _shape(evaluation: "Evaluation", n_groups: int, n_workers: int) -> tuple[int, int]:
    """The splits in a unit, and the bundles that the groups of candidates are dealt into."""
    n_splits = max(evaluation.n_splits, 1)
    if evaluation.shares() == "nothing":
        return 1, n_groups
    if evaluation.shares() == "splits":
        n_bundles = min(n_groups, n_workers)
        n_runs = -(-n_workers // n_bundles)
    else:
        n_runs = min(n_splits, _UNITS_PER_WORKER * n_workers)
        n_bundles = min(n_groups, -(-_UNITS_PER_WORKER * n_workers // n_runs))
    most = max(_MOST_ROW_NUMBERS // evaluation.task.n_rows, 1)
    return min(-(-n_splits // n_runs), most), n_bundles
