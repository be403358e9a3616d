"""LLVM's text for a routine, one walker at a time.

A frame from ``frames`` goes round the text. It enters at ``%b0``, and has the blocks ``%passed`` and ``%failed``.
"""

import itertools
import struct
from collections.abc import Callable

from hastings.compile.ir.form import DTYPES, BasicBlock, Instruction, Memory, Routine, Slot, is_fixed
from hastings.compile.llvm import buffers

TYPES = {"b": "i1", "i": "i64", "f": "double", "p": "ptr"}
_ON_INTEGERS = {
    **{name: name for name in ("add", "sub", "mul", "and", "or", "xor", "shl", "lshr")},
    **{"quotient": "sdiv", "residue": "srem", "lt": "icmp slt", "le": "icmp sle", "eq": "icmp eq", "ne": "icmp ne"},
}
_ON_FLOATS = {
    **{name: f"f{name}" for name in ("add", "sub", "mul", "div", "neg")},
    **{"lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq", "ne": "fcmp une"},
}
_CASTS = {"bi": "zext", "bf": "uitofp", "if": "sitofp", "pi": "ptrtoint", "ip": "inttoptr"}
_SPECIAL = "select reinterpret cast overflows check get set address load store reserve capacity ufunc libm call"
_INTERLEAVE = '!"llvm.loop.interleave.count", i32 4'


def literal(value: Instruction) -> str:
    if value.kind == "f":
        return "0x" + struct.pack(">d", value.detail).hex()
    return str(value.detail).lower() if value.kind == "b" else str(value.detail)


def stored_type(memory: Memory) -> str:
    if memory.kind == "p":
        return "ptr"
    dtype = memory.dtype or DTYPES[memory.kind]
    return {"f4": "float", "f8": "double"}.get(dtype.str[1:], f"i{8 * dtype.itemsize}")


