"""AdaBoost in a search."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from gpuselect.backend import progress
from gpuselect.backend.convergence import withheld_convergence
from gpuselect.backend.partitions import each, keep
from gpuselect.backend.partitions.columns import extremes
from gpuselect.backend.resources import Resources
from gpuselect.ensemble.adaboost.committees import Committee
from gpuselect.ensemble.adaboost.jury import Jury
from gpuselect.ensemble.adaboost.rounds import r2, samme, weight_scale
from gpuselect.ensemble.adaboost.weak import (
    Weak,
    WeakEstimators,
    WeakStumps,
    WeakTrees,
    suits_stumps,
)
from gpuselect.ensemble.family import ChainFamily, Run, share_threads
from gpuselect.ensemble.stopping import draw_validation, without
from gpuselect.trees.fold import Fold
from gpuselect.trees.growing import require_room
from gpuselect.trees.settings import Growth, growth_of
from gpuselect.trees.stepwise.stumps import stump_bins
from gpuselect.trees.training import Training


class AdaBoostRun(Run):
    chain: Committee

    def __init__(self, fold: Fold, estimator: Any, seed: int) -> None:
        self.fold, self._estimator, self._seed = fold, estimator, seed
        weights = fold.weighted(getattr(estimator, "class_weight", None), True)
        weights = fold.ones() if weights is None else keep(np.divide, weights, extremes(weights)[1])
        self._jury, self._errors = None, [1.0]
        if estimator.early_stopping:
            is_held_out = draw_validation(fold, weights, estimator.validation_fraction, seed)
            self._jury = Jury(fold, is_held_out, weights, estimator)
            weights = keep(without, weights, is_held_out)
        self._weights, self._rows, self._member = (
            weights,
            each(np.flatnonzero, weights),
            estimator._member(),
        )
        self.n_bytes, self.training = len(fold.rows) * (12 * fold.data.X.shape[1] + 200), None
        if estimator._grows_trees():
            growth = growth_of(self._member, seed, fold.data.X.shape[1])
            # Equal weights, since R2 draws as many rows as have any.
            self.training = self._train(fold.reweighted(each(np.sign, weights)), growth)
            self._has_stumps = suits_stumps(self.training, self._member)
            self.training.binned(
                stump_bins(self.training, self._rows) if self._has_stumps else None
            )

    def _train(self, fold: Fold, growth: Growth) -> Training:
        require_room(fold.resources, len(fold.rows), fold.data.X.shape[1], 1)
        return Training(fold, growth, self._member)

    @property
    def _unit(self) -> float:
        """The weight that a tree's integer weight of 1 stands for."""
        return 1 / weight_scale(len(self.fold.rows)) if self.fold.n_classes else 1.0

    def _weak(self, resources: Resources) -> Weak:
        fold, training, rows = self.fold, self.training, self._rows
        if training is None:
            return WeakEstimators(resources, fold, rows, self._member, self._seed)
        if self._has_stumps:
            return WeakStumps(
                resources, training, rows[np.argsort(fold.y[rows], kind="stable")], self._unit
            )
        return WeakTrees(resources, training, rows, self._unit, self._member)

    def finish(self, resources: Resources) -> None:
        estimator, labels, weak = self._estimator, self.fold.labels, self._weak(resources)
        start = each(np.take, self._weights, weak.rows), float(estimator.learning_rate)
        if labels is None:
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
                Committee(weak.members(newest), np.array([weight]), labels)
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
