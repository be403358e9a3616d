"""A model with local updates: the user's functions, and the checks on them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.errors import DensityError
from hastings.model.observables import needs_data, shape_of
from hastings.params.variables import Variable

_TRIALS = 32


@dataclass(frozen=True)
class WithArgs:
    """A user's function, with the run's ``args`` if it needs more than its leading arguments."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    @classmethod
    def of(cls, function: Callable[..., Any], leading: int, args: tuple[Any, ...]) -> "WithArgs":
        return cls(function, args if needs_data(function, leading) else ())

    def __call__(self, *leading: Any) -> Any:
        return self.function(*leading, *self.args)


@dataclass(frozen=True)
class SiteModel:
    change: WithArgs
    difference: WithArgs
    energy: WithArgs | None
    observers: dict[str, WithArgs]
    shape: tuple[int, ...]
    """Of the sites."""
    weighted: bool = False
    """Whether ``change`` returns ``(value, log_ratio)``."""
    observed: tuple[tuple[int, ...], ...] = ()
    """The shape of each observer's value."""

    @property
    def observed_columns(self) -> list[str]:
        return [name for each in map(Variable, self.observers, self.observed) for name in each.column_names]

    def as_called(self, state: np.ndarray) -> "SiteModel":
        """With ``weighted`` and ``observed`` as one call shows them."""
        site = (0,) * len(self.shape) if len(self.shape) > 1 else 0
        weighted = _is_pair(self.change(np.random.default_rng(0), state.copy(), site), state[site])
        seen = {f"The observed quantity {name!r}": each(state.copy()) for name, each in self.observers.items()}
        return replace(self, weighted=weighted, observed=tuple(shape_of(seen[role], role, "at init") for role in seen))

    def propose(self, rng: np.random.Generator, state: np.ndarray, site: Any) -> tuple[Any, float]:
        """A value and its log q(old | new) - log q(new | old)."""
        given = self.change(rng, state, site)
        if _is_pair(given, state[site]) != self.weighted:
            raise DensityError("change returned (value, log_ratio) in some calls alone: return a log_ratio in all.")
        if not self.weighted:
            return given, 0.0
        if not (_is_real(given[1]) and given[1] < math.inf):
            raise DensityError(f"change gave the log_ratio {given[1]} at site {site}: return one number, or -inf.")
        return given[0], float(given[1])

    def rise(self, state: np.ndarray, site: Any, value: Any) -> float:
        return _number(self.difference(state, site, value), f"difference at site {site}")

    def trials(self, state: np.ndarray) -> Iterator[tuple[np.ndarray, Any, Any, float]]:
        """A short walk from ``state`` that takes every finite change: the state, a site, its value and the difference.

        The sites lie around the array's corner and then anywhere, since edges and changed neighbours hide most faults.
        """
        rng, state = np.random.default_rng(0), state.copy()
        for trial in range(_TRIALS):
            place = rng.integers(-1, 1, len(self.shape)) % self.shape if trial % 2 else rng.integers(self.shape)
            site = tuple(place.tolist()) if len(place) > 1 else int(place[0])
            before = state.copy()
            value, _ = self.propose(rng, state, site)
            difference = self.rise(state, site, value)
            if not np.array_equal(state, before):
                raise DensityError("change or difference edited the state: return the new value and leave it as it is.")
            yield state, site, value, difference
            if difference < math.inf:
                state[site] = value

    def total(self, state: np.ndarray) -> float:
        return _number(self.energy(state.copy()), "energy") if self.energy else 0.0


def check(model: SiteModel, start: np.ndarray) -> None:
    """Raise if the difference is not that of the energy."""
    total = model.total(start)
    for state, site, value, difference in model.trials(start):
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
            back = model.rise(after, site, state[site])
            if not math.isclose(back, -difference, rel_tol=1e-4, abs_tol=1e-6):
                raise DensityError(f"{where}, and for the way back {back:.10g}: they must be opposite.")


def rounding(state: np.ndarray) -> float:
    """The relative error to allow in an energy of this state."""
    return 1e-5 if state.dtype.kind in "fc" and np.finfo(state.dtype).bits < 64 else 1e-11


def _is_pair(given: Any, old: Any) -> bool:
    """A site that holds two numbers may get them as a tuple, but then the first has not the site's own shape."""
    return isinstance(given, tuple) and len(given) == 2 and np.shape(given[0]) == np.shape(old)


def _is_real(value: Any) -> bool:
    return isinstance(value, float | np.integer) or not np.ndim(value) and np.asarray(value).dtype.kind in "biuf"


def _number(value: Any, name: str) -> float:
    if not (_is_real(value) and value > -math.inf):
        raise DensityError(f"The {name} is {value}: return one number, or inf for a forbidden state.")
    return float(value)
