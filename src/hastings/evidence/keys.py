"""The chart that turns a sum over discrete coordinates into an integral over real keys.

The keys are laid out so that, under the target, each is nearly a standard normal. An integer is the cell of the line
that its key falls in, and each cell has the chance that the draws gave it. A permutation is the ranks of its keys.
Real coordinates are their own keys.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from hastings.model.kinds import snap
from hastings.model.space import Space

MOST_CELLS = 64
"""An integer with more values than this has cells that span several, between its quantiles."""
_EDGE = 1e-9
"""Keeps a place inside its cell, in spite of rounding."""


@dataclass(frozen=True, eq=False)
class Keys:
    """The cells of all the tabled coordinates are in one row. The j-th one's chances add up from 2j to 2j + 1."""

    space: Space
    orderings: tuple[slice, ...]
    tabled: np.ndarray
    units: np.ndarray
    """The spacing of the values that each tabled coordinate took. A listed one has none."""
    ends: np.ndarray
    """Where each tabled coordinate's cells start in the row, and where the last one's end."""
    first: np.ndarray
    """Each cell's least value."""
    sites: np.ndarray
    """How many values it spans."""
    below: np.ndarray
    chance: np.ndarray

    @staticmethod
    def fitted(space: Space, states: np.ndarray) -> "Keys":
        layout, tabled = space.layout, space.discrete.copy()
        orderings = [layout.places[each.name] for each in layout.free if each.form == "permutation"] if layout else []
        for place in orderings:
            tabled[place] = False
        units = np.array([_unit(space, j, states[:, j]) for j in np.flatnonzero(tabled).tolist()])
        cells = list(map(_cells, states.T[tabled], units))
        rows = [
            (first, sites, 2 * j + chance.cumsum() - chance, chance) for j, (first, sites, chance) in enumerate(cells)
        ]
        ends = np.cumsum([0, *(len(row[0]) for row in rows)])
        return Keys(space, tuple(orderings), np.flatnonzero(tabled), units, ends, *np.hstack([np.empty((4, 0)), *rows]))

    @property
    def real_space(self) -> Space:
        """That of the points."""
        space, zeros = self.space, np.zeros(self.space.dim)
        low, high = np.where(space.discrete, -np.inf, space.low), np.where(space.discrete, np.inf, space.high)
        return replace(space, low=low, high=high, unit=zeros, origin=zeros, listed=zeros > 0, labels=(), layout=None)

    def points(self, states: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        points, cells = states.copy(), np.empty((len(states), len(self.tabled)), int)
        for place in self.orderings:
            ranks = states[:, place].astype(int)
            points[:, place] = np.take_along_axis(np.sort(rng.normal(size=ranks.shape)), ranks, axis=1)
        for k, j in enumerate(self.tabled):
            start, end = self.ends[k : k + 2]
            cells[:, k] = start + np.maximum(np.searchsorted(self.first[start:end], states[:, j], "right") - 1, 0)
        units, gaps = self.units, states[:, self.tabled] - self.first[cells]
        site = np.where(units > 0, np.round(gaps / np.where(units > 0, units, 1), 6), np.where(gaps == 0, 0, -1))
        within = (site + rng.random(site.shape)) / self.sites[cells]
        shares = self.below[cells] - 2 * np.arange(len(self.tabled)) + self.chance[cells] * within
        points[:, self.tabled] = ndtri(shares.clip(_EDGE, 1 - _EDGE))
        covered = ((site >= 0) & (site % 1 == 0) & (site < self.sites[cells])).all(axis=1)
        return points, np.where(covered, self._log_factor(points, cells), np.inf)

    def states(self, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        states = points.copy()
        for place in self.orderings:
            states[:, place] = points[:, place].argsort().argsort()
        shares = ndtr(np.nan_to_num(points[:, self.tabled])).clip(_EDGE, 1 - _EDGE) + 2 * np.arange(len(self.tabled))
        cells = np.searchsorted(self.below, shares) - 1
        site = np.floor(((shares - self.below[cells]) / self.chance[cells]).clip(0, 1 - _EDGE) * self.sites[cells])
        states[:, self.tabled] = self.first[cells] + site * self.units
        for j in np.flatnonzero(self.space.unit % 1):
            states[:, j] = snap.py_func(states[:, j], self.space.origin[j], self.space.unit[j])
        return states, self._log_factor(points, cells)

    def _log_factor(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The density of the keys given the state: a standard normal's, over the state's chance under that law."""
        keys = points[:, self.space.discrete]
        log_orderings = sum(math.lgamma(place.stop - place.start + 1) for place in self.orderings)
        log_chances = np.log(self.chance / self.sites)[cells].sum(axis=1) - log_orderings
        return -0.5 * (keys**2 + math.log(2 * math.pi)).sum(axis=1) - log_chances


def _unit(space: Space, j: int, values: np.ndarray) -> float:
    if space.listed[j]:
        return 0.0
    return space.unit[j] * max(np.gcd.reduce(np.rint((values - values[0]) / space.unit[j]).astype(np.int64)), 1)


def _cells(values: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Only values within the range of the draws are offered, so the function is not asked about an index that it has
    never met. The walkers' later visits to any others measure their mass."""
    first, counts = np.unique(values, return_counts=True)
    sites = np.ones(len(first))
    if len(first) > MOST_CELLS and unit:
        end = first[-1] + unit
        first = np.unique(np.quantile(values, np.arange(MOST_CELLS) / MOST_CELLS, method="lower"))
        sites, counts = np.rint(np.diff(first, append=end) / unit), np.histogram(values, [*first, end])[0]
    return first, sites, counts / counts.sum()
