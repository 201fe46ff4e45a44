"""Type aliases, and the scalar casts that kernels use."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

type Array = Any
"""An array of any array API namespace, on any device."""

type HostArray = NDArray[Any]

# cupyx.jit reads a bare literal as 32 bits wide, so kernels cast. To a type checker the results
# are plain numbers, as they are to both compilers.
if TYPE_CHECKING:

    def uint16(value: float, /) -> int: ...
    def int32(value: float, /) -> int: ...
    def uint32(value: float, /) -> int: ...
    def int64(value: float, /) -> int: ...
    def uint64(value: float, /) -> int: ...
    def float64(value: float, /) -> float: ...

else:
    uint16, uint32, uint64 = np.uint16, np.uint32, np.uint64
    int32, int64, float64 = np.int32, np.int64, np.float64
