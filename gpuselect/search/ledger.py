"""Scores, times and failures, collected in any order."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from gpuselect.backend.errors import DeviceError, NotSupportedError
from gpuselect.backend.types import HostArray


class Ledger:
    """Columns such as "fit_time" and "test_score", with a value for each candidate and split."""

    def __init__(self, n_candidates: int, error_score: Any) -> None:
        self.n_candidates, self.error_score = n_candidates, error_score
        self.n_splits = 0
        self.estimators: dict[tuple[int, int], Any] = {}
        """By split and candidate."""
        self.unconverged: set[int] = set()
        self.fit_errors: Counter[str] = Counter()
        self.score_errors: Counter[str] = Counter()
        self._columns: dict[str, dict[int, HostArray]] = {"fit_time": {}, "score_time": {}}
        self._tables: dict[str, HostArray] = {}

    def record(self, column: str, split: int, candidates: int | HostArray, values: Any) -> None:
        self.n_splits = max(self.n_splits, split + 1)
        by_split = self._columns.setdefault(column, {})
        if split not in by_split:
            by_split[split] = self._blank(column)
        by_split[split][candidates] = values

    def record_table(self, column: str, table: HostArray) -> None:
        """A whole column at once: (candidates, splits)."""
        self.n_splits, self._tables[column] = table.shape[1], table

    def record_fit_error(self, split: int, n_candidates: int, error: str) -> None:
        self.n_splits = max(self.n_splits, split + 1)
        self.fit_errors[error] += n_candidates

    def column(self, name: str) -> HostArray:
        """(candidates, splits). What was never recorded failed, and has the `error_score`."""
        if name in self._tables:
            return self._tables[name]
        by_split, blank = self._columns.get(name, {}), self._blank(name)
        return np.stack([by_split.get(split, blank) for split in range(self.n_splits)], axis=1)

    def scored_names(self) -> list[str]:
        return [name.removeprefix("test_") for name in self._columns if name.startswith("test_")]

    def _blank(self, column: str) -> HostArray:
        is_score = column.startswith(("test_", "train_")) and self.error_score != "raise"
        return np.full(self.n_candidates, self.error_score if is_score else 0.0, np.float64)

    def report_errors(self) -> None:
        n_failed, n_fits = self.fit_errors.total(), self.n_candidates * self.n_splits
        if n_failed == n_fits:
            raise ValueError(f"All the {n_fits} fits failed.\n{summarise(self.fit_errors)}")
        outcome = (
            f'Their scores are set to {self.error_score}; error_score="raise" stops at the first.'
        )
        if n_failed:
            message = f"{n_failed} fits failed out of a total of {n_fits}. {outcome}"
            warnings.warn(
                f"{message}\n{summarise(self.fit_errors)}", FitFailedWarning, stacklevel=4
            )
        if self.score_errors:
            message = f"Scoring failed for some fits. {outcome}"
            warnings.warn(f"{message}\n{summarise(self.score_errors)}", stacklevel=4)


def tolerate(error: Exception, error_score: Any) -> str:
    """The text of an error that `error_score` covers. Any other is raised."""
    if error_score == "raise" or isinstance(error, NotSupportedError | DeviceError | MemoryError):
        raise error
    return f"{type(error).__name__}: {error}"


def summarise(errors: Counter[str]) -> str:
    return "\n".join(f"{count} x {error}" for error, count in errors.most_common(10))
