"""Collecting the warnings that fits did not converge, so that one can stand for them all."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from sklearn.exceptions import ConvergenceWarning

_withheld: ContextVar[list[Any] | None] = ContextVar("withheld", default=None)


class _Hook:
    """The process has one set of filters. The first thread in changes it, the last restores it."""

    def __init__(self) -> None:
        self._lock, self._n_users, self._restoring = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._restoring.enter_context(_diverted())
            self._n_users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._restoring.close()


_hook = _Hook()


@contextmanager
def withheld_convergence() -> Iterator[list[Any]]:
    withheld: list[Any] = []
    # Within another, the caller's own filters may have come between.
    hook = _hook if _withheld.get() is None else _diverted()
    token = _withheld.set(withheld)
    try:
        with hook:
            yield withheld
    finally:
        _withheld.reset(token)


@contextmanager
def _diverted() -> Iterator[None]:
    show = warnings.showwarning

    def withhold(message: Any, category: type[Warning], *place: Any) -> None:
        if issubclass(category, ConvergenceWarning) and (withheld := _withheld.get()) is not None:
            withheld.append(message)
        else:
            show(message, category, *place)

    with warnings.catch_warnings(action="always", category=ConvergenceWarning):
        warnings.showwarning = withhold  # type: ignore[assignment]
        yield
