"""A run's draws by name, read from its record when they are asked for."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hastings.errors import InputError
from hastings.params.layout import Layout, read_layout
from hastings.params.variables import Angles, Constant, Variable
from hastings.results.angles import unwrapped
from hastings.results.facts import Facts, Parameter
from hastings.results.record import Record

BATCH = 2**16  # values read at once: enough to repay opening a saved run's files, and few enough for the cache


class UnknownName(InputError, KeyError):
    """The run has no quantity of that name."""

    __str__ = InputError.__str__


class Jumps(NamedTuple):
    """The states that one walker moved through, and the number of draws for which it held each."""

    states: np.ndarray
    holding_times: np.ndarray


class Draws:
    """The part of a ``Run`` that judges nothing. Files and figures are made from it."""

    def __init__(self, record: Record, facts: Facts) -> None:
        self.record = record
        self.facts = facts
        self._derived: dict[str, np.ndarray] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached views of the record, each of which would be pickled as a copy."""
        return {key: value for key, value in vars(self).items() if key not in ("draws", "log_density", "blobs")}

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.facts.parameters]

    @cached_property
    def layout(self) -> Layout | None:
        """How the columns make up the user's point, where parameters are named or fixed."""
        return read_layout(self.facts.extras.get("layout"))

    @property
    def best(self) -> Any:
        """The draw of highest log-density, in the form that the function receives."""
        if not self.record.shape[0]:
            raise InputError("The run has no draws yet, so none is the best: let it finish its warm-up.")
        place = np.unravel_index(self.log_density.argmax(), self.log_density.shape)[::-1]
        point = self._present(np.array([self._read(j)[place] for j in range(len(self.names))]))
        return self.layout.from_columns(point) if self.layout else point[0] if self.facts.scalar else point

    @property
    def quantities(self) -> list[Parameter]:
        """The parameters, then the derived quantities."""
        kinds = {name: values.dtype.kind for name, values in self._derived.items()}
        derived = [Parameter(name, "real" if kind == "f" else "integer") for name, kind in kinds.items()]
        return [*self.facts.parameters, *derived]

    @cached_property
    def draws(self) -> np.ndarray:
        """``(walkers, draws, dim)``, or ``(walkers, draws)`` for a scalar ``init``."""
        values = self._present(self.record.columns(0, len(self.names)).transpose(2, 0, 1))
        return values[..., 0] if self.facts.scalar else values

    def __getitem__(self, name: str) -> np.ndarray:
        """``(walkers, draws, *shape)`` of one parameter, one element of it, or a derived quantity."""
        if name in self._derived:
            return self._derived[name]
        if self.layout and name in self._variables and name not in self._places:
            variable, place = self._variables[name], self.layout.column_places[name]
            if isinstance(variable, Constant):
                return np.broadcast_to(variable.held, self.record.shape[::-2] + np.shape(variable.held))
            return variable.from_columns(self.record.columns(place.start, place.stop).transpose(2, 0, 1))
        return _typed(self.column(name).T, self.facts.parameters[self._places[name]])

    def __contains__(self, name: str) -> bool:
        return name in self._derived or name in self._places or name in self._variables

    def columns_of(self, name: str) -> list[str]:
        """The rows of the summary that a name stands for."""
        return self._variables[name].column_names if name in self._variables else [name]

    def on_line(self, name: str) -> np.ndarray:
        """``column``, with an angle unwrapped about its mean."""
        return unwrapped(self.column(name), *self._turns[name]) if name in self._turns else self.column(name)

    def column(self, name: str) -> np.ndarray:
        """``(draws, walkers)`` as it is stored: numbers, with a label as its index."""
        if name in self._derived:
            return self._derived[name].T
        if name not in self._places:
            raise UnknownName(
                f"The run has no quantity {name!r}: it has {[*(self._variables or self.names), *self._derived]}."
            )
        return self._read(self._places[name])

    @cached_property
    def log_density(self) -> np.ndarray:
        """``(walkers, draws)``: the user's own value, with no Jacobian or temperature."""
        return self._read(len(self.names)).T

    @cached_property
    def blobs(self) -> tuple[np.ndarray, ...]:
        """What the function returned after the log-density: an array of ``(walkers, draws, ...)`` for each item."""
        blobs, start = [], len(self.names) + 1
        for shape in self.facts.blob_shapes:
            values = self.record.columns(start, start := start + math.prod(shape)).transpose(2, 0, 1)
            blobs.append(values.reshape(*values.shape[:2], *shape))
        return tuple(blobs)

    def jumps(self, walker: int = 0) -> Jumps:
        """One walker's path without its repeats. Averages weighted by the holding times equal the plain ones."""
        walkers = self.record.shape[2]
        if not -walkers <= walker < walkers:
            raise InputError(f"There is no walker {walker}: the run has {walkers}, counted from 0.")
        path = np.stack([self._read(j)[:, walker].copy() for j in range(len(self.names))], axis=1)
        starts = np.flatnonzero(np.diff(path, axis=0, prepend=np.nan).any(axis=1))
        states = self._present(path[starts])
        return Jumps(states[:, 0] if self.facts.scalar else states, np.diff(starts, append=len(path)))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _variables(self) -> dict[str, Variable]:
        return {each.name: each for each in self.layout.variables} if self.layout else {}

    @cached_property
    def _turns(self) -> dict[str, tuple[float, float]]:
        """The limits of each column that is an angle."""
        angles = (each for each in self._variables.values() if isinstance(each, Angles))
        return {name: (each.low, each.high) for each in angles for name in each.column_names}

    def _in_turn(self, quantities: Iterable[Parameter]) -> Iterator[tuple[Parameter, np.ndarray]]:
        """Each ``on_line`` as contiguous floats, which the next may overwrite. Short ones are read together."""
        draws, _, walkers = self.record.shape
        batch, held = np.empty((max(1, BATCH // max(draws * walkers, 1)), draws, walkers)), range(0)
        for quantity in quantities:
            if (place := self._places.get(quantity.name)) is None or quantity.name in self._turns:
                yield quantity, np.require(self.on_line(quantity.name), float, ["C", "W"])
                continue
            if place not in held:
                held = range(place, min(place + len(batch), len(self._places)))
                batch[: len(held)] = self.record.columns(held.start, held.stop).transpose(1, 0, 2)
            yield quantity, batch[place - held.start]

    def _read(self, index: int) -> np.ndarray:
        return self.record.columns(index, index + 1)[:, 0]

    def _present(self, points: np.ndarray) -> np.ndarray:
        """Integers or labels where every coordinate is one."""
        first, *rest = self.facts.parameters
        alike = all((other.kind, other.labels) == (first.kind, first.labels) for other in rest)
        return _typed(points, first) if alike else points


def _typed(values: np.ndarray, parameter: Parameter) -> np.ndarray:
    if parameter.kind == "label":
        labels = np.fromiter(parameter.labels, object)
        if {type(label) for label in labels} in ({str}, {int}, {float}, {bool}):
            labels = np.array(parameter.labels)
        return labels[values.astype(np.intp)]
    return values.astype(np.int64) if parameter.kind == "integer" else values
