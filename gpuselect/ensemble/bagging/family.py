"""Bagging over estimators other than trees. Linear models fit all their samples as one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from gpuselect.backend import progress
from gpuselect.backend.convergence import withheld_convergence
from gpuselect.backend.device import CPU
from gpuselect.backend.inputs import on_host, require_some_weight
from gpuselect.backend.memory import require_host_memory
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import Resources
from gpuselect.backend.sparse import is_sparse
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Failure, NothingToAdd
from gpuselect.ensemble.chains import Chain
from gpuselect.ensemble.family import ChainBatch, ChainFamily, Run
from gpuselect.ensemble.members import new_member, predictions_of, readable_by
from gpuselect.learner import adopt_model, is_batched
from gpuselect.linear.estimator import LinearModel
from gpuselect.resampling.splits import Split
from gpuselect.resampling.subsamples import draw_features
from gpuselect.trees.fold import Fold
from gpuselect.trees.settings import Subspace
from gpuselect.trees.training import SAMPLE, SUBSPACE, row_draws, tree_keys


def member_features(
    seed: int, members: range, n_features: int, subspace: Subspace | None
) -> list[HostArray]:
    if subspace is None:
        return [np.arange(n_features)] * len(members)
    return list(draw_features(tree_keys(seed, members, SUBSPACE), n_features, *subspace))


def _columns(X: Array, features: HostArray) -> Array:
    if len(features) == X.shape[1] and (np.diff(features) == 1).all():
        return X
    device = device_of(X)
    return (
        X[:, device.put(features)]
        if is_sparse(X)
        else device.xp.take(X, device.put(features), axis=1)
    )


@dataclass(frozen=True)
class Bag(Chain):
    """The mean of its members' targets, probabilities or votes."""

    members: list[Any]
    features: list[HostArray]
    labels: HostArray | None
    n_outputs: int
    decides = False

    @property
    def n_classes(self) -> int:  # type: ignore[override]
        return 0 if self.labels is None else len(self.labels)

    @property
    def n_stages(self) -> int:
        return len(self.members)

    def first(self, n_stages: int) -> Self:
        return replace(self, members=self.members[:n_stages], features=self.features[:n_stages])

    def _width(self) -> int:
        return self.n_classes or self.n_outputs

    def _runs_on_threads(self) -> bool:
        return False

    def inputs(self, resources: Resources, X: Array) -> Iterator[tuple[Any, Array]]:
        X = readable_by(self.members[0], resources, X)
        return ((m, _columns(X, f)) for m, f in zip(self.members, self.features, strict=True))

    def means(
        self, resources: Resources, X: Array, stops: Sequence[int], is_out: HostArray | None = None
    ) -> Iterator[Array]:
        """Given `is_out`, which is (members, rows), a row has only the members that it marks."""
        sums, counts = np.zeros((X.shape[0], self._width())), np.zeros((X.shape[0], 1))
        for index, (member, columns) in enumerate(self.first(stops[-1]).inputs(resources, X)):
            counted = 1.0 if is_out is None else is_out[index, :, None]
            sums += counted * self._response(member, columns)
            counts += counted
            if index + 1 in stops:
                yield resources.device.put(sums / np.where(counts > 0, counts, np.nan))

    def _stages(self, resources: Resources, X: Array, stops: Sequence[int]) -> Iterator[Array]:
        return self.means(resources, X, stops)

    def _response(self, member: Any, X: Array) -> HostArray:
        if self.labels is None:
            return np.asarray(on_host(member.predict(X))).reshape(X.shape[0], -1)
        response = np.zeros((X.shape[0], len(self.labels)))
        if hasattr(member, "predict_proba"):
            response[:, np.searchsorted(self.labels, member.classes_)] = on_host(
                member.predict_proba(X)
            )
        else:
            response[np.arange(X.shape[0]), predictions_of(member, X, self.labels)] = 1
        return response


def fits_together(estimator: Any, n_features: int) -> bool:
    member = estimator._member()
    return (
        is_batched(member)
        and isinstance(member, LinearModel)
        and not estimator._subspace(n_features)
    )


