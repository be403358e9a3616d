"""Attributes and methods."""

import functools
import inspect
from dataclasses import dataclass
from types import FunctionType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

import numpy as np

from hastings.compile.library import draws, purity
from hastings.compile.library.calls import call
from hastings.compile.library.rules import primitive
from hastings.compile.symbolic import objects
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import TEXT, UNBOUND, Bound, Box, Entries, Generator, type_of
from hastings.compile.symbolic.scalars import DTYPES, Scalar
from hastings.compile.symbolic.trace import Refusal, Symbol, current, throw_if

_SAME_AS_FUNCTION = """all any argmax argmin argsort clip conj conjugate copy cumprod cumsum diagonal dot max mean min
    nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take trace var"""


@dataclass(eq=False)
class _Super(Symbol):
    after: type
    receiver: Any


def _spread(values: tuple[Any, ...]) -> Any:
    """Methods take a shape either as one argument or as several."""
    return values[0] if len(values) == 1 else values or None


def _fill(array: Any, value: Any) -> None:
    array[...] = value


def _sort(array: Any) -> None:
    array[...] = np.sort(array)


def _to_list(array: Any) -> Any:
    return [_to_list(row) for row in array] if array.ndim else array.item()


def _item(array: Any) -> Any:
    (value,) = array.ravel()
    return {"b": bool, "i": int, "f": float}[array.dtype.kind](value)


_METHODS: dict[str, Any] = {
    **{name: getattr(np, name) for name in _SAME_AS_FUNCTION.split()},
    "abs": np.abs,
    "astype": lambda array, dtype, copy=True: np.array(array, dtype),
    "fill": _fill,
    "flatten": lambda array: np.array(array).ravel(),
    "is_integer": lambda number: number % 1 == 0,
    "item": _item,
    "pow": np.power,
    "reshape": lambda array, *shape: np.reshape(array, _spread(shape)),
    "sort": _sort,
    "to_numpy": np.asarray,
    "tolist": _to_list,
    "transpose": lambda array, *axes: np.transpose(array, _spread(axes)),
}
_PROPERTIES: dict[str, Any] = {
    "T": np.transpose,
    "mT": lambda array: np.swapaxes(array, -1, -2),
    "flat": np.ravel,
    "ndim": np.ndim,
    "real": np.real,
    "shape": np.shape,
    "size": np.size,
}


def _of_array(value: Any, name: str) -> Any:
    labelled = objects.is_labelled(value)
    if name == "dtype":
        return DTYPES[value.kind]
    if name in _PROPERTIES or (labelled and name in ("values", "iloc")):
        return call(_PROPERTIES.get(name, np.asarray), value)
    if name in _METHODS:
        return Bound(_METHODS[name], (value,), {"ddof": 1} if labelled and name in ("std", "var") else {})
    if labelled or hasattr(type_of(value), name):
        raise Refusal(f"the attribute {name} has no compiled form")
    return UNBOUND


def _bind(found: Any, receiver: Any) -> Any:
    """What an attribute of a class gives for one of its instances."""
    if isinstance(found, property | functools.cached_property):
        return call(found.fget if isinstance(found, property) else found.func, receiver)
    if isinstance(found, classmethod):
        return Bound(found.__func__, (type_of(receiver),))
    if isinstance(found, staticmethod):
        return found.__func__
    method = isinstance(found, FunctionType | MethodDescriptorType | WrapperDescriptorType) or hasattr(found, "py_func")
    return Bound(found, (receiver,)) if method else found


def _look_up(owner: Any, name: str) -> Any:
    if isinstance(owner, Array | Scalar):
        return _of_array(owner, name)
    if isinstance(owner, Generator):
        return Bound(draws.method(name), (owner,))
    if isinstance(owner, _Super):
        classes = type_of(owner.receiver).__mro__
        later = (vars(each)[name] for each in classes[classes.index(owner.after) + 1 :] if name in vars(each))
        return _bind(next(later, UNBOUND), owner.receiver)
    if isinstance(owner, Box):
        if owner.type not in (list, dict) and name in owner.contents:
            return owner.contents[name]
        found = inspect.getattr_static(owner.type, name, UNBOUND)
        return UNBOUND if isinstance(found, MemberDescriptorType) else _bind(found, owner)
    if isinstance(owner, Symbol):
        raise Refusal(f"the attribute {name} has no compiled form")
    found = next((vars(each)[name] for each in type(owner).__mro__ if name in vars(each)), None)
    if isinstance(found, property) and isinstance(found.fget, FunctionType) and purity.is_users(found.fget.__globals__):
        return call(found.fget, owner)
    if isinstance(owner, tuple) and not objects.is_known(owner) and isinstance(found, MethodDescriptorType):
        raise Refusal(f"the method {name} has no compiled form")
    return getattr(owner, name, UNBOUND)


@primitive("builtins", always=True)
def getattr_(owner: Any, name: str, default: Any = UNBOUND) -> Any:
    value = _look_up(owner, name)
    value = default if value is UNBOUND else value
    throw_if(value is UNBOUND, AttributeError)
    return value


@primitive("builtins", always=True)
def hasattr_(owner: Any, name: str) -> bool:
    return hasattr(type_of(owner), name) if isinstance(owner, Array | Scalar) else _look_up(owner, name) is not UNBOUND


@primitive("builtins", "setattr object.__setattr__", always=True)
def _set_attribute(owner: Any, name: str, value: Any) -> None:
    found = inspect.getattr_static(type_of(objects.own(owner)), name, None)
    if isinstance(found, property):
        call(found.fset, owner, value)
    else:
        owner.replace(Entries(owner.contents | {name: value}))


@primitive("builtins", always=True)
def super_(*args: Any) -> _Super:
    frame = current().frames[-1]
    cells = dict(zip(frame.function.code.co_freevars, frame.function.cells, strict=True))
    return _Super(*args) if args else _Super(cells["__class__"].cell_contents, frame.receiver)


primitive("builtins", "object.__init__", always=True)(lambda _: None)
primitive("builtins", "type", always=True)(lambda value: type_of(value))
primitive("builtins", "isinstance", always=True)(
    lambda value, classes: (
        issubclass(type_of(value), classes) if isinstance(value, Symbol) else isinstance(value, classes)
    )
)
primitive("builtins", "callable", always=True)(
    lambda value: isinstance(value, objects.Closure | Bound) or callable(value)
)
primitive("builtins", "str repr format ascii str.format str.join")(lambda *_args, **_kwargs: TEXT)
primitive("functools", "partial", always=True)(lambda function, *args, **kwargs: Bound(function, args, kwargs))
