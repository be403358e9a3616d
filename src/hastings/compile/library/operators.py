"""Python's operators."""

import functools
import operator
from typing import Any

import numpy as np

from hastings.compile.library import arithmetic, containers, items, ufuncs
from hastings.compile.library.calls import call, fold, unlabelled
from hastings.compile.library.purity import users_method
from hastings.compile.library.rules import primitive, unsupported
from hastings.compile.symbolic import dtypes, objects, scalars
from hastings.compile.symbolic.arrays import Array, is_pandas, made_at, owner
from hastings.compile.symbolic.objects import TEXT, Box, Row, as_array, is_box, is_known, is_list, type_of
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


_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple) or is_list(value)


def _by_users_methods(name: str, a: Any, b: Any) -> Any:
    """The left operand's method and then the right's, but a subclass goes first."""
    mirrored = _MIRRORED.get(name, f"r{name}")
    turns = [(a, name, b), (b, mirrored, a)]
    if method := users_method(b, mirrored):
        class_ = type_of(b)
        looks_like_an_array = any(hasattr(class_, each) for each in ("__len__", "__array__", "__array_ufunc__"))
        by_numpy = isinstance(a, Array | np.ndarray) or (looks_like_an_array and not scalars.is_python(a))
        if by_numpy and getattr(class_, "__array_ufunc__", True) is not None:
            raise Refusal(f"NumPy would apply an operator to a {class_.__name__}", "use plain numbers").about(class_)
        if class_ is not type_of(a) and issubclass(class_, type_of(a)):
            turns = turns[::-1] if name in _MIRRORED or method is not users_method(a, mirrored) else turns
    for receiver, method_name, other in turns:
        direct = users_method(receiver, method_name)
        method = direct or (name == "ne" and users_method(receiver, "eq"))
        if method and (result := call(method, receiver, other)) is not NotImplemented:
            return result if direct else call(operator.not_, result)
    return NotImplemented


