"""A fitted sequence of members, any first few of which are a model too."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

from gpuselect.backend.device import CPU, Device
from gpuselect.backend.resources import Resources
from gpuselect.backend.types import Array, HostArray
from gpuselect.metrics.classification import probabilities

_CPU_CHUNK_BYTES = 2**24


class Chain(ABC):
    n_classes: int
    """0 for targets."""
    decides = True
    """Whether a classifier's outputs are its decision function, and not its probabilities."""

    @property
    def device(self) -> Device:
        return CPU

    @property
    @abstractmethod
    def n_stages(self) -> int: ...

    @abstractmethod
    def first(self, n_stages: int) -> Self: ...

    def to(self, device: Device) -> Self:
        return self

    @abstractmethod
    def _stages(self, resources: Resources, X: Array, stops: Sequence[int]) -> Iterator[Array]:
        """The outputs after each of `stops` stages: (rows, outputs)."""

    def _row_bytes(self) -> int:
        return 16 * self.n_stages

    def _width(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def _runs_on_threads(self) -> bool:
        return True

    def outputs(
        self, resources: Resources, X: Array, rows: HostArray | None, stops: Sequence[int]
    ) -> Array:
        """Of `X[rows]`, after each of the rising `stops`: (stops, rows, outputs)."""
        device, n_rows = resources.device, X.shape[0] if rows is None else len(rows)
        result = device.empty((len(stops), n_rows, self._width()), device.xp.float64)
        chain = self.first(stops[-1]).to(device)

        def fill(chunk: slice) -> None:
            block = device.take_rows(X, chunk if rows is None else rows[chunk])
            for index, outputs in enumerate(chain._stages(resources, block, stops)):
                result[index, chunk, :] = outputs

        if self._runs_on_threads():
            row_bytes = chain._row_bytes() + 8 * X.shape[1]
            resources.map(fill, resources.chunks(n_rows, row_bytes, _CPU_CHUNK_BYTES))
        else:
            fill(slice(0, n_rows))
        return result

    def respond(self, xp: Any, outputs: Array) -> Array:
        """Probabilities or targets."""
        if not (self.n_classes and self.decides):
            return outputs
        if self.n_classes == 1:
            return xp.ones_like(outputs)
        return probabilities(xp, outputs / self.temperature())

    def temperature(self) -> float:
        return 1.0
