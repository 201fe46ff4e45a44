"""gpuselect's own learners: shared fits, scored a batch at a time."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from gpuselect.backend.device import Device
from gpuselect.backend.placement import choose_device, device_of
from gpuselect.backend.resources import count_halving, open_resources
from gpuselect.backend.types import HostArray
from gpuselect.batches import Dataset, Failure, Family
from gpuselect.learner import Learner, check_parameters, fit_all_rows, halved, place_data
from gpuselect.resampling.splits import Draw, Split
from gpuselect.search.batch_scoring import BatchScoring
from gpuselect.search.candidates import make_candidate
from gpuselect.search.checkpoint import Checkpoint
from gpuselect.search.evaluation import Evaluation, Options, Sharing
from gpuselect.search.fits import Fits
from gpuselect.search.left_out import RowMetrics, row_metrics, score_left_out
from gpuselect.search.plan import Plan
from gpuselect.search.task import Task


class BatchedEvaluation(Evaluation):
    """`learners` are the valid candidates, by index. `rejected` has the others' errors."""

    use: Callable[[Fits], None] | None = None
    """Takes each batch in place of the scorers."""

    def __init__(
        self,
        task: Task,
        settings: Sequence[Mapping[str, Any]],
        options: Options,
        family: Family,
        learners: Mapping[int, Learner],
        rejected: Sequence[str],
    ) -> None:
        super().__init__(task, settings, options)
        self.family, self.rejected, self.resources = family, rejected, family.resources
        self.learners, self.candidates = list(learners.values()), np.array(list(learners))

    @cached_property
    def _scoring(self) -> BatchScoring:
        return BatchScoring(self, self.family.data.y, self.family.data.classes)

    @property
    def has_closed_form(self) -> bool:
        return type(self.task.cv) is LeaveOneOut and self.family.leaves_one_out(self.learners)

    def shares(self) -> Sharing:
        return "splits" if self.family.shares_splits else "candidates"

    def groups(self) -> list[HostArray]:
        return [self.candidates[group] for group in self.family.groups(self.learners)]

    def evaluate(self, splits: Iterator[Split], candidates: HostArray) -> Generator[int]:
        family, device = self.family, self.family.resources.device
        family.resources.pace.is_saved = self.is_saved
        learners = [self.learners[i] for i in self.candidates.searchsorted(candidates).tolist()]
        self.ledger.note("devices", [family.data.device_name or device.name])
        for batch in family.fit((_placed(split, device) for split in splits), learners):
            if isinstance(batch, Failure):
                yield self._fail(batch.split_number, candidates[batch.candidates], batch.error)
            else:
                self.record(Fits(batch.split, batch, family, learners, candidates, batch.classes))
                yield batch.split.number
            del batch  # before the next one is fitted

    def record(self, fits: Fits) -> None:
        (self.use or self._scoring.record)(fits)

    def halve_batches(self, error: MemoryError) -> None:
        self.family = halved(self.family, count_halving(self.family.resources.n_halvings, error))

    def data_on(self, device: str) -> Dataset:
        data = self.family.data
        with open_resources(choose_device(device, data.X), 1) as resources:
            return place_data(self.learners[0], data, resources)

    def run(self, checkpoint: Checkpoint | None = None) -> Plan:
        self._n_groups, self._shared = self.family.sharing(self.learners)
        self.seed, metrics = self.family.seed, row_metrics(self, self.family.data)
        if metrics and self.has_closed_form:
            return self._run_closed_form(metrics)
        return super().run(checkpoint)

    def plan(self) -> Plan:
        return self._plan(True, self._n_groups * self.ledger.n_splits, self._shared, ())

    def _run_closed_form(self, metrics: RowMetrics) -> Plan:
        """It is one pass over the rows, with nothing to spread or to save."""
        while True:
            try:
                job = self.family, self.learners, self.candidates, metrics, self._scoring.weights
                n_refitted = score_left_out(self, *job)
                break
            except MemoryError as error:
                self.halve_batches(error)
        self._count_rejected()
        self.ledger.note("devices", [self.family.resources.device.name])
        shared = ["leave-one-out: a closed form for every alpha"]
        looped = [f"{n_refitted} rows of high leverage"] * (n_refitted > 0)
        return self._plan(True, self._n_groups + n_refitted, shared, looped)

    def refit(self, index: int) -> Any:
        learner = make_candidate(self.task.estimator, self.settings[index], self.task.device)
        check_parameters(learner)
        if not fit_all_rows(self.family, learner):
            self.ledger.unconverged.add(index)
        return learner


def _placed(split: Split, device: Device) -> Split:
    """A unit's bootstrap draws were made on the host."""
    if isinstance(split, Draw) and device_of(split.counts) is not device:
        counts, split = split.counts, Draw(*split)
        split.counts = device.put(counts)
    return split
