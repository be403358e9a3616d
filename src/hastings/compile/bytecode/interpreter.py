"""Follows every path through a function. Calls are inlined, and a loop is either unrolled or kept for run time."""

import inspect
import math
from collections import Counter, defaultdict
from types import FunctionType
from typing import Any

from hastings.compile.bytecode import generators, states
from hastings.compile.bytecode.flow import cursor, flow_of
from hastings.compile.bytecode.instructions import execute
from hastings.compile.bytecode.states import RETURN, Frame, State
from hastings.compile.library import advice, budget, catalogue  # noqa: F401
from hastings.compile.library.purity import is_rewrite, is_users
from hastings.compile.symbolic import objects
from hastings.compile.symbolic.merging import Clash, Sample, layout_of
from hastings.compile.symbolic.objects import UNBOUND, Box, Closure, Forks, Thrown
from hastings.compile.symbolic.trace import Refusal, SideEffect, Site, Unreachable, current, throw, throw_if

Edges = defaultdict[int, list[State]]

_DEEPEST = 40
_MOST_STEPS = 200_000
_MOST_WORK = 60_000
_SHORT_LOOP, _MOST_COPIES = 8, 24  # a short loop is unrolled, unless that makes too many copies of its body
_LONGEST_UNROLLED = 1000
_MOST_PEELED = 2


def interpret(function: Closure | FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, FunctionType):
        defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
        function = Closure(function.__code__, function.__globals__, function.__closure__ or (), *defaults)
    trace = current()
    if len(trace.frames) > _DEEPEST:
        raise Refusal("it recurses to a depth that depends on the parameters", "write it as a loop")
    variables = _bind(function, args, kwargs)
    state = State(trace.code.block, variables, [], trace.heap)
    frame = Frame(function, flow_of(function.code), trace.site(), trace.tick(), trace.guarded, state, *args[:1])
    if function.code.co_flags & inspect.CO_GENERATOR:
        frame.eager = generators.Eager.of(trace.consumer, variables)
    outer = trace.path, trace.count, trace.raised
    trace.frames.append(frame)
    try:
        if trace.raising_settings and not str(function.globals.get("__name__")).startswith("hastings."):
            raise SideEffect(
                f"{trace.raising_settings[0]} is in force, and compiled code raises no such error",
                "set it to 'ignore' or 'warn' for the run, and test results with np.isfinite",
            )
        ends = states.merge(frame, RETURN, _walk(frame, 0, [state], frozenset(frame.flow.rank))[RETURN])
    except Refusal as refusal:
        advice.locate(refusal, function.code, function.globals, frame.flow.instructions[frame.at])
        raise
    finally:
        trace.frames.pop()
        trace.path, trace.count, trace.raised = outer
        trace.guarded = frame.guarded
    trace.raised += frame.escaped
    if not ends:
        raise Unreachable
    if len(ends) > 1:
        return Forks([(end.block, end.heap, end.stack[0]) for end in ends])
    ends[0].resume()
    return ends[0].stack[0]


