"""A look for signs of further modes in a large model, once the walkers are in its mass.

The full search takes time as the cube of the dimension, and most large models have one mode. So this follows rays and
scans along the axes through one walker. It also climbs from the walkers' mirror images, and from far away.
Whatever it sees is left to the full search, if the model is small enough for that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hastings.search.groups import act
from hastings.search.optimiser import climb
from hastings.search.rays import follow_rays
from hastings.search.scans import along, first_grid, scan_axes
from hastings.search.surface import Surface
from hastings.search.symmetries import Symmetries
from hastings.search.valleys import beyond_valleys

MOST_UNGLANCED, MOST_SEARCHED = 30, 128
"""Coordinates: up to the first the full search is cheap, and beyond the second it takes too long."""
MOST_SCOUTED = 4000
"""Coordinates, up to which climbs by the gradient look for far modes. The table of exchanges grows as their square."""
_NUMBERS, _CALLS_EACH = 1e7, 45
"""The coordinates of the points along all axes together, which take half a second to write; and the points of one."""
_FEWEST_AXES, _BATCH_NUMBERS = 8, 2**21
_DEEP_VALLEY = 3.0
"""In log units. Walkers cross a shallower one by themselves."""
_FAINT_PEAK = 70.0
"""In log units. A coarse grid may miss the top of a narrow peak by so much."""
_MIRROR_NUMBERS, _TESTED_MIRRORS, _MIRROR_CLIMBS = 64_000, 256, 4
"""The coordinates of the images of each sort; how many of the best are tested for a valley; and how many climbed."""
_WITHIN_CROWD = 4.0
"""In sd."""
_FAR, _FARTHEST_LOG = np.array([8.0, -8.0, 30.0, -30.0]), 3.0
"""The far climbs start so many sd out in every coordinate, though less where a bound is mapped away."""
_CHEAPER_BY_GRADIENT = 4
"""With a gradient, there are so many times as many."""
_ROUNDS = (12, 24, 48)
"""Of a climb's stages. It goes on to the next only while a valley parts it from the walkers."""
_MOST_HOMES, _MOST_FAR_HINTS = 32, 4
_MOST_RELEASED = 32
"""Peaks along axes. With more, it is no use to ask whether each has a way round its valley."""
_COPIES, _NEARLY_HOME = 4, 0.25
"""So many walkers are released at each hint. Most must come back to within this share of the way."""

_Map = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Glance:
    axes: int
    """How many were searched."""
    improper: np.ndarray
    """As in ``Falloff``."""
    peaked: tuple[int, ...]
    """The axes that are rugged, or have another peak that may matter."""
    hints: np.ndarray
    """``(n, dim)`` points that lie beyond a valley."""
    homes: np.ndarray
    """For each hint, a point in the mass. It differs in one coordinate alone if the hint is a peak along that axis."""

    @property
    def calls_for_search(self) -> bool:
        return bool(self.peaked or len(self.hints)) and self.hints.shape[1] <= MOST_SEARCHED

    @property
    def far_hints(self) -> np.ndarray:
        """Those that lie on no axis."""
        return self.hints[(self.hints != self.homes).sum(axis=1) > 1]

    def less_what_joins(self, walk: _Map, standardise: _Map) -> "Glance":
        """Without the hints from which walkers soon come home: many a valley has a way round it.

        A peak that is left quickly is, by detailed balance, also entered as often as its mass needs. ``walk`` gives
        the ``(steps, walkers, dim)`` paths from some points, and ``standardise`` puts points in units of the mass.
        """
        if not len(self.hints):
            return self
        hints, homes = np.repeat(self.hints, _COPIES, axis=0), np.repeat(self.homes, _COPIES, axis=0)
        paths = walk(hints)
        way, gone = standardise(hints) - standardise(homes), standardise(paths) - standardise(homes)
        back = ((gone * way).sum(axis=2) < _NEARLY_HOME * (way**2).sum(axis=1)).any(axis=0)
        apart, differs = back.reshape(-1, _COPIES).mean(axis=1) <= 0.5, self.hints != self.homes
        on_axis = differs.sum(axis=1) == 1
        cleared = differs[on_axis].any(axis=0) & ~differs[on_axis & apart].any(axis=0)
        peaked = tuple(axis for axis in self.peaked if not cleared[axis])
        return replace(self, peaked=peaked, hints=self.hints[apart], homes=self.homes[apart])


