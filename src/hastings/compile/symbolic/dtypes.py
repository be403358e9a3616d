"""The types that Python would see.

Compiled code holds every number as a bool, an int64 or a float64. Where NumPy would hold it in fewer bits, that is
noted here, and each result is rounded or wrapped as NumPy's would be. A number that arrives by several paths may have
several types. A Python integer that may pass 64 bits is held as a float.
"""

import math
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from hastings.compile.symbolic import arrays, reductions, scalars
from hastings.compile.symbolic.arrays import Array, Store
from hastings.compile.symbolic.scalars import DTYPES, Scalar, absolute, kind_of, select
from hastings.compile.symbolic.trace import Refusal, throw_if

Types = frozenset[type]

PYTHON_TYPES = {"b": bool, "i": int, "f": float}
EXACT_INTEGERS = 2.0**53  # a float holds every integer below this

# These outlive a pass, since its hints keep some of its values.
_STORES: WeakKeyDictionary[Store, np.dtype] = WeakKeyDictionary()
_NUMBERS: WeakKeyDictionary[Scalar, Types] = WeakKeyDictionary()


def kind_for(dtype: Any) -> str:
    dtype = np.dtype(dtype)
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise Refusal(f"it computes in {dtype}", "use real numbers of at most 64 bits")
    return dtype.kind.replace("u", "i")


def is_narrow(dtype: np.dtype) -> bool:
    return dtype not in DTYPES.values()


def wraps(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and is_narrow(dtype)


def types_of(number: Any) -> Types:
    if not isinstance(number, Scalar):
        return frozenset({type(number) if isinstance(number, np.generic) else PYTHON_TYPES[kind_of(number)]})
    usual = PYTHON_TYPES[number.kind] if number.python else DTYPES[number.kind].type
    return _NUMBERS.get(number) or frozenset({usual})


def typed_as(number: Any, types: Iterable[type], kind: str = "") -> Scalar:
    """A new number that has one of these types."""
    types = frozenset(types)
    kind = kind or scalars.widest(*map(kind_for, types))
    result = scalars.cast(number, kind, python=not any(issubclass(type_, np.generic) for type_ in types))
    if types != types_of(result):
        _NUMBERS[result] = types
    return result


def is_doubtful(number: Any) -> bool:
    """Whether the number's type depends on the path taken, or it is an integer held as a float."""
    return len(types := types_of(number)) > 1 or (int in types and kind_of(number) == "f")


def dtype_of(value: Any) -> np.dtype:
    """Of an array or a number, run-time or known."""
    if isinstance(value, Array):
        return _STORES.get(value.store, DTYPES[value.kind])
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.newbyteorder("=")
    (type_, *others) = types_of(value)
    return np.dtype(type_) if issubclass(type_, np.generic) and not others else DTYPES[kind_of(value)]


def mark(value: Any, dtype: np.dtype) -> Any:
    """Note the dtype of a new array or number, whose values fit it already."""
    if isinstance(value, Scalar):
        return typed_as(value, [dtype.type])
    if isinstance(value, Array) and is_narrow(dtype):
        _STORES[value.store] = dtype.newbyteorder("=")
    return value


def simplest(array: Array) -> Any:
    """An array with no dimensions counts as a number."""
    return mark(arrays.simplest(array), dtype_of(array))


def _to_precision(x: Scalar, dtype: np.dtype) -> Scalar:
    """Adding a large power of two, and taking it away again, rounds off the last bits with ties to even."""
    info = np.finfo(dtype)
    spread = scalars.minimum(absolute(x), 2.0 * float(info.max)) * (2.0**52 + 1)
    leading = spread - spread * (1 - 2.0**-53)  # x's highest bit: Rump, Ultimately fast accurate summation (2009)
    shift = scalars.maximum(leading, float(info.smallest_normal)) * (1.5 * 2.0 ** (52 - info.nmant))
    rounded = scalars.intrinsic("copysign", (x + shift) - shift, x)
    return select(absolute(rounded) > float(info.max), scalars.intrinsic("copysign", math.inf, x), rounded)


def convert(number: Any, dtype: np.dtype) -> Scalar:
    """One element, as ``astype`` gives it. A float must fit an integer type."""
    number = scalars.cast(number, kind_for(dtype))
    if dtype.itemsize == 8 or dtype.kind == "b":
        return number
    if dtype.kind == "f":
        return _to_precision(number, dtype)
    lowest = np.iinfo(dtype).min
    return ((number - lowest) & (2 ** (8 * dtype.itemsize) - 1)) + lowest


def require_to_fit(value: Any, dtype: np.dtype) -> None:
    """Python decides where a number, or an element, is outside the range of an integer type."""
    info = np.iinfo(dtype)

    def outside(number: Any) -> Any:
        if kind_of(number) == "f":
            return scalars.negate((number > info.min - 1.0) & (number < min(info.max + 1.0, 2.0**63)))
        return (number < info.min) | (number > min(info.max, 2**63 - 1))

    if isinstance(value, Array):
        faults = arrays.lazy(value.shape, "b", lambda index: outside(value.read(index)), [value])
        throw_if(reductions.reduce("logical_or", faults), None)
    else:
        throw_if(outside(value), None)


def converted(array: Array, dtype: np.dtype) -> Array:
    """A new array, as from ``astype``."""
    kind = kind_for(dtype)
    if kind == "i" and (array.kind == "f" or dtype == np.uint64):
        require_to_fit(array, dtype)
    exact = np.can_cast(dtype_of(array), dtype)

    def element(index: arrays.Index) -> Any:
        number = array.read(index) if array.shape or kind != "f" else scalars.as_datum(array.read(index))
        return scalars.cast(number, kind) if exact else convert(number, dtype)

    return mark(arrays.lazy(array.shape, kind, element, [array]), dtype)


def narrowed(result: Any, dtype: np.dtype) -> Any:
    """A result that was computed in 64 bits, as NumPy would give it."""
    if dtype_of(result) == dtype:
        return result
    return simplest(converted(result if isinstance(result, Array) else arrays.single(result), dtype))


def as_integer(number: Any) -> Any:
    """A Python integer that is held as a float, if that is exact. Any other value is left as it is."""
    if kind_of(number) != "f" or int not in types_of(number):
        return number
    whole = scalars.equal(scalars.intrinsic("floor", number), number) & (absolute(number) < EXACT_INTEGERS)
    throw_if(scalars.negate(whole), None)
    return scalars.cast(number, "i", python=True)
