"""A value for each part that many rounds change, such as boosting's raw outputs."""

from collections.abc import Callable, Sequence
from typing import Any

from gpuselect.backend.partitions.parts import Parts, keep

LONGEST_LINEAGE = 100


class Evolving:
    """Each `advance(change)` makes `value` into `step(value, change, *others)`, part by part.

    Dask remembers a task for each part and round, in case a value is lost. So now and then the
    value is derived from the start in one task, and the others can be forgotten.
    """

    def __init__(self, start: Any, step: Callable[..., Any], *others: Any) -> None:
        self.value = self._start = start
        self._step, self._others = step, others
        self._changes: list[Any] = []

    def advance(self, change: Any) -> None:
        if not isinstance(self.value, Parts):
            self.value = self._step(self.value, change, *self._others)
            return
        self._changes.append(change)
        if len(self._changes) % LONGEST_LINEAGE:
            self.value = keep(self._step, self.value, change, *self._others)
        else:
            self.value = keep(_replay, self._step, self._start, self._changes[:], *self._others)


def _replay(step: Callable[..., Any], value: Any, changes: Sequence[Any], *others: Any) -> Any:
    for change in changes:
        value = step(value, change, *others)
    return value
