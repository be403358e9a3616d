"""The code of a block function for one walker: inputs, call and result. ``call`` has the contract."""

import contextlib
import math
from typing import Any

from hastings.compile.call import Call, Port
from hastings.compile.generator import BIT_GENERATOR
from hastings.compile.ir.form import INPUTS, OUTPUT, Instruction, Memory, constant
from hastings.compile.library.budget import invoke_metered
from hastings.compile.library.containers import items_of
from hastings.compile.symbolic import arrays, scalars
from hastings.compile.symbolic.arrays import Array, Store
from hastings.compile.symbolic.foreign import address_of
from hastings.compile.symbolic.objects import TEXT, Generator, as_array, is_box
from hastings.compile.symbolic.scalars import kind_of
from hastings.compile.symbolic.trace import Unreachable, code, current, throw_if


def _column(name: str, size: int, kind: str = "f") -> Array:
    return arrays.in_memory(Memory(kind, column=name), (size,), Store())


def _input(name: str, port: Port) -> Any:
    column, kind = _column(name, port.size), "i" if port.integer else "f"
    if port.scalar:
        return scalars.cast(column.read((0,)), kind, python=port.integer)
    return arrays.fill(arrays.empty(column.shape, kind), column.read)


def _struct(*fields: Instruction) -> Instruction:
    memory = Memory("p", len(fields))
    for k, field in enumerate(fields):
        code().store(memory, constant("i", k), field)
    return address_of(memory)


def generator_from(*fields: Instruction) -> Generator:
    """Given the state, and the functions for a 64-bit word, a 32-bit word and a float."""
    return Generator(_struct(*fields, fields[1]), *fields)


def _generator() -> Generator:
    out = code()
    out.definitions["bit generator"] = BIT_GENERATOR
    stride = out.emit("cast", "p", Instruction("argument", "i", (), "stride"))
    state = _struct(address_of(Memory("i", column="streams")), stride, constant("p", "null"))
    return generator_from(state, *(constant("p", f"@hastings_next_{name}") for name in ("uint64", "uint32", "double")))


def _flatten(value: Any) -> list[Array]:
    if isinstance(value, tuple | list) or (is_box(value, list) and not value.pile):
        return [array for item in items_of(value) for array in _flatten(item)]
    throw_if(value is None or value is TEXT or isinstance(value, str), None)
    return [as_array(value)]


def _with_blobs(value: Any, outputs: int) -> list[Array]:
    """As emcee's users write them: None is a missing blob, and there need be none where the value is -inf."""
    first, *blobs = value if isinstance(value, tuple) and value else (value,)
    pieces = _flatten(first)
    if outputs > 1:
        pieces += _flatten([math.nan if blob is None else blob for blob in blobs])
    size = sum(piece.size for piece in pieces)
    if isinstance(size, int) and size != outputs and kind_of(first):
        throw_if(scalars.unequal(first, -math.inf), None)
        return [as_array(first)] * outputs
    return pieces


def _write(value: Any, out: Array, may_have_blobs: bool) -> None:
    pieces, start = _with_blobs(value, out.size) if may_have_blobs else _flatten(value), 0
    throw_if(scalars.unequal(sum(piece.size for piece in pieces), out.size), None)
    for piece in pieces:
        with arrays.loop(piece.shape) as index:
            out.write((arrays.offset(index, piece.shape) + start,), scalars.as_datum(piece.read(index)))
        start = start + piece.size


def write_block(call: Call) -> None:
    trace, out = current(), code()
    stream = _column("streams", 4, "i")
    saved = [stream.read((k,)) for k in range(4 * call.random)]
    out.jump(body := out.new_block())
    out.block = out.failure
    for k, word in enumerate(saved):
        stream.write((k,), word)
    out.block = body
    leading = [_generator()] if call.random else []
    leading += [_input(name, port) for name, port in zip(INPUTS, call.inputs, strict=False)]
    for block, heap, value in invoke_metered(call.function, (*leading, *call.args), dict(call.kwargs)).outcomes:
        out.block, trace.heap = block, heap
        with contextlib.suppress(Unreachable):
            _write(value, _column(OUTPUT, call.outputs), not call.random and len(call.inputs) == 1)
            out.jump(out.exit)
