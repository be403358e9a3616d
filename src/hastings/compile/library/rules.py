"""The table of functions that have a rule. It is ours alone: nothing is registered with Numba or patched in SciPy."""

import contextlib
import operator
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from hastings.compile.symbolic import scalars
from hastings.compile.symbolic.objects import is_known
from hastings.compile.symbolic.trace import Refusal, Symbol, throw, throw_if

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    interpreted: bool
    always: bool  # even where every argument is known, and the original could be called


_RULES: dict[int, tuple[Any, Rule]] = {}
_WAITING: defaultdict[str, list[tuple[str, Rule]]] = defaultdict(list)  # for modules that nobody has imported yet


def _register(module: str, names: str, interpreted: bool, always: bool) -> Callable[[F], F]:
    def register(function: F) -> F:
        rule = Rule(function, interpreted, always)
        _RULES[id(function)] = function, rule
        if module:
            _WAITING[module] += [(name, rule) for name in names.split() or [function.__name__.rstrip("_")]]
        return function

    return register


def primitive(module: str = "", names: str = "", always: bool = False) -> Callable[[F], F]:
    """The function is called with run-time values, and writes the code for them.

    It stands for the ``names`` in ``module``, by default for its own name.
    """
    return _register(module, names, False, always)


def rewrite(module: str = "", names: str = "", always: bool = False) -> Callable[[F], F]:
    """The function is plain Python and NumPy, and is compiled like the user's own."""
    return _register(module, names, True, always)


def rule_for(function: Any) -> Rule | None:
    for module in _WAITING.keys() & sys.modules.keys():
        for name, rule in _WAITING.pop(module):
            with contextlib.suppress(AttributeError):  # some names come and go between versions
                original = operator.attrgetter(name)(sys.modules[module])
                original = getattr(original, "__func__", original)
                _RULES[id(original)] = original, rule
    return _RULES.get(id(function), (None, None))[1]


@primitive()
def known(*values: Any) -> bool:
    """For rewrites: whether the values depend on the data alone."""
    return is_known(values)


@primitive()
def unsupported(what: str) -> Any:
    """For rewrites: refuse to compile."""
    raise Refusal(f"{what} has no compiled form")


@primitive()
def require(condition: Any, otherwise: str) -> None:
    """For rewrites: where the condition fails, Python computes the call. If it fails on the data alone, refuse."""
    if not isinstance(condition, Symbol) and not condition:
        unsupported(otherwise)
    throw_if(scalars.negate(condition), None)


@primitive()
def leave_to_python() -> Any:
    """For rewrites: fail at run time, in a case so rare that Python had better compute it."""
    throw(None)
