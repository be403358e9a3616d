"""NumPy's ``Generator`` on one walker's SFC64 stream, for compiled code."""

import functools
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# The three functions of NumPy's ``bitgen_t``. Their state is three words: the address of the stream's first word,
# the stride between its words, and the unused half of a 64-bit draw (bit 32 says that there is one).
BIT_GENERATOR = """
define linkonce_odr i64 @hastings_next_uint64(ptr %state) alwaysinline nounwind {
  %pa = load ptr, ptr %state
  %pstride = getelementptr i64, ptr %state, i64 1
  %stride = load i64, ptr %pstride
  %pb = getelementptr i64, ptr %pa, i64 %stride
  %pc = getelementptr i64, ptr %pb, i64 %stride
  %pcounter = getelementptr i64, ptr %pc, i64 %stride
  %a = load i64, ptr %pa
  %b = load i64, ptr %pb
  %c = load i64, ptr %pc
  %counter = load i64, ptr %pcounter
  %sum = add i64 %a, %b
  %bits = add i64 %sum, %counter
  %shifted = lshr i64 %b, 11
  %a1 = xor i64 %b, %shifted
  %b1 = mul i64 %c, 9
  %rotated = call i64 @llvm.fshl.i64(i64 %c, i64 %c, i64 24)
  %c1 = add i64 %rotated, %bits
  %counter1 = add i64 %counter, 1
  store i64 %a1, ptr %pa
  store i64 %b1, ptr %pb
  store i64 %c1, ptr %pc
  store i64 %counter1, ptr %pcounter
  ret i64 %bits
}
define linkonce_odr i32 @hastings_next_uint32(ptr %state) alwaysinline nounwind {
  %pspare = getelementptr i64, ptr %state, i64 2
  %spare = load i64, ptr %pspare
  %empty = icmp eq i64 %spare, 0
  br i1 %empty, label %draw, label %reuse
reuse:
  store i64 0, ptr %pspare
  %kept = trunc i64 %spare to i32
  ret i32 %kept
draw:
  %bits = call i64 @hastings_next_uint64(ptr %state)
  %high = lshr i64 %bits, 32
  %marked = or i64 %high, 4294967296
  store i64 %marked, ptr %pspare
  %low = trunc i64 %bits to i32
  ret i32 %low
}
define linkonce_odr double @hastings_next_double(ptr %state) alwaysinline nounwind {
  %bits = call i64 @hastings_next_uint64(ptr %state)
  %top = lshr i64 %bits, 11
  %whole = sitofp i64 %top to double
  %value = fmul double %whole, 0x3CA0000000000000
  ret double %value
}
"""
GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
BITS = types.NumPyRandomBitGeneratorType("bit_generator")
_WORD = ir.IntType(64)
_RESULTS = {"next_uint64": _WORD, "next_uint32": ir.IntType(32), "next_double": ir.DoubleType()}


@functools.cache
def _library(codegen: Any) -> Any:
    library = codegen.create_library("hastings.bit_generator")
    library.add_llvm_module(llvm.parse_assembly(BIT_GENERATOR.replace("linkonce_odr", "")))
    return library


@intrinsic
def generator(_: Any, streams: Any, w: Any) -> Any:
    """A Numba ``Generator`` that advances column ``w`` of the ``(4, walkers)`` array ``streams`` in place.

    It lives on the caller's stack: pass it down to helpers, but do not return it.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        context.add_linking_libs([_library(context.codegen())])
        array = context.make_array(streams)(context, builder, args[0])
        row, column = cgutils.unpack_tuple(builder, array.strides)
        first = builder.add(builder.ptrtoint(array.data, _WORD), builder.mul(args[1], column))
        words = cgutils.pack_array(builder, [first, builder.ashr(row, _WORD(3)), _WORD(0)])
        state = cgutils.alloca_once(builder, words.type)
        builder.store(words, state)
        rng = cgutils.create_struct_proxy(GENERATOR)(context, builder)
        bits = cgutils.create_struct_proxy(BITS)(context, builder)
        bits.state = bits.state_address = builder.ptrtoint(state, _WORD)
        for name, result in _RESULTS.items():
            signature = ir.FunctionType(result, [cgutils.voidptr_t])
            function = cgutils.get_or_insert_function(builder.module, signature, f"hastings_{name}")
            setattr(bits, f"fnptr_{name}", builder.ptrtoint(function, _WORD))
        rng.bit_generator = bits._getvalue()
        return rng._getvalue()

    return GENERATOR(streams, types.int64), emit
