"""Single CPU instructions that Python has no way to spell, for Numba kernels."""

import sys
from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from gpuselect.backend.types import Array

_WORD = ir.IntType(64)


def _first_word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


def _lowest_set_bit(_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, True))

    return numba.int64(word), emit


def _add_pair(_context: Any, array: Any, place: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair_type = ir.VectorType(_WORD, 2)
        word = builder.gep(_first_word(context, builder, signature, arguments), [arguments[1]])
        address, pair = builder.bitcast(word, pair_type.as_pointer()), pair_type(ir.Undefined)
        for lane, value in enumerate(arguments[2:]):
            pair = builder.insert_element(pair, value, _WORD(lane))
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)

    return numba.void(array, numba.int64, numba.int64, numba.int64), emit


def _prefetch(_context: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = builder.gep(_first_word(context, builder, signature, arguments), [arguments[1]])
        address, flag = builder.bitcast(item, cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # a read of data, kept close

    return numba.void(array, numba.int64), emit


def _count_up(_context: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = _first_word(context, builder, signature, arguments)
        return builder.atomic_rmw("add", word, _WORD(1), "seq_cst")

    return numba.int64(counter), emit


def _read_count(_context: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = _first_word(context, builder, signature, arguments)
        return builder.load_atomic(word, "acquire", 8, typ=_WORD)

    return numba.int64(counter), emit


def _yield_core(_context: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return numba.void(), emit


lowest_set_bit = cast("Callable[[int], int]", intrinsic(_lowest_set_bit))
"""The index of the lowest set bit of a 64-bit word that is not zero."""
add_pair = cast("Callable[[Array, int, int, int], None]", intrinsic(_add_pair))
"""Add two numbers to neighbouring words of a contiguous int64 array, in one vector addition."""
prefetch = cast("Callable[[Array, int], None]", intrinsic(_prefetch))
"""Start to bring an item of a contiguous array into the cache."""
count_up = cast("Callable[[Array], int]", intrinsic(_count_up))
"""Add 1 to an array's first word, atomically. Returns what it held."""
read_count = cast("Callable[[Array], int]", intrinsic(_read_count))
yield_core = cast("Callable[[], None]", intrinsic(_yield_core))
