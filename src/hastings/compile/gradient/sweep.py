"""The backward sweep: a mirror of each block, which runs when control retraces its path and hands adjoints back.

The method is that of Tapenade (Hascoët and Pascual, 2013). A mirror is first written as if every value of the forward
sweep were still at hand, and ``tape`` then makes that true.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from hastings.compile.gradient import tape
from hastings.compile.gradient.activity import is_parameter, is_result
from hastings.compile.gradient.adjoints import ONE, ZERO, ChainRule
from hastings.compile.ir.flow import ControlFlow, Loop
from hastings.compile.ir.form import OUTPUT, BasicBlock, Instruction, Memory, Routine, Slot, constant
from hastings.compile.ir.simplify import insert_block


def separate_edges(routine: Routine) -> None:
    """Give each edge into a join a block of its own, and each loop one such edge in and one back."""
    flow = ControlFlow(routine)
    for loop in flow.loops:
        insert_block([block for block in flow.predecessors[loop.head] if block not in loop.blocks], loop.head)
        insert_block(loop.latches, loop.head)
    for block, sources in ControlFlow(routine).predecessors.items():
        for source in sources:
            if len(sources) > 1 and source.condition:
                insert_block([source], block)


class Sweep:
    """A value from outside the routine is used as it is, and its adjoint gathers in ``slots``."""

    def __init__(
        self, routine: Routine, active: set[Any], varying: set[Any], undoable: Callable[[Memory], bool] = lambda _: True
    ) -> None:
        self.out, self.flow = routine, ControlFlow(routine)
        self.active, self.rule = active, ChainRule(routine)
        self.tape = tape.Tape(routine, self.flow, varying, undoable)
        self.mirrors = {block: BasicBlock() for block in self.flow.blocks}
        self.gradient = Memory("f", column=OUTPUT)
        self.slots: dict[Any, Slot] = defaultdict(lambda: Slot("f"))  # adjoints of slots, and of values used afar
        self.shadows: dict[Memory, Memory] = {}  # adjoints of memories
        self.pending: dict[Instruction, Instruction] = {}  # adjoints gathered in the present mirror

    def write(self) -> None:
        """Write the mirrors, and make the forward sweep run on into them."""
        out, turning_point = self.out, self.out.exit
        out.exit = BasicBlock()
        for block in reversed(self.flow.blocks):  # so that all uses of a value are met before it is
            out.block = self.mirrors[block]
            for instruction in block.instructions[::-1]:
                self._reverse(instruction)
            for value, adjoint in self.pending.items():
                self._accumulate(self.slots[value], adjoint)
            self.pending = {}
        for block in self.flow.blocks:
            self._retrace(block)
        for loop in self.flow.loops:
            self._count_turns(loop)
        out.block = turning_point
        out.jump(self.mirrors[turning_point])

    def clear(self, out: Routine) -> None:
        """Write what sets the adjoints to zero."""
        for slot in self.slots.values():
            out.set(slot, ZERO)
        for memory, shadow in self.shadows.items():
            length: Any = memory.size
            if length is None:
                out.require(shadow, length := out.emit("capacity", "i", detail=memory))
            with out.counting(length) as index:
                out.store(shadow, index, ZERO)

    def finish(self) -> None:
        marks = (each for each in self.out.instructions() if each.op in ("linear", "opaque"))
        self.out.substitute({each: each.operands[0] for each in marks})
        self.tape.supply(self.mirrors)

    def _accumulate(self, slot: Slot, adjoint: Instruction) -> None:
        self.out.set(slot, self.rule.plus(self.out.get(slot), adjoint))

    def _take(self, slot: Slot) -> Instruction:
        adjoint = self.out.get(slot)
        self.out.set(slot, ZERO)
        return adjoint

    def _give(self, value: Instruction, adjoint: Instruction) -> None:
        if value in self.active:
            self.pending[value] = self.rule.plus(self.pending[value], adjoint) if value in self.pending else adjoint

    def _shadow(self, memory: Memory) -> Memory:
        return self.shadows.setdefault(memory, Memory("f", memory.size))

    def _reverse(self, instruction: Instruction) -> None:
        out, op, operands, place = self.out, instruction.op, instruction.operands, instruction.detail
        if is_result(instruction):
            self._give(operands[1], ONE)
        elif op == "set" and place in self.active:
            self._give(operands[0], self._take(self.slots[place]))
        elif op == "store":
            if place in self.active:
                self._give(operands[1], out.load(self._shadow(place), operands[0]))
                out.store(self._shadow(place), operands[0], ZERO)
            self.tape.undo(instruction)
        if instruction in self.slots:
            self._give(instruction, self._take(self.slots[instruction]))
        adjoint = self.pending.pop(instruction, None)
        if is_parameter(instruction):  # each is read once; adding 0 makes every zero positive
            out.store(self.gradient, out.apply("add", operands[0], 1), out.apply("add", adjoint or ZERO, 0))
        elif adjoint is None:
            return
        elif op == "get":
            self._accumulate(self.slots[place], adjoint)
        elif op == "load":
            shadow = self._shadow(place)
            out.store(shadow, operands[0], self.rule.plus(out.load(shadow, operands[0]), adjoint))
        else:
            for operand, share in self.rule.shares(instruction, adjoint):
                if operand in self.active:
                    self._give(operand, share())

    def _retrace(self, block: BasicBlock) -> None:
        """End a mirror by going to that of the block from which control came."""
        out, sources, loop = self.out, self.flow.predecessors[block], self.flow.loop_of.get(block)
        if loop and loop.head is block:
            out.block = self.mirrors[block]
            turned = out.apply("ne", out.get(self.tape.turn[loop]), 0)
            out.fork(turned, self.mirrors[sources[1]], self.mirrors[sources[0]])
            return
        tests = []
        if len(sources) > 1:
            edge = Slot("i")
            for k, out.block in enumerate(sources):
                out.set(edge, constant("i", k))
            came_by = self.tape.insert(block, Instruction("get", "i", (), edge))
            out.block = self.mirrors[block]
            tests = [out.apply("eq", came_by, k) for k in range(len(sources) - 1)]
        out.block = self.mirrors[block]
        for test, source in zip(tests, sources, strict=False):
            out.fork(test, self.mirrors[source], otherwise := BasicBlock())
            out.block = otherwise
        out.jump(self.mirrors[sources[-1]] if sources else out.exit)

    def _count_turns(self, loop: Loop) -> None:
        """The count goes up in the forward sweep and down in the backward one."""
        out, turn, (entry, latch) = self.out, self.tape.turn[loop], self.flow.predecessors[loop.head]
        earlier = None  # the count that the loop's last run ended with
        if loop.most_turns is not None and len(exits := loop.exits()) == 1:
            earlier = constant("i", loop.most_turns)
            out.block = self.mirrors[exits[0][1]]
            out.set(turn, earlier)  # it is that already, but this lets LLVM see it
        elif loop.outer:
            earlier = self.tape.insert(entry, Instruction("get", "i", (), turn))
        out.block = entry
        out.set(turn, constant("i", 0))
        out.block = latch
        out.set(turn, out.apply("add", out.get(turn), 1, detail="nuw nsw"))
        out.block = self.mirrors[latch]
        out.set(turn, out.apply("sub", out.get(turn), 1, detail="nuw nsw"))
        if earlier:
            out.block = self.mirrors[entry]
            out.set(turn, earlier)
