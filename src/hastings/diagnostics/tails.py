"""The far ends of a quantity's draws: how heavy they are, and whether the walkers went there often enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hastings.diagnostics.sums import moments
from hastings.jit import cached, inline

TAIL = 0.1  # the share of the draws that counts as a tail
CLUSTER_VISITS = 20
WORTH_PROBING = 0.35  # Hill's estimate for a law with no variance is above this, and a normal law's far below
PROBE_DISTANCE = 100  # in quartile ranges: a Student's t has settled to its power there, and a log-normal passed it
VARIANCE_SHARES = np.array([0.25, 0.6, 0.95])  # the outermost draws that carry so much are each looked at
LONGEST_SPACING = 6.0  # one beyond this is a gap, even in a tail with no mean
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
    if points < 12 or (index := _hill(ascending, count, points)) < 0:
        return Weight()
    has_sd = index < min(0.8, 0.5 + 2.4 / math.sqrt(points))
    return Weight(index, has_sd or index < 0.75, has_sd)


@cached
def _hill(ascending: np.ndarray, count: int, points: int) -> float:
    """From ``points`` evenly spaced ones of the ``count`` largest distances; -1 if those reach the median."""
    median, low, high = ascending[len(ascending) // 2], 0, len(ascending) - 1
    outer = total = farthest = distance = 0.0
    for point in range(points):
        while low + len(ascending) - 1 - high <= point * (count - 1) // (points - 1):
            below, above = median - ascending[low], ascending[high] - median
            distance, low, high = max(below, above), low + (below > above), high - (below <= above)
        if point:  # One gap, before a second mode, is no power law; nor is a tail that ends soon after it begins.
            total += min(_spacing(point, outer, distance), LONGEST_SPACING)
        outer, farthest = distance, total if point == points // 4 else farthest
    return min(total / (points - 1), 2.5 * farthest / (points // 4)) if distance > 0 else -1.0


def weight_by_slope(values: np.ndarray, log_density: np.ndarray, quantiles: tuple[float, ...]) -> Weight:
    """For a run's only parameter, read the index off the log-density, which shows it even where few draws went."""
    median, index = quantiles[2], 0.0
    for far in (values.argmin(), values.argmax()):
        distance = values.flat[far] - median
        if abs(distance) > 10 * (quantiles[3] - quantiles[1]):
            near = np.abs(values - (median + distance / 2)).argmin()
            if 0.25 < (ratio := (values.flat[near] - median) / distance) < 0.75:
                power = (log_density.flat[far] - log_density.flat[near]) / math.log(ratio)
                index = max(index, _index_of(power))
    return known_weight(index)


def probe_values(quantiles: tuple[float, ...]) -> np.ndarray:
    """Two values far above a parameter's draws and two far below, the second of each twice as far as the first."""
    return quantiles[2] + PROBE_DISTANCE * (quantiles[3] - quantiles[1]) * np.array([1.0, 2.0, -1.0, -2.0])


def index_by_probes(log_density: np.ndarray) -> float:
    """The index of the heavier tail, from the log-density at ``probe_values`` with the other parameters fixed.

    Where the law given the others has no variance, neither has the marginal one.
    """
    near, far = log_density.reshape(2, 2).T
    with np.errstate(invalid="ignore"):
        return max(map(_index_of, (near - far) / math.log(2)))


def _index_of(power: float) -> float:
    """Of a density that falls as ``x ** -power``. One that hardly falls is no tail."""
    return float(1 / (power - 1)) if power > 1.2 else 0.0


def known_weight(index: float) -> Weight:
    """For an index that was read off the log-density, and so has no Monte Carlo error."""
    return Weight(index, index < 0.9, index < 0.49)


