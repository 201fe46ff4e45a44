"""How much memory a job may use."""

import os
import re
from functools import lru_cache
from pathlib import Path
from time import monotonic

import numpy as np
import psutil

_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_SECONDS_BETWEEN_READINGS = 0.05
_CGROUP = Path("/sys/fs/cgroup")


class TooLarge(MemoryError):
    """Work that does not fit, and that smaller batches would not help."""


def require_memory(size: float, what: str, advice: str, available: int, device: str) -> None:
    if size > available:
        raise TooLarge(
            f"{what} needs about {format_bytes(size)} of memory, and "
            f"{format_bytes(available)} is available on {device}. {advice}"
        )


def require_host_memory(size: float, what: str, advice: str) -> None:
    """For results, which stay on the host and outside a job's budget."""
    require_memory(size, what, advice, free_host_memory(), "the host")


def free_host_memory() -> int:
    """Bytes that this process can still take. Asking costs more than a small prediction does."""
    return _free_host_memory(int(monotonic() / _SECONDS_BETWEEN_READINGS))


@lru_cache(maxsize=1)
def _free_host_memory(_moment: int) -> int:
    # psutil sees past a container's limit to the whole host.
    free = int(psutil.virtual_memory().available)
    try:
        limit = int((_CGROUP / "memory.max").read_text())
    except (OSError, ValueError):  # no control group, or the limit is "max"
        return free
    return min(free, max(limit - int(psutil.Process().memory_info().rss), 0))


def reuse_freed_memory(size: int) -> None:
    """Before a loop over arrays of a few megabytes, which would otherwise fault in fresh pages.

    glibc keeps freed memory up to twice the largest block that it has seen freed, if that is under
    32 MB. This block is never touched, so it costs nothing.
    """
    np.empty(min(size, 31 * 2**20), np.uint8)


def memory_cap() -> int | None:
    """The user's cap on a job's memory, from `GPUSELECT_MEMORY`."""
    text = os.environ.get("GPUSELECT_MEMORY", "").strip()
    if not text:
        return None
    size = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT]?)(?:I?B)?", text.upper())
    if size is None:
        raise ValueError(f"GPUSELECT_MEMORY must be a size such as 512MB or 4GB; got {text!r}.")
    return int(float(size[1]) * _UNITS[size[2]])


def format_bytes(size: float) -> str:
    unit = max(
        (unit for unit in _UNITS if _UNITS[unit] <= size), key=_UNITS.__getitem__, default=""
    )
    return f"{size / _UNITS[unit]:,.1f} {unit}B"
