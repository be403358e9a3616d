"""Profiles each integer: for several of its values, the reals climb to their peak, with the other integers held.

That shows how each real follows the integer, however tightly, before any walker has managed a step. It also weighs
far values of the integer by Laplace's method, and so is its search for modes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hastings.model.transforms import Transforms
from hastings.search.atlas import NEGLIGIBLE
from hastings.search.optimiser import Peak, climb, widths

_ROUNDS = 40
_LEAST_BATCH = 16
"""A round of refinement counts as at least so many knots, so that a jump in a path ends it soon."""
_LEAST_SHIFT = 0.25
"""In widths. A centre that moves less is not tied, since a climb ends only so near to its peak."""
_LEAST_GROWTH = np.log(2)
"""A width that changes less is taken as constant."""
_RELEVANT = 30.0
"""In log units below the heaviest. Lighter knots do not decide what is tied."""


@dataclass(frozen=True, eq=False)
class Slices:
    """The log-density with the reals unconstrained. A place has every coordinate, and a frame spans the reals."""

    log_density: Callable[[np.ndarray], np.ndarray]
    reals: np.ndarray
    transforms: Transforms
    """Of the reals."""

    def places(self, points: np.ndarray) -> np.ndarray:
        places = points.copy()
        places[..., self.reals] = self.transforms.apply(points[..., self.reals])[0]
        return places

    def points(self, places: np.ndarray) -> np.ndarray:
        points = places.copy()
        points[..., self.reals] = self.transforms.invert(places[..., self.reals])
        return points

    def heights(self, places: np.ndarray) -> np.ndarray:
        x = self.points(places)
        values = self.log_density(x) - self.transforms.apply(x[..., self.reals])[1].sum(axis=-1)
        return np.where(np.isfinite(values), values, -np.inf)


@dataclass(frozen=True, eq=False)
class Profile:
    """A row for each peak. The first is that of the base itself."""

    places: np.ndarray
    widths: np.ndarray
    """Of each real, with the others held."""
    log_masses: np.ndarray
    frame: np.ndarray
    """Of the first."""


def profile(slices: Slices, base: np.ndarray, frame: np.ndarray, changes: list[tuple[int, float]]) -> Profile:
    """From the place ``base``. Each change is an integer's coordinate, and a value for it."""
    reals, starts = slices.reals, np.tile(base, (len(changes) + 1, 1))
    for start, (j, value) in zip(starts[1:], changes, strict=True):
        start[j] = value
    if not len(reals):
        return Profile(starts, starts[:, :0], slices.heights(starts), frame)
    peaks = climb(slices.heights, starts, frame, _ROUNDS)
    if not peaks or (np.delete(peaks[0].place - base, reals) != 0).any():
        peaks.insert(0, Peak(base, float(slices.heights(base)), frame))
    return _measured(slices, peaks, peaks[0].frame)


def _measured(slices: Slices, peaks: list[Peak], frame: np.ndarray) -> Profile:
    axes = np.eye(len(frame))[:, slices.reals] * np.linalg.norm(frame[slices.reals], axis=1)
    found = np.array([widths(slices.heights, peak.place, peak.height, axes) for peak in peaks]) * axes.sum(axis=0)
    log_masses = np.array([peak.height for peak in peaks]) + np.log(found).sum(axis=1)
    return Profile(np.array([peak.place for peak in peaks]), found, log_masses, frame)


def refined(slices: Slices, found: Profile, integers: np.ndarray, most: int) -> Profile:
    """With up to ``most`` further knots. Each halves a gap that matters, where a real's path bends within its width."""
    while most > 0 and len(slices.reals):
        middles = np.vstack([_bent_gaps(found, j, slices.reals) for j in integers.tolist()])[:most]
        middles[:, integers] = np.floor(middles[:, integers])
        if not len(middles) or not (peaks := climb(slices.heights, middles, found.frame, _ROUNDS)):
            break
        new, most = _measured(slices, peaks, found.frame), most - max(len(middles), _LEAST_BATCH)
        joined = (
            np.concatenate([getattr(found, key), getattr(new, key)]) for key in ("places", "widths", "log_masses")
        )
        found = Profile(*joined, frame=found.frame)  # type: ignore[misc]
    return found


def _rows(found: Profile, j: int) -> np.ndarray:
    """The knots of the integer at coordinate j, in order."""
    rows = np.append(0, np.flatnonzero(found.places[:, j] != found.places[0, j]))
    return rows[np.argsort(found.places[rows, j])]


def _bent_gaps(found: Profile, j: int, reals: np.ndarray) -> np.ndarray:
    """The middle of each. A line misses a curve there by about an eighth of its second derivative times gap²."""
    rows = _rows(found, j)
    places, gaps = found.places[rows], np.diff(found.places[rows, j])[:, None]
    if len(rows) < 3:
        return places[:0]
    bends = np.abs(np.diff(np.diff(places[:, reals], axis=0) / gaps, axis=0)) / ((gaps[1:] + gaps[:-1]) / 2)
    bends = np.pad(bends, ((1, 1), (0, 0)), "edge")
    misses = (bends[1:] + bends[:-1]) / 2 * gaps**2 / 8 / np.minimum(found.widths[rows[1:]], found.widths[rows[:-1]])
    heavier = np.maximum(found.log_masses[rows[1:]], found.log_masses[rows[:-1]])
    wanted = (gaps[:, 0] > 1) & (misses.max(axis=1) > _LEAST_SHIFT) & (heavier > found.log_masses.max() - NEGLIGIBLE)
    return ((places[1:] + places[:-1]) / 2)[wanted]


def table(found: Profile, j: int, reals: np.ndarray) -> np.ndarray:
    """That of the integer at coordinate j, as the kernel reads it."""
    rows = _rows(found, j)
    centres, log_widths = found.places[rows][:, reals], np.log(found.widths[rows] / found.widths[0])
    ranks = np.argsort(-found.log_masses[rows])
    relevant = ranks[: max(2, np.sum(found.log_masses[rows] > found.log_masses[rows].max() - _RELEVANT))]
    scaled = np.ptp(log_widths[relevant], axis=0) > _LEAST_GROWTH
    tied = np.flatnonzero(scaled | (np.ptp(centres[relevant], axis=0) > _LEAST_SHIFT * found.widths[0]))
    ties = [np.concatenate([[i], centres[:, i], log_widths[:, i] * scaled[i]]) for i in tied]
    return np.concatenate([[len(rows), len(tied)], found.places[rows, j], *ties])
