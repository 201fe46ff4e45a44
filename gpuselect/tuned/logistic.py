"""Logistic regression, with its penalty chosen by cross-validation."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import check_scoring

from gpuselect.backend import parameters as p
from gpuselect.backend.inputs import on_host, refuse_dask
from gpuselect.backend.types import HostArray
from gpuselect.linear.estimator import SoftmaxClassifier
from gpuselect.linear.logistic.estimator import UNSET, LogisticRegression
from gpuselect.search.batched import BatchedEvaluation
from gpuselect.tuned.shell import SCORES, SCORING, Tuned, as_grid, best_of, grids, sized_grids


class LogisticRegressionCV(SoftmaxClassifier, Tuned):
    """`LogisticRegression`, with its penalty chosen by cross-validation along warm-started paths.

    It has the parameters and attributes of scikit-learn 1.10's `LogisticRegressionCV`, 1.9's
    `penalty`, `plan_`, and this. Give the penalties as `Cs` or as `alphas`.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _learner = LogisticRegression
    _domains: ClassVar[Mapping[str, p.Domain]] = {
        "alphas": sized_grids(),
        "Cs": sized_grids() | p.options(UNSET),
        "l1_ratios": grids(0, 1) | p.NONE,
        "penalty": p.options("l1", "l2", "elasticnet", UNSET),
        "scoring": SCORING,
        "refit": p.BOOLEAN,
    }

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = UNSET,
        l1_ratios: Any = (0.0,),
        fit_intercept: bool = True,
        cv: Any = None,
        dual: Any = UNSET,
        penalty: str = UNSET,
        scoring: Any = "warn",
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: Any = UNSET,
        random_state: Any = None,
        use_legacy_attributes: Any = UNSET,
        device: str = "auto",
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty with the best mean score, and refit on all the data."""
        legacy = {"use_legacy_attributes": lambda value: value is True}
        p.refuse_unsupported(type(self).__name__, vars(self), legacy)
        data, (alphas, Cs), l1_ratios = (
            self._read(X, y, sample_weight),
            self._strengths(),
            self._l1_ratios(),
        )
        settings = [
            {"alpha": a, "l1_ratio": r} for a in alphas.tolist() for r in l1_ratios.tolist()
        ]
        with self._searching(X, data, groups, settings, self._scoring(), True) as evaluation:
            plan, scores = evaluation.run(), evaluation.ledger.column(SCORES).T
            best = [best_of(s) for s in ([scores.mean(axis=0)] if self.refit else scores)]
            winner = evaluation.refit(best[0]) if self.refit else _complete_model(evaluation)
        coefs, n_iter = _paths(evaluation, winner)
        if not self.refit:
            mean = np.nanmean(coefs[np.arange(len(best)), best], axis=0)
            winner.coef_, winner.intercept_ = mean[:, :-1], mean[:, -1]

        def by_path(values: HostArray) -> HostArray:
            """From (folds, candidates, ...) to (folds, l1_ratios, alphas, ...)."""
            return values.reshape(-1, len(alphas), len(l1_ratios), *values.shape[2:]).swapaxes(1, 2)

        strength, ratio = np.divmod(best, len(l1_ratios))
        self._adopt(
            winner,
            alphas_=alphas,
            alpha_=float(alphas[strength].mean()),
            Cs_=Cs,
            C_=float(Cs[strength].mean()),
            l1_ratios_=l1_ratios,
            l1_ratio_=float(l1_ratios[ratio].mean()),
            scores_=by_path(scores),
            n_iter_=by_path(n_iter),
            coefs_paths_=by_path(coefs if self.fit_intercept else coefs[..., :-1]),
            plan_=plan,
        )
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By the scorer that chose the penalty."""
        refuse_dask("LogisticRegressionCV.score", X, y)
        params = {} if sample_weight is None else {"sample_weight": on_host(sample_weight)}
        scorer = check_scoring(self, self._scoring())
        return float(scorer(self, on_host(X), on_host(y), **params))

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, "warn") else self.scoring

    def _strengths(self) -> tuple[HostArray, HostArray]:
        """The alphas, and their inverses."""
        has_Cs = not isinstance(self.Cs, str)
        if has_Cs and not (isinstance(self.alphas, Integral) and self.alphas == 10):
            raise ValueError("Give Cs or alphas, not both.")
        given = self.Cs if has_Cs else self.alphas
        if isinstance(given, Integral):
            return np.logspace(4, -4, int(given)), np.logspace(-4, 4, int(given))
        if has_Cs and not as_grid(given).all():
            raise ValueError(f"Cs must be above 0; got {given}.")
        with np.errstate(divide="ignore"):
            inverses = 1 / as_grid(given)
        return (inverses, as_grid(given)) if has_Cs else (as_grid(given), inverses)

    def _l1_ratios(self) -> HostArray:
        implied = {"l1": 1.0, "l2": 0.0}.get(self.penalty, self.l1_ratios)
        return as_grid(0.0 if implied is None else implied)


def _complete_model(evaluation: BatchedEvaluation) -> Any:
    """A fold's model that knows every class."""
    model = max(evaluation.ledger.estimators.values(), key=lambda model: len(model.classes_))
    if not np.array_equal(model.classes_, evaluation.family.data.classes):  # type: ignore[arg-type]
        raise ValueError("refit=False needs a training set that has every class.")
    return model


def _paths(evaluation: BatchedEvaluation, winner: Any) -> tuple[HostArray, HostArray]:
    """Coefficients with the intercept last, and iterations, for each fold and candidate."""
    ledger, (n_outputs, n_features) = evaluation.ledger, winner.coef_.shape
    n_iter = np.empty((ledger.n_splits, ledger.n_candidates), np.int32)
    coefs = np.full((*n_iter.shape, n_outputs, n_features + 1), np.nan)
    for place, model in ledger.estimators.items():
        n_iter[place] = model.n_iter_[0]
        if len(model.classes_) == len(winner.classes_):
            coefs[place] = np.column_stack([model.coef_, model.intercept_])
    return coefs, n_iter
