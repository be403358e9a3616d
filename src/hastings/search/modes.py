"""The search for modes: climb from the start, scatter widely about each mode found, and climb from what is new."""

import math
from dataclasses import dataclass

import numpy as np

from hastings.covariance import triangle
from hastings.model.space import Space
from hastings.model.transforms import Transforms, of_bounds
from hastings.search.optimiser import Heights, Peak, climb, polish, widths
from hastings.search.slabs import FAINT, find_slabs
from hastings.search.tails import heavy_tailed

REACH = 200.0
"""How many widths from a mode the scatter goes."""
NEGLIGIBLE = 12.0
"""A mode whose mass is this many log units below the heaviest's does not matter."""
MOST_MODES = 32
MOST_SCATTERS = 6


@dataclass(frozen=True, eq=False)
class Found:
    transforms: Transforms
    peaks: list[Peak]
    """Those that matter, in transformed coordinates, heaviest first; and then their slabs."""
    complete: bool
    """False if the search was still finding modes that matter when it had to stop."""
    heavy: np.ndarray
    """Which coordinates have tails that fall as a low power."""


def find_modes(log_density: Heights, space: Space, starts: np.ndarray, rng: np.random.Generator) -> Found:
    """``starts`` are distinct points of finite density."""
    search = _Search(log_density, space, starts[0], rng)
    places = search.transforms.apply(starts)[0]
    values = search.heights(places)
    first, height = places[values.argmax()], values.max()
    guess = np.diag(np.where(search.transforms.kind > 0, 1.0, np.maximum(np.abs(first), 1.0)))
    frame = guess * widths(search.heights, first, height, guess)
    near = first + rng.normal(size=(32, len(first))) @ guess
    near_values = search.heights(near)
    near = near[np.isfinite(near_values)][:7], near_values[np.isfinite(near_values)][:7]
    search.ascend(np.vstack([places, near[0]]), np.append(values, near[1]), frame)

    # In a funnel every climb ends deep in the neck, where there is less mass than around the start itself.
    noise = rng.normal(size=(64, len(first)))
    log_weights = search.heights(first + noise @ frame.T) + (noise**2).sum(axis=1) / 2
    here = Peak(first, np.logaddexp.reduce(log_weights) - math.log(len(noise)), frame)
    if not search.peaks or here.log_mass > search.peaks[0].log_mass + 3:
        search.peaks = [here, *(peak for peak in search.peaks if search.apart(peak, Peak(first, height, frame)))]

    complete = search.explore()
    chief = search.untransformed(search.peaks[0])
    heavy = heavy_tailed(log_density, space, chief.place, chief.height, np.linalg.norm(chief.frame, axis=1), rng)
    peaks = search.mattering()[:MOST_MODES]
    peaks += [slab for peak in peaks[:MOST_SCATTERS] for slab in find_slabs(search.heights, peak, peaks, rng)]
    return Found(search.transforms, peaks[:MOST_MODES], complete, heavy & (search.transforms.kind == 0))


