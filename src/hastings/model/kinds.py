"""Which states there are. A coordinate's kind is read from its declaration, the moves and the start."""

import collections
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from hastings.errors import InputError
from hastings.jit import inline
from hastings.model.limits import require_parameters
from hastings.model.space import Space, read_bounds, read_init, read_names
from hastings.model.starts import hold_fixed
from hastings.params.layout import Vector
from hastings.params.variables import Integers


@dataclass(frozen=True)
class Values:
    """What a move says of the values that one coordinate takes."""

    kind: Literal["real", "any", "integer", "lattice", "listed", "rearranged"]
    spacing: float = 0.0
    states: tuple[Any, ...] = ()


Claim = tuple[str, Values]
"""The name of a move, and what it says of a coordinate."""


@inline
def snap(x: Any, origin: float, unit: float) -> Any:
    """The nearest site, computed from its index so that no rounding builds up. A unit of 0.1 gives 0.3 exactly."""
    per_one = np.rint(1.0 / unit)
    index = np.rint((x - origin) / unit)
    return origin + (index / per_one if per_one * unit == 1.0 else index * unit)


def read_start(init: Any, bounds: Any, names: Any, labels: tuple[Any, ...]) -> tuple[Space, np.ndarray, bool]:
    """The space with every coordinate still real, the starts, and whether there is one for each walker."""
    start, scalar, each = _read_labels(init, labels) if labels else read_init(init)
    require_parameters(start.shape[1])
    names = read_names(names, start.shape[1], scalar)
    if labels and bounds is not None:
        raise InputError("Labelled states have no order, so they take no bounds.")
    zeros = np.zeros(len(names))
    space = Space(names, scalar, *read_bounds(bounds, names, may_fix=True), zeros, zeros, zeros > 0, labels)
    if (bad := ~np.isfinite(start).all(axis=1)).any():
        raise InputError(f"init must be finite, but holds {space.show(start[bad.argmax()])}.")
    return *hold_fixed(space, start), each


def _read_labels(init: Any, labels: tuple[Any, ...]) -> tuple[np.ndarray, bool, bool]:
    init = init.tolist() if isinstance(init, np.ndarray) else init
    index = {label: k for k, label in enumerate(labels)}
    given = [tuple(init) if isinstance(init, list) else init]
    each = isinstance(init, list | tuple) and not any(given[0] == label for label in labels)
    try:
        return np.array([[index[label]] for label in (init if each else given)], float), True, each
    except (KeyError, TypeError):
        shown = ", ".join(map(repr, labels[:8])) + ", ..." * (len(labels) > 8)
        raise InputError(
            f"init must be one of the table's states ({shown}), or one for each walker, not {init!r}."
        ) from None


def settle(space: Space, start: np.ndarray, claims: list[list[Claim]]) -> tuple[Space, np.ndarray]:
    """The space with each coordinate's kind, and the starts put exactly on its sites."""
    start = start.copy()
    unit, origin, listed = np.zeros(space.dim), np.zeros(space.dim), np.zeros(space.dim, bool)
    owners = [each for each in space.layout.free for _ in range(each.size)] if space.layout else []
    if not space.layout or isinstance(space.layout, Vector):
        space, claims = _with_rearranged(space, start, claims)
    for j, name in enumerate(space.names):
        if not claims[j]:
            name, on = (owners[j].name, repr(owners[j].name)) if owners else (name, str(j))
            raise InputError(f"No move touches {name}, so it would stay at its start. Add a move with on={on}.")
        declared = [("its declaration", Values("integer"))] if owners and isinstance(owners[j], Integers) else []
        unit[j], origin[j], listed[j] = _settle_one(name, claims[j] + declared, start[:, j], space.labels)
    space = replace(space, unit=unit, origin=origin, listed=listed)
    if (outside := ~space.contains(start)).any():
        point = start[outside.argmax()]
        j = int(((point <= space.limits[0]) | (point >= space.limits[1])).argmax())
        raise InputError(
            f"init, {space.show(point)}, is not inside the bounds: {space.names[j]} must lie "
            f"{'' if space.discrete[j] else 'strictly '}between {space.low[j]} and {space.high[j]}."
        )
    return space, start


