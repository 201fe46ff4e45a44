"""What forests and bagged models have in common: members to read, and out-of-bag scores."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from gpuselect.backend import parameters as p
from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.types import HostArray
from gpuselect.trees.base import Averaging
from gpuselect.trees.model import TreeModel

SAMPLING_DOMAINS = {
    "n_estimators": p.integers(1),
    "bootstrap": p.BOOLEAN,
    "oob_score": p.BOOLEAN | p.CALLABLE,
    "warm_start": p.BOOLEAN,
    "n_jobs": p.N_JOBS,
    "verbose": p.VERBOSE,
    "max_samples": p.NONE | p.integers(1) | p.fractions("(0, inf)", lambda x: 0 < x < np.inf),
}


class Ensemble(TreeModel):
    @property
    def estimators_(self) -> list[Any]:
        """The fitted members, to read: changing one does not change the ensemble's trees."""
        check_is_fitted(self)
        if "_members_" not in vars(self):  # a fit drops it, as it does every fitted attribute
            self._members_ = self._make_members()
        return self._members_

    @abstractmethod
    def _make_members(self) -> list[Any]: ...

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_members_"}


class Sampling(Ensemble, Averaging):
    """Each member trains on its own sample of the rows."""

    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Callable[..., float]

    def _check_combination(self) -> None:
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score needs bootstrap=True: otherwise no row is out of bag.")

    def _has_out_of_bag(self) -> bool:
        return bool(self.bootstrap or self.max_samples)

    def _set_out_of_bag(self, response: HostArray, y: HostArray) -> None:
        was_out = ~np.isnan(response[:, 0])
        if not is_classifier(self):
            metric, predicted = r2_score, response[:, 0] if response.shape[1] == 1 else response
            self.oob_prediction_ = predicted
        elif isinstance(self.classes_, list):
            raise NotSupportedError("oob_score is not supported for several outputs of classes.")
        else:
            metric, predicted = accuracy_score, response.argmax(axis=1)
            self.oob_decision_function_ = response
        self._warn_of_rows_never_out(int(was_out.sum()), len(was_out))
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = metric(y[was_out], predicted[was_out]) if was_out.any() else np.nan

    def _warn_of_rows_never_out(self, n_out: int, n_rows: int) -> None:
        if n_out < n_rows:
            warnings.warn(
                f"{n_rows - n_out} of {n_rows} rows are in every tree's sample. "
                "Their out-of-bag predictions are NaN, and oob_score_ leaves them out. "
                "Use more trees.",
                stacklevel=3,
            )
