"""Ridge regression and least squares."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin

from gpuselect.backend import parameters as p
from gpuselect.backend.inputs import like_input, on_host
from gpuselect.backend.placement import to_host
from gpuselect.backend.types import HostArray
from gpuselect.learner import Learner, Regressor
from gpuselect.linear.family import RidgeFamily
from gpuselect.linear.predictions import predict_rows
from gpuselect.linear.solvers import Spectrum

_DOMAINS = {
    "fit_intercept": p.BOOLEAN,
    "copy_X": p.BOOLEAN,
    "tol": p.reals(0),
    "positive": p.BOOLEAN,
    "device": p.DEVICE,
}
_SECONDS_PER_OPERATION = 2e-11


def _are_penalties(value: Any) -> bool:
    alphas = np.asarray(on_host(value))
    is_numeric = alphas.ndim <= 1 and alphas.dtype.kind in "iuf"
    return is_numeric and bool((np.isfinite(alphas) & (alphas >= 0)).all())


class LeastSquares(MultiOutputMixin, Regressor, Learner):
    _family = RidgeFamily
    _unsupported: ClassVar[Mapping[str, Callable[[Any], Any]]] = {"positive": bool}
    fit_intercept: bool

    def predict(self, X: Any) -> Any:
        """The predicted targets, in float64."""
        with self._predicting(X) as (features, resources):
            coef = np.atleast_2d(self.coef_)[None]
            intercept = np.broadcast_to(self.intercept_, coef.shape[:2])
            coef, intercept = (
                resources.device.put(a.astype(np.float64)) for a in (coef, intercept)
            )
            result = predict_rows(resources, features, None, coef, intercept)
            return like_input(result[0, :, 0] if self.coef_.ndim == 1 else result[0, ...], X)

    @abstractmethod
    def _penalties(self, n_targets: int) -> tuple[float, ...]: ...

    @abstractmethod
    def _cutoff(self) -> float:
        """The relative singular value under which a direction is dropped."""

    def _set_solution(
        self, coef: HostArray, intercept: HostArray, y_ndim: int, spectrum: Callable[[], Spectrum]
    ) -> None:
        self.coef_ = coef[0] if self._predicts_vector(y_ndim, len(coef)) else coef
        self.intercept_ = (
            (intercept[0] if y_ndim == 1 else intercept) if self.fit_intercept else 0.0
        )

    @classmethod
    def _cpu_seconds(
        cls, candidates: Sequence[Any], shape: tuple[int, int], n_splits: int
    ) -> float:
        return (max(shape) + 10 * n_splits * min(shape)) * min(shape) ** 2 * _SECONDS_PER_OPERATION


class Ridge(LeastSquares):
    """Least squares with an L2 penalty, solved directly in float64.

    It has the parameters of scikit-learn's `Ridge`, and one more. `solver`, `tol`, `max_iter`,
    `copy_X` and `random_state` are accepted and have no effect.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains = _DOMAINS | {
        "alpha": p.reals(0) | p.Domain(_are_penalties, "one such number for each target"),
        "max_iter": p.NONE | p.integers(1),
        "solver": p.options("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
        "random_state": p.RANDOM_STATE,
    }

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

    def _penalties(self, n_targets: int) -> tuple[float, ...]:
        alphas = np.asarray(on_host(self.alpha), np.float64).ravel().tolist()
        if len(alphas) not in (1, n_targets):
            raise ValueError(f"alpha has {len(alphas)} penalties, but y has {n_targets} targets.")
        return tuple(alphas * (n_targets // len(alphas)))

    def _cutoff(self) -> float:
        return 0.0

    def _predicts_vector(self, y_ndim: int, n_outputs: int) -> bool:
        return n_outputs == 1  # as scikit-learn's Ridge does, even for a column

    def _set_solution(
        self, coef: HostArray, intercept: HostArray, y_ndim: int, spectrum: Callable[[], Spectrum]
    ) -> None:
        super()._set_solution(coef, intercept, y_ndim, spectrum)
        self.n_iter_, self.solver_ = None, "direct"


class LinearRegression(LeastSquares):
    """Ordinary least squares, solved directly in float64.

    It has the parameters of scikit-learn's `LinearRegression`, and one more. `tol` is compared
    with the singular values of the columns scaled to equal length.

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

    def _set_solution(
        self, coef: HostArray, intercept: HostArray, y_ndim: int, spectrum: Callable[[], Spectrum]
    ) -> None:
        super()._set_solution(coef, intercept, y_ndim, spectrum)
        self.rank_, singular_values = spectrum()
        self.singular_ = to_host(singular_values)
