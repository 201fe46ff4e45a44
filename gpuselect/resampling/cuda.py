"""Bootstrap counts on a GPU."""

from gpuselect.backend.cuda_jit import jit, thread_index
from gpuselect.backend.device import Device
from gpuselect.backend.types import Array, int32, int64
from gpuselect.resampling.rules import draw_row


def count_draws(
    device: Device, keys: Array, n_draws: int, ends: Array, guide: Array, counts: Array
) -> None:
    device.launch_each(_count_draws, keys.shape[0] * n_draws, keys, n_draws, ends, guide, counts)


def _count_draws(keys: Array, n_draws: int, ends: Array, guide: Array, counts: Array) -> None:
    sample, draw = thread_index() // n_draws, thread_index() % n_draws
    if sample < len(keys):
        row = draw_row(keys[sample], draw, int64(counts.shape[1]), ends, guide)
        jit.atomic_add(counts, (sample, row), int32(1))
