"""Threads for CPU work. Kernels and NumPy release the GIL, so plain threads share the cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

_count_cores: Callable[[], int] = cache(joblib.cpu_count)
_libraries: Callable[[], Any] = cache(ThreadpoolController)
_limiting_blas = threading.Lock()


def count_threads(n_jobs: int | None) -> int:
    """joblib's meaning of `n_jobs`, except that None is this process's share of the cores."""
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(_count_cores() + 1 + int(n_jobs), 1)
    backend, _ = joblib.parallel.get_active_backend()
    if backend.nesting_level and threading.current_thread() is not threading.main_thread():
        return 1
    # joblib tells each worker process its share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(_count_cores(), max(int(share), 1)) if share.isdigit() else _count_cores()


def map_on_threads[T, R](function: Callable[[T], R], items: Sequence[T], n_threads: int) -> list[R]:
    if n_threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    # A pool for each call: one that outlived it would be dead in a forked child.
    with ThreadPoolExecutor(min(n_threads, len(items))) as pool:
        return list(pool.map(function, items))


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS has one thread count for the process, so one caller at a time lowers and restores it."""
    with ExitStack() as stack:
        if _limiting_blas.acquire(blocking=False):
            stack.callback(_limiting_blas.release)
            stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        yield
