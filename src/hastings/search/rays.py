"""Follows rays from a mode to the ends of the space, to learn how the density falls off.

A ray goes outwards to infinity, or inwards to a bound. Along it, u is the logarithm of the distance gone, or minus that
of the gap that is left, and the mass near u is the density times the volume there. The density is improper if that
mass does not fall with u. Rays set out from beside the mode, since a line through the mode itself may be special.

They go by stages and stop early, because a function may be very slow far from its mass, as a stiff equation is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hastings.model.space import Space

DEEP = 1e4
"""A ray ends this many log units down. No volume that floating point can span makes up for that."""
FARTHEST = 1e40
"""In widths. A density that has not begun to fall by here is improper."""
_STAGE = math.log(4.0)
_NEAR_STAGES = 5
"""To a thousand widths. From there a ray may end because its mass is negligible and falls steadily."""
_NEGLIGIBLE = 10.0
_FLAT = 1e-4
"""Mass that falls more slowly than this with u does not fall. The prior Gamma(0.001) falls ten times as fast."""
_BAND_POINTS = 48
"""Enough to find the envelope of a density that oscillates for ever."""
_OBLIQUE_RAYS = 4
_FAINT_TAIL = 20.0
"""A tail whose mass is this many log units down at 256 widths has no bearing on any run."""


@dataclass(frozen=True, eq=False)
class Falloff:
    low: np.ndarray
    high: np.ndarray
    """Along each axis, where the density has become negligible, or else the bound."""
    improper: np.ndarray
    """``(2, dim)``: whether the integral diverges downwards, and upwards, in each coordinate."""
    tail_index: np.ndarray
    """Each coordinate has no moments from this order on."""


class _Rays:
    """Each has a ``direction``. An inward one moves one coordinate, to ``bound``; for the others that is NaN."""

    def __init__(
        self, space: Space, base: np.ndarray, widths: np.ndarray, axes: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.base, dim = base, space.dim
        axes = np.arange(dim) == axes[:, None]
        oblique = rng.normal(size=(_OBLIQUE_RAYS, dim))
        oblique *= np.isinf(np.where(oblique > 0, space.high, space.low))
        oblique = oblique[np.count_nonzero(oblique, axis=1) > 1]
        self.direction = np.vstack([-1.0 * axes, axes, oblique]) * widths * ~space.discrete
        self.moved = self.direction != 0
        ends = np.where(self.direction > 0, space.high, space.low)
        self.bound = np.where(self.moved & np.isfinite(ends), ends, np.nan)
        gap = np.nansum(np.abs(self.bound - base), axis=1)
        self.inward = gap > 0
        # A gap smaller than this is lost in the bound's rounding.
        finest = np.maximum(1e-12 * np.nansum(np.abs(self.bound), axis=1), gap / FARTHEST)
        self.last = np.where(self.inward, np.log(gap / finest), math.log(FARTHEST))

    def at(self, which: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points of these rays at ``(rays, n)`` values of u, and the logarithm of the volume near each."""
        bound, grown = self.bound[which, None], np.exp(u)[..., None]
        outward = self.base + (grown - 1) * self.direction[which, None]
        points = np.where(np.isnan(bound), outward, bound + (self.base - bound) / grown)
        shrunk = np.nansum(np.log((points - bound) / (self.base - bound)), axis=-1)
        return points, np.where(self.inward[which, None], shrunk, self.moved[which].sum(axis=1)[:, None] * u)


