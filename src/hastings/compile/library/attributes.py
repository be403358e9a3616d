"""Attributes and methods."""

import functools
from dataclasses import dataclass
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

import numpy as np

from hastings.compile.library import draws, purity, series, shapes
from hastings.compile.library.calls import call
from hastings.compile.library.rules import primitive
from hastings.compile.symbolic import dtypes, objects
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import TEXT, UNBOUND, Bound, Box, Entries, Generator, Row, type_of
from hastings.compile.symbolic.scalars import Scalar
from hastings.compile.symbolic.trace import Refusal, Symbol, current, throw_if

_CACHED = type(functools.cache(len))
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
    return {"b": bool, "i": int, "u": int, "f": float}[array.dtype.kind](value)


_METHODS: dict[str, Any] = {
    **{name: getattr(np, name) for name in _SAME_AS_FUNCTION.split()},
    "astype": lambda array, dtype, *, copy=True: np.array(array, dtype, copy=copy or None),
    "fill": _fill,
    "flatten": lambda array: np.array(array).ravel(),
    "is_integer": lambda number: number % 1 == 0,
    "item": _item,
    "reshape": primitive()(lambda array, *shape: call(np.reshape, array, _spread(shape))),
    "sort": _sort,
    "tolist": _to_list,
    "transpose": lambda array, *axes: np.transpose(array, _spread(axes)),
}
_PROPERTIES: dict[str, Any] = {
    "T": np.transpose,
    "mT": lambda array: np.swapaxes(array, -1, -2),
    "flat": shapes.flat,
    "ndim": np.ndim,
    "real": np.real,
    "shape": np.shape,
    "size": np.size,
}


def _of_array(value: Any, name: str) -> Any:
    if objects.is_labelled(value):
        return series.attribute(value, name)
    if name == "dtype":
        return dtypes.dtype_of(value)
    if name in _PROPERTIES:
        return call(_PROPERTIES[name], value)
    if name in _METHODS:
        return Bound(_METHODS[name], (value,))
    if hasattr(type_of(value), name):
        raise Refusal(f"the attribute {name} has no compiled form")
    return UNBOUND


def _bind(found: Any, receiver: Any) -> Any:
    """What an attribute of a class gives for one of its instances."""
    if isinstance(found, property):
        return call(found.fget, receiver)
    if isinstance(found, functools.cached_property):
        _store(receiver, str(found.attrname), value := call(found.func, receiver))
        return value
    if method := purity.users_method(found, "get"):
        return call(method, found, receiver, type_of(receiver))
    if isinstance(found, classmethod):
        return Bound(found.__func__, (type_of(receiver),))
    if isinstance(found, staticmethod):
        return found.__func__
    method = isinstance(found, FunctionType | MethodDescriptorType | WrapperDescriptorType) or hasattr(found, "py_func")
    if not method and hasattr(type(found), "__get__") and not isinstance(found, _CACHED):
        raise Refusal(f"an attribute of type {type(found).__name__} has no compiled form")
    return Bound(found, (receiver,)) if method or isinstance(found, _CACHED) else found


def _of_class(class_: type, name: str) -> Any:
    return next((vars(each)[name] for each in class_.__mro__ if name in vars(each)), UNBOUND)


def _of_box(box: Box, name: str) -> Any:
    if name == "__class__":
        return box.type
    found = _of_class(box.type, name)
    if purity.users_method(box, "getattribute") or isinstance(found, GetSetDescriptorType):
        raise Refusal(f"the attribute {name} has no compiled form")
    if box.type not in (list, dict) and name in box.contents and not purity.users_method(found, "set"):
        return box.contents[name]
    if found is not UNBOUND and not isinstance(found, MemberDescriptorType):
        return _bind(found, box)
    if box.type.__module__.startswith(("hastings.compile.", "scipy.")):  # it stands for an object that has more
        raise Refusal(f"the attribute {name} has no compiled form")
    method = purity.users_method(box, "getattr")
    return call(method, box, name) if method else UNBOUND


def _look_up(owner: Any, name: str) -> Any:
    if isinstance(owner, Array | Scalar):
        return _of_array(owner, name)
    if isinstance(owner, Generator):
        owner.written = current().tick()
        return Bound(draws.method(name), (owner,))
    if isinstance(owner, _Super):
        classes = type_of(owner.receiver).__mro__
        later = (vars(each)[name] for each in classes[classes.index(owner.after) + 1 :] if name in vars(each))
        return _bind(next(later, UNBOUND), owner.receiver)
    if isinstance(owner, Box):
        return _of_box(owner, name)
    if isinstance(owner, Symbol):
        raise Refusal(f"the attribute {name} has no compiled form")
    found = _of_class(type(owner), name)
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
    if isinstance(owner, Array | Scalar | Row):
        return _of_every_type(owner, lambda type_: hasattr(type_, name))
    return _look_up(owner, name) is not UNBOUND


def _of_every_type(value: Any, question: Any) -> Any:
    """A library asks only so as to treat all numbers alike. The user's own code might not."""
    asked_by_user = current().frames and purity.is_users(current().frames[-1].function.globals)
    types = dtypes.types_of(value) if isinstance(value, Scalar) and asked_by_user else [type_of(value)]
    (answer, *others) = set(map(question, types))
    if others:
        raise Refusal("it asks for the type of a number, which depends on the path taken", "keep its type fixed")
    return answer


@primitive("builtins", always=True)
def setattr_(owner: Any, name: str, value: Any) -> None:
    call(purity.users_method(objects.own(owner), "setattr") or object.__setattr__, owner, name, value)


@primitive("builtins", "object.__setattr__", always=True)
def _set_attribute(owner: Any, name: str, value: Any) -> None:
    found = _of_class(type_of(objects.own(owner)), name)
    if isinstance(found, property):
        call(found.fset, owner, value)
    elif method := purity.users_method(found, "set"):
        call(method, found, owner, value)
    else:
        _store(owner, name, value)


def _store(box: Box, name: str, value: Any) -> None:
    box.replace(Entries(box.contents | {name: value}))


@primitive("builtins", always=True)
def super_(*args: Any) -> _Super:
    frame = current().frames[-1]
    cells = dict(zip(frame.function.code.co_freevars, frame.function.cells, strict=True))
    return _Super(*args) if args else _Super(cells["__class__"].cell_contents, frame.receiver)


primitive("builtins", "object.__init__", always=True)(lambda _: None)
primitive("builtins", "type", always=True)(lambda value: _of_every_type(value, lambda type_: type_))
primitive("builtins", "isinstance", always=True)(
    lambda value, classes: (
        _of_every_type(value, lambda type_: issubclass(type_, classes))
        if isinstance(value, Symbol)
        else isinstance(value, classes)
    )
)
primitive("builtins", "callable", always=True)(
    lambda value: (
        isinstance(value, objects.Closure | Bound) or callable(value) or bool(purity.users_method(value, "call"))
    )
)
primitive("builtins", "str repr format ascii str.format str.join")(lambda *_args, **_kwargs: TEXT)
primitive("functools", "partial", always=True)(lambda function, *args, **kwargs: Bound(function, args, kwargs))
