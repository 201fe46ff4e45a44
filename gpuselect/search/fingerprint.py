"""What a search's scores depend on, in a form that is equal in any process, machine or release.

So nothing here is pickled or hashed by Python, libraries' objects are known by their public
names, and parameters that have their default values are left out.
"""

import dis
import hashlib
import inspect
import json
import re
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from numbers import Integral, Real
from typing import Any

import joblib
import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import LeaveOneOut

from gpuselect.backend.partitions import DaskParts, gather, is_dask
from gpuselect.backend.placement import to_host
from gpuselect.search.evaluation import Options
from gpuselect.search.task import OUT_OF_BAG, Task

_CHANGE_NO_SCORE = {"checkpoint", "device", "n_jobs", "pre_dispatch", "verbose"}
_SCORER_PARTS = "_score_func", "_sign", "_kwargs", "_response_method"
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_ADDRESS = re.compile(" at 0x[0-9a-fA-F]+")
_VALUES_AT_ONCE = 2**20


def fingerprint(
    task: Task, settings: Sequence[Mapping[str, Any]], options: Options
) -> dict[str, str]:
    """A digest of each thing that a search was given. `task.cv` must be able to split twice."""
    metadata = [task.fit_params, *(scorer.params for scorer in task.scorers)]
    parts = {
        "X": task.X,
        "y": task.y,
        "sample_weight or fit parameters": [of_one for of_one in metadata if of_one],
        "groups": {k: v for k, v in task.split_params.items() if v is not None},
        "splits": _splits(task),
        "estimator": task.estimator,
        "grid": settings,
        "scoring": {one.name: one.standard_name or one.call for one in task.scorers},
        "error_score": options.error_score,
        "return_train_score": options.return_train_score,
    }
    return {name: digest(value) for name, value in parts.items()}


def digest(value: Any) -> str:
    return _hash([json.dumps(_describe(value, ()), sort_keys=True).encode()])


def _hash(parts: Iterable[Any]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part)
    return hashed.hexdigest()[:32]


def _splits(task: Task) -> Any:
    if task.cv == OUT_OF_BAG or type(task.cv) is LeaveOneOut or is_dask(task.X):
        return task.cv
    # A copy, so that a generator in the splitter is not moved on.
    splits = task.with_splits(deepcopy(task.cv), task.expected_splits).splits()
    return [[_array(split.train), _array(split.test)] for split in splits]


def _describe(value: Any, around: tuple[int, ...]) -> Any:
    """As JSON's types. `around` has the objects that hold this one, in case it holds them too."""
    if value is None or isinstance(value, str | bool | np.bool_):
        return bool(value) if isinstance(value, np.bool_) else value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if id(value) in around:
        return "itself"
    inner = partial(_describe, around=(*around, id(value)))
    if isinstance(value, Mapping):
        return {json.dumps(inner(key)): inner(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(json.dumps, map(inner, value)))
    if isinstance(value, list | tuple | range):
        return list(map(inner, value))
    if isinstance(value, type) or inspect.ismodule(value):
        return _name(value)
    if is_dask(value):
        return gather(digest, DaskParts.of(value))
    if hasattr(value, "shape"):
        return _table(to_host(value))
    return [_name(value if hasattr(value, "__qualname__") else type(value)), inner(_parts(value))]


def _name(named: Any) -> str:
    """Without the modules between its package and itself, which libraries move about."""
    package = str(getattr(named, "__module__", "")).split(".")[0]
    return f"{package}.{getattr(named, '__qualname__', named.__name__)}"


def _parts(value: Any) -> Any:
    if isinstance(value, FrozenEstimator):
        return joblib.hash(value)  # what it has learnt has no lasting form
    if hasattr(value, "get_params"):
        return _changed_parameters(value)
    if isinstance(value, np.random.RandomState):
        return value.get_state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if inspect.ismethod(value):
        return value.__func__, value.__self__
    if inspect.isfunction(value):
        return _own_code(value)
    if hasattr(value, _SCORER_PARTS[0]):
        return [getattr(value, name, None) for name in _SCORER_PARTS]
    if hasattr(value, "__qualname__"):
        return None
    return getattr(value, "__dict__", None) or _ADDRESS.sub("", str(value))


def _changed_parameters(estimator: Any) -> dict[str, Any]:
    declared = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in _CHANGE_NO_SCORE
        and (name not in declared or repr(declared[name].default) != repr(value))
    }


def _own_code(function: Any) -> Any:
    """The user's functions are known by their source too, and by the constants they close over."""
    code = function.__code__
    if code.co_filename.startswith(_LIBRARIES) or _name(function).startswith("gpuselect."):
        return None
    source: Any = code.co_code.hex(), [c for c in code.co_consts if not inspect.iscode(c)]
    with suppress(OSError):
        source = inspect.getsource(code).split()
    changed = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
    constants = {
        name: value
        for name, value in inspect.getclosurevars(function).nonlocals.items()
        if name not in changed and not isinstance(value, list | dict | set)
    }
    return source, function.__defaults__, function.__kwdefaults__, constants


def _table(table: Any) -> Any:
    if sparse.issparse(table):
        rows = sparse.csr_array(table, copy=True)
        rows.sum_duplicates()
        return [rows.shape, *map(_array, (rows.data, rows.indices, rows.indptr))]
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return _array(np.asarray(table))
    return [[str(c.name), _categories(c), _array(c.to_numpy())] for c in frame.iter_columns()]


def _categories(column: Any) -> list[str] | bool:
    """Their order counts only if it means something."""
    if nw.is_ordered_categorical(column):
        return list(map(str, column.cat.get_categories()))
    return column.dtype in (nw.Categorical, nw.Enum)


def _array(array: Any) -> list[Any]:
    return [array.shape, _hash(_blocks(np.atleast_1d(array)))]


def _blocks(array: Any) -> Iterator[Any]:
    """Its values in one layout and byte order. A memory map is never read all at once."""
    kind, n_rows = array.dtype.kind, max(_VALUES_AT_ONCE // max(array[:1].size, 1), 1)
    dtype = "<i8" if kind in "biu" else array.dtype.newbyteorder("<") if kind in "fc" else None
    for first in range(0, len(array), n_rows):
        block = array[first : first + n_rows]
        if dtype is None:
            yield json.dumps(list(map(str, block.ravel()))).encode()
        else:
            yield np.ascontiguousarray(block, dtype)
