"""The peaks that climbs have ended on: which are new, which belong to one mode, and which are images of another."""

import itertools
from dataclasses import replace

import numpy as np

from hastings.search.groups import Domain, Group, act
from hastings.search.optimiser import Peak, climb, polish
from hastings.search.slabs import FAINT
from hastings.search.surface import Surface
from hastings.search.symmetries import Symmetries
from hastings.search.valleys import has_valley, on_one_ridge

NEGLIGIBLE = 12.0
"""A mode whose mass is this many log units below the heaviest's does not matter."""
_HOPELESS = 3 * NEGLIGIBLE
"""A climb's own estimate of a mass is rough. None is refined from below this and a unit for each coordinate."""
_NEIGHBOURS = 3
"""A new peak is compared with so many of the nearest."""
_SAME_HEIGHT = 0.1
_MOST_RIDGES = 4
"""A sphere has every symmetry, and is one mode. So many that lead along a ridge end the trial of the rest."""
_SPIKE_RISE = 2.0
"""A narrower peak this far above another, with no valley between them, is a spike on it."""
_UNDERFLOWING, _UNRESOLVED = 1e-100, 1e-9
"""Widths that floating point is about to lose: outright, and as a share of the place."""
_FEWEST_TIED = 4
"""A true summit may be as narrow in a few coordinates, such as a pulsar's frequency and epoch."""


def _ends_a_neck(top: Peak) -> bool:
    """A climb down a funnel goes on until rounding stops it, which keeps its widths and its mass too large."""
    widths = top.conditional_widths
    unresolved = np.count_nonzero(widths < _UNRESOLVED * np.abs(top.place))
    return bool(widths.min() < _UNDERFLOWING or unresolved >= (_FEWEST_TIED if top.summit else 1))


