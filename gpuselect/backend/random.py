"""Counter-based random numbers: a draw depends on its key and its counter, and on nothing else.

So draws are the same on every device and in any order of work. The `draw` functions are rules,
compiled for both devices. The generator is SplitMix64 (Steele, Lea and Flood, 2014).
"""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gpuselect.backend.types import HostArray, float64, int64, uint64

_STEP = uint64(0x9E3779B97F4A7C15)
_FIRST_MIXER = uint64(0xBF58476D1CE4E5B9)
_SECOND_MIXER = uint64(0x94D049BB133111EB)
_UNIT = float64(2.0**-53)


def seed_of(random_state: Any) -> int:
    """An integer is the seed itself. A generator, or NumPy's global one for None, draws it."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype="int64"))


def draw_key(key: int, counter: int) -> int:
    """64 random bits, which also serve as the key of a further stream."""
    bits = uint64(key) + (uint64(counter) + uint64(1)) * _STEP
    bits = (bits ^ (bits >> uint64(30))) * _FIRST_MIXER
    bits = (bits ^ (bits >> uint64(27))) * _SECOND_MIXER
    return int64(bits ^ (bits >> uint64(31)))


def draw_keys(keys: Any, counters: Any) -> HostArray:
    """`draw_key` of NumPy arrays."""
    with np.errstate(over="ignore"):
        return np.asarray(draw_key(keys, counters))


def draw_below(key: int, counter: int, limit: int) -> float:
    """A uniform real number in [0, limit)."""
    bits = uint64(draw_key(key, counter)) >> uint64(11)
    return float64(int64(bits)) * _UNIT * float64(limit)
