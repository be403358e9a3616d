"""Python's built-in functions of numbers, and the ``math`` module, which raise where NumPy's would not."""

import functools
import math
import operator
from typing import Any

import numpy as np

from hastings.compile.library import containers
from hastings.compile.library.calls import call
from hastings.compile.library.rules import leave_to_python, primitive, rewrite
from hastings.compile.symbolic import elementary, scalars
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.foreign import call_libm
from hastings.compile.symbolic.objects import as_array, is_known
from hastings.compile.symbolic.scalars import Scalar, absolute, equal, intrinsic, kind_of
from hastings.compile.symbolic.trace import current, throw_if

_SAME_NAME = """cbrt copysign cos cosh degrees exp exp2 expm1 fabs fmod hypot isfinite isinf isnan log10 log1p log2
    radians sin sinh sqrt tan tanh"""
_ARCS = "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh"
_DOMAINS: dict[str, Any] = {
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("sin", "cos", "tan"), lambda x: equal(absolute(x), math.inf)),
    **dict.fromkeys(("asin", "acos"), lambda x: absolute(x) > 1),
    **dict.fromkeys(("lgamma", "gamma"), lambda x: (x <= 0) & equal(intrinsic("floor", x), x)),
    "sqrt": lambda x: x < 0,
    "log1p": lambda x: x <= -1,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: absolute(x) >= 1,
    "fmod": lambda x, y: equal(y, 0),
    "pow": lambda x, y: (equal(x, 0) & (y < 0)) | ((x < 0) & (intrinsic("floor", y) < y)),
}


def _number(value: Any) -> Any:
    array = as_array(value)
    throw_if(scalars.unequal(array.size, 1), TypeError)
    return array.read((0,) * array.ndim)


@primitive("builtins")
def float_(value: Any) -> Scalar:
    return scalars.cast(scalars.as_datum(_number(value)), "f", python=True)


@primitive("builtins")
def bool_(value: Any) -> Any:
    return containers.python_bool(containers.truth(value))


@primitive("operator", "index")
@primitive("math", "trunc")
@primitive("builtins")
def int_(value: Any) -> Scalar:
    number = _number(value)
    if number.kind == "f":
        throw_if(scalars.unequal(number, number), ValueError)
        throw_if(equal(absolute(number), math.inf), OverflowError)
        throw_if(absolute(number) >= 2.0**63, None)
    return scalars.cast(number, "i", python=True)


def _math(name: str, function: Any, *args: Any) -> Scalar:
    """Overflow gives an infinity, unless it is inside a ``try`` that may be waiting for it."""
    values = [float_(value) for value in args]
    if name in _DOMAINS:
        throw_if(_DOMAINS[name](*values), ValueError)
    result = function(*values)
    if current().guarded and result.kind == "f":
        finite = functools.reduce(operator.and_, (absolute(value) < math.inf for value in values))
        throw_if(finite & equal(absolute(result), math.inf), OverflowError)
    return scalars.cast(result, result.kind, python=True)


for _name, _function in {
    **{name: elementary.kernel(getattr(np, name)) for name in _SAME_NAME.split()},
    **{name: elementary.kernel(getattr(np, f"arc{name[1:]}")) for name in _ARCS},
    **{name: functools.partial(call_libm, name) for name in ("erf", "erfc", "lgamma")},
    "gamma": functools.partial(call_libm, "tgamma"),
}.items():
    primitive("math", _name)(functools.partial(_math, _name, _function))


@primitive("math")
def pow_(x: Any, y: Any) -> Scalar:
    return _math(
        "pow", lambda base, exponent: elementary.power(base, y if is_known(y) and kind_of(y) else exponent), x, y
    )


@primitive("math")
def log(x: Any, base: Any = None) -> Any:
    value = _math("log", elementary.log, x)
    return value if base is None else call(operator.truediv, value, call(math.log, base))


rewrite("math", "floor")(lambda x: int(np.floor(x)))
rewrite("math", "ceil")(lambda x: int(np.ceil(x)))
rewrite("math", "fsum")(lambda values: float(sum(values)))
rewrite("builtins", "pow")(lambda base, exp: base**exp)
rewrite("builtins", "divmod")(lambda a, b: (a // b, a % b))
rewrite("builtins", "round")(
    lambda number, ndigits=None: int(np.rint(number)) if ndigits is None else np.round(number, ndigits)
)
rewrite("builtins", "sorted")(lambda values, reverse=False: list(np.sort(list(values))[:: -1 if reverse else 1]))


@rewrite("math")
def factorial(n: int) -> float:
    """As a float, which holds it to rounding far beyond the 20! of a 64-bit integer."""
    if n < 0 or n > 170:
        return leave_to_python()
    return float(np.rint(math.gamma(n + 1)))


@rewrite("math")
def comb(n: int, k: int) -> float:
    if n < 0 or k < 0:
        raise ValueError
    ways = float(k <= n)
    for j in range(min(k, n - k)):
        ways = ways * (n - j) / (j + 1)
    return ways if ways < math.inf else leave_to_python()


@rewrite("builtins")
def sum_(values: Any, start: Any = 0) -> Any:
    if _is_array(values):
        return start + np.sum(np.asarray(values), axis=0)
    for value in values:
        start = start + value
    return start


@primitive()
def _is_array(value: Any) -> bool:
    return isinstance(value, Array)


@rewrite("math")
def prod(values: Any, start: Any = 1) -> Any:
    return reduce(operator.mul, values, start)


@rewrite("functools", always=True)
def reduce(function: Any, values: Any, *start: Any) -> Any:
    if not start and not len(values):
        raise TypeError
    total = start[0] if start else _at(values, 0)
    for k in range(0 if start else 1, len(values)):
        total = function(total, _at(values, k))
    return total


@primitive()
def _at(values: Any, position: Any) -> Any:
    return containers.sequence(values).item(position)


def _best(better: Any, *args: Any, key: Any = lambda value: value) -> Any:
    values = args[0] if len(args) == 1 else args
    if not len(values):
        raise ValueError
    return reduce(lambda best, value: value if better(key(value), key(best)) else best, values)


rewrite("builtins", "max")(lambda *args, **kwargs: _best(operator.gt, *args, **kwargs))
rewrite("builtins", "min")(lambda *args, **kwargs: _best(operator.lt, *args, **kwargs))
rewrite("builtins", "all")(lambda values: reduce(lambda so_far, value: so_far & bool(value), values, True))
rewrite("builtins", "any")(lambda values: reduce(lambda so_far, value: so_far | bool(value), values, False))
