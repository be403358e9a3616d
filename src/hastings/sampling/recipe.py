"""A call of ``sample`` as text, by which a report says how to repeat its run. Of data it gives the shape alone."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hastings.moves.base import Move

MOST_ITEMS, MOST_LETTERS, DEEPEST = 64, 200, 12
MOST_SETTINGS = 4
"""A longer list in ``args`` is data."""
PUBLIC = ("moves", "proposals", "params", "targets")
LEFT_OUT = ("seed", "path", "threads", "executor", "progress", "trust_changes")
"""The run knows its own seed and folder, and its draws are the same whatever the rest are."""


def describe_call(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Of the arguments that are not at their defaults; and where the user's ``log_density`` is written."""
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name in LEFT_OUT:
            continue
        if (text := source(given[name], brief=name in ("args", "kwargs"))) != source(parameter.default):
            arguments[name] = text
    return {"model": _whereabouts(given["log_density"]), "arguments": arguments}


def source(value: Any, brief: bool = False, depth: int = 0) -> str:
    """Python that makes the value again, with angle brackets around what is only named. ``brief`` names arrays."""
    inner = functools.partial(source, brief=brief, depth=depth + 1)
    package, part, *_ = f"{type(value).__module__}..".split(".")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return f"{'-' * (value < 0)}np.{abs(value)}"
    if isinstance(value, int | float | slice | range | None) or (isinstance(value, str) and len(value) <= MOST_LETTERS):
        return repr(value)
    if isinstance(value, np.ndarray) and not brief and value.size <= MOST_ITEMS:
        return f"np.array({inner(value.tolist())})"
    if package in ("numpy", "pandas", "xarray", "jax", "jaxlib", "torch") and hasattr(value, "shape"):
        return f"<{type(value).__name__} of shape {value.shape}>"
    if depth > DEEPEST:
        return "<...>"
    if isinstance(value, Mapping | list | tuple):
        return _container(value, inner, MOST_SETTINGS if brief and depth else MOST_ITEMS)
    if package == "scipy" and hasattr(value, "dist"):
        return _called(f"stats.{value.dist.name}", value.args, value.kwds, inner)
    if package == "scipy" and hasattr(value, "_parameters"):
        return f"stats.{value}" if len(str(value)) <= MOST_LETTERS else f"<{type(value).__name__}>"
    if isinstance(value, functools.partial):
        return _called("partial", (value.func, *value.args), value.keywords, functools.partial(inner, brief=True))
    if package == "hastings" and part in PUBLIC and dataclasses.is_dataclass(value):
        return _ours(value, part, inner)
    if package == "scipy" or isinstance(value, Move):
        settings = {key: each for key, each in getattr(value, "__dict__", {}).items() if not key.startswith("_")}
        return f"<{_called(type(value).__name__, (), settings, inner)}>"
    name = getattr(value, "__name__", None) if callable(value) else None
    return name if isinstance(name, str) else f"<{type(value).__name__}>"


def _container(value: Any, inner: Callable[[Any], str], most: int) -> str:
    if len(value) > most:
        return f"<{type(value).__name__} of {len(value):,} items>"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inner(key)}: {inner(item)}" for key, item in value.items()) + "}"
    items = ", ".join(map(inner, value))
    return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"


def _ours(value: Any, part: str, inner: Callable[[Any], str]) -> str:
    """A move, a proposal, a kind of parameter or a ready target, with the settings that are not its defaults."""
    leading, named = [], {}
    for name, parameter in inspect.signature(type(value)).parameters.items():
        item = getattr(value, name, parameter.default)
        if parameter.kind is parameter.VAR_POSITIONAL:
            leading += item
        elif parameter.default is parameter.empty and parameter.kind is not parameter.KEYWORD_ONLY:
            leading.append(item)
        elif inner(item) != inner(parameter.default):
            named[name] = item
    return _called(f"hs.{part}.{type(value).__name__}", leading, named, inner)


def _called(name: str, leading: Any, named: Mapping[str, Any], inner: Callable[[Any], str]) -> str:
    return f"{name}({', '.join([*map(inner, leading), *(f'{key}={inner(item)}' for key, item in named.items())])})"


def _whereabouts(function: Any) -> str:
    if formula := getattr(function, "__formula__", None):
        return str(formula)
    name = source(function)
    while isinstance(function, functools.partial):
        function = function.func
    function = getattr(function, "py_func", function)
    written = function if inspect.isroutine(function) else type(function).__call__
    code = getattr(inspect.unwrap(written), "__code__", None)
    if not code or name.startswith("hs."):
        return name
    return f"{getattr(function, '__qualname__', name)}, in {code.co_filename}, line {code.co_firstlineno}"
