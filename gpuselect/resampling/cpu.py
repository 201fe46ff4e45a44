"""Bootstrap counts on the CPU."""

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, uint64
from gpuselect.resampling.rules import draw_row


def count_draws(
    _device: Device, keys: Array, n_draws: int, ends: Array, guide: Array, counts: Array
) -> None:
    _count_draws(keys, n_draws, ends, guide, counts)


@cpu_kernel
def _count_draws(keys: Array, n_draws: int, ends: Array, guide: Array, counts: Array) -> None:
    for sample in range(len(keys)):
        key = keys[sample]
        for draw in range(n_draws):
            counts[sample, uint64(draw_row(key, draw, counts.shape[1], ends, guide))] += 1
