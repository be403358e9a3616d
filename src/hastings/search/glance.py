"""A look for signs of further modes in a large model, once the walkers are in its mass.

The full search takes time as the cube of the dimension, and most large models have one mode. So this follows rays and
scans along the axes through one walker. Up to ``MOST_SEARCHED`` coordinates it also tries the walkers' mirror images,
and a few short climbs from far away. Whatever it sees is left to the full search.
"""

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
_NUMBERS, _CALLS_EACH = 1e7, 45
"""The coordinates of the points along all axes together, which take half a second to write; and the points of one."""
_FEWEST_AXES, _BATCH_NUMBERS = 8, 2**21
_DEEP_VALLEY = 3.0
"""In log units. Walkers cross a shallower one by themselves."""
_FAINT_PEAK = 70.0
"""In log units. A coarse grid may miss the top of a narrow peak by so much."""
_MIRRORS, _TESTED_MIRRORS, _MIRROR_CLIMBS = 1000, 256, 4
_FAR, _FARTHEST_LOG = np.array([8.0, -8.0, 30.0, -30.0]), 3.0
"""The far climbs start so many sd out in every coordinate, though less where a bound is mapped away."""
_ROUNDS = (12, 24, 48)
"""Of a climb's stages. It goes on to the next only while a valley parts it from the walkers."""
_MOST_HOMES = 32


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

    @property
    def calls_for_search(self) -> bool:
        return bool(self.peaked or len(self.hints)) and self.hints.shape[1] <= MOST_SEARCHED


def glance(surface: Surface, points: np.ndarray, rng: np.random.Generator) -> Glance:
    """``points`` are the walkers'. Where not every axis can be searched, those at the two ends of the vector come
    first, since users put there the few parameters that are not one of many alike."""
    base, widths, dim = points[0], points.std(axis=0), surface.space.dim
    widths = np.where(widths > 0, widths, 1.0)
    from_an_end = np.minimum(np.arange(dim), np.arange(dim)[::-1])
    axes = np.argsort(from_an_end, kind="stable")[: max(int(_NUMBERS / (_CALLS_EACH * dim)), _FEWEST_AXES)]
    surface.measure_noise(base)
    falloff = follow_rays(surface.log_density, surface.space, base, widths, rng, axes)
    if falloff.improper.any():
        return Glance(len(axes), falloff.improper, (), points[:0])
    top, peaked = surface.log_density(base[None])[0], []
    for some in np.array_split(axes, min(-(-len(axes) * _CALLS_EACH * dim // _BATCH_NUMBERS), len(axes))):
        grids = {j: first_grid(falloff.low[j], falloff.high[j], base[j], widths[j], 2, rng) for j in some.tolist()}
        for scan in scan_axes(surface.log_density, base, top, grids, surface.noise, 0):
            # A pole at a bound, such as a Gamma(1/2) prior has, is no peak once that bound is mapped away.
            log_slopes = surface.transforms.apply(along(base, scan.axis, scan.grid))[1][:, scan.axis]
            mapped = replace(scan, values=np.nan_to_num(scan.values - log_slopes, nan=-np.inf, neginf=-np.inf))
            others = mapped.other_peaks(base[scan.axis], _DEEP_VALLEY + 4 * surface.noise)
            if scan.rugged or (scan.values[others] > top - _FAINT_PEAK).any():
                peaked.append(scan.axis)
    hints = _hints(surface, points, rng) if dim <= MOST_SEARCHED else points[:0]
    return Glance(len(axes), falloff.improper, tuple(sorted(peaked)), hints)


def _hints(surface: Surface, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    places, space = surface.places(points), surface.space
    middle, spread = np.median(places, axis=0), np.maximum(places.std(axis=0), 1e-300)
    centre, typical = surface.points(middle), np.median(surface.heights(places))
    symmetries = Symmetries(surface.log_density, space.low, space.high)
    images = act(symmetries.simplest(_MIRRORS, rng), centre, symmetries.mirror)
    images = images[np.abs((images - centre) / points.std(axis=0)).max(axis=1) > 4]  # the rest are within the crowd
    values = surface.log_density(images)
    best = np.argsort(-values)[:_TESTED_MIRRORS]
    best = best[values[best] > -np.inf]
    mirrored = beyond_valleys(surface, images[best], values[best], centre, _DEEP_VALLEY)[0]

    offsets = _FAR[:, None] * spread * np.repeat(rng.normal(size=(len(_FAR) // 2, space.dim)), 2, axis=0)
    offsets = np.where(surface.transforms.kind > 0, offsets.clip(-_FARTHEST_LOG, _FARTHEST_LOG), offsets)
    starts, frames = np.vstack([surface.places(mirrored[:_MIRROR_CLIMBS]), middle + offsets]), np.diag(spread)
    for rounds in _ROUNDS:
        tops = climb(surface.heights, starts, frames, rounds, enough=typical)
        tops = [top for top in tops if _is_parted(surface, surface.points(top.place), np.vstack([centre, points]))]
        if not tops:
            break
        starts, frames = np.array([top.place for top in tops]), np.array([top.frame for top in tops])
    # A mode's top is half a unit for each coordinate above its draws. One that is e times as wide has it so far below.
    places = [top.place for top in tops if top.height > typical - space.dim / 2]
    return surface.points(np.reshape(places, (-1, space.dim)))


def _is_parted(surface: Surface, x: np.ndarray, homes: np.ndarray) -> bool:
    """By a valley from every one. Where the mass is curved, a straight line to any single point may well dip."""
    homes = homes[:_MOST_HOMES]
    x, values = np.tile(x, (len(homes), 1)), np.full(len(homes), surface.log_density(x[None])[0])
    return len(beyond_valleys(surface, x, values, homes, _DEEP_VALLEY)[0]) == len(homes)
