"""The meaning of a call: done now if it is pure and its arguments are known, else by a rule, else followed inside."""

import dataclasses
import functools
import inspect
import itertools
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from hastings.compile.library import purity
from hastings.compile.library.rules import Rule, rule_for
from hastings.compile.symbolic import arrays, dtypes, foreign, objects, scalars
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import Bound, Closure, Entries, Forks, Thrown, is_known, thaw
from hastings.compile.symbolic.scalars import kind_of
from hastings.compile.symbolic.trace import Refusal, SideEffect, Symbol, Unreachable, current, throw, throw_if

_LONGEST_ITERATOR = 10**6
_CACHED = type(functools.cache(len))
# NumPy hands these over to the method of a Series. Its other functions, and SciPy's, see only the values.
_SERIES_METHODS = {"amax": "max", "amin": "min", "around": "round"} | {
    name: name
    for name in [
        "all",
        "any",
        "argmax",
        "argmin",
        "argsort",
        "clip",
        "cumprod",
        "cumsum",
        "max",
        "mean",
        "min",
        "prod",
        "repeat",
        "round",
        "squeeze",
        "std",
        "sum",
        "take",
        "transpose",
        "var",
    ]
}
# NumPy's functions that cannot be followed, and whose versions in Numba agree with it on finite numbers of one dtype.
# The first ones compute in floats, whatever they are given.
_NUMBA_OF_FLOATS = "cond corrcoef cov eigh eigvalsh histogram lstsq matrix_rank pinv qr svd unwrap"
_NUMBA_OF_ANY = "argwhere cross diagflat ediff1d intersect1d kron matrix_power setdiff1d trim_zeros union1d unique"


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """``invoke``, for a caller that can follow one path only."""
    current().consumer = None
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
    of_ufunc = any(isinstance(each, np.ufunc) for each in (function, *args[:1]))  # those keep the labels
    if (
        rule
        and purity.is_numerical(function)
        and not of_ufunc
        and any(map(objects.is_series, (*args, *kwargs.values())))
    ):
        return _with_series(function, args, kwargs)
    if rule:
        return _by_rule(function, rule, args, kwargs)
    if isinstance(function, MethodType) and objects.is_series(function.__self__):
        return _invoke_unlisted(function, args, kwargs)
    if isinstance(function, MethodType) and isinstance(function.__func__, FunctionType | Dispatcher):
        return invoke(function.__func__, (function.__self__, *args), kwargs)
    if isinstance(function, type):
        return _construct(function, args, kwargs)
    return _invoke_unlisted(function, args, kwargs)


def _by_rule(function: Any, rule: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return current().interpret(rule.function, args, kwargs) if rule.interpreted else rule.function(*args, **kwargs)
    except Refusal as refusal:
        if not refusal.subject and not refusal.place and purity.is_numerical(function):
            refusal.about(function)
        raise


def _with_series(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = purity.name_of(function)
    if name in _SERIES_METHODS and getattr(np, name) is function and args and objects.is_series(args[0]):
        defaults = {"ddof": 0} if name in ("std", "var") else {}
        method = call(getattr, objects.as_array(args[0]), _SERIES_METHODS[name])
        return invoke(method, args[1:], defaults | kwargs)
    if name in _SERIES_METHODS and name != "take":
        raise Refusal(f"np.{name} is given a Series as an option", "use .to_numpy()")
    return invoke(function, tuple(map(unlabelled, args)), {key: unlabelled(value) for key, value in kwargs.items()})


def unlabelled(value: Any) -> Any:
    """The values of a Series. Anything else is left as it is."""
    if objects.is_labelled(value):
        return dataclasses.replace(value, labels=None)
    return fold(np.asarray, value) if objects.is_series(value) else value


def _invoke_unlisted(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    receiver = getattr(function, "__self__", None)
    if receiver is not None and not isinstance(receiver, ModuleType):
        method = getattr(type(receiver), function.__name__, None)
        if isinstance(receiver, np.ndarray | np.generic) or objects.is_series(receiver):
            return invoke(call(getattr, objects.as_array(receiver), function.__name__), args, kwargs)
        if rule_for(method):
            return invoke(method, (receiver, *args), kwargs)
    if isinstance(function, Dispatcher):
        return _follow_or_jit(function, None if _converts(function) else function.py_func, args, kwargs)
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
            call(np.errstate, **_settings_of(inspect.getclosurevars(function).nonlocals["self"]))
            return invoke(vars(function)["__wrapped__"], args, kwargs)
        return current().interpret(function, args, kwargs)
    raise purity.refusal_for(function)


def _converts(jitted: Any) -> bool:
    """Whether a jitted function was declared with types to which Numba converts its arguments, with some loss."""
    declared = [each for signature in jitted.nopython_signatures for each in (*signature.args, signature.return_type)]
    return not jitted._can_compile and any(str(each).startswith(("int", "uint", "float32")) for each in declared)


def _settings_of(state: Any) -> dict[str, str]:
    names = "all", "divide", "over", "under", "invalid"
    return {name: action for name in names if (action := getattr(state, f"_{name}"))}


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
    try:
        if not jitted:
            args = _for_numba(function, args, kwargs)
        if any(dtypes.is_narrow(dtypes.dtype_of(value)) for value in (*args, *kwargs.values()) if _is_numeric(value)):
            raise refusal
        return foreign.call_numba(function, args, kwargs, may_edit=not trace.frames)
    except Refusal:
        raise refusal from None


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Array | np.ndarray) or bool(kind_of(value))


def _for_numba(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    name = function.__name__ if function.__module__.startswith("numpy") else ""
    dtype = float if name in _NUMBA_OF_FLOATS.split() else None
    if not dtype and name not in _NUMBA_OF_ANY.split():
        raise purity.refusal_for(function)
    args = tuple(v if kind_of(v) or v is None or isinstance(v, str) else call(np.asarray, v, dtype) for v in args)
    given = [value for value in (*args, *kwargs.values()) if _is_numeric(value)]
    if len({dtypes.dtype_of(value) for value in given if not kind_of(value)}) > 1 or kind_of(args[0]):
        raise purity.refusal_for(function)
    for value in given:
        throw_if(scalars.negate(call(np.all, call(np.isfinite, value))), None)
    return args


def _construct(class_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if issubclass(class_, BaseException):
        return Thrown(class_)
    if issubclass(class_, tuple) and "_fields" in vars(next(c for c in class_.__mro__ if "__new__" in vars(c))):
        return class_(*args, **kwargs)
    customised = type(class_).__call__ is not type.__call__ or hasattr(class_, "__del__") or inspect.isabstract(class_)
    if purity.is_library(class_) or class_.__new__ is not object.__new__ or customised:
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
    return _adopt(result) if purity.is_library(function) else result


def _adopt(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_adopt, result))
    adopted = arrays.adopt(result)
    if isinstance(adopted, Array):
        dtypes.kind_for(result.dtype)
        if result.flags.c_contiguous:
            current().row_major.add(adopted.store)
        return dtypes.mark(adopted, result.dtype)
    return adopted
