"""If-conversion: a short branch on which walkers may disagree becomes straight code that selects between both sides.

Then they need not part company, however often they disagree.
"""

import functools
from collections import defaultdict

from hastings.compile.ir.flow import ControlFlow
from hastings.compile.ir.form import BasicBlock, Instruction, Routine, Slot, constant
from hastings.compile.ir.simplify import insert_block, remove_dead_code, straighten
from hastings.compile.ir.varying import find_varying
from hastings.compile.ir.work import cost

_MOST_WORK = 2000  # additions on all sides together: a few special functions

Edge = tuple[Instruction, dict[Slot, Instruction]]  # the walkers that take it, and what they have assigned so far


def predicate_branches(routine: Routine) -> None:
    converted = True
    while converted:  # a variable that a converted branch assigns now varies, and so may further branches
        _join_latches(routine)
        flow, varying, converted = ControlFlow(routine), find_varying(routine), False
        for block in flow.blocks[::-1]:
            region = _region(flow, block) if block.condition else []
            if any(each.condition in varying for each in region[:-1]):
                _convert(routine, region)
                flow.predecessors[region[-1]] = [b for b in flow.predecessors[region[-1]] if b not in region] + [block]
                converted = True
        straighten(routine)
        remove_dead_code(routine)


def divergent_blocks(routine: Routine) -> list[BasicBlock]:
    """Those at whose ends walkers may still part company, once the short branches are converted."""
    _join_latches(routine)
    flow, varying = ControlFlow(routine), find_varying(routine)
    converted = {each for block in flow.blocks if block.condition for each in _region(flow, block)[:-1]}
    return [block for block in flow.blocks if block.condition in varying and block not in converted]


def _join_latches(routine: Routine) -> None:
    """So that the paths of a ``continue`` meet before the loop's head."""
    for loop in ControlFlow(routine).loops:
        if len(loop.latches) > 1:
            insert_block(loop.latches, loop.head)


def _is_harmless(instruction: Instruction) -> bool:
    """Whether it can run for walkers that did not come this way, once it is guarded."""
    if instruction.op in ("load", "store"):
        return bool(instruction.detail.size)
    return instruction.op not in ("call", "reserve")


def _region(flow: ControlFlow, first: BasicBlock) -> list[BasicBlock]:
    """The blocks from a branch to the one where all its paths meet, if they hold no loop and have no other way in."""
    region, ahead, work = [first], set(first.successors), 0.0
    while len(ahead) > 1:
        ahead.remove(block := min(ahead, key=flow.rank.__getitem__))
        work += sum(map(cost, block.instructions))
        closed = all(source in region for source in flow.predecessors[block])
        onward = block.successors and all(flow.rank[each] > flow.rank[block] for each in block.successors)
        if not (closed and onward and work <= _MOST_WORK and all(map(_is_harmless, block.instructions))):
            return []
        region.append(block)
        ahead.update(block.successors)
    return [*region, *ahead]


def _convert(out: Routine, region: list[BasicBlock]) -> None:
    first, *middle, last = region
    out.block = first
    edges: dict[BasicBlock, list[Edge]] = defaultdict(list)
    replacements: dict[Instruction, Instruction] = {}
    on_entry = functools.cache(out.get)

    def leave(block: BasicBlock, mask: Instruction, assigned: dict[Slot, Instruction]) -> None:
        tests = [block.condition, out.apply("xor", block.condition, True)] if block.condition else [None]
        for target, test in zip(block.successors, tests, strict=True):
            edges[target].append((out.apply("and", mask, test) if test else mask, assigned))

    def arrive(block: BasicBlock) -> Edge:
        (mask, assigned), *others = edges[block]
        for other_mask, other in others:
            pairs = {s: (other.get(s) or on_entry(s), assigned.get(s) or on_entry(s)) for s in assigned | other}
            assigned = {slot: a if a is b else out.select(other_mask, a, b) for slot, (a, b) in pairs.items()}
            mask = out.apply("or", mask, other_mask)
        return mask, dict(assigned)

    leave(first, constant("b", True), {})
    for block in middle:
        mask, assigned = arrive(block)
        for instruction in block.instructions:
            if instruction.op == "get":
                replacements[instruction] = assigned.get(instruction.detail) or on_entry(instruction.detail)
            elif instruction.op == "set":
                assigned[instruction.detail] = replacements.get(instruction.operands[0], instruction.operands[0])
            else:
                _guard(out, instruction, mask)
                first.instructions.append(instruction)
        leave(block, mask, assigned)
    for slot, value in arrive(last)[1].items():
        out.set(slot, value)
    out.jump(last)
    out.substitute(replacements)


def _guard(out: Routine, instruction: Instruction, mask: Instruction) -> None:
    """Keep the walkers outside the mask from failing, trapping, reaching past an array or changing one."""

    def or_else(value: Instruction, harmless: int) -> Instruction:
        return out.emit("guard", "i", mask, value, constant("i", harmless))

    op, operands = instruction.op, list(instruction.operands)
    if op in ("check", "guard"):
        operands[0] = out.apply("and", mask, operands[0])
    elif op == "ufunc":
        operands[2] = out.apply("and", mask, operands[2])
    elif op in ("quotient", "residue") and not (operands[1].op == "constant" and operands[1].detail > 0):
        operands[1] = or_else(operands[1], 1)
    elif op in ("load", "store"):
        if not (operands[0].op == "constant" and 0 <= operands[0].detail < instruction.detail.size):
            operands[0] = or_else(operands[0], 0)
        if op == "store":
            operands[1] = out.select(mask, operands[1], out.load(instruction.detail, operands[0]))
    instruction.operands = tuple(operands)
