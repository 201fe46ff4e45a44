"""A model as plain JSON values and a list of arrays, and back.

Numbers, text and lists stand for themselves. Anything else is a node, whose first key says what it
is: an `array`, a `value` of a known kind, a `record` with fields, an `object` with a state, the
`name` of a class or function, or the `same` thing as an earlier node with that `id`.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from gpuselect.backend.placement import to_host
from gpuselect.backend.types import HostArray
from gpuselect.saving.names import STEADY, Names
from gpuselect.saving.values import KINDS

_PLAIN = type(None), bool, int, float, str
_MAKERS_OF_BLANKS = "__newobj__", "newObj"  # Python's and scikit-learn's


class UntrustedName(Exception):
    """A file names a class or function that is neither listed nor trusted."""


class Describer:
    def __init__(self, names: Names) -> None:
        self.arrays: list[HostArray] = []
        self.unnamed: list[Any] = []
        """Classes and functions that the caller would have to trust."""
        self._names = names
        self._seen: dict[int, tuple[int, Any]] = {}  # holds each thing, so that no id is reused
        self._unbuilt: set[int] = set()  # what `Builder` would not have made yet

    def describe(self, thing: Any) -> Any:
        if type(thing) in _PLAIN:
            return thing
        if type(thing) is list:
            return list(map(self.describe, thing))
        if isinstance(thing, np.ufunc) or (callable(thing) and hasattr(thing, "__qualname__")):
            return {"name": self._name(thing)}
        if id(thing) in self._unbuilt:
            raise TypeError(f"The model's {type(thing).__qualname__} holds itself.")
        if id(thing) in self._seen:
            return {"same": self._seen[id(thing)][0]}
        number = len(self._seen)
        self._seen[id(thing)] = number, thing
        self._unbuilt.add(id(thing))
        node = self._node(to_host(thing))
        self._unbuilt.discard(id(thing))
        return node | {"id": number}

    def _node(self, thing: Any) -> dict[str, Any]:
        if type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:
            self.arrays.append(thing)
            return {"array": len(self.arrays) - 1}
        for name, kind in KINDS.items():
            if kind.holds(thing):
                return {"value": name, "parts": self.describe(list(kind.take_apart(thing)))}
        if (class_name := self._name(type(thing))) is None:
            return {}
        if (record := _fields_of(thing)) is not None:
            return {"record": class_name, "fields": self._each(record)}
        return {"object": class_name} | self._contents(thing)

    def _contents(self, thing: Any) -> dict[str, Any]:
        maker, arguments, *rest = thing.__reduce_ex__(2)
        state, *items = rest or [None]
        is_blank = maker.__name__ in _MAKERS_OF_BLANKS and arguments == (type(thing),)
        if not (is_blank or maker is type(thing)) or any(part is not None for part in items):
            raise TypeError(f"The model's {type(thing).__qualname__} cannot be rebuilt from data.")
        contents = {} if is_blank else {"arguments": self.describe(list(arguments))}
        self._unbuilt.discard(id(thing))
        if type(state) is dict:
            return contents | {"attributes": self._each(state)}
        return contents | {"state": self.describe(state)}

    def _each(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.describe(attributes[name]) for name in sorted(attributes)}

    def _name(self, thing: Any) -> str | None:
        if (name := self._names.name_of(thing)) is None:
            self.unnamed.append(thing)
        return name


def _fields_of(thing: Any) -> dict[str, Any] | None:
    """Of a named tuple or a plain dataclass."""
    if isinstance(thing, tuple) and hasattr(thing, "_asdict"):
        return dict(thing._asdict())
    if is_dataclass(type(thing)) and not isinstance(thing, BaseEstimator):
        state, names = (
            thing.__getstate__(),
            {field.name for field in fields(type(thing)) if field.init},
        )
        return state if isinstance(state, dict) and state.keys() == names else None
    return None


class Builder:
    def __init__(self, names: Names, read_array: Callable[[int], HostArray]) -> None:
        self.built: dict[int, Any] = {}
        self._names, self._read_array = names, read_array

    def build(self, node: Any) -> Any:
        match node:
            case list():
                return list(map(self.build, node))
            case {"name": name}:
                return self._find(name)
            case {"same": number}:
                return self.built[number]
            case {"array": number}:
                thing = self._read_array(number)
            case {"value": kind, "parts": parts}:
                thing = KINDS[kind].build(*self.build(parts))
            case {"record": name, "fields": record}:
                thing = self._find_class(name)(**self._each(record))
            case {"object": name}:
                thing = self._object(self._find_class(name), node)
            case dict():
                raise ValueError(f"a node has the keys {list(node)}")
            case _:
                return node
        self.built[node["id"]] = thing
        return thing

    def _object(self, kind: Any, node: dict[str, Any]) -> Any:
        thing = kind(*self.build(node["arguments"])) if "arguments" in node else kind.__new__(kind)
        self.built[node["id"]] = thing  # its state may refer to it
        if "attributes" in node:
            state = _default_parameters(kind) | self._each(node["attributes"])
            if node["object"] in STEADY:
                state["_sklearn_version"] = sklearn.__version__
        elif (state := self.build(node["state"])) is None:
            return thing
        if hasattr(thing, "__setstate__"):
            thing.__setstate__(state)
        else:
            vars(thing).update(state)
        return thing

    def _each(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.build(node) for name, node in attributes.items()}

    def _find(self, name: str) -> Any:
        if (thing := self._names.find(name)) is None:
            raise UntrustedName(name)
        return thing

    def _find_class(self, name: str) -> Any:
        if not isinstance(kind := self._find(name), type):
            raise TypeError(f"{name} is not a class")
        return kind


def _default_parameters(kind: type) -> dict[str, Any]:
    """So that an estimator has the parameters that were added after it was saved."""
    parameters = signature(kind).parameters.values() if issubclass(kind, BaseEstimator) else []
    return {p.name: p.default for p in parameters if p.default is not Parameter.empty}
