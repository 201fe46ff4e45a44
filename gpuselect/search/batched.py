"""gpuselect's own learners: shared fits, scored a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np

from gpuselect.backend.inputs import read_weights
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Failure, Family
from gpuselect.learner import Learner, adopt_model, check_parameters, fit_all_rows
from gpuselect.metrics import Metric, Outcome, Truth, find_metric
from gpuselect.search.candidates import make_candidate
from gpuselect.search.evaluation import Evaluation, Options, score_model
from gpuselect.search.ledger import tolerate
from gpuselect.search.plan import Plan
from gpuselect.search.scorers import Scorer
from gpuselect.search.task import Task

# A response, and the copies that ranking it makes.
_SCORING_BYTES_PER_VALUE = 96
_CPU_SCORING_BYTES = 2**27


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
        self._learners, self._indices = list(learners.values()), np.array(list(learners))
        self._scored_one_by_one: dict[str, None] = {}
        self._weights = {
            scorer.name: read_weights(scorer.params.get("sample_weight"), task.n_rows)
            for scorer in task.scorers
        }

    def batches(self) -> Iterator[Batch]:
        for batch in self.family.fit(self.task.splits(), self._learners):
            if isinstance(batch, Failure):
                error = tolerate(batch.error, self.options.error_score)
                self.ledger.record_fit_error(batch.split_number, len(batch.candidates), error)
            else:
                yield batch
            del batch  # before the next one is fitted

    def run(self) -> Plan:
        ledger = self.ledger
        for batch in self.batches():
            self._evaluate(batch)
            del batch
        for error in self._rejected:
            ledger.fit_errors[error] += ledger.n_splits
        n_groups, shared = self.family.sharing(self._learners)
        looped = tuple(
            f"the scorer {name}, over the shared fits" for name in self._scored_one_by_one
        )
        sizes = len(self.settings), ledger.n_splits, n_groups * ledger.n_splits
        return Plan(self.family.resources.device.name, True, *sizes, tuple(shared), looped)

    def refit(self, index: int) -> Any:
        learner = make_candidate(self.task.estimator, self.settings[index], self.task.device)
        check_parameters(learner)
        fit_all_rows(self.family, learner)
        return learner

    def _evaluate(self, batch: Batch) -> None:
        ledger, number = self.ledger, batch.split.number
        candidates = self._indices[np.concatenate(batch.members)]
        ledger.record("fit_time", number, candidates, batch.seconds / len(candidates))
        for part, rows in self.options.parts(batch.split).items():
            start = perf_counter()
            self._score_one_by_one(batch, part, rows, self._score_together(batch, part, rows))
            if part == "test":
                ledger.record(
                    "score_time", number, candidates, (perf_counter() - start) / len(candidates)
                )
        if self.options.return_estimator:
            ledger.estimators[number] = self._model(batch, 0, 0)

    def _score_together(self, batch: Batch, part: str, rows: HostArray) -> list[Scorer]:
        """Record the scores that have a batched metric. Returns the other scorers."""
        data, resources = self.family.data, self.family.resources
        truths: dict[int, Truth] = {}
        metrics: dict[str, tuple[Metric, int]] = {}
        for scorer in self.task.scorers:
            metric = find_metric(scorer.standard_name, data.classes is not None)
            weights, key = self._weights[scorer.name], id(scorer.params.get("sample_weight"))
            if key not in truths:
                weights = None if weights is None else weights[rows]
                truths[key] = Truth(
                    resources.device, data.y[rows], weights, data.classes, batch.classes
                )
            if metric and truths[key].total_weight > 0 and metric.applies(truths[key]):
                metrics[scorer.name] = metric, key

        def known_errors(key: int, models: slice) -> Array | None:
            """A batch's own errors are weighted as its fits are."""
            if key != id(self.task.fit_params.get("sample_weight")):
                return None
            return batch.mean_squared_errors(part == "train", models)

        n_outputs = data.y[:1].size if data.classes is None else len(data.classes)
        model_bytes = _SCORING_BYTES_PER_VALUE * len(rows) * n_outputs + batch.response_bytes()
        size = max(resources.batch_bytes(_CPU_SCORING_BYTES) // model_bytes, 1)
        for first in range(0, len(batch.members) if metrics else 0, size):
            models = slice(first, min(first + size, len(batch.members)))
            respond = cache(partial(batch.respond, rows, models))
            outcomes = {
                k: Outcome(t, respond, partial(known_errors, k, models)) for k, t in truths.items()
            }
            members = batch.members[models]
            candidates, repeats = self._indices[np.concatenate(members)], list(map(len, members))
            for name, (metric, key) in metrics.items():
                scores = resources.device.to_host(metric.compute(outcomes[key]))
                self.ledger.record(
                    f"{part}_{name}", batch.split.number, candidates, np.repeat(scores, repeats)
                )
        return [scorer for scorer in self.task.scorers if scorer.name not in metrics]

    def _score_one_by_one(
        self, batch: Batch, part: str, index: HostArray, scorers: list[Scorer]
    ) -> None:
        if not scorers:
            return
        self._scored_one_by_one |= {s.standard_name or s.name: None for s in scorers}
        rows = self.task.rows(self.task.estimator, index, batch.split.train)
        for model, members in enumerate(batch.members):
            for member in members:
                estimator = self._model(batch, model, member)
                scores, errors = score_model(
                    self.task, scorers, estimator, rows, self.options.error_score
                )
                self.ledger.score_errors += errors
                for name, score in scores.items():
                    self.ledger.record(
                        f"{part}_{name}", batch.split.number, self._indices[member], score
                    )

    def _model(self, batch: Batch, model: int, member: int) -> Learner:
        estimator = copy(self._learners[member])
        adopt_model(estimator, self.family, batch, model)
        return estimator
