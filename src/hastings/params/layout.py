"""All the parameters of a model side by side: from a flat state to the user's point, and to a run's columns."""

import difflib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.params.components import Components
from hastings.params.priors import Prior
from hastings.params.variables import FORMS, Angles, Constant, Variable

MOST_SHOWN = 16
"""Numbers in a rough description of a point."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The user's point is a dict. States and columns are ``(count,)`` for one point, or ``(points, count)``."""

    variables: tuple[Variable, ...]
    priors: Mapping[str, Prior] = field(default_factory=dict)
    places: dict[str, slice] = field(init=False)
    """Of each variable's coordinates in the state."""
    column_places: dict[str, slice] = field(init=False)
    hidden_places: dict[str, slice] = field(init=False)
    """The hidden columns come after all those with names."""

    def __post_init__(self) -> None:
        vars(self)["places"] = self._slices(each.size for each in self.variables)
        vars(self)["column_places"] = self._slices(len(each.column_names) for each in self.variables)
        vars(self)["hidden_places"] = self._slices((each.hidden for each in self.variables), len(self.column_names))

    def _slices(self, counts: Iterable[int], first: int = 0) -> dict[str, slice]:
        ends = itertools.pairwise(itertools.accumulate(counts, initial=first))
        return {each.name: slice(*pair) for each, pair in zip(self.variables, ends, strict=True)}

    @property
    def free(self) -> list[Variable]:
        return [each for each in self.variables if each.size]

    @property
    def column_names(self) -> list[str]:
        return [name for each in self.variables for name in each.column_names]

    @property
    def hidden(self) -> int:
        return sum(each.hidden for each in self.variables)

    @property
    def sets(self) -> list[Components]:
        return [each for each in self.variables if isinstance(each, Components)]

    @property
    def is_plain(self) -> bool:
        """Whether the state is the columns."""
        return not any(each.transformed or isinstance(each, Angles) for each in self.variables)

    def forms(self) -> np.ndarray:
        """Of each coordinate's variable."""
        return np.repeat([each.form for each in self.variables], [each.size for each in self.variables])

    def owners(self, on: Iterable[int]) -> list[Variable]:
        """The variables that these coordinates belong to, each once."""
        numbers = np.repeat(np.arange(len(self.variables)), [each.size for each in self.variables])
        return [self.variables[k] for k in dict.fromkeys(numbers[list(on)].tolist())]

    def point(self, x: np.ndarray) -> Any:
        return {each.name: each.value(x[..., self.places[each.name]]) for each in self.variables}

    def from_columns(self, columns: np.ndarray) -> Any:
        return {each.name: each.from_columns(self._own(each, columns)) for each in self.variables}

    def _own(self, variable: Variable, columns: np.ndarray) -> np.ndarray:
        named = columns[..., self.column_places[variable.name]]
        if not variable.hidden:
            return named
        return np.concatenate([named, columns[..., self.hidden_places[variable.name]]], axis=-1)

    def columns(self, x: np.ndarray) -> np.ndarray:
        if self.is_plain:
            return x
        own = [(each.columns(each.value(x[..., self.places[each.name]])), len(each.column_names)) for each in self.free]
        return np.concatenate([each[..., :n] for each, n in own] + [each[..., n:] for each, n in own], axis=-1)

    def state(self, columns: np.ndarray) -> np.ndarray:
        """The inverse of ``columns``."""
        if self.is_plain:
            return columns
        point = self.from_columns(columns)
        with np.errstate(all="ignore"):
            return np.concatenate([each.coordinates(point[each.name]) for each in self.free], axis=-1)

    def log_jacobian(self, x: np.ndarray) -> Any:
        return sum([each.log_jacobian(x[..., self.places[each.name]]) for each in self.variables if each.transformed])

    def log_weight(self, x: np.ndarray, point: Any) -> Any:
        """What the sampler's log-density adds to the user's function: the priors and the Jacobian."""
        priors = [prior.log_density(x[..., self.places[name]], point[name]) for name, prior in self.priors.items()]
        return sum(priors) + self.log_jacobian(x)

    def with_cuts(self, low: np.ndarray) -> "Layout":
        """With each angle's coordinates starting from their entries in ``low``."""
        moved = (
            replace(each, cut=low[self.places[each.name]].reshape(each.shape)) if isinstance(each, Angles) else each
            for each in self.variables
        )
        return replace(self, variables=tuple(moved))

    def show(self, columns: np.ndarray, roughly: bool = False) -> str:
        shown = np.array([float(f"{value:.4g}") for value in columns]) if roughly else columns
        texts = [f"{each.name} = {_text(each, self._own(each, shown), roughly)}" for each in self.free]
        return ", ".join(texts[:MOST_SHOWN] + ["..."] if roughly and len(texts) > MOST_SHOWN else texts)

    def coordinates_of(self, name: Any) -> list[int] | None:
        """Those of a parameter, or that of an element which can move by itself. None for any other name."""
        if not isinstance(name, str):
            return None
        if place := self.places.get(name):
            return list(range(place.start, place.stop))
        owners = (each for each in self.variables if not each.transformed and name in each.column_names)
        return next(([self.places[each.name].start + each.column_names.index(name)] for each in owners), None)

    def unknown(self, name: Any) -> str:
        """The end of a sentence about a name that is not here."""
        names = list(self.places)
        near = difflib.get_close_matches(str(name), names, 1, 0.5)
        listed = ", ".join(names[:MOST_SHOWN]) + ", ..." * (len(names) > MOST_SHOWN)
        return f"but there is no such parameter. {f'Did you mean {near[0]!r}? ' if near else ''}The names are {listed}."

    def to_plain(self) -> dict[str, Any]:
        """What a run keeps, which is all but the priors."""
        saved = [{"form": v.form} | {f.name: getattr(v, f.name) for f in fields(v)} for v in self.variables]
        return {"point": "vector" if isinstance(self, Vector) else "dict", "variables": saved}


