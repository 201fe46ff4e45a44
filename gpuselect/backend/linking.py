"""Kernels and rules are plain functions. This binds one to compiled copies of those it calls."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any


@dataclass(frozen=True)
class PerDevice:
    """A step that shared rules call by one name, and that each device takes in its own way."""

    cpu: Callable[..., Any]
    cuda: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.cpu(*arguments)


def globals_used(function: Any, target: str) -> Iterator[tuple[str, Any]]:
    """`target` is "cpu" or "cuda"."""
    for name in function.__code__.co_names:
        if name in function.__globals__:
            value = function.__globals__[name]
            yield name, getattr(value, target) if isinstance(value, PerDevice) else value


def link(
    function: Any, target: str, compile_helper: Callable[[Any], Any], **substitutes: Any
) -> Any:
    """Copy `function` so that it calls compiled helpers and sees `substitutes` as globals."""
    helpers = {
        name: compile_helper(value)
        for name, value in globals_used(function, target)
        if isinstance(value, FunctionType)
    }
    return FunctionType(function.__code__, function.__globals__ | helpers | substitutes)


def allow_any_order(function: Any) -> None:
    """Let the CPU compiler reorder a function's arithmetic, so that its sums are vectorised.

    This is not a decorator, because `cupyx.jit` warns of those.
    """
    function.sums_in_any_order = True


def keep_apart(*functions: Any) -> None:
    """Do not force these into their callers on the CPU: the copies would be slow to compile."""
    for function in functions:
        function.stays_apart = True
