"""The state of one pass over a user's function.

A pass guesses the cheapest form of everything: an array is an expression and has no memory, a variable stays
constant round a loop. Where a guess proves wrong, the pass leaves a hint at the *site* that made it, and is thrown
away. The first pass that leaves no new hint is the compiled function.
"""

import contextlib
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from hastings.compile.symbolic.code import BasicBlock, Code

Site = tuple[int, ...]  # the instruction in each calling function, then a count within the last one
Hints = dict[tuple[str, Site], Any]


class Symbol:
    """A value that exists only in compiled code. Anything else is *known*: an ordinary Python object."""

    def __bool__(self) -> bool:
        raise Refusal("a value that depends on the parameters is used where a fixed one is needed")


class Refusal(Exception):
    """The function cannot be compiled, unless a new hint gets round it."""

    def __init__(self, what: str, advice: str = "write this step with NumPy arrays and arithmetic") -> None:
        super().__init__(what)
        self.what, self.advice, self.place = what, advice, ""
        self.located = False  # whether the place is in the user's own code, and not in an installed package
        self.subject = ""  # the full name of the function or class that stopped it
        self.inside = ""  # the function of an installed package in which it arose

    def about(self, thing: Any) -> "Refusal":
        named = thing if hasattr(thing, "__qualname__") else type(thing)
        self.subject = f"{getattr(named, '__module__', None) or type(getattr(thing, '__self__', 0)).__module__}."
        self.subject += named.__qualname__
        return self


class SideEffect(Refusal):
    """A refusal that no hint can get round."""

    def __init__(self, what: str, advice: str = "let the function only compute its result") -> None:
        super().__init__(what, advice)


class Unreachable(Exception):
    """The path being followed has ended, because it always raises."""


def _raising_settings() -> list[str]:
    """The settings in force that turn a NaN or an overflow into an exception."""
    modules: dict[str, Any] = {"np": np, "scipy.special": sys.modules.get("scipy.special")}
    settings = {name: module.geterr() for name, module in modules.items() if hasattr(module, "geterr")}
    return [
        f"{name}.seterr({error}={action!r})"
        for name, actions in settings.items()
        for error, action in actions.items()
        if action in ("raise", "call") and error != "memory"
    ]


class Trace:
    def __init__(self, hints: Hints, interpret: Callable[..., Any]) -> None:
        self.code = Code()
        self.hints = hints
        self.interpret = interpret  # follows a call of a Python function
        self.stale = False  # whether this pass has left a new hint
        self.muted = False  # whether hints about arrays are being held back
        self.path: Site = ()
        self.count = 0
        self.steps = 0
        self.copies = 1  # how many times the present instruction is written out by unrolled loops
        self.heap: dict[Any, Any] = {}  # what each list, dict, cell and object holds on the present path
        self.frames: list[Any] = []
        self.loops: list[int] = []  # when each enclosing run-time loop began
        self.guarded = False  # whether the present instruction is inside a ``try``
        # Paths on their way to an ``except``. The flag says that a rewrite raised on purpose, as its original does.
        self.raised: list[tuple[BasicBlock, dict[Any, Any], type, bool]] = []
        self.consumer: Any = None  # the function that is about to receive the result of the present call
        self.raising_settings = _raising_settings()
        self.row_major: set[Any] = set()  # the stores that NumPy is sure to lay out in C order
        self.literals = {id(n): n for n in (0, 1)}  # numbers written in the code, as opposed to data
        self.known_arrays: dict[int, Any] = {}
        self.made_at: dict[int, tuple[Any, Site | None]] = {}  # by id: where the function made each known array
        self.meter: Any = None  # what the outermost call keeps count of
        self.tick = itertools.count(1).__next__

    def site(self) -> Site:
        self.count += 1
        return (*self.path, self.count)

    def hint(self, topic: str, site: Site, value: Any = True) -> None:
        self.hints[topic, site] = value
        self.stale = True

    def unroll(self, loop: Site, reason: Refusal) -> None:
        """Ask for every turn of a loop to be written out. The reason is raised if there are too many."""
        self.hint("peel", loop, math.inf)
        self.hint("reason", loop, reason)

    def unroll_growing_loops(self, reason: Refusal) -> None:
        """So that the lists which they build have known lengths. What was learnt about lists is learnt anew."""
        loops = [site for topic, site in self.hints if topic == "grows"]
        if loops and not self.stale:
            for key in [key for key in self.hints if key[0] in ("grows", "pile", "carry")]:
                del self.hints[key]
            for loop in loops:
                self.unroll(loop, reason)


_CURRENT: ContextVar[Trace] = ContextVar("trace")
current = _CURRENT.get


def code() -> Code:
    return current().code


@contextlib.contextmanager
def tracing(hints: Hints, interpret: Callable[..., Any]) -> Iterator[Trace]:
    token = _CURRENT.set(Trace(hints, interpret))
    try:
        yield current()
    finally:
        _CURRENT.reset(token)


def throw(error: type | None) -> NoReturn:
    """Raise ``error`` in the compiled code. None is a failure that no ``except`` sees: Python has to decide."""
    trace = current()
    if error and trace.guarded:
        trace.raised.append((trace.code.block, dict(trace.heap), error, False))
    else:
        trace.code.jump(trace.code.failure)
    raise Unreachable(error)


def throw_if(condition: Any, error: type | None) -> None:
    if isinstance(condition, Symbol):
        _, passed = code().branch(condition.ref)  # type: ignore[attr-defined]
        with contextlib.suppress(Unreachable):
            throw(error)
        code().block = passed
    elif condition:
        throw(error)
