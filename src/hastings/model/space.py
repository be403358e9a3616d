"""The space that walkers move in: its coordinates, their names, bounds and kinds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hastings.compile.call import Port
from hastings.errors import InputError
from hastings.params.layout import MOST_SHOWN, Layout, Vector


@dataclass(frozen=True, eq=False)
class Space:
    names: tuple[str, ...]
    scalar: bool
    low: np.ndarray
    high: np.ndarray
    unit: np.ndarray
    """A discrete coordinate takes the values ``origin + k * unit``. A real one has a unit of 0."""
    origin: np.ndarray
    listed: np.ndarray
    """True where a table lists a coordinate's values."""
    labels: tuple[Any, ...] = ()
    """What a scalar state's indices stand for, where its states are not numbers."""
    layout: Layout | None = None
    """What the coordinates stand for, where parameters are named or fixed."""
    region: np.ndarray | None = None
    """``(2, dim)``: the range of many draws from each coordinate's prior, or NaN where it has none."""

    @property
    def dim(self) -> int:
        return len(self.names)

    @cached_property
    def integer(self) -> np.ndarray:
        return (self.unit == 1) & (self.origin == 0)

    @cached_property
    def discrete(self) -> np.ndarray:
        return (self.unit > 0) | self.listed

    @cached_property
    def limits(self) -> np.ndarray:
        """``(2, dim)``: a state lies strictly between these. A discrete coordinate's bounds are inclusive."""
        slack = 1e-6 * self.unit
        widened = np.nextafter([self.low - slack, self.high + slack], [[-np.inf], [np.inf]])
        return np.where(self.discrete, widened, [self.low, self.high])

    def contains(self, points: np.ndarray) -> np.ndarray:
        return ((points > self.limits[0]) & (points < self.limits[1])).all(axis=-1)

    def block(self, on: Sequence[int]) -> "Space":
        """The space of some coordinates alone."""
        arrays = (array[list(on)] for array in (self.low, self.high, self.unit, self.origin, self.listed))
        low, high, unit, origin, listed = arrays
        names, region = tuple(self.names[j] for j in on), None if self.region is None else self.region[:, list(on)]
        layout = self.layout if list(on) == list(range(self.dim)) else None
        return Space(names, self.scalar, low, high, unit, origin, listed, self.labels, layout, region)

    def read_block(self, block: Any, what: str = "on") -> tuple[int, ...]:
        """The coordinates of the parameters that the user listed, without any that are fixed."""
        if not (layout := self.layout) or block is None:
            return read_block(block, self.names, what)
        if isinstance(layout, Vector):
            names = tuple(layout.places)
            items = [names[j] for j in read_block(block, names, what)]
        else:
            items = list(block) if isinstance(block, list | tuple | np.ndarray) else [block]
        found = []
        for item in items:
            if (coordinates := layout.coordinates_of(item)) is None:
                whole = "which moves only with the rest of its parameter. Name that."
                raise InputError(
                    f"{what}= lists {item!r}, {whole if item in layout.column_names else layout.unknown(item)}"
                )
            found += coordinates
        if not found or len(set(found)) < len(found):
            raise InputError(
                f"{what}={block!r} must list at least one parameter that is not fixed, and each only once."
            )
        return tuple(found)

    @property
    def port(self) -> Port:
        """How the user's functions receive a state: as integers only if every coordinate is one."""
        return Port(self.dim, self.scalar, bool(self.integer.all()))

    def show_roughly(self, point: np.ndarray) -> str:
        """To four figures, and no more than fits in a sentence."""
        if self.layout:
            return self.layout.show(self.layout.columns(point), roughly=True)
        shown = range(min(self.dim, MOST_SHOWN))
        return self.block(shown).show(np.array([float(f"{point[j]:.4g}") for j in shown])) + ", ..." * (
            self.dim > len(shown)
        )

    def show(self, point: np.ndarray) -> str:
        if self.layout:
            with np.errstate(all="ignore"):
                return self.layout.show(self.layout.columns(point))
        if self.labels:
            return f"{self.names[0]} = {self.labels[int(point[0])]!r}"
        values = [int(v) if whole and v == int(v) else float(v) for v, whole in zip(point, self.integer, strict=True)]
        if self.names == default_names(self.dim, self.scalar):
            return f"x = {values[0] if self.scalar else values}"
        return ", ".join(f"{name} = {value}" for name, value in zip(self.names, values, strict=True))