class Atlas:
    """Peaks are in the surface's coordinates, and in the fundamental domain of the symmetries found so far."""

    def __init__(self, surface: Surface, rng: np.random.Generator) -> None:
        self.surface, self.rng, space = surface, rng, surface.space
        self.peaks: list[Peak] = []
        """Heaviest first."""
        self.lesser: list[Peak] = []
        """Those too light to refine. They tell how rugged the density is."""
        self.symmetries = Symmetries(surface.log_density, space.low, space.high)
        self.domain = Domain(Group(space.dim), self.symmetries.mirror, np.zeros(space.dim), np.ones(space.dim))
        self._labels, self._matching = itertools.count(), False

    @property
    def chief(self) -> Peak:
        return self.peaks[0]

    def mattering(self) -> list[Peak]:
        return [peak for peak in self.peaks if self.chief.log_mass - peak.log_mass < NEGLIGIBLE]

    def modes(self) -> list[Peak]:
        """The heaviest peak of each mode that matters."""
        heaviest = {peak.mode: peak for peak in reversed(self.mattering())}
        return sorted(heaviest.values(), key=lambda peak: -peak.log_mass)

    def highest(self, count: int) -> list[Peak]:
        return sorted(self.peaks + self.lesser, key=lambda peak: -peak.height)[:count]

    def ascend(self, x: np.ndarray, frames: np.ndarray, rounds: int) -> None:
        """Climb from points on the user's scale, and take in what is new."""
        tops = climb(self.surface.heights, self.surface.places(x), frames, rounds, self.peaks)
        for top in sorted((top for top in tops if np.isfinite(top.log_mass)), key=lambda peak: -peak.log_mass):
            top, known = self._folded(top), self.peaks
            if self.peaks and top.log_mass < self.chief.log_mass - _HOPELESS - len(top.place):
                if not any(top.is_beside(other) for other in self.lesser + self.peaks):
                    self.lesser.append(top)
            elif self._is_new(top):
                top = polish(self.surface.heights, top)
                if not np.isfinite(top.log_mass) or _ends_a_neck(top):  # then it replaces nothing after all
                    self.peaks = known
                elif self._is_new(top := self._folded(top)):
                    self._take(top)

    def add(self, peak: Peak, mode: int | None = None) -> None:
        peak = replace(peak, mode=next(self._labels) if mode is None else mode)
        self.peaks = sorted([*self.peaks, peak], key=lambda each: -each.log_mass)

    def _nearest(self, top: Peak) -> list[Peak]:
        return sorted(self.peaks, key=lambda peak: peak.distance2(top.place))[:_NEIGHBOURS]

    def _is_new(self, top: Peak) -> bool:
        """A far higher point on the slope of a known peak replaces it, since that one's climb had stalled.

        If it has less mass, and is much narrower, it is a spike on that peak, and both are kept.
        """
        joined = [peak for peak in self._nearest(top) if not has_valley(self.surface, peak, top)]
        spike_on = [
            peak
            for peak in joined
            if top.summit and top.height > peak.height + _SPIKE_RISE and top.log_mass > peak.log_mass - FAINT
        ]
        if any(top.height < peak.height + 1 or top.log_mass < peak.log_mass for peak in joined if peak not in spike_on):
            return False
        self.peaks = [peak for peak in self.peaks if peak not in joined or top.log_mass < peak.log_mass]
        return True

    def _take(self, top: Peak) -> None:
        """As another part of a known mode, as the sign of a symmetry, or as a mode of its own."""
        matters = self.peaks and self.chief.log_mass - top.log_mass < NEGLIGIBLE
        ridge = [
            peak.mode for peak in self._nearest(top) if matters and on_one_ridge(self.surface, peak, top, self.rng)
        ]
        if ridge:
            self._relabel(ridge[1:], ridge[0])
            return self.add(top, ridge[0])
        return None if self._matching and self._is_image(top) else self.add(top)

    def _is_image(self, top: Peak) -> bool:
        """Whether a new symmetry takes a peak of another mode to it. If so, that is adopted."""
        twins = [peak for peak in self.peaks if peak.mode != top.mode and abs(peak.height - top.height) < _SAME_HEIGHT]
        for twin in twins[:_NEIGHBOURS]:
            sources = self.symmetries.between(self.surface.natural(twin), self.surface.natural(top), self.rng)
            if sources is not None and self._adopt(sources, twin):
                return True
        return False

    def find_symmetries(self, elements: np.ndarray, peak: Peak) -> None:
        """Adopt those of the elements that hold, and lead from the peak to another mode. From then on, look for one
        behind any two peaks of equal height. That comes second, since it may give a less plain generator."""
        ridges = 0
        for sources in elements:
            image = self._folded(self._image(sources, peak))
            if any(other.mode == peak.mode and image.is_beside(other) for other in self.peaks):
                continue
            if self.symmetries.holds(sources, self.surface.natural(peak), self.rng):
                if not on_one_ridge(self.surface, peak, image, self.rng):
                    self._adopt(sources, peak)
                elif (ridges := ridges + 1) == _MOST_RIDGES:
                    break
        if not self._matching:
            self._matching = True
            while any(map(self._is_image, self.modes())):
                pass

    def join_ridges(self) -> None:
        """Try again between the nearest peaks of different modes, which later peaks may have brought together."""
        for peak in self.mattering():
            mode = next(each.mode for each in self.peaks if each.place is peak.place)
            others = [other for other in self.mattering() if other.mode != mode]
            if others and sum(each.mode == mode for each in self.peaks) + (not peak.summit) > 1:
                other = min(others, key=lambda other: peak.distance2(other.place) + other.distance2(peak.place))
                if on_one_ridge(self.surface, peak, other, self.rng):
                    self._relabel([other.mode], mode)

    def _relabel(self, old: list[int], new: int) -> None:
        self.peaks = [replace(peak, mode=new) if peak.mode in old else peak for peak in self.peaks]

    def _adopt(self, sources: np.ndarray, peak: Peak) -> bool:
        group, reference = self.domain.group.with_generator(sources), self.surface.natural(peak)
        if group.order == self.domain.group.order:
            return False
        self.domain = replace(self.domain, group=group, reference=reference.place, scale=reference.widths)
        self._fold_all()
        return True

    def _fold_all(self) -> None:
        known, self.peaks = self.peaks, []
        for peak in map(self._folded, known):
            if not any(peak.is_beside(other) and abs(peak.height - other.height) < 1 for other in self.peaks):
                self.peaks.append(peak)
        self.lesser = list(map(self._folded, self.lesser))

    def centre_domain(self) -> None:
        """Lay the domain about the heaviest mode. Where its walls cut another, add the pieces that fold elsewhere."""
        if not self.domain.group.generators:
            return
        chief = self.surface.natural(self.chief)
        self.domain = replace(self.domain, reference=chief.place, scale=chief.widths)
        self._fold_all()
        for peak in self.mattering():
            natural = self.surface.natural(peak)
            for point in natural.place + 1.5 * self.rng.normal(size=(32, len(peak.place))) @ natural.frame.T:
                piece = self._image(self._fold_of(point), peak)
                if not any(piece.is_beside(other) for other in self.peaks):
                    self.add(replace(piece, height=piece.height - 1), peak.mode)

    def _fold_of(self, point: np.ndarray) -> np.ndarray:
        """The element that folds a point, read from where its numbers go. They are first made distinct."""
        point = point + 1e-5 * self.domain.scale * self.rng.normal(size=len(point))
        gaps = np.abs(self.domain.fold(point[None]).T - np.append(point, self.domain.mirror - point))
        return np.where(self.symmetries.allowed, gaps, np.inf).argmin(axis=1)

    def _folded(self, peak: Peak) -> Peak:
        if not self.domain.group.generators:
            return peak
        return self._image(self._fold_of(self.surface.natural(peak).place), peak)

    def _image(self, sources: np.ndarray, peak: Peak) -> Peak:
        peak = self.surface.natural(peak)
        place, frame = act(sources, peak.place, self.domain.mirror), act(sources, peak.frame.T, np.zeros(1)).T
        return self.surface.unconstrained(replace(peak, place=place, frame=frame))
