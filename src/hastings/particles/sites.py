"""A model with local updates: the user's functions, the checks on them, and the sweep that they are compiled into."""

import functools
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from hastings import interrupts
from hastings.compile.call import NotCompiled
from hastings.compile.generator import generator
from hastings.compile.native import translate
from hastings.compile.python import StreamGenerator
from hastings.engine.accept import accepts
from hastings.errors import DensityError
from hastings.jit import helper

ENERGY, ACCEPTED, SQUARES = range(3)
"""The running sums. The squares are those of the accepted differences, and set the scale of rounding errors."""
_TRIALS = 32
_REPEATS = 400

Loop = Callable[[np.ndarray, np.ndarray, float, np.ndarray, np.ndarray], bool]
"""``loop(state, stream, beta, sums, out)`` makes a sweep for each row of ``out``, or returns false on a NaN."""


@dataclass(frozen=True)
class Bound:
    """A user's function, with the run's ``args`` if it needs more than its leading arguments."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    @classmethod
    def of(cls, function: Callable[..., Any], leading: int, args: tuple[Any, ...]) -> "Bound":
        try:
            inspect.signature(getattr(function, "py_func", function)).bind(*[None] * leading)
        except TypeError:
            return cls(function, args)
        return cls(function, ())

    def __call__(self, *leading: Any) -> Any:
        return self.function(*leading, *self.args)


@dataclass(frozen=True)
class Model:
    change: Bound
    difference: Bound
    energy: Bound | None
    observers: dict[str, Bound]
    shape: tuple[int, ...]
    """Of the sites."""

    def trials(self, state: np.ndarray) -> Iterator[tuple[np.ndarray, Any, Any, float]]:
        """A short walk from ``state`` that takes every finite change: the state, a site, its value and the difference.

        The sites lie around the array's corner and then anywhere, since edges and changed neighbours hide most faults.
        """
        rng, state = np.random.default_rng(0), state.copy()
        for trial in range(_TRIALS):
            place = rng.integers(-1, 1, len(self.shape)) % self.shape if trial % 2 else rng.integers(self.shape)
            site = tuple(place.tolist()) if len(place) > 1 else int(place[0])
            before = state.copy()
            value = self.change(rng, state, site)
            difference = _number(self.difference(state, site, value), f"difference at site {site}")
            if not np.array_equal(state, before):
                raise DensityError("change or difference edited the state: return the new value and leave it as it is.")
            yield state, site, value, difference
            if difference < math.inf:
                state[site] = value

    def total(self, state: np.ndarray) -> float:
        return _number(self.energy(state.copy()), "energy") if self.energy else 0.0


def check(model: Model, start: np.ndarray) -> None:
    """Raise if the difference is not that of the energy, or the change is seen to be asymmetric."""
    total = model.total(start)
    for trial, (state, site, value, difference) in enumerate(model.trials(start)):
        after = state.copy()
        after[site] = value
        if not np.allclose(after[site], value, rtol=1e-6, atol=1e-30):
            raise DensityError(f"change gave {value}, which {state.dtype} cannot hold: give init another dtype.")
        where = f"Changing site {site} from {state[site]} to {value}, difference gives {difference:.10g}"
        if model.energy:
            new = model.total(after)
            if not math.isclose(new - total, difference, rel_tol=1e-5, abs_tol=rounding(state) * (abs(total) + 1e-300)):
                raise DensityError(f"{where}, and energy changes by {new - total:.10g}: make them agree.")
            total = new if difference < math.inf else total
        elif difference < math.inf:
            back = _number(model.difference(after, site, state[site]), f"difference at site {site}")
            if not math.isclose(back, -difference, rel_tol=1e-4, abs_tol=1e-6):
                raise DensityError(f"{where}, and for the way back {back:.10g}: they must be opposite.")
        if trial < 8:
            _check_symmetry(model, state, after, site)


def rounding(state: np.ndarray) -> float:
    """The relative error to allow in an energy of this state."""
    return 1e-5 if state.dtype.kind in "fc" and np.finfo(state.dtype).bits < 64 else 1e-11


def _check_symmetry(model: Model, state: np.ndarray, after: np.ndarray, site: Any) -> None:
    """Count how often each of two values proposes the other. Continuous values never repeat, and pass."""
    rng, counts = np.random.default_rng(1), []
    for source, target in ((state, after), (after, state)):
        values = Counter(np.array(model.change(rng, source, site), state.dtype).tobytes() for _ in range(_REPEATS))
        counts.append(values[target[site].tobytes()])
    there, back = counts
    if state.dtype.kind in "biu" and abs(there - back) > 6 * math.sqrt(there + back):
        raise DensityError(
            f"change is not symmetric: at site {site}, {state[site]} proposed {after[site]} in {there} of {_REPEATS} "
            f"calls, and the reverse came in {back}. Propose both equally often, and give a forbidden value an "
            "infinite difference."
        )


def _number(value: Any, name: str) -> float:
    if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf" or not value > -math.inf:
        raise DensityError(f"The {name} is {value}: return one number, or inf for a forbidden state.")
    return float(value)


def compiled_loop(model: Model, state: np.ndarray) -> Loop:
    """Raises ``NotCompiled`` if a function does not compile, or then gives other numbers than in Python."""
    _, site, _, _ = next(model.trials(state))
    array, place = numba.typeof(state), numba.typeof(site)
    kinds = (numba.typeof(np.random.default_rng(0)), array, place)
    change, change_data = translate(model.change.function, kinds, model.change.args, {})
    value = change.nopython_signatures[0].return_type
    difference, difference_data = translate(model.difference.function, (array, place, value), model.difference.args, {})
    observers = [translate(each.function, (array,), each.args, {}) for each in model.observers.values()]
    for current, site, proposed, expected in model.trials(state):
        _compare("difference", difference(difference_data, current, site, _cast(proposed, value)), expected)
    for (name, observer), (jitted, data) in zip(model.observers.items(), observers, strict=True):
        _compare(name, jitted(data, current), observer(current))
    loop = _compile(model.shape, change, difference, *(jitted for jitted, _ in observers))
    return functools.partial(loop, (change_data, difference_data, *(data for _, data in observers)))


@functools.lru_cache(32)  # a scan over temperatures compiles once
def _compile(shape: tuple[int, ...], change: Any, difference: Any, *observers: Any) -> Any:
    sweep = _sweep(helper, shape, change, difference, list(observers))

    @helper
    def loop(data: Any, state: np.ndarray, stream: np.ndarray, beta: float, sums: np.ndarray, out: np.ndarray) -> bool:
        for row in range(len(out)):  # noqa: SIM110
            if not sweep(data, generator(stream, 0), state, beta, sums, out[row]):
                return False
        return True

    return loop


def python_loop(model: Model) -> Loop:
    def call(bound: Bound, *leading: Any) -> Any:
        interrupts.check()
        return bound(*leading)

    sweep = _sweep(lambda function: function, model.shape, call, call, [call] * len(model.observers))
    data, streams = (model.change, model.difference, *model.observers.values()), StreamGenerator()

    def loop(state: np.ndarray, stream: np.ndarray, beta: float, sums: np.ndarray, out: np.ndarray) -> bool:
        for row in out:
            with streams.on(stream[:, 0]) as rng:
                if not sweep(data, rng, state, beta, sums, row):
                    return False
        return True

    return loop


def _cast(value: Any, kind: Any) -> Any:
    """A value from Python as the compiled change would have given it, so that nothing is compiled twice."""
    return np.dtype(str(kind)).type(value) if isinstance(kind, numba.types.Number) else value


def _compare(name: str, compiled: Any, python: Any) -> None:
    if not math.isclose(compiled, _number(python, name), rel_tol=1e-5, abs_tol=1e-9):
        raise NotCompiled(f"{name} gives {compiled} compiled and {python} in Python: does an integer overflow?")


def _sweep(jit: Callable[..., Any], shape: tuple[int, ...], change: Any, difference: Any, observers: list[Any]) -> Any:
    """One sweep, built from functions of ``(data, ...)``. The same text serves compiled and in Python.

    Sites are picked at random: in a fixed order, a change that always flips could go round a closed cycle.
    """
    count, pick, observe = math.prod(shape), _picker(jit, shape), _observer(jit, observers)

    @jit
    def sweep(data: Any, rng: Any, state: np.ndarray, beta: float, sums: np.ndarray, row: np.ndarray) -> bool:
        energy, accepted, squares = sums[ENERGY], sums[ACCEPTED], sums[SQUARES]
        for _ in range(count):
            site = pick(rng)
            value = change(data[0], rng, state, site)
            rise = float(difference(data[1], state, site, value))
            if not rise > -np.inf:
                return False
            if accepts(-beta * rise, 1 - rng.random(), False):
                state[site] = value
                energy, accepted, squares = energy + rise, accepted + 1, squares + rise * rise
        row[0], sums[ENERGY], sums[ACCEPTED], sums[SQUARES] = energy, energy, accepted, squares
        observe(data, state, row)
        return True

    return sweep


def _picker(jit: Callable[..., Any], shape: tuple[int, ...], nested: bool = False) -> Any:
    """A random index: an integer for one axis, else a tuple, which compiled code must build piece by piece."""
    last = shape[-1]
    if len(shape) == 1:
        return jit(lambda rng: (int(rng.random() * last),)) if nested else jit(lambda rng: int(rng.random() * last))
    earlier = _picker(jit, shape[:-1], nested=True)
    return jit(lambda rng: earlier(rng) + (int(rng.random() * last),))


def _observer(jit: Callable[..., Any], observers: list[Any]) -> Any:
    if not observers:
        return jit(lambda data, state, row: None)
    earlier, last = _observer(jit, observers[:-1]), observers[-1]
    column, place = len(observers), len(observers) + 1

    @jit
    def observe(data: Any, state: np.ndarray, row: np.ndarray) -> None:
        earlier(data, state, row)
        row[column] = last(data[place], state)

    return observe
