"""Ufuncs on one element. The common ones are spelt out without branches or calls, so that loops vectorise."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.compile.symbolic import scalars
from hastings.compile.symbolic.exponentials import exp, expm1, log, log1p, logaddexp
from hastings.compile.symbolic.foreign import call_ufunc
from hastings.compile.symbolic.scalars import (
    Scalar,
    absolute,
    differentiable,
    equal,
    intrinsic,
    kind_of,
    select,
    truth,
    unequal,
)
from hastings.compile.symbolic.trace import code
from hastings.compile.symbolic.transcendental import log_gamma, sine


def is_simple_exponent(exponent: Any) -> bool:
    return not isinstance(exponent, Scalar) and (abs(exponent) == 0.5 or (abs(exponent) <= 32 and exponent % 1 == 0))


def power(base: Scalar, exponent: Any, multiply: Callable[[Any, Any], Any] = scalars.multiply) -> Any:
    """An integer to a power that might be negative is a float, as Python has it."""
    if not is_simple_exponent(exponent):
        return differentiable("power", functools.partial(intrinsic, "pow"), base, exponent)
    base = scalars.cast(base, scalars.widest(base.kind, kind_of(exponent), "i"), base.python)
    if exponent < 0:
        return 1.0 / power(scalars.cast(base, "f"), -exponent)
    if exponent == 0.5:
        return intrinsic("sqrt", base)
    if exponent <= 1:
        return base if exponent else scalars.cast(1, base.kind)
    half = power(base, int(exponent) // 2, multiply)
    return multiply(multiply(half, half), base) if exponent % 2 else multiply(half, half)


def array_power(base: Scalar, exponent: Any) -> Any:
    if kind_of(exponent) != "f" or is_simple_exponent(exponent):
        return power(base, exponent)
    return differentiable("power", _by_logarithm, base, exponent)


def _by_logarithm(base: Scalar, exponent: Any) -> Scalar:
    """As exp(y log |x|), which vectorises and loses about |y log x| units in the last place."""
    size = absolute(scalars.cast(base, "f"))
    value = select(equal(exponent, 0.0) | equal(size, 1.0), 1.0, exp(exponent * log(size)))
    whole, even = (equal(intrinsic("floor", y), y) for y in (exponent, exponent * 0.5))
    signed = select(whole, select(even, value, intrinsic("copysign", value, base)), value)
    return select(scalars.negate(whole) & (base < 0) & (size < math.inf), math.nan, signed)


def _floor_divmod(part: int, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    if "f" in (kind_of(a), kind_of(b)):
        return call_ufunc(ufunc, scalars.cast(a, "f"), scalars.cast(b, "f"))
    awkward = equal(b, 0) | equal(b, -1)  # the processor traps on these
    divisor = select(awkward, 1, b)
    whole, rest = scalars.quotient(a, divisor), scalars.residue(a, divisor)
    short = unequal(rest, 0) & scalars.differ(rest < 0, divisor < 0)
    return select(short, rest + divisor, rest) if part else select(awkward, a * b, whole - short)


def _rounding(name: str) -> Callable[[Scalar], Scalar]:
    return lambda x: intrinsic(name, x) if x.kind == "f" else x


def _floats(kernel: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: kernel(*(scalars.cast(value, "f") for value in values))


_WITH_DERIVATIVES: dict[str, Callable[..., Any]] = {
    **{ufunc.__name__: functools.partial(sine, ufunc) for ufunc in (np.sin, np.cos)},
    "expit": lambda x: 1.0 / (1.0 + exp(-x)),
    "xlogy": lambda x, y: select(equal(x, 0.0) & equal(y, y), 0.0, x * log(y)),
    "xlog1py": lambda x, y: select(equal(x, 0.0) & equal(y, y), 0.0, x * log1p(y)),
}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(differentiable, name, kernel) for name, kernel in _WITH_DERIVATIVES.items()},
    **{name: functools.partial(intrinsic, name) for name in ("sqrt", "fabs", "copysign", "rint")},
    **{kernel.__name__: kernel for kernel in (exp, log, log1p, expm1, logaddexp)},
    "log_expit": lambda x: -logaddexp(0.0, -x),
    "isnan": lambda x: unequal(x, x),
    "isinf": lambda x: equal(absolute(x), math.inf),
    "isfinite": lambda x: absolute(x) < math.inf,
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
}
_KERNELS: dict[str, Callable[..., Any]] = {
    **{name: _floats(kernel) for name, kernel in _ON_FLOATS.items()},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    **{name: getattr(scalars, name) for name in ("add", "subtract", "multiply", "divide", "absolute")},
    **{name: getattr(scalars, name) for name in ("maximum", "minimum", "less", "less_equal", "equal")},
    "power": array_power,
    "square": lambda x: x * x,
    "negative": lambda x: -x,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "sign": lambda x: select(x > 0, 1, select(x < 0, -1, x)),
    "floor_divide": functools.partial(_floor_divmod, 0, np.floor_divide),
    "remainder": functools.partial(_floor_divmod, 1, np.remainder),
    "not_equal": unequal,
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "bitwise_and": scalars.both,
    "bitwise_or": scalars.either,
    "bitwise_xor": scalars.differ,
    "invert": lambda x: scalars.differ(x, True if x.kind == "b" else -1),
    "logical_and": lambda a, b: truth(a) & truth(b),
    "logical_or": lambda a, b: truth(a) | truth(b),
    "logical_xor": lambda a, b: scalars.differ(truth(a), truth(b)),
    "logical_not": scalars.negate,
}


def kernel(ufunc: np.ufunc) -> Callable[..., Any]:
    if ufunc.__name__ == "gammaln" and code().partials:  # a plain value keeps SciPy's last digits
        return _floats(functools.partial(differentiable, "gammaln", functools.partial(log_gamma, ufunc)))
    return _KERNELS.get(ufunc.__name__) or functools.partial(call_ufunc, ufunc)
