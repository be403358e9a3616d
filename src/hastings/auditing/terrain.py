"""Which states a chain really visits, read from its walk and from a few of its proposals.

A move need only be right on those. So a reference must keep to their values, their constraints and their support,
which are often not declared: spins of ±1, weights that sum to 1, or a wall that only the target's -inf makes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.auditing.kinds import find_kinds, stretches
from hastings.auditing.marginals import Kind
from hastings.auditing.references import Block, distinct, keys, thinned
from hastings.auditing.subject import Bench, Pilot, Subject
from hastings.proposals import Custom

PILOT = 256
"""How many proposals are drawn for a first idea of something."""
MOST_FILLED = 256
MOST_TIED = 300
MOST_NUMBERS = 2**19
"""In the cloud."""


@dataclass(frozen=True, eq=False)
class Terrain:
    bench: Bench
    cloud: np.ndarray
    """``(dim, n)`` states of the walk, one walker after another."""
    floor: float
    """A log-density so far below theirs that nothing under it matters."""
    kinds: tuple[Kind, ...]
    pilots: dict[int, Pilot]
    loose: np.ndarray
    """True where a built-in proposal moves a coordinate, so that no constraint holds it."""

    def some(self, n: int) -> np.ndarray:
        return self.cloud[:, self.bench.rng.integers(self.cloud.shape[1], size=n)]

    def admits(self, x: np.ndarray) -> np.ndarray:
        return self.bench.probe(x) > self.floor

    def moved(self, subject: Subject) -> np.ndarray:
        """The coordinates that the part changes or, if it has changed none, may change."""
        pilot, alone = self.pilots[subject.k], len(self.bench.program.parts) == 1
        changed = [j for j, row in pilot.drawn.items() if (row != pilot.x[j]).any() or (alone and self.varies[j])]
        return np.sort(changed or subject.part.on)

    @cached_property
    def varies(self) -> np.ndarray:
        return np.ptp(self.cloud, axis=1) > 0

    def listable(self, subject: Subject) -> bool:
        """Whether the states that the part leads to can be told apart exactly. Sums of 0.1 cannot."""
        return all(
            kind.listed or (kind.unit and kind.unit % 1 == kind.origin % 1 == 0)
            for kind in (self.kinds[j] for j in self.moved(subject))
        )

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
        candidates = [pilot.candidates(max(1024 // len(self.pilots), 2)) for pilot in self.pilots.values()]
        states = np.hstack([thinned(self.cloud, 1024), *candidates])
        states = distinct(states[:, self.bench.space.contains(states.T)])
        fresh = ~np.isin(keys(states), keys(self.bench.program.start.T))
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
            slopes = subject.slopes(self.some(32), tied.tolist(), 1e-6 * x[tied].std(axis=1).min())
            if stretches(slopes[tied] - ties @ slopes):  # it keeps to a ray, say, but means volumes in the whole space
                free, tied, ties = moved, tied[:0], ties[:0]
        everywhere = np.outer([-1, 1], np.full(len(x), np.inf))
        return Block(free, tuple(self.kinds[j] for j in free), tied, ties[:, free], everywhere)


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
    states = states[:, states[dim] >= states[dim].max() - 1000 - 50 * dim]  # not on the way in, or running away
    floor = float(np.quantile(states[dim], 0.05)) - 100 - 10 * dim
    loose = np.zeros(dim, bool)
    for part in bench.program.parts:
        loose[list(part.on)] |= not isinstance(part.proposal, Custom)
    cloud = states[:dim, states[dim] >= floor]
    # A start may break a constraint that every later state keeps, as 0.33, 0.33, 0.33 does on a simplex.
    if (later := ~np.isin(keys(cloud), keys(bench.program.start.T))).any() and distinct(cloud).shape[1] > 4 * dim + 32:
        cloud = cloud[:, later]
    cloud = thinned(cloud, max(MOST_NUMBERS // dim, 512))
    x = cloud[:, bench.rng.integers(cloud.shape[1], size=PILOT + 8 * MOST_TIED)]
    pilots = {subject.k: Pilot.of(subject, x[:, : PILOT + 8 * len(subject.part.on)]) for subject in subjects}
    kinds = find_kinds(bench, subjects, cloud, windows, pilots, loose & ~space.discrete)
    for j, kind in enumerate(kinds):
        if kind.listed and (kept := np.isin(cloud[j], kind.atoms)).any():
            cloud = cloud[:, kept]
    return Terrain(bench, cloud, floor, kinds, pilots, loose)


def list_states(terrain: Terrain, subject: Subject, seeds: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """States that the part reaches from ``seeds``, and their log-densities.

    In a large space, that is all the neighbours of a few states, so that steps between them are common.
    """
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
        states = np.hstack([states, new[:, found > terrain.floor]])
        values = np.append(values, found[found > terrain.floor])
        if len(tried) >= most or not len(values) or not (waiting or new.shape[1]):
            break
    return states, values
