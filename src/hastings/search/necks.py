"""Finds the neck of a funnel from draws that have not been down it, and draws from sections across it.

Where one coordinate sets the width of others, they narrow without end as that *driver* goes one way. No move
that was fitted to the bulk gets far that way. But with the driver held, the rest are usually near to normal. So
Laplace's method gives each section its shape (Tierney and Kadane, 1986), and importance weights correct and check it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hastings.covariance import triangle
from hastings.search.optimiser import Peak, climb, polish
from hastings.search.surface import Surface

_LEAST_PULL, _SURE = 0.15, 4.0
"""The log units by which the volume of the rest shrinks for each sd of a driver, and the same in standard errors."""
_LOG_FLOOR = 0.01
"""Under the square of a standard residual, whose logarithm is otherwise wild near 0."""
_MOST_DRIVERS = 3
_FIRST_QUANTILE, _GROWTH, _MOST_SECTIONS = 0.9, 1.25, 10
"""The sections start beyond this share of the draws. They are 1.5 sd thick at first, and each is so much thicker."""
_FIRST_THICKNESS = 1.5
_LEAST_MASS = 1e-5
"""The sections end once one has less of the whole mass."""
_ROUNDS = 24
_POINTS, _FEWEST_EFFECTIVE = 128, 16
"""Of a section. If they are worth too few, it is far from normal, and the neck is followed no farther."""


@dataclass(frozen=True, eq=False)
class Section:
    mass: float
    """Its share of the whole."""
    states: np.ndarray
    """``(n, dim + 1)``: draws, and their log-densities."""
    distance: float
    """From the mean of the draws, in their sd and on the user's scale."""


def find_sections(
    surface: Surface, points: np.ndarray, ess: float, log_total: float, rng: np.random.Generator
) -> list[Section]:
    """From ``(n, dim)`` draws of one mode, their ESS, and the log of the density's whole integral."""
    drivers = _drivers(places := surface.places(points), ess)
    return [each for axis in drivers for each in _descend(surface, places, drivers, axis, log_total, rng)]


def _drivers(places: np.ndarray, ess: float) -> dict[int, float]:
    """Each with the sign of its way down. They are picked in turn, since followers are correlated with their driver."""
    z, found = (places - places.mean(axis=0)) / places.std(axis=0), dict[int, float]()
    residuals = z @ np.linalg.pinv(np.nan_to_num(z.T @ z), hermitian=True)
    log_widths = np.log((residuals / residuals.std(axis=0)) ** 2 + _LOG_FLOOR) / 2
    for _ in range(min(_MOST_DRIVERS, places.shape[1] - 1)):
        slopes = np.nan_to_num(z.T @ log_widths / len(z))
        pulls = np.diag(slopes) - slopes.sum(axis=1)
        axis = int(np.abs(pulls).argmax())
        log_widths -= np.outer(z[:, axis], slopes[axis])
        if not abs(pulls[axis]) > max(_LEAST_PULL, _SURE * log_widths.sum(axis=1).std() / math.sqrt(ess)):
            break
        found.setdefault(axis, np.sign(pulls[axis]))
    return found


def _descend(
    surface: Surface,
    places: np.ndarray,
    drivers: dict[int, float],
    axis: int,
    log_total: float,
    rng: np.random.Generator,
) -> Iterator[Section]:
    """The other drivers are held at their medians, and are taken to be independent of this one."""
    free, sd, held = np.delete(np.arange(places.shape[1]), list(drivers)), places.std(axis=0), np.median(places, axis=0)
    depths = drivers[axis] * places[:, axis]
    edge, thickness = np.quantile(depths, _FIRST_QUANTILE), _FIRST_THICKNESS * sd[axis]
    nearest = places[depths >= edge][:, free]
    peak = Peak(centre := nearest.mean(axis=0), 0.0, triangle((nearest - centre).T / math.sqrt(len(nearest))))
    drawn = surface.points(places)[:, axis]
    others = np.log(sd[[j for j in drivers if j != axis]]).sum()
    log_unit = others + (places.shape[1] - 1) / 2 * math.log(2 * math.pi) - log_total

    def whole(some: np.ndarray) -> np.ndarray:
        filled = np.tile(held, (*some.shape[:-1], 1))
        filled[..., free] = some
        return filled

    def heights(some: np.ndarray) -> np.ndarray:
        return surface.heights(whole(some))

    for _ in range(_MOST_SECTIONS):
        held[axis] = drivers[axis] * (edge + thickness / 2)
        if not (tops := climb(heights, peak.place[None], peak.frame, _ROUNDS)):
            return
        peak, noise = polish(heights, tops[0]), rng.normal(size=(_POINTS, len(free)))
        values = heights(tried := peak.place + noise @ peak.frame.T)
        weights = np.exp(values - peak.height + (noise**2).sum(axis=1) / 2)
        if not weights.sum() ** 2 > _FEWEST_EFFECTIVE * (weights**2).sum():
            return
        mass = min(float(np.exp(peak.log_mass + log_unit) * weights.mean() * thickness), 1 - _FIRST_QUANTILE)
        chosen = rng.choice(_POINTS, _POINTS, p=weights / weights.sum())
        points = surface.points(whole(tried[chosen]))
        log_densities = values[chosen] + surface.transforms.apply(points)[1].sum(axis=1)
        distance = abs(points[0, axis] - drawn.mean()) / drawn.std()
        if mass < _LEAST_MASS:
            return
        yield Section(mass, np.column_stack([points, log_densities]), float(distance))
        edge, thickness = edge + thickness, _GROWTH * thickness
