"""A run's draws by name, read from its record when they are asked for."""

import difflib
import math
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hastings.errors import InputError
from hastings.model.observables import as_kind
from hastings.params.layout import Layout, read_layout
from hastings.params.variables import Angles, Constant, Variable
from hastings.results.angles import turn_about_mean, unwrapped
from hastings.results.facts import Facts, Observed, Parameter
from hastings.results.record import Record
from hastings.results.repeats import Repeated

BATCH = 2**16  # values read at once: enough to repay opening a saved run's files, and few enough for the cache
MOST_LISTED = 20
"""Elements of a derived array that join the summary unasked. A longer one is a curve, and would drown the rest."""
WRITTEN_OUT = 2**23
"""Bytes up to which a derived array is handed over as a plain one."""


class UnknownName(InputError, KeyError):
    """The run has no quantity of that name."""

    __str__ = InputError.__str__


def suggestion(name: Any, names: Iterable[str]) -> str:
    """A sentence with the nearest, or nothing. One with the same letters comes first, as a transposed element has."""
    names, letters = list(names), sorted(str(name).replace(" ", ""))
    alike = [each for each in names if sorted(each) == letters]
    return "".join(f" Did you mean {each!r}?" for each in difflib.get_close_matches(str(name), alike or names, 1))


class Jumps(NamedTuple):
    """The states that one walker moved through, and the number of draws for which it held each."""

    states: np.ndarray
    holding_times: np.ndarray


