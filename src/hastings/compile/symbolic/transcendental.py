"""Sines and log-gamma functions in vector lanes. Where a formula does not hold, the library's loop is called."""

import math
from typing import Any

import numpy as np

from hastings.compile.symbolic.exponentials import ROUNDER, log_positive, polynomial
from hastings.compile.symbolic.foreign import call_ufunc
from hastings.compile.symbolic.scalars import Scalar, absolute, fma, negate, reinterpret, select, shift, unequal

# π/2 in parts of 33, 33 and 53 bits, so that the first two times a count below 2**20 are exact (Cody and Waite)
_HALF_PI = 1.57079632673412561417e00, 6.07710050630396597660e-11, 2.02226624879595063154e-21
_WIDEST_ANGLE = 1.6e6
_SIN = [(-1) ** (k // 2) / math.factorial(k) for k in range(17, 1, -2)]
_COS = [(-1) ** (k // 2) / math.factorial(k) for k in range(16, 0, -2)]

_BERNOULLI = {16: -3617 / 510, 14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
_ASYMPTOTIC = 8  # from here on, Stirling's series with those terms is right to rounding
_SMALLEST, _LARGEST = 1e-280, 1e280


def _or_else(holds: Scalar, value: Scalar, ufunc: np.ufunc, x: Scalar) -> Scalar:
    return select(holds, value, call_ufunc(ufunc, x, where=negate(holds)))


def sine(ufunc: np.ufunc, x: Scalar) -> Scalar:
    """``np.sin`` or ``np.cos``, to about one unit in the last place."""
    shifted = fma(x, 2 / math.pi, ROUNDER)
    k, r = shifted - ROUNDER, x
    for part in _HALF_PI:
        r = r - k * part
    sin, cos = fma(r * r * r, polynomial(r * r, _SIN), r), fma(r * r, polynomial(r * r, _COS), 1.0)
    quadrant = reinterpret(shifted) + int(ufunc is np.cos)
    size = reinterpret(select(unequal(quadrant & 1, 0), cos, select(unequal(x, 0.0), sin, x)))  # -0.0 stays so
    return _or_else(absolute(x) < _WIDEST_ANGLE, reinterpret(size ^ shift(shift(quadrant, -1), 63)), ufunc, x)


def _raised(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """A z that is large enough, and the P and dP/dx for which Γ(z) = P Γ(x)."""
    product: Any = x
    slope: Any = 1.0
    for k in range(1, _ASYMPTOTIC):
        product, slope = product * (x + k), fma(slope, x + k, product)
    small = x < _ASYMPTOTIC
    return select(small, x + _ASYMPTOTIC, x), select(small, product, 1.0), select(small, slope, 0.0)


def log_gamma(ufunc: np.ufunc, x: Scalar) -> Scalar:
    """``gammaln``, with an absolute error of about 1e-14 near its zeros."""
    z, product, _ = _raised(x)
    w = 1.0 / z
    series = fma(w, polynomial(w * w, [b / (n * (n - 1)) for n, b in _BERNOULLI.items()]), math.log(2 * math.pi) / 2)
    value = fma(z - 0.5, log_positive(z), series - z) - log_positive(product)
    return _or_else((x > _SMALLEST) & (x < _LARGEST), value, ufunc, x)


def digamma(ufunc: np.ufunc, x: Scalar) -> Scalar:
    z, product, slope = _raised(x)
    w = 1.0 / z
    series = w * fma(w, polynomial(w * w, [b / n for n, b in _BERNOULLI.items()]), 0.5)
    return _or_else((x > _SMALLEST) & (x < _LARGEST), log_positive(z) - series - slope / product, ufunc, x)
