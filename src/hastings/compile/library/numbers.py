"""Python's built-in functions of numbers, and the ``math`` module, which raise where NumPy's would not."""

import functools
import math
import operator
from typing import Any

import numpy as np

from hastings.compile.library import arithmetic, budget, containers
from hastings.compile.library.calls import call, fold
from hastings.compile.library.containers import sequence
from hastings.compile.library.purity import users_method
from hastings.compile.library.rules import primitive, require, rewrite
from hastings.compile.library.sorting import stable_order
from hastings.compile.symbolic import dtypes, elementary, scalars
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.foreign import call_libm
from hastings.compile.symbolic.objects import as_array, is_known, is_labelled
from hastings.compile.symbolic.scalars import Scalar, absolute, equal, intrinsic, kind_of
from hastings.compile.symbolic.trace import throw_if

_SAME_NAME = """cbrt copysign cos cosh degrees exp exp2 expm1 fabs fmod hypot isfinite isinf isnan log10 log1p log2
    radians sin sinh sqrt tan tanh"""
_ARCS = "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh"
_DOMAINS: dict[str, Any] = {
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("sin", "cos", "tan"), lambda x: equal(absolute(x), math.inf)),
    **dict.fromkeys(("asin", "acos"), lambda x: absolute(x) > 1),
    "gamma": lambda x: (x <= 0) & equal(intrinsic("floor", x), x),
    "sqrt": lambda x: x < 0,
    "log1p": lambda x: x <= -1,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: absolute(x) >= 1,
    "lgamma": lambda x: (x <= 0) & equal(intrinsic("floor", x), x) & (x > -math.inf),
    "fmod": lambda x, y: (equal(y, 0) & equal(x, x)) | (equal(absolute(x), math.inf) & equal(y, y)),
    "pow": lambda x, y: (
        arithmetic.is_finite(x, y) & ((equal(x, 0) & (y < 0)) | ((x < 0) & (intrinsic("floor", y) < y)))
    ),
}
_OVERFLOWING = "cosh", "exp", "exp2", "expm1", "gamma", "lgamma", "pow", "sinh"


def _number(value: Any, *methods: str) -> Any:
    if method := next(filter(None, (users_method(value, name) for name in methods)), None):
        return call(method, value)
    if kind_of(value):
        return value
    array = as_array(value)
    throw_if(not isinstance(value, Array | np.ndarray) or is_labelled(array), None)
    fold(float, np.ones((1,) * array.ndim))  # NumPy's versions differ on an array of one element
    throw_if(scalars.unequal(array.size, 1), TypeError)
    return array.read((0,) * array.ndim)


@primitive("builtins")
def float_(value: Any) -> Scalar:
    return scalars.cast(scalars.as_datum(_number(value, "float", "index")), "f", python=True)


@primitive("builtins")
def bool_(value: Any) -> Any:
    return containers.python_bool(containers.truth(value))


@primitive("math", "trunc")
@primitive("builtins")
def int_(value: Any) -> Any:
    number = _number(value, "int", "index")
    if not isinstance(number, Scalar):
        return fold(int, number)
    if dtypes.types_of(number) == {int}:
        return number
    if number.kind == "f":
        throw_if(scalars.unequal(number, number), ValueError)
        throw_if(equal(absolute(number), math.inf), OverflowError)
        throw_if(absolute(number) >= (dtypes.EXACT_INTEGERS if int in dtypes.types_of(number) else 2.0**63), None)
    return scalars.cast(number, "i", python=True)


@primitive("operator")
def index(value: Any) -> Any:
    number = dtypes.as_integer(_number(value, "index"))
    throw_if(kind_of(number) == "f" or isinstance(value, Array), TypeError)
    return int_(number)


