"""The meaning of a call: done now if it is pure and its arguments are known, else by a rule, else followed inside."""

import functools
import inspect
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from hastings.compile.library import purity
from hastings.compile.library.rules import rule_for
from hastings.compile.symbolic import arrays, foreign, objects
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import Bound, Closure, Entries, Forks, Thrown, is_known, thaw
from hastings.compile.symbolic.scalars import kind_of
from hastings.compile.symbolic.trace import Refusal, SideEffect, Symbol, Unreachable, current, throw

_LONGEST_ITERATOR = 10**6


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """``invoke``, for a caller that can follow one path only."""
    result = invoke(function, args, kwargs)
    if isinstance(result, Forks):
        raise Refusal("a function returns unlike things, by the path taken", "return one type throughout")
    return result


def invoke(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, Bound):
        return invoke(function.function, (*function.args, *args), function.kwargs | kwargs)
    rule = rule_for(function)
    if isinstance(function, functools.partial) and not rule:
        return invoke(function.func, (*function.args, *args), function.keywords | kwargs)
    if isinstance(function, Closure):
        return current().interpret(function, args, kwargs)
    if isinstance(function, Symbol):
        return invoke(call(getattr, function, "__call__"), args, kwargs)
    known = not (rule and rule.always) and is_known((*args, *kwargs.values()))
    if known and purity.is_pure(function, args, kwargs):
        return fold(function, *args, **kwargs)
    if rule:
        return current().interpret(rule.function, args, kwargs) if rule.interpreted else rule.function(*args, **kwargs)
    if isinstance(function, MethodType) and isinstance(function.__func__, FunctionType):
        return invoke(function.__func__, (function.__self__, *args), kwargs)
    if isinstance(function, type):
        return _construct(function, args, kwargs)
    return _invoke_unlisted(function, args, kwargs)


def _invoke_unlisted(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    receiver = getattr(function, "__self__", None)
    if receiver is not None and not isinstance(receiver, ModuleType):
        method = getattr(type(receiver), function.__name__, None)
        if isinstance(receiver, np.ndarray | np.generic):
            return invoke(call(getattr, objects.as_array(receiver), function.__name__), args, kwargs)
        if rule_for(method):
            return invoke(method, (receiver, *args), kwargs)
    if not isinstance(function, FunctionType):
        for inner in ("py_func", "__wrapped__"):  # Numba's dispatchers; caches and NumPy's dispatchers
            if not rule_for(type(function).__call__) and hasattr(function, inner) and not purity.is_library(function):
                return invoke(getattr(function, inner), args, kwargs)
        if rule_for(type(function).__call__) or isinstance(type(function).__call__, FunctionType):
            return invoke(type(function).__call__, (function, *args), kwargs)
    if purity.is_library(function) and not purity.is_random(function):
        return _invoke_library(function, args, kwargs)
    if isinstance(function, FunctionType) and not purity.is_random(function):
        return current().interpret(function, args, kwargs)
    raise purity.refusal_for(function)


def _invoke_library(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Much of NumPy and SciPy is plain Python on other functions. Where that fails, Numba may have a version."""
    trace, body = current(), function if isinstance(function, FunctionType) else inspect.unwrap(function)
    site, outermost = trace.site(), not trace.frames or purity.is_users(trace.frames[-1].function.globals)
    if purity.has_effect(function) and is_known((*args, *kwargs.values())):
        raise purity.refusal_for(function)
    if isinstance(body, FunctionType) and ("numba", site) not in trace.hints:
        try:
            return trace.interpret(body, args, kwargs)
        except (Refusal, Unreachable) as failure:
            if outermost and not trace.stale and not isinstance(failure, SideEffect):
                trace.hint("numba", site)
            raise
    if not function.__module__.startswith("numpy") or purity.has_effect(function):
        raise purity.refusal_for(function)

    def plain(value: Any) -> Any:
        keep = value is None or isinstance(value, str | Array) or kind_of(value)
        return value if keep else objects.as_array(value)

    return foreign.call_numba(function, tuple(map(plain, args)), {key: plain(v) for key, v in kwargs.items()})


def _construct(class_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if issubclass(class_, BaseException):
        return Thrown(class_)
    if issubclass(class_, tuple) and hasattr(class_, "_fields"):
        return class_(*args, **kwargs)
    if purity.is_library(class_) or class_.__new__ is not object.__new__:
        raise purity.refusal_for(class_)
    instance = objects.new_box(class_, Entries())
    if class_.__init__ is not object.__init__:
        call(class_.__init__, instance, *args, **kwargs)
    return instance


def fold(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a pure function now. Its result keeps Python's value, and travels as data."""
    made_at, receiver = current().made_at, getattr(function, "__self__", None)
    for part in objects.parts((receiver, *args, *kwargs.values())):
        if isinstance(part, np.ndarray):
            made_at.setdefault(id(arrays.owner(part)), (arrays.owner(part), None))
    try:
        result = function(*map(thaw, args), **{key: thaw(value) for key, value in kwargs.items()})
        if isinstance(result, Iterator):
            result = tuple(item for item, _ in zip(result, range(_LONGEST_ITERATOR), strict=False))
    except Exception as error:
        throw(type(error))
    if isinstance(result, tuple) and len(result) == _LONGEST_ITERATOR:
        raise Refusal(f"{purity.name_of(function)} gives too many items", "use range or an array")
    fresh = purity.name_of(function) in ("copy", "tolist", "sorted", "add", "mul")
    if fresh and type(result) in (list, dict):
        return objects.new_list(result) if isinstance(result, list) else objects.new_dict(result)
    return arrays.adopt(result) if purity.is_library(function) or isinstance(function, np.ufunc) else result
