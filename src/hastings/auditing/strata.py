"""States whose dimension varies, as in a reversible jump, and a reference law that follows them.

Such a state has slots that are not in use: they hold a padding value, or the target ignores them. A stratum is the
states that share their integers and the slots in use, and the target is a density in those slots alone.

A move may reorder components, as when it adds at the end and deletes anywhere. It is then right for the set of them,
though not for the vector. So the slots of one field share one marginal, and every score is symmetric in them.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from hastings.auditing.references import Points, distinct, keys, look_up
from hastings.auditing.report import Untestable
from hastings.auditing.slots import Slots
from hastings.auditing.subject import AuditSubject
from hastings.auditing.terrain import PILOT, Terrain

MOST_VISITED, FEW_CENTRES = 64, 8
"""If the walk shows more strata than the first, only a few states' own and their neighbours are listed."""
MOST_STRATA = 512
FEWEST_SEEN = 3
"""States of a stratum, for it to be listed."""
USUAL_SHARE = 0.8
"""If the integers tell which slots are in use in so large a share of the states, the other states are left out."""
NEIGHBOURS = 3
"""A slot is tried for an exchange with so many after it."""
FEWEST_ORDERED = 40
"""Different states that must all be in order, for a field to be taken as sorted."""

_SCORES = np.array([-4, -2.5, -1.9, *np.linspace(-1.4, 1.4, 9), 1.9, 2.5, 4])
_LEVELS = np.array([0, *map(NormalDist().cdf, _SCORES[1:-1]), 1])


