"""One progress bar for work within work.

Work is a tree of parts. Each has its own number of steps, and is worth some steps of the part
around it, so that a solver can report its rounds without knowing what it is a piece of.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from importlib.util import find_spec
from time import monotonic
from typing import Any

from gpuselect.backend.halting import check_halt

_QUIET_SECONDS = 2.0
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class _Bar:
    """Drawn once the work has proved long, and wiped when it ends."""

    def __init__(self, label: str) -> None:
        self.lock = threading.Lock()
        self._label, self._done, self._start = label, 0.0, monotonic()
        self._drawn: Any = None

    def advance(self, share: float) -> None:
        self._done = min(self._done + share, 1.0)
        if self._drawn is not None:
            self._drawn.update(min(self._done - self._drawn.n, 1 - self._drawn.n))
        elif monotonic() - self._start >= _QUIET_SECONDS:
            self._drawn = _draw(self._label, self._done)

    def close(self) -> None:
        if self._drawn is not None:
            self._drawn.close()


class _Part:
    def __init__(self, bar: _Bar, around: "_Part | None", worth: float, n_steps: float) -> None:
        self.bar, self.n_steps, self.done = bar, max(n_steps, 1), 0.0
        self._around, self._worth = around, worth

    def advance(self, n_steps: float) -> None:
        gain = min(max(n_steps, 0), self.n_steps - self.done)
        self.done += gain
        (self._around or self.bar).advance(gain * self._worth / self.n_steps)


_current: ContextVar[_Part | None] = ContextVar("part", default=None)


@contextmanager
def showing(label: str, n_steps: float) -> Iterator[None]:
    """A bar for work of `n_steps`. Within other work, this is one step of that work's bar."""
    if _current.get() is not None or not _is_watched():
        with part(1, n_steps):
            yield
        return
    bar = _Bar(label)
    try:
        with _within(_Part(bar, None, 1, n_steps)):
            yield
    finally:
        bar.close()


def part(worth: float, n_steps: float = 1) -> AbstractContextManager[None]:
    """Work of `n_steps`, which together are `worth` steps of the work around it."""
    around = _current.get()
    return nullcontext() if around is None else _within(_Part(around.bar, around, worth, n_steps))


def step(n_steps: float = 1) -> None:
    """Count steps of the innermost part. A thread that was told to halt does so here."""
    check_halt()
    if (current := _current.get()) is not None:
        with current.bar.lock:
            current.advance(n_steps)


def reach(n_steps: float) -> None:
    """At least this many steps of the innermost part are done."""
    current = _current.get()
    step(0 if current is None else n_steps - current.done)


@contextmanager
def _within(inner: _Part) -> Iterator[None]:
    token = _current.set(inner)
    try:
        yield
    finally:
        _current.reset(token)
    with inner.bar.lock:
        inner.advance(inner.n_steps)


def _is_watched() -> bool:
    """Workers share their parent's terminal, and leave it to the parent."""
    return (
        (_is_notebook() or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty()))
        and os.environ.get("GPUSELECT_PROGRESS") != "0"
        and threading.current_thread() is threading.main_thread()
        and multiprocessing.parent_process() is None
    )


def _is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel.")


def _draw(label: str, done: float) -> Any:
    if _is_notebook() and find_spec("ipywidgets"):
        from tqdm.notebook import tqdm
    else:
        from tqdm import tqdm
    kind: Any = type("Bar", (tqdm,), {"monitor_interval": 0})  # or a thread would outlive it
    kind.set_lock(threading.RLock())
    options = {"bar_format": _FORMAT, "leave": False, "miniters": 0, "smoothing": 0}
    return kind(desc=label, total=1.0, initial=done, **options)
