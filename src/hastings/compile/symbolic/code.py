"""The text of one LLVM function as it is written, and the table of data that it reads."""

import contextlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_STACK_BYTES = 2**18  # for all of a function's arrays; the rest go on the heap

# Grows a buffer {pointer, capacity} to hold so many bytes, keeping its contents. False if memory ran out.
_RESERVE = """
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
define internal i1 @reserve(ptr %buffer, i64 %bytes) alwaysinline {
  %pcapacity = getelementptr i64, ptr %buffer, i64 1
  %capacity = load i64, ptr %pcapacity
  %enough = icmp ule i64 %bytes, %capacity
  br i1 %enough, label %done, label %grow
grow:
  %old = load ptr, ptr %buffer
  %wanted = add i64 %bytes, %capacity
  %new = call ptr @realloc(ptr %old, i64 %wanted)
  %got = icmp ne ptr %new, null
  br i1 %got, label %keep, label %failed
keep:
  store ptr %new, ptr %buffer
  store i64 %wanted, ptr %pcapacity
  br label %done
done:
  ret i1 true
failed:
  ret i1 false
}
"""


@dataclass(eq=False)
class BasicBlock:
    label: str
    lines: list[str] = field(default_factory=list)


Block = BasicBlock


class Code:
    """Variables live in stack slots, which LLVM promotes to registers. The table's address is ``%data``."""

    def __init__(self) -> None:
        self.blocks: list[BasicBlock] = []
        self.entry = self.new_block()
        self.start = self.block = self.new_block()
        self.failure = self.new_block()
        self.names = 0
        self.work = 0  # a rough count of the cycles that the code so far takes
        self.reassociates = False
        self.table: list[int] = []
        self.owners: list[Any] = []
        self.definitions: dict[str, str] = {}
        self.libraries: list[Any] = []
        self._stack_bytes = 0
        self._buffers: list[str] = []

    def new_block(self) -> BasicBlock:
        self.blocks.append(BasicBlock(f"b{len(self.blocks)}"))
        return self.blocks[-1]

    @contextlib.contextmanager
    def dry_run(self) -> Iterator[None]:
        """What is written inside is thrown away."""
        block, work, self.block = self.block, self.work, BasicBlock("unused")
        yield
        self.block, self.work = block, work

    def do(self, instruction: str) -> None:
        self.block.lines.append(instruction)

    def let(self, instruction: str, block: BasicBlock | None = None) -> str:
        self.names += 1
        self.work += 1
        (block or self.block).lines.append(f"%v{self.names} = {instruction}")
        return f"%v{self.names}"

    def jump(self, to: BasicBlock) -> None:
        self.do(f"br label %{to.label}")

    def repeat(self, head: BasicBlock, *options: str) -> None:
        """Jump back to the head of a loop, with options for LLVM's passes."""
        node = f"!{len(self.definitions)}"
        self.definitions[node] = f"{node} = distinct !{{{', '.join([node, *(f'!{{{each}}}' for each in options)])}}}"
        self.do(f"br label %{head.label}, !llvm.loop {node}")

    def branch(self, condition: str) -> tuple[BasicBlock, BasicBlock]:
        """End the block with a test. Gives the blocks for true and for false, and carries on in the first."""
        yes, no = self.new_block(), self.new_block()
        self.do(f"br i1 {condition}, label %{yes.label}, label %{no.label}")
        self.block = yes
        return yes, no

    def slot(self, type_: str) -> str:
        return self.let(f"alloca {type_}", self.entry)

    def stack_memory(self, size: int) -> str | None:
        if size > max(64, min(_STACK_BYTES // 8, _STACK_BYTES - self._stack_bytes)):
            return None
        self._stack_bytes += size
        return self.slot(f"[{size} x i8], align 32")

    def heap_buffer(self) -> str:
        """An empty buffer for ``@reserve``. It is freed when the function returns, however it does."""
        self.definitions["reserve"] = _RESERVE
        self._buffers.append(self.slot("{ptr, i64}"))
        self.entry.lines.append(f"store {{ptr, i64}} zeroinitializer, ptr {self._buffers[-1]}")
        return self._buffers[-1]

    def datum(self, type_: str, word: int, facts: str = "") -> str:
        """One word that travels in the table, so that the code does not depend on its value."""
        place = self.let(f"getelementptr i64, ptr %data, i64 {len(self.table)}", self.entry)
        self.table.append(word)
        return self.let(f"load {type_}, ptr {place}, !invariant.load !{{}}{facts}", self.entry)

    def float_datum(self, value: float) -> str:
        return self.datum("double", struct.unpack("q", struct.pack("d", value))[0])

    def array_datum(self, array: np.ndarray) -> str:
        self.owners.append(array)
        facts = f", !dereferenceable !{{i64 {array.nbytes}}}, !align !{{i64 {array.itemsize}}}, !noundef !{{}}"
        return self.datum("ptr", array.ctypes.data, facts if array.size else "")

    def call(self, result: str, name: str, *arguments: str, flags: str = "") -> str:
        """Call an LLVM intrinsic. Each argument is a type and a value."""
        self.definitions[name] = f"declare {result} @{name}({', '.join(a.split()[0] for a in arguments)})"
        return self.let(f"call {flags} {result} @{name}({', '.join(arguments)})")

    def leave(self, result: str) -> None:
        """Return. No buffer may be asked for after this."""
        for buffer in self._buffers:
            self.do(f"call void @free(ptr {self.let(f'load ptr, ptr {buffer}')})")
        self.do(f"ret {result}")

    def text(self, header: str) -> str:
        self.entry.lines.append(f"br label %{self.start.label}")
        abandoned = f"br label %{self.failure.label}"
        body = "".join(f"{b.label}:\n  " + "\n  ".join(b.lines or [abandoned]) + "\n" for b in self.blocks)
        return f"define {header} {{\n{body}}}\n" + "\n".join(self.definitions.values())
