"""The search for modes: climb from the start; then look about each mode in several ways, and climb from what is new.

Its size is set by the counted work of a call and never by the clock, so a seed gives the same search on any machine.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.search import scatter
from hastings.search.atlas import Atlas
from hastings.search.groups import Domain, act
from hastings.search.optimiser import Peak, widths
from hastings.search.rays import FARTHEST, Falloff, describe_improper, follow_rays
from hastings.search.scans import INTERVALS, Scan, along, first_grid, scan_axes
from hastings.search.slabs import find_slabs
from hastings.search.surface import Surface
from hastings.search.symmetries import TOLERANCE
from hastings.search.valleys import DIP, beyond_valleys, has_valley

MOST_MODES = 32
_MOST_EXPLORED = 6
"""So many modes get a full look about them. The rest get a short scatter."""
_SCATTER_CYCLES = 5e8
"""For the long scatter about one mode: about a sixth of a second."""
_RUGGED_CYCLES, _FEWEST_RUGGED_CALLS = 8e9, 400_000
"""For all the scans of a rugged density together."""
_SCAN_CYCLES, _MOST_PIECES = 4e6, 16
"""For the first grids of all axes together, and the most pieces in one."""
_MOST_SHELLS = 8192
_REACH = 200.0
"""In widths. The scatter goes at least this far where there is no bound."""
_MOST_FACTOR = 30.0
"""By which the scatter changes a parameter with one bound. Several such changes at once can make an equation stiff."""
_FIRST_ROUNDS = 60
"""The first climbs have no good frame, so they get this many more."""
_CLIMBS = 4
"""From each kind of promising point, at a time."""
_REMEMBERED = 48
"""Points of a scatter for each coordinate, from which ``landmarks.py`` chooses. A scan keeps half as many."""
_RANKED, _FEWEST_SCANS = 6, 6
"""A rugged density is covered once the later half of its scans has added nothing to so many of its highest peaks."""
_RIVAL_SHARE = 0.1
"""Of the way from the last of those up to the first. Peaks of noise, far below a signal, displace each other without
end. So when the calls run out, a new peak that rose less than this does not count."""


@dataclass(frozen=True, eq=False)
class Found:
    surface: Surface
    peaks: list[Peak]
    """Those that matter, in the surface's coordinates, heaviest first; and then the slabs beneath them."""
    domain: Domain
    """The peaks lie in it. Each stands for all of its images."""
    tail_index: np.ndarray
    problems: tuple[str, ...]
    improper: bool = False
    lesser: tuple[Peak, ...] = ()
    """The peaks that do not matter."""
    seen: tuple[np.ndarray, ...] = ()
    """Some of the points of each scan and scatter, as rows that end with the log-density."""

    def describe_symmetry(self) -> str:
        space, element = self.surface.space, self.domain.group.generators[0][: self.surface.space.dim]
        moved = np.flatnonzero(element != np.arange(space.dim))
        j = moved[
            np.argmax(
                np.abs(act(element, self.domain.reference, self.domain.mirror) - self.domain.reference)[moved]
                / self.domain.scale[moved]
            )
        ]
        other = element[j] % space.dim
        condition = (
            f"{space.names[j]} > {self.domain.mirror[j] / 2:g}"
            if other == j
            else " < ".join(space.names[k] for k in sorted([j, other]))
        )
        return (
            f"The density is the same under {self.domain.group.order:,} relabellings or sign flips. The draws cover "
            "them all evenly, so the table mixes them, and run.modes lists one of each set. To keep just one, return "
            f"-inf unless a condition such as {condition} holds, or say so with bounds."
        )


