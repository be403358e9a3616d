"""Python's operators, and the getting and setting of items."""

import functools
import operator
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np

from hastings.compile.library import containers, purity, ufuncs
from hastings.compile.library.calls import call, fold
from hastings.compile.library.rules import primitive, rewrite, unsupported
from hastings.compile.symbolic import elementary, indexing, objects, scalars
from hastings.compile.symbolic.arrays import Array, is_pandas, made_at
from hastings.compile.symbolic.objects import TEXT, Box, as_array, is_box, is_known, is_labelled
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, Symbol, throw_if

_ARITHMETIC = {
    "+": ("add", np.add),
    "-": ("sub", np.subtract),
    "*": ("mul", np.multiply),
    "/": ("truediv", np.divide),
    "//": ("floordiv", np.floor_divide),
    "%": ("mod", np.remainder),
    "**": ("pow", np.power),
    "@": ("matmul", np.matmul),
    "<<": ("lshift", np.left_shift),
    ">>": ("rshift", np.right_shift),
    "&": ("and", np.bitwise_and),
    "|": ("or", np.bitwise_or),
    "^": ("xor", np.bitwise_xor),
}
_ORDER = {
    "<": ("lt", np.less),
    "<=": ("le", np.less_equal),
    ">": ("gt", np.greater),
    ">=": ("ge", np.greater_equal),
    "==": ("eq", np.equal),
    "!=": ("ne", np.not_equal),
}
COMPARISONS = {symbol: getattr(operator, name) for symbol, (name, _) in _ORDER.items()}
BINARY = {
    **{symbol: getattr(operator, f"__{name}__") for symbol, (name, _) in _ARITHMETIC.items()},
    **{f"{symbol}=": getattr(operator, f"i{name}") for symbol, (name, _) in _ARITHMETIC.items()},
    "[]": operator.getitem,
}


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list) or is_box(value, list)


def _users_method(value: Any, name: str) -> Any:
    method = getattr(value.type if isinstance(value, Box) else type(value), f"__{name}__", None)
    own_code = isinstance(method, FunctionType) and purity.is_users(method.__globals__)
    return method if own_code else None


