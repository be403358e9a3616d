"""The contract between the engine and a user's function.

The engine reaches every user's function, compiled or not, as a C function over a block of walkers::

    int64 f(double *first, double *second, double *out, uint64 *streams, int64 stride, int64 n, void *data)

Number ``j`` of walker ``w`` is at ``[j * stride + w]`` in each array. For ``w`` in ``0..n-1`` it calls the function on
fresh copies of that walker's inputs, and writes the flattened result to ``out``. It returns 0, or ``1 + w`` for the
first walker whose call raised or gave the wrong number of values. That walker's stream is left as it was, so that
Python can repeat the call for the traceback.
"""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hastings.errors import HastingsError

BLOCK_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 2, ctypes.c_void_p)


class NotCompiled(HastingsError):
    """The function has to run in Python. The message is one line: what stopped it, where, and what to change."""


@dataclass(frozen=True)
class Port:
    """How ``size`` numbers of a walker are handed to the function: as a scalar or an array, floats or integers."""

    size: int
    scalar: bool = False
    integer: bool = False

    def present(self, values: np.ndarray) -> Any:
        if self.scalar:
            return int(values[0]) if self.integer else np.float64(values[0])
        return values.astype(np.int64 if self.integer else np.float64)


@dataclass(frozen=True)
class Call:
    """``function([rng,] *inputs, *args, **kwargs)``, whose result flattens to ``outputs`` numbers.

    ``rng`` is a NumPy ``Generator`` on the walker's own stream, and is passed if ``random``. The result is a number,
    an array, or a tuple or list of those, flattened in order.
    """

    function: Callable[..., Any]
    inputs: tuple[Port, ...]
    outputs: int = 1
    random: bool = False
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Native:
    """A compiled block function. Its two addresses stay valid for as long as ``owners`` lives."""

    address: int
    data: int
    owners: Any
    work: int = 0  # about how many cycles one walker's call takes, by a count that is the same on every machine
