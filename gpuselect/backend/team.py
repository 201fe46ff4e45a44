"""The threads that work on one item together: a block on a GPU, and a lone thread on a CPU.

A rule that is written with these steps needs no traversal for each device.
"""

from gpuselect.backend.cuda_jit import jit
from gpuselect.backend.linking import PerDevice
from gpuselect.backend.types import float64, int64

LARGEST_TEAM = 256
_GROUP = 16


def _first() -> int:
    return 0


def _one() -> int:
    return 1


def _nothing() -> None:
    pass


def _own(value: float) -> float:
    return value


def _block_rank() -> int:
    return int64(jit.threadIdx.x)


def _block_size() -> int:
    return int64(jit.blockDim.x)


def _block_barrier() -> None:
    jit.syncthreads()


def _block_total(value: float) -> float:
    values = jit.shared_memory(float64, LARGEST_TEAM + _GROUP)
    values[_block_rank()] = value
    jit.syncthreads()
    if _block_rank() < _GROUP:
        part = float64(0)
        for other in range(_block_rank(), _block_size(), int64(_GROUP)):
            part += values[other]
        values[LARGEST_TEAM + _block_rank()] = part
    jit.syncthreads()
    whole = float64(0)
    for group in range(min(int64(_GROUP), _block_size())):
        whole += values[LARGEST_TEAM + group]
    return whole


rank = PerDevice(_first, _block_rank)
team_size = PerDevice(_one, _block_size)
barrier = PerDevice(_nothing, _block_barrier)
total = PerDevice(_own, _block_total)
"""The sum of each thread's value. Every thread gets the same bits."""
