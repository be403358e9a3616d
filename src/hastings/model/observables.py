"""Functions of the state that the user wants at every draw, as in ``observe=`` and ``derive``."""

import inspect
import math
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from hastings.compile.call import BLOCK_FUNCTION, Call, Native, Port
from hastings.compile.python import ErrorLog, Pointwise, flatten
from hastings.errors import DensityError, InputError, TooLargeError
from hastings.model.agreement import BothWays, size
from hastings.model.limits import MOST_PARAMETERS
from hastings.model.named import on_columns
from hastings.model.space import Space
from hastings.params.layout import Layout
from hastings.params.variables import Variable

BLOCK = 2**16
"""Numbers that go in or come out of one call of the machine code."""
RELATIVE, OF_TYPICAL = 1e-6, 1e-9
"""Compiled code may differ from Python by so much of a value, plus so much of that element's typical size."""

Kind = Literal["real", "integer", "boolean"]


@dataclass(frozen=True, eq=False)
class Observable:
    name: str
    shape: tuple[int, ...]
    kind: Kind
    """Of its first value. Later ones may yet be fractions."""
    function: Pointwise
    random: bool = False
    """Whether it was seen to give two values at one state."""
    native: Native | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def column_names(self) -> list[str]:
        return Variable(self.name, self.shape).column_names

    def __call__(self, states: np.ndarray) -> np.ndarray:
        """From ``(n, dim)`` to ``(n, size)``."""
        values, count = np.empty((len(states), self.size)), max(BLOCK // max(self.size, states.shape[1]), 32)
        for start in range(0, len(states), count):
            values[start : start + count] = self._block(np.ascontiguousarray(states[start : start + count].T, float)).T
        return values

    def _block(self, x: np.ndarray) -> np.ndarray:
        """Python takes each point at which the machine code fails, and gives the value or the traceback."""
        n, done = x.shape[1], 0
        out = np.empty((self.size, n))
        while done < n:
            rest = slice(done, n)
            if self.native:
                first, into = x[:, rest].ctypes.data, out[:, rest].ctypes.data
                failed = BLOCK_FUNCTION(self.native.address)(first, None, into, None, n, n - done, self.native.data)
                if not failed:
                    break
                rest = slice(done + failed - 1, done + failed)
            self.function(x[:, rest], x[:, rest], out[:, rest], None, ErrorLog())
            done = rest.stop
        return out

    def tried_at(self, states: np.ndarray) -> "Observable":
        """With ``random`` set, if two calls at one of these differ."""
        return replace(self, random=self.random or not np.array_equal(self(states), self(states), equal_nan=True))

    def compiled(self) -> "Observable":
        """Raises ``NotCompiled``."""
        from hastings.compile.native import compile_call

        with self.function.float_errors.in_force():
            return replace(self, native=compile_call(self.function.call))

    def require_agreement(self, states: np.ndarray) -> None:
        """Raise ``Disagreement`` if the machine code differs from Python at one of these."""
        if self.native:
            BothWays(self.function, self.native).require_agreement(states.T, states.T, _tolerance)


def _tolerance(got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    sizes = size(expected)
    return RELATIVE * sizes + OF_TYPICAL * np.median(sizes, axis=1, keepdims=True) if sizes.size else sizes


def widened(kind: Kind, values: np.ndarray) -> Kind:
    """The narrowest kind that holds these too. ``max(0, x)`` may give an integer first, and fractions later."""
    if kind == "boolean" and ((values == 0) | (values == 1)).all():
        return kind
    return "integer" if kind != "real" and ((np.abs(values) < 2**53) & (values == np.rint(values))).all() else "real"


def as_kind(values: np.ndarray, kind: Kind) -> np.ndarray:
    return values.astype({"real": float, "integer": np.int64, "boolean": bool}[kind], copy=False)


def observable(name: str, function: Pointwise, state: np.ndarray) -> Observable:
    """One call tells its shape and kind."""
    result = function.raw(state)
    shape = shape_of(result, function.role, f"at {function.show(state)}")
    kind: Any = {"b": "boolean", "i": "integer", "u": "integer"}.get(np.asarray(result).dtype.kind, "real")
    return Observable(name, shape, kind, replace(function, call=replace(function.call, outputs=math.prod(shape))))


def shape_of(result: Any, role: str, where: str) -> tuple[int, ...]:
    try:
        shape = None if flatten(result) is None else np.shape(result)
    except ValueError:  # ragged
        shape = None
    if shape is None or 0 in shape:
        raise DensityError(
            f"{role} must be a real number or an array of them, of one shape at every draw, but the function gave "
            f"{reprlib.repr(result)} {where}."
        )
    if math.prod(shape) > MOST_PARAMETERS:
        raise TooLargeError(f"{role} has shape {shape}, and the limit is {MOST_PARAMETERS:,} numbers: return fewer.")
    return shape


def read_functions(observe: Any) -> dict[str, Callable[..., Any]]:
    if observe is not None and not isinstance(observe, Mapping):
        raise InputError(f"observe must be a dict of names and functions of the state, not {reprlib.repr(observe)}.")
    for name, function in (observe or {}).items():
        if not isinstance(name, str) or not name or not callable(function):
            raise InputError(
                f"observe has {name!r}: {reprlib.repr(function)}. Give a name and a function of the state."
            )
    return dict(observe or {})


def require_new_names(name: str, columns: list[str], taken: set[str], role: str) -> None:
    """Add a quantity's names to those that are ``taken``."""
    if twice := next((each for each in (name, *columns) if each in taken), None):
        raise InputError(f"{role} cannot be called {name!r}, since the run already has {twice!r}. Give another name.")
    taken.update((name, *columns))


def needs_data(function: Callable[..., Any], leading: int) -> bool:
    """Whether it has more required parameters than its leading ones."""
    try:
        signature = inspect.signature(getattr(function, "py_func", function))
    except ValueError:  # a builtin
        return False
    try:
        signature.bind(*[None] * leading)
    except TypeError:
        return True
    return False


def by_label(function: Callable[..., Any], labels: tuple[Any, ...]) -> Callable[..., Any]:
    return lambda index, /, *args, **kwargs: function(labels[index], *args, **kwargs)


def read_observe(
    observe: Any, space: Space, point: np.ndarray, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> tuple[Observable, ...]:
    """The user's ``observe``, as functions of the sampler's flat state, of which ``point`` is one."""
    found, layout = [], space.layout
    taken = {*layout.places, *layout.column_names} if layout else set(space.names)
    for name, function in read_functions(observe).items():
        data: dict[str, Any] = {"args": args, "kwargs": kwargs} if needs_data(function, 1) else {}
        role = f"The observed quantity {name!r}"
        if layout:  # this call alone can name a key that the dict lacks
            port = Port(len(columns := layout.columns(point)), integer=space.port.integer and not layout.hidden)
            Pointwise(Call(on_columns(function, layout), (port,), **data), role, layout.show).raw(columns)
        on_states = _on_states(function, layout) if layout else function
        call = Call(by_label(function, space.labels) if space.labels else on_states, (space.port,), **data)
        found.append(observable(name, Pointwise(call, role, space.show), point).tried_at(point[None]))
        require_new_names(name, found[-1].column_names, taken, "An observed quantity")
    return tuple(found)


def _on_states(function: Callable[..., Any], layout: Layout) -> Callable[..., Any]:
    def of_state(x: np.ndarray, /, *args: Any, **kwargs: Any) -> Any:
        return function(layout.point(x), *args, **kwargs)

    return of_state


def distinct_steps(states: np.ndarray, before: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Which of ``(draws, dim, walkers)`` states are new, and for each the number of the last that was.

    Both are ``(draws, walkers)``. The number is -1 for as long as a walker keeps its state in ``before``.
    """
    moved = np.zeros(states.shape[::2], bool)
    for column in states.transpose(1, 0, 2):
        moved[1:] |= _differs(column[1:], column[:-1])
    moved[:1] = True if before is None else _differs(states[:1], before).any(axis=1)
    return moved, np.maximum.accumulate(np.where(moved, np.cumsum(moved).reshape(moved.shape) - 1, -1), axis=0)


def _differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By their bits, so that a NaN repeats too."""
    return first.view(np.int64) != second.view(np.int64)
