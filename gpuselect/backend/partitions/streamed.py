"""Parts as chunks of a local array, of which only a few are in memory at once."""

import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, batched
from typing import Any
from weakref import WeakSet

from array_api_compat import array_namespace

from gpuselect.backend.device import CPU
from gpuselect.backend.memory import memory_cap
from gpuselect.backend.partitions.parts import Parts, add
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array

_CPU_CHUNK_BYTES = 2**26
_ALIGNMENT = 64
_stores: "WeakSet[_Store]" = WeakSet()


class StreamedParts(Parts):
    def __init__(
        self, value_of: Callable[[int], Any], sizes: Sequence[int], resources: Resources
    ) -> None:
        self._value_of, self.sizes, self._resources = value_of, tuple(sizes), resources

    @classmethod
    def of(cls, array: Any, resources: Resources, row_bytes: int) -> Parts:
        """Slices of `array`, for work that takes `row_bytes` a row. They are not copied."""
        chunks = resources.chunks(len(array), row_bytes, _CPU_CHUNK_BYTES)
        sizes = [chunk.stop - chunk.start for chunk in chunks]
        return cls(chunks.__getitem__, sizes, resources).align(array)

    def listed(self, values: Sequence[Any]) -> Parts:
        return StreamedParts(values.__getitem__, self.sizes, self._resources)

    def only(self, indices: Sequence[int]) -> Parts:
        sizes = [self.sizes[i] for i in indices]
        return StreamedParts(lambda i: self._value_of(indices[i]), sizes, self._resources)

    def _mapped(self, function: Callable[..., Any], sources: Sequence[Any]) -> Parts:
        def value_of(index: int) -> Any:
            return function(*(source._value_of(index) for source in sources))

        return StreamedParts(value_of, self.sizes, self._resources)

    def keep(self) -> Parts:
        return StreamedParts(_Store(self._values()).load, self.sizes, self._resources)

    def gather(self) -> list[Any]:
        return list(self._values())

    def reduce(self, merge: Callable[[Any, Any], Any] = add) -> Any:
        waiting: list[Any] = []  # a value for each set bit of `count`
        for count, value in enumerate(self._values(), start=1):
            for _ in range((count & -count).bit_length() - 1):
                value = merge(waiting.pop(), value)
            waiting.append(value)
        result = waiting.pop()
        while waiting:
            result = merge(waiting.pop(), result)
        return result

    def as_array(self, like: Array) -> Array:
        return array_namespace(like).concat(self.gather())

    def _values(self) -> Iterator[Any]:
        for indices in batched(range(len(self)), self._resources.n_threads):
            with self._resources.device.activate():
                values = self._resources.map_blas(self._value_of, indices)
            yield from values


class _Store:
    """Values as pickles, which take a GPU's arrays to the host and do not copy NumPy's.

    Once the stores of this process fill the host's budget, more values go to a temporary file.
    """

    def __init__(self, values: Iterator[Any]) -> None:
        budget = min(CPU.free_memory(), memory_cap() or CPU.free_memory()) // 4
        room = budget - sum(store._n_bytes for store in list(_stores))
        self._n_bytes: int = 0
        self._pickles: list[tuple[bytes, list[Any]]] = []
        with tempfile.TemporaryFile() as file:
            for value in values:
                buffers: list[Any] = []
                frame = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
                size = sum(buffer.raw().nbytes for buffer in buffers)
                if not size or self._n_bytes + size <= room:
                    self._n_bytes += size
                else:
                    buffers = _write(file, [buffer.raw() for buffer in buffers])
                self._pickles.append((frame, buffers))
            file.flush()
            self._file = memoryview(mmap.mmap(file.fileno(), 0) if file.tell() else b"")
        _stores.add(self)

    def load(self, index: int) -> Any:
        frame, buffers = self._pickles[index]
        views = (self._file[b] if isinstance(b, slice) else b for b in buffers)
        return pickle.loads(frame, buffers=views)


def _write(file: Any, buffers: list[memoryview]) -> list[slice]:
    """Returns where each one is."""
    start = file.tell()
    lengths = [file.write(b) + file.write(bytes(-b.nbytes % _ALIGNMENT)) for b in buffers]
    starts = accumulate(lengths, initial=start)
    return [slice(first, first + b.nbytes) for first, b in zip(starts, buffers, strict=False)]
