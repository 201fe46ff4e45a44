"""gpuselect's own learners: shared fits, scored a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from gpuselect.batches import Failure, Family
from gpuselect.learner import Learner, check_parameters, fit_all_rows
from gpuselect.search.batch_scoring import BatchScoring
from gpuselect.search.candidates import make_candidate
from gpuselect.search.evaluation import Evaluation, Options
from gpuselect.search.fits import Fits
from gpuselect.search.ledger import tolerate
from gpuselect.search.left_out import row_metrics, score_left_out
from gpuselect.search.plan import Plan
from gpuselect.search.task import Task


class BatchedEvaluation(Evaluation):
    """`learners` are the valid candidates, by index. `rejected` has the others' errors."""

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
        self.family, self._rejected = family, rejected
        self.learners, self._indices = list(learners.values()), np.array(list(learners))

    @property
    def has_closed_form(self) -> bool:
        return type(self.task.cv) is LeaveOneOut and self.family.leaves_one_out(self.learners)

    def fits(self) -> Iterator[Fits]:
        for batch in self.family.fit(self.task.splits(self.family.resources), self.learners):
            if isinstance(batch, Failure):
                error = tolerate(batch.error, self.options.error_score)
                self.ledger.record_fit_error(batch.split_number, len(batch.candidates), error)
            else:
                yield Fits(
                    batch.split, batch, self.family, self.learners, self._indices, batch.classes
                )
            del batch  # before the next one is fitted

    def run(self) -> Plan:
        ledger, data = self.ledger, self.family.data
        scoring, metrics = BatchScoring(self, data.y, data.classes), row_metrics(self, data)
        n_groups, shared = self.family.sharing(self.learners)
        if metrics and self.has_closed_form:
            n_refitted = score_left_out(
                self, self.family, self.learners, self._indices, metrics, scoring.weights
            )
            n_fits, shared = n_groups + n_refitted, ["leave-one-out: a closed form for every alpha"]
            looped: tuple[str, ...] = (f"{n_refitted} rows of high leverage",) * (n_refitted > 0)
        else:
            for fits in self.fits():
                scoring.record(fits)
                del fits
            n_fits, looped = n_groups * ledger.n_splits, scoring.looped()
        for error in self._rejected:
            ledger.fit_errors[error] += ledger.n_splits
        sizes = len(self.settings), ledger.n_splits, n_fits
        return Plan(self.family.resources.device.name, True, *sizes, tuple(shared), looped)

    def refit(self, index: int) -> Any:
        learner = make_candidate(self.task.estimator, self.settings[index], self.task.device)
        check_parameters(learner)
        if not fit_all_rows(self.family, learner):
            self.ledger.unconverged.add(index)
        return learner
