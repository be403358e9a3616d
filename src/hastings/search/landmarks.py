"""A few of the far points that a search saw, by which a later run can tell whether that search still holds.

Data that change a little change every depth in proportion. A new mode, or a wider prior, lifts the points on its side
far more than the rest. Such a point sends the run back to a full search, and so does a climb from the points that rose
most, if it ends anywhere but at home.
"""

from dataclasses import dataclass, replace

import numpy as np

from hastings.search.atlas import NEGLIGIBLE
from hastings.search.modes import Found
from hastings.search.optimiser import Peak, climb
from hastings.search.surface import Surface
from hastings.search.valleys import has_valley

MOST_LESSER = 6
"""With more peaks that did not matter, the density is rugged, and a change in the data may raise one never seen."""
_FEWEST, _EACH, _MOST = 48, 32, 1024
"""Landmarks: so many and more for each coordinate, which is about a twentieth of the calls of a search."""
_CLEAR = 10.0
"""A landmark lies this far below the top, and a unit more for each coordinate. The draws vouch for what is nearer."""
_DEEPEST = 1e12
"""Below this, a depth may be all rounding, and counts as no density at all."""
_LEAP = 10.0
"""A depth that fell by this factor more than the typical one did is no mere change of data."""
_RISE = 0.95
"""A landmark whose distance is below this share of what the others suggest is worth a climb."""
_ROUNDS = 16
"""Of a climb. One that is near a mode gets there sooner."""
_SAFE = 3 * NEGLIGIBLE
"""A lesser peak that is still this far down, and half as far as it was, is left alone."""


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: np.ndarray
    depths: np.ndarray
    """Below the top of the heaviest mode, when the search was made. Infinite where there was no density."""
    lesser: int
    """The first so many are the tops of peaks that did not matter."""

    def packed(self) -> np.ndarray:
        return np.column_stack([self.points, self.depths, np.arange(len(self.depths)) < self.lesser])

    @staticmethod
    def unpacked(table: np.ndarray) -> "Landmarks":
        return Landmarks(table[:, :-2], table[:, -2], int(table[:, -1].sum()))


def choose_landmarks(found: Found, top: float) -> Landmarks:
    """Evenly through all that the search saw. It takes no calls and no random numbers."""
    surface, dim = found.surface, found.surface.space.dim
    lesser = [np.append(peak.place, peak.height) for peak in map(surface.natural, found.lesser[: MOST_LESSER + 1])]
    seen = np.vstack([np.empty((0, dim + 1)), *found.seen])
    seen = seen[(top - seen[:, dim] > _CLEAR + dim) & surface.space.contains(seen[:, :dim])]
    count = min(len(seen), _MOST if np.isfinite(surface.cycles) else min(_FEWEST + _EACH * dim, _MOST))
    table = np.vstack([np.empty((0, dim + 1)), *lesser, seen[np.linspace(0, len(seen) - 1, count).astype(int)]])
    return Landmarks(table[:, :dim], top - table[:, dim], len(lesser))


def what_changed(surface: Surface, landmarks: Landmarks, homes: list[Peak], top: float, stretch: np.ndarray) -> str:
    """Why the search must be made again, or nothing.

    ``homes`` has a peak on the user's scale in each known mode, and ``stretch`` is the factor by which the change that
    was seen in those modes would alter each landmark's distance.
    """
    dim, before, now = surface.space.dim, landmarks.depths, top - surface.log_density(landmarks.points)
    known, is_top = before < _DEEPEST, np.arange(len(now)) < landmarks.lesser
    ratios = np.sqrt(now.clip(0, _DEEPEST) / before.clip(1, _DEEPEST))  # of distances
    ratios /= np.minimum(stretch, np.median(ratios[known]) if known.any() else 1.0)
    if (leapt := (ratios**2 < 1 / _LEAP) | (now < 0) & ~is_top).any():
        where = surface.space.show_roughly(landmarks.points[np.where(leapt, now, np.inf).argmin()])
        return f"the density has risen far from the earlier draws, as at {where}"

    risen = np.argsort(np.where(is_top, np.inf, ratios))[: 2 + dim // 5]
    nearer = np.flatnonzero(is_top & (now < before - 1) & (now < np.maximum(before / 2, _SAFE + dim)))
    starts = landmarks.points[np.union1d(risen[ratios[risen] < _RISE], nearer)]
    homes = list(map(surface.unconstrained, homes))
    above = [replace(home, height=np.inf) for home in homes]  # so that a climb ends as soon as it is near one
    for peak in climb(surface.heights, surface.places(starts), homes[0].frame, _ROUNDS, above) if len(starts) else ():
        is_heavy = peak.log_mass > max(home.log_mass for home in homes) - NEGLIGIBLE - dim
        if is_heavy and all(has_valley(surface, home, peak) for home in homes):
            return f"there is another peak, near {surface.space.show_roughly(surface.points(peak.place))}"
    return ""
