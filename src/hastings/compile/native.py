"""Compiles a user's function, as it comes, to machine code.

The function's bytecode is followed with run-time values for its parameters. Whatever depends on the data alone is
computed there and then by Python, and travels in a table. The rest becomes LLVM code, which is optimised once for each
distinct text: so a change to a global or a helper is always seen, and new data of the same shapes cost no compiling.
"""

import dataclasses
import math
import warnings
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from hastings.compile import block, inline
from hastings.compile.bytecode.interpreter import interpret
from hastings.compile.call import Call, Native, NotCompiled
from hastings.compile.gradient import partials
from hastings.compile.gradient.adjoints import NoDerivative
from hastings.compile.gradient.reverse import differentiate
from hastings.compile.ir import lanes
from hastings.compile.ir.simplify import straighten, unroll
from hastings.compile.ir.work import count_work
from hastings.compile.library import attributes, integrals, laws, linalg, numbers, shapes, special, summaries  # noqa: F401
from hastings.compile.library.purity import name_of, place_in
from hastings.compile.llvm import frames, loading
from hastings.compile.symbolic.code import Code
from hastings.compile.symbolic.trace import Hints, Refusal, current, tracing

_MOST_PASSES, _MOST_STEPS = 60, 500_000
_GRADIENT_WORK = 1.5  # times that of the value and the partial derivatives
_TRANSLATED: dict[tuple[Any, ...], Any] = {}


@global_compiler_lock
def compile_call(call: Call) -> Native:
    """The block function for a call. Raises ``NotCompiled``. The user's function is never run."""
    code, _ = _trace(call.function, lambda: block.write_block(call))
    work = count_work(code)
    if call.random or not lanes.gains_from_lanes(code, work):
        return _load(code, frames.walker_by_walker(code, stops=call.random), work.cycles(in_lanes=False))
    lanes.prepare(code)
    return _load(code, frames.in_lanes(code, lanes.WIDTH), work.cycles(in_lanes=True))


@global_compiler_lock
def compile_gradient(call: Call, with_value: bool = True) -> Native:
    """The block function whose outputs are a log-density's value and then its gradient. Raises ``NotCompiled``.

    Blobs are left out. A walker whose call fails gets the value NaN, and the others are still computed.
    Without its value, which is then 0, it skips what only the value needs: often the logarithms.
    """
    if call.random or len(call.inputs) != 1 or call.inputs[0].integer:
        raise NotCompiled("only a function of real parameters has a gradient")

    def write() -> None:
        current().code.partials = partials.attach
        block.write_block(dataclasses.replace(call, outputs=1))

    code, _ = _trace(call.function, write)
    cycles = _GRADIENT_WORK * count_work(code).cycles(in_lanes=True)
    try:
        if foreign := lanes.foreign_call(code):
            raise NoDerivative(foreign)
        lanes.prepare(code)
        differentiate(code, with_value)
    except NoDerivative as error:
        places = (place_in(function.code, function.globals, at) for function, at in error.callee.frames[::-1])
        place = next(filter(None, places), name_of(call.function))
        raise NotCompiled(f"{error.callee.name} has no derivative, at {place}") from None
    return _load(code, frames.in_lanes(code, lanes.WIDTH), cycles)


def _load(code: Code, text: str, cycles: float) -> Native:
    table = _table(code)
    return Native(loading.address_of_function(text, code.libraries), table.ctypes.data, table, math.ceil(cycles))


@global_compiler_lock
def translate(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] | None = None,
) -> tuple[Any, np.ndarray]:
    """``(jitted, data)``, such that ``jitted(data, *leading)`` is ``function(*leading, *args, **kwargs)``.

    ``arguments`` are the Numba types of ``leading``: numbers, arrays (which the function may edit), a ``Generator``,
    or tuples of these. The result is None, a number or a tuple; a list or an array of fixed shape comes back as a
    tuple. Where the function would raise, ``jitted`` raises ``inline.CallFailed``.
    """
    arguments = tuple(arguments)
    code, returned = _trace(function, lambda: inline.write_inline(function, arguments, args, dict(kwargs or {})))
    text = frames.inlined(code)
    name, library = loading.name_for(text), loading.as_library(text, code.libraries)
    if (name, arguments, returned) not in _TRANSLATED:
        _TRANSLATED[name, arguments, returned] = inline.wrap(name, library, arguments, returned)
    return _TRANSLATED[name, arguments, returned], _table(code)


def _trace(function: Any, write: Callable[[], Any]) -> tuple[Code, Any]:
    hints: Hints = {}
    steps = 0
    refusal = Refusal("its arrays and loops did not settle into one form")
    for _ in range(_MOST_PASSES):
        with tracing(hints, interpret) as trace, np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                result = write()
            except Refusal as error:
                refusal = error
            except Exception as error:  # a rule was given arguments that it does not provide for
                refusal = Refusal(f"it has no compiled form ({error})")
                refusal.__cause__ = error
            else:
                if not trace.stale:
                    straighten(trace.code)
                    unroll(trace.code)
                    return trace.code, result
        if not trace.stale or (steps := steps + trace.steps) > _MOST_STEPS:
            break
    line = f"{refusal.what}, at {refusal.place or name_of(function)}: {refusal.advice}"
    raise NotCompiled(" ".join(line.split())) from refusal


def _table(code: Code) -> np.ndarray:
    """The arrays that it points to live as long as it does."""
    table = np.array([*code.table, 0], np.int64)
    weakref.finalize(table, code.owners.clear)
    return table