def _with_rearranged(space: Space, start: np.ndarray, claims: list[list[Claim]]) -> tuple[Space, list[list[Claim]]]:
    """Values that are only ever put in another order are those of the start. Otherwise the other moves decide."""
    blocks, claims = collections.defaultdict[str, list[int]](list), list(claims)
    for j, each in enumerate(claims):
        for move in (move for move, values in each if values.kind == "rearranged"):
            blocks[move].append(j)

    def only(on: list[int], *kinds: str) -> bool:
        return all(values.kind in kinds for j in on for _, values in claims[j])

    if (every := sorted({j for on in blocks.values() for j in on})) and only(every, "rearranged"):
        low, high = space.low.copy(), space.high.copy()
        low[every], high[every] = (
            low[every].clip(min=start[:, every].min()),
            high[every].clip(max=start[:, every].max()),
        )
        space = replace(space, low=low, high=high)
    for move, on in [(move, on) for move, on in blocks.items() if only(on, "rearranged", "integer")]:
        states = np.unique(start[:, on])
        settled = Values("integer") if (states % 1 == 0).all() else Values("listed", states=tuple(states))
        for j in on:
            claims[j] = [*claims[j], (move, settled)]
    return space, claims


def _settle_one(
    name: str, claims: list[Claim], start: np.ndarray, labels: tuple[Any, ...]
) -> tuple[float, float, bool]:
    """A coordinate's unit, its origin and whether a table lists it. ``start`` is rounded in place."""
    by_kind = {values.kind: move for move, values in claims}
    if labels:
        if any(values.states != labels for _, values in claims):
            raise InputError("States that are not numbers can be moved only by Tables with the same states.")
        return 1.0, 0.0, True
    if "real" in by_kind:
        if other := by_kind.get("integer") or by_kind.get("listed"):
            raise InputError(f"{by_kind['real']} moves {name} by real steps, but {other} makes it discrete.")
        return 0.0, 0.0, False
    states = np.unique([float(state) for _, values in claims for state in values.states])
    spacings = np.array([values.spacing for _, values in claims if values.kind == "lattice"])
    if len(states) and not len(spacings) and "integer" not in by_kind:
        nearest = states[np.searchsorted((states[1:] + states[:-1]) / 2, start)]
        _round(name, start, nearest, np.diff(states).min(initial=1.0), "one of the table's states")
        return float((states == np.rint(states)).all()), 0.0, True
    if not len(spacings) and "integer" not in by_kind:
        return 0.0, 0.0, False
    whole = np.concatenate([spacings, start])
    unit = 1.0 if "integer" in by_kind or (whole == np.rint(whole)).all() else spacings.min()
    if (np.abs(spacings / unit - np.rint(spacings / unit)) > 1e-9).any():
        raise InputError(
            f"The spacings {spacings.tolist()} on {name} share no lattice: each must be a multiple of {unit}."
        )
    through_zero = "integer" in by_kind or abs(snap.py_func(start[0], 0.0, unit) - start[0]) <= 1e-6 * unit
    origin = 0.0 if through_zero else start[0]
    sites = "an integer" if unit == 1 and through_zero else f"on the lattice {origin} + {unit} k"
    _round(name, start, snap.py_func(start, origin, unit), unit, sites)
    return unit, origin, False


def _round(name: str, start: np.ndarray, nearest: np.ndarray, spacing: float, what: str) -> None:
    if (off := np.abs(start - nearest) > 1e-6 * spacing).any():
        raise InputError(f"The move makes {name} discrete, but its start {start[off][0]} is not {what}.")
    start[:] = nearest + 0.0  # never -0.0
