"""LLVM's text for a routine on several walkers at once, one in each lane of a vector.

All walkers in a pass take one path, so control flow, loop counters and most indices stay plain numbers, and a gather
or a sequential loop is as much a vector instruction as a sum is. Where walkers disagree at a branch, the pass follows
the last of them, and the others drop out and start again in a later pass. Lanes never mix, so a walker's bits do not
depend on its neighbours.

``%active`` holds a bit for each walker still in the pass, and ``%lost`` one for each whose call has failed.
"""

from hastings.compile.ir.form import BasicBlock, Instruction, Memory, Routine, is_fixed
from hastings.compile.ir.varying import find_varying
from hastings.compile.llvm.printer import TYPES, Printer, stored_type

_STACK_BYTES = 2**17  # for all of a routine's arrays
_LONGEST_ON_STACK = 64  # numbers; LLVM can keep a short array there in registers


class LanePrinter(Printer):
    def __init__(self, routine: Routine, width: int) -> None:
        super().__init__(routine)
        self.width, self.varying = width, find_varying(routine)
        self._splats: dict[Instruction, str] = {}
        self._stack_bytes = 0
        self._special["guard"] = self.write_guard

    def write(self, instruction: Instruction) -> None:
        writes_lanes = instruction.op in ("set", "store") and instruction.detail in self.varying
        self.lanes = self.width if writes_lanes or instruction in self.varying else 1
        super().write(instruction)

    def _splat(self, type_: str, value: str, at_entry: bool = False) -> str:
        vector = f"<{self.width} x {type_}>"
        first = self.let(f"insertelement {vector} poison, {type_} {value}, i64 0", at_entry)
        return self.let(
            f"shufflevector {vector} {first}, {vector} poison, <{self.width} x i32> zeroinitializer", at_entry
        )

    def operand(self, value: Instruction) -> str:
        name = super().operand(value)
        if self.lanes == 1 or value in self.varying:
            return name
        if not is_fixed(value):
            return self._splat(TYPES[value.kind], name)
        if value not in self._splats:
            self._splats[value] = self._splat(TYPES[value.kind], name, at_entry=True)
        return self._splats[value]

    def advise(self, block: BasicBlock) -> str:
        return ""

    # Control

    def _mask(self) -> tuple[str, str]:
        bits, type_ = f"i{self.width}", f"<{self.width} x i1>"
        return type_, self.let(f"bitcast {bits} {self.let(f'load {bits}, ptr %active')} to {type_}")

    def _split(self, condition: Instruction) -> tuple[str, str]:
        """The bits of the active walkers for which it holds, and of those for which it does not."""
        bits, type_ = f"i{self.width}", f"<{self.width} x i1>"
        holds = self.let(f"bitcast {type_} {self.let(f'freeze {type_} {self.names[condition]}')} to {bits}")
        active = self.let(f"load {bits}, ptr %active")
        yes = self.let(f"and {bits} {active}, {holds}")
        return yes, self.let(f"xor {bits} {active}, {yes}")

    def decide(self, condition: Instruction) -> str:
        if condition not in self.varying:
            return Printer.operand(self, condition)
        bits, (yes, no) = f"i{self.width}", self._split(condition)
        taken = self.let(f"icmp ugt {bits} {yes}, {no}")
        self.lines.append(f"store {bits} {self.let(f'select i1 {taken}, {bits} {yes}, {bits} {no}')}, ptr %active")
        return taken

    def any(self, condition: Instruction) -> str:
        if condition not in self.varying:
            return super().any(condition)
        return self.let(f"icmp ne i{self.width} {self._split(condition)[0]}, 0")

    def write_guard(self, instruction: Instruction, mask: Instruction, *values: Instruction) -> str:
        """A value that all walkers share is harmless to all, if any of them has got this far with it."""
        if self.lanes > 1:
            return self.write_select(instruction, mask, *values)
        return self.let(f"select i1 {self.any(mask)}, {', '.join(map(self.typed, values))}")

    def write_check(self, instruction: Instruction, condition: Instruction) -> None:
        if condition not in self.varying:
            return super().write_check(instruction, condition)
        bits, (yes, no), drop, go_on = f"i{self.width}", self._split(condition), self.label(), self.label()
        self.lines += [f"br i1 {self.let(f'icmp eq {bits} {yes}, 0')}, label %{go_on}, label %{drop}", f"{drop}:"]
        lost = self.let(f"or {bits} {self.let(f'load {bits}, ptr %lost')}, {yes}")
        self.lines += [f"store {bits} {lost}, ptr %lost", f"store {bits} {no}, ptr %active"]
        self.lines += [f"br i1 {self.let(f'icmp eq {bits} {no}, 0')}, label %failed, label %{go_on}", f"{go_on}:"]
        return None

    # Numbers. A lane that has dropped out holds anything at all, and must not trap or reach into memory.

    def _or_else(self, value: Instruction, harmless: int) -> str:
        type_ = f"<{self.width} x i64>"
        other = self._splat("i64", str(harmless))
        return self.let(f"select {' '.join(self._mask())}, {type_} {self.names[value]}, {type_} {other}")

    def write_arithmetic(self, instruction: Instruction, first: Instruction, *rest: Instruction) -> str:
        if instruction.op in ("quotient", "residue") and rest[0] in self.varying:
            name = "sdiv" if instruction.op == "quotient" else "srem"
            return self.let(f"{name} {self.typed(first)}, {self._or_else(rest[0], 1)}")
        if instruction.detail == "reassoc":  # lanes gain nothing by it, and two copies of a loop might round unalike
            instruction.detail = None
        return super().write_arithmetic(instruction, first, *rest)

    def write_libm(self, instruction: Instruction, value: Instruction) -> str:
        if self.lanes == 1:
            return super().write_libm(instruction, value)
        results = "poison"
        for k in range(self.lanes):
            result = self.call_libm(instruction.detail.name, self.let(f"extractelement {self.typed(value)}, i64 {k}"))
            results = self.let(f"insertelement {self.type('f')} {results}, double {result}, i64 {k}")
        return results

    def write_call(self, instruction: Instruction, function: Instruction, *values: Instruction) -> str | None:
        """Of integers, once for each active walker."""
        if self.lanes == 1:
            return super().write_call(instruction, function, *values)
        cell, mask = self.let(f"alloca {self.type('i')}", True), " ".join(self._mask())
        self.lines.append(f"store {self.type('i')} zeroinitializer, ptr {cell}")
        for k in range(self.lanes):
            call, skip = self.label(), self.label()
            self.lines += [f"br i1 {self.let(f'extractelement {mask}, i64 {k}')}, label %{call}, label %{skip}"]
            self.lines += [f"{call}:"]
            arguments = ", ".join("i64 " + self.let(f"extractelement {self.typed(v)}, i64 {k}") for v in values)
            result = self.let(f"call i64 {Printer.operand(self, function)}({arguments})")
            place = self.let(f"getelementptr i64, ptr {cell}, i64 {k}")
            self.lines += [f"store i64 {result}, ptr {place}", f"br label %{skip}", f"{skip}:"]
        return self.let(f"load {self.type('i')}, ptr {cell}")

    # Memory. Where it varies, an element is a vector.

    def element_bytes(self, memory: Memory) -> int:
        return super().element_bytes(memory) * (self.width if memory in self.varying else 1)

    def fits_stack(self, memory: Memory) -> bool:
        if memory.size is None or memory.size > _LONGEST_ON_STACK:
            return False
        self._stack_bytes += memory.size * self.element_bytes(memory)
        return self._stack_bytes <= _STACK_BYTES

    def longest(self, length: Instruction) -> str:
        if length not in self.varying:
            return self.operand(length)
        lengths = f"<{self.width} x i64>", self._or_else(length, 0)
        return self.intrinsic(f"vector.reduce.umax.v{self.width}i64", "i64", lengths)

    def write_address(self, instruction: Instruction, index: Instruction) -> str:
        memory, type_ = instruction.detail, stored_type(instruction.detail)
        if index not in self.varying and (memory.column or memory not in self.varying):
            return super().write_address(instruction, index)
        if index not in self.varying:
            position = Printer.operand(self, index)
            return self.let(f"getelementptr inbounds {self.vector(type_)}, ptr {self.base(memory)}, i64 {position}")
        positions, integers = self.names[index], self.type("i")
        if memory in self.varying:
            step = self._splat("i64", "%stride" if memory.column else str(self.width))
            positions = self.let(f"mul {integers} {positions}, {step}")
            positions = self.let(f"add {integers} {positions}, <{', '.join(f'i64 {k}' for k in range(self.width))}>")
        if memory.column:
            positions = self.let(f"add {integers} {positions}, {self._splat('i64', '%walker')}")
        return self.let(f"getelementptr {type_}, ptr {self.base(memory)}, {integers} {positions}")

    def _masked(self, name: str, instruction: Instruction, index: Instruction) -> tuple[str, list[tuple[str, str]]]:
        """The intrinsic for the active lanes alone, and its address, alignment and mask."""
        type_, address = stored_type(instruction.detail), self.write_address(instruction, index)
        if index in self.varying:
            name = {"load": "gather", "store": "scatter"}[name]
        pointer, suffix = (self.vector("ptr"), self.suffix("ptr")) if index in self.varying else ("ptr", "p0")
        alignment = "1" if type_ == "i8" else "8"
        return f"masked.{name}.{self.suffix(type_)}.{suffix}", [(pointer, address), ("i32", alignment), self._mask()]

    def write_load(self, instruction: Instruction, index: Instruction) -> str:
        memory = instruction.detail
        if not memory.column and index not in self.varying:
            return super().write_load(instruction, index)
        (name, arguments), type_ = self._masked("load", instruction, index), self.vector(stored_type(memory))
        return self.widen(memory, self.intrinsic(name, type_, *arguments, (type_, "zeroinitializer")))

    def write_store(self, instruction: Instruction, index: Instruction, value: Instruction) -> None:
        memory = instruction.detail
        if not memory.column and index not in self.varying:
            return super().write_store(instruction, index, value)
        name, arguments = self._masked("store", instruction, index)
        self.intrinsic(name, "void", (self.vector(stored_type(memory)), self.narrow(memory, value)), *arguments)
        return None
