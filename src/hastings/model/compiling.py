"""Decides which of the user's functions run compiled: those that compile, and agree with Python."""

import warnings
from collections.abc import Collection
from functools import partial

import numpy as np

from hastings.compile.call import Native, NotCompiled
from hastings.compile.library import budget
from hastings.compile.native import compile_call
from hastings.compile.python import Function, Pointwise, Vectorized
from hastings.errors import SlowWarning
from hastings.model.agreement import BothWays, Disagreement, Tolerance, in_python, size
from hastings.model.model import Model
from hastings.model.probes import DEPTH, choose_probes
from hastings.model.space import Space

CHECKED_WORK = 100_000
"""Compiled cycles that one check may repeat in Python, which is up to a thousand times slower."""
FEWEST_POINTS, MOST_POINTS = 32, 256
"""Of one check. A fault in a twentieth of the mass escapes 100 points less than once in 100."""
MOVE_POINTS = 32
"""For each of the move's functions. A wrong one shows in the audit too."""
KEPT_STATES = 1024
"""The draws that the points are placed by."""
LONGER = 2
"""A point whose loops take so many times more turns than any draw's is far and stiff, and is left out."""
ABSOLUTE = 1e-4
"""In log units: no run could tell apart two densities whose ratio is so close to 1."""


def build_model(space: Space, functions: tuple[Function, ...], in_python: Collection[int]) -> Model:
    """Compile all that will compile, except the functions numbered ``in_python``, and warn of the rest."""
    natives: list[Native | None] = [None] * len(functions)
    for which, function in enumerate(functions):
        if isinstance(function, Pointwise) and not isinstance(function, Vectorized) and which not in in_python:
            try:
                with function.float_errors.in_force():
                    natives[which] = compile_call(function.call)
            except NotCompiled as reason:
                warn_slow(function.role, reason)
    return Model(space, functions, tuple(natives))


def warn_slow(role: str, reason: NotCompiled) -> None:
    warnings.warn(" ".join(f"{role} runs in Python, which is slower: {reason}".split()), SlowWarning, stacklevel=2)


def compare(model: Model, points: np.ndarray) -> None:
    """Raise ``Disagreement`` if a compiled function differs from Python at these points, which may be far out."""
    points = points[model.space.contains(points)]
    _require(model, 0, points.T, points.T, partial(_density_tolerance, -np.inf, 1e-6))
    _compare_moves(model, points)


@np.errstate(all="ignore")
def compare_near(model: Model, draws: np.ndarray, candidates: np.ndarray, seed: int, share: float = 1) -> None:
    """``compare`` at some of the ``(draws, rows, walkers)``, of the ``(n, dim)`` candidates, and all around them."""
    dim, rng = model.space.dim, np.random.default_rng(seed)
    total = len(draws) * draws.shape[2]
    rows, walkers = np.divmod(rng.choice(total, min(total, KEPT_STATES), replace=False), draws.shape[2])
    states = draws[rows, : dim + 1, walkers]
    density, native = model.functions[0], model.natives[0]
    if native and isinstance(density, Pointwise):
        turns = BothWays(density, native).longest(states[:FEWEST_POINTS, :dim].T)
        both = BothWays(density, native, LONGER * turns)

        def scout(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values, answered = both.compiled(points.T, points.T)
            return values[0], answered

        count = _affordable(native.work * turns // budget.FREE_TURNS, share)
        points = choose_probes(scout, model.space, states, candidates, count, rng).T
        # The relative part is tight here, or a large constant would hide a difference.
        both.require_agreement(points, points, partial(_density_tolerance, states[:, dim].min(), 1e-11))
    _compare_moves(model, states[: int(share * MOVE_POINTS), :dim])


def _affordable(work: int, share: float) -> int:
    return int(share * min(max(CHECKED_WORK // max(work, 1), FEWEST_POINTS), MOST_POINTS))


def _density_tolerance(floor: float, relative: float, got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """It widens below the lowest draw, where an error weighs less."""
    depth = np.fmax(floor - np.fmax(got[0], expected[0]), 0)
    rejected = ~(got[0] > -np.inf) & ~(expected[0] > -np.inf)
    allowed = 1e-6 * size(expected) + ABSOLUTE
    allowed[0] = relative * size(expected[0]) + ABSOLUTE
    return np.where(rejected | (depth > DEPTH), np.inf, allowed * (1 + depth) ** 2)


def _compare_moves(model: Model, states: np.ndarray) -> None:
    drawing = None
    for which, function in enumerate(model.functions):
        if which and model.compiled[which] and isinstance(function, Pointwise):
            first = second = states.T
            if function.rows[1] and function.example is not None:
                first = np.tile(function.example[:, None], len(states))
            elif function.rows[1] and drawing:  # it is the log_q of the draw before it
                first = in_python(drawing, first, second)[0]
                first, second = (each[:, np.isfinite(first).all(axis=0)] for each in (first, second))
            least = 1e-9 * np.abs(states).max(initial=0) if function.call.random else ABSOLUTE
            _require(model, which, first, second, partial(_move_tolerance, least))
        if isinstance(function, Pointwise) and function.call.random:
            drawing = function


def _move_tolerance(least: float, got: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return 1e-6 * size(expected) + least


def _require(model: Model, which: int, first: np.ndarray, second: np.ndarray, tolerance: Tolerance) -> None:
    function, native = model.functions[which], model.natives[which]
    if native and isinstance(function, Pointwise):
        try:
            BothWays(function, native).require_agreement(first, second, tolerance)
        except Disagreement as found:
            found.which = which
            raise
