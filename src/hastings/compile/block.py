"""The code of a block function: the user's function inlined in a loop over walkers. ``call`` has the contract."""

import contextlib
import math
from typing import Any

from hastings.compile.call import Call, Port
from hastings.compile.generator import BIT_GENERATOR
from hastings.compile.library.calls import invoke
from hastings.compile.library.containers import items_of
from hastings.compile.symbolic import arrays, scalars
from hastings.compile.symbolic.arrays import Array, Store
from hastings.compile.symbolic.objects import TEXT, Forks, Generator, as_array, is_box
from hastings.compile.symbolic.scalars import DTYPES, Scalar, Variable, kind_of
from hastings.compile.symbolic.trace import Unreachable, code, current, throw_if

HEADER = (
    "i64 @NAME(ptr noalias %first, ptr noalias %second, ptr noalias %out, ptr noalias %streams,"
    " i64 %stride, i64 %n, ptr noalias %data)"
)
# A sum that may be reordered must exist in one copy only, or its bits could depend on the walker's place in the block.
_NO_UNROLLING, _NO_VECTORS = '!"llvm.loop.unroll.disable"', '!"llvm.loop.vectorize.enable", i1 false'


def _column(pointer: str, size: int, walker: Scalar, kind: str = "f") -> Array:
    memory = arrays.in_memory(lambda: pointer, (0,), DTYPES[kind], Store())
    return memory.view((size,), lambda index: (index[0] * Scalar("i", "%stride") + walker,))


def _input(pointer: str, port: Port, walker: Scalar) -> Any:
    column, kind = _column(pointer, port.size, walker), "i" if port.integer else "f"
    if port.scalar:
        return scalars.cast(column.read((0,)), kind, python=port.integer)
    return arrays.fill(arrays.empty(column.shape, kind), column.read)


def _struct(*fields: str) -> str:
    out = code()
    slot = out.slot(f"[{len(fields)} x i64]")
    for k, field in enumerate(fields):
        out.do(f"store {field}, ptr {out.let(f'getelementptr i64, ptr {slot}, i64 {k}')}")
    return slot


def generator_from(state: str, next_uint64: str, next_uint32: str, next_double: str) -> Generator:
    fields = state, next_uint64, next_uint32, next_double, next_uint64
    return Generator(_struct(*(f"ptr {field}" for field in fields)), *fields[:4])


def _generator(walker: Scalar) -> Generator:
    code().definitions["bit generator"] = BIT_GENERATOR
    first = code().let(f"getelementptr i64, ptr %streams, i64 {walker.ref}")
    state = _struct(f"ptr {first}", "i64 %stride", "i64 0")
    return generator_from(state, "@hastings_next_uint64", "@hastings_next_uint32", "@hastings_next_double")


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
    trace, out, count = current(), code(), Scalar("i", "%n")
    counter, failed = Variable("i"), Variable("i")
    counter.set(0)
    failed.set(count)
    head, latch = out.new_block(), out.new_block()
    out.jump(head)
    out.block = head
    walker = counter.get()
    _, done = out.branch((walker < count).ref)
    stream = _column("%streams", 4, walker, "i")
    saved = [stream.read((k,)) for k in range(4 * call.random)]
    leading = [_generator(walker)] if call.random else []
    leading += [_input(name, port, walker) for name, port in zip(("%first", "%second"), call.inputs, strict=False)]

    with contextlib.suppress(Unreachable):
        result = invoke(call.function, (*leading, *call.args), dict(call.kwargs))
        outcomes = result.outcomes if isinstance(result, Forks) else [(out.block, trace.heap, result)]
        for block, heap, value in outcomes:
            out.block, trace.heap = block, heap
            with contextlib.suppress(Unreachable):
                _write(value, _column("%out", call.outputs, walker), not call.random and len(call.inputs) == 1)
                out.jump(latch)

    # Without random numbers the loop goes on after a failure, since an early exit would stop it vectorising.
    out.block = out.failure
    failed.set(scalars.select(walker < failed.get(), walker, failed.get()))
    for k, word in enumerate(saved):
        stream.write((k,), word)
    out.jump(done if call.random else latch)
    out.block = latch
    counter.set(Scalar("i", out.let(f"add nuw nsw i64 {walker.ref}, 1")))
    out.repeat(head, _NO_UNROLLING, *[_NO_VECTORS] * out.reassociates)
    out.block = done
    out.leave(scalars.typed(scalars.select(failed.get() < count, failed.get() + 1, 0), "i"))
