"""Eight walkers' numbers as one value in compiled code.

A trajectory's loops run over the coordinates, with too few walkers along a row for LLVM to vectorise well. So they
are written on vectors. Arithmetic takes a float for eight copies of it. No lane's result depends on another lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import make_array

from hastings.jit import inline

LANES = 8
Lanes = Any

_WORD = ir.IntType(64)
_VECTOR, _BITS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(_WORD, LANES)
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ONE_BITS, _SQRT_HALF_BITS = 0x3FF0000000000000, 0x3FE6A09E667F3BCD


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    def spread(value: Any, kind: Any) -> Any:
        if kind == _LANES:
            return value
        number, zero = context.cast(builder, value, kind, types.float64), ir.IntType(32)(0)
        first = builder.insert_element(_VECTOR(ir.Undefined), number, zero)
        return builder.shuffle_vector(first, first, ir.VectorType(zero.type, LANES)([0] * LANES))

    return [spread(value, kind) for value, kind in zip(args, signature.args, strict=True)]


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: emit(builder, *_vectors(context, builder, signature, args))


def _llvm(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), args)


def _number(value: float) -> Any:
    return _VECTOR([value] * LANES)


def _less(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), _number(1.0), _number(0.0))


def _define(symbol: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *pair)(_lowering(emit))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.lt, _less)  # 1 or 0, and 0 beside a NaN
_define(operator.gt, lambda builder, a, b: _less(builder, b, a))


def _element(context: Any, builder: Any, kind: Any, rows: Any, row: Any, first: Any) -> Any:
    array = make_array(kind)(context, builder, rows)
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), first)
    return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, rows: Any, row: Any, first: Any) -> Any:
    """``rows[row, first : first + LANES]``."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_element(context, builder, rows, *args), align=8)

    return _LANES(rows, types.int64, types.int64), emit


@intrinsic
def store(_: Any, rows: Any, row: Any, first: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        builder.store(args[3], _element(context, builder, rows, *args[:3]), align=8)

    return types.void(rows, types.int64, types.int64, _LANES), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    return _LANES(value), _lowering(lambda _builder, vector: vector)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``."""
    return _LANES(a, b, c), _lowering(lambda builder, *args: _llvm(builder, "fmuladd", *args))


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _LANES(x), _lowering(lambda builder, vector: _llvm(builder, "sqrt", vector))


@intrinsic
def absolute(_: Any, x: Any) -> Any:
    return _LANES(x), _lowering(lambda builder, vector: _llvm(builder, "fabs", vector))


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, mask: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("!=", mask, _number(0.0)), *choices)

    return _LANES(condition, a, b), _lowering(emit)


@inline
def larger(known: Lanes, new: Lanes) -> Lanes:
    """A ``new`` that is NaN is passed over, as in ``smaller``."""
    return where(known < new, new, known)


@inline
def smaller(known: Lanes, new: Lanes) -> Lanes:
    return where(new < known, new, known)


def _series(builder: Any, x: Any, coefficients: list[float]) -> Any:
    total = _number(coefficients[0])
    for coefficient in coefficients[1:]:
        total = _llvm(builder, "fmuladd", total, x, _number(coefficient))
    return total


def _exp(builder: Any, x: Any) -> Any:
    shifted = _llvm(builder, "fmuladd", x, _number(1 / math.log(2)), _number(_ROUNDER))
    k = builder.fsub(shifted, _number(_ROUNDER))
    rest = _llvm(builder, "fmuladd", k, _number(-_LN2_LOW), _llvm(builder, "fmuladd", k, _number(-_LN2_HIGH), x))
    power = builder.add(builder.shl(builder.bitcast(shifted, _BITS), _BITS([52] * LANES)), _BITS([_ONE_BITS] * LANES))
    series = _series(builder, rest, [1 / math.factorial(n) for n in range(12, -1, -1)])
    return builder.fmul(series, builder.bitcast(power, _VECTOR))


def _log(builder: Any, x: Any) -> Any:
    bits = builder.add(builder.bitcast(x, _BITS), _BITS([_ONE_BITS - _SQRT_HALF_BITS] * LANES))
    k = builder.fsub(builder.sitofp(builder.lshr(bits, _BITS([52] * LANES)), _VECTOR), _number(1023.0))
    fraction = builder.add(builder.and_(bits, _BITS([2**52 - 1] * LANES)), _BITS([_SQRT_HALF_BITS] * LANES))
    fraction = builder.bitcast(fraction, _VECTOR)
    s = builder.fdiv(builder.fsub(fraction, _number(1.0)), builder.fadd(fraction, _number(1.0)))
    twice_atanh = builder.fmul(s, _series(builder, builder.fmul(s, s), [2 / n for n in range(21, 0, -2)]))
    return _llvm(builder, "fmuladd", k, _number(math.log(2)), twice_atanh)


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """For x between -708 and 709."""
    return _LANES(x), _lowering(_exp)


@intrinsic
def log(_: Any, x: Any) -> Any:
    """For an x that is positive, finite and not subnormal."""
    return _LANES(x), _lowering(_log)
