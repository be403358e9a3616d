"""The user's functions, bound to addresses in this process."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.call import Native
from hastings.compile.native import compile_call
from hastings.compile.python import ErrorLog, Function, Pointwise, Vectorized, callback
from hastings.engine.calls import call_once
from hastings.model.gradient import Gradient
from hastings.model.space import Space


@dataclass(frozen=True, eq=False)
class Model:
    """The first function is the log-density, and the rest are the move's. Any thread may use a model."""

    space: Space
    functions: tuple[Function, ...]
    natives: tuple[Native | None, ...]
    """Each function's machine code, or None if it runs in Python."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses do not travel, so a worker compiles the same functions for itself."""
        return _compile_again, (self.space, self.functions, self.compiled)

    @property
    def compiled(self) -> tuple[bool, ...]:
        """An automatic gradient counts if the log-density does, though it is compiled only when it is called."""
        natives = (
            self.natives[0] if _automatic(f) else own for f, own in zip(self.functions, self.natives, strict=True)
        )
        return tuple(native is not None for native in natives)

    @property
    def gradient(self) -> Gradient | None:
        """None if no part of the move may use one."""
        return next((function for function in self.functions if isinstance(function, Gradient)), None)

    @property
    def cycles(self) -> float:
        """About what one call of the log-density takes. In Python there is no telling, so it counts as dear."""
        return max(self.natives[0].work, 1) if self.natives[0] else math.inf

    @property
    def width(self) -> int:
        """The numbers in one state: coordinates, log-density and blobs."""
        return self.space.dim + self.functions[0].rows[2]

    @property
    def wants_whole_crowd(self) -> bool:
        functions = (f.density if isinstance(f, Gradient) else f for f in self.functions)
        return any(isinstance(f, Vectorized) or not isinstance(f, Pointwise) for f in functions)

    def table(self, errors: ErrorLog) -> tuple[np.ndarray, list[Any]]:
        """The table of ``engine/calls.py``, and the callbacks that must be held for as long as it is used."""
        callbacks = [callback(function, errors) for function in self.functions]
        rows = []
        for function, own, python in zip(self.functions, self.natives, callbacks, strict=True):
            native = function.native if isinstance(function, Gradient) else own
            address = ctypes.cast(python, ctypes.c_void_p).value
            rows.append((native.address, native.data, address) if native else (address, 0, address))
        return np.array(rows, np.int64), callbacks

    def call(self, which: int, first: np.ndarray, second: np.ndarray, streams: np.ndarray, errors: ErrorLog) -> Any:
        """One function on ``(rows, n)`` arrays. ``streams`` must be contiguous, and is advanced in place."""
        first, second = np.ascontiguousarray(first, float), np.ascontiguousarray(second, float)
        out = np.empty((self.functions[which].rows[2], first.shape[1]))
        table, _callbacks = self.table(errors)
        if not call_once(*(array.ctypes.data for array in (table[which], first, second, out, streams)), out.shape[1]):
            raise errors.error or KeyboardInterrupt
        return out


def _automatic(function: Function) -> bool:
    return isinstance(function, Gradient) and function.given is None


def _compile_again(space: Space, functions: tuple[Any, ...], compiled: tuple[bool, ...]) -> Model:
    pairs = zip(functions, compiled, strict=True)
    natives = (compile_call(f.call) if wanted and not _automatic(f) else None for f, wanted in pairs)
    return Model(space, functions, tuple(natives))