def _binary(name: str, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    if method := _users_method(a, name):
        return call(method, a, b)
    if method := _users_method(b, f"r{name}"):
        return call(method, b, a)
    if is_known((a, b)):
        return fold(getattr(operator, f"__{name}__"), a, b)
    if name == "matmul" and type(a).__module__.startswith("scipy.sparse"):
        return call(_sparse_product, a, b)
    if kind_of(a) and kind_of(b) and scalars.is_python(a) and scalars.is_python(b):
        return _on_python_numbers(name, ufunc, a, b)
    if name in ("add", "mod") and (a is TEXT or isinstance(a, str)):
        return TEXT
    if (
        name in ("eq", "ne")
        and a is not TEXT
        and b is not TEXT
        and any(v is None or isinstance(v, str) for v in (a, b))
    ):
        return name == "ne"
    if _is_sequence(a) or _is_sequence(b):
        other = b if _is_sequence(a) else a
        if _is_sequence(other) or (name == "mul" and kind_of(other) == "i"):
            return _on_sequences(name, a, b)
        throw_if(kind_of(other) and scalars.is_python(other), TypeError)
    return call(ufunc, a, b)


def _sparse_product(matrix: Any, vector: Any) -> Any:
    entries = matrix.tocoo()
    if np.shape(vector) != matrix.shape[1:]:
        unsupported("a sparse matrix times anything but a vector")
    return np.bincount(entries.row, entries.data * vector[entries.col], matrix.shape[0])


def _on_sequences(name: str, a: Any, b: Any) -> Any:
    if name in ("eq", "ne"):
        return scalars.differ(containers.truth(call(np.array_equal, a, b)), name == "ne")
    if name == "add":
        items = containers.items_of(a) + containers.items_of(b)
    elif name == "mul":
        a, b = (a, b) if _is_sequence(a) else (b, a)
        items = containers.items_of(a) * operator.index(b)
    else:
        raise Refusal("it compares whole lists or tuples", "compare arrays")
    return items if isinstance(a, tuple) else objects.new_list(items)


def _checked(name: str, a: Any, b: Any) -> Scalar:
    """Python's integers have no limit. Past 64 bits, Python has to decide."""
    result, overflowed = scalars.overflowing(name, a, b)
    throw_if(overflowed, None)
    return result


def _on_python_numbers(name: str, ufunc: np.ufunc, a: Any, b: Any) -> Scalar:
    integers = "f" not in (kind_of(a), kind_of(b))
    if name in ("truediv", "floordiv", "mod"):
        throw_if(scalars.equal(b, 0), ZeroDivisionError)
    if integers and name in ("add", "sub", "mul"):
        result = _checked(name, a, b)
    elif integers and name == "pow" and elementary.is_simple_exponent(b):
        result = elementary.power(a, b, functools.partial(_checked, "mul"))
    elif integers and name == "lshift":
        throw_if((b < 0) | (b > 62), None)
        result = _checked("mul", a, call(ufunc, 1, b))
    else:
        result = call(ufunc, a, b)
    return scalars.cast(result, kind_of(result), python=True)


def _in_place(name: str, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    if name == "add" and (isinstance(a, list) or is_box(a, list)):
        containers.extend(a, b)
        return a
    if method := _users_method(a, f"i{name}"):
        return call(method, a, b)
    result = _binary(name, ufunc, a, b)
    if isinstance(a, np.ndarray) and not a.ndim and made_at(a):
        return result  # a number that the function has wrapped in an array
    if isinstance(a, Array | np.ndarray) or is_pandas(a, "Series", "DataFrame"):
        return ufuncs.store_in(a, result)
    if hasattr(a.type if isinstance(a, Box) else type(a), f"__i{name}__"):
        objects.own(a).replace(objects.own(result).contents)
        return a
    return result


for _name, _ufunc in (*_ARITHMETIC.values(), *_ORDER.values()):
    primitive("operator", f"__{_name}__", always=True)(functools.partial(_binary, _name, _ufunc))
for _name, _ufunc in _ARITHMETIC.values():
    primitive("operator", f"i{_name}", always=True)(functools.partial(_in_place, _name, _ufunc))


def _unary(ufunc: np.ufunc, value: Any) -> Any:
    if isinstance(value, Scalar) and value.python:
        result = call(ufunc, scalars.cast(value, scalars.widest(value.kind, "i")))
        return scalars.cast(result, result.kind, python=True)
    return call(ufunc, value)


for _name, _ufunc in {"neg": np.negative, "pos": np.positive, "invert": np.invert, "abs": np.absolute}.items():
    primitive("operator", _name)(functools.partial(_unary, _ufunc))
primitive("builtins", "abs")(functools.partial(_unary, np.absolute))


@rewrite("operator", "contains")
def _contains(container: Any, value: Any) -> Any:
    if isinstance(container, dict) and isinstance(value, str):
        return value in tuple(container)
    for item in container:  # noqa: SIM110 - this stops early, and a generator would not
        if item is value or item == value:
            return True
    return False


def _keys(key: Any) -> tuple[Any, ...]:
    def plain(part: Any) -> Any:
        return (
            call(np.asarray, part)
            if _is_sequence(part) or isinstance(part, range) or is_pandas(part, "Series")
            else part
        )

    keys = tuple(map(plain, key if isinstance(key, tuple) else (key,)))
    return tuple(part[()] if isinstance(part, np.ndarray) and not part.ndim else part for part in keys)


def _get_labelled(series: Array, key: Any) -> Any:
    labels, (plain,) = series.labels, _keys(key)
    if isinstance(plain, Array | np.ndarray) and as_array(plain).kind == "b" or isinstance(plain, slice):
        result = indexing.get(series, (plain,))
        result.labels = labels[plain] if is_known(plain) and hasattr(labels, "equals") else key
        return result
    if not kind_of(key) or not np.array_equal(labels, np.arange(len(labels))):
        raise Refusal("it looks up a Series by label", "use .to_numpy()")
    throw_if((key < 0) | (key >= len(labels)), KeyError)
    return series.read((key,))


@primitive("operator", "getitem", always=True)
def _get_item(owner: Any, key: Any) -> Any:
    if method := _users_method(owner, "getitem"):
        return call(method, owner, key)
    if not isinstance(owner, Symbol) and is_known(key) and not isinstance(owner, tuple):
        if type(owner) is list and isinstance(key, slice):
            return objects.new_list(owner[key])
        return fold(operator.getitem, owner, key) if isinstance(owner, np.ndarray) else fold(lambda k: owner[k], key)
    if isinstance(owner, tuple | list | range | Mapping | Box):
        return containers.get_item(owner, key)
    if type(owner).__name__ == "_iLocIndexer":
        owner = owner.obj.to_numpy()
    if owner is np.r_ or owner is np.c_:
        joined = key if isinstance(key, tuple) else (key,)
        return call(np.hstack if owner is np.r_ else np.column_stack, joined)
    throw_if(isinstance(owner, Scalar) and owner.python, TypeError)
    array = as_array(owner)
    return _get_labelled(array, key) if is_labelled(array) else indexing.get(array, _keys(key))


@primitive("operator", "setitem", always=True)
def _set_item(owner: Any, key: Any, value: Any) -> None:
    if is_labelled(owner):
        raise Refusal("it writes into a Series", "use .to_numpy()")
    if isinstance(owner, Array | np.ndarray | Scalar):
        indexing.put(as_array(owner), _keys(key), as_array(value))
    else:
        containers.set_item(objects.own(owner), key, value)
