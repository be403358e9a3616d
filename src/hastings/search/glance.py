"""A look for signs of further modes in a large model, once the walkers are in its mass.

The full search takes time as the cube of the dimension, and most large models have one mode. So this follows rays and
scans along the axes through one walker. Up to ``MOST_SEARCHED`` coordinates it also tries the walkers' mirror images,
and a few short climbs from far away. Whatever it sees is left to the full search.
"""

from dataclasses import dataclass

import numpy as np

from hastings.search.groups import act
from hastings.search.optimiser import climb
from hastings.search.rays import follow_rays
from hastings.search.scans import first_grid, scan_axes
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
_MIRRORS, _TESTED_MIRRORS = 1000, 256
_FAR, _FARTHEST_LOG, _ROUNDS = np.array([8.0, -8.0, 30.0, -30.0]), 3.0, 12
"""The climbs start so many sd out in every coordinate, though less where a bound is mapped away, and last so long."""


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
            others = scan.other_peaks(base[scan.axis], _DEEP_VALLEY + 4 * surface.noise)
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
    tops = climb(surface.heights, middle + offsets, np.diag(spread), _ROUNDS)
    # Another mode's top is above a typical draw by half a unit for each coordinate, and a funnel's neck by far more.
    ends = surface.points(
        np.reshape([top.place for top in tops if abs(top.height - typical) < 2 * space.dim], (-1, space.dim))
    )
    return np.vstack([mirrored, beyond_valleys(surface, ends, surface.log_density(ends), centre, _DEEP_VALLEY)[0]])