def _binary(name: str, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    if (result := _by_users_methods(name, a, b)) is not NotImplemented:
        return result
    if is_known((a, b)):
        return fold(getattr(operator, f"__{name}__"), a, b)
    if name == "matmul" and type(a).__module__.startswith("scipy.sparse"):
        return call(_sparse_product, a, unlabelled(b))
    if kind_of(a) and kind_of(b) and name != "matmul":
        return arithmetic.on_numbers(name, ufunc, a, b)
    if name in ("add", "mod") and (a is TEXT or isinstance(a, str)):
        return TEXT
    if name in ("eq", "ne") and not any(isinstance(v, Array | np.ndarray) or v is TEXT for v in (a, b)):
        if any(v is None or isinstance(v, str) for v in (a, b)):
            return name == "ne"
        if any(isinstance(v, Box) and v.type.__eq__ is object.__eq__ for v in (a, b)):
            return identical(a, b) == (name == "eq")
    if _is_sequence(a) or _is_sequence(b):
        other = b if _is_sequence(a) else a
        if _is_sequence(other) or (name == "mul" and kind_of(other) == "i"):
            return _on_sequences(name, a, b)
        if kind_of(other) and (scalars.is_python(other) or name == "mul"):
            raise Refusal("it applies an operator to a list and a number", "make an array of the list")
    return call(ufunc, a, b)


def _sparse_product(matrix: Any, vector: Any) -> Any:
    entries, vector = matrix.tocoo(), np.asarray(vector)
    if np.shape(vector) != matrix.shape[1:] or matrix.ndim != 2:
        unsupported("a sparse matrix times anything but a vector")
    product = np.zeros(matrix.shape[0], np.result_type(entries.data, vector))
    np.add.at(product, entries.row, entries.data * vector[entries.col])
    return product


def _same_items(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) != isinstance(b, tuple) or len(a) != len(b):
        return False
    return all(items.matches(*pair) for pair in zip(a, b, strict=True))


def _on_sequences(name: str, a: Any, b: Any) -> Any:
    if name in ("eq", "ne"):
        return containers.python_bool(scalars.differ(call(_same_items, a, b), name == "ne"))
    if name == "add":
        throw_if(isinstance(a, tuple) != isinstance(b, tuple), TypeError)
        joined = containers.items_of(a) + containers.items_of(b)
    elif name == "mul":
        a, b = (a, b) if _is_sequence(a) else (b, a)
        joined = containers.items_of(a) * operator.index(b)
    else:
        raise Refusal("it compares whole lists or tuples", "compare arrays")
    return joined if isinstance(a, tuple) else objects.new_list(joined)


def _in_place(name: str, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    if (method := users_method(a, f"i{name}")) and (result := call(method, a, b)) is not NotImplemented:
        return result
    if name == "add" and is_list(a) and not isinstance(b, Array | np.ndarray) and not kind_of(b):
        containers.extend(a, b)
        return a
    result = _binary(name, ufunc, a, b)
    if is_list(a) and not is_list(result):
        return result  # NumPy's operator took over, and made a new array
    if isinstance(a, np.ndarray) and not a.ndim and made_at(a):
        return result  # a number that the function has wrapped in an array
    if isinstance(a, Array | np.ndarray) or is_pandas(a, "Series", "DataFrame"):
        return ufuncs.store_in(a, result)
    if isinstance(a, list | dict | set | Row) or is_box(a, list) or is_box(a, dict):
        objects.own(a).replace(objects.own(result).contents)
        return a
    return result


for _name, _ufunc in (*_ARITHMETIC.values(), *_ORDER.values()):
    primitive("operator", f"__{_name}__", always=True)(functools.partial(_binary, _name, _ufunc))
for _name, _ufunc in _ARITHMETIC.values():
    primitive("operator", f"i{_name}", always=True)(functools.partial(_in_place, _name, _ufunc))


def _unary(name: str, ufunc: np.ufunc, value: Any) -> Any:
    if method := users_method(value, name):
        return call(method, value)
    if objects.is_labelled(value) and value.kind == "b" and name == "neg":
        return call(np.invert, value)
    return arithmetic.on_number(name, ufunc, value) if isinstance(value, Scalar) else call(ufunc, value)


for _name, _ufunc in {"neg": np.negative, "pos": np.positive, "invert": np.invert, "abs": np.absolute}.items():
    primitive("operator", _name)(functools.partial(_unary, _name, _ufunc))
primitive("builtins", "abs")(functools.partial(_unary, "abs", np.absolute))
primitive("operator", "not_")(lambda value: containers.python_bool(scalars.negate(containers.truth(value))))


def identical(a: Any, b: Any) -> Any:
    """``a is b``. Compiled code copies numbers, and all that passes between paths, so it may be unable to tell."""
    if a is b and a is not TEXT:
        return True
    if kind_of(a) and kind_of(b) and dtypes.types_of(a) == dtypes.types_of(b) == {bool}:
        return scalars.equal(a, b)
    if _may_be_copies(a, b) or _may_be_copies(b, a):
        raise Refusal("it asks whether two values are the same object", "compare them with ==, or use np.isnan")
    return False


def _may_be_copies(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return owner(a) is owner(b)
    if isinstance(a, Scalar):
        return bool(kind_of(b) and dtypes.types_of(a) & dtypes.types_of(b))
    if isinstance(a, Array):
        if not isinstance(b, Array | np.ndarray) and not objects.is_series(b):
            return False
        return a.store is as_array(b).store or bool(a.store.locked and as_array(b).store.locked)
    if isinstance(a, Row) or (isinstance(a, Box) and a.locked):
        alike = (isinstance(b, Box | Row) or not isinstance(b, Symbol)) and type_of(a) is type_of(b)
        return alike and (not isinstance(b, Box) or bool(b.locked))
    if a is TEXT:
        return b is TEXT or isinstance(b, str)
    return isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b) and not is_known(a)
