"""Ask the processor for memory ahead of its use, which numba has no word for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

READ, KEEP_IN_EVERY_CACHE, DATA = 0, 3, 1


def emit_prefetch(builder: ir.IRBuilder, start: ir.Value, offset: ir.Value | int) -> None:
    """Of the cache line so many bytes after `start`."""
    address = cgutils.pointer_add(builder, start, offset, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    hints = map(cgutils.int32_t, (READ, KEEP_IN_EVERY_CACHE, DATA))
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *hints])


@intrinsic
def prefetch(_: Any, array: types.Array, index: types.Integer) -> tuple[Any, Callable[..., None]]:
    """Start loading the beginning of `array[index]`. An index out of range does no harm."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        values = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(values.strides, 0))
        emit_prefetch(builder, values.data, offset)

    return types.void(array, types.intp), generate
