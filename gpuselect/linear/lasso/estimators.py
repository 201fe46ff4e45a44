"""The lasso and the elastic net."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin

from gpuselect.backend import parameters as p
from gpuselect.backend.types import Array
from gpuselect.learner import Learner
from gpuselect.linear.batch import Solution
from gpuselect.linear.estimator import LinearRegressor, seconds_of_moments
from gpuselect.linear.lanes import Penalty
from gpuselect.linear.lasso.family import LassoFamily
from gpuselect.linear.spread.families import SpreadLassoFamily


class ElasticNet(MultiOutputMixin, LinearRegressor, Learner):
    """Least squares with L1 and L2 penalties, by coordinate descent in float64.

    It has the parameters of scikit-learn's `ElasticNet`, and one more. `precompute`, `copy_X`,
    `selection` and `random_state` are accepted and have no effect.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _family = LassoFamily
    _spread_family = SpreadLassoFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {"warm_start": bool}
    _domains: ClassVar[Mapping[str, p.Domain]] = {
        "alpha": p.reals(0),
        "l1_ratio": p.reals(0, 1),
        "fit_intercept": p.BOOLEAN,
        "precompute": p.BOOLEAN | p.options("auto") | p.instances(np.ndarray, "an array"),
        "max_iter": p.integers(1),
        "copy_X": p.BOOLEAN,
        "tol": p.reals(0),
        "positive": p.BOOLEAN,
        "random_state": p.RANDOM_STATE,
        "selection": p.options("cyclic", "random"),
        "device": p.DEVICE,
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        device: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.device = device

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        return sparse.csr_matrix(self.coef_)

    def _penalty(self) -> Penalty:
        return Penalty(float(self.l1_ratio), float(self.tol), int(self.max_iter), float(self.alpha))

    def _complexity(self, n_rows: int) -> tuple[float, ...]:
        return 0, 0, -self.alpha * self.l1_ratio, -self.alpha

    def _predicts_vector(self, y_ndim: int, n_outputs: int) -> bool:
        return n_outputs == 1

    def _set_solution(self, solution: Solution, y_ndim: int) -> None:
        assert solution.progress is not None
        self._set_line(solution, y_ndim, len(solution.coef) == 1)
        progress = solution.progress[0] if len(solution.coef) == 1 else solution.progress
        self.dual_gap_, self.n_iter_ = progress["gap"], progress["n_iter"].tolist()

    @classmethod
    def _cpu_seconds(cls, candidates: Sequence[Any], X: Array, n_splits: int) -> float:
        return seconds_of_moments(X, n_splits)


class Lasso(ElasticNet):
    """Least squares with an L1 penalty, by coordinate descent in float64.

    It has the parameters of scikit-learn's `Lasso`, and one more. `precompute`, `copy_X`,
    `selection` and `random_state` are accepted and have no effect.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        device: str = "auto",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            device=device,
        )
