"""Gives the backward sweep the values of the forward one, by computing each again or by saving it.

A value outside every loop simply stays in a slot. One inside a loop is computed again if that is cheap, and otherwise
pushed on a stack. Memory that is read far more often than written, as in a Cholesky factorisation, has its writes
undone instead of its reads saved.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hastings.compile.ir.flow import ControlFlow
from hastings.compile.ir.form import BasicBlock, Instruction, Memory, Routine, Slot, constant, reachable
from hastings.compile.ir.work import cost, frequencies

_WORTH_SAVING = 7  # additions: about what a push and a pop cost, with their traffic to the cache
_WORTH_SAVING_AFAR, _MOST_NEAR = 30, 2**13  # the same, where so many turns push the stack out of the nearer caches
_WORTH_UNDOING = 3  # reads for each write
_LONGEST_FIXED = 2**22  # a stack that could grow longer is given room as it does, since the bound may be loose
_LONGEST = 2**25  # values on one stack, past which the call fails before it takes all of the machine's memory
_Place = tuple[Memory, Instruction, int]  # a stack, the start of a block's values on it, and the count before this one


@dataclass(eq=False)
class _Stack:
    memory: Memory
    top: Slot = field(default_factory=lambda: Slot("i"))


class Tape:
    def __init__(
        self, routine: Routine, flow: ControlFlow, varying: set[Any], undoable: Callable[[Memory], bool]
    ) -> None:
        self.out, self.flow, self.varying = routine, flow, varying
        self.turn = {loop: Slot("i") for loop in flow.loops}
        self.inductions = {value: loop for loop in flow.loops for value in loop.inductions}
        self.undoing: dict[Instruction, Memory] = {}  # the stores of the backward sweep that restore memory
        self.saved: dict[Instruction, None] = {}
        self.redone: set[tuple[Instruction, BasicBlock]] = set()  # with the block whose mirror does so
        self.stacks: dict[tuple[str, bool, bool], _Stack] = {}
        self.often = frequencies(routine, flow)
        self.undone = set(filter(undoable, self._study_memory()))

    def _study_memory(self) -> list[Memory]:
        """Find the loads whose numbers are never overwritten, and those that are not within their own block.

        Gives the memories whose writes are worth undoing.
        """
        flow, often = self.flow, self.often
        writers, traffic = defaultdict(set), Counter[tuple[str, Memory]]()
        for instruction, block in flow.home.items():
            if instruction.op == "store":
                writers[instruction.detail].add(block)
        before_a_write = {
            memory: reachable((p for b in blocks for p in flow.predecessors[b]), flow.predecessors.__getitem__)
            for memory, blocks in writers.items()
        }
        self.lasting: set[Instruction] = set()
        self.last_in_block: set[Instruction] = set()
        for block in flow.blocks:
            written = set()
            for instruction in block.instructions[::-1]:
                memory = instruction.detail
                if instruction.op == "store":
                    written.add(memory)
                    traffic["store", memory] += round(often[block])
                elif instruction.op == "load" and memory not in written:
                    overwritten = block in before_a_write.get(memory, ())
                    (self.last_in_block if overwritten else self.lasting).add(instruction)
                    traffic["load", memory] += overwritten * round(often[block])
        return [m for m in writers if m.owned and traffic["load", m] > _WORTH_UNDOING * traffic["store", m]]

    def insert(self, block: BasicBlock, instruction: Instruction, position: int = 0) -> Instruction:
        """Add to the forward sweep a value that only the backward one uses."""
        block.instructions.insert(position, instruction)
        self.flow.home[instruction] = block
        return instruction

    def undo(self, store: Instruction) -> None:
        """Write the reverse of a store's effect on its own memory, in case that is wanted."""
        memory, index, block = store.detail, store.operands[0], self.flow.home[store]
        if memory in self.undone:
            old = self.insert(
                block, Instruction("load", memory.kind, (index,), memory), block.instructions.index(store)
            )
            self.undoing[self.out.store(memory, index, old)] = memory

    def _inputs(self, value: Instruction) -> tuple[Instruction, ...]:
        return self.inductions[value].inductions[value][:1] if value in self.inductions else value.operands

    def _can_redo(self, value: Instruction, user: BasicBlock) -> bool:
        if value.op == "load":
            restored = value.detail in self.undone and value in self.last_in_block and self.flow.home[value] is user
            return restored or value in self.lasting
        return value in self.inductions or value.op not in ("get", "reserve", "guard", "call", "ufunc")

    def _secure(self, value: Instruction, user: BasicBlock) -> None:
        """Decide how the mirror of ``user`` gets a value."""
        flow = self.flow

        def at_hand(each: Instruction) -> bool:
            return each not in flow.home or each in self.saved or (each, user) in self.redone

        if at_hand(value):
            return
        depth, waiting, work = flow.depth(flow.home[value]), [value], 0.0
        most = _WORTH_SAVING if self.often[flow.home[value]] <= _MOST_NEAR else _WORTH_SAVING_AFAR
        steps: dict[Instruction, None] = {}
        outer = []  # what the steps need from outside their loop, which costs little either way
        while waiting:
            if at_hand(step := waiting.pop()) or step in steps:
                continue
            if flow.depth(flow.home[step]) < depth:
                outer.append(step)
                continue
            work += cost(step)
            if not depth or work > most or not self._can_redo(step, user):
                self.saved[value] = None
                return
            steps[step] = None
            waiting += self._inputs(step)
        self.redone.update((step, user) for step in steps)
        for each in outer:
            self._secure(each, user)

    def supply(self, mirrors: dict[BasicBlock, BasicBlock]) -> None:
        home = self.flow.home
        order = {each: k for k, each in enumerate(self.out.instructions())}

        def wants(undoing: bool) -> list[tuple[Instruction, BasicBlock]]:
            users = [(each, block) for block, mirror in mirrors.items() for each in mirror.instructions]
            found = [
                (v, b) for each, b in users if (each in self.undoing) == undoing for v in each.operands if v in home
            ]
            return sorted(found, key=lambda want: order[want[0]])

        for value, user in (wanted := wants(undoing=False)):
            self._secure(value, user)
        self.undone = restored = {value.detail for value, _ in self.redone if value in self.last_in_block}
        for mirror in mirrors.values():
            needless = {each for each in mirror.instructions if each in self.undoing and each.detail not in restored}
            mirror.instructions = [each for each in mirror.instructions if each not in needless]
        for value, user in wants(undoing=True):
            self._secure(value, user)
            wanted.append((value, user))

        def sources(want: tuple[Instruction, BasicBlock]) -> list[tuple[Instruction, BasicBlock]]:
            return [] if want[0] in self.saved else [(v, want[1]) for v in self._inputs(want[0]) if v in home]

        afar = {value for value, user in reachable(wanted, sources) if home[value] is not user}
        self.slots = {v: Slot(v.kind) for v in self.saved if v in afar or not self.flow.depth(home[v])}
        for block, mirror in mirrors.items():
            places = self._push(block)
            self._pop(block, mirror, places)
        self.out.block = BasicBlock(successors=[self.out.start])
        self.out.start = self.out.block
        for stack in self.stacks.values():
            self.out.set(stack.top, constant("i", 0))

    def _most_runs(self, block: BasicBlock) -> int | None:
        runs, loop = 1, self.flow.loop_of.get(block)
        while loop:
            if loop.most_turns is None:
                return None
            runs, loop = runs * (loop.most_turns + 1), loop.outer
        return runs if runs <= _LONGEST_FIXED else None

    def _push(self, block: BasicBlock) -> dict[_Stack, list[Instruction]]:
        """A value with a slot pushes the one that it replaces there, and any other pushes itself."""
        out, runs = self.out, self._most_runs(block)
        places = defaultdict(list)
        for value in block.instructions if self.flow.depth(block) else ():
            if value in self.saved:
                varies = value in self.varying or (value.op == "load" and value.detail in self.varying)
                key = value.kind, varies, runs is None
                places[self.stacks.setdefault(key, _Stack(Memory(value.kind, runs and 0)))].append(value)
        out.block, instructions, block.instructions = block, block.instructions, []
        where: dict[Instruction, _Place] = {}
        for stack, values in places.items():
            base = out.get(stack.top)
            out.set(stack.top, top := out.apply("add", base, len(values)))
            if stack.memory.size is None or runs is None:
                out.emit("check", "", out.apply("lt", constant("i", _LONGEST), top))
                out.require(stack.memory, top)
            else:
                stack.memory.size += runs * len(values)
            where |= {value: (stack.memory, base, k) for k, value in enumerate(values)}
        for value in instructions:
            block.instructions.append(value)
            if value in where:
                memory, base, k = where[value]
                out.store(
                    memory, out.apply("add", base, k), out.get(self.slots[value]) if value in self.slots else value
                )
            if value in self.slots:
                out.set(self.slots[value], value)
        return places

    def _pop(self, block: BasicBlock, mirror: BasicBlock, places: dict[_Stack, list[Instruction]]) -> None:
        out = self.out
        out.block, instructions, mirror.instructions = mirror, mirror.instructions, []
        where: dict[Instruction, _Place] = {}
        fetched: dict[Instruction, Instruction] = {}
        for stack, values in places.items():
            out.set(stack.top, base := out.apply("sub", out.get(stack.top), len(values)))
            where |= {value: (stack.memory, base, k) for k, value in enumerate(values)}

        def pop(value: Instruction) -> Instruction:
            memory, base, k = where[value]
            return out.load(memory, out.apply("add", base, k))

        def recover(value: Instruction) -> Instruction:
            if value in self.saved:
                return out.get(self.slots[value]) if value in self.slots else pop(value)
            if loop := self.inductions.get(value):
                start, step = loop.inductions[value]
                return out.apply("add", out.apply("mul", out.get(self.turn[loop]), step), fetch(start))
            return out.emit(value.op, value.kind, *map(fetch, value.operands), detail=value.detail)

        def fetch(value: Instruction) -> Instruction:
            if value in self.flow.home and value not in fetched:
                fetched[value] = recover(value)
            return fetched.get(value, value)

        for instruction in instructions:
            instruction.operands = tuple(map(fetch, instruction.operands))
            mirror.instructions.append(instruction)
        for value in where:
            if value in self.slots:
                out.set(self.slots[value], pop(value))
