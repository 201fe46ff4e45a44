"""Ridge regression, the ridge classifier and least squares."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin

from gpuselect.backend import parameters as p
from gpuselect.backend.inputs import on_host
from gpuselect.backend.placement import to_host
from gpuselect.backend.types import Array
from gpuselect.batches import Family
from gpuselect.learner import Learner
from gpuselect.linear.batch import Solution
from gpuselect.linear.estimator import LinearClassifier, LinearRegressor, seconds_of_moments
from gpuselect.linear.ridge.classification import RidgeClassifierFamily
from gpuselect.linear.ridge.family import RidgeFamily
from gpuselect.linear.spread.families import SpreadRidgeClassifierFamily, SpreadRidgeFamily

_DOMAINS = {
    "fit_intercept": p.BOOLEAN,
    "copy_X": p.BOOLEAN,
    "tol": p.reals(0),
    "positive": p.BOOLEAN,
    "device": p.DEVICE,
}
_MOST_ITERATIONS = 10_000


def _are_penalties(value: Any) -> bool:
    alphas = np.asarray(on_host(value))
    is_numeric = alphas.ndim <= 1 and alphas.dtype.kind in "iuf"
    return is_numeric and bool((np.isfinite(alphas) & (alphas >= 0)).all())


_RIDGE_DOMAINS = _DOMAINS | {
    "alpha": p.reals(0) | p.Domain(_are_penalties, "one such number for each target"),
    "max_iter": p.NONE | p.integers(1),
    "solver": p.options("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
    "random_state": p.RANDOM_STATE,
}


class LeastSquares(Learner):
    _family: ClassVar[type[Family]] = RidgeFamily
    _spread_family: ClassVar[type[Family]] = SpreadRidgeFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {"positive": bool}
    tol: float

    @abstractmethod
    def _penalties(self, n_targets: int) -> tuple[float, ...]: ...

    def _cutoff(self) -> float:
        """The relative singular value under which a direction is dropped."""
        return 0.0

    def _stopping(self) -> tuple[float, int]:
        return float(self.tol), int(getattr(self, "max_iter", None) or _MOST_ITERATIONS)

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        return seconds_of_moments(X, n_splits)


class Penalised(LeastSquares):
    alpha: Any

    def _penalties(self, n_targets: int) -> tuple[float, ...]:
        alphas = np.asarray(on_host(self.alpha), np.float64).ravel().tolist()
        if len(alphas) not in (1, n_targets):
            raise ValueError(f"alpha has {len(alphas)} penalties, but y has {n_targets} targets.")
        return tuple(alphas * (n_targets // len(alphas)))

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        return 0, 1, -float(np.mean(on_host(self.alpha)))

    def _set_progress(self, solution: Solution) -> None:
        progress = solution.progress
        self.n_iter_ = None if progress is None else progress["n_iter"].copy()
        self.solver_ = "direct" if progress is None else "sparse_cg"


class Ridge(MultiOutputMixin, LinearRegressor, Penalised):
    """Least squares with an L2 penalty, in float64.

    It has the parameters of scikit-learn's `Ridge`, and one more. It is solved directly, except on
    large sparse data, where `tol` and `max_iter` apply. `solver`, `copy_X` and `random_state` are
    accepted and have no effect.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _RIDGE_DOMAINS

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.device = device

    def _predicts_vector(self, y_ndim: int, n_outputs: int) -> bool:
        return n_outputs == 1  # as scikit-learn's Ridge does, even for a column

    def _set_solution(self, solution: Solution, y_ndim: int) -> None:
        self._set_line(solution, y_ndim, len(solution.coef) == 1)
        self._set_progress(solution)


class RidgeClassifier(LinearClassifier, Penalised):
    """`Ridge` on a target of 1 or -1 for each class.

    It has the parameters of scikit-learn's `RidgeClassifier`, and one more.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _family = RidgeClassifierFamily
    _spread_family = SpreadRidgeClassifierFamily
    _domains = _RIDGE_DOMAINS | {"class_weight": p.CLASS_WEIGHTS}

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        device: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.device = device

    def _set_solution(self, solution: Solution, y_ndim: int) -> None:
        self.coef_ = solution.coef[0] if len(solution.coef) == 1 else solution.coef
        self.intercept_ = solution.intercept if self.fit_intercept else 0.0
        self._set_progress(solution)


class LinearRegression(MultiOutputMixin, LinearRegressor, LeastSquares):
    """Ordinary least squares, in float64.

    It has the parameters of scikit-learn's `LinearRegression`, and one more. `tol` is compared
    with the singular values of the columns scaled to equal length. On large sparse data it stops
    the iterative solver instead.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {"n_jobs": p.N_JOBS}

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        device: str = "auto",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.device = device

    def _penalties(self, n_targets: int) -> tuple[float, ...]:
        return (0.0,) * n_targets

    def _cutoff(self) -> float:
        return float(self.tol)

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        return 0, 1, 0

    def _set_solution(self, solution: Solution, y_ndim: int) -> None:
        self._set_line(solution, y_ndim, y_ndim == 1)
        if solution.spectrum is not None:
            self.rank_, singular_values = solution.spectrum()
            self.singular_ = to_host(singular_values)
