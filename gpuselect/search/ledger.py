"""Scores, times and failures, collected in any order."""

import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from gpuselect.backend.errors import DeviceError, NotSupportedError
from gpuselect.backend.memory import require_host_memory
from gpuselect.backend.types import HostArray

_CANDIDATE_BYTES, _SPLIT_BYTES = 1000, 500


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
        self.columns: dict[str, dict[int, HostArray]] = {"fit_time": {}, "score_time": {}}
        self.done: dict[int, HostArray] = {}
        """For each split, whether each candidate has been scored or has failed."""
        self.n_done = 0
        self.notes: dict[str, dict[str, int]] = {}
        """What the plan is told, such as the "devices", each with a count."""
        self._tables: dict[str, HostArray] = {}

    def record(self, column: str, split: int, candidates: int | HostArray, values: Any) -> None:
        by_split = self.columns.setdefault(column, {})
        if split not in by_split:
            by_split[split] = self._blank(column)
        by_split[split][candidates] = values

    def record_table(self, column: str, table: HostArray) -> None:
        """A whole column at once: (candidates, splits)."""
        self.n_splits, self._tables[column] = table.shape[1], table

    def record_fit_error(self, split: int, candidates: HostArray, error: str) -> None:
        self.fit_errors[error] += len(candidates)
        self.finish(split, candidates)

    def finish(self, split: int, candidates: HostArray) -> None:
        """All that these candidates have to say of this split is recorded."""
        if split not in self.done:
            self.done[split] = np.zeros(self.n_candidates, bool)
        self.done[split][candidates] = True
        self.n_splits, self.n_done = max(self.n_splits, split + 1), self.n_done + len(candidates)

    def count_done(self, split: int) -> int:
        return int(np.count_nonzero(self.done[split])) if split in self.done else 0

    def note(self, kind: str, texts: Iterable[str], count: int = 1) -> None:
        counts = self.notes.setdefault(kind, {})
        for text in texts:
            counts[text] = counts.get(text, 0) + count

    def noted(self, kind: str) -> dict[str, int]:
        return self.notes.get(kind, {})

    def merge(self, other: "Ledger", candidates: HostArray) -> None:
        """Take in what is done in `other`. `candidates` has the index here of each of its own."""
        for split, done in other.done.items():
            for column, by_split in other.columns.items():
                if split in by_split:
                    self.record(column, split, candidates[done], by_split[split][done])
            self.finish(split, candidates[done])
        for (split, index), estimator in other.estimators.items():
            self.estimators[split, candidates[index]] = estimator
        self.unconverged.update(candidates[list(other.unconverged)].tolist())
        self.fit_errors += other.fit_errors
        self.score_errors += other.score_errors
        for kind, counts in other.notes.items():
            for text, count in counts.items():
                self.note(kind, [text], count)

    def column(self, name: str) -> HostArray:
        """(candidates, splits). What was never recorded failed, and has the `error_score`."""
        if name in self._tables:
            return self._tables[name]
        by_split, blank = self.columns.get(name, {}), self._blank(name)
        return np.stack([by_split.get(split, blank) for split in range(self.n_splits)], axis=1)

    def scored_names(self) -> list[str]:
        return [name.removeprefix("test_") for name in self.columns if name.startswith("test_")]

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


def require_room(n_candidates: int, n_splits: int = 1) -> None:
    """Refuse a search whose settings and scores alone would not fit."""
    n_bytes = n_candidates * _CANDIDATE_BYTES + n_splits * (_SPLIT_BYTES + 32 * n_candidates)
    what = f"Keeping {n_candidates:,} candidates" + f" x {n_splits:,} splits" * (n_splits > 1)
    require_host_memory(n_bytes, what, "Use fewer.")


def tolerate(error: Exception, error_score: Any) -> str:
    """The text of an error that `error_score` covers. Any other is raised."""
    if error_score == "raise" or isinstance(error, NotSupportedError | DeviceError | MemoryError):
        raise error
    return f"{type(error).__name__}: {error}"


def summarise(errors: Counter[str]) -> str:
    return "\n".join(f"{count} x {error}" for error, count in errors.most_common(10))
