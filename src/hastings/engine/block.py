"""A block of walkers as a kernel sees it, and how a kernel is compiled.

A kernel is the compiled part of one proposal. Each is compiled and cached by itself and called through its address,
so a run pays only for the proposals that it uses. Arrays are ``(rows, stride)``, with the ``n`` walkers along a row.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.ccallback import CFunc

from hastings.jit import digest, inline, keep_on_disk

# What a kernel or the step loop returns.
OK, ABORTED, INFINITE, OUTSIDE, NOT_INTEGER = range(5)


class Block(NamedTuple):
    x: np.ndarray
    """The current states: ``dim`` coordinates, then the log-density and any blobs."""
    y: np.ndarray
    """The candidates, laid out as ``x``. A kernel writes the rows in ``on``."""
    ratio: np.ndarray
    """log q(x|y) - log q(y|x). It starts at 0."""
    live: np.ndarray
    """1 where the candidate is worth a call of the user's functions, else 0."""
    statistic: np.ndarray
    """The statistic that each step counts towards, as an index into ``Update.statistics``."""
    u: np.ndarray
    picked: np.ndarray
    packed: np.ndarray
    """With ``u`` and ``picked``, scratch that ``call_live`` and the accept rule overwrite."""
    work: np.ndarray
    """The kernel's own rows. They last from its proposal to its correction."""
    ids: np.ndarray
    streams: np.ndarray
    on: np.ndarray
    params: np.ndarray
    gradients: np.ndarray
    """One number, to which a kernel adds its calls of the gradient."""
    calls: int
    n: int
    dim: int
    step: int


_ROWS, _ROW, _MARKS = types.float64[:, ::1], types.float64[::1], types.int64[::1]
_BLOCK = types.NamedTuple(
    [_ROWS, _ROWS, _ROW, _MARKS, _MARKS, _ROW, _MARKS, _ROWS, _ROWS, _ROW, types.uint64[:, ::1], _MARKS, _ROW, _MARKS]
    + [types.int64] * 4,
    Block,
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
