"""The meaning of a call: done now if it is pure and its arguments are known, else by a rule, else followed inside."""

import functools
import inspect
import itertools
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from hastings.compile.library import purity
from hastings.compile.library.rules import rule_for
from hastings.compile.symbolic import arrays, foreign, objects
from hastings.compile.symbolic.objects import Bound, Closure, Entries, Forks, Thrown, is_known, thaw
from hastings.compile.symbolic.trace import Refusal, SideEffect, Symbol, Unreachable, current, throw

_LONGEST_ITERATOR = 10**6
_CACHED = type(functools.cache(len))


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
    if isinstance(function, MethodType) and isinstance(function.__func__, FunctionType | Dispatcher):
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
    if isinstance(function, Dispatcher):
        return _follow_or_jit(function, function.py_func, args, kwargs)
    if not isinstance(function, FunctionType):
        if isinstance(function, _CACHED):
            return invoke(function.__wrapped__, args, kwargs)
        if rule_for(type(function).__call__) or isinstance(type(function).__call__, FunctionType):
            return invoke(type(function).__call__, (function, *args), kwargs)
    if purity.is_random(function):
        raise purity.refusal_for(function)
    if purity.is_library(function) and not purity.has_effect(function):
        return _follow_or_jit(
            function, function if isinstance(function, FunctionType) else inspect.unwrap(function), args, kwargs
        )
    if isinstance(function, FunctionType) and not purity.is_library(function):
        if function.__code__.co_qualname.startswith("errstate."):  # as a decorator
            return invoke(vars(function)["__wrapped__"], args, kwargs)
        return current().interpret(function, args, kwargs)
    raise purity.refusal_for(function)


def _follow_or_jit(function: Any, body: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Much of NumPy and SciPy is plain Python, as is a jitted function. Where that fails, Numba may have a version."""
    trace, jitted = current(), isinstance(function, Dispatcher)
    site = trace.site()
    if isinstance(body, FunctionType) and ("numba", site) not in trace.hints:
        try:
            return trace.interpret(body, args, kwargs)
        except Unreachable:
            if jitted or trace.stale:
                raise
            trace.hint("numba", site, None)  # it may well raise only because our arrays are not quite NumPy's
            raise purity.refusal_for(function) from None
        except Refusal as error:
            if not trace.stale and not (error.place and isinstance(error, SideEffect)):
                trace.hint("numba", site, error if error.place else None)
            raise
    refusal = trace.hints.get(("numba", site)) or purity.refusal_for(function)
    if not jitted and not function.__module__.startswith("numpy"):
        raise refusal
    try:
        return foreign.call_numba(function, args, kwargs, may_edit=not trace.frames)
    except Refusal:
        raise refusal from None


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


def _guarded(value: Any) -> Any:
    """A known value as a Python object. An array is made read-only, in case it is the ``out`` of the call."""
    if not isinstance(value, np.ndarray):
        return thaw(value)
    current().made_at.setdefault(id(arrays.owner(value)), (arrays.owner(value), None))
    view = value.view()
    view.flags.writeable = False
    return view


def fold(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a pure function now. Its result keeps Python's value, and travels as data."""
    name = purity.name_of(function)
    _guarded(getattr(function, "__self__", None))
    try:
        result = function(*map(_guarded, args), **{key: _guarded(value) for key, value in kwargs.items()})
        if isinstance(result, Iterator):
            result = tuple(itertools.islice(result, _LONGEST_ITERATOR))
    except Exception as error:
        if "read-only" in str(error):
            raise SideEffect(f"{name} writes into an array that may outlive the call", "use its result") from error
        throw(type(error))
    if isinstance(result, tuple) and len(result) == _LONGEST_ITERATOR:
        raise Refusal(f"{name} gives too many items", "use range or an array")
    if name in ("copy", "tolist", "sorted", "split", "add", "mul") and type(result) in (list, dict):
        return objects.new_list(result) if isinstance(result, list) else objects.new_dict(result)
    return arrays.adopt(result) if purity.is_library(function) else result
