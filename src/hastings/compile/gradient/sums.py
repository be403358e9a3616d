"""Preaccumulation: a loop that adds up many terms of few parameters finds the gradient of its sum as it goes.

Each turn is reversed as soon as it has run, so nothing waits on the tape and the data are read once. The rest of the
routine then sees the sum as a ``linear`` function of what the loop reads.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hastings.compile.gradient.activity import edges_of, find_active
from hastings.compile.gradient.adjoints import ONE
from hastings.compile.gradient.sweep import Sweep, separate_edges
from hastings.compile.ir.flow import ControlFlow, Loop
from hastings.compile.ir.form import BasicBlock, Instruction, Memory, Routine, Slot, reachable
from hastings.compile.ir.varying import find_varying
from hastings.compile.ir.work import frequencies

_TURNS_FOR_EACH_NUMBER = 2  # of those that the loop reads, whose own gradient has to be cleared and then added in
_FEWEST_TURNS = 64  # a shorter tape stays in the nearest cache
_ACCESSES = "get", "set", "load", "store", "fresh"


def preaccumulate(routine: Routine) -> None:
    separate_edges(routine)
    while _rewrite_one(routine):  # which leaves that loop with nothing to take a derivative through
        pass


def _rewrite_one(routine: Routine) -> bool:
    flow, active = ControlFlow(routine), find_active(routine)
    often, homes = frequencies(routine, flow), defaultdict(set)
    for instruction, block in flow.home.items():
        if instruction.op in _ACCESSES:
            homes[instruction.detail].add(block)
    for loop in flow.loops:
        turns = max(often[block] for block in loop.blocks) / often[flow.predecessors[loop.head][0]]
        if turns < _FEWEST_TURNS or not _is_plain(flow, loop):
            continue
        body = [each for block in loop.blocks for each in block.instructions]
        places = {each.detail for each in body if each.op in _ACCESSES}
        fresh = {each.detail for each in body if each.op == "fresh"}
        local = {
            place for place in places if homes[place] <= loop.blocks and (isinstance(place, Slot) or place in fresh)
        }
        carried = {each.detail for each in body if each.op in ("set", "store") and each.detail in active} - local
        numbers = sum(place.size or math.inf for place in places & active if isinstance(place, Memory))
        if len(carried) != 1 or turns < _TURNS_FOR_EACH_NUMBER * numbers:
            continue
        (total,) = carried
        if _only_adds(body, total, active) and all(e.detail is total for e in active & {*loop.head.instructions}):
            _rewrite(routine, flow, loop, total, active, local)
            return True
    return False


def _is_plain(flow: ControlFlow, loop: Loop) -> bool:
    """Whether it is left only at its head, and each loop inside has one way out, so that its mirror has one way in."""
    inner = (each for each in flow.loops if each.head in loop.blocks)
    return all(len(each.exits()) == 1 for each in inner) and loop.exits()[0][0] is loop.head


def _only_adds(body: list[Instruction], total: Any, active: set[Any]) -> bool:
    """Whether each turn passes the total on with a slope of 1, and it has no part in any term."""
    after: dict[Any, list[Any]] = defaultdict(list)
    for instruction in body:
        for source, target in edges_of(instruction):
            after[source] += [target] * (target in active)
    carriers = reachable([total], after.__getitem__)
    allowed: dict[str, list[list[bool]]] = {
        "add": [[True, False], [False, True]],
        "sub": [[True, False]],
        "fmuladd": [[False, False, True]],
        "select": [[False, True, True]],
        "set": [[True]],
        "get": [[]],
    }
    return isinstance(total, Slot) and all(
        [operand in carriers for operand in each.operands] in allowed.get(each.op, ())
        for each in body
        if each in carriers or (each.op in _ACCESSES and each.detail in carriers)
    )


def _rewrite(out: Routine, flow: ControlFlow, loop: Loop, total: Slot, active: set[Any], local: set[Any]) -> None:
    head, (entry, latch), ((_, after),) = loop.head, flow.predecessors[loop.head], loop.exits()
    first = next(block for block in head.successors if block is not after)
    varying, result = find_varying(out), Instruction("get", "f", (), total)
    escaping = {each: result for each in head.instructions if each.detail is total}
    out.substitute(escaping, [block for block in flow.blocks if block not in loop.blocks])
    running = Slot("f")  # the loop's own copy of the total, which nothing else takes a derivative through
    inside = {each for block in loop.blocks for each in block.instructions}
    for instruction in inside:
        instruction.detail = running if instruction.detail is total else instruction.detail
    active.add(running)

    turn = copy.copy(out)
    turn.start, turn.exit, latch.successors = first, latch, []
    sweep = Sweep(turn, active, varying, undoable=local.__contains__)
    turn.block = latch
    turn.set(sweep.slots[running], ONE)
    sweep.write()
    sweep.finish()
    turn.exit.successors = [head]

    out.block = entry
    out.set(running, before := out.get(total))
    sweep.clear(out)
    out.jump(head)

    def inputs() -> Iterator[Instruction]:
        for key, slot in sweep.slots.items():
            if key not in inside and key not in local and key is not running:
                yield from (out.get(key) if isinstance(key, Slot) else key, out.get(slot))

    out.block = summary = BasicBlock()
    out.set(total, out.emit("linear", "f", out.get(running), before, ONE, *inputs()))
    for memory, shadow in sweep.shadows.items():
        if memory not in local:
            with out.counting(memory.size) as index:
                so_far = out.get(total)
                term = out.load(memory, index), out.load(shadow, index)
                out.set(total, out.emit("linear", "f", so_far, so_far, ONE, *term))
    out.block.instructions.append(result)
    out.jump(after)
    head.successors = [turn.start if block is first else summary for block in head.successors]
