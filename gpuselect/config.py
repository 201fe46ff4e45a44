"""What gpuselect finds on this machine."""

import os
import platform
from contextlib import suppress
from importlib import metadata

from gpuselect.backend import gpu
from gpuselect.backend.device import CPU, Device
from gpuselect.backend.errors import DeviceError
from gpuselect.backend.memory import format_bytes
from gpuselect.backend.resources import open_resources

_PACKAGES = [
    "gpuselect",
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "joblib",
    "array-api-compat",
    "array-api-extra",
    "cupy",
    "cupy-cuda12x",
    "cupy-cuda13x",
]


def show_config() -> None:
    """Print the versions, threads, memory and GPU that gpuselect would use, for a bug report."""
    print("\n".join(f"{name:<18}{text}" for name, text in describe_machine().items()))


def describe_machine() -> dict[str, str]:
    lines = {"Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}"}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            lines[package] = metadata.version(package)
    lines["CPU"] = _describe(CPU)
    try:
        lines["GPU"] = _describe(gpu.open_gpu(None))
    except DeviceError as error:
        lines["GPU"] = f"none. {error}"
    for variable in ("GPUSELECT_DEVICE", "GPUSELECT_MEMORY"):
        lines[variable] = os.environ.get(variable, "not set")
    return lines


def _describe(device: Device) -> str:
    with open_resources(device, None) as resources:
        workers = device.name if device.is_gpu else f"{resources.n_threads} threads"
        memory, budget = format_bytes(resources.memory), format_bytes(resources.budget)
    return f"{workers}, {memory} free, {budget} to a batch"
