"""A user's function in a form that Numba's jitted code can call and inline."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from hastings.compile.block import generator_from
from hastings.compile.generator import BITS
from hastings.compile.ir.form import Instruction, Memory, argument, constant
from hastings.compile.library.calls import call
from hastings.compile.library.containers import items_of
from hastings.compile.symbolic import arrays, scalars
from hastings.compile.symbolic.arrays import Array, Store
from hastings.compile.symbolic.foreign import memory_at, strided
from hastings.compile.symbolic.objects import is_box
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, Unreachable, code

# The arguments and the result are flattened to 64-bit words in the caller's frame, which inlining turns to registers.
_WORD = ir.IntType(64)
_BY_KIND = {"b": types.boolean, "i": types.int64, "f": types.float64}
_GENERATOR_FIELDS = "state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double"


class CallFailed(ArithmeticError):
    """A translated function raised, or met a case that only Python can compute. Repeat the call there."""


def _widened(type_: Any) -> str:
    if not isinstance(type_, types.Boolean | types.Integer | types.Float):
        raise Refusal(f"an argument of type {type_} has no compiled form")
    return as_dtype(type_).kind.replace("u", "i")


def _argument(type_: Any, places: Iterator[int]) -> Any:
    def word(kind: str) -> Instruction:
        return code().load(Memory(kind, pointer=argument("given")), constant("i", next(places)))

    if isinstance(type_, types.BaseTuple):
        return tuple(_argument(part, places) for part in type_)
    if isinstance(type_, types.NumPyRandomGeneratorType):
        return generator_from(*(word("p") for _ in _GENERATOR_FIELDS))
    if not isinstance(type_, types.Array):
        kind = scalars.widest(_widened(type_), "i")
        return scalars.cast(Scalar(kind, word(kind)), _widened(type_))
    pointer, numbers = word("p"), [Scalar("i", word("i")) for _ in range(2 * type_.ndim)]
    shape, dtype = tuple(numbers[: type_.ndim]), as_dtype(type_.dtype)
    store = Store(external=True, locked=None if type_.mutable else Refusal("it edits a read-only array"))
    if type_.layout == "C":
        return arrays.in_memory(memory_at(pointer, dtype), shape, store)
    return strided(pointer, shape, numbers[type_.ndim :], dtype, store)


def _result(value: Any, places: Iterator[int]) -> Any:
    """Write a result, and give its Numba type."""
    if value is None:
        return types.none
    if isinstance(value, tuple | list | Array | np.ndarray) or is_box(value, list):
        return types.Tuple([_result(item, places) for item in items_of(value)])
    if not kind_of(value):
        raise Refusal("it returns something other than numbers")
    kind = scalars.widest(kind_of(value), "i")
    word = scalars.ref(scalars.as_datum(value), kind)
    code().store(Memory(kind, pointer=argument("result")), constant("i", next(places)), word)
    return _BY_KIND[kind_of(value)]


def write_inline(function: Any, arguments: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Write the code, and give the Numba type of the result."""
    out, places, returned = code(), itertools.count(), None
    with contextlib.suppress(Unreachable):
        value = call(function, *[_argument(type_, places) for type_ in arguments], *args, **kwargs)
        returned = _result(value, itertools.count())
        out.jump(out.exit)
    if returned is None:
        raise Refusal("it always raises", "call it in Python to see why")
    return returned


def _flatten(context: Any, builder: Any, type_: Any, value: Any) -> list[Any]:
    if isinstance(type_, types.BaseTuple):
        items = zip(type_, cgutils.unpack_tuple(builder, value), strict=True)
        return [word for part, item in items for word in _flatten(context, builder, part, item)]
    if isinstance(type_, types.NumPyRandomGeneratorType):
        rng = cgutils.create_struct_proxy(type_)(context, builder, value)
        bits = cgutils.create_struct_proxy(BITS)(context, builder, rng.bit_generator)
        return [builder.inttoptr(getattr(bits, field), cgutils.voidptr_t) for field in _GENERATOR_FIELDS]
    if not isinstance(type_, types.Array):
        return [context.cast(builder, value, type_, _BY_KIND[scalars.widest(_widened(type_), "i")])]
    array = context.make_array(type_)(context, builder, value)
    return [array.data, *cgutils.unpack_tuple(builder, array.shape), *cgutils.unpack_tuple(builder, array.strides)]


def _rebuild(context: Any, builder: Any, type_: Any, places: Iterator[Any]) -> Any:
    if isinstance(type_, types.BaseTuple):
        return context.make_tuple(builder, type_, [_rebuild(context, builder, part, places) for part in type_])
    if type_ == types.none:
        return context.get_dummy_value()
    if type_ == types.boolean:
        return builder.trunc(builder.load(next(places)), ir.IntType(1))
    return builder.load(builder.bitcast(next(places), context.get_value_type(type_).as_pointer()))


def _count(type_: Any) -> int:
    return sum(map(_count, type_)) if isinstance(type_, types.BaseTuple) else 1


def wrap(name: str, library: Any, arguments: tuple[Any, ...], returned: Any) -> Any:
    """The jitted function ``f(data, *arguments)`` that calls the compiled code."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.add_linking_libs([library])
        table = context.make_array(signature.args[0])(context, builder, values[0]).data
        words = _flatten(context, builder, signature.args[1], values[1])
        given, result = (cgutils.alloca_once(builder, _WORD, size=n + 1) for n in (len(words), _count(returned)))
        for k, word in enumerate(words):
            builder.store(word, builder.bitcast(cgutils.gep(builder, given, k), word.type.as_pointer()))
        type_ = ir.FunctionType(ir.IntType(1), [_WORD.as_pointer()] * 3)
        failed = builder.call(cgutils.get_or_insert_function(builder.module, type_, name), [table, given, result])
        with cgutils.if_unlikely(builder, failed):
            context.call_conv.return_user_exc(builder, CallFailed, ("the compiled function failed",))
        return _rebuild(context, builder, returned, (cgutils.gep(builder, result, k) for k in range(_count(returned))))

    @intrinsic
    def compiled(_: Any, data: Any, given: Any) -> Any:
        return returned(data, types.Tuple(arguments)), emit

    names = "".join(f"a{k}, " for k in range(len(arguments)))
    scope = {"compiled": compiled}
    exec(f"def translated(data, {names}): return compiled(data, ({names}))", scope)
    return numba.njit(
        scope["translated"], forceinline=True, nogil=True, no_cfunc_wrapper=True
    )  # Python may call it too
