"""cv="oob": one fit on all the rows, each scored by the members that did not train on it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch
from gpuselect.echo import echo
from gpuselect.resampling.splits import Split, all_rows
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.fits import Fits
from gpuselect.search.plan import Plan

_CPU_BYTES = 2**27


@dataclass
class _OutOfBagFits(Fits):
    """Of one model. Its test rows are those that some member left out."""

    response: Array

    def respond(self, part: str, models: slice) -> Array:
        return self.response[None, ...] if part == "test" else super().respond(part, models)

    def scored(self, part: str, X: Any, model: int, member: int) -> Any:
        if part != "test":
            return super().scored(part, X, model, member)
        classes = self.family.data.classes
        labels = None if classes is None else classes[self.classes]
        return echo(X, self.family.resources.device.to_host(self.response), labels)


class OutOfBagEvaluation(BatchedEvaluation):
    def splits(self, resources: Resources | None) -> Iterator[Split]:
        for learner in self.learners:
            if not learner._has_out_of_bag():
                raise ValueError(
                    f'cv="oob" needs a forest or a bagged model with bootstrap=True, and '
                    f"{learner!r} leaves no rows out."
                )
        return iter([all_rows(self.task.n_rows)])

    def plan(self) -> Plan:
        if n_missed := max(map(int, self.ledger.noted("rows missed")), default=0):
            warnings.warn(
                f"For some candidates, up to {n_missed} of {self.task.n_rows} rows are in every "
                "member's sample. Their scores leave those rows out. Use more members.",
                stacklevel=5,
            )
        plan = super().plan()
        return replace(
            plan, shared=("out-of-bag rows: one fit stands for all the folds", *plan.shared)
        )

    def record(self, fits: Fits) -> None:
        batch, data, resources = fits.batch, self.family.data, self.family.resources
        model_bytes = 8 * data.y.size * (1 if data.classes is None else len(data.classes))
        size = max(resources.batch_bytes(_CPU_BYTES) // (model_bytes + batch.response_bytes()), 1)
        for first in range(0, len(batch.members), size):
            responses = batch.respond_out_of_bag(slice(first, first + size))
            for i in range(responses.shape[0]):
                self._record_one(fits, _OneModel.of(batch, first + i), responses[i, ...])

    def _record_one(self, fits: Fits, batch: Batch, response: Array) -> None:
        device = self.family.resources.device
        rows = np.flatnonzero(~device.to_host(device.xp.isnan(response[:, 0])))
        if not len(rows):
            self._fail(0, fits.candidates[batch.members[0]], ValueError("No row is out of bag."))
            return
        self.ledger.note("rows missed", [str(self.task.n_rows - len(rows))])
        common = batch, self.family, fits.learners, fits.candidates, batch.classes
        split = batch.split._replace(test=rows)
        super().record(_OutOfBagFits(split, *common, device.take_rows(response, rows)))


@dataclass
class _OneModel(Batch):
    whole: Batch
    model: int

    @classmethod
    def of(cls, batch: Batch, model: int) -> "_OneModel":
        members = batch.members[model]
        seconds = batch.seconds * len(members) / sum(map(len, batch.members))
        return cls(batch.split, [members], batch.classes, seconds, batch, model)

    def respond(self, X: Array, rows: HostArray | None, models: slice) -> Array:
        return self.whole.respond(X, rows, slice(self.model, self.model + 1))

    def unconverged(self) -> list[int]:
        return [0] * (self.model in self.whole.unconverged())

    def install(self, model: int, estimator: Any) -> None:
        self.whole.install(self.model, estimator)