def find_modes(surface: Surface, starts: np.ndarray, effort: float, rng: np.random.Generator, symmetric: bool) -> Found:
    """``starts`` are distinct points of finite density. With no ``effort``, only climb from them."""
    search = _Search(surface, effort, rng, symmetric)
    atlas, space, start = search.atlas, surface.space, search.begin(starts)
    falloff = search.explore(start)
    if falloff.improper.any():
        problem = describe_improper(space, falloff.improper)
        return Found(surface, [start], atlas.domain, falloff.tail_index, (problem,), improper=True)
    atlas.join_ridges()
    atlas.centre_domain()
    modes = atlas.modes()
    peaks = (modes + [peak for peak in atlas.mattering() if peak not in modes])[:MOST_MODES]
    slabs = [slab for peak in modes[:_MOST_EXPLORED] for slab in find_slabs(surface.heights, peak, peaks, rng)]
    problems = [_describe_rugged(space.names[axis], effort) for axis in search.uncovered[:1]]
    problems += [_TOO_MANY_MODES] * (len(modes) > MOST_MODES)
    found = Found(surface, (peaks + slabs)[:MOST_MODES], atlas.domain, falloff.tail_index, tuple(problems))
    lesser = [peak for peak in atlas.peaks if peak not in peaks] + atlas.lesser
    return replace(found, lesser=tuple(lesser), seen=tuple(search.seen))


_TOO_MANY_MODES = (
    f"The search found more than {MOST_MODES} modes that matter, which is more than a run can keep. Narrow the bounds, "
    "or use move=moves.Tempering(proposals.Gaussian()) with search=False."
)


def _describe_rugged(name: str, effort: float) -> str:
    return (
        f"The density is rugged in {name}, and the search has not covered it, so a higher peak may have been missed. "
        f"Narrow the bounds of {name}, or search further with search={10 * effort:g}. If init is at the peak that you "
        "want, search=False stays there."
    )


