"""exp, log and their kin, spelt out without branches or calls, so that they run in vector lanes.

Each is right to about one unit in the last place. The methods are those of ``engine.vmath``.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hastings.compile.ir.form import is_finite
from hastings.compile.symbolic.scalars import Scalar, absolute, equal, fma, reinterpret, select, shift, with_derivative

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ONE_BITS, _SQRT_HALF_BITS, _TWO_TO_52_BITS = 0x3FF0000000000000, 0x3FE6A09E667F3BCD, 0x4330000000000000
_UNDERFLOW = -745.5  # below it exp is 0


def _economised(series: list[float], low: float, high: float, terms: int) -> list[float]:
    """Lanczos's economisation: each highest power is traded for lower ones, by way of a Chebyshev polynomial."""
    while len(series) > terms:
        degree = len(series) - 1
        roots = (high + low) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(degree) + 0.5) / degree)
        series = (series - series[0] * np.poly(roots))[1:].tolist()
    return series


# Highest power first
_EXP = _economised([1 / math.factorial(k) for k in range(15, 1, -1)], -0.3466, 0.3466, 10)
_EXPM1 = [1 / math.factorial(k) for k in range(14, 1, -1)]
_ATANH = _economised([2 / k for k in range(25, 1, -2)], 0, 0.0295, 7)  # in s², for 1 + f within a factor √2 of 1
_WIDE_ATANH = _economised([2 / k for k in range(41, 1, -2)], 0, 1 / 9, 10)  # for f from 0 to 1


def polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    """Two interleaved Horner chains in x², to halve the latency."""
    square, chains = x * x, list[Any](coefficients[:2])
    for k in range(2, len(coefficients)):
        chains[k % 2] = fma(chains[k % 2], square, coefficients[k])
    return fma(chains[len(coefficients) % 2], x, chains[1 - len(coefficients) % 2])


def _power_of_two(shifted: Scalar, more: int = 0) -> Scalar:
    """2**(k + more), given k + ROUNDER."""
    return reinterpret(shift(reinterpret(shifted), 52) + (_ONE_BITS + (more << 52)))


def _reduced_exp(x: Scalar, k: Scalar) -> Scalar:
    """exp(x) / 2**k, for the nearest k."""
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    return 1.0 + fma(r * r, polynomial(r, _EXP), r)


@with_derivative
def exp(x: Scalar) -> Scalar:
    x = select(x < -750.0, -750.0, x)
    x = select(x > 710.0, 710.0, x)
    k = fma(x, 1 / math.log(2), ROUNDER) - ROUNDER
    half = fma(k, 0.5, ROUNDER)  # two factors reach the subnormal numbers and infinity
    rest = k - (half - ROUNDER) + ROUNDER
    return _reduced_exp(x, k) * _power_of_two(half) * _power_of_two(rest)


def log_positive(x: Scalar) -> Scalar:
    """Of a number known to be positive, finite and not subnormal."""
    bits = reinterpret(x) + (_ONE_BITS - _SQRT_HALF_BITS)
    k = reinterpret(shift(bits, -52) | _TWO_TO_52_BITS) - (2.0**52 + 1023)
    f = reinterpret((bits & (2**52 - 1)) + _SQRT_HALF_BITS) - 1.0
    s = f / (2.0 + f)
    series = fma(s * s, polynomial(s * s, _ATANH), -f)  # log(1 + f) = 2 atanh(s), and 2s = f - sf
    return fma(k, _LN2_HIGH, fma(s, series, k * _LN2_LOW) + f)


@with_derivative
def log(x: Scalar) -> Scalar:
    tiny = x < 2.0**-1022
    value = log_positive(select(tiny, x * 2.0**54, x)) - select(tiny, 54 * math.log(2), 0.0)
    value = select(equal(x, 0.0), -math.inf, select(x < math.inf, value, x))
    return select(x < 0.0, math.nan, value)


@with_derivative
def log1p(x: Scalar) -> Scalar:
    """Near zero, the part of x that 1 + x rounds away is added back, times about 1 / (1 + x)."""
    u = 1.0 + x
    return log(u) + select(absolute(x) < 0.5, (x - (u - 1.0)) * (2.0 - u), 0.0)


@with_derivative
def expm1(x: Scalar) -> Scalar:
    """Near zero, Taylor's series."""
    return select(absolute(x) < 0.5, fma(x * x, polynomial(x, _EXPM1), x), exp(x) - 1.0)


def odds_of_lesser(a: Scalar, b: Scalar) -> Scalar:
    """exp(-|a - b|)"""
    gap = -absolute(a - b)
    if not (is_finite(a.ref) or is_finite(b.ref)):
        gap = select(equal(a, b), 0.0, gap)  # equal infinities have no difference
    shifted = fma(gap, 1 / math.log(2), ROUNDER)
    scaled = _reduced_exp(gap, shifted - ROUNDER) * _power_of_two(shifted, 54)  # 2**k itself may be subnormal
    return select(gap < _UNDERFLOW, 0.0, scaled * 2.0**-54)


@with_derivative
def logaddexp(a: Scalar, b: Scalar) -> Scalar:
    f = odds_of_lesser(a, b)
    s = f / (2.0 + f)
    return select(a > b, a, b) + fma(s, fma(s * s, polynomial(s * s, _WIDE_ATANH), -f), f)
