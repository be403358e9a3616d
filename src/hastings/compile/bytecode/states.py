"""One path through a function, and the joining of paths."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from hastings.compile.bytecode.flow import Flow
from hastings.compile.symbolic.code import BasicBlock
from hastings.compile.symbolic.merging import Channel, Clash, Heap, Layout, identity, layout_of, open_channel
from hastings.compile.symbolic.objects import UNBOUND, Box, Closure, parts
from hastings.compile.symbolic.trace import Refusal, Site, Unreachable, current

RETURN = -1  # where a path goes when it leaves the function
_MOST_FORKS = 32


@dataclass(eq=False)
class State:
    block: BasicBlock
    locals: dict[str, Any]
    stack: list[Any]
    heap: Heap

    def variables(self) -> dict[Any, Any]:
        return {**self.locals, **dict(enumerate(self.stack)), **self.heap}

    def resume(self) -> None:
        current().code.block, current().heap = self.block, self.heap


@dataclass(eq=False)
class Frame:
    """A call in progress. ``state`` is the path being followed, and ``edges`` gathers those that leave it."""

    function: Closure
    flow: Flow
    path: Site
    born: int
    guarded: bool  # whether the caller is inside a ``try``
    state: State
    receiver: Any = None  # the first argument, for ``super()``
    at: int = 0
    edges: list[tuple[int, State]] = field(default_factory=list)
    escaped: list[tuple[BasicBlock, Heap, type, bool]] = field(default_factory=list)
    eager: Any = None  # for a generator: how it is run ahead of its consumer

    def live_values(self) -> list[Any]:
        return [*self.state.stack, *(self.state.locals.get(name) for name in self.flow.live[self.at])]

    def push(self, *values: Any) -> None:
        self.state.stack.extend(values)

    def pop(self) -> Any:
        return self.state.stack.pop()

    def take(self, count: int) -> list[Any]:
        return [self.pop() for _ in range(count)][::-1]

    def branch(self, condition: Any, to: int, stack: list[Any]) -> None:
        """Where the condition holds, go to another instruction with this stack."""
        trace = current()
        if isinstance(condition, bool):
            if condition:
                self.edges.append((to, State(trace.code.block, self.state.locals, stack, trace.heap)))
                raise Unreachable
            return
        taken, trace.code.block = trace.code.branch(condition.ref)
        self.edges.append((to, State(taken, dict(self.state.locals), list(stack), dict(trace.heap))))


def prune(frame: Frame, at: int, state: State) -> None:
    """Forget the variables that will not be read again, and the frame's boxes that nothing refers to."""
    state.locals = {name: value for name, value in state.locals.items() if name in frame.flow.live.get(at, ())}
    reached = {box for box in state.heap if box.born < frame.born}
    waiting = [*state.locals.values(), *state.stack, *(state.heap[box] for box in reached)]
    while waiting:
        for part in parts(waiting.pop()):
            if isinstance(part, Box) and part not in reached:
                reached.add(part)
                waiting.append(state.heap[part])
    state.heap = {box: contents for box, contents in state.heap.items() if box in reached}


def send(channels: dict[Any, Channel], state: State, to: BasicBlock) -> None:
    """End a path by handing its variables over."""
    state.resume()
    variables = state.variables()
    held = [*variables.values(), *(value for caller in current().frames[:-1] for value in caller.live_values())]
    names = Counter(identity(part) for value in held for part in parts(value))
    steps = [step for key in channels if key in variables for step in channels[key].send(variables[key], names)]
    for step in steps:
        step()
    current().code.jump(to)


def receive(channels: dict[Any, Channel], block: BasicBlock) -> State:
    state = State(block, {}, [], {})
    state.resume()
    for key, channel in channels.items():
        value = channel.receive()
        if isinstance(key, int):
            state.stack.append(value)
        else:
            (state.locals if isinstance(key, str) else state.heap)[key] = value
    state.block = current().code.block
    return state


def open_channels(layouts: dict[Any, Layout], state: State, in_loop: bool) -> dict[Any, Channel]:
    variables = state.variables()
    return {key: open_channel(layout, variables[key], state.heap, in_loop) for key, layout in layouts.items()}


def keys_of(states: Iterable[State]) -> list[Any]:
    """Every variable of any path, and the boxes that all of them have."""
    variables = [state.variables() for state in states]
    every = dict.fromkeys(key for each in variables for key in each)
    return [key for key in every if not isinstance(key, Box) or all(key in each for each in variables)]


def _layouts(states: list[State]) -> dict[Any, Layout] | None:
    variables = [(state.variables(), state.heap) for state in states]
    try:
        return {key: layout_of([(each.get(key, UNBOUND), heap) for each, heap in variables]) for key in keys_of(states)}
    except Clash:
        return None


def merge(frame: Frame, at: int, states: list[State]) -> list[State]:
    """Join the paths that hold like things. The others go on apart, each with its own copy of the code that follows."""
    if len(states) < 2:
        return states
    groups: list[list[State]] = []
    for state in states:
        prune(frame, at, state)
        group = next((group for group in groups if _layouts([group[0], state]) is not None), None)
        groups.append([state]) if group is None else group.append(state)
    if len(groups) > _MOST_FORKS:
        raise Refusal("its variables hold too many unlike things, by the path taken", "keep each one's type fixed")
    current().path, current().count = (*frame.path, at, -1), 0
    return [_join(group) for group in groups]


def _join(states: list[State]) -> State:
    if len(states) == 1:
        return states[0]
    layouts = _layouts(states)
    if layouts is None:
        raise Clash
    channels, block = open_channels(layouts, states[0], in_loop=False), current().code.new_block()
    for state in states:
        send(channels, state, block)
    return receive(channels, block)
