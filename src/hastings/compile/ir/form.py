"""The typed form: what a function does for one walker, as basic blocks of instructions on numbers.

An instruction is its own result, is assigned once, and has a *kind*: "b", "i", "f" or "p", for a bool, an int64, a
float64 or a pointer, or "" if it gives nothing. Values pass between paths through a ``Slot``, which stands for a phi
node, and arrays lie in a ``Memory``.

=========================  ======================  ================================================================
Operation                  Operands                Detail
=========================  ======================  ================================================================
constant, datum, argument                          The value, its place in the table, or its name. In no block.
add, mul, lt, sqrt, ...    numbers                 LLVM's fast-math flags, if any
select, cast, reinterpret  numbers
overflows                  two integers            "add", "sub" or "mul"
get, set                   [value]                 The ``Slot``
load, address, store       index [, value]         The ``Memory``
reserve, capacity          [length]                The ``Memory``. ``reserve`` gives false if there is no room.
fresh                                              The ``Memory``, whose contents so far will not be read
guard                      mask, value, other      The value, but the other for a walker outside the mask if it must be
check                      condition               Where the condition holds, the call fails
ufunc, libm, call          see ``Callee``          The ``Callee``
linear                     y, x1, p1, x2, p2, ...  Gives y, and says that dy = p1 dx1 + p2 dx2 + ...
opaque                     x                       Gives x, which the ``Callee`` has no derivative in
=========================  ======================  ================================================================
"""

import contextlib
import functools
import math
import struct
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

DTYPES = {"b": np.dtype(bool), "i": np.dtype(np.int64), "f": np.dtype(float)}
COMPARISONS = "lt", "le", "eq", "ne"
INPUTS, OUTPUT = ("first", "second"), "out"  # the columns of a block function


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Instruction:
    op: str
    kind: str
    operands: tuple["Instruction", ...] = ()
    detail: Any = None


@dataclass(eq=False)
class Slot:
    kind: str


@dataclass(eq=False)
class Memory:
    """A row of numbers. With neither a pointer nor a column it is the function's own, and no other overlaps it."""

    kind: str
    size: int | None = None  # None if it has only the room that ``reserve`` has asked for
    pointer: Instruction | None = None
    column: str = ""  # the argument of a block function that it is one walker's part of
    data: np.ndarray | None = None  # its contents, if they never change
    dtype: np.dtype | None = None  # if its numbers are narrower than their kind

    @functools.cached_property
    def finite(self) -> bool:
        return self.data is not None and bool(np.isfinite(self.data).all())

    @property
    def owned(self) -> bool:
        return self.pointer is None and not self.column


@dataclass(frozen=True)
class Callee:
    """Code that is compiled already. A ``ufunc`` or ``libm`` call has no effect but its result.

    The operands of ``ufunc`` are its loop, the loop's data, whether the result is wanted, and the numbers. Those of
    ``call`` start with a pointer.
    """

    name: str
    frames: tuple[Any, ...] = field(default=(), compare=False)  # the calls in progress, which give the user's line
    result: str = ""  # LLVM's type, for ``call``


@dataclass(eq=False, repr=False)
class BasicBlock:
    """It ends by going to its one successor, or to the first of two if ``condition`` holds."""

    instructions: list[Instruction] = field(default_factory=list)
    successors: list["BasicBlock"] = field(default_factory=list)
    condition: Instruction | None = None
    advice: str = ""  # "unroll", "vectorise" or "interleave", if it closes an innermost loop over elements


_CONSTANTS: weakref.WeakValueDictionary[tuple[str, str], Instruction] = weakref.WeakValueDictionary()


def constant(kind: str, value: Any) -> Instruction:
    """Equal constants are one object. That of a pointer is LLVM's name for it."""
    value = {"b": bool, "i": int, "f": float, "p": str}[kind](value)
    return _CONSTANTS.setdefault((kind, repr(value)), Instruction("constant", kind, (), value))


def argument(name: str) -> Instruction:
    return Instruction("argument", "p", (), name)


def is_fixed(value: Instruction) -> bool:
    """Whether it belongs to no block, and so can be used in any."""
    return value.op in ("constant", "datum", "argument")


def is_finite(value: Instruction) -> bool:
    """Whether a float is sure to be neither NaN nor infinite."""
    if value.op == "load":
        return value.detail.finite
    return value.op in ("datum", "cast") or (value.op == "constant" and math.isfinite(value.detail))


