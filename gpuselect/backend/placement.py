"""Which device a job runs on, and moving arrays between devices."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gpuselect.backend import gpu
from gpuselect.backend.device import CPU, Device
from gpuselect.backend.errors import DeviceError
from gpuselect.backend.sparse import is_sparse
from gpuselect.backend.types import Array

DEVICE_NAMES = '"auto", "cpu", "cuda" or "cuda:N"'

# "auto" moves host data to a GPU when the CPU would need longer than this.
_SECONDS_WORTH_A_GPU = 1.0


def is_device_name(name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(r"auto|cpu|cuda(:\d+)?", name) is not None


def is_device_list(names: Any) -> bool:
    """Several GPUs, which only a search can use."""
    if not isinstance(names, list | tuple):
        return isinstance(names, str) and names == "cuda:all"
    are_gpus = all(is_device_name(name) and name.startswith("cuda:") for name in names)
    return are_gpus and 0 < len(names) == len(set(names))


def list_devices(names: str | Sequence[str]) -> tuple[str, ...]:
    if not isinstance(names, str):
        return tuple(names)
    return tuple(f"cuda:{i}" for i in range(gpu.count_gpus())) if names == "cuda:all" else (names,)


def device_of(array: Any) -> Device:
    return gpu.gpu_holding(array) or CPU


def to_host(array: Any) -> Any:
    """A GPU array as NumPy. Anything else is returned as it is."""
    holder = gpu.gpu_holding(array)
    return array if holder is None else holder.to_host(array)


def bytes_of(X: Array) -> int:
    if is_sparse(X):
        return 12 * int(X.nnz)
    return int(X.size * device_of(X).xp.finfo(X.dtype).bits // 8)


def move(array: Array, device: Device) -> Array:
    if device_of(array) is device:
        return array
    return (device.put_sparse if is_sparse(array) else device.put)(to_host(array))


def requested_device(name: str) -> str:
    """`name`, with `GPUSELECT_DEVICE` standing in for "auto"."""
    if name != "auto":
        return name
    name = os.environ.get("GPUSELECT_DEVICE") or "auto"
    if not is_device_name(name):
        raise ValueError(f"GPUSELECT_DEVICE must be {DEVICE_NAMES}; got {name!r}.")
    return name


def choose_device(name: str, X: Array, cpu_seconds: float = 0.0) -> Device:
    """The device for a job on `X` that the CPU would finish in about `cpu_seconds`."""
    name, holder = requested_device(name), device_of(X)
    if name == "cpu":
        return CPU
    if name.startswith("cuda:"):
        return gpu.open_gpu(int(name.removeprefix("cuda:")))
    if holder.is_gpu:
        return holder
    if name == "cuda":
        return gpu.open_gpu(None)
    if cpu_seconds > _SECONDS_WORTH_A_GPU:
        with suppress(DeviceError):
            device = gpu.open_gpu(None)
            if 8 * bytes_of(X) < device.free_memory():  # room for the data and the work on it
                return device
    return CPU