@dataclass(frozen=True, eq=False)
class Field:
    """Slots that hold values of one kind. Their law is uniform between quantiles of those that were seen."""

    rows: np.ndarray
    """Among the real coordinates."""
    knots: np.ndarray
    levels: np.ndarray
    order: int
    """1 if its values always rise, -1 if they always fall, and otherwise 0."""

    @staticmethod
    def fit(rows: np.ndarray, values: np.ndarray, used: np.ndarray) -> "Field":
        values, used = values[rows], used[rows]
        knots, first = np.unique(np.quantile(values[used], _LEVELS), return_index=True)
        if len(knots) < 2:
            raise Untestable("the walk shows only one value of a slot that is in use")
        several = distinct(np.where(used, values, np.nan)[:, used.sum(axis=0) > 1])
        enough = several.shape[1] >= FEWEST_ORDERED
        order = next((way for way in (1, -1) if enough and _rising(way * several).all()), 0)
        return Field(rows, knots, np.append(_LEVELS[first[:-1]], 1), order)

    def draw(self, rng: np.random.Generator, used: np.ndarray) -> np.ndarray:
        """Values for the slots that are ``used``, as ``values.T[used.T]`` lists them."""
        values = np.where(used, np.interp(rng.random(used.shape), self.levels, self.knots), np.nan).T
        values = self.order * np.sort(self.order * values, axis=1) if self.order else values
        return values[~np.isnan(values)]

    def weigh(self, values: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-density of the values in use, and the sums of their normal scores and of the squares of those."""
        piece = np.searchsorted(self.knots[1:-1], values)
        inside = (values >= self.knots[0]) & (values <= self.knots[-1])
        logs = np.where(inside, np.log(np.diff(self.levels) / np.diff(self.knots))[piece], -np.inf)
        log_density = np.where(used, logs, 0).sum(axis=0)
        if self.order:
            in_order = _rising(np.where(used, self.order * values, np.nan))
            log_density = np.where(in_order, log_density + log_factorial(used.sum(axis=0)), -np.inf)
        z = np.interp(values, self.knots, np.interp(self.levels, _LEVELS, _SCORES))
        return log_density, np.array([np.where(used, z, 0).sum(axis=0), np.where(used, z * z - 1, 0).sum(axis=0)])


def _rising(values: np.ndarray) -> np.ndarray:
    """Down each column, NaN aside."""
    return (values < np.fmax.accumulate(values, axis=0)).sum(axis=0) == 0


def log_factorial(counts: np.ndarray) -> np.ndarray:
    return np.array([math.lgamma(k + 1) for k in range(counts.max(initial=0) + 1)])[counts]


@dataclass(frozen=True, eq=False)
class Stratified:
    """A listed stratum, and then independent values for its slots. Offsets are the strata's numbers.

    The scores are the count of slots in use, and two sums for each field. They are not standardised.
    """

    slots: Slots
    examples: np.ndarray
    """A state of each stratum."""
    used: np.ndarray
    """``(real coordinates, strata)``."""
    log_weights: np.ndarray
    fields: tuple[Field, ...]

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.used.sum(axis=0)

    @cached_property
    def exchanged(self) -> list[Field]:
        """The fields whose slots may be filled in any order."""
        return [field for field in self.fields if len(field.rows) > 1 and not field.order]

    @cached_property
    def log_orderings(self) -> np.ndarray:
        """For each stratum, log k! for its k components."""
        counts = [self.used[field.rows].sum(axis=0) for field in self.exchanged]
        return log_factorial(np.min(counts, axis=0)) if counts else np.zeros(len(self.sizes))

    def draw(self, rng: np.random.Generator, n: int) -> Points:
        chances = np.exp(self.log_weights - self.log_weights.max()).cumsum()
        numbers = np.searchsorted(chances[:-1], chances[-1] * rng.random(n), side="right")
        points = self.locate(self.states_in(rng, numbers))
        return points[points.log_mu > -np.inf]

    def states_in(self, rng: np.random.Generator, numbers: np.ndarray) -> np.ndarray:
        x = self.examples.take(numbers, axis=1)
        for field in self.fields:
            coordinates, used = self.slots.real[field.rows], self.used[field.rows].take(numbers, axis=1)
            values = x[coordinates]
            values.T[used.T] = field.draw(rng, used)
            x[coordinates] = values
        return x

    def locate(self, x: np.ndarray) -> Points:
        numbers, listed = look_up(self.slots.keys(self.examples), self.slots.keys(x))
        log_mu, scores = np.where(listed, self.log_weights[numbers], -np.inf), [self.sizes[numbers]]
        for field in self.fields:
            log_density, sums = field.weigh(x[self.slots.real[field.rows]], self.used[field.rows].take(numbers, axis=1))
            log_mu, scores = log_mu + log_density, [*scores, *sums]
        return Points(x, numbers, np.array(scores), log_mu)

    def joined_by(self, x: np.ndarray, y: np.ndarray) -> bool:
        """Whether these steps carry a value from one field to another."""
        labels = np.full(len(self.used), -1)
        for number, field in enumerate(self.fields):
            labels[field.rows] = number
        return any(labels[i] != labels[j] for i, j in self.slots.copies(x, y) if min(labels[i], labels[j]) >= 0)


def fit_stratified(terrain: Terrain, subject: AuditSubject, slots: Slots) -> Stratified:
    """Each stratum is weighted by the root of how often it was seen, so that the rare ones are tested too."""
    bench = terrain.bench
    visited = terrain.some(16 * PILOT)
    centres = visited[:, : 8 * PILOT]
    if len(np.unique(slots.keys(centres))) > MOST_VISITED:
        centres = np.tile(visited[:, :FEW_CENTRES], PILOT)
    offered = subject.draw(centres)
    offered = offered[:, (offered != centres).any(axis=0)]
    # A birth into a slot that has never been in use would make a stratum of its one value.
    rest = np.delete(offered, slots.real, axis=0)
    known = (rest == np.rint(rest)) | (rest == np.delete(visited[:, :1], slots.real, axis=0))
    offered = offered[:, (known | np.delete(bench.space.discrete, slots.real)[:, None]).all(axis=0)]
    offered = offered[:, bench.probe(offered) > -np.inf]
    near = np.hstack([centres, offered])
    _, first, counts = np.unique(slots.keys(near), return_index=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: np.clip((counts >= FEWEST_SEEN).sum(), 1, MOST_STRATA)]
    # A start may leave the padding value in a slot that is in use, which looks like a stratum with no way back in.
    usual = np.sort(np.unique(keys(np.delete(near[:, first[commonest]], slots.real, axis=0)), return_index=True)[1])
    if counts[commonest[usual]].sum() > USUAL_SHARE * counts[commonest].sum() and len(usual) > 1:
        commonest = commonest[usual]
    examples = near[:, first[commonest]]
    used = slots.in_use(bench, examples)

    seen = np.hstack([visited, offered])
    numbers, listed = look_up(slots.keys(examples), slots.keys(seen))
    seen_used = slots.in_use(bench, seen) if slots.padded else used[:, numbers] & listed

    def fitted(groups: list[np.ndarray]) -> tuple[Field, ...]:
        return tuple(Field.fit(rows, seen[slots.real], seen_used) for rows in groups if used[rows].any())

    sources = seen[:, listed][:, _some_of_each(bench.rng, numbers[listed], 8 * PILOT)]
    links = slots.copies(sources, subject.draw(sources)) | _exchanges(terrain, slots, seen, seen_used)
    return Stratified(slots, examples, used, np.log(counts[commonest]) / 2, fitted(_groups(len(used), links)))


def weighted_as_target(reference: Stratified, points: Points, log_density: np.ndarray) -> Stratified:
    """With each stratum's weight set to its mass, as these draws estimate it."""
    ratios, count = np.exp(log_density - points.log_mu - (log_density - points.log_mu).max()), len(reference.sizes)
    masses = np.bincount(points.offsets, ratios, count) + ratios.mean()
    return replace(
        reference, log_weights=reference.log_weights + np.log(masses / (np.bincount(points.offsets, None, count) + 1))
    )


def _some_of_each(rng: np.random.Generator, numbers: np.ndarray, size: int) -> np.ndarray:
    chances = 1 / np.bincount(numbers)[numbers]
    return rng.choice(len(numbers), size, p=chances / chances.sum())


def _exchanges(terrain: Terrain, slots: Slots, seen: np.ndarray, used: np.ndarray) -> set[tuple[int, int]]:
    """Slots whose values can be exchanged with no change in the log-density."""
    links, count = set(), len(slots.real)
    nearby = [(i, j) for i in range(count) for j in range(i + 1, min(i + 1 + NEIGHBOURS, count))]
    for i, j in nearby:
        if len(both := np.flatnonzero(used[i] & used[j])):
            x = seen[:, terrain.bench.rng.choice(both, 3)]
            y = x.copy()
            y[slots.real[[i, j]]] = x[slots.real[[j, i]]]
            if (x != y).any() and terrain.bench.alike(x, y):
                links.add((i, j))
    return links


def _groups(count: int, links: set[tuple[int, int]]) -> list[np.ndarray]:
    labels = np.arange(count)
    for i, j in links:
        labels[labels == labels[j]] = labels[i]
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
