"""Raw addresses in compiled code. They let the engine be compiled once, for every kernel and every user's function."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array


@intrinsic
def at(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """The array at an address. It has no reference count, so views of it are free."""
    sizes = tuple(shape) if isinstance(shape, types.BaseTuple) else (shape,)
    kind = types.Array(dtype.dtype, len(sizes), "C")

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array, word = make_array(kind)(context, builder), ir.IntType(64)(8)
        lengths = cgutils.unpack_tuple(builder, args[1]) if len(sizes) > 1 else [args[1]]
        strides = [builder.mul(lengths[1], word), word] if len(sizes) > 1 else [word]
        # Hide how the address was summed. LLVM may take any one addend for the pointer, and an offset of 0 as null.
        opaque = builder.asm(ir.FunctionType(word.type, [word.type]), "", "=r,0", [args[0]], side_effect=False)
        populate_array(array, builder.inttoptr(opaque, array.data.type), lengths, strides, word, meminfo=None)
        return array._getvalue()

    return kind(types.int64, types.UniTuple(types.int64, 2) if len(sizes) > 1 else types.int64, dtype), emit


@intrinsic
def address_of(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ptrtoint(make_array(array)(context, builder, args[0]).data, ir.IntType(64))

    return types.int64(array), emit


@intrinsic
def invoke(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of arguments. It returns an int64."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[1])
        kind = ir.FunctionType(ir.IntType(64), [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.int64(types.int64, types.BaseTuple.from_types([types.unliteral(each) for each in arguments])), emit
