"""The vector instructions of the particle loop, as portable LLVM that becomes AVX2 or NEON where there is one."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
_INT, _WORD = ir.IntType(32), ir.IntType(64)
_INTS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(ir.FloatType(), LANES)


def _spread(builder: Any, value: Any) -> Any:
    blank = ir.VectorType(value.type, LANES)(None)
    return builder.shuffle_vector(builder.insert_element(blank, value, _INT(0)), blank, _INTS(None))


def _at(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _INTS.as_pointer())


def _packing(builder: Any, mask: Any) -> Any:
    """The lanes whose bits are set in ``mask``, first."""
    orders = [sorted(range(LANES), key=lambda lane: not bits >> lane & 1) for bits in range(2**LANES)]
    row = ir.VectorType(ir.IntType(8), LANES)
    rows = ir.ArrayType(row, len(orders))([row(order) for order in orders])
    table = cgutils.global_constant(builder, builder.module.get_unique_name("packing"), rows)
    return builder.zext(builder.load(builder.gep(table, [_WORD(0), mask])), _INTS)


@intrinsic
def keep_near(_: Any, blocks: Any, block: Any, centre: Any, scale: Any, above: Any, near: Any, count: Any) -> Any:
    """Append to ``near[:, count:]`` the separations from ``centre`` that are shorter than 1 once times ``scale``.

    ``blocks[block]`` holds x, y, z and the index of eight particles; only indices greater than ``above`` count.
    Returns the new count. All eight lanes are stored, so ``near`` needs that much room beyond it.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        source = context.make_array(blocks)(context, builder, args[0]).data
        target = context.make_array(near)(context, builder, args[5])
        first = builder.mul(args[1], _WORD(4 * LANES))
        rows = [builder.load(_at(builder, source, builder.add(first, _WORD(k * LANES))), align=4) for k in range(4)]
        separations, square = [], None
        for axis in range(3):
            origin = builder.trunc(builder.extract_value(args[2], axis), _INT)
            factor = builder.fptrunc(builder.extract_value(args[3], axis), ir.FloatType())
            separations.append(builder.sub(rows[axis], _spread(builder, origin)))
            length = builder.fmul(builder.sitofp(separations[axis], _FLOATS), _spread(builder, factor))
            term = builder.fmul(length, length, flags=["contract"])
            square = builder.fadd(square, term, flags=["contract"]) if axis else term
        wanted = builder.icmp_signed(">", rows[3], _spread(builder, builder.trunc(args[4], _INT)))
        inside = builder.fcmp_ordered("<", square, _FLOATS([1.0] * LANES))
        mask = builder.zext(builder.bitcast(builder.and_(wanted, inside), ir.IntType(LANES)), _WORD)
        order = _packing(builder, mask)
        for axis, separation in enumerate(separations):
            packed = _INTS(None)
            for lane in map(_INT, range(LANES)):  # LLVM knows this pattern as one permutation
                value = builder.extract_element(separation, builder.extract_element(order, lane))
                packed = builder.insert_element(packed, value, lane)
            place = builder.add(builder.mul(builder.extract_value(target.shape, 1), _WORD(axis)), args[6])
            builder.store(packed, _at(builder, target.data, place), align=4)
        return builder.add(args[6], builder.ctpop(mask))

    point, factors = types.UniTuple(types.int64, 3), types.UniTuple(types.float64, 3)
    return types.int64(blocks, types.int64, point, factors, types.int64, near, types.int64), emit


@intrinsic
def add(_: Any, total: Any, term: Any) -> Any:
    """A step of a sum whose terms may be taken in any order, so that its loop vectorises. NaN and inf still carry."""
    signature = types.float64(types.float64, types.float64)
    return signature, lambda _c, builder, _s, args: builder.fadd(*args, flags=["reassoc"])


@intrinsic
def call_block(_: Any, address: Any, data: Any, values: Any, out: Any, n: Any) -> Any:
    """Call a block function of one number (see ``hastings.compile.call``) on ``values[:n]``, and return its status."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first, results = (builder.ptrtoint(context.make_array(out)(context, builder, a).data, _WORD) for a in args[2:4])
        function = builder.inttoptr(args[0], ir.FunctionType(_WORD, [_WORD] * 7).as_pointer())
        return builder.call(function, [first, _WORD(0), results, _WORD(0), args[4], args[4], args[1]])

    return types.int64(types.int64, types.int64, values, out, types.int64), emit
