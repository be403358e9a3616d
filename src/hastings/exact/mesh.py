"""The listed states as a move sees them: which coordinates are discrete, and each real value's cell."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.markov.states import States
from hastings.model.space import Space, default_names, read_block, read_bounds
from hastings.moves.compositions import descend
from hastings.moves.metropolis import ProposalMove
from hastings.proposals import Proposal, Table
from hastings.proposals.base import Site


@dataclass(frozen=True, eq=False)
class Mesh:
    """The arrays are ``(states, dim)``. A labelled state's one coordinate is its row in the move's table."""

    space: Space
    args: tuple[Any, ...]
    nodes: np.ndarray
    """The states as listed."""
    points: np.ndarray
    """Where functions are called: the same, except that a real node on a bound moves to the middle of its cell."""
    corners: np.ndarray
    widths: np.ndarray
    """The low end and the width of each cell. A discrete coordinate has a width of 1."""
    ranges: np.ndarray
    """``(2, dim)``: the bounds or, where there is none, the furthest listed value. A subset keeps them."""

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def states(self) -> States:
        return States(self.nodes)

    def subset(self, keep: np.ndarray) -> "Mesh":
        if keep.all():
            return self
        kept = (each[keep] for each in (self.nodes, self.points, self.corners, self.widths))
        return Mesh(self.space, self.args, *kept, ranges=self.ranges)  # type: ignore[misc]

    def site(self, on: tuple[int, ...]) -> Site:
        return Site(self.space, on, self.points, self.args)

    def with_level(self, coordinate: int, rows: Any, levels: np.ndarray) -> np.ndarray:
        """Where the states ``rows`` go when one coordinate takes these levels of its axis; -1 if that is not listed."""
        axes = self.states.axes
        return self.states.find_codes([levels if j == coordinate else axis.codes[rows] for j, axis in enumerate(axes)])

    def groups(self, on: tuple[int, ...]) -> np.ndarray:
        """A number for each state, which is the same for those that differ only on the block ``on``."""
        group = np.zeros(len(self), np.int64)
        for j, axis in enumerate(self.states.axes):
            if j not in on:
                group = np.unique(group * len(axis.levels) + axis.codes, return_inverse=True)[1]
        return group


def lay_mesh(states: States, move: Any, tables: list[Table], bounds: Any, args: tuple[Any, ...]) -> Mesh:
    """Every listed state, also those outside the bounds. ``tables`` are those in the move."""
    labels = next((table.labels for table in tables if not table.numeric), ())
    nodes = _rows_of_labels(states, labels, tables) if labels or states.labelled else states.points
    if (labels or states.labelled) and bounds is not None:
        raise InputError("Labelled states have no order, so they take no bounds.")
    scalar = bool(labels) or states.labelled or np.ndim(states.values) == 1
    names = default_names(nodes.shape[1], scalar)
    zeros = np.zeros(len(names))
    space = Space(names, scalar, *read_bounds(bounds, names), zeros, zeros, zeros > 0, labels)
    points = nodes.astype(float)
    inside = np.flatnonzero(space.contains(points))
    middle = points[[inside[len(inside) // 2] if len(inside) else 0]]
    space = _with_kinds(Site(space, (), middle, args), move, nodes)
    corners, widths = points.copy(), np.ones(points.shape)
    real = np.flatnonzero(~space.discrete)
    axes = States(nodes[:, real]).axes if len(real) else []
    if len(axes) > 1 and math.prod(len(axis.levels) for axis in axes) > 20 * len(nodes):
        raise InputError(
            "Real coordinates need states on a rectangular mesh, such as itertools.product(xs, ys), but these are "
            "scattered. For a move among discrete states, say discrete=True."
        )
    for j, axis in zip(real, axes, strict=True):
        cells = _cells(axis.levels.astype(float), space.low[j], space.high[j], names[j])
        points[:, j], corners[:, j], widths[:, j] = (each[axis.codes] for each in cells)
    sides = np.array([space.low, space.high])
    ranges = np.where(np.isfinite(sides), sides, [nodes.min(axis=0), nodes.max(axis=0)])
    return Mesh(space, args, nodes, points, corners, widths, ranges)


def _rows_of_labels(states: States, labels: tuple[Any, ...], tables: list[Table]) -> np.ndarray:
    if not labels:
        if not tables or any(table.states is not None or len(table.labels) != len(states) for table in tables):
            raise InputError(
                f"The states {states.describe(range(len(states)))} are labels, which only a table can move. "
                "Use proposals.Table(Q, states=...) with the same labels."
            )
        return np.arange(len(states))[:, None]
    if any(table.labels != labels for table in tables):
        raise InputError("States that are not numbers can be moved only by Tables with the same states.")
    rows = {label: row for row, label in enumerate(labels)}
    for place in range(len(states)):
        if states[place] not in rows:
            raise States(list(labels)).unknown(states[place], "The table cannot move every listed state")
    return np.array([[rows[states[place]]] for place in range(len(states))])


def list_proposals(move: Any, space: Space) -> list[tuple[Proposal, tuple[int, ...]]]:
    """Each with its block."""
    moves = (inner for inner, _ in descend(move) if isinstance(inner, ProposalMove))
    return [(inner.proposal, read_block(inner.on, space.names)) for inner in moves]


def _with_kinds(site: Site, move: Any, nodes: np.ndarray) -> Space:
    """As in a run, the move says which coordinates are discrete. Where it does not, integer states do."""
    space = site.space
    claims: list[list[Any]] = [[] for _ in space.names]
    for proposal, on in list_proposals(move, space):
        for j, values in zip(on, proposal.values(replace(site, on=on)), strict=True):
            claims[j].append(values)
    unit, listed = np.zeros(space.dim), np.zeros(space.dim, bool)
    for j, name in enumerate(space.names):
        kinds = {values.kind for values in claims[j]}
        spacings = np.array([values.spacing for values in claims[j] if values.kind == "lattice"])
        whole = (nodes[:, j] == np.rint(nodes[:, j])).all()
        if "real" in kinds and (kinds & {"integer", "listed"}):
            raise InputError(f"One move takes real steps on {name}, but another makes it discrete.")
        if "integer" in kinds and not whole:
            raise InputError(
                f"The move makes {name} an integer, but the listed states are not all whole numbers there."
            )
        if kinds == {"listed"} and not space.labels:
            known = States(np.unique([float(state) for values in claims[j] for state in values.states]))
            if (missing := known.find_all(nodes[:, j]) < 0).any():
                raise known.unknown(nodes[missing.argmax(), j], "The table cannot move every listed state")
        if "real" in kinds or (kinds == {"any"} and nodes.dtype.kind == "f"):
            continue
        listed[j] = True
        # Only a unit of 1 makes functions receive integers. Any other just sets the slack at the bounds.
        unit[j] = 1.0 if whole and (spacings == np.rint(spacings)).all() else spacings.min(initial=0.5)
    return replace(space, unit=unit, listed=listed)


def _cells(levels: np.ndarray, low: float, high: float, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each level's point, and the low end and width of its cell. Cells meet halfway and stop at the bounds."""
    if len(levels) < 2:
        raise InputError(f"The move takes real steps on {name}, so the states must form a mesh of at least two values.")
    gaps = np.diff(levels)
    around = np.pad(gaps, 1, mode="edge")
    before, after = around[:-2], around[2:]
    # A long gap between even spacings is a hole in the mesh, and belongs to no cell.
    halves = np.where((gaps > 1.5 * before) & np.isclose(before, after, rtol=1e-3, atol=0), before, gaps) / 2
    below, above = np.append(halves[0], halves), np.append(halves, halves[-1])
    slack = 1e-6 * (below + above)
    kept = (levels >= low - slack) & (levels <= high + slack)
    # The outermost cells reach a bound that the mesh crosses.
    corners = np.where(np.append(False, ~kept[:-1]), low, levels - below).clip(min=low)
    tops = np.where(np.append(~kept[1:], False), high, levels + above).clip(max=high)
    widths = np.where(kept, tops - corners, 1.0)
    usual = np.median(gaps)
    widths[kept & (np.abs(widths - usual) <= 1e-6 * usual)] = usual
    on_bound = kept & ((levels <= low + slack) | (levels >= high - slack))
    return np.where(on_bound, corners + widths / 2, levels), corners, widths