class Routine:
    """A function as it is written, and the table of data that it reads.

    A call succeeds if it reaches ``exit``. From any other dead end it goes to ``failure``.
    """

    def __init__(self) -> None:
        self.start = self.block = BasicBlock()
        self.exit, self.failure = BasicBlock(), BasicBlock()
        self.table: list[int] = []
        self.owners: list[Any] = []  # what the table points to
        self.definitions: dict[str, str] = {}  # LLVM's text for what ``call`` names
        self.libraries: list[Any] = []

    def emit(self, op: str, kind: str, *operands: Instruction, detail: Any = None) -> Instruction:
        self.block.instructions.append(instruction := Instruction(op, kind, operands, detail))
        return instruction

    def apply(self, op: str, first: Instruction, *rest: Any, detail: Any = None) -> Instruction:
        """An operation on operands of one kind. Any but the first may be a plain number."""
        others = (each if isinstance(each, Instruction) else constant(first.kind, each) for each in rest)
        return self.emit(op, "b" if op in COMPARISONS else first.kind, first, *others, detail=detail)

    def select(self, condition: Instruction, a: Instruction, b: Instruction) -> Instruction:
        return self.emit("select", a.kind, condition, a, b)

    def get(self, slot: Slot) -> Instruction:
        return self.emit("get", slot.kind, detail=slot)

    def set(self, slot: Slot, value: Instruction) -> None:
        self.emit("set", "", value, detail=slot)

    def load(self, memory: Memory, index: Instruction) -> Instruction:
        return self.emit("load", memory.kind, index, detail=memory)

    def store(self, memory: Memory, index: Instruction, value: Instruction) -> Instruction:
        return self.emit("store", "", index, value, detail=memory)

    def require(self, memory: Memory, length: Instruction) -> None:
        self.emit("check", "", self.apply("xor", self.emit("reserve", "b", length, detail=memory), True))

    def jump(self, to: BasicBlock, advice: str = "") -> None:
        self.block.successors, self.block.condition, self.block.advice = [to], None, advice

    def fork(self, condition: Instruction, yes: BasicBlock, no: BasicBlock) -> None:
        self.block.successors, self.block.condition = [yes, no], condition

    @contextlib.contextmanager
    def counting(self, length: Any) -> Iterator[Instruction]:
        """A loop over ``range(length)``."""
        counter, head, body, done = Slot("i"), BasicBlock(), BasicBlock(), BasicBlock()
        self.set(counter, constant("i", 0))
        self.jump(head)
        self.block = head
        self.fork(self.apply("lt", index := self.get(counter), length), body, done)
        self.block = body
        yield index
        self.set(counter, self.apply("add", index, 1))
        self.jump(head)
        self.block = done

    def datum(self, kind: str, value: Any) -> Instruction:
        """One word that travels in the table, so that the code does not depend on its value."""
        self.table.append(struct.unpack("q", struct.pack("d", value))[0] if kind == "f" else int(value))
        return Instruction("datum", kind, (), len(self.table) - 1)

    def blocks(self) -> list[BasicBlock]:
        """Those that can be reached, in reverse postorder: each comes before its successors, but for back edges."""
        order, seen, path = [], {self.start}, [(self.start, iter(self.start.successors[::-1]))]
        while path:
            following = next((block for block in path[-1][1] if block not in seen), None)
            if following is None:
                order.append(path.pop()[0])
            else:
                seen.add(following)
                path.append((following, iter(following.successors[::-1])))
        return order[::-1]

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks() for instruction in block.instructions)

    def substitute(
        self, replacements: Mapping[Instruction, Instruction], within: list[BasicBlock] | None = None
    ) -> None:
        """Make every use of a key a use of its value."""

        def final(value: Instruction) -> Instruction:
            while value in replacements:
                value = replacements[value]
            return value

        for block in within or self.blocks():
            block.condition = block.condition and final(block.condition)
            for instruction in block.instructions:
                instruction.operands = tuple(map(final, instruction.operands))


def reachable(seeds: Iterable[Any], neighbours: Callable[[Any], Iterable[Hashable]]) -> set[Any]:
    found = set(seeds)
    waiting = list(found)
    while waiting:
        for each in neighbours(waiting.pop()):
            if each not in found:
                found.add(each)
                waiting.append(each)
    return found
