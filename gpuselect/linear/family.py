"""What the linear families have in common: screening splits, and taking several at a time."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np

from gpuselect.backend.inputs import require_some_weight
from gpuselect.backend.resources import Resources
from gpuselect.backend.sparse import count_values, is_sparse
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Dataset, Failure, Family
from gpuselect.linear.design import Design
from gpuselect.resampling.splits import Split

MOST_SPLITS = 64
_CPU_WINDOW_BYTES = 2**29
# An iterative solver takes as long for each stored value as this many operations of a product.
_OPERATIONS_PER_SPARSE_VALUE = 15_000
_NEGLIGIBLE_OPERATIONS = 2e9
_NEGLIGIBLE_VALUES = 2**18


class LinearFamily(Family):
    shares_splits = True

    def __init__(self, data: Dataset, resources: Resources, seed: int | None = None) -> None:
        super().__init__(data, resources, seed)
        self._designs: dict[bool, Design] = {}

    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        failures: list[Failure] = []

        def usable_splits() -> Iterator[Split]:
            for split in splits:
                try:
                    self.require_some_weight(split.train)
                except ValueError as error:
                    failures.append(Failure(split.number, list(range(len(candidates))), error))
                else:
                    yield split

        yield from self._fit(usable_splits(), candidates)
        yield from failures

    @abstractmethod
    def _fit(self, splits: Iterator[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        """`fit`, for splits whose training rows have some weight."""

    def design(self, has_intercept: bool) -> Design:
        if has_intercept not in self._designs:
            self._designs[has_intercept] = self._open_design(has_intercept)
        return self._designs[has_intercept]

    def _open_design(self, has_intercept: bool) -> Design:
        return Design(self.resources, self.data.X, has_intercept)

    @property
    def n_rows_here(self) -> int:
        """The length of the arrays that hold a value for each row, in this process."""
        return len(self.data.y)

    def require_some_weight(self, rows: HostArray) -> None:
        require_some_weight(self.data.weights_of(rows))

    def class_sizes(self, rows: HostArray) -> tuple[HostArray, HostArray]:
        """How many of `rows` each class has, and their weight."""
        assert self.data.classes is not None
        y, weights = self.data.y[rows], self.data.weights_of(rows)
        counts = np.bincount(y, minlength=len(self.data.classes))
        return counts, counts if weights is None else np.bincount(y, weights, len(counts))

    def windows(self, splits: Iterable[Split], split_bytes: int) -> Iterator[list[Split]]:
        """As many splits at a time as fit in memory."""
        size, splits = count_splits_that_fit(self.resources, split_bytes), iter(splits)
        return iter(lambda: list(islice(splits, self.resources.next_window(size))), [])

    def seconds_since(self, start: float) -> float:
        self.resources.device.synchronize()
        return perf_counter() - start


def row_weights(data: Dataset, rows: HostArray) -> HostArray:
    """Of every row: zero if it is not among `rows`, and more if they repeat it."""
    return np.bincount(rows, data.weights_of(rows), len(data.y)).astype(np.float64, copy=False)


def count_splits_that_fit(resources: Resources, split_bytes: int) -> int:
    room = resources.batch_bytes(_CPU_WINDOW_BYTES) * resources.n_threads
    return max(min(room // split_bytes, MOST_SPLITS), 1)


def suits_dense_solvers(X: Array) -> bool:
    """Dense X does. Sparse X does if its second moments cost less than iterating would."""
    if not is_sparse(X):
        return True
    n_rows, n_features = X.shape
    if n_rows <= n_features:
        return bool(n_rows * n_features <= _NEGLIGIBLE_VALUES)
    iterating = _OPERATIONS_PER_SPARSE_VALUE * count_values(X) + _NEGLIGIBLE_OPERATIONS
    return bool((n_rows + 10 * n_features) * n_features**2 <= iterating)