def _bind(function: Closure, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    code = function.code
    names, rest_name, extra_name = inspect.getargs(code)
    positional = names[: code.co_argcount]
    given = dict(zip(positional, args, strict=False))
    named = {key: value for key, value in kwargs.items() if key in names[code.co_posonlyargcount :]}
    rest, extra = args[len(positional) :], {key: value for key, value in kwargs.items() if key not in named}
    defaults = dict(zip(positional[::-1], function.defaults[::-1], strict=False))
    variables = {**defaults, **function.kwdefaults, **given, **named}
    surplus = (len(rest) and not rest_name) or (extra and not extra_name) or given.keys() & named.keys()
    if surplus or len(variables) < len(names):
        if not is_users(function.globals):
            raise Refusal(f"a call with {', '.join(extra) or f'{len(args)} arguments'} has no compiled form")
        throw(TypeError)
    if rest_name:
        variables[rest_name] = tuple(rest)
    if extra_name:
        variables[extra_name] = objects.new_dict(extra)
    return variables | dict(zip(code.co_freevars, function.cells, strict=True))


def _walk(frame: Frame, start: int, entering: list[State], region: frozenset[int]) -> Edges:
    """Follow paths from ``start`` until they leave the region, or come back to ``start``."""
    waiting: Edges = defaultdict(list, {start: entering})
    leaving: Edges = defaultdict(list)
    while waiting:
        at = min(waiting, key=frame.flow.rank.__getitem__)
        for state in states.merge(frame, at, waiting.pop(at)):
            follow = _loop if at in frame.flow.loops and at != start else _step
            for to, end in follow(frame, at, state):
                (waiting if to in region and to != start else leaving)[to].append(end)
    return leaving


def _step(frame: Frame, at: int, state: State) -> list[tuple[int, State]]:
    trace, handler = current(), frame.flow.handlers.get(at)
    trace.steps += 1
    if trace.steps > _MOST_STEPS or trace.code.work > _MOST_WORK:
        raise Refusal("it is too long once its loops over Python objects are written out", "put the data in arrays")
    state.resume()
    frame.state, frame.at, frame.edges = state, at, []
    trace.path, trace.count, trace.raised = (*frame.path, at), 0, []
    trace.consumer = None
    ours = is_rewrite(frame.function.globals)
    on_purpose = ours and frame.flow.instructions[at].opname == "RAISE_VARARGS"
    trace.guarded = frame.guarded or handler is not None
    try:
        # A path that must end in an uncaught exception need not compile: Python repeats the call.
        throw_if(at not in frame.flow.hopeful and not trace.guarded and len(frame.flow.hopeful) > 1, None)
        execute(frame, frame.flow.instructions[at])
    except Unreachable as end:
        # Such an exception says that our values are not quite what the code expects. No ``except`` may hide that.
        slip = any(end.args) and not on_purpose if ours else end.args in ((TypeError,), (AttributeError,))
        if slip and handler is None and not is_users(frame.function.globals):
            raise Refusal("this call has no compiled form") from None
    except Refusal:
        raise
    except Exception as error:  # a rule was given arguments that it does not provide for
        raise Refusal(f"this step has no compiled form ({error})") from error
    else:
        state.block, state.heap = trace.code.block, trace.heap
        to, top = frame.flow.following[at], state.stack[-1] if state.stack else None
        for block, heap, value in top.outcomes if isinstance(top, Forks) else ():
            frame.edges.append((to, State(block, dict(state.locals), [*state.stack[:-1], value], heap)))
        if not isinstance(top, Forks):
            frame.edges.append((to, state))
    for block, heap, error_type, meant in trace.raised:
        meant = on_purpose or (ours and meant)
        if handler is None and ((ours and not meant) or (frame.eager and frame.eager.early)):
            trace.code.block = block  # the original might not have raised this, so Python has to decide
            trace.code.jump(trace.code.failure)
        elif handler is None:
            frame.escaped.append((block, heap, error_type, meant))
        else:
            stack = [*state.stack[: handler.depth], *[None] * handler.lasti, Thrown(error_type)]
            frame.edges.append((handler.target, State(block, dict(state.locals), stack, heap)))
    return frame.edges


def _loop(frame: Frame, head: int, state: State) -> list[tuple[int, State]]:
    """Write out the first turns of a loop, or all of them, and keep the rest for run time."""
    trace, site = current(), (*frame.path, head)
    turns = state.stack[-1].length if frame.flow.instructions[head].opname == "FOR_ITER" else None
    outer_copies, exits, going = trace.copies, [], [state]
    if turns is not None:
        state.locals[cursor(head)] = 0
    short = isinstance(turns, int) and turns <= _SHORT_LOOP and (turns <= 2 or turns * trace.copies <= _MOST_COPIES)
    written_out = math.inf if short else trace.hints.get(("peel", site), 0)
    trace.copies *= max(turns, 1) if written_out > _MOST_PEELED and isinstance(turns, int) else 1
    turn = 0
    while going and turn < written_out:
        if (turn := turn + 1) > _LONGEST_UNROLLED + 1:
            raise trace.hints["reason", site]
        edges = _walk(frame, head, going, frame.flow.loops[head])
        going = edges.pop(head, [])
        exits += [(to, end) for to, ends in edges.items() for end in ends]
    counted = isinstance(turns, int) and turns <= _LONGEST_UNROLLED
    try:
        for each in states.merge(frame, head, going):
            exits += _circle(frame, head, each, site, counted)
    except Refusal as refusal:
        if not trace.stale and isinstance(refusal, Clash) and written_out < _MOST_PEELED:
            trace.hint("peel", site, written_out + 1)
            trace.hint("carry", site, {})
        elif not trace.stale and (counted or turns is None) and not isinstance(refusal, SideEffect):
            trace.unroll(site, refusal)
        raise
    trace.copies = outer_copies
    return exits


def _circle(frame: Frame, head: int, state: State, site: Site, counted: bool) -> list[tuple[int, State]]:
    """A run-time loop. Its variables are taken as constant, but for those that earlier passes saw change."""
    trace = current()
    trace.path, trace.count = (*site, -2), 0
    states.prune(frame, head, state)
    variables = state.variables()
    names = _lasting_names(variables)
    # The other values that each variable has had. The count of turns is sure to change.
    seen: dict[Any, list[Sample]] = {cursor(head): [(-1, {})], **trace.hints.get(("carry", site), {})}
    samples = {key: [(value, state.heap), *seen.get(names[key], [])] for key, value in variables.items()}
    layouts = {key: layout_of(each) for key, each in samples.items()}
    channels, block = states.open_channels(layouts, state, in_loop=True), trace.code.new_block()
    states.send(channels, state, block)
    trace.loops.append(trace.tick())
    entered = states.receive(channels, block)
    if frame.flow.instructions[head].opname != "FOR_ITER" and not is_rewrite(frame.function.globals):
        budget.spend()
        entered.block = trace.code.block
    edges = _walk(frame, head, [entered], frame.flow.loops[head])
    for back in edges.pop(head, []):
        states.prune(frame, head, back)
        back.resume()
        now = back.variables()
        objects.require_fresh(tuple(back.stack))
        for key in states.keys_of([state, back]):
            sample = now.get(key, UNBOUND), back.heap
            if isinstance(key, Box) and key.type is list and not key.pile and len(now[key]) != len(variables[key]):
                objects.hint_pile(key, max(now[key], variables[key], key=len), back.heap)
                if counted:
                    trace.hint("grows", site)
            elif layout_of([*samples.get(key, [(UNBOUND, {})]), sample]) != layouts[key]:
                seen[names[key]] = [*seen.get(names[key], []), sample]
                trace.hint("carry", site, seen)
        if not trace.stale:
            trace.path, trace.count = (*site, -3), 0
            states.send(channels, back, block)
    trace.loops.pop()
    if not edges and not trace.stale:
        raise Refusal("it has a loop or a generator with no end")
    return [(to, end) for to, ends in edges.items() for end in ends]


def _lasting_names(variables: dict[Any, Any]) -> dict[Any, Any]:
    """Names for the variables that hold from one pass to the next."""
    counts: Counter[Site] = Counter()
    names = {key: key for key in variables}
    for box in (key for key in variables if isinstance(key, Box)):
        counts[box.site] += 1
        names[box] = box.site, counts[box.site]
    return names
