"""What one job may use: a device, its threads and a memory budget."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from gpuselect.backend.device import Device
from gpuselect.backend.memory import TooLarge, memory_cap, require_memory
from gpuselect.backend.sparse import dense, is_sparse
from gpuselect.backend.threads import count_threads, map_on_threads, serial_blas
from gpuselect.backend.types import Array

_BYTES_WORTH_A_THREAD = 2**19
_MOST_HALVINGS = 16
_SECONDS_OF_A_QUICK_WINDOW = 2.0


class Pace:
    """Fits that advance together finish together, so a kill loses them all."""

    is_saved = False
    """Whether a checkpoint keeps their scores. Then windows start small, and grow while quick."""
    size, began = 0, 0.0


@dataclass(frozen=True)
class Resources:
    device: Device
    n_threads: int
    memory: int
    """The bytes that were free on the device when the job began."""
    n_halvings: int = 0
    """Of its batches, each after memory ran out."""
    pace: Pace = field(default_factory=Pace, compare=False)

    @property
    def xp(self) -> Any:
        return self.device.xp

    @property
    def budget(self) -> int:
        """Bytes for one batch. Models, their scratch space and their scores each take a budget."""
        return self.memory // 4 >> self.n_halvings

    def require(self, size: float, what: str, advice: str) -> None:
        """Refuse a step that cannot be cut smaller and does not fit."""
        require_memory(size, what, advice, self.memory, self.device.name)

    def densify(self, X: Array) -> Array:
        if is_sparse(X):
            advice = "Linear models need no such copy."
            self.require(8 * X.shape[0] * X.shape[1], "A dense copy of sparse X", advice)
        return dense(X)

    def batch_bytes(self, on_cpu: int) -> int:
        """The size of one thread's batch. A CPU gains nothing from more than `on_cpu` bytes."""
        on_cpu >>= self.n_halvings
        return self.budget if self.device.is_gpu else min(self.budget // self.n_threads, on_cpu)

    def chunks(self, n_items: int, item_bytes: int, on_cpu: int) -> list[slice]:
        """`n_items` cut into even batches, the same number for each thread."""
        most = max(self.batch_bytes(on_cpu) // max(item_bytes, 1), 1)
        busy_threads = self.threads_for(n_items * item_bytes)
        count = -(-n_items // most)
        count = min(count + -count % busy_threads, n_items)
        return [slice(n_items * i // count, n_items * (i + 1) // count) for i in range(count)]

    def next_window(self, most: int) -> int:
        """How many fits to advance together now."""
        pace = self.pace
        if not pace.is_saved:
            return most
        was_quick = perf_counter() - pace.began < _SECONDS_OF_A_QUICK_WINDOW
        pace.size = min(max(pace.size * (1 + was_quick), self.n_threads), most)
        pace.began = perf_counter()
        return pace.size

    def threads_for(self, n_bytes: int) -> int:
        """No more than work on `n_bytes` repays."""
        return max(min(self.n_threads, n_bytes // _BYTES_WORTH_A_THREAD), 1)

    def scaled_to(self, n_bytes: int) -> "Resources":
        """These resources, with the `threads_for` work on `n_bytes`."""
        n_threads = self.threads_for(n_bytes)
        return Resources(self.device, n_threads, self.memory, self.n_halvings, self.pace)

    def map[T, R](self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return map_on_threads(function, items, self.n_threads)

    def map_blas[T, R](self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`map` for linear algebra: where there are several items, each gets one BLAS thread."""
        if len(items) < 2:
            return self.map(function, items)
        with self.own_threads():
            return self.map(function, items)

    def own_threads(self) -> AbstractContextManager[None]:
        """Keep BLAS to one thread. After each call its others would spin, on the cores in use."""
        return nullcontext() if self.device.is_gpu else serial_blas()


def count_halving(n_halvings: int, error: MemoryError) -> int:
    """One more, or else `error` is raised because smaller batches cannot help."""
    if isinstance(error, TooLarge) or n_halvings == _MOST_HALVINGS:
        raise error
    return n_halvings + 1


@contextmanager
def open_resources(device: Device, n_jobs: int | None) -> Iterator[Resources]:
    free, cap = device.free_memory(), memory_cap()
    n_threads = 1 if device.is_gpu else count_threads(n_jobs)
    with device.activate():
        yield Resources(device, n_threads, free if cap is None else min(free, cap))
