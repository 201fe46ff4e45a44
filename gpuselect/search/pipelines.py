"""Pipelines: each split is prepared once for each setting of the earlier steps, then batched."""

from collections.abc import Callable, Generator, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from gpuselect.backend import inputs, progress
from gpuselect.backend.placement import device_of, requested_device
from gpuselect.backend.random import seed_of
from gpuselect.backend.resources import count_halving
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Failure, Family
from gpuselect.learner import Learner, adopt_columns, halved, is_batched, open_family, read_dataset
from gpuselect.model import place_features
from gpuselect.resampling.splits import Split, all_rows
from gpuselect.search.batch_scoring import BatchScoring
from gpuselect.search.candidates import (
    make_candidate,
    make_learners,
    sample_weight_of,
    sort_out,
)
from gpuselect.search.evaluation import Evaluation, Options, fit_quietly
from gpuselect.search.fits import CannotBatch, Fits
from gpuselect.search.looped import fit_and_score
from gpuselect.search.nesting import copies_together
from gpuselect.search.plan import Plan
from gpuselect.search.steps import Anatomy, Prepared, Recorder
from gpuselect.search.task import Rows, Task


@dataclass
class _PreparedFits(Fits):
    prepared: Prepared
    read_part: Callable[[str], Array]

    def features(self, part: str) -> tuple[Array, HostArray | None]:
        return self.read_part(part), None

    def respond(self, part: str, models: slice) -> Array:
        device, response = self.family.resources.device, super().respond(part, models)
        if not self.prepared.target_transformers:
            return response
        try:
            stacked = device.to_host(response).reshape(-1, response.shape[2])
            restored = self.prepared.restore_targets(stacked).astype(np.float64)
        except Exception as error:
            raise CannotBatch from error
        if not np.isfinite(restored).all():
            raise CannotBatch
        return device.put(restored.reshape(*response.shape[:2], -1))

    def mean_squared_errors(self, part: str, models: slice) -> None:
        return None

    def estimator(self, model: int, member: int) -> Any:
        return self.prepared.around(super().estimator(model, member))


@dataclass
class _Preparation:
    """Candidates with the same earlier steps."""

    params: dict[str, Any]
    learners: dict[Hashable, dict[int, Learner]] = field(default_factory=dict)
    """For each kind of last step and device, by candidate."""

    @property
    def candidates(self) -> HostArray:
        return np.array([index for learners in self.learners.values() for index in learners])

    def of(self, wanted: set[int]) -> "_Preparation":
        kept = {
            kind: {index: learner for index, learner in learners.items() if index in wanted}
            for kind, learners in self.learners.items()
        }
        return _Preparation(self.params, {kind: some for kind, some in kept.items() if some})