class BaggingRun(Run):
    chain: Bag

    def __init__(self, fold: Fold, estimator: Any, seed: int) -> None:
        require_some_weight(fold.weights)
        self.fold, self._estimator, self._seed = fold, estimator, seed
        self._draws = row_draws(CPU, len(fold.rows), fold.weights, estimator)
        self._subspace, self.n_bytes = (
            estimator._subspace(fold.data.X.shape[1]),
            fold.resources.budget,
        )
        self._y = fold.y if fold.labels is None else fold.labels[fold.y]

    def _counts(self, index: int) -> HostArray | None:
        if self._draws is None:
            return self.fold.weights
        counts: HostArray = self._draws.counts(
            tree_keys(self._seed, range(index, index + 1), SAMPLE)
        )[0]
        return counts

    def finish(self, resources: Resources) -> None:
        estimator, fold, n_features = self._estimator, self.fold, self.fold.data.X.shape[1]
        earlier = estimator._bag if estimator._is_warm() else Bag([], [], None, 0)
        numbers = range(earlier.n_stages, estimator.n_estimators)
        what = f"Keeping {len(numbers):,} members"
        require_host_memory(len(numbers) * (1000 + 8 * n_features), what, "Lower n_estimators.")
        features = dict(
            zip(
                numbers,
                member_features(self._seed, numbers, n_features, self._subspace),
                strict=True,
            )
        )
        members = {index: new_member(estimator._member(), self._seed, index) for index in numbers}
        is_batch = self._draws and fits_together(estimator, n_features)
        left = self._fit_together(resources, members) if is_batch else list(numbers)
        if left:
            X = readable_by(
                estimator._member(), resources, resources.device.take_rows(fold.data.X, fold.rows)
            )
            jobs = (
                delayed(_fit)(members[i], _columns(X, features[i]), self._y, self._counts(i))
                for i in left
            )
            fits = Parallel(n_jobs=None if device_of(X).is_gpu else estimator.n_jobs)(jobs)
            members |= {index: member for index, (member, _) in zip(left, fits, strict=True)}
            self.converged &= all(converged for _, converged in fits)
        parts = [*earlier.members, *members.values()], [*earlier.features, *features.values()]
        self.chain = Bag(*parts, fold.labels, fold.y[:1].size)

    def _fit_together(self, resources: Resources, members: dict[int, Any]) -> list[int]:
        """Each sample is a split of the data. Returns those that fail, as one class does."""
        template, rows, failed = self._estimator._member(), self.fold.rows, []
        family = template._family(
            replace(self.fold.data, weights=None, feature_names=None), resources, self._seed
        )
        splits = (Split(i, np.repeat(rows, self._counts(i)), rows[:1]) for i in members)  # type: ignore[arg-type]
        for batch in family.fit(splits, [template]):
            if isinstance(batch, Failure):
                failed.append(batch.split_number)
            else:
                adopt_model(members[batch.split.number], family, batch, 0)
                self.converged &= not batch.unconverged()
        return failed

    def respond_out_of_bag(self, stops: Sequence[int]) -> Array:
        resources, is_out = (
            self.fold.resources,
            np.stack([self._counts(i) == 0 for i in range(stops[-1])]),
        )
        X = resources.device.take_rows(self.fold.data.X, self.fold.rows)
        return resources.xp.stack(list(self.chain.means(resources, X, stops, is_out)))

    def install(self, n_stages: int, estimator: Any) -> None:
        estimator._seed = self._seed
        estimator._set_bag(self.chain.first(n_stages))
        if estimator.oob_score:
            response = self.fold.resources.device.to_host(self.respond_out_of_bag([n_stages]))
            estimator._set_out_of_bag(response[0], self.fold.y)


def _fit(member: Any, X: Array, y: HostArray, counts: HostArray | None) -> tuple[Any, bool]:
    with withheld_convergence() as withheld:
        if counts is None:
            member.fit(X, y)
        elif has_fit_parameter(member, "sample_weight"):
            member.fit(X, y, sample_weight=counts)
        elif counts.dtype.kind == "f":
            raise ValueError(f"{type(member).__name__} takes no sample_weight. Set bootstrap=True.")
        else:
            copies = np.repeat(np.arange(len(y)), counts)
            member.fit(device_of(X).take_rows(X, copies), y[copies])
    progress.step()
    return member, not withheld


class _BagBatch(ChainBatch):
    run: BaggingRun

    def respond_out_of_bag(self, models: slice) -> Array:
        return self.run.respond_out_of_bag(self.stops[models])


class BaggingFamily(ChainFamily):
    batch_type = _BagBatch

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        n_runs, shared = super().sharing(candidates)
        together = any(fits_together(c, self.data.X.shape[1]) for c in candidates)
        return n_runs, ["the members of a bag: one batch of samples"] * together + shared

    def _start(self, fold: Fold, candidate: Any, seed: int) -> Run:
        if candidate._is_warm():
            candidate._check_warm_start(self.data, "n_estimators", candidate._bag.n_stages)
            if candidate.n_estimators == candidate._bag.n_stages:
                raise NothingToAdd
        return BaggingRun(fold, candidate, seed)

    def _finish(self, runs: list[BaggingRun]) -> None:
        for run in runs:
            try:
                run.finish(self.resources)
            except Exception as error:
                run.error = error
