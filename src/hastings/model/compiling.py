"""Decides which of the user's functions run compiled: those that compile, and agree with Python."""

import warnings
from collections.abc import Collection

import numpy as np

from hastings.compile.call import Native, NotCompiled
from hastings.compile.native import compile_call
from hastings.compile.python import ErrorLog, Function, Pointwise, Vectorized
from hastings.engine.streams import seed_streams
from hastings.errors import HastingsError, SlowWarning
from hastings.model.model import Model
from hastings.model.space import Space

CHECKED_DRAWS = 4


class Disagreement(HastingsError):
    """A compiled function gave another value than Python."""

    def __init__(self, which: int, message: str) -> None:
        super().__init__(message)
        self.which = which


def build_model(space: Space, functions: tuple[Function, ...], in_python: Collection[int]) -> Model:
    """Compile all that will compile, except the functions numbered ``in_python``, and warn of the rest."""
    natives: list[Native | None] = [None] * len(functions)
    for which, function in enumerate(functions):
        if isinstance(function, Pointwise) and not isinstance(function, Vectorized) and which not in in_python:
            try:
                natives[which] = compile_call(function.call)
            except NotCompiled as reason:
                warn_slow(f"{function.role} runs in Python, which is slower: {reason}")
    return Model(space, functions, tuple(natives))


def warn_slow(message: str) -> None:
    warnings.warn(" ".join(message.split()), SlowWarning, stacklevel=2)


def compare(model: Model, points: np.ndarray, near_mass: bool) -> None:
    """Raise ``Disagreement`` if a compiled function differs from Python at a point."""
    if not any(model.compiled):
        return
    python = Model(model.space, model.functions, (None,) * len(model.functions))
    points = points[model.space.contains(points)]
    previous = np.empty((0, len(points)))
    for which, function in enumerate(model.functions):
        if not isinstance(function, Pointwise) or not (model.compiled[which] or function.call.random):
            continue
        first = second = points.T
        if function.rows[1]:  # without an example, it is the log_q of the draw before it
            first = previous if function.example is None else np.tile(function.example[:, None], len(points))
        expected, raised = _values(python, which, first, second)
        previous = expected
        if model.compiled[which]:
            got = np.where(raised, np.nan, _values(model, which, first, second)[0])
            _require_close(which, function, points, got, expected, near_mass)
        if which == 0:
            points = points[np.isfinite(expected[0])]


def compare_near(model: Model, draws: np.ndarray) -> None:
    """``compare`` at a few of the ``(draws, rows, walkers)``, and beyond them.

    Where compiled code wrongly gave -inf no walker would go, so the draws alone could not show it.
    """
    dim = model.space.dim
    states = draws[:: -(-len(draws) // 64), : dim + 1, :64].transpose(0, 2, 1).reshape(-1, dim + 1)
    x = states[np.argsort(states[:, dim])[np.linspace(0, len(states) - 1, CHECKED_DRAWS).astype(int)], :dim]
    if not model.space.listed.any():
        extremes = states[[states[:, :dim].sum(axis=1).argmin(), states[:, :dim].sum(axis=1).argmax()], :dim]
        with np.errstate(all="ignore"):
            x = np.vstack([x, 2 * extremes - x[-1]])
    compare(model, np.unique(x, axis=0), near_mass=True)


def _values(model: Model, which: int, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, and where there is none because the function raised. If the chain goes there, it will raise then."""
    out = np.full((model.functions[which].rows[2], first.shape[1]), np.nan)
    raised = np.zeros(out.shape[1], bool)
    for w in range(out.shape[1]):
        try:
            streams = seed_streams(np.random.SeedSequence(w), 1)
            out[:, w] = model.call(which, first[:, [w]], second[:, [w]], streams, ErrorLog())[:, 0]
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
