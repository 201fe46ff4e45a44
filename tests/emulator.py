"""A GPU for machines without one.

Arrays are array-api-strict's, on a device that is not its default, so array code fails if it leaves
the standard or touches the host. Kernels are the GPU's own source, run by Python with a greenlet
for each thread. Threads take turns in random order from barrier to barrier, and fresh memory holds
rubbish, so a missing barrier or a read of unwritten memory changes the result.
"""

import sys
import threading
from functools import cache
from operator import add
from types import SimpleNamespace

import array_api_strict
import numpy as np
from greenlet import getcurrent, greenlet
from scipy import sparse

from gpuselect.backend.cuda_jit import widen
from gpuselect.backend.device import Device
from gpuselect.backend.linking import link

_order = np.random.default_rng(0)
_launching = threading.Lock()  # all the emulated GPUs share `jit`


def _atomic(combine):
    def update(array, index, value):
        before = array[index]
        array[index] = combine(before, value)
        return before

    return update


def _shared_memory(dtype, size):
    caller = sys._getframe(1)
    place = caller.f_code, caller.f_lineno
    if place not in jit.shared:
        jit.shared[place] = np.full(size, 0x5A, dtype)
    return jit.shared[place]


def _barrier():
    getcurrent().parent.switch(sys._getframe(1).f_lineno)


jit = SimpleNamespace(
    syncthreads=_barrier,
    shared_memory=_shared_memory,
    atomic_add=_atomic(add),
    atomic_min=_atomic(min),
    atomic_max=_atomic(max),
)


@cache
def _linked(function):
    return link(function, "cuda", _linked, jit=jit)


def _run_block(kernel, n_threads, arguments):
    jit.shared = {}

    def run():
        with np.errstate(over="ignore"):  # integers wrap round, as they do on a GPU
            kernel(*arguments)

    threads = [(SimpleNamespace(x=i), greenlet(run)) for i in range(n_threads)]
    while threads:
        barriers = set()
        for i in _order.permutation(len(threads)).tolist():
            jit.threadIdx, thread = threads[i]
            barriers.add(thread.switch())
        assert len(barriers) == 1, f"threads of one block wait at different lines: {barriers}"
        threads = [] if barriers == {None} else threads


def _is_scalar(argument):
    return isinstance(argument, np.generic)


def _on_device(array):
    return array_api_strict.asarray(array, device=EmulatedGpu.handle)


def _held(value, handle=None):
    if isinstance(value, EmulatedSparse):
        return value.matrix
    assert value.device == (handle or EmulatedGpu.handle), "an array from elsewhere was passed"
    return value._array


class EmulatedSparse:
    """What gpuselect uses of CuPy's sparse matrices."""

    def __init__(self, source, shape=None):
        is_parts = isinstance(source, tuple)
        self.matrix = sparse.csr_matrix(tuple(map(_held, source)), shape) if is_parts else source
        self.device = EmulatedGpu.handle

    def __getattr__(self, name):
        value = getattr(self.__dict__.get("matrix"), name)
        if name in ("data", "indices", "indptr"):
            return _on_device(value)
        if name in ("tocsr", "tocsc", "copy", "toarray", "sum_duplicates"):
            return lambda: _wrapped(value())
        if name in ("shape", "ndim", "nnz", "has_canonical_format", "T"):
            return _wrapped(value)
        if name == "dtype":
            return self.data.dtype
        raise AttributeError(name)

    def __getitem__(self, rows):
        return _wrapped(self.matrix[rows if isinstance(rows, slice) else _held(rows)])

    def __matmul__(self, other):
        return _wrapped(self.matrix @ _held(other))


def _wrapped(value):
    if sparse.issparse(value):
        return EmulatedSparse(value)
    return _on_device(value) if isinstance(value, np.ndarray) else value


class EmulatedGpu(Device):
    name = "cuda:0"
    is_gpu = True
    xp = array_api_strict
    handle = array_api_strict.Device("device1")

    def __init__(self, index=0):
        """There are two. Only the first has sparse matrices."""
        self.name, self.handle = f"cuda:{index}", array_api_strict.Device(f"device{index + 1}")
        self.launches = []
        """Each launch's kernel and its arguments, as NumPy."""

    def holds(self, array):
        return getattr(array, "device", None) == self.handle

    def put_sparse(self, matrix):
        return EmulatedSparse(sparse.csr_matrix(matrix))

    def to_host(self, array):
        return _held(array, self.handle).copy()

    def empty(self, shape, dtype):
        return self.full(shape, dtype == self.xp.bool or 0x5A, dtype)

    def as_unsigned(self, array):
        return self.xp.asarray(_held(array, self.handle).view(np.uint64), device=self.handle)

    def triangular_factor(self, matrix):
        return self.xp.linalg.qr(matrix).R

    def launch(self, kernel, n_blocks, n_threads, *arguments):
        assert n_blocks > 0
        arguments = list(map(widen, arguments))
        assert all(_is_scalar(a) or self.holds(a) for a in arguments), "a host array was passed"
        arguments = [a if _is_scalar(a) else a._array for a in arguments]
        self.launches.append((kernel, arguments))
        with _launching:
            jit.blockDim = SimpleNamespace(x=n_threads)
            for block in _order.permutation(n_blocks).tolist():
                jit.blockIdx = SimpleNamespace(x=block)
                _run_block(_linked(kernel), n_threads, arguments)

    def install(self, monkeypatch, *others):
        from gpuselect.backend import gpu

        gpus = [self, *others]

        def holding(array):
            return next((one for one in gpus if one.holds(array)), None)

        monkeypatch.setattr(gpu, "open_gpu", lambda index: gpus[index or 0] if others else self)
        monkeypatch.setattr(gpu, "count_gpus", lambda: len(gpus))
        monkeypatch.setattr(gpu, "gpu_holding", holding)
