"""One machine: a host array passes through the device a chunk at a time.

y and the splits stay in memory, so the search runs as it always does.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpuselect.backend.device import CPU
from gpuselect.backend.partitions import StreamedParts, each
from gpuselect.backend.resources import Resources, open_resources
from gpuselect.backend.streaming import Streamed, is_mapped
from gpuselect.backend.types import Array, HostArray
from gpuselect.batches import Batch, Failure, Family
from gpuselect.resampling.splits import Split, as_slice
from gpuselect.rows.dataset import Elsewhere, Site, SpreadDataset
from gpuselect.rows.row_sets import Targets, of_listed, split_of

_COPIES_OF_A_CHUNK = 3
_CPU_CHUNK_BYTES = 2**26


def is_too_large(X: Any, resources: Resources, row_bytes: int = 0) -> bool:
    """To hold as floats, and leave room for the work on it, which takes `row_bytes` or more."""
    item_bytes = 4 if getattr(X, "dtype", None) == np.float32 else 8
    size = item_bytes * X.shape[0] * X.shape[1]
    return bool(size + max(size, row_bytes * X.shape[0]) > resources.memory)


def is_large_map(X: Any) -> bool:
    if not is_mapped(X):
        return False
    with open_resources(CPU, 1) as resources:
        return is_too_large(X, resources)


def row_chunks(resources: Resources, n_rows: int, n_features: int) -> list[slice]:
    return resources.chunks(n_rows, _row_bytes(n_features), _CPU_CHUNK_BYTES)


def _row_bytes(n_features: int) -> int:
    return 8 * _COPIES_OF_A_CHUNK * (n_features + 4)


def read_streamed(model: Any, X: HostArray, reset: bool) -> Streamed:
    """Check `X` as `model` reads it, a chunk at a time."""
    with open_resources(CPU, 1) as resources:
        for chunk in row_chunks(resources, *X.shape):
            model._read_features(X[chunk], reset=reset)
    return Streamed(X)


class StreamedFamily(Family):
    """A learner's `_spread_family`, on the chunks of a `Streamed` X."""

    _inner: Family | None = None

    def fit(self, splits: Iterable[Split], candidates: Sequence[Any]) -> Iterator[Batch | Failure]:
        inner = self._open(candidates)
        originals: dict[int, Split] = {}
        n_left: dict[int, int] = {}

        def listed() -> Iterator[Split]:
            for split in splits:
                originals[split.number], n_left[split.number] = split, len(candidates)
                sets = (of_listed(self._chunks.starts, rows, False, False) for rows in split[1:])
                yield split_of(split.number, *sets)

        for batch in inner.fit(listed(), candidates):
            self.seed = inner.seed
            if isinstance(batch, Failure):
                number, n_done = batch.split_number, len(batch.candidates)
                yield batch
            else:
                number, n_done = batch.split.number, sum(map(len, batch.members))
                fields = originals[number], batch.members, batch.classes, batch.seconds
                yield _StreamedBatch(*fields, self.resources, batch)
            n_left[number] -= n_done
            if not n_left[number]:
                del originals[number]

    def sharing(self, candidates: Sequence[Any]) -> tuple[int, list[str]]:
        inner = self._open(candidates)
        plan, self.seed = inner.sharing(candidates), inner.seed
        return plan

    def groups(self, candidates: Sequence[Any]) -> list[list[int]]:
        return self._open(candidates).groups(candidates)

    def _open(self, candidates: Sequence[Any]) -> Family:
        if self._inner is None:
            with open_resources(CPU, 1) as host:
                self._inner = candidates[0]._spread_family(self._chunks, host, self.seed)
        return self._inner

    @cached_property
    def _chunks(self) -> SpreadDataset:
        data, resources, name = self.data, self.resources, self.resources.device.name
        X, memory = data.X, resources.memory // resources.n_threads
        blocks = StreamedParts.of(X.source, resources, _row_bytes(X.shape[1]))
        y, weights = (a if a is None else blocks.align(a) for a in (data.y, data.weights))
        stand_ins: dict[str, Any] = {
            name: None if array is None else Elsewhere(array.shape, array.dtype)
            for name, array in {"X": X, "y": data.y, "weights": data.weights}.items()
        }
        return SpreadDataset(
            **vars(replace(data, device_name=name, **stand_ins)),
            features=each(np.asarray, blocks, X.dtype),
            targets=each(Targets, y, weights, None),
            site=Site(name, data.classes, data.coding, memory),
            kinds=[],
            task_memory=memory,
        )


@dataclass
class _StreamedBatch(Batch):
    resources: Resources
    inner: Batch

    def respond(self, X: Array, rows: HostArray | None, models: slice) -> Array:
        return self._by_chunk("respond", X, rows, models)

    def decide(self, X: Array, rows: HostArray | None, models: slice) -> Array | None:
        return self._by_chunk("decide", X, rows, models)

    def respond_out_of_bag(self, models: slice) -> Array:
        return self.resources.device.put(self.inner.respond_out_of_bag(models))

    def unconverged(self) -> list[int]:
        return self.inner.unconverged()

    def install(self, model: int, estimator: Any) -> None:
        self.inner.install(model, estimator)

    def response_bytes(self) -> int:
        return self.inner.response_bytes()

    def _by_chunk(self, method: str, X: Array, rows: HostArray | None, models: slice) -> Any:
        resources, outputs = self.resources, []
        batch = self.inner.placed(resources)
        for chunk in row_chunks(resources, X.shape[0] if rows is None else len(rows), X.shape[1]):
            block = resources.device.take_rows(X, chunk if rows is None else as_slice(rows[chunk]))
            outputs.append(getattr(batch, method)(block, None, models))
            if outputs[0] is None:
                return None
        return resources.xp.concat(outputs, axis=1)
