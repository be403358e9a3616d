"""How much work a call is, from its code and the lengths of its loops. No clock is read."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from hastings.compile.ir.flow import ControlFlow, Loop
from hastings.compile.ir.form import BasicBlock, Instruction, Routine

_CALLS = "ufunc", "libm", "call", "pow"
# In units of one addition. What is not listed is 1.
_COSTS = {
    **dict.fromkeys(("get", "set", "fresh", "linear", "opaque", "reinterpret", "address"), 0),
    **dict.fromkeys(("div", "sqrt", "quotient", "residue"), 8),
    **dict.fromkeys(_CALLS, 400),  # no vector instruction serves these
}
_FALLBACK_COST = 10  # of a call that is seldom made
_INDEX_COST = 0.25  # integer arithmetic mostly folds into addresses, or leaves the loop
# Of a loop that runs until its numbers say so: between Newton's method and an ODE solver, and few inside another such.
_UNKNOWN_TURNS, _UNKNOWN_INNER_TURNS = 24, 2
_CAPPED_TURNS = 4  # of one that has a limit on its turns, and is meant to leave long before
_FEWEST_FOR_VECTORS = 16  # turns
_SCALAR_RATE, _VECTOR_RATE = 2, 8  # additions a cycle: two units, each of one lane or of four
_ARITHMETIC: dict[str, Callable[..., float]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "lt", "le", "eq", "ne")},
    "or": max,
    "and": min,
    "quotient": lambda a, b: a / (b or 1),
    "select": lambda condition, a, b: a if condition else b,
}


def _is_fallback(instruction: Instruction) -> bool:
    return instruction.op == "ufunc" and instruction.operands[2].op != "constant"


def cost(instruction: Instruction) -> float:
    if _is_fallback(instruction):
        return _FALLBACK_COST
    on_floats = any(value.kind == "f" for value in (instruction, *instruction.operands))
    return _COSTS.get(instruction.op, 1 if on_floats else _INDEX_COST)


def frequencies(routine: Routine, flow: ControlFlow) -> dict[BasicBlock, float]:
    """About how often each block runs in a call, if both sides of every branch do."""
    inductions = {value: loop for loop in flow.loops for value in loop.inductions}
    turns: dict[Loop, float] = {}
    unknown: list[Loop] = []
    typical: dict[Instruction, float] = {}  # of integers; a counter is taken half way through its loop

    def estimate(value: Instruction) -> float | None:
        if value.op in ("constant", "datum") and value.kind in "bi":
            return value.detail if value.op == "constant" else routine.table[value.detail]
        return typical.get(value)

    for block in flow.blocks:
        if (loop := flow.loop_of.get(block)) and loop.head is block:
            start, stop = map(estimate, loop.span) if loop.span else (None, None)
            if start is None or stop is None:
                turns[loop] = _UNKNOWN_INNER_TURNS if any(block in each.blocks for each in unknown) else _UNKNOWN_TURNS
                unknown.append(loop)
            else:
                turns[loop] = min(max(stop - start, 1), _CAPPED_TURNS if _is_capped(flow, loop) else math.inf)
        for value in (each for each in block.instructions if each.kind in ("b", "i")):
            if value in inductions:
                first, step = inductions[value].inductions[value]
                if (start := estimate(first)) is not None:
                    typical[value] = start + step * turns[inductions[value]] / 2
            elif value.op == "load" and value.detail.data is not None and value.detail.size:
                typical[value] = float(value.detail.data.mean())
            elif value.op in _ARITHMETIC and None not in (operands := [estimate(each) for each in value.operands]):
                typical[value] = _ARITHMETIC[value.op](*operands)

    def repeats(loop: Loop | None) -> float:
        return turns[loop] * repeats(loop.outer) if loop else 1.0

    seldom = {block for block in flow.blocks if any(map(_only_asks, block.instructions))}
    return {block: 1.0 if block in seldom else repeats(flow.loop_of.get(block)) for block in flow.blocks}


def _is_capped(flow: ControlFlow, loop: Loop) -> bool:
    """Whether it has a second way out, and its count is no index, so that it is not going through data."""
    if len(loop.exits()) < 2:
        return False
    counts = set(loop.inductions)
    for block in sorted(loop.blocks, key=flow.rank.__getitem__):
        counts.update(each for each in block.instructions if not counts.isdisjoint(each.operands))
    return not any(each.op == "load" for each in counts)


def _only_asks(instruction: Instruction) -> bool:
    """A call that is given only a count is that by which a long loop now and then asks whether to go on."""
    return instruction.op == "call" and [each.kind for each in instruction.operands] == ["p", "i"]


@dataclass(frozen=True)
class Work:
    """In additions."""

    total: float
    serial: float  # the part that is neither a call nor in a long loop over the elements of arrays

    def cycles(self, in_lanes: bool) -> float:
        serial = 0 if in_lanes else self.serial
        return serial / _SCALAR_RATE + (self.total - serial) / _VECTOR_RATE


def count_work(routine: Routine) -> Work:
    flow = ControlFlow(routine)
    often, total, serial = frequencies(routine, flow), 0.0, 0.0
    for block, times in often.items():
        loop, along_data = flow.loop_of.get(block), False
        if (
            loop
            and loop.latches[0].advice in ("vectorise", "interleave")
            and not any(map(_is_fallback, block.instructions))
        ):
            along_data = times > _FEWEST_FOR_VECTORS * often[flow.dominator[loop.head]]
        total += times * sum(map(cost, block.instructions))
        serial += 0 if along_data else times * sum(cost(each) for each in block.instructions if each.op not in _CALLS)
    return Work(total, serial)
