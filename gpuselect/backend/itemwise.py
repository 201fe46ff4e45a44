"""Kernels that treat each item alone, written once for both devices.

Such a kernel loops `for i in range(first_item(), end_of_items(n))`. A CPU thread takes all the
items, and a GPU thread takes one. Items share results only through the steps below, on uint64.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from gpuselect.backend.cuda_jit import jit, thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.linking import PerDevice
from gpuselect.backend.types import Array, int64, uint64


def run_items(device: Device, kernel: Callable[..., None], n_items: int, *arguments: Any) -> None:
    if device.is_gpu:
        device.launch_each(kernel, n_items, *arguments)
    elif n_items:
        on_cpu(kernel)(*arguments)


@cache
def on_cpu(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """`cpu_kernel`, for a module that must not import the compiler."""
    from gpuselect.backend.cpu_jit import cpu_kernel

    return cpu_kernel(kernel)


def _zero() -> int:
    return int64(0)


def _all(n_items: int) -> int:
    return int64(n_items)


def _next_thread(n_items: int) -> int:
    return min(thread_index() + 1, int64(n_items))


def _add(words: Array, index: int, value: int) -> int:
    before = words[uint64(index)]
    words[uint64(index)] = before + uint64(value)
    return int64(before)


def _atomic_add(words: Array, index: int, value: int) -> int:
    return int64(jit.atomic_add(words, index, uint64(value)))


def _raise(words: Array, index: int, value: int) -> None:
    words[uint64(index)] = max(words[uint64(index)], uint64(value))


def _atomic_raise(words: Array, index: int, value: int) -> None:
    if words[index] < uint64(value):  # which spares most threads the queue
        jit.atomic_max(words, index, uint64(value))


first_item = PerDevice(_zero, thread_index)
end_of_items = PerDevice(_all, _next_thread)
add_to = PerDevice(_add, _atomic_add)
"""Returns what the word held."""
raise_to = PerDevice(_raise, _atomic_raise)
