"""The routine that a pass over a user's function is writing."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hastings.compile.ir.form import BasicBlock, Instruction, Memory, Routine

__all__ = ["BasicBlock", "Code"]

_STACK_BYTES = 2**18  # for all of a function's arrays; the rest go on the heap
_EXTRA_WORK = {"div": 4, "ufunc": 40, "call": 30, "set": -1, "fresh": -1, "store": -1}


class Code(Routine):
    def __init__(self) -> None:
        super().__init__()
        self.work = 0  # a rough count of the cycles that the code so far takes, with each loop taken once
        self.block_count = 0
        self.partials: Callable[..., Any] | None = None  # writes a named function's derivatives, if they are wanted
        self._stack_bytes = 0

    def emit(self, op: str, kind: str, *operands: Instruction, detail: Any = None) -> Instruction:
        self.work += 1 + _EXTRA_WORK.get(op, 0) + (op in ("load", "store"))
        return super().emit(op, kind, *operands, detail=detail)

    def new_block(self) -> BasicBlock:
        self.block_count += 1
        return BasicBlock()

    def branch(self, condition: Instruction) -> tuple[BasicBlock, BasicBlock]:
        """End the block with a test. Gives the blocks for true and for false, and carries on in the first."""
        yes, no = self.new_block(), self.new_block()
        self.fork(condition, yes, no)
        self.block = yes
        return yes, no

    @contextlib.contextmanager
    def without_partials(self) -> Iterator[None]:
        partials, self.partials = self.partials, None
        try:
            yield
        finally:
            self.partials = partials

    @contextlib.contextmanager
    def dry_run(self) -> Iterator[None]:
        """What is written inside is thrown away."""
        block, work, self.block = self.block, self.work, BasicBlock()
        with self.without_partials():
            yield
        self.block, self.work = block, work

    def new_memory(self, kind: str, size: Any) -> Memory:
        """Of a fixed size if the stack has room for it, and otherwise empty until it is reserved."""
        room = max(64, min(_STACK_BYTES // 8, _STACK_BYTES - self._stack_bytes))
        if not isinstance(size, int) or 8 * size > room:
            return Memory(kind)
        self._stack_bytes += 8 * size
        return Memory(kind, size)

    def data_memory(self, array: np.ndarray) -> Memory:
        """A contiguous array that compiled code reads in place."""
        self.owners.append(array)
        return Memory(array.dtype.kind, array.size, self.datum("p", array.ctypes.data), data=array)
