"""The GPU compiler, `cupyx.jit`. Kernel modules import this without importing CuPy."""

import threading
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from gpuselect.backend.linking import link
from gpuselect.backend.types import int64

jit: Any = None
"""Stands for `cupyx.jit` in kernels. Linking puts the real module in its place."""
_transpiling = threading.Lock()


def thread_index() -> int:
    return int64(jit.blockIdx.x) * int64(jit.blockDim.x) + int64(jit.threadIdx.x)


def widen(argument: Any) -> Any:
    """Python numbers as 64 bits. CuPy would choose a width from the value."""
    if isinstance(argument, int):
        return np.int64(argument)
    return np.float64(argument) if isinstance(argument, float) else argument


def signature_of(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """As plain values, which are far quicker to make and to hash than CuPy's types."""
    return tuple(
        a.dtype
        if isinstance(a, np.generic)
        else (a.dtype, a.ndim, a._c_contiguous, a._index_32_bits)
        for a in arguments
    )


def transpile(kernel: Any, signature: tuple[Any, ...]) -> tuple[str, str, tuple[str, ...]]:
    """The name, CUDA source and compiler options of a kernel.

    `cupyx.jit` has no public way to pass options, and its default fuses multiplications with
    additions, which would round differently from the CPU. This private call is why the supported
    CuPy versions are capped.
    """
    from cupyx.jit import _compile
    from cupyx.jit._cuda_types import CArray, Scalar, void

    types = tuple(CArray(*kind) if isinstance(kind, tuple) else Scalar(kind) for kind in signature)
    result = _compile.transpile(_link(kernel), ['extern "C"', "__global__"], "cuda", types, void)
    # CuPy asserts that a row of a contiguous array has the usual strides. That stops the GPU for an
    # array that is empty or has an axis of length 1, whose strides are arbitrary and never matter.
    return result.func_name, result.code, (*result.options, "--fmad=false", "-DNDEBUG")


@cache
def compile_kernel(kernel: Any, signature: tuple[Any, ...], _device_index: int) -> Any:
    """Compile for the current device, by the call that `cupyx.jit` itself makes."""
    from cupy._core.core import compile_with_cache

    with _transpiling:  # each GPU of a search has a thread, and they share the linked functions
        name, source, options = transpile(kernel, signature)
    return compile_with_cache(source=source, options=options, backend="nvrtc").get_function(name)


def _link(function: Any) -> Any:
    import cupyx.jit

    return link(function, "cuda", _device_function, jit=cupyx.jit)


@cache
def _device_function(function: Any) -> Any:
    import cupyx.jit

    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # "is experimental"
        return cupyx.jit.rawkernel(device=True)(_link(function))