def _math(name: str, function: Any, *args: Any) -> Scalar:
    values = [float_(value) for value in args]
    if name in _DOMAINS:
        throw_if(_DOMAINS[name](*values), ValueError)
    result = function(*values)
    if name in _OVERFLOWING:
        budget.overflow_if(arithmetic.overflowed(result, *values))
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
rewrite("builtins", "pow")(lambda base, exp: base**exp)
rewrite("builtins", "divmod")(lambda a, b: (a // b, a % b))


@rewrite("math")
def fsum(values: Any) -> float:
    """Neumaier's compensated sum. Where even that would lose digits, Python adds."""
    total, lost, size = 0.0, 0.0, 0.0
    for value in map(float, values):
        larger, smaller = (total, value) if abs(total) >= abs(value) else (value, total)
        total, size = total + value, size + abs(value)
        lost += (larger - total) + smaller
    if total == -math.inf:  # as a sum of log-densities often is
        return total
    require(size * 1e-15 <= abs(total + lost), "a sum whose terms cancel")
    return total + lost


@rewrite("builtins")
def round_(number: Any, ndigits: Any = None) -> Any:
    """Python's own floats are rounded by their exact decimal digits, which matters only beside a tie."""
    require(np.ndim(number) == 0, "round of an array")
    if ndigits is None:
        return int(np.rint(number)) if np.asarray(number).dtype.kind == "f" else int(number)
    if not _may_be_python(number):
        return np.round(number, ndigits)
    if isinstance(number, int):
        require(ndigits >= 0, "the rounding of an integer")
        return int(number)
    scaled = np.abs(number * 10.0**ndigits)
    require(abs(scaled % 1 - 0.5) > 1e-15 * scaled and abs(ndigits) <= 22, "a rounding beside a tie")
    return float(np.round(number, ndigits))


_may_be_python = primitive()(lambda number: bool(dtypes.types_of(number) & {bool, int, float}))


@rewrite("builtins")
def sorted_(iterable: Any, *, key: Any = None, reverse: bool = False) -> Any:
    values = list(iterable)
    keys = np.array(values if key is None else [key(value) for value in values])
    require(keys.ndim == 1, "sorting by anything but numbers")
    require(not np.any(np.isnan(keys)), "sorting with NaN")
    order = len(keys) - 1 - stable_order(keys[::-1])[::-1] if reverse else stable_order(keys)
    return [values[k] for k in order]


@primitive()
def whole(number: Any) -> Any:
    """For rewrites: a Python integer that may pass 64 bits. It is held as a float."""
    throw_if(scalars.negate(arithmetic.is_finite(number)), None)
    return dtypes.typed_as(number, [int], "f")


@rewrite("math")
def factorial(n: int) -> int:
    n = operator.index(n)
    if n < 0:
        raise ValueError
    return whole(_FACTORIALS[min(n, len(_FACTORIALS) - 1)])


_FACTORIALS = np.array([*map(float, map(math.factorial, range(171))), math.inf])


@rewrite("math")
def comb(n: int, k: int) -> int:
    n, k = operator.index(n), operator.index(k)
    if n < 0 or k < 0:
        raise ValueError
    ways = float(k <= n)
    for j in range(min(k, n - k)):
        common = np.gcd(n - j, j + 1)  # so that no product is larger than the result
        ways = ways / ((j + 1) // common) * ((n - j) // common)
        require(ways < math.inf, "a number of over 300 digits")
    return whole(ways)


@rewrite("builtins")
def sum_(values: Any, start: Any = 0) -> Any:
    if _adds_alike(values, start):
        return start + np.sum(np.asarray(values), axis=0)
    for value in values:
        start = start + value
    return start


@primitive()
def _adds_alike(values: Any, start: Any) -> bool:
    """Whether ``np.sum`` gives what adding in turn does."""
    if not isinstance(values, Array) or is_labelled(values) or dtypes.is_narrow(dtypes.dtype_of(values)):
        return False
    return kind_of(start) in ("i", "f") and not dtypes.is_narrow(dtypes.dtype_of(start))


@rewrite("math")
def prod(values: Any, *, start: Any = 1) -> Any:
    return reduce(operator.mul, values, start)


@rewrite("functools", always=True)
def reduce(function: Any, iterable: Any, *start: Any) -> Any:
    values: Any = sequence(iterable)
    if not start and not len(values):
        raise TypeError
    total = start[0] if start else _at(values, 0)
    for k in range(0 if start else 1, len(values)):
        total = function(total, _at(values, k))
    return total


@primitive()
def _at(values: Any, position: Any) -> Any:
    return values.item(position)


def _best(better: Any, *args: Any, key: Any = None) -> Any:
    values: Any = sequence(args[0] if len(args) == 1 else args)
    if not len(values):
        raise ValueError
    if key is None:
        return reduce(lambda best, value: value if better(value, best) else best, values)
    best = _at(values, 0)
    score = key(best)
    for k in range(1, len(values)):
        value = _at(values, k)
        if better(other := key(value), score):
            best, score = value, other
    return best


rewrite("builtins", "max")(lambda *args, **kwargs: _best(operator.gt, *args, **kwargs))
rewrite("builtins", "min")(lambda *args, **kwargs: _best(operator.lt, *args, **kwargs))


def _decided(values: Any, by: bool) -> bool:
    if _are_numbers(values):  # every one may be tested, so the loop needs no branch
        return bool(np.any(values) if by else np.all(values))
    for value in values:
        if bool(value) is by:
            return by
    return not by


_are_numbers = primitive()(lambda values: isinstance(values, Array) and values.ndim == 1 and not is_labelled(values))
rewrite("builtins", "all")(lambda values: _decided(values, False))
rewrite("builtins", "any")(lambda values: _decided(values, True))
