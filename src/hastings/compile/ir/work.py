"""How much work a call is, from its code and the lengths of its loops. No clock is read."""

import operator
from collections.abc import Callable

from hastings.compile.ir.flow import ControlFlow, Loop
from hastings.compile.ir.form import BasicBlock, Instruction, Routine

# In units of one addition. What is not listed is 1.
_COSTS = {
    **dict.fromkeys(("get", "set", "linear", "opaque", "reinterpret", "address"), 0),
    **dict.fromkeys(("div", "sqrt", "quotient", "residue"), 8),
    **dict.fromkeys(("ufunc", "libm", "call", "sin", "cos", "pow"), 400),  # no vector instruction serves these
}
_INDEX_COST = 0.25  # integer arithmetic mostly folds into addresses, or leaves the loop
_UNKNOWN_TURNS = 24  # of a loop that runs until its numbers say so: between Newton's method and an ODE solver
_ARITHMETIC: dict[str, Callable[..., float]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "lt", "le", "eq", "ne")},
    "or": max,
    "and": min,
    "quotient": lambda a, b: a / (b or 1),
    "select": lambda condition, a, b: a if condition else b,
}


def cost(instruction: Instruction) -> float:
    on_floats = any(value.kind == "f" for value in (instruction, *instruction.operands))
    return _COSTS.get(instruction.op, 1 if on_floats else _INDEX_COST)


def frequencies(routine: Routine, flow: ControlFlow) -> dict[BasicBlock, float]:
    """About how often each block runs in a call, if both sides of every branch do."""
    inductions = {value: loop for loop in flow.loops for value in loop.inductions}
    turns: dict[Loop, float] = {}
    typical: dict[Instruction, float] = {}  # of integers; a counter is taken half way through its loop

    def estimate(value: Instruction) -> float | None:
        if value.op in ("constant", "datum") and value.kind in "bi":
            return value.detail if value.op == "constant" else routine.table[value.detail]
        return typical.get(value)

    for block in flow.blocks:
        if (loop := flow.loop_of.get(block)) and loop.head is block:
            start, stop = map(estimate, loop.span) if loop.span else (None, None)
            turns[loop] = _UNKNOWN_TURNS if start is None or stop is None else max(stop - start, 1)
        for value in (each for each in block.instructions if each.kind in ("b", "i")):
            if value in inductions:
                first, step = inductions[value].inductions[value]
                if (start := estimate(first)) is not None:
                    typical[value] = start + step * turns[inductions[value]] / 2
            elif value.op in _ARITHMETIC and None not in (operands := [estimate(each) for each in value.operands]):
                typical[value] = _ARITHMETIC[value.op](*operands)

    def repeats(loop: Loop | None) -> float:
        return turns[loop] * repeats(loop.outer) if loop else 1.0

    return {block: repeats(flow.loop_of.get(block)) for block in flow.blocks}


def count_work(routine: Routine) -> float:
    """In additions."""
    often = frequencies(routine, ControlFlow(routine))
    return sum(times * sum(map(cost, block.instructions)) for block, times in often.items())
