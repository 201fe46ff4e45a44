"""Checks on parameter values. scikit-learn's own are not public."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from math import inf
from numbers import Integral, Number, Real
from typing import Any

import numpy as np

from gpuselect.backend.errors import NotSupportedError
from gpuselect.backend.placement import DEVICE_NAMES, is_device_list, is_device_name


@dataclass(frozen=True)
class Domain:
    """A set of values, and its description for error messages."""

    contains: Callable[[Any], bool]
    description: str

    def __or__(self, other: "Domain") -> "Domain":
        return Domain(
            lambda value: self.contains(value) or other.contains(value),
            f"{self.description} or {other.description}",
        )


def integers(lowest: int, highest: float = inf) -> Domain:
    bounds = f"of at least {lowest}" if highest == inf else f"from {lowest} to {highest}"
    return Domain(
        lambda value: isinstance(value, Integral) and lowest <= int(value) <= highest,
        f"an integer {bounds}",
    )


def reals(lowest: float, highest: float = inf) -> Domain:
    bounds = f"of at least {lowest}" if highest == inf else f"from {lowest} to {highest}"
    return Domain(
        lambda value: isinstance(value, Real) and lowest <= float(value) <= highest and value < inf,
        f"a finite number {bounds}",
    )


def fractions(interval: str, contains: Callable[[Any], bool]) -> Domain:
    """Floats only, because an integer in the same place means a count."""
    return Domain(
        lambda value: isinstance(value, float | np.floating) and contains(value),
        f"a float in {interval}",
    )


def options(*names: str) -> Domain:
    return Domain(
        lambda value: isinstance(value, str) and value in names, " or ".join(map(repr, names))
    )


def instances(kind: Any, description: str) -> Domain:
    return Domain(lambda value: isinstance(value, kind), description)


NONE = instances(type(None), "None")
BOOLEAN = instances(bool | np.bool_, "a boolean")
PROBABILITY = fractions("(0, 1)", lambda value: 0 < value < 1)
CALLABLE = Domain(callable, "a callable")
DEVICE = Domain(is_device_name, DEVICE_NAMES)
DEVICES = DEVICE | Domain(is_device_list, '"cuda:all" or a list of different GPUs as "cuda:N"')
N_JOBS = NONE | Domain(lambda n: isinstance(n, Integral) and n != 0, "an integer other than 0")
RANDOM_STATE = NONE | integers(0, 2**32 - 1) | instances(np.random.RandomState, "a RandomState")
CLASS_WEIGHTS = NONE | instances(dict, "a dict") | options("balanced")
POSITIVE = Domain(lambda value: reals(0).contains(value) and value > 0, "a finite number above 0")
VERBOSE = integers(0) | BOOLEAN


def keep_parameters(arguments: Mapping[str, Any]) -> None:
    """Given a constructor's `locals()`, store each as an attribute, as scikit-learn requires."""
    vars(arguments["self"]).update({k: v for k, v in arguments.items() if k != "self"})


def as_key(value: Any) -> str:
    """A list-like parameter as text. The `repr` of a long array leaves values out."""
    return repr(value if isinstance(value, dict) else np.asarray(value, object).tolist())


def identity(value: Any) -> Hashable:
    """Equal for parameter values that are sure to mean the same."""
    if isinstance(value, tuple | list):
        return type(value), *map(identity, value)
    if isinstance(value, dict):
        return dict, *((identity(k), identity(v)) for k, v in value.items())
    return (type(value), value) if isinstance(value, Number | str) else id(value)


def check_domains(owner: str, values: Mapping[str, Any], domains: Mapping[str, Domain]) -> None:
    for name, domain in domains.items():
        if not domain.contains(values[name]):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {domain.description}. "
                f"Got {values[name]!r} instead."
            )


def refuse_unsupported(
    owner: str, values: Mapping[str, Any], unsupported: Mapping[str, Callable[[Any], Any]]
) -> None:
    for name, is_unsupported in unsupported.items():
        if name in values and is_unsupported(values[name]):
            raise NotSupportedError(
                f"{name}={values[name]!r} is not supported by gpuselect's {owner}. "
                "scikit-learn's estimator of that name has it, and works in gpuselect's searches."
            )
