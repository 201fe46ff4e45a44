"""Threads for CPU work. Kernels and NumPy release the GIL, so plain threads share the cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from gpuselect.backend.halting import Halt, check_halt, current_halt, on_halt

_count_cores: Callable[[], int] = cache(joblib.cpu_count)
_UPDATES_WORTH_WATCHING = 2**24


class _Shared:
    """By the jobs of one process. A forked child has none of its parent's jobs."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.counting, self.limiting_blas, self.n_borrowed = threading.Lock(), threading.Lock(), 0


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.reset)


def count_threads(n_jobs: int | None) -> int:
    """joblib's meaning of `n_jobs`, except that None is this process's share of the cores."""
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(_count_cores() + 1 + int(n_jobs), 1)
    backend, _ = joblib.parallel.get_active_backend()
    if backend.nesting_level and threading.current_thread() is not threading.main_thread():
        return 1
    # joblib's default backend tells each worker process its share. The others do not.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit():
        return min(_count_cores(), max(int(share), 1))
    return 1 if backend.nesting_level else _count_cores()


def map_on_threads[T, R](function: Callable[[T], R], items: Sequence[T], n_threads: int) -> list[R]:
    if n_threads > 1 and len(items) > 1:
        with borrowed_threads(min(n_threads, len(items))) as n_free:
            if n_free > 1:
                return run_on_threads(function, items, n_free)
    return [_unless_halted(function, item) for item in items]


def _unless_halted[T, R](function: Callable[[T], R], item: T) -> R:
    check_halt()
    return function(item)


def run_on_threads[T, R](function: Callable[[T], R], items: Sequence[T], n_threads: int) -> list[R]:
    """An error or Ctrl-C halts the threads. None is left running when this ends."""
    halt, context = Halt(), copy_context()
    context.run(current_halt.set, halt)
    # A pool for each call: one that outlived it would be dead in a forked child.
    started: list[threading.Thread] = []  # the pool forgets one that Ctrl-C meets as it starts
    pool = ThreadPoolExecutor(
        n_threads, "gpuselect", lambda: started.append(threading.current_thread())
    )
    with on_halt(halt.give):
        try:
            return list(pool.map(lambda x: context.copy().run(_unless_halted, function, x), items))
        except BaseException:
            halt.give()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
            for thread in started:
                thread.join()


def run_stoppable[R](kernel: Callable[[], R], stop: Callable[[], None], n_updates: int) -> R:
    """Call a kernel that `stop` cuts short. A long one leaves the main thread to hear Ctrl-C."""
    if (
        n_updates > _UPDATES_WORTH_WATCHING
        and threading.current_thread() is threading.main_thread()
    ):
        return run_on_threads(lambda _: run_stoppable(kernel, stop, 0), [None], 1)[0]
    with on_halt(stop):
        return kernel()


@contextmanager
def borrowed_threads(n_wanted: int) -> Iterator[int]:
    """As many as the process's other jobs leave of the cores. One means the caller's own."""
    shared, n_own = _shared, current_halt.get() is not None  # a pool's thread is counted already
    with shared.counting:
        n_free = max(min(max(_count_cores(), n_wanted) - shared.n_borrowed + n_own, n_wanted), 1)
        n_new = n_free - n_own if n_free > 1 else 0
        shared.n_borrowed += n_new
    try:
        yield n_free
    finally:
        with shared.counting:
            shared.n_borrowed -= n_new


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS has one thread count for the process, so one caller at a time lowers and restores it."""
    lock = _shared.limiting_blas
    if not lock.acquire(blocking=False):
        yield
        return
    counts = {}
    try:
        for library in _blas_libraries():  # `limit` would cost a tenth of a small fit
            counts[library] = library.get_num_threads()
            library.set_num_threads(1)
        yield
    finally:
        for library, count in counts.items():
            library.set_num_threads(count)
        lock.release()


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
