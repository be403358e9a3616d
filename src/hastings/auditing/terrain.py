"""Which states a chain really visits, read from its walk and from a few of its proposals.

A move need only be right on those. So a reference must keep to their values, their constraints and their support,
which are often not declared: spins of ±1, weights that sum to 1, or a wall that only the target's -inf makes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.auditing.kinds import find_kinds
from hastings.auditing.marginals import Kind
from hastings.auditing.pace import Pace
from hastings.auditing.references import distinct, keys, thinned
from hastings.auditing.report import Untestable
from hastings.auditing.slots import Slots
from hastings.auditing.subject import AuditSubject, Bench, Pilot

PILOT = 256
"""How many proposals are drawn for a first idea of something."""
MOST_FILLED = 256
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
    """True where a built-in proposal moves a real coordinate, so that no constraint holds it."""
    strays: np.ndarray
    """Keys of the starts, unless the walk came back to one.

    A start may break a constraint that every later state keeps, as 0.33, 0.33, 0.33 does on a simplex.
    """
    pace: Pace | None = None
    """Known once the audit has walked on by itself, which it does where the states are ``structured``."""
    slots: Slots | None = None

    def structured(self, subject: AuditSubject) -> bool:
        """Whether the part's coordinates may be more than a product of lines and lists."""
        kinds = [self.kinds[j] for j in self.moved(subject)]
        several = len(kinds) > 1 and any(kind.discrete for kind in kinds)
        return several or (len(self.kinds) > 1 and any(len(kind.atoms) and not kind.listed for kind in kinds))

    def some(self, n: int) -> np.ndarray:
        return self.cloud[:, self.bench.rng.integers(self.cloud.shape[1], size=n)]

    def admits(self, x: np.ndarray) -> np.ndarray:
        return self.bench.probe(x) > self.floor

    def moved(self, subject: AuditSubject) -> np.ndarray:
        """The coordinates that the part changes or, if it has changed none, may change."""
        pilot, alone = self.pilots[subject.k], subject.alone
        changed = [j for j, row in pilot.drawn.items() if (row != pilot.x[j]).any() or (alone and self.varies[j])]
        return np.sort(changed or subject.part.on)

    @cached_property
    def varies(self) -> np.ndarray:
        return np.ptp(self.cloud, axis=1) > 0

    def listable(self, subject: AuditSubject) -> bool:
        """Whether the states that the part leads to can be told apart exactly. Sums of 0.1 cannot."""
        return all(
            kind.listed or (kind.unit and kind.unit % 1 == kind.origin % 1 == 0)
            for kind in (self.kinds[j] for j in self.moved(subject))
        )

    @cached_property
    def reached(self) -> np.ndarray:
        """Distinct states that the walk or a pilot led to."""
        candidates = [pilot.candidates(max(1024 // len(self.pilots), 2)) for pilot in self.pilots.values()]
        states = np.hstack([thinned(self.cloud, 1024), *candidates])
        states = distinct(states[:, self.bench.space.contains(states.T)])
        later = ~np.isin(keys(states), self.strays)
        return states[:, later] if later.sum() > 2 * len(states) + 8 else states

    def seeds(self, subject: AuditSubject, x: np.ndarray) -> np.ndarray:
        """The states x and, if the part moves one listed coordinate, the first with each of that one's values."""
        j, *others = self.moved(subject)
        if others or not self.kinds[j].listed:
            return x
        varied = x[:, [0]].repeat(len(self.kinds[j].atoms), axis=1)
        varied[j] = self.kinds[j].atoms
        return np.hstack([x, varied[:, self.admits(varied)] if varied.shape[1] <= MOST_FILLED else x])


def survey(bench: Bench, subjects: list[AuditSubject], windows: list[np.ndarray]) -> Terrain:
    """``windows`` are stretches of the walk, each ``(draws, dim + 1, walkers)``."""
    space, dim = bench.space, bench.space.dim
    states = np.hstack([window.transpose(1, 2, 0).reshape(dim + 1, -1) for window in windows])
    states = states[:, states[dim] >= states[dim].max() - 1000 - 50 * dim]  # not on the way in, or running away
    floor = float(np.quantile(states[dim], 0.05)) - 100 - 10 * dim
    loose = np.zeros(dim, bool)
    for part in bench.program.parts:
        loose[list(part.on)] |= part.move.built_in
    loose &= ~space.discrete

    cloud, strays = states[:dim, states[dim] >= floor], keys(bench.program.start.T)
    at_start = [np.isin(keys(window[:, :dim].swapaxes(0, 1)), strays) for window in windows]
    if any((each[1:] > each[:-1]).any() for each in at_start):
        strays = strays[:0]
    if (later := ~np.isin(keys(cloud), strays)).any() and distinct(cloud).shape[1] > 4 * dim + 32:
        cloud = cloud[:, later]
    cloud = thinned(cloud, max(MOST_NUMBERS // dim, 512))
    x = cloud[:, bench.rng.integers(cloud.shape[1], size=10 * PILOT)]
    pilots = {subject.k: Pilot.of(subject, x[:, : PILOT + 8 * len(subject.part.on)]) for subject in subjects}
    kinds = find_kinds(bench, subjects, cloud, windows, pilots, loose)
    return Terrain(bench, _without_starts(bench, cloud, kinds, floor), floor, kinds, pilots, loose, strays)


def _without_starts(bench: Bench, cloud: np.ndarray, kinds: tuple[Kind, ...], floor: float) -> np.ndarray:
    """Drop the states that still hold a start which is no listed value. If that is nearly all, mend them instead."""
    mended = cloud.copy()
    for row, kind in zip(mended, kinds, strict=True):
        if kind.listed:
            stray = ~np.isin(row, kind.atoms)
            row[stray] = bench.rng.choice(kind.atoms, stray.sum())
    if (sound := (mended == cloud).all(axis=0)).mean() > 0.1:
        return cloud[:, sound]
    mended = thinned(mended, PILOT)
    return mended[:, admitted] if (admitted := bench.probe(mended) > floor).any() else cloud


def list_states(terrain: Terrain, subject: AuditSubject, seeds: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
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
    for row in (np.unique(states[j]) for j in terrain.moved(subject) if not bench.space.discrete[j]):
        if len(row) and (np.diff(row) < 1e-12 * np.ptp(row)).any():
            raise Untestable("some of its states differ only by rounding")
    return states, values
