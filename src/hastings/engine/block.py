"""A block of walkers as a kernel sees it, and how the step loop reaches a kernel.

A kernel is the compiled part of one proposal. Each is compiled and cached by itself and called through its address,
so a run pays only for the proposals that it uses. Arrays are ``(rows, stride)``, with the ``n`` walkers along a row.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array

from hastings.jit import digest, inline, keep_on_disk

# What a kernel or the step loop returns.
OK, ABORTED, INFINITE, OUTSIDE, NOT_INTEGER = range(5)

# A frame is an array of int64 that describes a block: sizes, and the addresses of its arrays.
X, IDS, STREAMS, N, STEP, ON, SIZE, PARAMS, PARAM_COUNT, CALLS, SCRATCH, STRIDE, DIM, WIDTH, WORK_ROWS = range(15)
FRAME_SIZE = 15
_SINGLE_ROWS = 5


class Block(NamedTuple):
    x: np.ndarray
    """The current states: ``dim`` coordinates, then the log-density and any blobs."""
    y: np.ndarray
    """The candidates, laid out as ``x``. A kernel writes the rows in ``on``."""
    ratio: np.ndarray
    """log q(x|y) - log q(y|x). It starts at 0."""
    live: np.ndarray
    """1 where the candidate is worth a call of the user's functions, else 0."""
    kind: np.ndarray
    """Which of its kinds of step the kernel took, for the tally."""
    u: np.ndarray
    picked: np.ndarray
    packed: np.ndarray
    work: np.ndarray
    """The kernel's own rows. They last from its proposal to its correction."""
    ids: np.ndarray
    streams: np.ndarray
    on: np.ndarray
    params: np.ndarray
    calls: int
    n: int
    dim: int
    step: int


_ROWS, _ROW, _MARKS = types.float64[:, ::1], types.float64[::1], types.int64[::1]
_BLOCK = types.NamedTuple(
    [_ROWS, _ROWS, _ROW, _MARKS, _MARKS, _ROW, _MARKS, _ROWS, _ROWS, _ROW, types.uint64[:, ::1], _MARKS, _ROW]
    + [types.int64] * 4,
    Block,
)


def scratch_rows(width: int, work_rows: int) -> int:
    """The rows behind ``frame[SCRATCH]``, for states of ``width`` numbers."""
    return _SINGLE_ROWS + 4 * width + work_rows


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


@inline
def view(address: int) -> Block:
    frame = at(address, FRAME_SIZE, np.int64)
    stride, width, scratch = frame[STRIDE], frame[WIDTH], frame[SCRATCH]
    row = 8 * stride
    wide = scratch + _SINGLE_ROWS * row
    return Block(
        at(frame[X], (width, stride), np.float64),
        at(wide, (width, stride), np.float64),
        at(scratch, stride, np.float64),
        at(scratch + row, stride, np.int64),
        at(scratch + 2 * row, stride, np.int64),
        at(scratch + 3 * row, stride, np.float64),
        at(scratch + 4 * row, stride, np.int64),
        at(wide + width * row, (3 * width, stride), np.float64),
        at(wide + 4 * width * row, (frame[WORK_ROWS], stride), np.float64),
        at(frame[IDS], stride, np.float64),
        at(frame[STREAMS], (4, stride), np.uint64),
        at(frame[ON], frame[SIZE], np.int64),
        at(frame[PARAMS], frame[PARAM_COUNT], np.float64),
        frame[CALLS],
        frame[N],
        frame[DIM],
        frame[STEP],
    )


@inline
def copy_row(source: np.ndarray, target: np.ndarray, n: int) -> None:
    for w in range(n):
        target[w] = source[w]


@inline
def fill_row(target: np.ndarray, value: float, n: int) -> None:
    for w in range(n):
        target[w] = value


class Kernel:
    """Decorates ``function(block) -> status``. It is compiled, or loaded, when its address is first needed."""

    def __init__(self, function: Callable[[Block], int]) -> None:
        self._function = function
        digest(function.__module__)

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_kernel, (self._function.__module__, self._function.__name__)

    @functools.cached_property
    def address(self) -> int:
        self._compiled = CFunc(self._function, ((_BLOCK,), types.int64), locals={}, options={"error_model": "numpy"})
        keep_on_disk(self._compiled, self._function).compile()
        return int(self._compiled.address or 0)


def _find_kernel(module: str, name: str) -> Kernel:
    return getattr(importlib.import_module(module), name)
