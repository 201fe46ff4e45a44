"""AdaBoost in a search."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics import r2_score

from gpuselect.backend import progress
from gpuselect.backend.convergence import withheld_convergence
from gpuselect.backend.device import CPU
from gpuselect.backend.inputs import require_some_weight
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import HostArray
from gpuselect.ensemble.adaboost.committees import Committee, weighted_medians
from gpuselect.ensemble.adaboost.rounds import r2, samme, weight_scale
from gpuselect.ensemble.adaboost.weak import (
    Weak,
    WeakEstimators,
    WeakPredictor,
    WeakStumps,
    WeakTrees,
    suits_stumps,
)
from gpuselect.ensemble.family import ChainFamily, Run, share_threads
from gpuselect.ensemble.stopping import Patience, draw_validation
from gpuselect.trees.fold import Fold
from gpuselect.trees.growing import require_room
from gpuselect.trees.settings import growth_of
from gpuselect.trees.stepwise.stumps import stump_bins
from gpuselect.trees.training import Training


class AdaBoostRun(Run):
    chain: Committee

    def __init__(self, fold: Fold, estimator: Any, seed: int) -> None:
        self.fold, self._estimator, self._seed = fold, estimator, seed
        weights = fold.weighted(getattr(estimator, "class_weight", None), True)
        require_some_weight(weights)
        weights = np.ones(len(fold.rows)) if weights is None else weights / weights.max()
        self._jury, self._errors = None, [1.0]
        if estimator.early_stopping:
            is_held_out = draw_validation(fold, weights, estimator.validation_fraction, seed)
            self._jury = _Jury(fold, is_held_out, weights, estimator)
            weights = weights * ~is_held_out
        self._weights, self._rows, self._member = (
            weights,
            np.flatnonzero(weights),
            estimator._member(),
        )
        self.n_bytes, self.training = len(fold.rows) * (12 * fold.data.X.shape[1] + 200), None
        if estimator._grows_trees():
            require_room(fold.resources, len(fold.rows), fold.data.X.shape[1], 1)
            growth = growth_of(self._member, seed, fold.data.X.shape[1])
            # Equal weights, since R2 draws as many rows as have any.
            counted = fold.reweighted((weights > 0).astype(np.float64))
            self.training = Training(counted, growth, self._member)
            self._has_stumps = suits_stumps(self.training, self._member)
            self.training.binned(
                stump_bins(self.training, self._rows) if self._has_stumps else None
            )

    def _weak(self, resources: Resources) -> Weak:
        fold, training, rows = self.fold, self.training, self._rows
        if training is None:
            return WeakEstimators(resources, fold, rows, self._member, self._seed)
        unit = 1 / weight_scale(len(fold.rows)) if fold.n_classes else 1.0
        if self._has_stumps:
            return WeakStumps(
                resources, training, rows[np.argsort(fold.y[rows], kind="stable")], unit
            )
        return WeakTrees(resources, training, rows, unit, self._member)

    def finish(self, resources: Resources) -> None:
        estimator, labels, weak = self._estimator, self.fold.labels, self._weak(resources)
        start = self._weights[weak.rows], float(estimator.learning_rate)
        if labels is None:
            assert isinstance(weak, WeakPredictor)
            rounds = r2(weak, *start, estimator.loss, self._seed)
        else:
            rounds = samme(weak, *start)
        weights, self._errors = [], []
        for weight, error in islice(rounds, estimator.n_estimators):
            progress.step()
            weights.append(weight)
            self._errors.append(error)
            newest = slice(len(weights) - 1, len(weights))
            if self._jury and self._jury.stops(
                resources, Committee(weak.members(newest), np.array([weight]), labels)
            ):
                break
        self.chain = Committee(weak.members(slice(len(weights))), np.array(weights), labels)

    def install(self, n_stages: int, estimator: Any) -> None:
        estimator._chain = chain = self.chain.first(n_stages)
        unused = 0, estimator.n_estimators - n_stages
        estimator.estimator_weights_ = np.pad(chain.weights, unused)
        estimator.estimator_errors_ = np.pad(self._errors[:n_stages], unused, constant_values=1)
        estimator.validation_score_ = np.array(self._jury.scores[:n_stages] if self._jury else [])
        if chain.n_classes:
            estimator.n_classes_ = chain.n_classes


class _Jury:
    """Held-out rows. Accuracy moves in steps, so a fall in the exponential loss is progress too."""

    def __init__(
        self, fold: Fold, is_held_out: HostArray, weights: HostArray, estimator: Any
    ) -> None:
        self._X = fold.resources.device.take_rows(fold.data.X, fold.rows[is_held_out])
        self._y, self._weights = fold.targets[is_held_out], weights[is_held_out]
        self._patience = Patience(int(estimator.n_iter_no_change), float(estimator.tol))
        self._votes, self._log_losses = (
            np.zeros((len(self._y), fold.n_classes)),
            np.log(self._weights),
        )
        self._predictions: list[HostArray] = []
        self._member_weights: list[float] = []
        self._smooth_scores: list[float] = []
        self.scores: list[float] = []

    def stops(self, resources: Resources, newest: Committee) -> bool:
        cast, predicted, _ = map(resources.device.to_host, newest.ballots(resources, self._X))
        predicted, weight, y = predicted[cast[0]], float(newest.weights[0]), self._y
        if newest.n_classes:
            self._votes[np.arange(len(y)), predicted] += weight
            self._log_losses += weight * ((predicted != y) - 1 + 1 / newest.n_classes)
            self.scores.append(
                float(np.average(self._votes.argmax(axis=1) == y, weights=self._weights))
            )
            self._smooth_scores.append(-float(logsumexp(self._log_losses)))
        else:
            self._predictions.append(predicted)
            self._member_weights.append(weight)
            values, weights = np.column_stack(self._predictions), np.array(self._member_weights)
            (median,) = weighted_medians(CPU.xp, values, weights, [len(weights)])
            self.scores.append(r2_score(y, median, sample_weight=self._weights))
        return not any(
            self._patience.rounds_left(s) for s in (self.scores, self._smooth_scores) if s
        )


class AdaBoostFamily(ChainFamily):
    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        n_runs, shared = super().sharing(candidates)
        return n_runs, ["the bins of each training set"] * candidates[0]._grows_trees() + shared

    def _start(self, fold: Fold, candidate: Any, seed: int) -> Run:
        return AdaBoostRun(fold, candidate, seed)

    def _finish(self, runs: list[AdaBoostRun]) -> None:
        def finish(run: AdaBoostRun, resources: Resources) -> None:
            try:
                if run.training:
                    run.finish(resources)
                else:
                    with withheld_convergence() as withheld:
                        run.finish(resources)
                    run.converged = not withheld
            except Exception as error:
                run.error = error

        if runs[0].training:
            share_threads(self.resources, finish, runs)
        else:  # another library's estimator may not be safe on threads
            for run in runs:
                finish(run, self.resources)
