"""A place where arrays live and kernels run. `Device` itself is the CPU."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from gpuselect.backend.memory import free_host_memory
from gpuselect.backend.sparse import is_sparse
from gpuselect.backend.streaming import Streamed
from gpuselect.backend.types import Array, HostArray

THREADS_PER_BLOCK = 256
_load = cache(import_module)


class Device:
    name = "cpu"
    is_gpu = False
    xp: Any = np
    handle: Any = "cpu"
    """What the namespace takes as `device=`."""

    def kernels(self, package: str) -> Any:
        """The `cpu` or `cuda` module of a package. The two have the same functions."""
        return _load(f"{package}.{'cuda' if self.is_gpu else 'cpu'}")

    def put(self, array: Any, dtype: Any = None) -> Array:
        """A host array or list on this device, or an array that is here already."""
        return self.xp.asarray(array, dtype=dtype, device=self.handle)

    def put_sparse(self, matrix: Any) -> Array:
        """A SciPy CSR matrix on this device."""
        return matrix

    def to_host(self, array: Array) -> HostArray:
        return array if is_sparse(array) else np.asarray(array)

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.handle)

    def full(self, shape: int | tuple[int, ...], value: float, dtype: Any) -> Array:
        return self.xp.full(shape, value, dtype=dtype, device=self.handle)

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.handle)

    def take_rows(self, array: Array, rows: HostArray | slice) -> Array:
        if isinstance(array, Streamed):
            return self.put(array.read(rows))
        if is_sparse(array):
            return array[rows if isinstance(rows, slice) else self.put(rows)]
        if isinstance(rows, slice):
            return array[rows, ...]
        if not self.is_gpu and not array.flags.c_contiguous:
            return array[rows]  # NumPy's `take` would first copy the whole array
        return self.xp.take(array, self.put(rows), axis=0)

    def as_unsigned(self, array: Array) -> Array:
        """The same memory as uint64, which atomic additions need. The array API has no views."""
        return array.view(np.uint64)

    def triangular_factor(self, matrix: Array) -> Array:
        """R of a QR factorisation. The array API has no way to skip Q, which doubles the cost."""
        return np.linalg.qr(matrix, mode="r")

    def free_memory(self) -> int:
        return free_host_memory()

    def activate(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def synchronize(self) -> None:
        """Wait for queued work, so that a clock reading covers it."""

    def launch(self, kernel: Any, n_blocks: int, n_threads: int, *arguments: Any) -> None:
        """Run a GPU kernel. Python integers and floats are passed as 64 bits."""
        raise NotImplementedError

    def launch_each(self, kernel: Any, n_items: int, *arguments: Any) -> None:
        """Run a GPU kernel with at least one thread for each item."""
        if n_items:
            self.launch(kernel, -(-n_items // THREADS_PER_BLOCK), THREADS_PER_BLOCK, *arguments)


CPU = Device()
