"""Counts that lie beyond a valley, as when only the twelfth coefficient of an autoregression repays the eleven before.

Heat does not reveal these, since the smaller model wins on every hot rung. So scouts are pushed to the largest and the
smallest counts, and let go. If some come to rest on the way back, the run gets a second replica whose counts are
weighted to be equally common across the valley (Berg and Neuhaus, 1992), and the cold one swaps with that.

Scouts that are forced from a count that never changes, and all come back, show that the target pins it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.engine.crowd import Crowd
from hastings.moves.jumps.annealing import FINAL_CARE, STAGE_STEPS, Walks
from hastings.moves.jumps.groups import Group
from hastings.moves.jumps.menu import Menu, Rung

BETA = 0.95
"""Of a weighted rung. The weights enter through its reference, so it is below 1, but by too little to hinder swaps."""
SCOUTS = {True: 12, False: 6}
PUSHES = (2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
"""In log units for each component, one after another until the scouts have arrived."""
FORCES = tuple(8.0**power for power in range(3, 9))
"""The same, for as long as they have not even left a certain count."""
FARTHEST, UNLIKELY = 32, 50.0
"""They go at most so many counts beyond the walkers, and to none whose prior is so many log units below the best."""
RELEASES = {False: 16, True: 96}
"""Rounds in which they may come home, by whether that is one certain count."""
CERTAIN_SHARE, LOST = 0.97, 20.0
"""A count is certain if it has so many of the draws, and most of each walker's. A scout that fits worse by so much
says nothing against it."""
LEAST_GAIN = 2.0
"""More components can weigh as much only if they fit better by this. Otherwise leaps would reach them."""
OCCAM = 8.0
"""Fewer cannot, if they fit worse by so many log units for each number that they lack."""
MOST_FLATTENINGS = 40
LAST_ROUNDS = {True: (32, 64, 128, 256), False: (16, 32, 64, 128)}
CROSSING_SHARE = 0.25
"""Of the weighted walkers must have been on both sides in the last round."""


@dataclass(frozen=True)
class Valley:
    group: int
    below: int
    above: int
    """A common count on each side."""


@dataclass(frozen=True, eq=False)
class Home:
    """The unbroken range of counts in which most of the walkers lie, and how well they fit."""

    low: int
    high: int
    usual: int
    merit: float
    is_certain: bool

    @staticmethod
    def of(walks: Walks, menu: Menu, group: Group, draws: np.ndarray) -> "Home":
        counts = draws[:, group.count_at].astype(int)
        seen = np.bincount(counts.ravel() + 1, minlength=group.most + 3)
        gaps, usual = np.flatnonzero(seen == 0) - 1, int(seen.argmax()) - 1
        low, high = int(gaps[gaps < usual][-1]) + 1, int(gaps[gaps > usual][0]) - 1
        merit = float(np.mean(_merits(walks, menu, draws)[(counts >= low) & (counts <= high)]))
        shares = np.mean(counts == usual, axis=0)
        return Home(low, high, usual, merit, bool(shares.mean() >= CERTAIN_SHARE and shares.min() > 0.5))

    def holds(self, counts: np.ndarray) -> np.ndarray:
        return counts == self.usual if self.is_certain else self.is_near(counts)

    def is_near(self, counts: np.ndarray) -> np.ndarray:
        return (counts >= self.low - 1) & (counts <= self.high + 1)

    def strays(self, walks: Walks, menu: Menu, group: Group, draws: np.ndarray) -> np.ndarray:
        """The walkers that never came near, and may hold weight where they are."""
        counts, gains = draws[:, group.count_at], _merits(walks, menu, draws).mean(axis=0) - self.merit
        fewer = self.usual - counts.mean(axis=0)
        matters = gains > np.where(fewer > 0, -OCCAM * len(group.fields) * fewer, LEAST_GAIN)
        return np.flatnonzero(matters & ~self.is_near(counts).any(axis=0))


def _merits(walks: Walks, menu: Menu, draws: np.ndarray) -> np.ndarray:
    """``(draws, walkers)``: about the log-likelihood plus the counts' log-priors."""
    points = walks.points(draws)
    counts = sum(each.log_chances[each.counts(points)] for each in menu.sets.values())  # type: ignore[index]
    return draws[:, walks.site.space.dim] + (counts - menu.log_reference(points)).reshape(draws.shape[::2])


def weighted(rung: Rung, menu: Menu, log_weights: Mapping[int, np.ndarray]) -> Rung:
    """With the counts of these sets so much more common. ``menu`` has the true priors."""
    groups = list(menu.groups)
    for g, each in log_weights.items():
        groups[g] = replace(groups[g], log_chances=groups[g].log_chances + each / (1 - BETA))
    return replace(rung, menu=replace(menu, groups=tuple(groups)), beta=BETA)


@dataclass(frozen=True, eq=False)
class Scouted:
    strays: np.ndarray
    """The ``(rows, n)`` states of any scouts that stayed beyond a valley."""
    pinned: tuple[int, ...]
    """The sets whose count hardly changed, and to which the scouts came back when they were forced from it."""


