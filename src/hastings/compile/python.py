"""Users' functions run by Python, behind the same contract as compiled ones."""

import contextlib
import ctypes
import reprlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from hastings import interrupts
from hastings.compile.call import BLOCK_FUNCTION, Call
from hastings.compile.float_errors import FloatErrors
from hastings.errors import DensityError, HastingsError

# What counts as -inf at a point that the search or the warm-up chose. LinAlgError is a ValueError.
FORGIVEN = (ArithmeticError, ValueError)

CALLS_IN_HAND: dict[int, tuple[Callable[[np.ndarray], str], Any]] = {}
"""For each thread that is in a log-density, how to show a point, and the point. The progress bar reads it."""


@dataclass
class ErrorLog:
    """What went wrong in Python while compiled code was waiting."""

    forgiving: bool = False
    forgiven: int = 0
    example: str = ""
    error: BaseException | None = None


class Function(Protocol):
    """Fills ``out`` for a block. The arrays are ``(rows, walkers)``."""

    @property
    def role(self) -> str: ...

    @property
    def rows(self) -> tuple[int, int, int]:
        """Of ``first``, ``second`` and ``out``."""

    def __call__(
        self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog
    ) -> None: ...


class StreamGenerator:
    """A NumPy ``Generator`` that can be put on any walker's stream."""

    def __init__(self) -> None:
        bits = np.random.SFC64(0)
        self._rng = np.random.Generator(bits)
        # Four words of state and a buffered half-word. Assigning to ``bits.state`` would cost more than most draws.
        self._words = _array_at(bits.ctypes.state_address, 1, 5, 5, np.uint64)[0]

    @contextlib.contextmanager
    def on(self, stream: np.ndarray) -> Iterator[np.random.Generator]:
        self._words[:4], self._words[4] = stream, 0
        yield self._rng
        stream[:] = self._words[:4]


@dataclass(frozen=True, eq=False)
class Pointwise:
    """A function that is called once for each walker."""

    call: Call
    role: str
    show: Callable[[np.ndarray], str]
    example: np.ndarray | None = None
    """Of the first of two inputs, where that is not a part of a state. The check against Python uses it."""
    float_errors: FloatErrors = field(default_factory=FloatErrors, kw_only=True)

    @property
    def rows(self) -> tuple[int, int, int]:
        first, *second = self.call.inputs
        return first.size, sum(port.size for port in second), self.call.outputs

    def raw(self, *inputs: np.ndarray, rng: np.random.Generator | None = None) -> Any:
        """The function's own result. An exception goes on with a note of the point."""
        call = self.call
        leading = [port.present(values) for port, values in zip(call.inputs, inputs, strict=True)]
        try:
            with self.float_errors.in_force():
                return call.function(*[rng] * call.random, *leading, *call.args, **call.kwargs)
        except Exception as error:
            error.add_note(f"{self.role} raised this at {self.show(inputs[-1])}")
            raise

    def numbers(self, result: Any, point: np.ndarray) -> np.ndarray:
        values = flatten(result)
        if values is None or len(values) != self.call.outputs:
            got = reprlib.repr(result) if values is None else f"shape {np.shape(result)}"
            wanted = "one number" if self.call.outputs == 1 else f"{self.call.outputs} numbers"
            raise DensityError(f"{self.role} must return {wanted}, but returned {got} at {self.show(point)}.")
        return values

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        generator = StreamGenerator() if self.call.random else None
        for w in range(out.shape[1]):
            interrupts.check()
            inputs = (first[:, w], second[:, w])[: len(self.call.inputs)]
            with generator.on(streams[:, w]) if generator else contextlib.nullcontext() as rng:
                result = self.raw(*inputs, rng=rng)
            out[:, w] = result if isinstance(result, float) and len(out) == 1 else self.numbers(result, inputs[-1])