class PipelineEvaluation(Evaluation):
    def __init__(
        self,
        task: Task,
        settings: Sequence[Mapping[str, Any]],
        options: Options,
        anatomies: Sequence[Anatomy],
    ) -> None:
        super().__init__(task, settings, options)
        self._foreign = [i for i, one in enumerate(anatomies) if not is_batched(one.last)]
        made = {
            index: make_learners(one.last, [one.last_params], task.device)[0]
            for index, one in enumerate(anatomies)
            if is_batched(one.last)
        }
        learners, self.rejected = sort_out(made, options.error_score, not self._foreign)
        self.candidates = np.array(sorted([*learners, *self._foreign]))
        self._preparations: dict[Hashable, _Preparation] = {}
        for index, learner in learners.items():
            one, holder = anatomies[index], device_of(task.X)
            if holder.is_gpu and requested_device(learner.device) == "auto":
                learner.device = holder.name
            new = _Preparation(one.earlier_params | {one.path: Recorder()})
            groups = self._preparations.setdefault(one.preparation, new).learners
            groups.setdefault((learner._reading(), learner.device), {})[index] = learner
        self._classes, y = _read_targets(task, next(iter(made.values())))
        self._scoring = BatchScoring(self, y, self._classes)
        self.seed, self._n_halvings = seed_of(options.seed), 0

    def groups(self) -> list[HostArray]:
        foreign = [np.array([index]) for index in self._foreign]
        return [preparation.candidates for preparation in self._preparations.values()] + foreign

    def evaluate(self, splits: Iterator[Split], candidates: HostArray) -> Generator[int]:
        wanted = set(candidates.tolist())
        preparations = [preparation.of(wanted) for preparation in self._preparations.values()]
        for split in splits:
            for preparation in preparations:
                yield from self._evaluate(split, preparation) if preparation.learners else ()
            for index in filter(wanted.__contains__, self._foreign):
                fit = fit_and_score(self.task, self.settings[index], index, split, self.options)
                fit.devices = fit.devices or {"cpu"}
                fit.record_in(self.ledger)
                yield split.number

    def halve_batches(self, error: MemoryError) -> None:
        self._n_halvings = count_halving(self._n_halvings, error)

    def plan(self) -> Plan:
        ledger, n_foreign = self.ledger, len(self._foreign)
        n_fits = sum(ledger.noted("last steps").values()) + n_foreign * ledger.n_splits
        looped = [f"{n_foreign} candidates whose last step is not gpuselect's"] * (n_foreign > 0)
        times = f"{len(self._preparations)} settings" if len(self._preparations) > 1 else "one fit"
        shared = f"the earlier steps: {times} for each split", *ledger.noted("shared")
        return self._plan(True, n_fits, shared, looped)

    def _evaluate(self, split: Split, preparation: _Preparation) -> Iterator[int]:
        task, start = self.task, perf_counter()
        estimator = make_candidate(task.estimator, preparation.params, task.device)

        def rows_of(part: str) -> Rows:
            """Taken anew each time, because a step with copy=False changes what it is given."""
            return task.rows(estimator, getattr(split, part), split.train)

        X, y, _ = rows_of("train")
        try:
            with progress.part(0), copies_together(estimator, task.origins_of(split.train)):
                if not fit_quietly(estimator, X, y, task.params_for(task.fit_params, split.train)):
                    self.ledger.unconverged.update(preparation.candidates.tolist())
        except Exception as error:
            yield self._fail(split.number, preparation.candidates, error)
            return
        prepared, seconds = (
            Prepared(estimator),
            (perf_counter() - start) / len(preparation.candidates),
        )
        transformed = cache(lambda part: prepared.transform(rows_of(part).X))
        for learners in preparation.learners.values():
            yield from self._fit_last_steps(split, prepared, transformed, learners, seconds)

    def _fit_last_steps(
        self,
        split: Split,
        prepared: Prepared,
        transformed: Callable[[str], Any],
        by_candidate: dict[int, Learner],
        seconds_each: float,
    ) -> Iterator[int]:
        learners, candidates = list(by_candidate.values()), np.array(list(by_candidate))
        try:
            weights = sample_weight_of(learners[0], prepared.fit_params)
            data = read_dataset(learners[0], prepared.X, prepared.y, weights)
        except (ValueError, TypeError) as error:
            yield self._fail(split.number, candidates, error)
            return
        n_jobs = self.options.n_jobs or getattr(learners[0], "n_jobs", None)
        with open_family(learners, data, 1, n_jobs, self.seed) as family:
            family = halved(family, self._n_halvings) if self._n_halvings else family
            family.resources.pace.is_saved = self.is_saved
            self._note_sharing(family, learners)
            read_part = cache(partial(_read_part, learners[0], family, transformed))
            for batch in family.fit([all_rows(len(data.y))], learners):
                if isinstance(batch, Failure):
                    yield self._fail(split.number, candidates[batch.candidates], batch.error)
                    continue
                batch.seconds += seconds_each * sum(map(len, batch.members))
                classes = None
                if self._classes is not None and data.classes is not None:
                    classes = np.searchsorted(self._classes, data.classes[batch.classes])
                self._scoring.record(
                    _PreparedFits(
                        split, batch, family, learners, candidates, classes, prepared, read_part
                    )
                )
                del batch
                yield split.number

    def _note_sharing(self, family: Family, learners: list[Learner]) -> None:
        n_groups, shared = family.sharing(learners)
        self.ledger.note("last steps", [type(learners[0]).__name__], n_groups)
        self.ledger.note("shared", [line for line in shared if "the splits" not in line])
        self.ledger.note("devices", [family.resources.device.name])


def _read_targets(task: Task, learner: Learner) -> tuple[HostArray | None, HostArray]:
    """The classes, if any, and the targets that scores compare with."""
    if is_classifier(learner):
        return inputs.encode_labels(inputs.read_targets(task.y, numeric=False, several=False))
    return None, inputs.read_targets(task.y, numeric=True, several=True)


def _read_part(
    learner: Learner, family: Family, transformed: Callable[[str], Any], part: str
) -> Array:
    probe = copy(learner)
    adopt_columns(probe, family.data)
    try:
        X = probe._read_features(transformed(part), reset=False)
    except Exception as error:
        raise CannotBatch from error
    return place_features(learner, X, family.resources)
