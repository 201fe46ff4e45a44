"""The `backend` fixture runs a test on NumPy, on the emulated GPU and on CuPy."""

import signal
from functools import cache

import numpy as np
import pytest

from gpuselect import DeviceError
from gpuselect.backend import gpu
from gpuselect.backend.device import CPU
from gpuselect.backend.placement import device_of
from tests.emulator import EmulatedGpu

# A shell starts background jobs deaf to Ctrl-C, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Backend:
    def __init__(self, device):
        self.device = device

    def put(self, array):
        """Data on a GPU stays there, so this decides where a job runs."""
        if hasattr(array, "tocsr"):
            return self.device.put_sparse(array)
        return self.device.put(np.asarray(array))

    def get(self, array):
        assert device_of(array) is self.device, "the result is not in the input's array type"
        return self.device.to_host(array)

    def predict(self, model, X, method="predict"):
        return self.get(getattr(model, method)(self.put(X)))


@cache
def _real_gpu():
    try:
        return gpu.open_gpu(None)
    except DeviceError:
        return None


@pytest.fixture(autouse=True)
def _default_environment(monkeypatch):
    monkeypatch.delenv("GPUSELECT_DEVICE", raising=False)
    monkeypatch.delenv("GPUSELECT_MEMORY", raising=False)


@pytest.fixture
def emulated_gpu(monkeypatch):
    device = EmulatedGpu()
    device.install(monkeypatch)
    return device


def _open(request):
    if request.param == "numpy":
        return Backend(CPU)
    if request.param == "emulated":
        if request.node.get_closest_marker("large"):
            pytest.skip("too large to emulate")
        return Backend(request.getfixturevalue("emulated_gpu"))
    return Backend(_real_gpu() or pytest.skip("needs a GPU"))


_GPUS = ["emulated", pytest.param("cupy", marks=pytest.mark.gpu)]


@pytest.fixture(params=["numpy", *_GPUS])
def backend(request):
    return _open(request)


@pytest.fixture(params=_GPUS)
def gpu_backend(request):
    return _open(request)
