"""A numba type for a few floats in SIMD registers.

numba leaves short loops over arrays scalar, as it may neither reorder a sum nor assume that arrays do not
overlap. Here the order is fixed, so every run rounds alike. Of two operands, the shorter one has each of its
lanes repeated. A `Size` is a tuple of that length, which is part of its type.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from ringwatch_models.prefetch import emit_prefetch

Size = tuple[int, ...]
# Terms of the series that give exp to the last bit or two, by the width of a float.
EXP_TERMS = {32: 8, 64: 14}
CACHE_LINE_BITS = 512
LN2_HIGH, LN2_LOW = 0.693359375, -2.121944400546905827679e-4


class Vector(types.Type):
    def __init__(self, dtype: types.Float, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    start = builder.gep(data, [builder.mul(arguments[1], arguments[1].type(vector.lanes))])
    return builder.bitcast(start, context.get_value_type(vector).as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any, size: Any) -> Any:
    """The run of that size with the number `at`, in a contiguous array."""
    vector = Vector(array.dtype, len(size))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=1)

    return vector(array, types.intp, size), generate


@intrinsic
def fetch(_: Any, array: Any, at: Any, size: Any) -> Any:
    """Start bringing into the cache what `load` will read."""
    vector = Vector(array.dtype, len(size))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _address(context, builder, signature, arguments, vector)
        for bit in range(0, vector.lanes * vector.dtype.bitwidth, CACHE_LINE_BITS):
            emit_prefetch(builder, start, bit // 8)

    return types.void(array, types.intp, size), generate


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def zeros(_: Any, array: Any, size: Any) -> Any:
    vector = Vector(array.dtype, len(size))
    return vector(array, size), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def sums(_: Any, vector: Any, size: Any) -> Any:
    """Add neighbouring lanes until `size` are left."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = arguments[0]
        while (length := terms.type.count // len(size)) > 1:
            step = length if length % 2 else 2
            terms, *rest = (_pick(builder, terms, [*range(at, terms.type.count, step)]) for at in range(step))
            for part in rest:
                terms = builder.fadd(terms, part)
        return terms

    return Vector(vector.dtype, len(size))(vector, size), generate


def _lane_by_lane(operation: Callable[..., Any], *operands: Any) -> Any:
    """Signature and code of an operation on vectors and plain numbers."""
    widest = max((kind for kind in operands if isinstance(kind, Vector)), key=lambda kind: kind.lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def widened(value: Any, kind: Any) -> Any:
            if not isinstance(kind, Vector):
                value = context.cast(builder, value, kind, widest.dtype)
                value = builder.insert_element(ir.VectorType(value.type, 1)(None), value, ir.IntType(32)(0))
            return _pick(
                builder, value, [at * value.type.count // widest.lanes for at in range(widest.lanes)]
            )

        return operation(builder, *map(widened, arguments, operands))

    return widest(*operands), generate


@intrinsic
def if_negative(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def choose(builder: Any, test: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", test, test.type(None)), *choices)

    return _lane_by_lane(choose, test, then, otherwise)


@intrinsic
def decay(_: Any, vector: Any) -> Any:
    """exp(-|x|), by a series, because a call to the C library would take the lanes one at a time."""
    bits, limits = vector.dtype.bitwidth, np.finfo(str(vector.dtype))

    def series(builder: Any, x: Any) -> Any:
        whole = ir.VectorType(ir.IntType(bits), vector.lanes)

        def constant(value: float, kind: Any = x.type) -> Any:
            return kind([kind.element(value)] * vector.lanes)

        size = builder.bitcast(
            builder.and_(builder.bitcast(x, whole), constant(2 ** (bits - 1) - 1, whole)), x.type
        )
        most = constant(-math.log(limits.smallest_normal) - 1)
        size = builder.select(builder.fcmp_ordered(">", size, most), most, size)
        halvings = builder.fptosi(
            builder.fadd(builder.fmul(size, constant(1 / math.log(2))), constant(0.5)), whole
        )
        high, low = (
            builder.fmul(builder.sitofp(halvings, x.type), constant(part)) for part in (LN2_HIGH, LN2_LOW)
        )
        rest, value = builder.fadd(builder.fsub(high, size), low), constant(0.0)
        for power in reversed(range(EXP_TERMS[bits])):
            value = builder.fadd(builder.fmul(value, rest), constant(1 / math.factorial(power)))
        exponent = builder.sub(constant(limits.maxexp - 1, whole), halvings)
        return builder.fmul(
            value, builder.bitcast(builder.shl(exponent, constant(limits.nmant, whole)), x.type)
        )

    return _lane_by_lane(series, vector)


def _define(symbols: tuple[Any, ...], instruction: Callable[..., Any]) -> None:
    @intrinsic
    def operate(_: Any, left: Any, right: Any) -> Any:
        return _lane_by_lane(instruction, left, right)

    def on_vectors(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures.
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: operate(left, right)
        return None

    for symbol in symbols:
        overload(symbol)(on_vectors)


_define((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define((operator.sub,), ir.IRBuilder.fsub)
_define((operator.mul,), ir.IRBuilder.fmul)
_define((operator.truediv,), ir.IRBuilder.fdiv)
