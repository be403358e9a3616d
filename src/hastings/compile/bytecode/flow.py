"""The control flow of a code object: its loops, its handlers, and the variables that are live at each instruction."""

import dis
import functools
from dataclasses import dataclass
from types import CodeType
from typing import Any

_ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_ON_CELLS = {"MAKE_CELL", "LOAD_CLOSURE", "LOAD_DEREF", "STORE_DEREF"}
JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
YIELDED = "#yielded"


@dataclass(frozen=True)
class Flow:
    """Instructions go by their offsets."""

    instructions: dict[int, dis.Instruction]
    following: dict[int, int]
    handlers: dict[int, Any]  # the entry of the exception table whose ``except`` or ``finally`` covers each
    rank: dict[int, int]  # an order in which each comes after all that lead to it, loops aside
    loops: dict[int, frozenset[int]]  # the body for each head
    live: dict[int, frozenset[str]]
    hopeful: frozenset[int]  # those from which a return can be reached


def cursor(offset: int) -> str:
    """The hidden variable that counts the turns of a ``for`` loop."""
    return f"#{offset}"


@functools.lru_cache(1024)
def flow_of(code: CodeType) -> Flow:
    bytecode = dis.Bytecode(code)
    instructions, start = {}, None
    for instruction in bytecode:
        start = instruction.offset if start is None else start  # a jump lands on the prefix of a long argument
        if instruction.opcode != dis.EXTENDED_ARG:
            instructions[start], start = instruction, None
    following = dict(zip(instructions, list(instructions)[1:], strict=False))
    handlers = _handlers(instructions, following, bytecode.exception_entries)  # type: ignore[attr-defined]
    successors = {}
    for at, instruction in instructions.items():
        successors[at] = [handlers[at].target] if at in handlers else []
        if instruction.opcode in dis.hasjrel:
            successors[at].append(instruction.argval)
        if instruction.opname not in _ENDS | JUMPS:
            successors[at].append(following[at])
    rank = _reverse_postorder(successors)
    predecessors: dict[int, list[int]] = {at: [] for at in rank}
    for at in rank:
        for to in successors[at]:
            predecessors[to].append(at)
    latches = {head: [at for at in predecessors[head] if rank[at] >= rank[head]] for head in rank}
    loops = {head: _leading_to(latches[head], predecessors, head) for head in rank if latches[head]}
    returns = [at for at in rank if instructions[at].opname in ("RETURN_VALUE", "RETURN_CONST")]
    live = _liveness(instructions, successors, rank)
    for head, body in loops.items():
        for at in body:
            live[at] |= {cursor(head)}
    return Flow(instructions, following, handlers, rank, loops, live, _leading_to(returns, predecessors, 0))


def _handlers(instructions: dict[int, dis.Instruction], following: dict[int, int], table: Any) -> dict[int, Any]:
    """Entries that only tidy up and raise again, as for ``with`` or a comprehension, are passed over."""

    def catcher(at: int) -> Any:
        entry = next((entry for entry in table if entry.start <= at < entry.end), None)
        if entry is None:
            return None
        first, second = instructions[entry.target].opname, instructions[following[entry.target]].opname
        if first == "PUSH_EXC_INFO" and second != "WITH_EXCEPT_START":
            return entry
        return catcher(next(k for k, i in instructions.items() if k >= entry.target and i.opname == "RERAISE"))

    return {at: entry for at in instructions if (entry := catcher(at))}


def _reverse_postorder(successors: dict[int, list[int]]) -> dict[int, int]:
    finished, seen, path = [], {0}, [(0, iter(successors[0]))]
    while path:
        step = next((at for at in path[-1][1] if at not in seen), None)
        if step is None:
            finished.append(path.pop()[0])
        else:
            seen.add(step)
            path.append((step, iter(successors[step])))
    return {at: k for k, at in enumerate(reversed(finished))}


def _leading_to(ends: list[int], predecessors: dict[int, list[int]], start: int) -> frozenset[int]:
    """The instructions on the ways from ``start`` to any of the ends."""
    found, waiting = {start}, list(ends)
    while waiting:
        if (at := waiting.pop()) not in found:
            found.add(at)
            waiting += predecessors[at]
    return frozenset(found)


def accesses(instruction: dis.Instruction) -> list[tuple[str, str]]:
    """("LOAD", name) or ("STORE", name) for each local variable that an instruction names, in order."""
    verbs = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE")]
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    if "_FAST" in instruction.opname:
        return list(zip(verbs or ["STORE"], names, strict=True))
    return [("LOAD", names[0])] if instruction.opname in _ON_CELLS else []


def _liveness(
    instructions: dict[int, dis.Instruction], successors: dict[int, list[int]], rank: dict[int, int]
) -> dict[int, frozenset[str]]:
    live: dict[int, frozenset[str]] = dict.fromkeys(rank, frozenset())
    backwards = [(at, accesses(instructions[at])[::-1]) for at in reversed(rank)]
    while True:
        before = dict(live)
        for at, touched in backwards:
            names = frozenset({YIELDED}).union(*(live[to] for to in successors[at]))
            for verb, name in touched:
                names = names | {name} if verb == "LOAD" else names - {name}
            live[at] = names
        if live == before:
            return live