class Printer:
    """``lanes`` is the length of the vectors that an instruction is written on, and 1 for plain numbers."""

    def __init__(self, routine: Routine) -> None:
        self.routine, self.lanes = routine, 1
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.definitions = dict(routine.definitions)
        self.names: dict[Instruction | Slot | Memory, str] = {}
        self.heap: dict[Memory, str] = {}  # each one's buffer
        self.reassociates = False
        self._numbers = itertools.count()
        self._tags: dict[Memory | None, str] = {}
        self._special: dict[str, Callable[..., str | None]] = {
            **dict.fromkeys(("linear", "opaque"), lambda _, value, *__: self.operand(value)),
            "fresh": lambda _: None,
            **{name: getattr(self, f"write_{name}") for name in _SPECIAL.split()},
        }

    def body(self) -> str:
        routine = self.routine
        blocks = [*routine.blocks(), routine.failure]
        labels = {block: f"b{k}" for k, block in enumerate(blocks)} | {routine.failure: "failure"}
        for block in blocks:
            self.lines.append(f"{labels[block]}:")
            for instruction in block.instructions:
                self.write(instruction)
            targets = [labels[each] for each in block.successors] or ["passed" if block is routine.exit else "failed"]
            if block.condition:
                self.lines.append(f"br i1 {self.decide(block.condition)}, label %{targets[0]}, label %{targets[1]}")
            else:
                self.lines.append(f"br label %{targets[0]}{self.advise(block)}")
        return "\n".join(self.lines)

    def write(self, instruction: Instruction) -> None:
        name = self._special.get(instruction.op, self.write_arithmetic)(instruction, *instruction.operands)
        if name:
            self.names[instruction] = name

    # Pieces of text

    def let(self, text: str, at_entry: bool = False) -> str:
        name = f"%v{next(self._numbers)}"
        (self.entry if at_entry else self.lines).append(f"{name} = {text}")
        return name

    def label(self) -> str:
        return f"l{next(self._numbers)}"

    def vector(self, type_: str) -> str:
        return type_ if self.lanes == 1 else f"<{self.lanes} x {type_}>"

    def type(self, kind: str) -> str:
        return self.vector(TYPES[kind])

    def operand(self, value: Instruction) -> str:
        if value not in self.names and is_fixed(value):
            self.names[value] = self._fixed(value)
        return self.names[value]

    def _fixed(self, value: Instruction) -> str:
        if value.op != "datum":
            return literal(value) if value.op == "constant" else f"%{value.detail}"
        return self._from_table(value, "")

    def _from_table(self, datum: Instruction, facts: str) -> str:
        place = self.let(f"getelementptr i64, ptr %data, i64 {datum.detail}", True)
        return self.let(f"load {TYPES[datum.kind]}, ptr {place}, !invariant.load !{{}}{facts}", True)

    def typed(self, value: Instruction) -> str:
        return f"{self.type(value.kind)} {self.operand(value)}"

    def intrinsic(self, name: str, result: str, *arguments: tuple[str, str], flags: str = "") -> str:
        """Each argument is a type and a value."""
        self.definitions[name] = f"declare {result} @llvm.{name}({', '.join(type_ for type_, _ in arguments)})"
        call = f"call {flags} {result} @llvm.{name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.let(call)
        self.lines.append(call)
        return ""

    def suffix(self, type_: str) -> str:
        """As in the name of an intrinsic."""
        return ("" if self.lanes == 1 else f"v{self.lanes}") + {"double": "f64", "ptr": "p0"}.get(type_, type_)

    def metadata(self, contents: str) -> str:
        """``SELF`` stands for the new node."""
        node = f"!{len(self.definitions)}"
        self.definitions[node] = f"{node} = {contents.replace('SELF', node)}"
        return node

    def loop_options(self, *options: str) -> str:
        listed = "".join(f", !{{{option}}}" for option in options)
        return f", !llvm.loop {self.metadata(f'distinct !{{SELF{listed}}}')}"

    def advise(self, block: BasicBlock) -> str:
        return self.loop_options(_INTERLEAVE) if block.advice == "interleave" else ""

    def decide(self, condition: Instruction) -> str:
        return self.operand(condition)

    def any(self, condition: Instruction) -> str:
        """Whether it holds for some walker."""
        return Printer.operand(self, condition)

    # Numbers

    def write_arithmetic(self, instruction: Instruction, first: Instruction, *rest: Instruction) -> str:
        flags, name = instruction.detail or "", (_ON_FLOATS if first.kind == "f" else _ON_INTEGERS).get(instruction.op)
        self.reassociates |= "reassoc" in flags
        if name:
            return self.let(f"{name} {flags} {', '.join([self.typed(first), *map(self.operand, rest)])}")
        arguments = ((self.type("f"), self.operand(each)) for each in instruction.operands)
        return self.intrinsic(f"{instruction.op}.{self.suffix('double')}", self.type("f"), *arguments, flags=flags)

    def write_select(self, _: Instruction, *operands: Instruction) -> str:
        return self.let(f"select {', '.join(map(self.typed, operands))}")

    def write_reinterpret(self, instruction: Instruction, value: Instruction) -> str:
        return self.let(f"bitcast {self.typed(value)} to {self.type(instruction.kind)}")

    def write_cast(self, instruction: Instruction, value: Instruction) -> str:
        kinds, type_ = value.kind + instruction.kind, self.type(instruction.kind)
        if kinds == "fi":
            name = f"fptosi.sat.{self.suffix('i64')}.{self.suffix('double')}"
            return self.intrinsic(name, type_, (self.type("f"), self.operand(value)))
        if instruction.kind == "b":
            return self.let(f"{'fcmp une' if kinds == 'fb' else 'icmp ne'} {self.typed(value)}, zeroinitializer")
        return self.let(f"{_CASTS[kinds]} {self.typed(value)} to {type_}")

    def write_overflows(self, instruction: Instruction, *operands: Instruction) -> str:
        pair, arguments = (
            f"{{{self.type('i')}, {self.type('b')}}}",
            [(self.type("i"), self.operand(v)) for v in operands],
        )
        result = self.intrinsic(f"s{instruction.detail}.with.overflow.{self.suffix('i64')}", pair, *arguments)
        return self.let(f"extractvalue {pair} {result}, 1")

    def write_check(self, _: Instruction, condition: Instruction) -> None:
        label = self.label()
        self.lines += [f"br i1 {self.operand(condition)}, label %failure, label %{label}", f"{label}:"]

    # Slots and memory

    def slot(self, slot: Slot) -> str:
        if slot not in self.names:
            self.names[slot] = self.let(f"alloca {self.type(slot.kind)}", True)
        return self.names[slot]

    def write_get(self, instruction: Instruction) -> str:
        return self.let(f"load {self.type(instruction.kind)}, ptr {self.slot(instruction.detail)}")

    def write_set(self, instruction: Instruction, value: Instruction) -> None:
        self.lines.append(f"store {self.typed(value)}, ptr {self.slot(instruction.detail)}")

    def element_bytes(self, memory: Memory) -> int:
        return 1 if memory.kind == "b" else 8

    def fits_stack(self, memory: Memory) -> bool:
        return memory.size is not None

    def buffer(self, memory: Memory) -> str:
        if memory not in self.heap:
            self.definitions["buffers"] = buffers.DEFINITIONS
            self.heap[memory] = self.let("alloca {ptr, i64}", True)
        return self.heap[memory]

    def base(self, memory: Memory) -> str:
        if memory.column:
            return f"%{memory.column}"
        if memory.pointer and (data := memory.data) is not None and data.size and memory.pointer not in self.names:
            facts = f", !dereferenceable !{{i64 {data.nbytes}}}, !align !{{i64 {data.itemsize}}}, !noundef !{{}}"
            self.names[memory.pointer] = self._from_table(memory.pointer, facts)
        if memory.pointer:
            return Printer.operand(self, memory.pointer)
        if memory not in self.names and memory not in self.heap and self.fits_stack(memory):
            size = (memory.size or 0) * self.element_bytes(memory)
            self.names[memory] = self.let(f"alloca [{size} x i8], align {buffers.ALIGNMENT}", True)
        if memory in self.names:
            return self.names[memory]
        return self.let(f"call ptr @start(ptr {self.let(f'load ptr, ptr {self.buffer(memory)}')})")

    def facts(self, memory: Memory) -> str:
        """That data never change, and that each of the routine's own memories overlaps no other."""
        if not memory.owned:
            return "" if memory.data is None else ", !invariant.load !{}"
        if not self._tags:
            self._tags[None] = self.metadata('!{!"hastings"}')
        if memory not in self._tags:
            type_ = self.metadata(f'!{{!"memory {len(self._tags)}", {self._tags[None]}, i64 0}}')
            self._tags[memory] = self.metadata(f"!{{{type_}, {type_}, i64 0}}")
        return f", !tbaa {self._tags[memory]}"

    def write_address(self, instruction: Instruction, index: Instruction) -> str:
        memory, position = instruction.detail, Printer.operand(self, index)
        if memory.column:
            position = self.let(f"add i64 {self.let(f'mul i64 {position}, %stride')}, %walker")
        return self.let(f"getelementptr inbounds {stored_type(memory)}, ptr {self.base(memory)}, i64 {position}")

    def widen(self, memory: Memory, value: str) -> str:
        narrow, wide = stored_type(memory), TYPES[memory.kind]
        how = {"b": "trunc", "f": "fpext", "i": "sext", "u": "zext"}.get(getattr(memory.dtype, "kind", memory.kind))
        return value if narrow == wide else self.let(f"{how} {self.vector(narrow)} {value} to {self.vector(wide)}")

    def narrow(self, memory: Memory, value: Instruction) -> str:
        narrow, how = stored_type(memory), {"b": "zext", "f": "fptrunc"}.get(memory.kind, "trunc")
        if narrow == TYPES[memory.kind]:
            return self.operand(value)
        return self.let(f"{how} {self.typed(value)} to {self.vector(narrow)}")

    def write_load(self, instruction: Instruction, index: Instruction) -> str:
        memory, address = instruction.detail, self.write_address(instruction, index)
        return self.widen(
            memory, self.let(f"load {self.vector(stored_type(memory))}, ptr {address}{self.facts(memory)}")
        )

    def write_store(self, instruction: Instruction, index: Instruction, value: Instruction) -> None:
        memory, address = instruction.detail, self.write_address(instruction, index)
        stored = f"{self.vector(stored_type(memory))} {self.narrow(memory, value)}"
        self.lines.append(f"store {stored}, ptr {address}{self.facts(memory) if memory.owned else ''}")

    def longest(self, length: Instruction) -> str:
        return self.operand(length)

    def write_reserve(self, instruction: Instruction, length: Instruction) -> str:
        size = self.let(f"mul i64 {self.longest(length)}, {self.element_bytes(instruction.detail)}")
        return self.let(f"call i1 @reserve(ptr {self.buffer(instruction.detail)}, i64 {size})")

    def write_capacity(self, instruction: Instruction) -> str:
        place = self.let(f"getelementptr i64, ptr {self.buffer(instruction.detail)}, i64 1")
        return self.let(f"udiv i64 {self.let(f'load i64, ptr {place}')}, {self.element_bytes(instruction.detail)}")

    # Calls

    def _words(self, type_: str, values: list[str]) -> str:
        words = self.let(f"alloca [{len(values)} x {type_}]", True)
        for k, value in enumerate(values):  # afresh for each call, since some loops advance the pointers in place
            place = self.let(f"getelementptr i64, ptr {words}, i64 {k}")
            self.lines.append(f"store {type_} {value}, ptr {place}")
        return words

    def write_ufunc(
        self, instruction: Instruction, loop: Instruction, data: Instruction, wanted: Instruction, *values: Instruction
    ) -> str:
        memories = [Memory(each.kind) for each in (*values, instruction)]
        types = [self.vector(stored_type(memory)) for memory in memories]
        cells = [self.let(f"alloca {type_}", True) for type_ in types]
        call, done = self.label(), self.label()
        self.entry.append(f"store {types[-1]} zeroinitializer, ptr {cells[-1]}")
        self.lines += [f"br i1 {self.any(wanted)}, label %{call}, label %{done}", f"{call}:"]
        for value, memory, type_, cell in zip(values, memories, types, cells, strict=False):
            self.lines.append(f"store {type_} {self.narrow(memory, value)}, ptr {cell}")
        steps = [str(DTYPES[memory.kind].itemsize) for memory in memories]
        pointers = self._words("ptr", cells), self._words("i64", [str(self.lanes)]), self._words("i64", steps)
        arguments = ", ".join(f"ptr {each}" for each in (*pointers, Printer.operand(self, data)))
        self.lines.append(f"call void {Printer.operand(self, loop)}({arguments})")
        self.lines += [f"br label %{done}", f"{done}:"]
        return self.widen(memories[-1], self.let(f"load {types[-1]}, ptr {cells[-1]}"))

    def call_libm(self, name: str, value: str) -> str:
        self.definitions[name] = f"declare double @{name}(double) nounwind willreturn memory(none)"
        return self.let(f"call double @{name}(double {value})")

    def write_libm(self, instruction: Instruction, value: Instruction) -> str:
        return self.call_libm(instruction.detail.name, self.operand(value))

    def write_call(self, instruction: Instruction, function: Instruction, *values: Instruction) -> str | None:
        """A function that is called by name is inlined."""
        result, flag = instruction.detail.result, Memory("b")
        arguments = [f"i8 {self.narrow(flag, each)}" if each.kind == "b" else self.typed(each) for each in values]
        call = f"call {result} {self.operand(function)}({', '.join(arguments)})"
        call += " alwaysinline" if function.op == "constant" else ""
        if result == "void":
            self.lines.append(call)
            return None
        return self.let(f"zext i32 {self.let(call)} to i64") if result == "i32" else self.let(call)