class _Search:
    def __init__(self, surface: Surface, effort: float, rng: np.random.Generator, symmetric: bool) -> None:
        self.surface, self.effort, self.rng, self.symmetric = surface, effort, rng, symmetric
        self.atlas, self.dim = Atlas(surface, rng), surface.space.dim
        self.uncovered: list[int] = []
        """The rugged axes that the scans through the heaviest mode gave up on."""
        self.seen: list[np.ndarray] = []
        self.rugged_calls = effort * max(_RUGGED_CYCLES / surface.cycles, _FEWEST_RUGGED_CALLS)
        # A narrow mode stands out from a wide one's slope only nearby, which takes more points in more dimensions.
        self.short_scatter = 80 * min(2 + self.dim**2, 96)
        self.rounds = 30 + 2 * min(self.dim, 40)

    def begin(self, starts: np.ndarray) -> Peak:
        """Climb from the starts and from a few points near them. Returns the best start, with its widths."""
        surface, atlas = self.surface, self.atlas
        places = surface.places(starts)
        values = surface.heights(places)
        first, height = places[values.argmax()], values.max()
        guess = np.diag(np.where(surface.transforms.kind > 0, 1.0, np.maximum(np.abs(first), 1.0)))
        frame = guess * widths(surface.heights, first, height, guess)
        near = first + self.rng.normal(size=(32 * bool(self.effort), self.dim)) @ guess
        near = near[np.isfinite(surface.heights(near))][:7]
        atlas.ascend(np.vstack([starts, surface.points(near)]), frame, self.rounds + _FIRST_ROUNDS)

        # In a funnel every climb ends deep in the neck, where there is less mass than around the start itself.
        noise = self.rng.normal(size=(64, self.dim))
        log_weights = surface.heights(first + noise @ frame.T) + (noise**2).sum(axis=1) / 2
        here = Peak(first, max(np.logaddexp.reduce(log_weights), height) - math.log(len(noise)), frame)
        if not atlas.peaks or here.log_mass > atlas.chief.log_mass + 3:
            atlas.peaks = [peak for peak in atlas.peaks if has_valley(surface, peak, Peak(first, height, frame))]
            atlas.add(here)
        return Peak(first, height, frame)

    def explore(self, start: Peak) -> Falloff:
        """Look about each mode that matters, heaviest first. Returns how the density falls off from the heaviest."""
        explored: list[int] = []
        while fresh := [peak for peak in self.atlas.modes() if peak.mode not in explored]:
            mode, chief = fresh[0].mode, fresh[0] is self.atlas.chief
            explored.append(mode)
            if not chief and len(self.atlas.modes()) > MOST_MODES:
                break
            if chief:
                # A climb on an improper density may end where nothing can be measured.
                astray = not np.abs(self.surface.points(fresh[0].place)).max() < FARTHEST
                falloff = self._follow_rays(start if astray else fresh[0])
                falloff = self._follow_rays(fresh[0]) if astray and not falloff.improper.any() else falloff
            if falloff.improper.any() or not self.effort:
                break
            full = chief or sum(peak.mode in explored for peak in self.atlas.modes()) <= _MOST_EXPLORED
            for look in (
                (self._mirror, self._scan, self._scatter_short, self._scatter_long) if full else (self._scatter_short,)
            ):
                # A look may have folded the mode elsewhere, or found one that makes it negligible.
                for peak in [peak for peak in self.atlas.modes() if peak.mode == mode]:
                    look(peak, falloff)
        return falloff

    def _follow_rays(self, peak: Peak) -> Falloff:
        surface = self.surface
        offsets = np.geomspace(0.5, 1e-3, 8)[:, None] * self.rng.normal(size=(8, self.dim)) @ peak.frame.T
        beside = np.vstack([peak.place + offsets / math.sqrt(self.dim), peak.place])
        base = surface.points(beside[np.argmax(surface.heights(beside) > peak.height - 3)])
        surface.measure_noise(base)
        falloff = follow_rays(surface.log_density, surface.space, base, surface.natural(peak).widths, self.rng)
        if (region := surface.space.region) is None:
            return falloff
        return replace(falloff, low=np.fmin(falloff.low, region[0]), high=np.fmax(falloff.high, region[1]))

    def _mirror(self, peak: Peak, _: Falloff) -> None:
        """Try the mode's mirror images and exchanges: as symmetries, and else as starts for climbs."""
        natural, atlas = self.surface.natural(peak), self.atlas
        elements = atlas.symmetries.simplest(self.short_scatter // 32, self.rng)
        images = act(elements, natural.place, atlas.domain.mirror)
        far = natural.distance2(images) > 4 + self.dim
        elements, images = elements[far], images[far]
        values = self.surface.log_density(images)
        if self.symmetric:
            atlas.find_symmetries(elements[np.abs(values - natural.height) < TOLERANCE], peak)
        self._climb_from(images, values, tested=self.short_scatter // 64, blindly=False)

    def _scatter_short(self, peak: Peak, falloff: Falloff) -> None:
        self._scatter(peak, falloff, self.short_scatter * min(self.effort, 1))

    def _scatter_long(self, peak: Peak, falloff: Falloff) -> None:
        affordable = _SCATTER_CYCLES / (self.surface.cycles + scatter.overhead(self.dim, len(self.atlas.peaks)))
        points = self.effort * max(min(affordable, 2.0 ** (16 + min(self.dim, 16))), self.short_scatter)
        if points > 1.5 * self.short_scatter:
            self._scatter(peak, falloff, points)

    def _scatter(self, peak: Peak, falloff: Falloff, points: float) -> None:
        """Most points move every coordinate. The rest move two or three, as a source does across an image."""
        surface, space = self.surface, self.surface.space
        known = [surface.natural(each) for each in (peak, *(each for each in self.atlas.peaks if each is not peak))]
        place, reach = known[0].place, _REACH * known[0].widths
        low, high = np.minimum(falloff.low, place - reach), np.maximum(falloff.high, place + reach)
        bound = np.where(np.isinf(space.high), space.low, np.where(np.isinf(space.low), space.high, np.nan))
        ends = np.sort(bound + (place - bound) * np.array([[1 / _MOST_FACTOR], [_MOST_FACTOR]]), axis=0)
        if space.region is not None:  # the user's priors vouch for their own range
            wider = np.fmin(ends[0], space.region[0]), np.fmax(ends[1], space.region[1])
            ends = np.where(np.isnan(ends), ends, wider)
        limits = np.array([np.fmax(low, np.fmax(space.low, ends[0])), np.fmin(high, np.fmin(space.high, ends[1]))])
        found = []
        for share, moved in ((0.8, self.dim), (0.2, 2.5)) if self.dim > 2 else ((1.0, self.dim),):
            shells = max(min(int(share * points), _MOST_SHELLS), 1)
            update = scatter.scatter_update(known, limits, shells, moved)
            found.append(surface.walk(update, place, shells, max(round(share * points / shells), 1)))
        x, values = map(np.concatenate, zip(*found, strict=True))
        self._remember(x[values > -np.inf], values[values > -np.inf], _REMEMBERED * self.dim)
        self._climb_from(x, values, tested=int(max(points / 128, 32)), blindly=True)

    def _remember(self, x: np.ndarray, values: np.ndarray, most: int) -> None:
        some = np.linspace(0, len(x) - 1, min(len(x), most)).astype(int)
        self.seen.append(np.column_stack([x[some], values[some]]))

    def _climb_from(self, x: np.ndarray, values: np.ndarray, tested: int, blindly: bool) -> None:
        """From the points beyond a valley and, ``blindly``, from some that are higher than the known peaks explain.

        It goes on for as long as climbs end on new peaks, since their share tells how many are unseen (Good, 1953).
        """
        atlas = self.atlas
        x, values = x[values > -np.inf], values[values > -np.inf]
        x, values, shortfall, homes = self._unexplained(x, values)
        promising = np.union1d(np.argsort(shortfall)[: tested // 2], np.argsort(-values)[: tested // 2])
        beyond: tuple[np.ndarray, ...] = beyond_valleys(self.surface, x[promising], values[promising], homes[promising])
        x, values = (x, values) if blindly else (x[:0], values[:0])
        patience = max(1, min(tested // 256, 8))  # where calls are cheap, light peaks are worth following up too
        blind = min(2 * patience, _CLIMBS)
        while True:
            x, values, shortfall, _ = self._unexplained(x, values)
            beyond = self._unexplained(*beyond)[:2]
            order = np.argsort(-beyond[1])
            chosen = np.union1d(np.argsort(shortfall)[:blind], self.rng.permutation(len(x))[: blind // 2])
            starts = np.vstack([beyond[0][order[: _CLIMBS * patience]], x[chosen]])
            if not len(starts):
                return
            beyond = beyond[0][order[_CLIMBS * patience :]], beyond[1][order[_CLIMBS * patience :]]
            x, values = np.delete(x, chosen, axis=0), np.delete(values, chosen)
            modes, order_before, peaks = (
                {peak.mode for peak in atlas.modes()},
                atlas.domain.group.order,
                self._summits(),
            )
            atlas.ascend(starts, atlas.chief.frame, self.rounds)
            if len(atlas.modes()) > MOST_MODES:
                return
            if {peak.mode for peak in atlas.modes()} <= modes and atlas.domain.group.order == order_before:
                patience -= 1
                if not patience or self._summits() - peaks < len(starts) / 4:
                    return

    def _summits(self) -> int:
        return len({peak.mode for peak in self.atlas.peaks}) + len(self.atlas.lesser)

    def _unexplained(self, x: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """Those far from every known peak or above them all, folded; their values; the share that each has of the fall
        that those peaks predict; and the peak that predicts most."""
        x, known = self.atlas.domain.fold(x), [self.surface.natural(peak) for peak in self.atlas.peaks]
        top, distances2 = max(peak.height for peak in known), np.array([peak.distance2(x) for peak in known])
        falls = np.array([top - peak.height for peak in known])[:, None] + distances2 / 2
        kept = (distances2.min(axis=0) > 8 + 2 * self.dim) | (values > top + 1)
        homes = np.array([peak.place for peak in known])[falls.argmin(axis=0)]
        return x[kept], values[kept], ((top - values) / falls.min(axis=0))[kept], homes[kept]

    def _scan(self, peak: Peak, falloff: Falloff) -> None:
        surface, natural = self.surface, self.surface.natural(peak)
        pieces = int(
            np.clip(self.effort * max(_SCAN_CYCLES / (surface.cycles * INTERVALS * self.dim), 2), 2, _MOST_PIECES)
        )
        low, high = np.minimum(falloff.low, natural.place), np.maximum(falloff.high, natural.place)
        grids = {
            j: first_grid(low[j], high[j], natural.place[j], natural.widths[j], pieces, self.rng)
            for j in range(self.dim)
        }
        calls, chief = surface.calls, peak is self.atlas.chief
        most = self.rugged_calls / (2 * _FEWEST_SCANS) * chief
        scans = scan_axes(surface.log_density, natural.place, natural.height, grids, surface.noise, most)
        for scan in scans:
            self._remember(along(natural.place, scan.axis, scan.grid), scan.values, _REMEMBERED // 2)
        self._climb_from_scans(peak, scans)
        self.rugged_calls -= surface.calls - calls
        if chief:
            rugged = [scan for scan in scans if scan.rugged]
            self.uncovered = [scan.axis for scan in rugged if not scan.resolved] or self._cover(peak, rugged)

    def _cover(self, peak: Peak, rugged: list[Scan]) -> list[int]:
        """Scan the rugged axes again through other peaks, since a peak shows only where the rest, such as a phase,
        suit it. Returns them if the calls run out first."""
        surface, atlas, axes = self.surface, self.atlas, [scan.axis for scan in rugged]
        scale, bases = np.where(np.isin(range(self.dim), axes), np.inf, peak.widths), [peak]
        last_news = last_rival = 1
        while (
            rugged
            and len(bases) < max(_FEWEST_SCANS, 2 * last_news)
            and peak.mode in {each.mode for each in atlas.modes()}
        ):
            if self.rugged_calls < sum(len(scan.grid) for scan in rugged):
                return axes if len(bases) < max(_FEWEST_SCANS, 2 * last_rival) else []
            before, calls, others = atlas.highest(_RANKED), surface.calls, atlas.highest(MOST_MODES)
            gaps = [min(np.sum(((other.place - base.place) / scale) ** 2) for base in bases) for other in others]
            bases.append(others[int(np.argmax(gaps))])
            point = surface.points(bases[-1].place)
            again = [replace(scan, values=surface.log_density(along(point, scan.axis, scan.grid))) for scan in rugged]
            self._climb_from_scans(bases[-1], again)
            self.rugged_calls -= surface.calls - calls
            if news := [new for new in atlas.highest(_RANKED) if not any(new.is_beside(old) for old in before)]:
                last_news, floor, top = len(bases), before[-1].height, before[0].height
                if len(before) < _RANKED or news[0].height > floor + _RIVAL_SHARE * (top - floor):
                    last_rival = last_news
        return []

    def _climb_from_scans(self, base: Peak, scans: list[Scan]) -> None:
        """From the highest maxima that a valley parts from the base. Each climb starts with the grid's own fineness."""
        point, found = self.surface.points(base.place), []
        for scan in scans:
            for k in scan.other_peaks(point[scan.axis], DIP + 4 * self.surface.noise)[: 8 * _CLIMBS]:
                around = self.surface.places(
                    along(point, scan.axis, scan.grid[np.clip([k - 1, k + 1], 0, len(scan.grid) - 1)])
                )
                frame = base.frame.copy()
                frame[scan.axis] *= np.ptp(around[:, scan.axis]) / 4 / base.widths[scan.axis]
                found.append((scan.values[k], along(point, scan.axis, scan.grid[k]), frame))
        found.sort(key=lambda each: -each[0])
        if found := found[: _CLIMBS * (8 if any(scan.rugged for scan in scans) else 2)]:
            _, starts, frames = map(np.array, zip(*found, strict=True))
            self.atlas.ascend(starts, frames, self.rounds)
