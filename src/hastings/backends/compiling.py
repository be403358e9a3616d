"""Decides which of the user's functions run compiled: those that compile, and agree with Python."""

import warnings
from collections.abc import Collection

import numpy as np

from hastings.backends.machine import Machine, Model
from hastings.compile.call import Native, NotCompiled
from hastings.compile.native import compile_call
from hastings.compile.python import Function, Mishaps, Pointwise, Vectorized
from hastings.engine.streams import seed_streams
from hastings.errors import HastingsError, SlowWarning
from hastings.space import Space


class Disagreement(HastingsError):
    """A compiled function gave another value than Python."""

    def __init__(self, which: int, message: str) -> None:
        super().__init__(message)
        self.which = which


def build_machine(space: Space, functions: tuple[Function, ...], in_python: Collection[int]) -> Machine:
    """Compile all that will compile, except the functions numbered ``in_python``, and warn of the rest."""
    natives: list[Native | None] = [None] * len(functions)
    for which, function in enumerate(functions):
        if isinstance(function, Pointwise) and not isinstance(function, Vectorized) and which not in in_python:
            try:
                natives[which] = compile_call(function.call)
            except NotCompiled as reason:
                warn_slow(f"{function.role} runs in Python, which is slower: {reason}")
    return Machine(Model(space, functions, tuple(native is not None for native in natives)), natives)


def warn_slow(message: str) -> None:
    warnings.warn(" ".join(message.split()), SlowWarning, stacklevel=2)


def compare(machine: Machine, points: np.ndarray, near_mass: bool) -> None:
    """Raise ``Disagreement`` if a compiled function differs from Python at a point."""
    model = machine.model
    if not any(model.compiled):
        return
    python = Machine(Model(model.space, model.functions, (False,) * len(model.functions)))
    points = points[model.space.contains(points)]
    previous = np.empty((0, len(points)))
    for which, function in enumerate(model.functions):
        if not isinstance(function, Pointwise) or not (model.compiled[which] or function.call.random):
            continue
        # A function of two inputs is the log_q of the draw before it.
        first, second = (previous, points.T) if function.rows[1] else (points.T, points.T)
        expected, raised = _values(python, which, first, second)
        previous = expected
        if model.compiled[which]:
            got = np.where(raised, np.nan, _values(machine, which, first, second)[0])
            _require_close(which, function, points, got, expected, near_mass)
        if which == 0:
            points = points[np.isfinite(expected[0])]


def _values(machine: Machine, which: int, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, and where there is none because the function raised. If the chain goes there, it will raise then."""
    out = np.full((machine.model.functions[which].rows[2], first.shape[1]), np.nan)
    raised = np.zeros(out.shape[1], bool)
    for w in range(out.shape[1]):
        try:
            streams = seed_streams(np.random.SeedSequence(w), 1)
            out[:, w] = machine.call(which, first[:, [w]], second[:, [w]], streams, Mishaps())[:, 0]
        except Exception:
            raised[w] = True
    return out, raised


def _require_close(
    which: int, function: Pointwise, points: np.ndarray, got: np.ndarray, expected: np.ndarray, near_mass: bool
) -> None:
    with np.errstate(all="ignore"):
        tolerance = 1e-6 * np.abs(expected)
        if function.call.random:
            tolerance += 1e-9 * np.abs(points).max(axis=1)
        else:
            if which == 0 and near_mass:  # a large constant must not hide a difference
                drop = np.nanmax(expected[0], initial=-np.inf) - expected[0]
                tolerance[0] = 1e-11 * np.abs(expected[0]) + 1e-6 * drop
            tolerance += 1e-4
        close = (np.abs(got - expected) <= np.where(np.isfinite(expected), tolerance, 0)) | (got == expected)
        if which == 0:
            # Far below the mass, one form may overflow to -inf or NaN where the other does not. Both reject there.
            floor = np.nanmax(expected[0], initial=-np.inf) - 700
            close |= ~(got[0] > floor) & ~(expected[0] > floor)
        close |= np.isnan(got) & np.isnan(expected)
    if not close.all():
        row, w = np.argwhere(~close)[0]
        raise Disagreement(
            which,
            f"{function.role} runs in Python, which is slower: compiled, it gave {float(got[row, w])!r} at "
            f"{function.show(points[w])}, where Python gives {float(expected[row, w])!r}. Look for integer arithmetic "
            "that overflows, or for random numbers, and use floats.",
        )