class Draws:
    """The part of a ``Run`` that judges nothing. Files and figures are made from it."""

    path: Path | None = None
    """The folder that it is saved in."""

    def __init__(self, record: Record, facts: Facts) -> None:
        self.record = record
        self.facts = facts
        self._derived: dict[str, np.ndarray | Repeated] = {}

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
        point = np.append(point, [self._read(j)[place] for j in self._hidden]) if self._hidden else point
        return self.layout.from_columns(point) if self.layout else point[0] if self.facts.scalar else point

    @property
    def quantities(self) -> list[Parameter]:
        """The rows of the summary: the parameters, the observed quantities, and the derived ones but for curves."""
        short = (name for name, values in self._derived.items() if math.prod(values.shape[2:]) <= MOST_LISTED)
        return [*self._recorded.values(), *(self.quantity(each) for name in short for each in self.columns_of(name))]

    @property
    def functions_of_state(self) -> list[str]:
        """The names of the observed and the derived quantities."""
        return [*self._observed, *self._derived]

    def quantity(self, name: str) -> Parameter:
        """What kind of number one column holds."""
        if name in self._recorded:
            return self._recorded[name]
        if not (found := self._derived_element(name)):
            raise self._unknown(name)
        return Parameter(name, "real" if found[0].dtype.kind == "f" else "integer")

    def points(self) -> np.ndarray:
        """``(draws, columns, walkers)`` of all that the layout needs in order to make the user's point."""
        named, hidden = self.record.columns(0, len(self.facts.parameters)), self._hidden
        return np.hstack([named, self.record.columns(hidden.start, hidden.stop)]) if hidden else named

    @cached_property
    def draws(self) -> np.ndarray:
        """``(walkers, draws, dim)``, or ``(walkers, draws)`` for a scalar ``init``."""
        values = self._present(self.record.columns(0, len(self.names)).transpose(2, 0, 1))
        return values[..., 0] if self.facts.scalar else values

    def __getitem__(self, name: str) -> Any:
        """``(walkers, draws, *shape)`` of a parameter, an observed or a derived quantity, or one element of any."""
        if (values := self._derived.get(name)) is not None:
            return np.asarray(values) if values.size * values.dtype.itemsize <= WRITTEN_OUT else values
        if seen := self._observed.get(name):
            values = self.record.columns(seen.column, seen.column + seen.size).transpose(2, 0, 1)
            return as_kind(values, seen.kind).reshape(*values.shape[:2], *seen.shape)
        if self.layout and name in self._variables and name not in self._places:
            variable, place = self._variables[name], self.layout.column_places[name]
            if isinstance(variable, Constant):
                return np.broadcast_to(variable.held, self.record.shape[::-2] + np.shape(variable.held))
            columns = self.record.columns(place.start, place.stop)
            if variable.hidden:
                hidden = self._hidden[self.layout.hidden_places[name].start - len(self.names) :]
                columns = np.hstack([columns, self.record.columns(hidden.start, hidden.start + variable.hidden)])
            return variable.from_columns(columns.transpose(2, 0, 1))
        return _typed(self.column(name).T, self.quantity(name))

    def __contains__(self, name: str) -> bool:
        wholes = (self._derived, self._observed, self._variables)
        return any(name in each for each in (self._places, *wholes)) or self._derived_element(name) is not None

    def columns_of(self, name: str) -> list[str]:
        """The rows of the summary that a name stands for."""
        if name in self._derived:
            return Variable(name, self._derived[name].shape[2:]).column_names
        if name in self._observed:
            return Variable(name, self._observed[name].shape).column_names
        return self._variables[name].column_names if name in self._variables else [name]

    def columns_named(self, names: str | Iterable[str]) -> list[str]:
        """A name that has no column stands for itself, so that whoever reads it is told why."""
        listed = [names] if isinstance(names, str) else names
        return [column for name in listed for column in self.columns_of(name) or [name]]

    def on_line(self, name: str) -> np.ndarray:
        """``column``, with an angle unwrapped about its mean."""
        return unwrapped(self.column(name), *self._turns[name]) if name in self._turns else self.column(name)

    def turn_of(self, name: str) -> tuple[float, float] | tuple[()]:
        """The limits of an angle ``on_line``."""
        return turn_about_mean(self.column(name), *self._turns[name]) if name in self._turns else ()

    def column(self, name: str) -> np.ndarray:
        """``(draws, walkers)`` as it is stored: numbers, with a label as its index."""
        if name in self._places:
            return self._read(self._places[name])
        if not (found := self._derived_element(name)):
            raise self._unknown(name)
        values, k = found
        return (values.element(k) if isinstance(values, Repeated) else values).T

    def _derived_element(self, name: str) -> tuple[np.ndarray | Repeated, int] | None:
        """The derived quantity that has a column of this name, and the column's place in its flattened value."""
        if name in self._derived:
            return (self._derived[name], 0) if self._derived[name].ndim == 2 else None
        parsed = re.fullmatch(r"(.*)\[(\d+(?:,\d+)*)\]", str(name), re.DOTALL)
        if not parsed or (values := self._derived.get(parsed[1])) is None:
            return None
        try:
            return values, int(np.ravel_multi_index(tuple(map(int, parsed[2].split(","))), values.shape[2:]))
        except (ValueError, TypeError):
            return None

    def _unknown(self, name: str) -> UnknownName:
        if name in self:
            parts = self.columns_of(name)
            return UnknownName(
                f"{name!r} is {f'an array: name an element, such as {parts[0]!r}' if parts else 'fixed'}."
            )
        names = list(dict.fromkeys([*(self._variables or self.names), *self.functions_of_state]))
        whole = str(name).partition("[")[0]
        near = suggestion(name, self.columns_of(whole) if whole in self else names)
        listed = f"{names[:MOST_LISTED]}" + f" and {len(names) - MOST_LISTED:,} more" * (len(names) > MOST_LISTED)
        return UnknownName(f"The run has no quantity {name!r}: it has {listed}.{near}")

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
        """Of each named column in the record."""
        places = {name: j for j, name in enumerate(self.names)}
        for seen in self.facts.observed:
            places |= {name: j for j, name in enumerate(self.columns_of(seen.name), seen.column)}
        return places

    @cached_property
    def _hidden(self) -> range:
        """Where the record has the layout's hidden columns: after the log-density and the blobs."""
        first = len(self.names) + 1 + sum(map(math.prod, self.facts.blob_shapes))
        return range(first, first + (self.layout.hidden if self.layout else 0))

    @cached_property
    def _recorded(self) -> dict[str, Parameter]:
        found = {each.name: each for each in self.facts.parameters}
        for seen in self.facts.observed:
            kind: Any = "real" if seen.kind == "real" else "integer"
            found |= {name: Parameter(name, kind) for name in self.columns_of(seen.name)}
        return found

    @cached_property
    def _observed(self) -> dict[str, Observed]:
        return {each.name: each for each in self.facts.observed}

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
                held = range(place, min(place + len(batch), self.record.shape[1]))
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
