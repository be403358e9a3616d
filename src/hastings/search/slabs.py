"""Looks for mass that lies low and wide around a peak, as a slab does under a spike.

A climb from there ends on the peak, and a walker on the peak hardly ever steps down to it. But its mass shows along a
ray from the peak: spread over m dimensions, the mass near the distance r goes as π r^m, and rises again.
"""

import math

import numpy as np

from hastings.search.optimiser import Heights, Peak

FARTHEST = 1e6
"""In widths of the peak."""
FAINT = 7.0
"""A slab whose mass seems this many log units below the heaviest peak's does not matter."""
_RAYS, _MOST_AXES = 16, 64
"""Random directions, and axes, to look along. A slab in all directions shows on any ray, and more would cost calls."""
_DOUBLINGS = 3
"""Of the distance, in one batch. After each, a ray is dropped if even a level density beyond would be too faint."""
_UNEXPLAINED, _RISE = 2.0, 0.3
"""In log units: by which a point must pass the known peaks' ellipses, and by which the mass must rise again."""


def find_slabs(heights: Heights, peak: Peak, known: list[Peak], rng: np.random.Generator) -> list[Peak]:
    """At most one that is wider in every direction, and one that is wider along some of the user's axes."""
    dim = len(peak.place)
    axes = np.eye(dim)[rng.permutation(dim)[:_MOST_AXES]] * np.abs(peak.frame).max(axis=1)
    axes /= np.linalg.norm(peak.standardise(peak.place + axes), axis=1, keepdims=True)
    rays = rng.normal(size=(_RAYS * (dim > 1), dim))
    rays = rays * math.sqrt(dim) / np.linalg.norm(rays, axis=1, keepdims=True) @ peak.frame.T
    spreads = np.append(np.ones(2 * len(axes)), np.full(len(rays), dim))
    factors, masses = _profiles(heights, peak, known, np.vstack([axes, -axes, rays]), spreads)
    along_axes, along_rays = np.split(masses, [2 * len(axes)], axis=1)
    floor, slabs = known[0].log_mass - peak.log_mass - FAINT, []

    wide, mass = _second_rise(factors, np.logaddexp.reduce(along_rays, axis=1, keepdims=True) - math.log(_RAYS), floor)
    if wide[0]:
        slabs.append(_slab(peak, peak.frame * wide[0], mass[0]))
    wide, mass = _second_rise(factors, np.logaddexp(*np.split(along_axes, 2, axis=1)) - math.log(2), floor)
    if wide.any():
        stretched = np.hstack([peak.frame, axes.T * wide])
        slabs.append(_slab(peak, np.transpose(np.linalg.qr(stretched.T, mode="r")), mass[wide > 0].max()))
    return slabs


def _profiles(
    heights: Heights, peak: Peak, known: list[Peak], directions: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each factor and direction, the log mass that a normal so much wider would have, beside the peak's own."""
    factors = 2.0 ** np.arange(2, math.log2(FARTHEST))
    masses = np.full((len(factors), len(directions)), -np.inf)
    live = np.arange(len(directions))
    for first in range(0, len(factors), _DOUBLINGS):
        some = factors[first : first + _DOUBLINGS, None]
        places = peak.place + some[..., None] * directions[live]
        values = heights(places)
        explained = np.max([each.height - (each.standardise(places) ** 2).sum(axis=-1) / 2 for each in known], 0)
        mass = values - peak.height + spreads[live] * (np.log(some) + 0.5)
        masses[first : first + _DOUBLINGS, live] = np.where(values > explained + _UNEXPLAINED, mass, -np.inf)
        if not len(live := live[mass[-1] + spreads[live] * np.log(FARTHEST / some[-1]) > -FAINT]):
            break
    return factors, masses


def _second_rise(factors: np.ndarray, masses: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the factor at which the mass is greatest after it has risen, or 0; and that mass."""
    lowest = np.minimum.accumulate(masses, axis=0)
    risen = np.where(masses > lowest + _RISE, masses, -np.inf)
    return np.where(risen.max(axis=0) > floor, factors[risen.argmax(axis=0)], 0.0), risen.max(axis=0)


def _slab(peak: Peak, frame: np.ndarray, mass: float) -> Peak:
    volume = Peak(peak.place, 0.0, frame).log_mass
    return Peak(peak.place, peak.log_mass + min(mass, 0.0) - volume, frame, mode=peak.mode)
