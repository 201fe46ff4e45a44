"""Scores of a batch of models: together where there is a batched metric, else one by one."""

from contextlib import suppress
from functools import cache, partial
from time import perf_counter

import numpy as np
from sklearn.utils import _safe_indexing

from gpuselect.backend.halting import check_halt
from gpuselect.backend.inputs import read_weights
from gpuselect.backend.streaming import Streamed
from gpuselect.backend.types import Array, HostArray
from gpuselect.metrics import Metric, Outcome, Truth, find_metric
from gpuselect.metrics.outcome import count_models_scored_together
from gpuselect.search.evaluation import Evaluation, Options, score_model
from gpuselect.search.fits import CannotBatch, Fits
from gpuselect.search.ledger import Ledger
from gpuselect.search.scorers import Scorer
from gpuselect.search.task import Rows


class BatchScoring:
    """`y` is every row's targets, or its index into `classes`."""

    def __init__(self, evaluation: Evaluation, y: HostArray, classes: HostArray | None) -> None:
        self._task, self._options, self._ledger = (
            evaluation.task,
            evaluation.options,
            evaluation.ledger,
        )
        self._y, self._classes = y, classes
        self.weights = {
            scorer.name: read_weights(scorer.params.get("sample_weight"), self._task.n_rows)
            for scorer in self._task.scorers
        }

    def record(self, fits: Fits) -> None:
        for part, rows in self._options.parts(fits.split).items():
            start, others = perf_counter(), self._task.scorers
            with suppress(CannotBatch):
                others = self._score_together(fits, part, rows)
            self._score_one_by_one(fits, part, rows, others)
            if part == "test":
                seconds = perf_counter() - start
        record_fits(self._ledger, self._options, fits, seconds)

    def _score_together(self, fits: Fits, part: str, rows: HostArray) -> list[Scorer]:
        """Record the scores that have a batched metric. Returns the other scorers."""
        resources, members = fits.family.resources, fits.batch.members
        truths, metrics = self._metrics(fits, rows)

        def known_errors(key: int, models: slice) -> Array | None:
            """A batch's own errors are weighted as its fits are."""
            if key != id(self._task.fit_params.get("sample_weight")):
                return None
            return fits.mean_squared_errors(part, models)

        n_outputs = self._y[:1].size if self._classes is None else len(self._classes)
        model_bytes = fits.batch.response_bytes()
        size = count_models_scored_together(resources, len(rows) * n_outputs, model_bytes)
        for first in range(0, len(members) if metrics else 0, size):
            models = slice(first, min(first + size, len(members)))
            respond, decide = (cache(partial(f, part, models)) for f in (fits.respond, fits.decide))
            outcomes = {
                key: Outcome(truth, respond, partial(known_errors, key, models), decide)
                for key, truth in truths.items()
            }
            candidates = fits.candidates[np.concatenate(members[models])]
            for name, (metric, key) in metrics.items():
                scores = resources.device.to_host(metric.compute(outcomes[key]))
                scores = np.repeat(scores, list(map(len, members[models])))
                self._ledger.record(f"{part}_{name}", fits.split.number, candidates, scores)
        return [scorer for scorer in self._task.scorers if scorer.name not in metrics]

    def _metrics(
        self, fits: Fits, rows: HostArray
    ) -> tuple[dict[int, Truth], dict[str, tuple[Metric, int]]]:
        """The truth under each set of weights, and each batched metric with its weights' key."""
        truths: dict[int, Truth] = {}
        metrics: dict[str, tuple[Metric, int]] = {}
        has_probabilities = hasattr(fits.learners[0], "predict_proba")
        for scorer in self._task.scorers:
            metric = find_metric(scorer.standard_name, self._classes is not None)
            if metric is None or (metric.needs_probabilities and not has_probabilities):
                continue
            weights, key = self.weights[scorer.name], id(scorer.params.get("sample_weight"))
            if key not in truths:
                device, weights = (
                    fits.family.resources.device,
                    None if weights is None else weights[rows],
                )
                truths[key] = Truth(device, self._y[rows], weights, self._classes, fits.classes)
            if truths[key].total_weight > 0 and metric.applies(truths[key]):
                metrics[scorer.name] = metric, key
        return truths, metrics

    def _score_one_by_one(
        self, fits: Fits, part: str, index: HostArray, scorers: list[Scorer]
    ) -> None:
        if not scorers:
            return
        task, ledger, error_score = self._task, self._ledger, self._options.error_score
        ledger.note("scorers", [scorer.standard_name or scorer.name for scorer in scorers])
        rows = self._rows(fits, index, scorers)
        for model, members in enumerate(fits.batch.members):
            for member in members:
                check_halt()
                estimator, candidate = (
                    fits.scored(part, rows.X, model, member),
                    fits.candidates[member],
                )
                scores, errors = score_model(task, scorers, estimator, rows, error_score)
                ledger.score_errors += errors
                for name, score in scores.items():
                    ledger.record(f"{part}_{name}", fits.split.number, candidate, score)

    def _rows(self, fits: Fits, index: HostArray, scorers: list[Scorer]) -> Rows:
        """scikit-learn's scorers only pass X on to the model, which can read it in chunks."""
        task, X = self._task, fits.family.data.X
        are_plain = all(hasattr(scorer.call, "_score_func") for scorer in scorers)
        if isinstance(X, Streamed) and X.source is task.X and are_plain:
            return Rows(Streamed(X.source, index), _safe_indexing(task.y, index), index)
        return task.rows(task.estimator, index, fits.split.train)


def record_fits(ledger: Ledger, options: Options, fits: Fits, score_seconds: float) -> None:
    """All but their scores, which are in the ledger already."""
    number, members = fits.split.number, fits.batch.members
    candidates = fits.candidates[np.concatenate(members)]
    ledger.record("fit_time", number, candidates, fits.batch.seconds / len(candidates))
    ledger.record("score_time", number, candidates, score_seconds / len(candidates))
    for model in fits.batch.unconverged():
        ledger.unconverged.update(fits.candidates[members[model]].tolist())
    for model, of_model in enumerate(members if options.return_estimator else []):
        for member in of_model:
            ledger.estimators[number, fits.candidates[member]] = fits.estimator(model, member)
    ledger.finish(number, candidates)
