"""Operators on two numbers, of which at least one may be Python's own: those raise, and never wrap."""

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from hastings.compile.library import budget
from hastings.compile.library.calls import call
from hastings.compile.symbolic import dtypes, elementary, scalars
from hastings.compile.symbolic.dtypes import EXACT_INTEGERS, typed_as, types_of
from hastings.compile.symbolic.scalars import Scalar, absolute, equal, kind_of
from hastings.compile.symbolic.trace import Refusal, throw_if

_BITWISE = "and", "or", "xor", "lshift", "rshift"


def _checked(name: str, a: Any, b: Any) -> Scalar:
    """Python's integers have no limit. Past 64 bits, Python has to decide."""
    result, overflowed = scalars.overflowing(name, a, b)
    throw_if(overflowed, None)
    return result


def is_finite(*numbers: Any) -> Any:
    return functools.reduce(operator.and_, (absolute(scalars.cast(number, "f")) < math.inf for number in numbers))


def overflowed(result: Any, *operands: Any) -> Any:
    return is_finite(*operands) & equal(absolute(result), math.inf)


def _power(a: Any, b: Any, pairs: list[tuple[type, type]]) -> Scalar:
    """Where it may be Python's. An integer to a large power is held as a float."""
    if isinstance(b, Scalar) or b < 0:
        throw_if(equal(a, 0) & (b < 0), ZeroDivisionError if all(map(_are_python, pairs)) else None)
    if kind_of(b) == "f" and (isinstance(b, Scalar) or b % 1):
        throw_if((a < 0) & (scalars.intrinsic("floor", b) < b), None)  # the result is complex
    if "f" not in (kind_of(a), kind_of(b)) and elementary.is_simple_exponent(b) and b >= 0:
        return elementary.power(a, b, functools.partial(_checked, "mul"))
    result = elementary.power(scalars.cast(scalars.as_datum(a), "f"), b)
    if all(_are_python(pair) and float in pair for pair in pairs):
        budget.overflow_if(overflowed(result, a, b))
    else:
        throw_if(overflowed(result, a, b), None)
    return result


def _are_python(types: tuple[type, ...]) -> bool:
    return not any(issubclass(type_, np.generic) for type_ in types)


def _result_types(name: str, pairs: list[tuple[type, type]], b: Any) -> set[type]:
    function = getattr(operator, f"__{name}__")
    rights = [1] if name != "pow" else [1, -1] if isinstance(b, Scalar) else [-1 if b < 0 else 1]
    try:
        return {
            type(function(left(1), right(value if _are_python((left, right)) else 1)))
            for (left, right), value in itertools.product(pairs, rights)
        }
    except TypeError:
        raise Refusal("an operator is applied to numbers that it does not take", "check the parentheses") from None


def _wide(number: Any) -> Any:
    return scalars.cast(number, kind_of(number)) if isinstance(number, Scalar) else number


def on_numbers(name: str, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """Where the types depend on the path taken, Python decides each case in which they would matter."""
    if name in _BITWISE:
        a, b = dtypes.as_integer(a), dtypes.as_integer(b)
    pairs = list(itertools.product(types_of(a), types_of(b)))
    if len(pairs) == 1 and not _are_python(pairs[0]) and not (dtypes.is_doubtful(a) or dtypes.is_doubtful(b)):
        return call(ufunc, a, b)
    types, python = _result_types(name, pairs, b), [_are_python(pair) for pair in pairs]
    whole = [type_ for type_ in types if np.dtype(type_).kind in "iu"]
    if np.bool_ in types and name in ("add", "mul") and len(types) > 1:
        raise Refusal("it adds truth values that are Python's on one path and NumPy's on another", "use int()")
    if name in ("truediv", "floordiv", "mod") and (any(python) or whole):
        throw_if(equal(b, 0), ZeroDivisionError if all(python) else None)
    integers = "f" not in (kind_of(a), kind_of(b))
    if name == "pow" and any(python):
        result = _power(a, b, pairs)
    elif integers and int in types and name in ("add", "sub", "mul"):
        result = _checked(name, a, b)
    elif integers and name in ("lshift", "rshift"):
        throw_if((b < 0) | (b > 62), None)
        result = _checked("mul", a, call(ufunc, 1, _wide(b))) if name == "lshift" else call(ufunc, _wide(a), _wide(b))
    else:
        a, b = (call(np.int64, v) if kind_of(v) == "b" and name not in _BITWISE else _wide(v) for v in (a, b))
        result = call(ufunc, a, b)
    if result.kind == "f" and (whole and name == "mul"):
        throw_if(overflowed(result, a, b), None)
    elif not integers and name not in ("pow", "truediv") and any(not _has_float(pair) for pair in pairs):
        for number in (a, b, result):  # integers that are held as floats have lost their last digits
            size = absolute(scalars.cast(number, "f"))
            throw_if((size >= EXACT_INTEGERS) & (size < math.inf), None)
    for dtype in sorted({np.dtype(type_) for type_ in whole if dtypes.wraps(np.dtype(type_))}, key=str):
        dtypes.require_to_fit(result, dtype)
    if len(types) == 1 and not any(python) and not whole:
        return dtypes.narrowed(result, np.dtype(types.pop()))
    return typed_as(result, types, scalars.widest(result.kind, *map(dtypes.kind_for, types)))


def _has_float(types: tuple[type, ...]) -> bool:
    return any(np.dtype(type_).kind == "f" for type_ in types)


def on_number(name: str, ufunc: np.ufunc, number: Any) -> Any:
    if name == "invert":
        number = dtypes.as_integer(number)
    given = types_of(number)
    if len(given) == 1 and not _are_python(tuple(given)):
        return call(ufunc, number)
    if np.bool_ in given:
        raise Refusal("it negates a truth value that is Python's on one path and NumPy's on another", "use not")
    types = {int if type_ is bool else type_ for type_ in given}
    number = scalars.cast(number, scalars.widest(number.kind, "i"))
    result = call(ufunc, number)
    if number.kind == "i" and name in ("neg", "abs"):
        throw_if(equal(number, -(2**63)), None)
    for dtype in sorted(filter(dtypes.wraps, map(np.dtype, types)), key=str):
        dtypes.require_to_fit(result, dtype)
    return typed_as(result, types, result.kind)
