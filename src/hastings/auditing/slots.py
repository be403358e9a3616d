"""Reads from a walk which real coordinates are not always in use, and how a state shows that."""

from dataclasses import dataclass

import numpy as np

from hastings.auditing.references import keys, thinned
from hastings.auditing.subject import AuditSubject, Bench

SOURCES = 1024
"""States that the parts are tried at, between them."""
FEWEST_ORIGINS = {True: 3, False: 24}
"""A padding value takes the place of so many different ones, by whether it is a whole number. A fraction needs more,
since a move that exchanges values also brings one back again and again."""
FEWEST_EXPECTED = 12
"""If a slot is never in use where chance would have it so this often, something else governs it."""
PROBED = 12
"""States at which the target is asked whether it ignores a coordinate."""
FAR = 1e6
"""A target that is flat over so many times the size of a value ignores it."""


@dataclass(frozen=True, eq=False)
class Slots:
    real: np.ndarray
    """The coordinates that are neither integers nor constant."""
    pads: np.ndarray
    """What each of those holds while it is not in use, or NaN."""
    optional: np.ndarray
    """The coordinates that are in use only in some states."""

    @property
    def padded(self) -> bool:
        """Otherwise a slot keeps its last value, and the target ignores it."""
        return not np.isnan(self.pads).all()

    def keys(self, x: np.ndarray) -> np.ndarray:
        """The same for all the states of a stratum."""
        shape = x.copy()
        shape[self.real] = x[self.real] == self.pads[:, None]
        return keys(shape)

    def in_use(self, bench: Bench, x: np.ndarray) -> np.ndarray:
        return x[self.real] != self.pads[:, None] if self.padded else ~ignored(bench, x, self.real, FAR)

    def copies(self, x: np.ndarray, y: np.ndarray) -> set[tuple[int, int]]:
        """Each (i, j), among the real coordinates, for which some step puts the value of i in j."""
        x, y, links = x[self.real], y[self.real], set()
        for j, new in enumerate((y != x) & (y != self.pads[:, None])):
            links |= {(int(i), j) for i in np.flatnonzero((x[:, new] == y[j, new]).any(axis=1))}
        return links

    def fresh(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The values that these steps bring in, which are neither copies nor padding."""
        x, y = x[self.real], y[self.real]
        return np.hstack([row[(row != pad) & (row != x).all(axis=0)] for row, pad in zip(y, self.pads, strict=True)])


def ignored(bench: Bench, x: np.ndarray, coordinates: np.ndarray, reach: float) -> np.ndarray:
    """``(coordinates, states)``: where the log-density is the same to the last bit, ``reach`` times the value away."""
    here, found = bench.probe(x), []
    for j in coordinates:
        up, down = x.copy(), x.copy()
        up[j], down[j] = (x[j] + way * reach * (np.abs(x[j]) + 1) for way in (1, -1))
        found.append((bench.probe(np.hstack([up, down])).reshape(2, -1) == here).any(axis=0))
    return np.reshape(found, (len(coordinates), x.shape[1]))


def find_slots(bench: Bench, subjects: list[AuditSubject], cloud: np.ndarray) -> Slots | None:
    """None if every coordinate is always in use, or if each rests on an atom whenever it likes."""
    if bench.space.discrete.all():
        return None
    x, y = _two_steps(bench, subjects, cloud)
    states = np.hstack([cloud, y])
    whole = bench.space.discrete | (states == np.rint(states)).all(axis=1)
    varies = np.ptp(states, axis=1) > 0
    real, counts = np.flatnonzero(varies & ~whole), states[whole & varies]
    pads = _pads(states[real], x[real], y[real])
    if (padded := ~np.isnan(pads)).any():
        governed = _governed(thinned(np.vstack([states[real], counts]), 4 * SOURCES), pads)
        return Slots(real, pads, real[padded]) if governed else None
    if not len(counts) or not len(real):
        return None
    first = np.unique(keys(counts), return_index=True)[1]
    idle = ignored(bench, states[:, bench.rng.permutation(first)[:PROBED]], real, FAR)
    return Slots(real, pads, real[idle.any(axis=1)]) if idle.any() else None


def _two_steps(bench: Bench, subjects: list[AuditSubject], cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unjudged steps within the support. The second shows a death even where the chain accepts no birth."""
    starts, ends = [], []
    for subject in subjects:
        x = cloud[:, bench.rng.integers(cloud.shape[1], size=max(SOURCES // len(subjects), 128))]
        for _ in range(2):
            y = subject.draw(x)
            kept = (y != x).any(axis=0)
            kept[kept] = bench.probe(y[:, kept]) > -np.inf
            starts.append(x[:, kept])
            ends.append(x := y[:, kept])
    return np.hstack(starts), np.hstack(ends)


def _pads(states: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A slot that is seldom emptied is known by holding a value that pads another."""
    known = set()
    for before, after in zip(x, y, strict=True):
        steps = np.unique(np.array([after, before])[:, after != before], axis=1)
        values, origins = np.unique(steps[0], return_counts=True)
        if len(values) and origins.max() >= FEWEST_ORIGINS[bool((value := values[origins.argmax()]) % 1 == 0)]:
            known.add(value)
    pads = np.full(len(states), np.nan)
    for j, row in enumerate(states):
        pads[j] = max(
            (value for value in sorted(known) if value in row), key=lambda v: (row == v).sum(), default=np.nan
        )
    return pads


def _governed(states: np.ndarray, pads: np.ndarray) -> bool:
    """Whether the use of some slot is settled by an integer, or by the use of another. Real rows come first."""
    used = (states[: len(pads)] != pads[:, None])[~np.isnan(pads)]
    common = [row == value for row in states[len(pads) :] for value in np.unique(row)[:64]]
    conditions, shares = np.array([*common, *~used], float), used.mean(axis=1)[:, None]
    together, totals = used @ conditions.T, conditions.sum(axis=1)
    together[np.arange(len(used)), len(common) + np.arange(len(used))] = np.nan  # each with itself
    never, always = together == 0, together == totals
    return bool((never * shares * totals + always * (1 - shares) * totals).max() >= FEWEST_EXPECTED)
