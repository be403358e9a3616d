"""A model with local updates: the user's functions, and the checks on them."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.errors import DensityError

_TRIALS = 32
_REPEATS = 400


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
