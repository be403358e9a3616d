"""The box that a reference is cut to, so that a move is not tried where it was never meant to be.

An angle that the move wraps often has no bounds, and its density is finite all along the line.
"""

from dataclasses import replace

import numpy as np

from hastings.auditing.references import MovedBlock
from hastings.auditing.subject import AuditSubject
from hastings.auditing.terrain import PILOT, Terrain

ROUNDS = 4


class _Frontier:
    """The outermost state on each side of each free coordinate, low sides first."""

    def __init__(self, block: MovedBlock, states: np.ndarray) -> None:
        self.block, rows = block, states[block.free]
        self.states = states[:, np.concatenate([rows.argmin(axis=1), rows.argmax(axis=1)])]
        self.coordinates, self.sides = np.tile(block.free, 2), np.repeat([-1.0, 1.0], len(rows))
        self.widths = np.tile(np.ptp(rows, axis=1), 2)
        self.listed = np.tile([kind.listed for kind in block.kinds], 2)
        self.units = np.tile([kind.unit for kind in block.kinds], 2)

    @property
    def values(self) -> np.ndarray:
        return self.states[self.coordinates, np.arange(len(self.sides))]

    def pushed(self, lengths: np.ndarray) -> np.ndarray:
        """The states, each moved outwards in its own coordinate alone."""
        block, states = self.block, self.states.copy()
        lengths = np.where(self.units > 0, np.floor(lengths / self.units + 1e-6) * self.units, lengths)
        states[self.coordinates, np.arange(len(lengths))] += self.sides * lengths
        states[block.tied] += block.ties @ (states - self.states)[block.free]
        return states

    def cut(self, closed: np.ndarray) -> MovedBlock:
        limits, closed = self.block.limits.copy(), closed & ~self.listed
        limits[:, self.block.free] = np.where(
            closed, self.values + self.sides * self.units / 2, self.sides * np.inf
        ).reshape(2, -1)
        return replace(self.block, limits=limits)


def within_reach(terrain: Terrain, subject: AuditSubject, block: MovedBlock) -> tuple[MovedBlock, np.ndarray]:
    """For a proposal: as far as its steps lead within the support, or up to a bound nearby, which is marked a wall."""
    space, frontier = terrain.bench.space, _Frontier(block, terrain.cloud)

    def advance(lengths: np.ndarray) -> np.ndarray:
        states, moved = frontier.pushed(lengths), (lengths > 0) & ~frontier.listed
        moved[moved] = terrain.admits(states[:, moved])
        frontier.states[:, moved] = states[:, moved]
        return moved

    room = np.abs(np.append(space.low[block.free], space.high[block.free]) - frontier.values)
    near = room < 4 * frontier.widths
    walled = advance(np.where(near, room * np.where(frontier.units > 0, 1, 1 - 1e-9), 0.0))
    most = np.where(walled, 0.0, room / 2)
    for _ in range(ROUNDS):
        y = subject.draw(np.tile(frontier.states, -(-PILOT // len(most))))[block.free]
        farthest = np.concatenate([np.fmin.reduce(y, axis=1), np.fmax.reduce(y, axis=1)])
        lengths = np.minimum(np.nan_to_num(frontier.sides * (farthest - frontier.values)), most)
        most = np.where(advance(lengths) | (lengths <= 0), most, lengths / 3)

    block, walls = frontier.cut(np.ones(len(most), bool)), np.zeros((2, space.dim), bool)
    block.limits[:, block.tied] = terrain.cloud[block.tied].min(axis=1), terrain.cloud[block.tied].max(axis=1)
    walls[:, block.free] = (walled & (frontier.units == 0)).reshape(2, -1)
    return block, walls


def where_proper(terrain: Terrain, block: MovedBlock, seen: np.ndarray) -> tuple[MovedBlock, bool]:
    """For a whole step: everywhere, except past a side where the target has no bound and does not fall off.

    Also says whether there is such a side. Counts stop at 0, since a table's negative indices are no states.
    """
    bench, frontier = terrain.bench, _Frontier(block, seen)
    here, *beyond = (bench.probe(frontier.pushed(times * frontier.widths * ~frontier.listed)) for times in (0, 2, 3))
    unbounded = np.isinf(np.append(bench.space.low[block.free], bench.space.high[block.free])) & ~frontier.listed
    endless = unbounded & (np.maximum(*beyond) > here - 2)
    counts = unbounded & (frontier.units == 1) & (frontier.sides < 0) & (frontier.values >= 0)
    block = frontier.cut(endless)
    block.limits[0, frontier.coordinates[counts & ~endless]] = 0
    return block, bool(endless.any())
