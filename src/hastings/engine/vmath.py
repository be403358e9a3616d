"""Elementary functions without branches or library calls, so that loops over walkers vectorise.

Each is right to about one unit in the last place, and gives the same bits in a vector lane as on its own.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hastings.jit import inline

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ONE_BITS = 0x3FF0000000000000
_EXP = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_ATANH = tuple(2 / k for k in range(21, 1, -2))
_SIN = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(15, 1, -2))
_COS = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(16, 0, -2))


@intrinsic
def to_bits(_: Any, value: Any) -> Any:
    return types.uint64(types.float64), lambda _c, builder, _s, args: builder.bitcast(args[0], ir.IntType(64))


@intrinsic
def from_bits(_: Any, value: Any) -> Any:
    return types.float64(types.uint64), lambda _c, builder, _s, args: builder.bitcast(args[0], ir.DoubleType())


def _multiply_add(builder: Any, *args: Any) -> Any:
    double = ir.DoubleType()
    fused = builder.module.declare_intrinsic("llvm.fmuladd", [double], ir.FunctionType(double, [double] * 3))
    return builder.call(fused, args)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, in one instruction where the processor has it."""
    return types.float64(*[types.float64] * 3), lambda _c, builder, _s, args: _multiply_add(builder, *args)


@intrinsic
def _polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Highest power first. Two interleaved Horner chains in x², to halve the latency."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        square = builder.fmul(args[0], args[0])
        terms = [builder.extract_value(args[1], k) for k in range(coefficients.count)]
        chains = terms[:2]
        for k in range(2, len(terms)):
            chains[k % 2] = _multiply_add(builder, chains[k % 2], square, terms[k])
        return _multiply_add(builder, chains[len(terms) % 2], args[0], chains[1 - len(terms) % 2])

    return types.float64(types.float64, coefficients), emit


@inline
def _power_of_two(shifted: float) -> float:
    """2**k, given k + _ROUNDER."""
    return from_bits((to_bits(shifted) << np.uint64(52)) + np.uint64(_ONE_BITS))


@inline
def exp(x: float) -> float:
    x = -750.0 if x < -750.0 else x
    x = 710.0 if x > 710.0 else x
    k = fma(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    half = fma(k, 0.5, _ROUNDER)  # two factors reach the subnormal numbers and infinity
    rest = k - (half - _ROUNDER) + _ROUNDER
    return (1.0 + fma(r * r, _polynomial(r, _EXP), r)) * _power_of_two(half) * _power_of_two(rest)


@inline
def log_positive(x: float) -> float:
    """The logarithm of a number known to be positive, finite and not subnormal."""
    bits = to_bits(x) + np.uint64(_ONE_BITS - _SQRT_HALF_BITS)
    k = from_bits((bits >> np.uint64(52)) | np.uint64(0x4330000000000000)) - (2.0**52 + 1023)
    f = from_bits((bits & np.uint64(2**52 - 1)) + np.uint64(_SQRT_HALF_BITS)) - 1.0
    s = f / (2.0 + f)
    series = fma(s * s, _polynomial(s * s, _ATANH), -f)  # log(1 + f) = 2 atanh(s), and 2s = f - sf
    return fma(k, _LN2_HIGH, fma(s, series, k * _LN2_LOW) + f)


@inline
def log(x: float) -> float:
    tiny = x < 2.0**-1022
    value = log_positive(x * 2.0**54 if tiny else x) - (54 * math.log(2) if tiny else 0.0)
    value = value if x < np.inf else x
    value = -np.inf if x == 0.0 else value
    return np.nan if x < 0.0 else value


@inline
def cos_sin(turns: float) -> tuple[float, float]:
    """The cosine and sine of ``2π turns``."""
    shifted = fma(turns, 4.0, _ROUNDER)
    quadrant = to_bits(shifted)
    r = fma(shifted - _ROUNDER, -0.25, turns) * (2 * math.pi)
    sin = fma(r * r * r, _polynomial(r * r, _SIN), r)
    cos = fma(r * r, _polynomial(r * r, _COS), 1.0)
    odd = (quadrant & np.uint64(1)) != np.uint64(0)
    first, second = (-sin if odd else cos), (cos if odd else sin)
    sign = (quadrant >> np.uint64(1)) << np.uint64(63)
    return from_bits(to_bits(first) ^ sign), from_bits(to_bits(second) ^ sign)
