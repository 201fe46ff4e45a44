"""Logistic regression."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from numbers import Real
from typing import Any, ClassVar

from gpuselect.backend import parameters as p
from gpuselect.backend.sparse import count_values
from gpuselect.backend.types import Array
from gpuselect.learner import Learner
from gpuselect.linear.batch import Solution
from gpuselect.linear.estimator import SoftmaxClassifier
from gpuselect.linear.lanes import Penalty
from gpuselect.linear.logistic.family import LogisticFamily
from gpuselect.linear.spread.logistic import SpreadLogisticFamily

UNSET = "deprecated"
"""scikit-learn's default for a parameter that another one replaces."""

_NEWTON_SOLVERS = "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"
_SOLVERS = "auto", "lbfgs", "liblinear", *_NEWTON_SOLVERS, "sag", "saga"
_L1_RATIOS = {"l1": 1.0, "l2": 0.0, None: 0.0}
_SECONDS_PER_VALUE = 2e-9


class LogisticRegression(SoftmaxClassifier, Learner):
    """Binary or multinomial logistic regression with L1 and L2 penalties, by Newton's method.

    It has the parameters of scikit-learn 1.10's `LogisticRegression`, 1.9's `penalty` and `n_jobs`,
    and one more. Give the penalty as `C` or as `alpha`, which is 1 / `C`. `solver`, `dual`,
    `intercept_scaling`, `random_state` and `verbose` are accepted and have no effect.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _family = LogisticFamily
    _spread_family = SpreadLogisticFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {"warm_start": bool}
    _domains: ClassVar[Mapping[str, p.Domain]] = {
        "alpha": p.reals(0),
        "C": p.Domain(lambda C: isinstance(C, Real) and float(C) > 0, "a number above 0")
        | p.options(UNSET),
        "l1_ratio": p.reals(0, 1) | p.NONE,
        "penalty": p.options("l1", "l2", "elasticnet", UNSET) | p.NONE,
        "tol": p.reals(0),
        "fit_intercept": p.BOOLEAN,
        "class_weight": p.CLASS_WEIGHTS,
        "random_state": p.RANDOM_STATE,
        "solver": p.options(*_SOLVERS),
        "max_iter": p.integers(1),
        "verbose": p.VERBOSE,
        "n_jobs": p.N_JOBS,
        "device": p.DEVICE,
    }

    def __init__(
        self,
        penalty: str | None = UNSET,
        *,
        alpha: float = 1.0,
        C: Any = UNSET,
        l1_ratio: float | None = 0.0,
        dual: Any = UNSET,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: Any = UNSET,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.device = device

    def _check_combination(self) -> None:
        if self.C != UNSET and self.alpha != 1:
            raise ValueError(f"Give C or alpha, not both; got C={self.C} and alpha={self.alpha}.")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError('penalty="elasticnet" needs an l1_ratio.')
        if self._penalty().strength == inf:
            raise ValueError(f"C={self.C} is too small: its inverse overflows.")

    def _penalty(self) -> Penalty:
        strength = float(self.alpha) if self.C == UNSET else 1 / float(self.C)
        l1_ratio = _L1_RATIOS.get(self.penalty, float(self.l1_ratio or 0))
        strength *= self.penalty is not None
        return Penalty(l1_ratio, float(self.tol), int(self.max_iter), strength)

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        penalty = self._penalty()
        return 0, 0, -penalty.strength, -penalty.l1_ratio

    def _set_solution(self, solution: Solution, y_ndim: int) -> None:
        assert solution.progress is not None
        self.coef_, self.intercept_ = solution.coef, solution.intercept
        self.n_iter_, self.solver_ = solution.progress["n_iter"].copy(), "newton"

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        return n_splits * (4 + len(candidates)) * count_values(X) * _SECONDS_PER_VALUE
