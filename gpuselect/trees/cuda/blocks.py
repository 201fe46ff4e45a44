"""Steps that all the threads of a block take together."""

from gpuselect.backend.cuda_jit import jit
from gpuselect.backend.types import Array, float64, int32, int64, uint32, uint64
from gpuselect.trees.cuda.scoring import is_better

THREADS = 256
_GROUP = 16


def rank() -> int:
    return int64(jit.threadIdx.x)


def running_sum(value: int) -> tuple[int, int]:
    """The sum of `value` over the threads up to this one, and over all of them."""
    values = jit.shared_memory(int64, THREADS)
    group_sums = jit.shared_memory(int64, THREADS // _GROUP)
    jit.syncthreads()
    values[rank()] = value
    jit.syncthreads()
    running, total, group = int64(0), int64(0), rank() // _GROUP
    for other in range(group * _GROUP, rank() + 1):
        running += values[other]
    if rank() % _GROUP == _GROUP - 1:
        group_sums[group] = running
    jit.syncthreads()
    for earlier in range(THREADS // _GROUP):
        running += group_sums[earlier] if earlier < group else int64(0)
        total += group_sums[earlier]
    return running, total


def best_of_block(score: float, place: int) -> tuple[float, int]:
    scores = jit.shared_memory(float64, THREADS)
    places = jit.shared_memory(int64, THREADS)
    jit.syncthreads()
    scores[rank()] = score
    places[rank()] = place
    jit.syncthreads()
    if rank() < _GROUP:
        _keep_best(scores, places, int64(THREADS), int64(_GROUP))
    jit.syncthreads()
    if rank() == 0:
        _keep_best(scores, places, int64(_GROUP), int64(1))
    jit.syncthreads()
    return scores[0], places[0]


def _keep_best(scores: Array, places: Array, stop: int, step: int) -> None:
    for other in range(rank() + step, stop, step):
        if is_better(scores[other], places[other], scores[rank()], places[rank()]):
            scores[rank()] = scores[other]
            places[rank()] = places[other]


def extremes(lowest: int, highest: int, flag: bool) -> tuple[int, int, bool]:
    """The least `lowest` and the greatest `highest` of the block, and whether any `flag` is set."""
    found = jit.shared_memory(int32, 3)
    jit.syncthreads()
    if rank() == 0:
        found[0] = int32(lowest)
        found[1] = int32(highest)
        found[2] = 0
    jit.syncthreads()
    jit.atomic_min(found, 0, int32(lowest))
    jit.atomic_max(found, 1, int32(highest))
    jit.atomic_max(found, 2, int32(flag))
    jit.syncthreads()
    return int64(found[0]), int64(found[1]), found[2] > 0


def add_wide(words: Array, index: int, value: int) -> None:
    """Add to a 64-bit sum kept as two words. In shared memory only 32-bit atomics are native."""
    low, high = uint32(uint64(value)), uint32(uint64(value) >> uint64(32))
    before = jit.atomic_add(words, 2 * index, low)
    high += uint32((uint64(before) + uint64(low)) >> uint64(32))
    if high != 0:
        jit.atomic_add(words, 2 * index + 1, high)


def read_wide(words: Array, index: int) -> int:
    return int64(uint64(words[2 * index]) | (uint64(words[2 * index + 1]) << uint64(32)))
