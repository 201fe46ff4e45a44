"""CPU threads that run one kernel together, and meet inside it without the GIL."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np

from gpuselect.backend.halting import on_halt
from gpuselect.backend.instructions import count_up, read_count, yield_core
from gpuselect.backend.threads import run_on_threads, run_stoppable
from gpuselect.backend.types import Array

_SPINS_BEFORE_YIELDING = 2000
_WORDS_IN_A_CACHE_LINE = 8
_DISMISSAL, _HEARD = 1, 2  # the words of `arrivals` after the count


class Member(NamedTuple):
    rank: int
    size: int
    arrivals: Array


def run_crew(work: Callable[[Member], None], size: int, n_updates: int) -> None:
    arrivals = np.zeros(_WORDS_IN_A_CACHE_LINE, np.int64)
    if size == 1:
        run_stoppable(lambda: work(Member(0, 1, arrivals)), lambda: _dismiss(arrivals), n_updates)
        return
    # All start or none does: part of a crew would wait in the kernel for ever.
    starts: Future[bool] = Future()
    ready = count(1)

    def decide(verdict: bool) -> None:
        with suppress(InvalidStateError):
            starts.set_result(verdict)

    def run(rank: int) -> None:
        with on_halt(lambda: decide(False)), on_halt(lambda: _dismiss(arrivals)):
            if next(ready) == size:
                decide(True)
            if starts.result():
                work(Member(rank, size, arrivals))

    run_on_threads(run, range(size), size)


def _dismiss(arrivals: Array) -> None:
    arrivals[_DISMISSAL] = 1


def hear_dismissal(me: Member) -> None:
    """For one member, between two meetings, so that they all stop at the same place."""
    me.arrivals[_HEARD] = me.arrivals[_DISMISSAL]


def is_dismissed(me: Member) -> bool:
    return me.arrivals[_HEARD] != 0  # type: ignore[no-any-return]


def meet(me: Member) -> None:
    """Wait for the whole crew. A long wait gives way, in case another member has no core."""
    everyone, spins = (count_up(me.arrivals) // me.size + 1) * me.size, 0
    while read_count(me.arrivals) < everyone:
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()