def default_names(dim: int, scalar: bool) -> tuple[str, ...]:
    return ("x",) if scalar else tuple(f"x[{j}]" for j in range(dim))


def read_names(names: str | Sequence[str] | None, dim: int, scalar: bool) -> tuple[str, ...]:
    if names is None:
        return default_names(dim, scalar)
    given = (names,) if isinstance(names, str) else tuple(str(name) for name in names)
    if len(given) != dim:
        raise InputError(f"names has {len(given)} entries, but init has {dim} parameters.")
    if len(set(given)) < dim:
        twice = next(name for name in given if given.count(name) > 1)
        raise InputError(f"names has {twice!r} twice. Give each parameter its own name.")
    return given


def read_init(init: Any) -> tuple[np.ndarray, bool, bool]:
    """A private ``(points, dim)`` copy; whether the state is a scalar; whether there is one point for each walker."""
    try:
        if init is None or np.iscomplexobj(init):
            raise TypeError
        points = np.array(init, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"init must be a real number, one point, or one point for each walker, not {init!r}. "
            "For labelled states, give the labels to proposals.Table(Q, states=...)."
        ) from None
    if points.ndim > 2 or points.size == 0:
        raise InputError(f"init has shape {points.shape}. Give a number, (dim,) or (walkers, dim).")
    return np.atleast_2d(points), points.ndim == 0, points.ndim == 2


def read_bounds(bounds: Any, names: tuple[str, ...], may_fix: bool = False) -> tuple[np.ndarray, np.ndarray]:
    dim = len(names)
    if bounds is None:
        return np.full(dim, -np.inf), np.full(dim, np.inf)
    usage = f"Give one (low, high) pair, or one for each of the {dim} parameters; None leaves a side open."
    try:
        pairs = list(zip(bounds.lb, bounds.ub, strict=True)) if hasattr(bounds, "lb") else list(bounds)
        if all(np.ndim(side) == 0 for side in pairs) and len(pairs) == 2:
            pairs = [tuple(pairs)]
        sides = [(None, None) if pair is None else pair for pair in pairs]
        table = [(-math.inf if a is None else float(a), math.inf if b is None else float(b)) for a, b in sides]
    except (TypeError, ValueError):
        raise InputError(f"bounds = {bounds!r} cannot be read. {usage}") from None
    if len(table) not in (1, dim):
        raise InputError(f"bounds has {len(table)} pairs. {usage}")
    low, high = np.broadcast_to(table, (dim, 2)).T.copy()
    for name, a, b in zip(names, low, high, strict=True):
        if not (a < b or (may_fix and a == b and math.isfinite(a))):
            raise InputError(f"The bounds of {name} are ({a}, {b}), but low must be below high.")
    return low, high


def read_block(block: Any, names: tuple[str, ...], what: str = "on") -> tuple[int, ...]:
    """Coordinates given as an index, a name, a slice, a list or a mask. None means all."""
    dim = len(names)
    if block is None:
        return tuple(range(dim))
    items = range(dim)[block] if isinstance(block, slice) else [block] if np.ndim(block) == 0 else list(block)
    if len(items) == dim and all(isinstance(item, bool | np.bool_) for item in items):
        items = np.flatnonzero(items).tolist()
    found = []
    for item in items:
        if isinstance(item, str) and item in names:
            found.append(names.index(item))
        elif isinstance(item, int | np.integer) and not isinstance(item, bool) and -dim <= item < dim:
            found.append(int(item) % dim)
        else:
            raise InputError(
                f"{what}={block!r} is out of range: {item!r} is none of the {dim} coordinates 0..{dim - 1}."
            )
    if not found or len(set(found)) < len(found):
        raise InputError(f"{what}={block!r} must list at least one coordinate, and each only once.")
    return tuple(found)
