"""An NVIDIA GPU, through CuPy. CuPy is imported only when a GPU is wanted."""

import sys
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any

from gpuselect.backend import cuda_jit
from gpuselect.backend.device import Device
from gpuselect.backend.errors import DeviceError
from gpuselect.backend.sparse import is_sparse
from gpuselect.backend.types import Array, HostArray

_INSTALL_ADVICE = (
    'In a clone of gpuselect, run `pip install ".[cuda12]"` or `pip install ".[cuda13]"`, '
    "whichever matches the driver."
)


class Gpu(Device):
    is_gpu = True

    def __init__(self, index: int) -> None:
        self.name = f"cuda:{index}"
        self.xp = import_module("array_api_compat.cupy")
        self._cupy = import_module("cupy")
        self.handle = self._cupy.cuda.Device(index)

    def put(self, array: Any, dtype: Any = None) -> Array:
        with self.activate():
            return self._cupy.asarray(array, dtype=dtype)

    def put_sparse(self, matrix: Any) -> Array:
        with self.activate():
            return import_module("cupyx.scipy.sparse").csr_matrix(matrix)

    def to_host(self, array: Array) -> HostArray:
        host: HostArray = array.get()
        return host

    def triangular_factor(self, matrix: Array) -> Array:
        return self._cupy.linalg.qr(matrix, mode="r")

    def free_memory(self) -> int:
        with self.activate():
            return int(self.handle.mem_info[0] + self._cupy.get_default_memory_pool().free_bytes())

    def activate(self) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any] = self._cupy.cuda.Device(self.handle.id)
        return context

    def synchronize(self) -> None:
        self._cupy.cuda.get_current_stream(self.handle.id).synchronize()

    def launch(self, kernel: Any, n_blocks: int, n_threads: int, *arguments: Any) -> None:
        arguments = tuple(map(cuda_jit.widen, arguments))
        compiled = cuda_jit.compile_kernel(kernel, cuda_jit.signature_of(arguments), self.handle.id)
        compiled((n_blocks,), (n_threads,), arguments)


def gpu_holding(array: Any) -> Device | None:
    cupy = sys.modules.get("cupy")  # if it was never imported, this is not its array
    values = getattr(array, "data", None) if is_sparse(array) else array
    return open_gpu(values.device.id) if cupy and isinstance(values, cupy.ndarray) else None


def open_gpu(index: int | None) -> Device:
    """GPU `index`, or CuPy's current one. Raises a `DeviceError` that says what is missing."""
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        raise DeviceError(
            f"A GPU needs CuPy, which cannot be imported ({error}). {_INSTALL_ADVICE}"
        ) from error
    try:
        count = cupy.cuda.runtime.getDeviceCount()
        if index is None or index < count:
            return _tried_gpu(cupy.cuda.runtime.getDevice() if index is None else index)
    except Exception as error:  # the driver, the runtime and the compiler each have their own
        raise DeviceError(f"CuPy cannot use a GPU: {error}") from error
    raise DeviceError(f"There is no GPU cuda:{index}: this machine has {count}.")


def count_gpus() -> int:
    open_gpu(None)  # for its errors
    return int(import_module("cupy").cuda.runtime.getDeviceCount())


@cache
def _tried_gpu(index: int) -> Device:
    gpu = Gpu(index)
    with gpu.activate():
        gpu.to_host(gpu.arange(2) + 1)  # needs the driver, the compiler and its headers
    return gpu
