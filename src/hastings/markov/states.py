"""The states of a chain, which are labels, numbers or vectors, and how a given state is found among them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.markov.limits import require_memory

MATCH = 1e-3
"""Real states match to this fraction of their spacing."""


@dataclass(frozen=True, eq=False)
class Axis:
    """The distinct values of one coordinate in rising order, and which of them each state has."""

    levels: np.ndarray
    codes: np.ndarray

    def find(self, values: np.ndarray, step: float = np.inf) -> np.ndarray:
        """The level of each value, or -1. ``step`` is a further spacing, to a fraction of which they must match."""
        levels = self.levels
        above = np.searchsorted(levels, values).clip(max=len(levels) - 1)
        below = (above - 1).clip(min=0)
        nearest = np.where(values - levels[below] < levels[above] - values, below, above)
        if levels.dtype.kind == "i":
            slack = 0.0
        elif len(levels) == 1:
            slack = MATCH * min(step, 1e-6 * abs(levels[0]))
        else:
            gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
            slack = MATCH * np.minimum(gaps[:-1], gaps[1:]).clip(max=step)[nearest]
        return np.where(np.abs(values - levels[nearest]) <= slack, nearest, -1)


@dataclass(frozen=True, eq=False)
class States:
    """``values`` is a list of labels, an array of numbers, or an array with a vector in each row."""

    values: np.ndarray | list[Any]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def labelled(self) -> bool:
        return isinstance(self.values, list)

    @property
    def points(self) -> np.ndarray:
        """Numeric states as ``(n, dim)``."""
        return np.reshape(self.values, (len(self), -1))

    @cached_property
    def axes(self) -> list[Axis]:
        return [_axis(column, merge=self.points.shape[1] > 1) for column in self.points.T]

    @cached_property
    def _ranks(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The distinct prefixes of 2, 3, ... codes, each numbered by the last; and each state's final number."""
        prefixes, rank = [], self.axes[0].codes
        for axis in self.axes[1:]:
            distinct, rank = np.unique(rank * len(axis.levels) + axis.codes, return_inverse=True)
            prefixes.append(distinct)
        return prefixes, rank

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {label: place for place, label in enumerate(self.values)}

    def find_codes(self, codes: list[np.ndarray]) -> np.ndarray:
        """The places of the states that have these levels on each axis, or -1."""
        prefixes, ranks = self._ranks
        rank = codes[0]
        for distinct, axis, code in zip(prefixes, self.axes[1:], codes[1:], strict=True):
            key = rank * len(axis.levels) + code
            rank = np.searchsorted(distinct, key).clip(max=len(distinct) - 1)
            rank[(distinct[rank] != key) | (code < 0)] = -1
        places = np.full(len(self) + 1, -1)
        places[ranks] = np.arange(len(self))
        return places[rank]

    def find(self, state: Any) -> int:
        """The place of one state, or -1. Where states are not themselves numbers, an integer is a place."""
        if isinstance(self.values, list):
            state = _label(state)
            if isinstance(state, Hashable) and state in self._places:
                return self._places[state]
        elif (point := _numbers(state)) is not None and point.shape == self.values.shape[1:]:
            return int(self._find_points(point.reshape(1, -1))[0])
        return int(state) if isinstance(state, Integral) and 0 <= int(state) < len(self) else -1

    def find_all(self, states: Iterable[Any]) -> np.ndarray:
        """The place of each state, or -1."""
        points = None if self.labelled else _numbers(states)
        if points is not None and points.shape[1:] == np.shape(self.values)[1:]:
            return self._find_points(points.reshape(-1, len(self.axes)))
        return np.array([self.find(state) for state in states], int)

    def _find_points(self, points: np.ndarray) -> np.ndarray:
        return self.find_codes([axis.find(column) for axis, column in zip(self.axes, points.T, strict=True)])

    def __getitem__(self, place: Any) -> Any:
        """One state in plain Python: a label, a number or a tuple."""
        return _label(self.values[place])

    def describe(self, places: Iterable[int], most: int = 6) -> str:
        listed = list(places)
        rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
        return ", ".join(repr(self[place]) for place in listed[:most]) + rest

    def mask(self, chosen: Any, name: str) -> np.ndarray:
        """A set of states, given as one state, several, a boolean mask, or a function that says which belong."""
        if callable(chosen):
            return self.evaluate(chosen, name) != 0
        if (
            isinstance(chosen, np.ndarray | list)
            and len(chosen) == len(self)
            and isinstance(chosen[0], bool | np.bool_)
        ):
            return np.array(chosen, bool)
        listed, places = [chosen], np.array([self.find(chosen)])
        if places[0] < 0 and isinstance(chosen, Iterable) and not isinstance(chosen, str):
            listed = list(chosen)
            places = self.find_all(listed)
        if (places < 0).any():
            raise self.unknown(listed[places.argmin()], name)
        mask = np.zeros(len(self), bool)
        mask[places] = True
        return mask

    def unknown(self, state: Any, name: str) -> InputError:
        return InputError(f"{name}: {_label(state)!r} is not one of the states {self.describe(range(len(self)))}.")

    def listed(self, values: Callable[[Any], Any] | Mapping[Any, Any] | Any) -> Any:
        """What a function or a mapping gives for each state. Anything else is taken to be in order already."""
        if callable(values):
            return [values(state) for state in self.values]
        if not isinstance(values, Mapping):
            return values
        listed = [0] * len(self)
        for state, value in values.items():
            if (place := self.find(state)) < 0:
                raise self.unknown(state, "A key")
            listed[place] = value
        return listed

    def evaluate(self, values: Any, name: str) -> np.ndarray:
        """One number for each state, from an array, a mapping or a function."""
        numbers = _numbers(self.listed(values))
        if numbers is None or numbers.shape != (len(self),):
            found = "something else" if numbers is None else f"an array of shape {numbers.shape}"
            raise InputError(f"{name} must give one number for each of the {len(self):,} states, not {found}.")
        return numbers.astype(float)


