"""Time and peak memory of one side of a comparison."""

import statistics
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

import psutil

_SECONDS_TIMED_ONCE = 20


class Work(NamedTuple):
    run: Callable
    score: Callable
    """Of what `run` returned."""
    scale: float = 1.0
    """How many times `run` fits into the whole job, for a peer that is too slow to run whole."""


class Side(NamedTuple):
    name: str
    prepare: Callable
    """Given a function that places an input array, returns the `Work`."""
    needs: str = "sklearn"
    target: float | None = None
    on_gpu: bool = False


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    score: float
    scale: float


def on_host(array):
    return array.get() if hasattr(array, "__cuda_array_interface__") else array


def host_memory():
    return psutil.Process().memory_info().rss


def gpu_memory():
    import cupy

    free, total = cupy.cuda.Device().mem_info
    return total - free


def wait_for_gpu():
    import cupy

    cupy.cuda.Device().synchronize()


@contextmanager
def watch_peak(read):
    """Yields a list that ends up holding the highest reading, less the first."""
    start, readings, done = read(), [], threading.Event()

    def watch():
        while not done.wait(0.005):
            readings.append(read())

    watcher, peak = threading.Thread(target=watch), []
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
        peak.append(max([read(), *readings]) - start)


def time_once(run, wait=lambda: None):
    start = time.perf_counter()
    result = run()
    wait()
    return time.perf_counter() - start, result


def measure(work, on_gpu, repeats):
    """The first run warms up and gives the peak, which includes loading compiled code."""
    wait = wait_for_gpu if on_gpu else lambda: None
    with watch_peak(gpu_memory if on_gpu else host_memory) as peak:
        first, result = time_once(work.run, wait)
    score = float(work.score(result))
    del result
    repeats = 1 if first > _SECONDS_TIMED_ONCE else repeats
    seconds = statistics.median(time_once(work.run, wait)[0] for _ in range(repeats))
    return Measurement(seconds * work.scale, peak[0], score, work.scale)
