"""The cluster that `joblib.parallel_config` names. Its own engine schedules and moves everything.

joblib's backends alone would send shared data with every call, or lose it with a dead worker, so
the data goes by each engine's own broadcast.
"""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, closing, suppress
from importlib import import_module
from itertools import chain, islice
from typing import Any

import joblib

_CALLS_PER_SLOT = 2  # so that a slot's next call is there when it is free
_MOST_SENDINGS = 4
_NO_RESOURCE = "gpuselect keeps its data"


class Cluster(ABC):
    name: str
    n_slots: int
    """The calls that it runs at once."""

    def map[S, T, R](
        self, function: Callable[[S, T], R], shared: S, items: Iterator[T]
    ) -> AbstractContextManager[Iterator[R]]:
        """`function(shared, item)` for each item, in any order. Leaving cancels what is left."""
        return closing(self._map(function, shared, items))

    @abstractmethod
    def _map(self, function: Any, shared: Any, items: Iterator[Any]) -> Generator[Any]: ...


def active_cluster(n_jobs: int | None) -> Cluster | None:
    """A worker has none: it runs a search that it is given by itself."""
    backend, configured = joblib.parallel.get_active_backend()
    kind = type(backend).__name__
    if kind == "DaskDistributedBackend" and not _is_dask_worker():
        return _Dask(backend)
    if kind == "SparkDistributedBackend":
        n_slots = backend.effective_n_jobs(n_jobs or configured or -1)
        return _Spark(n_slots) if n_slots > 1 else None  # joblib would run one job here
    return None


def _is_dask_worker() -> bool:
    with suppress(ValueError):
        return import_module("distributed").get_worker() is not None
    return False


class _Dask(Cluster):
    def __init__(self, backend: Any) -> None:
        self._client, self._options = backend.client, backend.submit_kwargs
        self.n_slots = max(backend.effective_n_jobs(-1), 1)
        self._n_workers = len(self._client.nthreads())
        self.name = f"{self._n_workers} Dask workers"

    def _map(self, function: Any, shared: Any, items: Iterator[Any]) -> Generator[Any]:
        running: dict[Any, Any] = {}
        for sendings_left in reversed(range(_MOST_SENDINGS)):
            items = chain(list(running.values()), items)
            running.clear()
            try:
                yield from self._map_while_held(function, shared, items, running)
                return
            except CancelledError:  # every worker that held `shared` has died
                if not sendings_left:
                    raise

    def _map_while_held(
        self, function: Any, shared: Any, items: Iterator[Any], running: dict[Any, Any]
    ) -> Iterator[Any]:
        """Leaves the calls that did not return in `running`, with their items."""
        client, finished = (
            self._client,
            import_module("distributed").as_completed(loop=self._client.loop),
        )
        (sent,) = client.scatter([_Parcel(shared)], hash=False)
        # Dask drops a worker's copy whenever no call waits for it there. These wait, and never run.
        keepers = client.map(id, [sent] * self._n_workers, pure=False, resources={_NO_RESOURCE: 1})
        try:
            client.replicate(sent)
            while True:
                for item in islice(items, _CALLS_PER_SLOT * self.n_slots - len(running)):
                    call = client.submit(
                        _call, function, sent, _Parcel(item), pure=False, **self._options
                    )
                    running[call] = item
                    finished.add(call)
                if not running:
                    return
                call = next(finished)
                result = call.result()
                del running[call]
                yield result
        finally:
            client.cancel([*running, *keepers, sent])


class _Parcel:
    """Dask would look inside a tuple or a dataclass for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: Any, shared: Any, item: _Parcel) -> Any:
    return function(shared.value, item.value)


def _try(function: Any, shared: Any, item: _Parcel) -> Any:
    """Spark would repeat a call that raises, and then raise an error of its own."""
    try:
        return _call(function, shared, item)
    except Exception as error:
        error.add_note(f"On a Spark worker:\n{traceback.format_exc()}")
        return error


class _Spark(Cluster):
    def __init__(self, n_slots: int) -> None:
        self.n_slots, self.name = n_slots, f"{n_slots} Spark task slots"

    def _map(self, function: Any, shared: Any, items: Iterator[Any]) -> Generator[Any]:
        """In waves, because this backend returns no result until it has them all."""
        session = import_module("pyspark.sql").SparkSession.active()
        has_context = hasattr(session, "_jsc")  # Spark Connect has none, and no broadcasts
        sent = session.sparkContext.broadcast(_ByValue(shared)) if has_context else _Parcel(shared)
        try:
            with joblib.Parallel(self.n_slots, batch_size=1) as parallel:
                while wave := list(map(_Parcel, islice(items, _CALLS_PER_SLOT * self.n_slots))):
                    for result in parallel(joblib.delayed(_try)(function, sent, x) for x in wave):
                        if isinstance(result, Exception):
                            raise result
                        yield result
        finally:
            if not isinstance(sent, _Parcel):
                sent.destroy()


class _ByValue:
    """Unpickles as its value. A broadcast's plain pickle could not carry a notebook's functions."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        cloudpickle = import_module("pyspark.cloudpickle")
        return cloudpickle.loads, (cloudpickle.dumps(self._value),)