def rare_region(
    values: np.ndarray, ascending: np.ndarray, ess: float, heavy: bool, unit: float, allowance: float
) -> Region | None:
    """A part of a tail that matters, and that was entered too seldom for its weight to be known.

    ``unit`` is the distance between neighbouring states, or 0 for a real quantity. Gaps and the lengths of visits
    are exponential, so ``allowance`` is added to the limit on each.
    """
    size, walkers = values.size, values.shape[1]
    median = ascending[size // 2]
    offset, square = moments(ascending, median)
    mean, squares = median + offset, (square - offset**2) * size
    for side in (1, -1):
        distances, shares = np.empty((2, int(TAIL * size) + 2))
        reach = _outermost(ascending, side, median, mean, squares, distances, shares)
        for count, apart in _candidates(distances, shares, reach, max(1.0, size / ess), heavy, unit, GAP + allowance):
            mass = count / size
            if apart:  # and walkers must come and go, or the cluster's weight is just where they happened to start
                needed = max(CLUSTER_VISITS, 5 * mass * walkers)
            elif mass**2 * ess > 20:  # so many draws in a few visits would have left a far smaller ESS
                continue
            else:  # in any skewed law a few draws carry much of the variance; the fault is that they lingered
                stay = mass * ess - allowance
                needed = min(6, max(stay / 6 - 1, 1 if shares[count - 1] > 0.5 and stay > 0 else 0))
            level = ascending.item(-count if side > 0 else count - 1)
            if (visits := _count_visits(values, side, side * level, side * median, needed)) < needed:
                return Region(side, level, mass, visits, needed)
    return None


def high_cluster(log_density: np.ndarray) -> Region | None:
    """Draws whose density is far above that of the rest, if walkers linger there and seldom came."""
    low, median, high = np.quantile(log_density, [0.25, 0.5, 0.75])
    level = median + 3 + 3 * (high - low)
    count = np.count_nonzero(log_density > level)
    if not count or (visits := _count_visits(log_density, 1, level, high, CLUSTER_VISITS)) >= CLUSTER_VISITS:
        return None
    mass = count / log_density.size
    return Region(1, float(level), mass, visits, CLUSTER_VISITS) if mass > 0.002 and count > 8 * visits else None


@cached
def _outermost(
    ascending: np.ndarray,
    side: int,
    median: float,
    mean: float,
    squares: float,
    distances: np.ndarray,
    shares: np.ndarray,
) -> int:
    """Fill in a tail's distances from the median, and its running share of the variance. Returns how many exceed 0."""
    total, beyond, rate = 0.0, 0, 1 / squares
    for i in range(len(distances)):
        x = ascending[len(ascending) - 1 - i if side > 0 else i]
        total += (x - mean) ** 2
        distances[i], shares[i] = side * (x - median), total * rate
        beyond += distances[i] > 0
    return beyond


def _candidates(
    distances: np.ndarray, shares: np.ndarray, reach: int, time: float, heavy: bool, unit: float, limit: float
) -> Iterator[tuple[int, bool]]:
    """Counts of outermost draws that matter, each with whether a gap sets them apart from the rest."""
    end = float(min(reach + (time if unit else 0), len(distances)))
    most = 102 + int(101 * math.log(1 + end / time / 100))
    places, spacings = np.empty(most, np.int64), np.empty(most)
    count, widest = _relative_spacings(distances, end, time, heavy, unit, places, spacings)
    if widest > limit:
        gaps = np.flatnonzero(spacings[:count] > limit)
        ends = places[gaps + 1]
        gaps = gaps[(ends > 0.1 * len(distances)) | ((shares[ends - 1] > 0.2) & (not heavy))]
        for gap in dict.fromkeys([*gaps[:2], *gaps[np.argsort(-spacings[gaps])[:2]]]):
            steps = np.diff(distances[places[gap] : places[gap + 1] + 1])
            yield int(places[gap] + steps.argmin() + 1), True
    if not heavy:
        for count in dict.fromkeys(shares.searchsorted(VARIANCE_SHARES).tolist()):
            if count < reach:
                yield count + 1, False


@cached
def _relative_spacings(
    distances: np.ndarray, end: float, time: float, heavy: bool, unit: float, places: np.ndarray, spacings: np.ndarray
) -> tuple[int, float]:
    """Fill in the spacings over the usual one, and the ``places`` that they lie between: their count and the widest.

    The places are one effective draw apart in rank, and past the hundredth, 1% apart.
    """
    count, rank, total, widest = 0, 2.0, 0.0, 0.0
    places[0] = 0
    while math.floor((rank - 1) * time) < end and count + 1 < len(places):
        place = math.floor((rank - 1) * time)
        spacings[count] = _spacing(min(count + 1, 100), distances[places[count]], distances[place] + unit)
        total += min(spacings[count], LONGEST_SPACING if heavy else 2.0)
        count, rank = count + 1, rank + max(1.0, rank / 100)
        places[count] = place
    usual = max(total / max(count, 1), 0.2 if unit else 0.05)
    for k in range(count):
        spacings[k] /= usual
        widest = max(widest, spacings[k])
    return count, widest


@inline
def _spacing(rank: int, outer: float, inner: float) -> float:
    """Under a power law these are independent and exponential, with the tail's index as their mean (Rényi)."""
    return rank * math.log(max(outer / inner, 1.0))


def _count_visits(values: np.ndarray, side: int, level: float, home: float, enough: float) -> int:
    """Trips from the median out to the level, counted until there are enough. To start out there is not to make one."""
    return _visit(values, float(side), float(level), float(home), float(enough), np.zeros(values.shape[1], np.int64))


@cached
def _visit(values: np.ndarray, side: float, level: float, home: float, enough: float, ready: np.ndarray) -> int:
    visits = 0
    for t in range(len(values)):
        if visits >= enough:
            break
        now = values[t]
        for w in range(len(now)):
            x, was = side * now[w], ready[w]
            arrived = was if x >= level else 0
            visits += arrived
            ready[w] = 1 if x <= home else was - arrived
    return visits
