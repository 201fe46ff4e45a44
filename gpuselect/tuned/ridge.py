"""Ridge regression, with its penalty chosen by leave-one-out or by cross-validation."""

from collections.abc import Mapping
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.metrics import check_scoring

from gpuselect.backend import parameters as p
from gpuselect.backend.placement import device_of
from gpuselect.backend.types import HostArray
from gpuselect.batches import Dataset, LeftOut
from gpuselect.learner import fit_all_rows
from gpuselect.linear.estimator import LinearRegressor
from gpuselect.linear.ridge.estimators import Ridge
from gpuselect.metrics.echo import Echo
from gpuselect.resampling.copies import CopiesTogether
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.search.left_out import each_left_out
from gpuselect.tuned.shell import SCORES, SCORING, Tuned, as_grid, best_of, grids


class RidgeCV(MultiOutputMixin, LinearRegressor, Tuned):
    """`Ridge`, with `alpha` chosen by exact leave-one-out, or by `cv` if it is given.

    It has the parameters and attributes of scikit-learn's `RidgeCV`, and this. `gcv_mode` is
    accepted and has no effect.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _learner = Ridge
    _domains: ClassVar[Mapping[str, p.Domain]] = {
        "alphas": grids(0),
        "scoring": SCORING,
        "gcv_mode": p.NONE | p.options("auto", "svd", "eigen"),
        "store_cv_results": p.BOOLEAN,
        "alpha_per_target": p.BOOLEAN,
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        device: str = "auto",
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, and refit on all the data."""
        data = self._read(X, y, sample_weight)
        if isinstance(self.cv, CopiesTogether) and self.cv.cv is None:
            return self._fit_merged(data, self.cv)
        for name in ("store_cv_results", "alpha_per_target"):
            if self.cv is not None and getattr(self, name):
                raise ValueError(f"{name}=True needs leave-one-out, which is cv=None.")
        alphas = as_grid(self.alphas)
        kept: dict[str, Any] = {}
        settings = [{"alpha": alpha} for alpha in alphas.tolist()]
        with self._searching(X, data, groups, settings, self.scoring) as evaluation:
            if self.cv is None:
                scores, kept = self._leave_one_out(evaluation)
            else:
                evaluation.run()
                scores = evaluation.ledger.column(SCORES).mean(axis=1, keepdims=True)
            best = np.array([best_of(of_target) for of_target in scores.T])
            alpha, score = alphas[best], scores[best, np.arange(len(best))]
            if len(best) == 1:
                alpha, score = alpha.item(), score.item()
            winner = Ridge(alpha, fit_intercept=self.fit_intercept)
            if not fit_all_rows(evaluation.family, winner):
                evaluation.ledger.unconverged.update(best.tolist())
        del winner.n_iter_, winner.solver_
        self._adopt(winner, alpha_=alpha, best_score_=score, **kept)
        return self

    def _fit_merged(self, data: Dataset, copies: CopiesTogether) -> Self:
        """One row takes the weight of all its copies, so that they are left out together."""
        rows, device = copies.first_copies, device_of(data.X)
        with device.activate():
            X, weights = (
                device.take_rows(data.X, rows),
                np.bincount(copies.distinct_of_row, data.weights),
            )
        merged = copy(self).set_params(cv=None).fit(X, data.y[rows], weights)
        names = {} if data.feature_names is None else {"feature_names_in_": data.feature_names}
        self._adopt(merged, **names)
        return self

    def _leave_one_out(self, evaluation: BatchedEvaluation) -> tuple[HostArray, dict[str, Any]]:
        """Scores of all the rows together, as (alphas, targets or 1), and any `cv_results_`."""
        data = evaluation.family.data
        if not evaluation.family.leaves_one_out(evaluation.learners):
            raise ValueError(
                "Leave-one-out needs two rows with weight, and there is only 1 sample."
            )
        y = data.y.reshape(len(data.y), -1)
        errors, predictions = _left_out(
            evaluation, self.store_cv_results or self.scoring is not None
        )
        if self.scoring is None:
            scores = -(errors if self.alpha_per_target else errors.mean(axis=1, keepdims=True))
        else:
            scorer = check_scoring(scoring=self.scoring)
            params = {} if data.weights is None else {"sample_weight": data.weights}
            parts = range(y.shape[1]) if self.alpha_per_target or y.shape[1] == 1 else [slice(None)]
            scores = np.array(
                [[scorer(Echo(), z[:, t], y[:, t], **params) for t in parts] for z in predictions]
            )
        if not self.store_cv_results:
            return scores, {}
        if self.scoring is None:
            predictions = (predictions - y) ** 2 * (
                1 if data.weights is None else data.weights[:, None]
            )
        return scores, {"cv_results_": np.moveaxis(predictions, 0, 2).reshape(*data.y.shape, -1)}


def _left_out(evaluation: BatchedEvaluation, keeps_rows: bool) -> tuple[HostArray, HostArray]:
    """Mean weighted squared errors, (alphas, targets), and predictions, (alphas, rows, targets)."""
    family, n_alphas = evaluation.family, len(evaluation.learners)
    device, y = family.resources.device, family.data.y.reshape(len(family.data.y), -1)
    weights = np.ones(len(y)) if family.data.weights is None else family.data.weights
    predictions, sums = np.empty((n_alphas, len(y) * keeps_rows, y.shape[1])), []

    def use(part: LeftOut) -> None:
        errors = device.xp.matrix_transpose(part.outputs) - device.put(y[part.rows].T)
        errors *= errors
        total = device.to_host(errors @ device.put(weights[part.rows] * part.is_sound))
        index, repeats = np.concatenate(part.members), list(map(len, part.members))
        sums.append((part.rows.start, index, np.repeat(total, repeats, axis=0)))
        if keeps_rows:
            predictions[index, part.rows] = np.repeat(device.to_host(part.outputs), repeats, axis=0)

    each_left_out(family, evaluation.learners, use)
    errors = np.zeros((n_alphas, y.shape[1]))
    for _, index, total in sorted(sums, key=lambda entry: entry[0]):  # threads finish in any order
        errors[index] += total
    return errors / len(y), predictions