def glance(surface: Surface, points: np.ndarray, rng: np.random.Generator, ascend: _Map | None = None) -> Glance:
    """``points`` are the walkers', and ``ascend`` takes others up the gradient to their height.

    Where not every axis can be searched, those at the two ends of the vector come first, since users put there the
    few parameters that are not one of many alike.
    """
    base, widths, dim = points[0], points.std(axis=0), surface.space.dim
    widths = np.where(widths > 0, widths, 1.0)
    from_an_end = np.minimum(np.arange(dim), np.arange(dim)[::-1])
    axes = np.argsort(from_an_end, kind="stable")[: max(int(_NUMBERS / (_CALLS_EACH * dim)), _FEWEST_AXES)]
    surface.measure_noise(base)
    falloff = follow_rays(surface.log_density, surface.space, base, widths, rng, axes)
    if falloff.improper.any():
        return Glance(len(axes), falloff.improper, (), points[:0], points[:0])
    top, peaked, peaks = surface.log_density(base[None])[0], [], [points[:0]]
    heights = top - surface.transforms.apply(base)[1]
    for some in np.array_split(axes, min(-(-len(axes) * _CALLS_EACH * dim // _BATCH_NUMBERS), len(axes))):
        grids = {j: first_grid(falloff.low[j], falloff.high[j], base[j], widths[j], 2, rng) for j in some.tolist()}
        for scan in scan_axes(surface.log_density, base, top, grids, surface.noise, 0):
            # A pole at a bound, such as a Gamma(1/2) prior has, is no peak once that bound is mapped away.
            log_slopes = surface.transforms.apply(along(base, scan.axis, scan.grid))[1][:, scan.axis]
            mapped = replace(scan, values=np.nan_to_num(scan.values - log_slopes, nan=-np.inf, neginf=-np.inf))
            others = mapped.other_peaks(base[scan.axis], _DEEP_VALLEY + 4 * surface.noise, heights[scan.axis])
            others = others[scan.values[others] > top - _FAINT_PEAK]
            if scan.rugged or len(others):
                peaked.append(scan.axis)
            if not scan.rugged and sum(map(len, peaks)) + len(others) <= _MOST_RELEASED:
                peaks.append(along(base, scan.axis, scan.grid[others]))
    far, near = _hints(surface, points, rng, ascend), np.vstack(peaks)
    homes = np.repeat([np.median(points, axis=0), base], [len(far), len(near)], axis=0)
    return Glance(len(axes), falloff.improper, tuple(sorted(peaked)), np.vstack([far, near]), homes)


def _hints(surface: Surface, points: np.ndarray, rng: np.random.Generator, ascend: _Map | None) -> np.ndarray:
    places, dim = surface.places(points), surface.space.dim
    if dim > (MOST_SCOUTED if ascend else MOST_SEARCHED):
        return points[:0]
    middle, spread = np.median(places, axis=0), np.maximum(places.std(axis=0), 1e-300)
    homes, typical = np.vstack([surface.points(middle), points]), np.median(surface.heights(places))
    reaches = np.tile(_FAR, _CHEAPER_BY_GRADIENT if ascend else 1)[:, None]
    directions = np.repeat(rng.normal(size=(len(reaches) // 2, dim)), 2, axis=0)
    directions[: len(_FAR) * bool(ascend)] = 1.0  # parameters of one kind often shift together
    offsets = reaches * spread * directions
    offsets = np.where(surface.transforms.kind > 0, offsets.clip(-_FARTHEST_LOG, _FARTHEST_LOG), offsets)
    starts = np.vstack([_mirror_images(surface, homes[0], points.std(axis=0), rng), surface.points(middle + offsets)])
    ends = ascend(starts) if ascend else _climb_by_differences(surface, starts, spread, homes, typical)
    # A mode's top is half a unit for each coordinate above its draws. One that is e times as wide has it so far below.
    heavy = ends[surface.heights(surface.places(ends)) > typical - dim / 2]
    return heavy[np.array([_is_parted(surface, end, homes) for end in heavy], bool)][:_MOST_FAR_HINTS]


def _mirror_images(surface: Surface, centre: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The best of those that lie beyond a valley."""
    space = surface.space
    symmetries = Symmetries(surface.log_density, space.low, space.high)
    images = act(symmetries.simplest(_MIRROR_NUMBERS // space.dim, rng), centre, symmetries.mirror)
    images = images[np.abs((images - centre) / sd).max(axis=1) > _WITHIN_CROWD]
    values = surface.log_density(images)
    best = np.argsort(-values)[:_TESTED_MIRRORS]
    best = best[values[best] > -np.inf]
    return beyond_valleys(surface, images[best], values[best], centre, _DEEP_VALLEY)[0][:_MIRROR_CLIMBS]


def _climb_by_differences(
    surface: Surface, points: np.ndarray, spread: np.ndarray, homes: np.ndarray, goal: float
) -> np.ndarray:
    starts, frames = surface.places(points), np.diag(spread)
    for rounds in _ROUNDS:
        tops = climb(surface.heights, starts, frames, rounds, enough=goal)
        tops = [top for top in tops if _is_parted(surface, surface.points(top.place), homes)]
        if not tops:
            return points[:0]
        starts, frames = np.array([top.place for top in tops]), np.array([top.frame for top in tops])
    return surface.points(starts)


def _is_parted(surface: Surface, x: np.ndarray, homes: np.ndarray) -> bool:
    """By a valley from every one. Where the mass is curved, a straight line to any single point may well dip."""
    homes = homes[:_MOST_HOMES]
    x, values = np.tile(x, (len(homes), 1)), np.full(len(homes), surface.log_density(x[None])[0])
    return len(beyond_valleys(surface, x, values, homes, _DEEP_VALLEY)[0]) == len(homes)
