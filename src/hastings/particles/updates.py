"""The sweep of a model with local updates. One text serves compiled and in Python."""

import functools
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numba
import numpy as np

from hastings import interrupts
from hastings.compile.generator import generator
from hastings.compile.inline import CallFailed
from hastings.compile.native import translate
from hastings.compile.python import StreamGenerator
from hastings.engine.accept import accepts
from hastings.engine.streams import seed_streams
from hastings.errors import DensityError, SlowWarning
from hastings.jit import OPTIONS, cached, inline
from hastings.model.agreement import Disagreement, differ, size
from hastings.particles.sites import SiteModel

ENERGY, ACCEPTED, SQUARES = range(3)
"""The running sums. The squares are those of the accepted differences, and set the scale of rounding errors."""
_STRETCHES, _TRIALS = 3, 100
"""Compiled code is compared with Python after each of so many stretches of so many trials."""


def _propose(rng: Any, state: np.ndarray, pending: np.ndarray, model: SiteModel) -> tuple[int, float, float]:
    """Put a new value in ``pending[0]``, and return its place in the flat state, the rise in energy and its log ratio.

    Sites are picked at random: in a fixed order, a change that always flips could go round a closed cycle.
    """
    place, number = [int(rng.random() * length) for length in model.shape], 0
    for index, length in zip(place, model.shape, strict=True):
        number = number * length + index
    site = tuple(place) if len(place) > 1 else place[0]
    value, log_ratio = model.change(rng, state, site) if model.weighted else (model.change(rng, state, site), 0.0)
    if not log_ratio < math.inf:
        raise DensityError("change gave a log_ratio of NaN or inf: return a number, or -inf.")
    pending[0] = value
    rise = float(model.difference(state, site, value))
    if not rise > -math.inf:
        raise DensityError("difference returned NaN or -inf: return a number, or inf for a forbidden state.")
    return number * pending.size, rise, float(log_ratio)


def _observe(state: np.ndarray, row: np.ndarray, model: SiteModel) -> None:
    column = 1
    for (name, observer), shape in zip(model.observers.items(), model.observed, strict=True):
        if shape:
            values = np.ravel(np.asarray(observer(state)))
            if len(values) != math.prod(shape):
                raise DensityError(f"The observed quantity {name!r} had shape {shape} at init, and must keep it.")
            row[column : column + math.prod(shape)] = values
        else:
            row[column] = observer(state)
        column += math.prod(shape)


def _sweeper(propose: Any, observe: Any, accepts: Any) -> Any:
    def sweep(data: Any, rng: Any, state: Any, pending: Any, sums: Any, beta: float, trials: int, row: Any) -> None:
        energy, accepted, squares = sums[ENERGY], sums[ACCEPTED], sums[SQUARES]
        flat, value = state.flat, pending.flat
        for _ in range(trials):
            u = 1 - rng.random()  # first, so that its logarithm is ready when the difference is
            first, rise, log_ratio = propose(data[0], rng, state, pending)
            if accepts(log_ratio - beta * rise, u, False):
                for k in range(pending.size):
                    flat[first + k] = value[k]
                energy, accepted, squares = energy + rise, accepted + 1, squares + rise * rise
        row[0], sums[ENERGY], sums[ACCEPTED], sums[SQUARES] = energy, energy, accepted, squares
        observe(data[1], state, row)

    return sweep


def _model_first(function: Any) -> Any:
    """The order of arguments that ``translate`` gives."""
    return lambda model, *leading: function(*leading, model)


@cached
def _accepts_for_python(log_ratio: float, u: float, barker: bool) -> bool:
    return accepts(log_ratio, u, barker)


_python_sweep = _sweeper(_model_first(_propose), _model_first(_observe), _accepts_for_python)


@functools.cache  # a scan over temperatures compiles once
def _compiled_sweeps(propose: Any, observe: Any) -> Any:
    sweep = inline(_sweeper(propose, observe, accepts))

    @numba.njit(_nrt=False, **OPTIONS)  # without it, each trial would count references to the arrays
    def sweeps(data: Any, live: Any, saved: Any, pending: Any, beta: float, trials: int, out: Any, row: Any) -> None:
        state, stream, sums = live
        for k in range(len(out)):
            row[0] = k
            _copy(state, saved[0])
            _copy(stream, saved[1])
            _copy(sums, saved[2])
            sweep(data, generator(stream, 0), state, pending, sums, beta, trials, out[k])

    return sweeps


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning a slice would take much longer to compile."""
    for k in range(source.size):
        target.flat[k] = source.flat[k]


@dataclass(frozen=True)
class Updates:
    model: SiteModel
    beta: float
    native: Callable[..., None] | None = None

    def __call__(self, state: np.ndarray, stream: np.ndarray, sums: np.ndarray, out: np.ndarray, trials: int) -> int:
        """Make ``trials`` for each of one or more rows of ``out``, and return how many rows."""
        row, pending = np.zeros(1, np.int64), self.pending(state)
        if self.native:
            saved = state.copy(), stream.copy(), sums.copy()
            try:
                self.native((state, stream, sums), saved, pending, self.beta, trials, out, row)
                return len(out)
            except CallFailed:  # Python repeats that sweep, for the traceback
                state[:], stream[:], sums[:] = saved
        interrupts.check()
        with StreamGenerator().on(stream[:, 0]) as rng:
            _python_sweep((self.model, self.model), rng, state, pending, sums, self.beta, trials, out[row[0]])
        if self.native:
            warnings.warn("Some sweeps met a case that only Python can compute, and ran there.", SlowWarning, 1)
        return int(row[0]) + 1

    def pending(self, state: np.ndarray) -> np.ndarray:
        """Room for the value of one site."""
        return np.empty((1, *state.shape[len(self.model.shape) :]), state.dtype)


def compile_updates(python: Updates, start: np.ndarray) -> Updates:
    """Raises ``NotCompiled`` if the model does not compile, or then takes another path than in Python."""
    rng, state, pending, row = map(numba.typeof, (np.random.default_rng(0), start, python.pending(start), np.zeros(1)))
    propose, propose_data = translate(_propose, (rng, state, pending), (python.model,))
    observe, observe_data = translate(_observe, (state, row), (python.model,))
    native = functools.partial(_compiled_sweeps(propose, observe), (propose_data, observe_data))
    compiled = replace(python, native=native)
    for beta in (python.beta, 0.0):  # at 0 every trial is accepted, so each difference shows in the energy
        _compare(replace(compiled, beta=beta), replace(python, beta=beta), start)
    return compiled


def _compare(compiled: Updates, python: Updates, start: np.ndarray) -> None:
    names = ["the change in energy", *python.model.observed_columns]
    runs = zip(_short_run(compiled, start), _short_run(python, start), strict=True)
    for stretch, (got, expected) in enumerate(runs, 1):
        for k in np.flatnonzero(differ(got, expected, 1e-5 * size(expected) + 1e-8))[:1]:
            what = names[k] if k < len(names) else f"state.flat[{k - len(names)}]"
            where = f"after {stretch * _TRIALS} trials from init at β = {python.beta:g}"
            raise Disagreement("The model", what, where, got[k], expected[k])


def _short_run(updates: Updates, start: np.ndarray) -> Iterator[np.ndarray]:
    """The energy, the observed values and the state, after each stretch of trials."""
    state, out = start.copy(), np.zeros((1, 1 + len(updates.model.observed_columns)))
    stream, sums = seed_streams(np.random.SeedSequence(0), 1), np.zeros(3)
    for _ in range(_STRETCHES):
        updates(state, stream, sums, out, _TRIALS)
        yield np.append(out, state)
