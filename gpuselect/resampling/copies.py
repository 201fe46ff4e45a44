"""An inner splitter for rows that an outer one has repeated."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object

from gpuselect.backend.inputs import on_host
from gpuselect.backend.types import HostArray


class CopiesTogether:
    """Splits the distinct rows as `cv` would, and puts every copy of a row on that row's side.

    `origins` is equal for the rows that are copies of one. `options` are for `check_cv`.
    """

    def __init__(self, cv: Any, origins: HostArray, options: dict[str, Any]) -> None:
        self.cv, self.origins, self._options = cv, origins, options
        _, self.first_copies, self.distinct_of_row = np.unique(
            origins, return_index=True, return_inverse=True
        )

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[HostArray, HostArray]]:
        cv, arguments = self._on_distinct_rows(y, groups)
        for train, test in cv.split(*arguments):
            yield self._copies_of(train), self._copies_of(test)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        cv, arguments = self._on_distinct_rows(y, groups)
        return int(cv.get_n_splits(*arguments))

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(check_cv(self.cv))

    def _on_distinct_rows(self, y: Any, groups: Any) -> tuple[Any, tuple[Any, ...]]:
        """Splitters read only the length of X, so the rows' numbers stand in for it."""
        rows = self.first_copies
        y, groups = (None if a is None else _safe_indexing(on_host(a), rows) for a in (y, groups))
        return check_cv(self.cv, y, **self._options), (rows[:, None], y, groups)

    def _copies_of(self, distinct: HostArray) -> HostArray:
        times = np.bincount(distinct, minlength=len(self.first_copies))[self.distinct_of_row]
        return np.repeat(np.arange(len(self.origins)), times)
