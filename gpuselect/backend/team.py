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


def _own_sums(value: int) -> tuple[int, int]:
    return int64(0), value


def _own_largest(value: float) -> tuple[float, bool]:
    return value, True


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


def _block_sums(value: int) -> tuple[int, int]:
    values = jit.shared_memory(int64, LARGEST_TEAM)
    jit.syncthreads()
    values[_block_rank()] = value
    jit.syncthreads()
    before, whole = int64(0), int64(0)
    for other in range(_block_size()):
        before += values[other] if other < _block_rank() else int64(0)
        whole += values[other]
    return before, whole


def _block_largest(value: float) -> tuple[float, bool]:
    values = jit.shared_memory(float64, LARGEST_TEAM)
    jit.syncthreads()
    values[_block_rank()] = value
    jit.syncthreads()
    most, holder = values[0], int64(0)
    for other in range(_block_size()):
        if values[other] > most:
            most, holder = values[other], int64(other)
    return most, holder == _block_rank()


rank = PerDevice(_first, _block_rank)
team_size = PerDevice(_one, _block_size)
barrier = PerDevice(_nothing, _block_barrier)
total = PerDevice(_own, _block_total)
"""The sum of each thread's value. Every thread gets the same bits."""
sums = PerDevice(_own_sums, _block_sums)
"""Of an integer from each thread of a small team: over the threads before this one, and all."""
largest = PerDevice(_own_largest, _block_largest)
"""Of a small team's values, and whether this is the first thread that has it."""


def share_of(member: int, size: int, n_items: int) -> tuple[int, int]:
    return n_items * member // size, n_items * (member + 1) // size