def scout(walks: Walks, rung: Rung, draws: np.ndarray) -> Scouted:
    """``draws`` are the walkers' last."""
    pilot, crowd, menu, strays, pinned = walks.pilot, walks.pilot.crowd, rung.menu, [walks.pilot.crowd.state[:, :0]], []
    pilot.trials.stage = "searching for components"
    for g, group in menu.sets.items():
        assert group.log_chances is not None
        home, counts = Home.of(walks, menu, group, draws), np.arange(group.most + 1)
        allowed = (group.log_chances > group.log_chances.max() - UNLIKELY) | home.is_near(counts)
        allowed &= (np.abs(counts - counts.clip(home.low, home.high)) <= FARTHEST) & (group.log_chances > -np.inf)
        returned = lingered = 0
        for end in counts[allowed][[0, -1]].tolist():
            if not home.holds(np.array(end)):
                pilot.crowd = Crowd.seeded(crowd.state[:, : SCOUTS[walks.compiled]], pilot.rng)
                left, away, last = _there_and_back(walks, rung, g, home, end)
                strays.append(pilot.crowd.state[:, [w for w in home.strays(walks, menu, group, last) if away[w]]])
                returned += np.sum(left & ~away)
                lingered += np.sum(away & (_merits(walks, menu, last).mean(axis=0) > home.merit - LOST))
        if home.is_certain and not lingered and returned >= SCOUTS[walks.compiled] / 2:
            pinned.append(g)
    pilot.crowd = crowd
    return Scouted(np.hstack(strays), tuple(pinned))


def _there_and_back(walks: Walks, rung: Rung, g: int, home: Home, end: int) -> tuple[np.ndarray, ...]:
    """Which scouts left home, which of them are still away, and their last draws."""
    pilot, menu, steps, own = walks.pilot, rung.menu, STAGE_STEPS[walks.compiled], rung
    group, way = menu.groups[g], np.sign(end - home.usual)
    for push in PUSHES + FORCES * home.is_certain:
        toward = -push * np.abs(np.arange(group.most + 1) - end)
        own = walks.tune(weighted(own, menu, {g: toward}), steps, 1)[0]
        if np.median(way * (group.counts(pilot.points) - (end if push < PUSHES[-1] else home.usual + way))) >= 0:
            break
    own, draws = walks.tune(own, steps, 1)
    left = ~home.holds(group.counts(pilot.points))
    away = left.copy()
    for turn in range(RELEASES[home.is_certain]):
        if not away.any():
            break
        # Every other turn is with the walkers' own tuning, which knows the components that a scout has lost.
        own, draws = walks.tune(replace(own, menu=menu, beta=1.0) if turn % 2 else rung, steps, 1, care=0)
        away &= ~home.holds(draws[:, group.count_at]).any(axis=0)
    return left, away, draws


def find_valleys(walks: Walks, menu: Menu, draws: np.ndarray) -> tuple[Valley, ...]:
    """Those between the walkers themselves."""
    valleys = []
    for g, group in menu.sets.items():
        home = Home.of(walks, menu, group, draws)
        if len(strays := home.strays(walks, menu, group, draws)):
            sides = [home.usual, *np.median(draws[:, group.count_at, strays], axis=0).astype(int).tolist()]
            valleys.append(Valley(g, min(sides), max(sides)))
    return tuple(valleys)


def bridge(walks: Walks, rung: Rung, valleys: tuple[Valley, ...]) -> tuple[Rung, Rung] | None:
    """The cold rung and the weighted one, with a replica on each for the pilot's crowd. None if too few cross."""
    pilot, menu, crowd, cold, draws = walks.pilot, rung.menu, walks.pilot.crowd, rung, np.empty(0)
    sides = walks.points(walks.walk([1.0], [cold.tuning()], STAGE_STEPS[True])[0])  # or a side once left is forgotten
    log_weights = {valley.group: np.zeros(menu.groups[valley.group].most + 1) for valley in valleys}

    def walk(steps: int) -> tuple[bool, bool]:
        """Returns whether every count between was visited, and whether enough walkers crossed."""
        nonlocal rung, draws
        rung, draws = walks.tune(weighted(rung, menu, log_weights), steps, 1, care=0)
        rung = rung.fitted(np.vstack([walks.points(draws[::4]), sides]), pilot.rng, FINAL_CARE)
        visited = crossed = True
        for valley in valleys:
            group = menu.groups[valley.group]
            counts, between = draws[:, group.count_at].astype(int), slice(valley.below, valley.above + 1)
            seen = np.bincount(counts.ravel(), minlength=group.most + 1)
            visited &= bool((seen > 0)[between][np.isfinite(group.log_chances)[between]].all())  # type: ignore[arg-type]
            both = (counts <= valley.below).any(axis=0) & (counts >= valley.above).any(axis=0)
            crossed &= bool(both.mean() >= CROSSING_SHARE)
            log_weights[valley.group] -= np.log1p(seen)[np.arange(group.most + 1).clip(valley.below, valley.above)]
        return visited, crossed

    rounds = LAST_ROUNDS[walks.compiled]
    if not any(walk(rounds[0] // 2)[0] for _ in range(MOST_FLATTENINGS)) or not [walk(n) for n in rounds][-1][1]:
        pilot.crowd = crowd
        return None
    # The cold walkers lie on either side by chance. The weighted draws, with their weights undone, have the true odds.
    states = windows.points(draws)
    log_odds = (1 - BETA) * (states[:, walks.site.space.dim] - rung.menu.log_reference(walks.points(draws)))
    chosen = states[(log_odds + pilot.rng.gumbel(size=(crowd.walkers, len(states)))).argmax(axis=1)]
    pilot.crowd = replace(pilot.crowd.with_replicas([chosen.T, pilot.crowd.state]), step=crowd.step)
    return replace(cold, mixtures=rung.mixtures), rung
