"""The CPU compiler, Numba. Only kernel modules import this, and they are imported on first use."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

from gpuselect.backend import instructions
from gpuselect.backend.halting import check_halt
from gpuselect.backend.linking import globals_used, link

# Kernels allocate nothing, so they do without Numba's runtime, whose atomic reference counts
# would otherwise be updated for each array passed to a helper.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_linking = threading.Lock()

# A child that is forked while another thread compiles would find these locks held for ever.
for _lock in (global_compiler_lock, _linking) if hasattr(os, "register_at_fork") else ():
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class _HaltingBetweenPasses(event.Listener):
    """Compiling takes seconds, and may be on a thread that Ctrl-C does not reach."""

    def on_start(self, _event: Any) -> None:
        check_halt()

    def on_end(self, _event: Any) -> None:
        pass


event.register("numba:run_pass", _HaltingBetweenPasses())


class _Cache(FunctionCache):
    def load_overload(self, types: Any, context: Any) -> Any:
        """Two processes that save different types at once can leave one's code under the other."""
        found = super().load_overload(types, context)
        return found if found is not None and found.signature.args == tuple(types) else None

    def save_overload(self, types: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk
            super().save_overload(types, compiled)


class _Unoptimised(JITCodeLibrary):
    """Code that is only ever linked into a kernel.

    Numba would optimise each helper and make machine code of it, with all that it calls, and then
    do so again for each caller. That doubles the time of a first fit.
    """

    def _optimize_functions(self, _module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link in
        linkages = (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        )
        for module, linkage in linkages:
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {
    "no_cpython_wrapper": True,
    "pipeline_class": _HelperCompiler,
}


def cpu_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function`, and the plain functions it calls, on first use. It releases the GIL."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with _linking:
            compiled: Callable[P, R] = _compile_kernel(function)
        return compiled(*args, **kwargs)

    return run


@cache
def _compile_kernel(function: Any) -> Any:
    linked = link(function, "cpu", _compile_helper)
    # Numba names cache files after the function and watches only the file that defines it.
    linked.__qualname__ += "_" + source_digest(function)
    kernel = numba.njit(linked, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles
        kernel._cache = _Cache(linked)
    return kernel


@cache
def _compile_helper(function: Any) -> Any:
    linked = link(function, "cpu", _compile_helper)
    fastmath = {"reassoc", "contract"} if hasattr(function, "sums_in_any_order") else False
    return numba.njit(
        linked,
        fastmath=fastmath,
        forceinline=not hasattr(function, "stays_apart"),
        **_HELPER_OPTIONS,
    )


def source_digest(function: Any) -> str:
    """A hash of every source file and constant that is compiled into `function`."""
    digest = hashlib.sha256(Path(__file__).read_bytes())
    checks_bounds = vars(numba.config)["BOUNDSCHECK"]  # which Numba's cache ignores
    digest.update(b"checked" * bool(checks_bounds))
    for part in sorted(set(_ingredients(function)), key=str):
        digest.update(part.read_bytes() if isinstance(part, Path) else part.encode())
    return digest.hexdigest()[:12]


def _ingredients(function: Any) -> Iterator[Path | str]:
    yield Path(function.__code__.co_filename)
    for name, value in globals_used(function, "cpu"):
        if isinstance(value, FunctionType):
            yield from _ingredients(value)
        elif getattr(value, "__module__", None) == instructions.__name__:
            yield Path(instructions.__file__)
        elif isinstance(value, int | float | np.number):
            yield f"{name}={value}"
