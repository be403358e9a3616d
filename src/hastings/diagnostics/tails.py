"""The far ends of a quantity's draws: how heavy they are, and whether the walkers went there often enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hastings.diagnostics.sums import moments
from hastings.jit import cached

TAIL = 0.1  # the share of the draws that counts as a tail
CLUSTER_VISITS = 20
GAP = 10  # a spacing this many times the mean arises by chance with probability exp(-GAP)


@dataclass(frozen=True)
class Weight:
    """A tail that falls as ``x ** (-1 / index)`` has no variance from index 1/2, and no mean from index 1."""

    index: float = 0.0
    has_mean: bool = True
    has_sd: bool = True


@dataclass(frozen=True)
class Region:
    """The draws beyond ``level``, above it if ``side`` is 1 and below if -1."""

    side: int
    level: float
    mass: float
    visits: int
    needed: float


def weight(ascending: np.ndarray, ess: float) -> Weight:
    """Hill's (1975) estimate from the distances to the median, with about 3 √ESS effective draws in the tail."""
    share = min(TAIL, 3 / math.sqrt(ess))
    count, points = int(share * len(ascending)) + 1, int(share * min(ess, len(ascending)))
    median = ascending[len(ascending) // 2]
    distances = np.sort(np.concatenate([median - ascending[:count], ascending[-count:] - median]))[::-1][:count]
    if points < 12 or distances[-1] <= 0:
        return Weight()
    # One gap, before a second mode, is no power law; nor is a tail that ends soon after it begins.
    spacings = np.minimum(_spacings(distances[np.linspace(0, count - 1, points).astype(int)]), 6)
    index = float(min(spacings.mean(), 2.5 * spacings[: points // 4].mean()))
    has_sd = index < min(0.8, 0.5 + 2.4 / math.sqrt(points))
    return Weight(index, has_sd or index < 0.75, has_sd)


def weight_by_slope(values: np.ndarray, log_density: np.ndarray, quantiles: tuple[float, ...]) -> Weight:
    """For a run's only parameter, read the index off the log-density, which shows it even where few draws went."""
    median, index = quantiles[2], 0.0
    for far in (values.argmin(), values.argmax()):
        distance = values.flat[far] - median
        if abs(distance) > 10 * (quantiles[3] - quantiles[1]):
            near = np.abs(values - (median + distance / 2)).argmin()
            if 0.25 < (ratio := (values.flat[near] - median) / distance) < 0.75:
                power = (log_density.flat[far] - log_density.flat[near]) / math.log(ratio)
                index = max(index, 1 / (power - 1) if power > 1.2 else 0)
    return Weight(float(index), bool(index < 0.9), bool(index < 0.49))


def rare_region(values: np.ndarray, ascending: np.ndarray, ess: float, heavy: bool, unit: float) -> Region | None:
    """A part of a tail that matters, and that was entered too seldom for its weight to be known.

    ``unit`` is the distance between neighbouring states, or 0 for a real quantity.
    """
    size, walkers = values.size, values.shape[1]
    median = ascending[size // 2]
    offset, square = moments(ascending, median)
    mean, squares = median + offset, (square - offset**2) * size
    for side in (1, -1):
        tail = side * ascending[::-side][: int(TAIL * size) + 2]
        shares = np.cumsum((tail - side * mean) ** 2) / squares
        for count, apart in _candidates(tail - side * median, shares, max(1.0, size / ess), heavy, unit):
            mass = count / size
            if apart:  # and walkers must come and go, or the cluster's weight is just where they happened to start
                needed = max(CLUSTER_VISITS, 5 * mass * walkers)
            elif mass**2 * ess > 20:  # so many draws in a few visits would have left a far smaller ESS
                continue
            else:  # in any skewed law a few draws carry much of the variance; the fault is that they lingered
                needed = min(6, max(mass * ess / 6 - 1, 1 if shares[count - 1] > 0.5 else 0))
            if (visits := _count_visits(values, side, tail[count - 1], side * median)) < needed:
                return Region(side, float(side * tail[count - 1]), mass, visits, needed)
    return None


def high_cluster(log_density: np.ndarray) -> Region | None:
    """Draws whose density is far above that of the rest, if walkers linger there and seldom came."""
    low, median, high = np.quantile(log_density, [0.25, 0.5, 0.75])
    level = median + 3 + 3 * (high - low)
    count = np.count_nonzero(log_density > level)
    if not count or (visits := _count_visits(log_density, 1, level, high)) >= CLUSTER_VISITS:
        return None
    mass = count / log_density.size
    return Region(1, float(level), mass, visits, CLUSTER_VISITS) if mass > 0.002 and count > 8 * visits else None


def _candidates(
    distances: np.ndarray, shares: np.ndarray, time: float, heavy: bool, unit: float
) -> Iterator[tuple[int, bool]]:
    """Counts of outermost draws that matter, each with whether a gap sets them apart from the rest.

    Gaps are sought between draws that lie one effective draw apart in rank, and past the hundredth, 1% apart.
    """
    reach = min(np.count_nonzero(distances > 0) + (time if unit else 0), len(distances))
    ranks = np.concatenate([np.arange(1, 100), 100 * 1.01 ** np.arange(100 * math.log(1 + reach / time / 100) + 1)])
    places = ((ranks - 1) * time).astype(int)
    places = places[places < reach]
    if len(places) > 1:
        spacings = _spacings(distances[places], unit) * np.minimum(1, 100 / np.arange(1, len(places)))
        usual = max(float(np.minimum(spacings, 6 if heavy else 2).mean()), 0.2 if unit else 0.05)
        gaps = np.flatnonzero(spacings > GAP * usual)
        ends = places[gaps + 1]
        gaps = gaps[(ends > 0.1 * len(distances)) | ((shares[ends - 1] > 0.2) & (not heavy))]
        for gap in dict.fromkeys([*gaps[:2], *gaps[np.argsort(-spacings[gaps])[:2]]]):
            steps = np.diff(distances[places[gap] : places[gap + 1] + 1])
            yield int(places[gap] + steps.argmin() + 1), True
    if not heavy:
        for count in np.unique(np.searchsorted(shares, [0.25, 0.6, 0.95])):
            if count < len(distances) and distances[count] > 0:
                yield int(count + 1), False


def _spacings(descending: np.ndarray, unit: float = 0.0) -> np.ndarray:
    """Under a power law these are independent and exponential, with the tail's index as their mean (Rényi)."""
    return np.arange(1, len(descending)) * np.log(np.maximum(descending[:-1] / (descending[1:] + unit), 1))


def _count_visits(values: np.ndarray, side: int, level: float, home: float) -> int:
    """Trips from the median out to the level. A walker that starts out there has not made one."""
    ready, visits = np.zeros((2, values.shape[1]))
    _visit(values, float(side), float(level), float(home), ready, visits)
    return int(visits.sum())


@cached
def _visit(values: np.ndarray, side: float, level: float, home: float, ready: np.ndarray, visits: np.ndarray) -> None:
    for t in range(len(values)):
        now = values[t]
        for w in range(len(now)):
            x, was = side * now[w], ready[w]
            arrived = was if x >= level else 0.0
            visits[w] += arrived
            ready[w] = 1.0 if x <= home else was - arrived