def as_states(given: Any) -> States:
    """Check a user's states: at least one, all finite, no two the same."""
    if isinstance(given, States):
        return given
    if not isinstance(given, Iterable):
        raise InputError(f"states must list the states, such as range(10) or ['A', 'B'], not {given!r}.")
    if isinstance(given, range):
        require_memory(200 * len(given), f"A chain of {len(given):,} states", "List fewer states.")
        given = np.arange(given.start, given.stop, given.step)
    given = given if isinstance(given, np.ndarray) else list(given)
    numbers = _numbers(given)
    if len(given) == 0 or (numbers is not None and numbers.size == 0):
        raise InputError("states is empty: list at least one state.")
    if numbers is None:
        states = States([_label(state) for state in given])
        if not all(isinstance(label, Hashable) for label in states.values):
            raise InputError("Each state must be a number, a vector or a hashable label, such as a string.")
        ranks = np.array([states._places[label] for label in states.values])
    else:
        if numbers.ndim > 2:
            raise InputError(f"states has shape {numbers.shape}. List one vector in each row: reshape(-1, dim).")
        if not np.isfinite(numbers).all():
            raise InputError("states holds NaN or infinity: every state must be finite.")
        numbers.flags.writeable = False
        states = States(numbers)
        ranks = states._ranks[1]
    repeated = np.bincount(ranks)[ranks] > 1
    if repeated.any():
        raise InputError(f"The state {states[repeated.argmax()]!r} is listed more than once.")
    return states


def _axis(column: np.ndarray, merge: bool) -> Axis:
    """With ``merge``, values that differ only by rounding are one level, as in the rows of a computed grid."""
    levels, codes = np.unique(column, return_inverse=True)
    if merge and column.dtype.kind == "f":
        fresh = np.diff(levels, prepend=-np.inf) > 1e-14 * np.abs(levels).max()
        levels, codes = levels[fresh], (np.cumsum(fresh) - 1)[codes]
    return Axis(levels, codes)


def _numbers(given: Any) -> np.ndarray | None:
    """A fresh array of int64 or float64, if ``given`` is made of numbers."""
    try:
        array = np.asarray(given)
        if array.dtype.kind == "O" and not any(item is None or isinstance(item, str) for item in array.flat):
            return array.astype(float)
    except (TypeError, ValueError):
        return None
    return array.astype(float if array.dtype.kind == "f" else np.int64) if array.dtype.kind in "biuf" else None


def _label(state: Any) -> Any:
    if isinstance(state, np.ndarray | np.generic):
        state = state.tolist()
    return tuple(map(_label, state)) if isinstance(state, list) else state
