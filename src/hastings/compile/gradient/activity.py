"""Which values need an adjoint: those that depend on the parameters, and that the result depends on."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hastings.compile.ir.form import INPUTS, OUTPUT, Instruction, Routine, reachable

_STEPS = "floor", "ceil", "trunc", "rint"


def is_parameter(instruction: Instruction) -> bool:
    return instruction.op == "load" and instruction.detail.column == INPUTS[0]


def is_result(instruction: Instruction) -> bool:
    return instruction.op == "store" and instruction.detail.column == OUTPUT


def edges_of(instruction: Instruction) -> Iterator[tuple[Any, Any]]:
    """From what to what a small change is passed on."""
    if instruction.op in ("get", "load"):
        yield instruction.detail, instruction
    elif instruction.op in ("set", "store"):
        yield instruction.operands[-1], instruction.detail
    elif instruction.kind == "f" and instruction.op not in _STEPS:
        operands = instruction.operands[1::2] if instruction.op == "linear" else instruction.operands
        yield from ((operand, instruction) for operand in operands if operand.kind == "f")


def find_active(routine: Routine) -> set[Any]:
    """Instructions, slots and memories."""
    after, before = defaultdict(list), defaultdict(list)
    instructions = list(routine.instructions())
    for instruction in instructions:
        for source, target in edges_of(instruction):
            after[source].append(target)
            before[target].append(source)
    varied = reachable(filter(is_parameter, instructions), after.__getitem__)
    return varied & reachable((each.detail for each in instructions if is_result(each)), before.__getitem__)