def follow_rays(
    log_density: Callable[[np.ndarray], np.ndarray],
    space: Space,
    base: np.ndarray,
    widths: np.ndarray,
    rng: np.random.Generator,
    axes: np.ndarray | None = None,
) -> Falloff:
    """``base`` is a typical point, and ``widths`` has the target's spread in each coordinate."""
    rays = _Rays(space, base, widths, np.arange(space.dim) if axes is None else axes, rng)
    top = log_density(base[None])[0]

    def masses(which: np.ndarray, u: np.ndarray) -> np.ndarray:
        points, log_volume = rays.at(which, u)
        return log_density(points) - top + log_volume

    count = len(rays.last)
    path, reached = [np.zeros(count)], np.zeros(count)
    live, steady, endless = rays.moved.any(axis=1), np.ones(count, bool), np.zeros(count, bool)
    slopes, tail = np.full(count, np.inf), np.full(count, np.inf)
    stage = 0
    while live.any():
        stage += 1
        u = _STAGE * (stage + max(stage - 2 * _NEAR_STAGES, 0) ** 2)  # far out, the stages lengthen
        endless |= live & (u > rays.last)
        live &= u <= rays.last
        path.append(np.full(count, -np.inf))
        path[-1][live] = masses(np.flatnonzero(live), np.full((live.sum(), 1), u))[:, 0]
        before, slopes = slopes, (path[-1] - path[-2]) / (u - reached)
        steady &= ~live | (slopes < 0) | (before > 0)  # once it has begun to fall, it must not rise again
        reached[live] = u
        if stage == _NEAR_STAGES + 1:
            power = live & steady & (slopes < 0) & (slopes > 1.05 * before)  # a log-normal's slope is still growing
            tail = np.where(power & (path[-3] > -_FAINT_TAIL), -slopes, np.inf)
        falling = steady & (slopes < -0.1) & (slopes < 0.9 * before) & (path[-1] < -_NEGLIGIBLE)
        live &= (path[-1] > -DEEP) & ~(falling & (stage >= _NEAR_STAGES + (path[-2] > -_FAINT_TAIL)))

    which = np.flatnonzero(endless)
    middle, far = (rays.last[which, None] * rng.uniform(low, low + 0.1, _BAND_POINTS) for low in (0.5, 0.9))
    first, second = masses(which, middle).max(axis=1), masses(which, far).max(axis=1)
    endless[which] = second > first - _FLAT * 0.4 * rays.last[which]
    return _by_coordinate(rays, space, rays.at(np.arange(count), reached[:, None])[0][:, 0], endless, tail)


def _by_coordinate(rays: _Rays, space: Space, ends: np.ndarray, endless: np.ndarray, tail: np.ndarray) -> Falloff:
    on_axis = rays.moved.sum(axis=1) == 1
    blamed = endless & on_axis if (endless & on_axis).any() else endless
    improper = np.array([(rays.direction[blamed] < 0).any(axis=0), (rays.direction[blamed] > 0).any(axis=0)])
    along = np.where(rays.moved & on_axis[:, None], ends, rays.base)
    boxed = np.isfinite(space.high - space.low)
    low, high = np.where(boxed, space.low, along.min(axis=0)), np.where(boxed, space.high, along.max(axis=0))
    index = np.where(rays.moved & ~rays.inward[:, None], tail[:, None], np.inf).min(axis=0)
    return Falloff(low, high, improper, index)


def list_names(space: Space, chosen: np.ndarray) -> str:
    names = [space.names[j] for j in np.flatnonzero(chosen)]
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


def describe_improper(space: Space, improper: np.ndarray) -> str:
    found = np.flatnonzero(improper.any(axis=0))
    names = [space.names[j] for j in found]
    listed = list_names(space, improper[0] | improper[1])
    (downwards, upwards), low, high = improper[:, found[0]], space.low[found[0]], space.high[found[0]]
    bound = low if downwards and np.isfinite(low) else high if upwards and np.isfinite(high) else None
    if bound is None:
        cause = f"does not fall off as {names[0]} goes to {'±' if downwards and upwards else '-+'[int(upwards)]}inf"
        missing = "both bounds" if downwards and upwards else "an upper bound" if upwards else "a lower bound"
        cure = f"Give it {missing}, or a proper prior. An angle needs bounds one turn apart"
    else:
        cause = f"rises as fast as 1/distance as {names[0]} nears {bound:g}"
        cure = "Move that bound, or give it a prior that stays finite there"
    return (
        f"{listed} {'runs' if len(names) == 1 else 'run'} away: the density {cause}, so it has no finite integral and "
        f"there is no law to sample. {cure}. Check too that the function returns a logarithm, uses each parameter, and "
        "does not level off at a floor such as log(p + 1e-12)."
    )