class _Search:
    def __init__(self, log_density: Heights, space: Space, start: np.ndarray, rng: np.random.Generator) -> None:
        self.log_density, self.space, self.rng, self.dim = log_density, space, rng, len(start)
        self.transforms = of_bounds(self.space, start, 1e6 * np.maximum(np.abs(start), 1.0))
        self.peaks: list[Peak] = []

    def heights(self, places: np.ndarray) -> np.ndarray:
        x = self.transforms.invert(places)
        values = self.log_density(x) - self.transforms.apply(x)[1].sum(axis=-1)
        return np.where(np.isfinite(values), values, -np.inf)

    def mattering(self) -> list[Peak]:
        return [peak for peak in self.peaks if self.peaks[0].log_mass - peak.log_mass < NEGLIGIBLE]

    def summits(self) -> list[Peak]:
        return [peak for k, peak in enumerate(self.mattering()) if peak.summit or k == 0]

    def ascend(self, places: np.ndarray, values: np.ndarray, frame: np.ndarray) -> None:
        """Climb, and add the new peaks. The first climbs get more rounds, since they have no good frame."""
        rounds = 30 + 2 * min(self.dim, 40) + 60 * (not self.peaks)
        tops = climb(self.heights, places, values, frame, self.peaks, rounds)
        for top in sorted(tops, key=lambda peak: -peak.log_mass):
            hopeless = self.peaks and top.log_mass < self.peaks[0].log_mass - 3 * NEGLIGIBLE - self.dim
            if hopeless or not np.isfinite(top.log_mass) or not self._is_new(top):
                continue
            top = polish(self.heights, top)
            if np.isfinite(top.log_mass) and self._is_new(top):
                self.peaks = sorted([*self.peaks, top], key=lambda peak: -peak.log_mass)

    def _is_new(self, top: Peak) -> bool:
        """A far higher point on the slope of a known peak replaces it, since that one's climb had stalled.

        If it has less mass, and is much narrower, it is a spike on that peak, and both are kept.
        """
        nearest = sorted(self.peaks, key=lambda peak: np.sum(peak.standardise(top.place) ** 2))[:3]
        joined = [peak for peak in nearest if not self.apart(peak, top)]
        spike_on = [
            peak
            for peak in joined
            if top.summit and top.height > peak.height + 2 and top.log_mass > peak.log_mass - FAINT
        ]
        if any(top.height < peak.height + 1 or top.log_mass < peak.log_mass for peak in joined if peak not in spike_on):
            return False
        self.peaks = [peak for peak in self.peaks if peak not in joined or top.log_mass < peak.log_mass]
        return True

    def apart(self, one: Peak, other: Peak) -> bool:
        """Whether a valley lies between them."""
        if np.sum(one.standardise(other.place) ** 2) + np.sum(other.standardise(one.place) ** 2) < 8:
            return False
        along = np.linspace(0, 1, 34)[1:-1, None]
        return self.heights(one.place + along * (other.place - one.place)).min() < min(one.height, other.height) - 0.3

    def explore(self) -> bool:
        """Scatter about each mode that matters, and climb until that finds nothing new."""
        x, values, scattered = np.empty((0, self.dim)), np.empty(0), list[Peak]()
        while len(self.summits()) <= MOST_MODES:
            before = self.summits()
            fresh = [peak for peak in before if peak not in scattered]
            if fresh and len(scattered) < MOST_SCATTERS:
                scattered.append(fresh[0])
                points = self._scatter(fresh[0])
                found = self.log_density(points)
                x, values = np.vstack([x, points[found > -np.inf]]), np.append(values, found[found > -np.inf])
            if len(chosen := self._unexplained(x, values)):
                places, log_slope = self.transforms.apply(x[chosen])
                self.ascend(places, values[chosen] - log_slope.sum(axis=1), self.peaks[0].frame)
                x, values = np.delete(x, chosen, axis=0), np.delete(values, chosen)
            grew = any(peak not in before for peak in self.summits())
            if not grew and (len(fresh) <= 1 or len(scattered) == MOST_SCATTERS):
                return True
        return False

    def untransformed(self, peak: Peak) -> Peak:
        """The peak on the user's own scale, to first order."""
        x = self.transforms.invert(peak.place)
        log_slope = self.transforms.apply(x)[1]
        return Peak(x, peak.height + log_slope.sum(), peak.frame * np.exp(-log_slope)[:, None])

    def _scatter(self, peak: Peak) -> np.ndarray:
        """Points at every distance from a mode, across the bounds, and at its mirror images and relabellings.

        A narrow mode stands out from a wide one's slope only nearby, which takes more points in more dimensions.
        """
        rng, dim, plain = self.rng, self.dim, self.untransformed(peak)
        count = 128 * min(2 + dim * dim, 96)
        directions = rng.normal(size=(count, dim))
        directions[: count // 16] *= rng.random((count // 16, dim)) < 1.5 / dim
        directions[count // 16 : count // 8] = np.sign(directions[count // 16 : count // 8])
        radii = np.where(rng.random(count) < 0.6, 8 * 6 ** rng.random(count), 3 * (REACH / 3) ** rng.random(count))
        offsets = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
        x = plain.place + offsets @ triangle(plain.frame).T

        # A factor of a thousand in a positive parameter is far enough.
        curved, reach = np.flatnonzero(self.transforms.kind), slice(0, None, 8)
        transformed = peak.place + offsets[reach] @ triangle(peak.frame).T
        transformed[:, curved] = transformed[:, curved].clip(peak.place[curved] - 7, peak.place[curved] + 7)
        x[reach] = self.transforms.invert(transformed)
        boxed = np.isfinite(self.space.high - self.space.low)
        low, high, inner = self.space.low[boxed], self.space.high[boxed], x[:, boxed]
        anywhere = (np.arange(count) % 4 == 1)[:, None] | (inner <= low) | (inner >= high)
        x[:, boxed] = np.where(anywhere, rng.uniform(low, high, inner.shape), inner)

        flips = np.where(rng.random((4 * dim, dim)) < np.linspace(1 / dim, 1, 4 * dim)[:, None], -1.0, 1.0)
        swaps = rng.permuted(np.tile(np.arange(dim), (min(dim * dim, 64), 1)), axis=1)
        x = np.vstack([x, np.unique(np.vstack([plain.place * flips, plain.place[swaps]]), axis=0)])
        return x[self.space.contains(x)]

    def _unexplained(self, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Which points to climb from: those highest above what the known modes predict, and a few at random."""
        plain = [self.untransformed(peak) for peak in self.peaks]
        top = max(peak.height for peak in plain)
        predicted = np.min([top - peak.height + (peak.standardise(x) ** 2).sum(axis=1) / 2 for peak in plain], axis=0)
        far = np.flatnonzero(predicted > 4 + self.dim)
        share = ((top - values) / predicted)[far]
        each = 4 if self.dim > 2 else 8
        highest = far[share < 0.8][np.argsort(-values[far][share < 0.8])]
        above = np.argsort(-values)[: min(np.count_nonzero(values > top + 0.01), 2)]
        return np.unique(np.r_[far[np.argsort(share)[:each]], highest[:each], self.rng.permutation(far)[:each], above])
