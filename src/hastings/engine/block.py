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
from numba import carray, types
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

from hastings.jit import inline, keep_on_disk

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
    index: np.ndarray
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


def scratch_rows(width: int, work_rows: int) -> int:
    """The rows behind ``frame[SCRATCH]``, for states of ``width`` numbers."""
    return _SINGLE_ROWS + 4 * width + work_rows


@intrinsic
def _pointer(_: Any, address: Any, dtype: Any) -> Any:
    pointer = types.CPointer(dtype.dtype)

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(pointer))

    return pointer(types.int64, dtype), emit


@inline
def at(address: int, shape: Any, dtype: Any) -> np.ndarray:
    """The array at an address. It has no reference count, so views of it are free."""
    return carray(_pointer(address, dtype), shape)


@inline
def address_of(array: np.ndarray) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@intrinsic
def invoke(_: Any, address: Any, words: Any) -> Any:
    """Call the C function at an address. Its arguments are 64-bit integers or pointers, and it returns an int64."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(args[0], ir.FunctionType(word, [word] * len(words)).as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, args[1]))

    return types.int64(types.int64, types.UniTuple(types.int64, len(words))), emit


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
    """Decorates ``function(block) -> status``. It is compiled, or loaded from disk, when its address is first needed."""

    def __init__(self, function: Callable[[Block], int]) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_kernel, (self._function.__module__, self._function.__name__)

    @functools.cached_property
    def address(self) -> int:
        body = inline(self._function)

        def entry(frame: int) -> int:
            return body(view(frame))

        entry.__module__, entry.__qualname__ = self._function.__module__, self._function.__qualname__
        self._compiled = CFunc(entry, ((types.int64,), types.int64), locals={}, options={"error_model": "numpy"})
        keep_on_disk(self._compiled, self._function).compile()
        return self._compiled.address


def _find_kernel(module: str, name: str) -> Kernel:
    return getattr(importlib.import_module(module), name)
