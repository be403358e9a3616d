"""Which values differ from walker to walker, among walkers that take the same path."""

from collections import defaultdict
from typing import Any

from hastings.compile.ir.form import Routine, reachable


def find_varying(routine: Routine) -> set[Any]:
    """The instructions, slots and memories that depend on a walker's own numbers."""
    dependents, seeds = defaultdict(list), []
    for instruction in routine.instructions():
        for operand in {"reserve": (), "guard": instruction.operands[1:]}.get(instruction.op, instruction.operands):
            dependents[operand].append(instruction)
        if instruction.op in ("set", "store"):
            dependents[instruction].append(instruction.detail)
        elif instruction.op in ("get", "load"):
            dependents[instruction.detail].append(instruction)
        if instruction.op in ("load", "store") and instruction.detail.column:
            seeds += [instruction, instruction.detail]
    return reachable(seeds, dependents.__getitem__)
