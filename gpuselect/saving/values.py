"""Library values, each as the arguments of a public constructor.

Their private attributes change from release to release, so none is saved.
"""

import datetime as dt
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats
from sklearn import config_context
from sklearn.metrics import check_scoring, make_scorer
from sklearn.utils import Bunch


class Kind(NamedTuple):
    holds: Callable[[Any], bool]
    take_apart: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]


def _exactly(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is kind


def _from(library: str, *names: str) -> Callable[[Any], bool]:
    """By name, for classes that are private or whose library may not be installed."""
    return lambda value: any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == library
        for kind in type(value).__mro__
    )


def _collection(kind: type) -> Kind:
    return Kind(_exactly(kind), iter, lambda *items: kind(items))


def _mapping(kind: type, build: Callable[[Any], Any]) -> Kind:
    def take_apart(mapping: Any) -> Iterable[Any]:
        return list(mapping), list(mapping.values())

    return Kind(_exactly(kind), take_apart, lambda *parts: build(zip(*parts, strict=True)))


def _moment(kind: Any) -> Kind:
    return Kind(_exactly(kind), lambda value: [value.isoformat()], kind.fromisoformat)


def _lazily(module: str, name: str) -> Callable[..., Any]:
    return lambda *parts: getattr(import_module(module), name)(*parts)


def _objects(shape: tuple[int, ...], items: list[Any]) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _sparse_parts(matrix: Any) -> Iterable[Any]:
    cells = matrix.tocoo()
    return sparse.isspmatrix(matrix), matrix.format, matrix.shape, cells.data, cells.coords


def _sparse(is_matrix: bool, layout: str, shape: Any, data: Any, coords: Any) -> Any:
    kind = sparse.coo_matrix if is_matrix else sparse.coo_array
    return kind((data, coords), shape=shape).asformat(layout)


def _bits(state: dict[str, Any]) -> Any:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits = kinds[state["bit_generator"]](0)
    bits.state = state
    return bits


def _random_state(state: Any) -> Any:
    random = np.random.RandomState(_bits(state))
    random.set_state(state)
    return random


def _is_distribution(value: Any) -> bool:
    return _from("scipy", "rv_frozen")(value) and hasattr(stats, value.dist.name)


def _distribution(name: str, arguments: Any, keywords: Any) -> Any:
    family = getattr(stats, name)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise TypeError(f"{name} is not a distribution")
    return family(*arguments, **keywords)


def _scorer_parts(scorer: Any) -> Iterable[Any]:
    routing = (
        scorer._metadata_request.score.requests if "_metadata_request" in vars(scorer) else None
    )
    return scorer._score_func, scorer._response_method, scorer._sign > 0, scorer._kwargs, routing


def _scorer(metric: Any, method: Any, is_score: bool, keywords: Any, routing: Any) -> Any:
    scorer = make_scorer(metric, response_method=method, greater_is_better=is_score, **keywords)
    if routing is not None:
        with config_context(enable_metadata_routing=True):
            scorer.set_score_request(**routing)
    return scorer


# The first that holds a value is its kind. A name is for ever.
KINDS: dict[str, Kind] = {
    "tuple": _collection(tuple),
    "dict": _mapping(dict, dict),
    "scalar": Kind(lambda v: isinstance(v, np.generic), lambda v: [np.array(v)], lambda a: a[()]),
    "objects": Kind(_exactly(np.ndarray), lambda v: (v.shape, list(v.flat)), _objects),
    "masked": Kind(
        _exactly(np.ma.MaskedArray),
        lambda v: (v.data, np.ma.getmaskarray(v)),
        np.ma.MaskedArray,
    ),
    "dtype": Kind(lambda v: isinstance(v, np.dtype), lambda v: [np.empty(0, v)], lambda a: a.dtype),
    "sparse": Kind(sparse.issparse, _sparse_parts, _sparse),
    "set": _collection(set),
    "frozenset": _collection(frozenset),
    "bunch": _mapping(Bunch, lambda items: Bunch(**dict(items))),
    "ordered dict": _mapping(OrderedDict, OrderedDict),
    "default dict": Kind(_exactly(defaultdict), lambda v: (v.default_factory, {**v}), defaultdict),
    "slice": Kind(_exactly(slice), lambda v: (v.start, v.stop, v.step), slice),
    "range": Kind(_exactly(range), lambda v: (v.start, v.stop, v.step), range),
    "bytes": Kind(_exactly(bytes), lambda v: [v.hex()], bytes.fromhex),
    "decimal": Kind(_exactly(Decimal), lambda v: [str(v)], Decimal),
    "path": Kind(lambda v: isinstance(v, PurePath), lambda v: [v.as_posix()], Path),
    "date": _moment(dt.date),
    "time": _moment(dt.time),
    "datetime": _moment(dt.datetime),
    "timedelta": Kind(
        _exactly(dt.timedelta), lambda v: (v.days, v.seconds, v.microseconds), dt.timedelta
    ),
    "partial": Kind(
        _exactly(partial),
        lambda v: (v.func, v.args, v.keywords),
        lambda function, arguments, keywords: partial(function, *arguments, **keywords),
    ),
    "random state": Kind(
        _exactly(np.random.RandomState), lambda v: [v.get_state(legacy=False)], _random_state
    ),
    "generator": Kind(
        _exactly(np.random.Generator),
        lambda v: [v.bit_generator.state],
        lambda state: np.random.Generator(_bits(state)),
    ),
    "distribution": Kind(_is_distribution, lambda v: (v.dist.name, v.args, v.kwds), _distribution),
    "spline": Kind(
        _from("scipy", "BSpline"),
        lambda v: (v.t, v.c, v.k, v.extrapolate),
        _lazily("scipy.interpolate", "BSpline"),
    ),
    "multinomial loss": Kind(
        _from("sklearn", "CyHalfMultinomialLoss"),
        lambda _: [],
        _lazily("sklearn._loss._loss", "CyHalfMultinomialLoss"),
    ),
    "scorer": Kind(lambda v: type(v) is type(make_scorer(max)), _scorer_parts, _scorer),
    "own scorer": Kind(
        _from("sklearn", "_PassthroughScorer"), lambda v: [v._estimator], check_scoring
    ),
    "pandas index": Kind(
        _from("pandas", "Index"), lambda v: [v.to_numpy()], _lazily("pandas", "Index")
    ),
    "pandas series": Kind(
        _from("pandas", "Series"), lambda v: (v.to_numpy(), v.index), _lazily("pandas", "Series")
    ),
    "pandas timestamp": Kind(
        _from("pandas", "Timestamp"), lambda v: [v.isoformat()], _lazily("pandas", "Timestamp")
    ),
    "pandas interval": Kind(
        _from("pandas", "Interval"),
        lambda v: (v.left, v.right, v.closed),
        _lazily("pandas", "Interval"),
    ),
    "pandas missing": Kind(
        _from("pandas", "NAType"), lambda _: [], lambda: import_module("pandas").NA
    ),
}
