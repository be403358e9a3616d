"""The statistics of pairs (x, y), summed batch by batch. Every term lies in [-1, 1].

Pairs arrive as scores, ``(rows, pairs)``: views of the state that are about standard normal under the reference.
Counting pairs in cells first makes every statistic that is constant on each cell almost free.
"""

from typing import Any

import numpy as np

from hastings.auditing.evidence import NONE, Family

MOST_CROSSED = 64
"""The most coordinates that are also tested two at a time."""

_CENTRES = np.arange(-3.25, 3.5, 0.5)
_LENGTHS = np.arange(6) + 0.5
_BINS = len(_CENTRES)


def _bin(scores: np.ndarray) -> np.ndarray:
    return (2 * scores + _BINS / 2).clip(0, _BINS - 1).astype(np.intp)


def _tamed(scores: np.ndarray) -> np.ndarray:
    return (0.4 * scores).clip(-1, 1)


def _regions() -> np.ndarray:
    """Indicators of each bin, of each two neighbours, of each tail, and of both tails."""
    each, lower = np.eye(_BINS), np.tri(_BINS)[1:-1]
    return np.vstack([each, each[1:] + each[:-1], lower, 1 - lower, (lower + lower[:, ::-1])[:4]])


def _outer(places: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.einsum("ap,bl->plab", places, lengths).reshape(places.shape[1] * lengths.shape[1], -1)


_EVEN, _SLOPE, _LONGER = np.ones(_BINS), _CENTRES / 3.25, _LENGTHS / _LENGTHS[-1]
_BY_LENGTH = np.array([_LONGER**0, _LONGER, _LONGER**2, _LENGTHS < 1, _LENGTHS > 3, (3 * _LONGER - 1).clip(-1, 1)])
_SHAPES = np.array([_EVEN, _SLOPE, np.tanh(_CENTRES), _tamed(_CENTRES) ** 2 * 1.2 - 0.2, np.sin(2 * _CENTRES)])
_BROAD_FLOWS, _LOCAL_FLOWS = _outer(_SHAPES, _BY_LENGTH), _outer(_regions(), _BY_LENGTH)
_BOWLS = [(_CENTRES**2 / edge**2).clip(0, 1) for edge in (1.5, 2.5, 3.25)]
_RAMPS = [(0.5 + _CENTRES / (2 * edge)).clip(0, 1) for edge in (1.5, 3.25)]
_BROAD_MASSES = np.array([g for shape in _BOWLS + _RAMPS for g in (shape, 1 - shape)])


def usual_lengths(steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, about the sd of the steps that change it."""
    weights = weights + 1e-300
    return 1.25 * (np.abs(steps) @ weights + 1e-300) / ((steps != 0) @ weights + 1e-300)


class Flows:
    """Reversibility: with each pair weighted by its chance of acceptance, every antisymmetric statistic has mean 0.

    A pair's cell is where its midpoint lies and how long its step is, which is the same in both directions.
    """

    def __init__(self, owners: np.ndarray, lengths: np.ndarray, crossed: np.ndarray, beside: np.ndarray) -> None:
        """``owners`` and ``lengths`` give each row's coordinate and usual step. The first rows are ``crossed``."""
        self.owners, self.lengths, self.crossed, self.beside = owners, lengths[:, None], crossed, beside
        self.cells = np.zeros((2, len(owners), _BINS * len(_LENGTHS)))
        self.crosses = np.zeros((2, len(crossed), len(beside)))

    @staticmethod
    def of_scores(steps: np.ndarray, weights: np.ndarray) -> "Flows":
        """For rows that belong to no coordinate, from a pilot's steps."""
        return Flows(np.full(len(steps), NONE), usual_lengths(steps, weights), np.empty(0, int), np.empty(0, int))

    def add(self, middle: np.ndarray, step: np.ndarray, weights: np.ndarray, beside: Any = None) -> None:
        step = step * (1.5 / self.lengths)
        cell = _bin(middle) * len(_LENGTHS) + np.minimum(np.abs(step), len(_LENGTHS) - 1).astype(np.intp)
        cell += self.cells.shape[2] * np.arange(len(step))[:, None]
        terms = (np.sign(step) * weights).ravel()
        for total, values in zip(self.cells, (terms, terms * terms), strict=True):
            total += np.bincount(cell.ravel(), values, total.size).reshape(total.shape)
        if self.crosses.size:
            pushes, places = _tamed(step[: len(self.crossed)]) * weights, _tamed(beside)
            self.crosses += pushes @ places.T, pushes**2 @ places.T**2

    def families(self) -> list[Family]:
        (sums, squares), owners = self.cells, self.owners[:, None]
        families = [Family(sums @ each, squares @ each**2, owners) for each in (_BROAD_FLOWS, _LOCAL_FLOWS)]
        if self.crosses.size:
            families.append(Family(self.crosses[0], self.crosses[1], self.crossed[:, None], self.beside))
        return [family.both_ways() for family in families]


class Masses:
    """Invariance: for 0 ≤ g ≤ 1, the term g(y) h - g(x) has mean at most 0. ``invariance.py`` defines h."""

    def __init__(self, owners: np.ndarray, crossed: np.ndarray) -> None:
        self.owners, self.crossed = owners, crossed
        self.cells = np.zeros((3, len(owners), _BINS * _BINS))
        self.crosses = np.zeros((3, len(crossed) + 1, len(crossed) + 1))

    def add(self, before: np.ndarray, after: np.ndarray, h: np.ndarray) -> None:
        cell = (_bin(before) * _BINS + _bin(after) + _BINS * _BINS * np.arange(len(before))[:, None]).ravel()
        for total, values in zip(self.cells, (None, np.tile(h, len(before)), np.tile(h * h, len(before))), strict=True):
            total += np.bincount(cell, values, total.size).reshape(total.shape)
        # For g = (1 ± t_j t_k)/2, twice the term is (h - 1) ± e. These are the sums of e, e (h - 1) and e².
        x, y = (np.vstack([_tamed(each[: len(self.crossed)]), np.ones(len(h))]) for each in (before, after))
        xx, yy, xy = x * x, y * y * h, x * y
        self.crosses += (
            (y * h) @ y.T - x @ x.T,
            (y * (h * (h - 1))) @ y.T - (x * (h - 1)) @ x.T,
            yy @ yy.T - 2 * (xy * h) @ xy.T + xx @ xx.T,
        )

    def absorb(self, other: "Masses") -> None:
        self.cells += other.cells
        self.crosses += other.crosses

    def families(self) -> list[Family]:
        (count, h, h2), families = self.cells, []
        for g in (_BROAD_MASSES, _regions()):
            left, came = np.repeat(g, _BINS, axis=1).T, np.tile(g, _BINS).T
            squares = h2 @ came**2 - 2 * h @ (came * left) + count @ left**2
            families.append(Family(h @ came - count @ left, squares, self.owners[:, None]))
        j, k = np.triu_indices(len(self.crossed), m=len(self.crossed) + 1)
        (e, mixed, e2), (lost, _, lost2) = self.crosses[:, j, k], self.crosses[:, -1, -1]
        signs, names = np.array([[1], [-1]]), np.append(self.crossed, NONE)
        squares = (lost2 + 2 * signs * mixed + e2) / 4
        return [*families, Family((lost + signs * e) / 2, squares, names[j], np.where(j == k, NONE, names[k]))]


class Visits:
    """For listed states: no state gains more than it loses, and nor does the set that gained in earlier batches."""

    def __init__(self, states: int) -> None:
        self.each, self.learned = np.zeros((2, states)), np.zeros((2, 1))

    def add(self, left: np.ndarray, came: np.ndarray, losses: np.ndarray, gains: np.ndarray) -> None:
        """The numbers of two different states for each pair, and the weight that one loses and the other gains."""
        g = (0.5 + self.each[0] / (self.each[1] + 30) * self._contrast()).clip(0, 1)
        terms = g[came] * gains - g[left] * losses
        self.learned[:, 0] += terms.sum(), terms @ terms
        for states, values in ((came, gains), (left, -losses)):
            self.each += [np.bincount(states, values**power, len(g)) for power in (1, 2)]

    def _contrast(self) -> float:
        rates, seen = self.each[0] / (self.each[1] + 30), self.each[1]
        return 0.25 / np.sqrt((rates**2 @ seen + 1e-9) / (seen.sum() + 1))

    def families(self) -> list[Family]:
        return [Family(*self.each), Family(*self.learned)]
