"""Passes that leave the results as they are, and give later passes less to look at."""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from hastings.compile.ir.flow import ControlFlow, predecessors_of
from hastings.compile.ir.form import BasicBlock, Instruction, Routine, constant, reachable

_LONGEST_FIXED = 2**24  # numbers; a longer array gets its room only if the code that makes it runs


def straighten(routine: Routine) -> None:
    """Turn each branch that can only end in failure into a check, and join the blocks that then follow each other."""
    predecessors = predecessors_of(routine.blocks())
    if routine.exit not in predecessors:
        routine.block = routine.start
        routine.emit("check", "", constant("b", True))
        routine.jump(routine.exit)
        return
    hopeful = reachable([routine.exit], predecessors.__getitem__)
    for block in predecessors:
        if block.condition and block in hopeful and not hopeful.issuperset(block.successors):
            routine.block, (yes, no) = block, block.successors
            routine.emit("check", "", block.condition if no in hopeful else routine.apply("xor", block.condition, True))
            routine.jump(no if no in hopeful else yes)
    predecessors = predecessors_of(routine.blocks())
    for block in predecessors:
        while len(block.successors) == 1 and block is not routine.start:
            (after,) = block.successors
            if len(predecessors[after]) > 1 or after is routine.exit:
                break
            block.instructions += after.instructions
            block.successors, block.condition, block.advice = after.successors, after.condition, after.advice
            after.successors = []


def unroll(routine: Routine) -> None:
    """Write out the short loops that are marked for it. LLVM would print a warning for each that it could not."""
    for loop in ControlFlow(routine).loops:
        head, body = loop.head, loop.latches[0]
        if body.advice != "unroll" or loop.most_turns is None or len(loop.blocks) != 2:
            continue
        (counter,), head.instructions = loop.inductions, []
        for turn in range(loop.most_turns):
            copies = {counter: constant("i", turn)}
            for each in body.instructions:
                if each.detail is not counter.detail:
                    operands = tuple(copies.get(operand, operand) for operand in each.operands)
                    copies[each] = _folded(Instruction(each.op, each.kind, operands, each.detail))
                    head.instructions += [copies[each]] * (copies[each].op != "constant")
        head.successors, head.condition = head.successors[1:], None
    straighten(routine)


def _folded(instruction: Instruction) -> Instruction:
    """The arithmetic of an index, if it is all known."""
    arithmetic = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}.get(instruction.op)
    if arithmetic and all(v.op == "constant" and v.kind == "i" and abs(v.detail) < 2**31 for v in instruction.operands):
        return constant("i", arithmetic(*(operand.detail for operand in instruction.operands)))
    return instruction


def insert_block(sources: Iterable[BasicBlock], target: BasicBlock) -> BasicBlock:
    """A new block, by way of which the sources now reach the target."""
    between = BasicBlock(successors=[target])
    for source in sources:
        source.successors = [between if block is target else block for block in source.successors]
    return between


def fix_sizes(routine: Routine) -> None:
    """Give a size to each memory whose length is known, so that it has its room before the routine starts."""
    requests = defaultdict(list)
    for instruction in routine.instructions():
        if instruction.op == "reserve":
            requests[instruction.detail].append(instruction)
    granted: dict[Instruction, Instruction] = {}
    for memory, each in requests.items():
        lengths = [request.operands[0] for request in each]
        if all(length.op == "constant" and length.detail <= _LONGEST_FIXED for length in lengths):
            memory.size = max(length.detail for length in lengths)
            granted |= dict.fromkeys(each, constant("b", True))
    routine.substitute(granted)


def share_common_values(routine: Routine) -> None:
    """Within each block, compute once what is computed twice."""
    replacements: dict[Instruction, Instruction] = {}
    for block in routine.blocks():
        known: dict[Any, Instruction] = {}
        writes: Counter[Any] = Counter()
        for instruction in block.instructions:
            op, detail = instruction.op, instruction.detail
            if op in ("set", "store"):
                writes[detail] += 1
            elif instruction.kind and op not in ("reserve", "capacity", "opaque", "call"):
                operands = [replacements.get(each, each) for each in instruction.operands]
                operands, detail = (operands[2:], detail.name) if op == "ufunc" else (operands, detail)
                first = known.setdefault((op, instruction.kind, detail, writes[detail], *operands), instruction)
                if first is not instruction:
                    replacements[instruction] = first
    routine.substitute(replacements)


def remove_dead_code(routine: Routine) -> None:
    """For a block function that passes no pointer to a ``call``. It keeps reading all its parameters."""
    blocks, writes = routine.blocks(), defaultdict(list)
    needed: list[Any] = [block.condition for block in blocks if block.condition]
    for instruction in routine.instructions():
        if instruction.op in ("check", "call") or (instruction.op in ("load", "store") and instruction.detail.column):
            needed.append(instruction)
        elif instruction.op in ("set", "store", "fresh"):
            writes[instruction.detail].append(instruction)

    def sources(node: Any) -> Iterable[Any]:
        if not isinstance(node, Instruction):
            return writes[node]
        return (*node.operands, node.detail) if node.op in ("get", "load") else node.operands

    live = reachable(needed, sources)
    for block in blocks:
        block.instructions = [instruction for instruction in block.instructions if instruction in live]
