"""Loops whose length depends on the parameters: a limit on their turns, and a way in for Ctrl-C.

A call counts the turns of its ``while`` loops, the steps of its ``solve_ivp`` and the lengths of its run-time ranges.
Now and then a long one asks Python whether to go on. That is also when Python can handle a signal.
"""

import contextlib
import ctypes
import math
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

from hastings import interrupts
from hastings.compile.library import purity
from hastings.compile.library.calls import invoke
from hastings.compile.library.rules import primitive
from hastings.compile.symbolic import foreign, scalars
from hastings.compile.symbolic.objects import Forks
from hastings.compile.symbolic.scalars import Scalar, Variable, kind_of
from hastings.compile.symbolic.trace import Refusal, Unreachable, code, current, throw, throw_if

FREE_TURNS = 1024  # a call this short never asks, so it costs nothing and no limit applies to it
_LONGEST_SILENCE = 2**16  # turns between questions: even the cheapest loop then spends only 2% of its time on them
_ENDLESS = 2**48  # more turns than any limit
_SKIP, _INTERRUPTED = -1, 0


@dataclass
class Budget:
    turns: int
    skipped: int = 0  # the calls that ran out, and gave -inf
    longest: int = FREE_TURNS  # the turns of the longest call, to within a quarter


_BUDGET: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextlib.contextmanager
def limit(turns: int) -> Iterator[Budget]:
    """In this thread, a compiled call that takes more than so many turns gives -inf. This is for a search only."""
    token = _BUDGET.set(budget := Budget(min(max(turns, FREE_TURNS), _ENDLESS - 1)))
    try:
        yield budget
    finally:
        _BUDGET.reset(token)


@ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
def _ask(spent: int) -> int:
    """The count of turns past which to ask again, or a reason to stop."""
    try:
        interrupts.check()
    except KeyboardInterrupt:  # the call fails, and Python raises this again before it repeats the call
        return _INTERRUPTED
    due, budget = spent + min(spent // 4, _LONGEST_SILENCE), _BUDGET.get()
    if budget is None:
        return due
    if spent > budget.turns:
        budget.skipped += 1
        return _SKIP
    budget.longest = max(budget.longest, due)
    return min(due, budget.turns)


class Meter:
    """What one call keeps count of."""

    def __init__(self) -> None:
        self.spent, self.due, self.overflowed = Variable("i"), Variable("i"), Variable("b")
        self.spent.set(0)
        self.due.set(FREE_TURNS)
        self.overflowed.set(False)
        self.may_overflow = False
        self.skipped: Any = None  # the block that gives -inf, if any path leads there


def invoke_metered(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Forks:
    """``invoke``, for the outermost call."""
    trace = current()
    meter = trace.meter = Meter()
    ends: list[Any] = []
    outcomes = []
    with contextlib.suppress(Unreachable):
        result = invoke(function, args, kwargs)
        ends = result.outcomes if isinstance(result, Forks) else [(code().block, trace.heap, result)]
    if not ends:
        raise Refusal("every call of it raises, or takes a step that only Python can", "call it in Python to see why")
    for block, heap, value in ends:
        code().block = block
        if meter.may_overflow:
            first = value[0] if isinstance(value, tuple) and value else value
            matters = scalars.absolute(scalars.cast(first, "f")) < math.inf if kind_of(first) else True
            throw_if(meter.overflowed.get() & matters, None)
        outcomes.append((code().block, heap, value))
    return Forks(outcomes + ([(meter.skipped, {}, -math.inf)] if meter.skipped else []))


def overflow_if(condition: Any) -> None:
    """Python raises ``OverflowError`` here. If no ``except`` waits, and the point is rejected anyway, so be it."""
    meter = current().meter
    if current().guarded or not meter:
        throw_if(condition, OverflowError)
    else:
        meter.may_overflow = True
        meter.overflowed.set(meter.overflowed.get() | condition)


@primitive()
def reject() -> NoReturn:
    """For rewrites: end the whole call with -inf, where the library would never return."""
    meter = current().meter
    if not meter:
        throw(None)
    meter.skipped = meter.skipped or code().new_block()
    code().jump(meter.skipped)
    raise Unreachable


@primitive()
def spend(turns: Any = 1) -> None:
    meter, out = current().meter, code()
    if not meter:
        return
    meter.spent.set(spent := meter.spent.get() + scalars.minimum(turns, _ENDLESS))
    _, onward = out.branch((spent > meter.due.get()).ref)
    meter.due.set(due := foreign.call_c("i", int(ctypes.cast(_ask, ctypes.c_void_p).value or 0), spent))
    _, allowed = out.branch(scalars.equal(due, _SKIP).ref)
    with contextlib.suppress(Unreachable):
        reject()
    out.block = allowed
    throw_if(due <= _INTERRUPTED, None)
    out.jump(onward)
    out.block = onward


def spend_for_user(turns: Any) -> None:
    """The loops of a rewrite are no longer than its data, unless it says so itself."""
    if isinstance(turns, Scalar) and not purity.called_by_rewrite():
        spend(turns)


@primitive()
def leave_long_work_to_python() -> NoReturn:
    """For rewrites: as ``leave_to_python``, where Python would take so long that a search had better skip the point."""
    spend(_ENDLESS)
    throw(None)
