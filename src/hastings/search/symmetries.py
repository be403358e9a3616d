"""Finds relabellings and sign flips that leave the density as it is.

Exchanging two coordinates of a mode, or flipping some, is either such a symmetry or leads a climb to an image of the
mode. The image holds the mode's own numbers in other places, and pairing them off gives the whole relabelling.
"""

from collections.abc import Callable

import numpy as np

from hastings.search.groups import act
from hastings.search.optimiser import Peak

_TEST_POINTS = 12
TOLERANCE = 0.01
"""In log units. It allows for rounding in float32. A move between images is exact even if the symmetry is not."""
_TIE = 0.3
"""In widths. Numbers as near as this may have been paired wrongly, since climbs end only near a peak."""
_MOST_REPAIRS = 8


class Symmetries:
    """The signed permutations that the bounds allow. An element is given by its sources, as in ``groups.py``."""

    def __init__(self, log_density: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray) -> None:
        self.log_density, self.dim = log_density, len(low)
        alike = (low[:, None] == low) & (high[:, None] == high)
        self.flippable = np.isfinite(low) == np.isfinite(high)
        self.mirror = np.where(np.isfinite(high - low), low + high, 0.0)
        self.allowed = np.hstack([alike, alike & self.flippable])

    def simplest(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """``(n, dim)``: single flips and the flip of all; then exchanges, flips of pairs, and flips at random."""
        dim, places = self.dim, np.arange(self.dim)
        first, second = np.nonzero(np.triu(self.allowed[:, :dim], 1))
        chosen = rng.permutation(len(first))[:most]
        first, second = first[chosen, None], second[chosen, None]
        exchanges = np.where(places == first, second, np.where(places == second, first, places))
        pairs = rng.integers(dim, size=(2, min(2 * dim * dim, most), 1))
        singles = places == rng.permutation(dim)[:most, None]
        chances = np.linspace(1 / dim, 1, min(4 * dim, most))[:, None]
        flips = np.vstack(
            [singles, places >= 0, (places == pairs).any(axis=0), rng.random((len(chances), dim)) < chances]
        )
        flips = np.unique(flips & self.flippable, axis=0)
        return np.vstack([(places + dim * flips)[flips.any(axis=1)], exchanges])

    def holds(self, sources: np.ndarray, peak: Peak, rng: np.random.Generator) -> bool:
        return bool(self._mismatch(sources[None], self._test_points(peak, rng))[0] < TOLERANCE)

    def between(self, peak: Peak, image: Peak, rng: np.random.Generator) -> np.ndarray | None:
        """The symmetry that takes the one to the other, if there is one."""
        from scipy.optimize import linear_sum_assignment

        dim, places = self.dim, np.arange(self.dim)
        values, widths = np.append(peak.place, self.mirror - peak.place), np.tile(peak.widths, 2)
        gaps = np.abs(image.place[:, None] - values) / np.maximum(image.widths[:, None], widths)
        costs = np.where(self.allowed, gaps + 0.1 * np.abs(np.log(image.widths[:, None] / widths)), np.inf)
        costs[places, places] *= 0.5  # a coordinate that could stay in place probably does
        flipped = costs[:, dim:] < costs[:, :dim]
        columns = linear_sum_assignment(np.minimum(costs[:, :dim], costs[:, dim:]).clip(0, 1e6))[1]
        sources = columns + dim * flipped[places, columns]
        if gaps[places, sources].max() > 1:
            return None

        points, tied = self._test_points(peak, rng), self.allowed & (gaps < _TIE)
        mismatch = self._mismatch(sources[None], points)[0]
        for _ in range(_MOST_REPAIRS):
            if mismatch < TOLERANCE or not len(others := self._neighbours(sources, tied)):
                break
            mismatches = self._mismatch(others, points)
            if not mismatches.min() < mismatch:
                break
            sources, mismatch = others[mismatches.argmin()], mismatches.min()
        return sources if mismatch < TOLERANCE else None

    def _neighbours(self, sources: np.ndarray, tied: np.ndarray) -> np.ndarray:
        """The elements in which one coordinate takes another source that ties, and gives up its own in exchange."""
        found = []
        for j, source in zip(*np.nonzero(tied & (np.arange(2 * self.dim) != sources[:, None])), strict=True):
            other, holder = sources.copy(), np.argmax(sources % self.dim == source % self.dim)
            other[holder], other[j] = sources[j], source
            found.append(other)
        return np.unique(found, axis=0)[: 8 * self.dim]

    def _test_points(self, peak: Peak, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        points = (
            peak.place
            + rng.normal(size=(_TEST_POINTS, self.dim)) @ peak.frame.T * np.geomspace(0.1, 2, _TEST_POINTS)[:, None]
        )
        values = self.log_density(points)
        return points[values > -np.inf], values[values > -np.inf]

    def _mismatch(self, elements: np.ndarray, tests: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """For each element, the most that it changes the log-density."""
        points, values = tests
        if len(points) < 2:
            return np.full(len(elements), np.inf)
        return np.abs(self.log_density(act(elements, points, self.mirror)) - values[:, None]).max(axis=0)
