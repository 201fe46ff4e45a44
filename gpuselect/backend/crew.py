"""CPU threads that run one kernel together, and meet inside it without the GIL."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gpuselect.backend.instructions import count_up, read_count, yield_core
from gpuselect.backend.types import Array

_SPINS_BEFORE_YIELDING = 2000
_WORDS_IN_A_CACHE_LINE = 8


class Member(NamedTuple):
    rank: int
    size: int
    arrivals: Array


def run_crew(work: Callable[[Member], None], size: int) -> None:
    arrivals = np.zeros(_WORDS_IN_A_CACHE_LINE, np.int64)
    if size == 1:
        work(Member(0, 1, arrivals))
        return
    gate = threading.Barrier(size)

    def run(rank: int) -> None:
        gate.wait()
        work(Member(rank, size, arrivals))

    with ThreadPoolExecutor(size) as pool:
        try:
            members = [pool.submit(run, rank) for rank in range(size)]
        except BaseException:
            gate.abort()  # part of a crew would wait in the kernel for ever
            raise
        for member in members:
            member.result()


def meet(me: Member) -> None:
    """Wait for the whole crew. A long wait gives way, in case another member has no core."""
    everyone, spins = (count_up(me.arrivals) // me.size + 1) * me.size, 0
    while read_count(me.arrivals) < everyone:
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()
