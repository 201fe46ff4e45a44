"""Kernels and rules are plain functions. This binds one to compiled copies of those it calls."""

from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any


def globals_used(function: Any) -> Iterator[tuple[str, Any]]:
    for name in function.__code__.co_names:
        if name in function.__globals__:
            yield name, function.__globals__[name]


def link(function: Any, compile_helper: Callable[[Any], Any], **substitutes: Any) -> Any:
    """Copy `function` so that it calls compiled helpers and sees `substitutes` as globals."""
    helpers = {
        name: compile_helper(value)
        for name, value in globals_used(function)
        if isinstance(value, FunctionType)
    }
    return FunctionType(function.__code__, function.__globals__ | helpers | substitutes)
