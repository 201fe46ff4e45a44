"""Parts as a Dask graph. It runs on the current client, or else on Dask's local threads."""

import sys
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, batched, pairwise
from math import isnan
from typing import Any
from uuid import uuid4

import numpy as np

from gpuselect.backend.partitions.parts import Parts, add
from gpuselect.backend.types import Array


def is_dask(value: Any) -> bool:
    """Whether it is a Dask array, data frame or series."""
    dask = sys.modules.get("dask")  # if it was never imported, this is not its collection
    return bool(dask and dask.is_dask_collection(value) and hasattr(value, "ndim"))


class DaskParts(Parts):
    def __init__(self, graph: dict[Any, Any], keys: Sequence[Any], sizes: Sequence[int]) -> None:
        self._graph, self._keys, self.sizes = graph, list(keys), tuple(sizes)

    @classmethod
    def of(cls, collection: Any) -> "DaskParts":
        """The blocks of an array, frame or series. Sizes that are not known cost a pass."""
        from dask.base import optimize
        from dask.core import flatten

        if hasattr(collection, "chunks"):
            whole_rows = dict.fromkeys(range(1, collection.ndim), -1)
            (collection,) = optimize(collection.rechunk(whole_rows))
            sizes = collection.chunks[0]
        else:
            collection = collection.optimize()
            sizes = [float("nan")] * collection.npartitions
        graph, keys = dict(collection.__dask_graph__()), list(flatten(collection.__dask_keys__()))
        if any(map(isnan, sizes)):
            blocks = cls(graph, keys, sizes)
            sizes = blocks._mapped(_count_rows, [blocks]).gather()
        keys = [key for key, size in zip(keys, sizes, strict=True) if size]
        return cls(graph, keys, [int(size) for size in sizes if size])

    def align(self, array: Any) -> Parts:
        if not is_dask(array):
            return super().align(array)
        other = DaskParts.of(array)
        self._require_rows(other.n_rows)
        return other if other.sizes == self.sizes else other._cut(self.sizes)

    def _cut(self, sizes: Sequence[int]) -> "DaskParts":
        """The same rows in other parts. Dask's `rechunk` would lose the dtypes of a frame."""
        from dask.task_spec import DataNode, Task, TaskRef

        graph, name = dict(self._graph), _unique("cut")
        starts, keys = [0, *accumulate(self.sizes)], [(name, i) for i in range(len(sizes))]
        for key, (first, stop) in zip(keys, pairwise([0, *accumulate(sizes)]), strict=True):
            sources = range(bisect_right(starts, first) - 1, bisect_left(starts, stop))
            cuts = [slice(max(first - starts[i], 0), stop - starts[i]) for i in sources]
            blocks = (TaskRef(self._keys[i]) for i in sources)
            graph[key] = Task(key, _join, DataNode(None, cuts), *blocks)
        return DaskParts(graph, keys, sizes)

    def listed(self, values: Sequence[Any]) -> Parts:
        from dask.task_spec import DataNode

        keys = self._new_keys("listed")
        graph = {key: DataNode(key, value) for key, value in zip(keys, values, strict=True)}
        return DaskParts(graph, keys, self.sizes)

    def only(self, indices: Sequence[int]) -> Parts:
        from dask.optimization import cull

        keys = [self._keys[i] for i in indices]
        return DaskParts(cull(self._graph, keys)[0], keys, [self.sizes[i] for i in indices])

    def _mapped(self, function: Callable[..., Any], sources: Sequence[Any]) -> "DaskParts":
        from dask.task_spec import DataNode, Task, TaskRef

        # The function and its arguments are one node, which is sent once to each worker.
        keys, shared = self._new_keys(function.__name__), _unique("arguments")
        graph = {key: task for source in sources for key, task in source._graph.items()}
        graph[shared] = DataNode(shared, function)
        for key, *inputs in zip(keys, *(source._keys for source in sources), strict=True):
            graph[key] = Task(key, _call, *map(TaskRef, [shared, *inputs]))
        return DaskParts(graph, keys, self.sizes)

    def keep(self) -> Parts:
        from dask.bag import Bag

        graph, name = self._renamed()
        with _large_graphs():
            kept = Bag(graph, name, len(self)).persist(optimize_graph=False, scheduler=_scheduler())
        if _client():
            return DaskParts(dict(kept.__dask_graph__()), kept.__dask_keys__(), self.sizes)
        return self.listed([kept.dask[key] for key in kept.__dask_keys__()])

    def gather(self) -> list[Any]:
        return _compute(self._graph, self._keys)

    def reduce(self, merge: Callable[[Any, Any], Any] = add) -> Any:
        from dask.task_spec import Task, TaskRef

        graph, keys, name = dict(self._graph), self._keys, _unique("merge")
        while len(keys) > 1:
            pairs, keys = batched(keys, 2), []
            for pair in pairs:
                keys.append((name, len(graph)) if len(pair) == 2 else pair[0])
                if len(pair) == 2:
                    graph[keys[-1]] = Task(keys[-1], merge, *map(TaskRef, pair))
        return _compute(graph, keys)[0]

    def as_array(self, like: Array) -> Array:
        import dask.array

        graph, name = self._renamed(*[0] * (like.ndim - 1))
        chunks = self.sizes, *((size,) for size in like.shape[1:])
        return dask.array.Array(graph, name, chunks, meta=like)

    def _new_keys(self, label: str) -> list[Any]:
        name = _unique(label)
        return [(name, index) for index in range(len(self))]

    def _renamed(self, *other_axes: int) -> tuple[dict[Any, Any], str]:
        """The graph, with its results under the keys that a collection expects; and their name."""
        from dask.task_spec import Alias

        name = _unique("part")
        keys: list[Any] = [(name, index, *other_axes) for index in range(len(self))]
        aliases = {new: Alias(new, old) for new, old in zip(keys, self._keys, strict=True)}
        return self._graph | aliases, name


def _unique(label: str) -> str:
    return f"{label}-{uuid4().hex}"


def _call(function: Callable[..., Any], *values: Any) -> Any:
    return function(*values)


def _join(cuts: list[slice], *blocks: Any) -> Any:
    pieces = [getattr(block, "iloc", block)[cut] for block, cut in zip(blocks, cuts, strict=True)]
    if not hasattr(blocks[0], "iloc"):
        return np.concatenate(pieces)  # which hands CuPy's arrays to CuPy
    from dask.dataframe.dispatch import concat

    return concat(pieces)


def _count_rows(block: Any) -> int:
    return int(block.shape[0])


def _scheduler() -> Any:
    import dask.base
    import dask.threaded

    return dask.base.get_scheduler() or dask.threaded.get


def _client() -> Any:
    return getattr(_scheduler(), "__self__", None)


@contextmanager
def _large_graphs() -> Iterator[None]:
    """Dask advises scattering large arguments, but those could not be restored once lost."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _compute(graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
    with _large_graphs():
        return list(_scheduler()(graph, keys))