@dataclass(frozen=True, eq=False)
class Vector(Layout):
    """The flat form, with some parameters held by equal bounds. The user's point is the whole vector."""

    held: np.ndarray = field(init=False)
    order: np.ndarray = field(init=False)
    """Where each of the user's parameters is, among the state and then the held values."""

    def __post_init__(self) -> None:
        super().__post_init__()
        held = np.array([each.held for each in self.variables if isinstance(each, Constant)], float)
        # A state of integers then stays one.
        vars(self)["held"] = held.astype(np.int64) if (held == held.clip(-(2**53), 2**53).round()).all() else held
        vars(self)["order"] = np.argsort(np.argsort([not each.size for each in self.variables], kind="stable"))

    def point(self, x: np.ndarray) -> Any:
        return np.concatenate([x, np.zeros((*x.shape[:-1], 1), np.int64) + self.held], axis=-1)[..., self.order]

    def from_columns(self, columns: np.ndarray) -> Any:
        return self.point(columns)

    def without_held(self, point: Any) -> np.ndarray:
        return np.asarray(point)[..., np.argsort(self.order)[: -len(self.held)]]

    def log_jacobian(self, x: np.ndarray) -> Any:
        return 0.0


def _text(variable: Variable, columns: np.ndarray, roughly: bool) -> str:
    if isinstance(variable, Components):
        if roughly and columns[0] * len(variable.fields) > MOST_SHOWN:
            return f"{columns[0]:.0f} components"
        return str({name: values.tolist() for name, values in variable.from_columns(columns).items()})
    if roughly and len(columns) > MOST_SHOWN:
        return f"[{columns[0]}, ...]"
    return str(np.asarray(variable.from_columns(columns) if np.isfinite(columns).all() else columns).tolist())


def read_layout(saved: Mapping[str, Any] | None) -> Layout | None:
    """The inverse of ``to_plain``."""
    if saved is None:
        return None
    variables, forms = [], FORMS | {Components.form: Components}
    for each in saved["variables"]:
        if each["form"] not in forms:
            raise InputError(f"{each['name']} is of a kind that this release lacks. Install a newer release.")
        kind: Any = forms[each["form"]]
        given = dict(each, shape=tuple(each["shape"]))
        for key in ("held", "cut") if given["shape"] else ():
            given[key] = np.asarray(given.get(key))
        variables.append(kind(**{f.name: given[f.name] for f in fields(kind)}))
    return (Vector if saved["point"] == "vector" else Layout)(tuple(variables))
