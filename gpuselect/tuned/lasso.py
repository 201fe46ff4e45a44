"""The lasso and the elastic net, with penalties chosen by cross-validation."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from gpuselect.backend import parameters as p
from gpuselect.backend.placement import device_of
from gpuselect.backend.resources import open_resources
from gpuselect.backend.types import HostArray
from gpuselect.batches import Dataset
from gpuselect.linear.design import Design
from gpuselect.linear.estimator import LinearRegressor
from gpuselect.linear.lasso.estimators import ElasticNet
from gpuselect.tuned.shell import SCORES, Tuned, as_grid, best_of, grids, sized_grids

_RESOLUTION = float(np.finfo(np.float64).resolution)


class _TunedPath(LinearRegressor, Tuned):
    _learner = ElasticNet
    _domains: ClassVar[Mapping[str, p.Domain]] = {
        "eps": p.POSITIVE,
        "alphas": sized_grids(),
        "verbose": p.VERBOSE,
        "n_jobs": p.N_JOBS,
    }
    eps: float
    alphas: Any
    positive: bool
    n_jobs: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty with the least mean squared error, and refit on all the data."""
        data, l1_ratios = self._read(X, y, sample_weight), as_grid(getattr(self, "l1_ratio", 1))
        alphas = self._grid(data, l1_ratios)
        settings = [
            {"alpha": alpha, "l1_ratio": l1_ratio}
            for l1_ratio, path in zip(l1_ratios.tolist(), alphas.tolist(), strict=True)
            for alpha in path
        ]
        with self._searching(X, data, groups, settings, "neg_mean_squared_error") as evaluation:
            plan, errors = evaluation.run(), -evaluation.ledger.column(SCORES)
            winner = evaluation.refit(best_of(-errors.mean(axis=1)))
        has_grid_for_each = isinstance(self.alphas, Integral) and len(l1_ratios) > 1
        self._adopt(
            winner,
            alpha_=winner.alpha,
            alphas_=alphas if has_grid_for_each else alphas[0],
            mse_path_=np.squeeze(errors.reshape(*alphas.shape, -1)),
            plan_=plan,
            **({"l1_ratio_": winner.l1_ratio} if hasattr(self, "l1_ratio") else {}),
        )
        return self

    def _grid(self, data: Dataset, l1_ratios: HostArray) -> HostArray:
        """(l1_ratios, alphas). An automatic one starts where the first coefficient leaves zero."""
        if not isinstance(self.alphas, Integral):
            return np.tile(np.sort(as_grid(self.alphas))[::-1], (len(l1_ratios), 1))
        if not l1_ratios.all():
            raise ValueError("There is no automatic grid for l1_ratio=0. Pass a list as alphas.")
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        weights = weights / weights.sum()
        residuals = weights * (data.y - bool(self.fit_intercept) * (weights @ data.y))
        with open_resources(device_of(data.X), self.n_jobs) as resources:
            device, design = resources.device, Design(resources, data.X, bool(self.fit_intercept))
            pull = device.to_host(design.transposed_times(device.put(residuals[None])))
        largest = (pull if self.positive else np.abs(pull)).max() / l1_ratios
        if not largest.max() > 0:
            return np.full((len(l1_ratios), int(self.alphas)), _RESOLUTION)
        return np.outer(largest, np.geomspace(1, self.eps, int(self.alphas)))


class LassoCV(_TunedPath):
    """`Lasso`, with `alpha` chosen by cross-validation along a warm-started path.

    It has the parameters and attributes of scikit-learn's `LassoCV`, `plan_`, and this.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        device: str = "auto",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.device = device


class ElasticNetCV(_TunedPath):
    """`ElasticNet`, with `alpha` and `l1_ratio` chosen by cross-validation.

    It has the parameters and attributes of scikit-learn's `ElasticNetCV`, `plan_`, and this.

    Parameters
    ----------
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
        Where to fit.
    """

    _domains: ClassVar[Mapping[str, p.Domain]] = {**_TunedPath._domains, "l1_ratio": grids(0, 1)}

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        device: str = "auto",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.device = device
