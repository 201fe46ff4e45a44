"""Bootstrap counts on the CPU."""

from gpuselect.backend.cpu_jit import cpu_kernel
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, uint64
from gpuselect.resampling.rules import draw_row


def count_draws(_device: Device, keys: Array, _n_draws: int, *others: Array) -> None:
    _count_draws(keys, *others)


@cpu_kernel
def _count_draws(keys: Array, dealt: Array, ends: Array, guide: Array, counts: Array) -> None:
    for sample in range(len(keys)):
        key, n_rows = keys[sample], counts.shape[1]
        for stretch in range(dealt.shape[1] - 1):
            for draw in range(dealt[sample, stretch], dealt[sample, stretch + 1]):
                counts[sample, uint64(draw_row(key, draw, stretch, n_rows, ends, guide))] += 1