@dataclass(frozen=True, eq=False)
class Density(Pointwise):
    """The log-density. Its outputs are its value and then its blobs."""

    def numbers(self, result: Any, point: np.ndarray) -> np.ndarray:
        first, *blobs = result if isinstance(result, tuple) and result else (result,)
        value = flatten(first)
        if value is None or len(value) != 1:
            if first is None:
                cause = "returned None. Is a return statement missing?"
            elif value is None:
                cause = f"returned {reprlib.repr(first)}, which is not a real number."
            else:
                cause = f"returned an array of shape {np.shape(first)}, not one number. Is np.sum missing?"
            raise DensityError(f"At {self.show(point)}, the log-density {cause}")
        if self.call.outputs == 1:
            return value
        extra = flatten([np.nan if blob is None else blob for blob in blobs])
        if extra is not None and len(extra) == self.call.outputs - 1:
            return np.append(value, extra)
        if value[0] > -np.inf:
            raise DensityError(f"At {self.show(point)}, the log-density's blobs differ in size from those at init.")
        return np.full(self.call.outputs, value[0])

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        function, args, kwargs, port = self.call.function, self.call.args, self.call.kwargs, self.call.inputs[0]
        points: Any = np.array(first.T, np.int64 if port.integer else float, order="C")
        if port.scalar:
            points = points[:, 0].tolist() if port.integer else points[:, 0]
        values, plain, show, thread = out[0], len(out) == 1, self.show, threading.get_ident()
        for w, point in enumerate(points):
            interrupts.check()
            CALLS_IN_HAND[thread] = show, point
            try:
                result = function(point, *args, **kwargs)
            except Exception as error:
                self._forgive(error, first[:, w], errors)
                values[w] = -np.inf
                continue
            finally:
                CALLS_IN_HAND.pop(thread, None)
            if plain and isinstance(result, float):
                values[w] = result
            else:
                out[:, w] = self.numbers(result, first[:, w])

    def _forgive(self, error: Exception, point: np.ndarray, errors: ErrorLog) -> None:
        if not errors.forgiving or not isinstance(error, FORGIVEN) or isinstance(error, HastingsError):
            error.add_note(f"{self.role} raised this at {self.show(point)}")
            raise error
        errors.forgiven += 1
        errors.example = errors.example or f"{error!r} at {self.show(point)}"


@dataclass(frozen=True, eq=False)
class Vectorized(Density):
    """A log-density that takes ``(n, dim)``, or ``(n,)`` for a scalar state, and returns ``(n,)``."""

    padded: bool = False
    """Whether to call it on few sizes of batch, as a library that compiles for each size needs."""

    def batch(self, points: np.ndarray) -> Any:
        port = self.call.inputs[0]
        x = np.array(points[:, 0] if port.scalar else points, np.int64 if port.integer else float, order="C")
        with self.float_errors.in_force():
            return self.call.function(x, *self.call.args, **self.call.kwargs)

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        interrupts.check()
        n = out.shape[1]
        size = max(1 << (n - 1).bit_length(), 32) if self.padded else n
        try:
            result = self.batch(first.T[np.arange(size) % n] if size > n else first.T)
        except Exception as error:
            if n == 1:
                self._forgive(error, first[:, 0], errors)
                out[0] = -np.inf
                return
            forgiven = errors.forgiven
            for half in (slice(n // 2), slice(n // 2, n)):  # to find the points that raise
                self(first[:, half], second, out[:, half], streams, errors)
            if errors.forgiven == forgiven:
                raise
            return
        items = [np.asarray(item) for item in (result if isinstance(result, tuple) else (result,))]
        if items[0].dtype.kind not in "fiu" or items[0].shape not in ((size,), (size, 1)):
            got = f"shape {items[0].shape}" if items[0].ndim else reprlib.repr(result)
            raise DensityError(
                f"With vectorized=True the log-density must return {size} numbers for {size} points, not {got}."
            )
        out[:] = np.hstack([item.reshape(size, -1) for item in items[: len(out)]])[:n].T


def flatten(result: Any) -> np.ndarray | None:
    """A number, an array or a sequence of those as one row of floats. None if it holds anything else."""
    if isinstance(result, tuple | list):
        items = [flatten(item) for item in result]
        return None if any(item is None for item in items) else np.concatenate([np.empty(0), *items])  # type: ignore[list-item]
    array = np.ma.filled(result.astype(float), np.nan) if isinstance(result, np.ma.MaskedArray) else np.asarray(result)
    if array.dtype.kind in "fiub" or (array.dtype == object and all(hasattr(v, "__float__") for v in array.flat)):
        return array.astype(float).ravel()
    return None


def _array_at(address: int, rows: int, stride: int, n: int, dtype: type) -> np.ndarray:
    if not rows or not address:
        return np.empty((0, n), dtype)
    memory: Any = (ctypes.c_char * (8 * ((rows - 1) * stride + n))).from_address(address)
    return np.ndarray((rows, n), dtype, memory, strides=(8 * stride, 8))


def callback(function: Function, errors: ErrorLog) -> Any:
    """The function behind a C address. It returns -1 if it raised, and leaves the exception in ``errors``."""
    rows = function.rows
    draws = not isinstance(function, Density)
    # Any other function is ours, and reaches the user's through ``raw``.
    settings = function.float_errors.in_force if isinstance(function, Pointwise) else partial(np.errstate, all="ignore")

    def block(first: int, second: int, out: int, streams: int, stride: int, n: int, _data: int) -> int:
        try:
            x, y, result = (_array_at(*each, stride, n, float) for each in zip((first, second, out), rows, strict=True))
            with settings():
                function(x, y, result, _array_at(streams, 4 * draws, stride, n, np.uint64), errors)
        except BaseException as error:  # ctypes would print it and go on
            errors.error = error
            return -1
        return 0

    return BLOCK_FUNCTION(block)
