"""Bootstrap counts on a GPU."""

from gpuselect.backend.cuda_jit import jit, thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, int32, int64
from gpuselect.resampling.rules import draw_row


def count_draws(device: Device, keys: Array, n_draws: int, *others: Array) -> None:
    device.launch_each(_count_draws, keys.shape[0] * n_draws, keys, n_draws, *others)


def _count_draws(
    keys: Array, n_draws: int, dealt: Array, ends: Array, guide: Array, counts: Array
) -> None:
    sample, draw = thread_index() // n_draws, thread_index() % n_draws
    if sample < len(keys):
        stretch, size = int64(0), int64(dealt.shape[1]) - 1
        while size > 1:
            stretch += (size >> 1) * int64(dealt[sample, stretch + (size >> 1)] <= draw)
            size -= size >> 1
        row = draw_row(keys[sample], draw, stretch, int64(counts.shape[1]), ends, guide)
        jit.atomic_add(counts, (sample, row), int32(1))
