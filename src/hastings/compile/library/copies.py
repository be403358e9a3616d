"""``copy.copy`` and ``copy.deepcopy``."""

import copy
from typing import Any

import numpy as np

from hastings.compile.library import purity
from hastings.compile.library.calls import call
from hastings.compile.library.rules import primitive, require, rewrite
from hastings.compile.symbolic import objects
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import Box, Entries, Row, is_box
from hastings.compile.symbolic.scalars import kind_of
from hastings.compile.symbolic.trace import Refusal


@primitive("copy", "copy", always=True)
def _copy(value: Any) -> Any:
    if method := purity.users_method(value, "copy"):
        return call(method, value)
    if any(purity.users_method(value, name) for name in ("reduce", "reduce_ex", "getstate", "setstate")):
        raise Refusal("it copies an object that says how it is pickled", "give its class a __copy__ method")
    if isinstance(value, Row):
        return call(list, value)
    if isinstance(value, Array | np.ndarray | list | dict) or is_box(value, list) or is_box(value, dict):
        return call(call(getattr, value, "copy"))
    if kind_of(value) or isinstance(value, tuple | str) or value is None:
        return value
    return objects.new_box(objects.type_of(value), Entries(value.contents if isinstance(value, Box) else vars(value)))


@rewrite("copy", always=True)
def deepcopy(value: Any) -> Any:
    require(_is_tree(value), "a deep copy of something that holds one array or list twice")
    return _deep_copy(value)


@primitive()
def _is_tree(value: Any) -> bool:
    seen, waiting = set(), [value]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Box | Array | np.ndarray | list | dict):
            if id(part) in seen:
                return False
            seen.add(id(part))
        part = part.contents if isinstance(part, Box) else part
        waiting += part.values() if isinstance(part, dict) else part if isinstance(part, tuple | list) else ()
    return True


def _deep_copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _deep_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and type(value) in (list, tuple):
        return type(value)([_deep_copy(item) for item in value])
    return value if isinstance(value, str) else _flat_copy(value)


@primitive()
def _flat_copy(value: Any) -> Any:
    if not (isinstance(value, Array | np.ndarray) or kind_of(value) or value is None):
        raise Refusal("it makes a deep copy of an object", "copy the arrays that it edits")
    return call(copy.copy, value)
