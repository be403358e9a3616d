"""The shape of a routine's control flow: dominators, natural loops, and the variables that count their turns."""

from collections import defaultdict
from dataclasses import dataclass, field

from hastings.compile.ir.form import BasicBlock, Instruction, Routine, Slot, reachable


@dataclass(eq=False)
class Loop:
    head: BasicBlock
    latches: list[BasicBlock]  # the blocks that jump back to the head
    blocks: set[BasicBlock]
    outer: "Loop | None"
    inductions: dict[Instruction, tuple[Instruction, int]] = field(default_factory=dict)  # each one's start and step
    span: tuple[Instruction, Instruction] | None = None  # the start and stop of a count that the head tests

    @property
    def depth(self) -> int:
        return 1 + (self.outer.depth if self.outer else 0)

    @property
    def most_turns(self) -> int | None:
        if self.span and all(end.op == "constant" for end in self.span):
            return max(self.span[1].detail - self.span[0].detail, 0)
        return None

    def exits(self) -> list[tuple[BasicBlock, BasicBlock]]:
        return [(block, to) for block in self.blocks for to in block.successors if to not in self.blocks]


def predecessors_of(blocks: list[BasicBlock]) -> dict[BasicBlock, list[BasicBlock]]:
    predecessors: dict[BasicBlock, list[BasicBlock]] = {block: [] for block in blocks}
    for block in blocks:
        for successor in block.successors:
            predecessors[successor].append(block)
    return predecessors


class ControlFlow:
    """Every loop has one way in, since Python has no ``goto``."""

    def __init__(self, routine: Routine) -> None:
        self.blocks = routine.blocks()
        self.rank = {block: k for k, block in enumerate(self.blocks)}
        self.predecessors = predecessors_of(self.blocks)
        self.home = {instruction: block for block in self.blocks for instruction in block.instructions}
        self.dominator: dict[BasicBlock, BasicBlock] = {}
        self.loops: list[Loop] = []  # an outer loop comes before those inside it
        self.loop_of: dict[BasicBlock, Loop] = {}
        for block in self.blocks:
            self._find_dominator(block)
            self._find_loop(block)
        assignments = defaultdict(list)
        for instruction in self.home:
            if instruction.op == "set":
                assignments[instruction.detail].append(instruction)
        for loop in self.loops:
            self._find_inductions(loop, assignments)
            self._find_span(loop)

    def depth(self, block: BasicBlock) -> int:
        return self.loop_of[block].depth if block in self.loop_of else 0

    def dominates(self, earlier: BasicBlock, block: BasicBlock) -> bool:
        while self.rank[block] > self.rank[earlier]:
            block = self.dominator[block]
        return block is earlier

    def _find_dominator(self, block: BasicBlock) -> None:
        """Cooper, Harvey and Kennedy (2001). Where loops have one way in, one sweep is enough."""
        for other in self.predecessors[block]:
            if self.rank[other] < self.rank[block]:
                common = self.dominator.get(block, other)
                while not self.dominates(common, other):
                    common = self.dominator[common]
                self.dominator[block] = common

    def _find_loop(self, head: BasicBlock) -> None:
        latches = [block for block in self.predecessors[head] if self.rank[block] >= self.rank[head]]
        if latches:
            blocks = reachable(latches, lambda block: () if block is head else self.predecessors[block])
            self.loops.append(Loop(head, latches, blocks, self.loop_of.get(head)))
            self.loop_of.update(dict.fromkeys(blocks, self.loops[-1]))

    def _find_inductions(self, loop: Loop, assignments: dict[Slot, list[Instruction]]) -> None:
        for value in loop.head.instructions:
            if value.op != "get" or value.kind != "i":
                continue
            inside = [each for each in assignments[value.detail] if self.home[each] in loop.blocks]
            outside = [each for each in assignments[value.detail] if self.home[each] not in loop.blocks]
            steps = {_step(each.operands[0], value) for each in inside}
            if len(outside) != 1 or len(steps) != 1 or not self.dominates(self.home[outside[0]], loop.head):
                continue
            afresh = self.loop_of.get(self.home[outside[0]]) is loop.outer
            always = all(any(self.dominates(self.home[each], latch) for each in inside) for latch in loop.latches)
            if (step := steps.pop()) and afresh and always:
                loop.inductions[value] = outside[0].operands[0], step

    def _find_span(self, loop: Loop) -> None:
        test = loop.head.condition
        if test is None or test.op not in ("lt", "le"):
            return
        (count, stop), leaving = (test.operands, 1) if test.op == "lt" else (test.operands[::-1], 0)
        start, step = loop.inductions.get(count, (count, 0))
        if step == 1 and loop.head.successors[leaving] not in loop.blocks and self.home.get(stop) not in loop.blocks:
            loop.span = start, stop


def _step(following: Instruction, value: Instruction) -> int:
    """The constant by which one exceeds the other, or 0."""
    if following.op in ("add", "sub") and following.operands[0] is value and following.operands[1].op == "constant":
        return following.operands[1].detail * (1 if following.op == "add" else -1)
    return 0
