"""Which states a chain really visits, read from its walk and from a few of its proposals.

A move need only be right on those. So a reference must keep to their values, their constraints and their support,
which are often not declared: spins of ±1, weights that sum to 1, or a wall that only the target's -inf makes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hastings.auditing.marginals import Kind
from hastings.auditing.references import Block, distinct, keys
from hastings.auditing.subject import Bench, Subject
from hastings.proposals import Custom

PILOT = 256
"""How many proposals are drawn for a first idea of something."""
MOST_LISTED = 32
"""An integer coordinate with more values than this is taken to fill its lattice."""
MOST_FILLED = 256
MOST_TIED = 300
_NO_ATOMS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Terrain:
    bench: Bench
    cloud: np.ndarray
    """``(dim, n)`` states of the walk, one walker after another."""
    floor: float
    """A log-density so far below theirs that nothing under it matters."""
    kinds: tuple[Kind, ...]
    pilots: dict[int, tuple[np.ndarray, np.ndarray]]
    """Some states and their candidates, for each part."""
    loose: np.ndarray
    """True where a built-in proposal moves a coordinate, so that no constraint holds it."""

    def some(self, n: int) -> np.ndarray:
        return self.cloud[:, self.bench.rng.integers(self.cloud.shape[1], size=n)]

    def admits(self, x: np.ndarray) -> np.ndarray:
        return self.bench.probe(x) > self.floor

    def moved(self, subject: Subject) -> np.ndarray:
        """The coordinates that the part changes or, if it has changed none, may change."""
        x, y = self.pilots[subject.k]
        changed = (x != y).any(axis=1)
        if len(self.bench.program.parts) == 1:
            changed |= np.ptp(self.cloud, axis=1) > 0
        return np.flatnonzero(changed) if changed.any() else np.array(subject.part.on)

    def seeds(self, subject: Subject, x: np.ndarray) -> np.ndarray:
        """The states x and, if the part moves one listed coordinate, the first with each of that one's values."""
        j, *others = self.moved(subject)
        if others or not self.kinds[j].listed:
            return x
        varied = x[:, [0]].repeat(len(self.kinds[j].atoms), axis=1)
        varied[j] = self.kinds[j].atoms
        return np.hstack([x, varied[:, self.admits(varied)] if varied.shape[1] <= MOST_FILLED else x])

    @cached_property
    def _reached(self) -> np.ndarray:
        states = np.hstack([self.cloud[:, :: -(-self.cloud.shape[1] // 1024)], *(y for _, y in self.pilots.values())])
        states = distinct(states[:, self.bench.space.contains(states.T)])
        fresh = ~np.isin(keys(states), keys(np.ascontiguousarray(self.bench.program.start.T)))
        return states[:, fresh] if fresh.sum() > 2 * len(states) + 8 else states

    def block(self, subject: Subject) -> Block | None:
        """None where the states keep to a constraint that a reference cannot follow, such as a sphere."""
        moved, x = self.moved(subject), self._reached
        # Those that it moves come last, so that they are the ones to follow the rest.
        held = np.array([j for j in (*np.setdiff1d(range(len(x)), moved), *moved) if not self.loose[j]], int)
        held = held[-MOST_TIED:] if len(moved) > 1 else held[:0]
        dependent = _dependent(x[held])
        tied, rest = np.intersect1d(held[dependent], moved), held[~dependent]
        free = np.setdiff1d(moved, tied)
        real = [j for j in np.intersect1d(rest, free) if not self.kinds[j].discrete]
        curves = [(x[j] - np.median(x[j])) ** 2 for j in real] + [x[j] == a for j in real for a in self.kinds[j].atoms]
        if not len(free) or any(self.kinds[j].discrete for j in tied):
            return None
        if curves and _dependent(np.vstack([x[rest], *curves]))[len(rest) :].any():
            return None
        ties = np.zeros((len(tied), len(x)))
        if len(tied):
            (a, a_units), (b, b_units) = _standardised(x[rest]), _standardised(x[tied])
            ties[:, rest] = np.linalg.lstsq(a.T, b.T)[0].T * b_units / a_units.T
        return Block(free, tuple(self.kinds[j] for j in free), tied, ties[:, free])


def _standardised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = rows - rows.mean(axis=1, keepdims=True)
    units = np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300
    return rows / units, units


def _dependent(rows: np.ndarray) -> np.ndarray:
    """Which rows vary, but only as an affine function of earlier ones. Too few states show nothing."""
    if len(rows) < 2 or rows.shape[1] < len(rows) + 4:
        return np.zeros(len(rows), bool)
    # One far state would hide all the others' variation, so each is shrunk, with its constant term, to a like size.
    middle = np.median(rows, axis=1, keepdims=True)
    rows = np.vstack([np.ones(rows.shape[1]), rows - middle])
    sizes = np.abs(rows)
    rows /= np.maximum(np.quantile(sizes, 0.9, axis=1, keepdims=True), 1e-9 * sizes.max(axis=1, keepdims=True)) + 1e-300
    rows /= np.abs(rows).max(axis=0)
    lengths = np.linalg.norm(rows, axis=1)
    return (np.abs(np.diag(np.linalg.qr(rows.T, mode="r"))) < 1e-9 * lengths)[1:]


def survey(bench: Bench, subjects: list[Subject], windows: list[np.ndarray]) -> Terrain:
    """``windows`` are stretches of the walk, each ``(draws, dim + 1, walkers)``."""
    space, dim = bench.space, bench.space.dim
    states = np.hstack([window.transpose(1, 2, 0).reshape(dim + 1, -1) for window in windows])
    floor = float(np.quantile(states[dim], 0.05)) - 100 - 10 * dim
    loose = np.zeros(dim, bool)
    for part in bench.program.parts:
        loose[list(part.on)] |= not isinstance(part.proposal, Custom)
    real = loose & ~space.discrete
    terrain = Terrain(bench, states[:dim, states[dim] > floor], floor, (), {}, loose)
    pilots = {subject.k: (x := terrain.some(PILOT + 8 * len(subject.part.on)), subject.draw(x)) for subject in subjects}

    steps = [(window[:-1, :dim].swapaxes(0, 1), window[1:, :dim].swapaxes(0, 1)) for window in windows]
    kinds, cloud = [], terrain.cloud
    for j in range(dim):
        arrivals = np.concatenate([y[j][y[j] != x[j]] for x, y in [*steps, *pilots.values()]])
        arrivals = arrivals[(arrivals > space.limits[0, j]) & (arrivals < space.limits[1, j])]
        kinds.append(Kind(_NO_ATOMS) if real[j] else _kind(terrain, j, arrivals))
        if kinds[-1].listed and (kept := np.isin(cloud[j], kinds[-1].atoms)).any():
            cloud = cloud[:, kept]
    terrain = replace(terrain, cloud=cloud, kinds=tuple(kinds), pilots=pilots)
    return replace(terrain, kinds=_with_atoms(terrain, [subject for subject in subjects if subject.written]))


def _kind(terrain: Terrain, j: int, arrivals: np.ndarray) -> Kind:
    space = terrain.bench.space
    values, counts = np.unique(arrivals, return_counts=True)
    # A start that no step arrives at, such as spins of 0, is not one of the states.
    if len(values) < 2:
        values = np.union1d(values, terrain.cloud[j])
        if space.dim == 1 and space.integer[j]:  # a chain that is stuck shows nothing of its neighbours
            values = np.union1d(values, np.append(values + 1, values[values > 0] - 1))
    if (
        space.dim == 1
        and space.integer[j]
        and space.high[j] - space.low[j] < MOST_LISTED
        and (np.diff(values) == 1).any()
    ):
        values = np.arange(np.ceil(space.low[j]), np.floor(space.high[j]) + 1)
    whole = bool((values == np.rint(values)).all() and np.abs(values).max() < 2**53)
    if len(values) > MOST_LISTED and whole and not space.listed[j]:
        return Kind(_NO_ATOMS, False, float(np.gcd.reduce(np.diff(values).astype(np.int64))), float(values[0]))
    if space.discrete[j] or len(values) <= MOST_LISTED or counts[counts > 1].sum() > 0.8 * len(arrivals):
        return Kind(values, True)
    return Kind(_NO_ATOMS)


def _with_atoms(terrain: Terrain, subjects: list[Subject]) -> tuple[Kind, ...]:
    """An atom is a value that steps keep arriving at, even from states that are all slightly different."""
    kinds, rng = list(terrain.kinds), terrain.bench.rng
    real = np.array([not kind.discrete for kind in kinds])
    for subject in subjects:
        x, y = terrain.pilots[subject.k]
        suspects = [j for j in subject.part.on if real[j] and len(_repeated(x[j], y[j]))]
        if suspects:
            x = x * (1 + 1e-12 * rng.normal(size=x.shape) * real[:, None])
            y = subject.draw(x := x[:, terrain.bench.space.contains(x.T)])
        for j in suspects:
            kinds[j] = Kind(np.union1d(kinds[j].atoms, _repeated(x[j], y[j])))
    return tuple(kinds)


def _repeated(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    values, counts = np.unique(after[(after != before) & np.isfinite(after)], return_counts=True)
    return values[counts >= 3]


@dataclass(frozen=True, eq=False)
class Box:
    """Limits on a block, between which the target seems to have support. ``walls`` marks those that are bounds."""

    coordinates: np.ndarray
    limits: np.ndarray
    walls: np.ndarray

    def holds(self, x: np.ndarray) -> np.ndarray:
        block = x[self.coordinates]
        return ((block >= self.limits[0, :, None]) & (block <= self.limits[1, :, None])).all(axis=0)


def find_box(terrain: Terrain, block: Block, steps: np.ndarray) -> Box:
    """From the outermost state on each side, try a point far out, and bisect if the target does not reach it."""
    space, free, cloud = terrain.bench.space, block.free, terrain.cloud
    outermost = np.concatenate([cloud[free].argmin(axis=1), cloud[free].argmax(axis=1)])
    points, cells = cloud[:, outermost], (np.tile(free, 2), np.arange(2 * len(free)))
    good, sides = points[cells], np.repeat([-1.0, 1.0], len(free))
    reach = np.tile(4 * np.ptp(cloud[free], axis=1) + 4 * steps, 2)
    reach *= np.tile([not kind.listed for kind in block.kinds], 2)
    units = np.tile([kind.unit for kind in block.kinds], 2)
    bounds = np.concatenate([space.low[free], space.high[free]])
    room = np.abs(bounds - good) * np.where(units > 0, 1, 1 - 1e-9)
    lengths, walls, open_ = np.minimum(reach, room), (room < reach) & (units == 0), reach > 0
    for attempt in range(5):
        trial = good + sides * np.where(units > 0, np.floor(lengths / units) * units, lengths)
        moved = points.copy()
        moved[cells] = trial
        moved[block.tied] += block.ties @ (moved[free] - points[free])
        fine = np.zeros(len(good), bool)
        fine[open_] = terrain.admits(moved[:, open_])
        good, lengths = np.where(fine, trial, good), lengths / 3
        if attempt == 0:
            walls, open_ = walls & fine, open_ & ~fine
    listed = np.tile([kind.listed for kind in block.kinds], 2)
    limits, tied = np.where(listed, sides * np.inf, good).reshape(2, -1), cloud[block.tied]
    limits = np.hstack([limits, [tied.min(axis=1), tied.max(axis=1)]])
    return Box(np.append(free, block.tied), limits, walls.reshape(2, -1))


def list_states(terrain: Terrain, subject: Subject, seeds: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """States that the part reaches from ``seeds``, and their log-densities. In a large space, that is all the
    neighbours of a few states, so that steps between them are common."""
    bench, seeds = terrain.bench, distinct(seeds)
    few = seeds.shape[1] <= most // 2
    waiting = [seeds] if few else list(bench.rng.permutation(seeds.T)[:32, :, None])
    states, values, tried = seeds[:, :0], np.empty(0), np.empty(0, np.uint64)
    for _ in range(24):
        sources = waiting.pop() if waiting else states
        x = sources[:, np.arange(max(PILOT // 2, sources.shape[1])) % sources.shape[1]]
        new = distinct(np.hstack([sources, subject.draw(x)]))
        new = new[:, ~np.isin(keys(new), tried)][:, : most - len(tried)]
        tried, found = np.append(tried, keys(new)), bench.probe(new)
        states, values = (
            np.hstack([states, new[:, found > terrain.floor]]),
            np.append(values, found[found > terrain.floor]),
        )
        if len(tried) >= most or not len(values) or not (waiting or new.shape[1]):
            break
    return states, values
