"""Host arrays that are too large to copy whole, to a GPU or to another type of number."""

import mmap
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from gpuselect.backend.types import HostArray


@dataclass(frozen=True, eq=False)
class Streamed:
    """A matrix of floats that gives only some rows at a time, through `Device.take_rows`."""

    source: HostArray
    rows: HostArray | None = None
    """Those of `source` that it stands for, if not all."""
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.source.shape[1]

    @property
    def size(self) -> int:
        return len(self) * self.shape[1]

    @property
    def dtype(self) -> Any:
        return np.dtype(np.float32 if self.source.dtype == np.float32 else np.float64)

    def __len__(self) -> int:
        return len(self.source if self.rows is None else self.rows)

    def read(self, rows: HostArray | slice) -> HostArray:
        return np.asarray(self.source[rows if self.rows is None else self.rows[rows]], self.dtype)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This array is too large for memory, and can be read only in chunks.")


def is_mapped(array: Any) -> bool:
    """Whether it is a matrix of numbers whose values lie in a file."""
    if not (isinstance(array, np.ndarray) and array.ndim == 2 and array.dtype.kind in "biuf"):
        return False
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)
