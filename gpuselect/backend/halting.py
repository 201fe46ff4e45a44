"""Stopping other threads' work. Python gives Ctrl-C to the main thread, and only between calls."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Halted(BaseException):
    """Ends the work of a thread whose results are no longer wanted. Users never see it."""


class Halt:
    """The order to stop, for the threads of one pool."""

    def __init__(self) -> None:
        self.is_given = False
        self.stops: dict[int, list[Callable[[], None]]] = {}
        """By thread."""

    def give(self) -> None:
        self.is_given = True
        for stops in list(self.stops.values()):
            for stop in list(stops):
                stop()


current_halt: ContextVar[Halt | None] = ContextVar("halt", default=None)


def check_halt() -> None:
    halt = current_halt.get()
    if halt is not None and halt.is_given:
        raise Halted


@contextmanager
def on_halt(stop: Callable[[], None]) -> Iterator[None]:
    """Around work that `stop` cuts short. What such work leaves behind is never used."""
    halt = current_halt.get()
    stops = [] if halt is None else halt.stops.setdefault(threading.get_ident(), [])
    stops.append(stop)
    try:
        check_halt()
        yield
    finally:
        stops.pop()
    check_halt()
