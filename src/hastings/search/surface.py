"""The log-density as the search sees it: with its bounds mapped away, and its calls counted."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hastings.engine.plan import Update
from hastings.model.space import Space
from hastings.model.transforms import of_bounds
from hastings.search.optimiser import Peak

Walk = Callable[[Update, np.ndarray, int, int], tuple[np.ndarray, np.ndarray]]
"""Steps so many walkers so many times from one point, as if its density were 0. Gives their points and values."""

_NEAR_BOUND = 1e6
"""A bound within so many times the start's size is mapped away."""
_NOISE_CALLS = 6


class Surface:
    """A point is on the user's scale, and has a log-density. A place is unconstrained, and has a height."""

    def __init__(
        self,
        log_density: Callable[[np.ndarray], np.ndarray],
        walk: Walk,
        space: Space,
        start: np.ndarray,
        cycles: float,
    ) -> None:
        """``cycles`` is about what one call takes."""
        self._log_density, self.walk, self.space, self.cycles = log_density, walk, space, cycles
        self.transforms = of_bounds(space, start, _NEAR_BOUND * np.maximum(np.abs(start), 1.0))
        self.calls = 0
        self.noise = 0.0
        """The sd of repeated calls at one point."""

    def log_density(self, points: np.ndarray) -> np.ndarray:
        self.calls += points.size // self.space.dim
        return self._log_density(points)

    def measure_noise(self, point: np.ndarray) -> None:
        values = self.log_density(np.tile(point, (_NOISE_CALLS, 1)))
        self.noise = float(np.ptp(values)) / 2 if np.isfinite(values).all() else np.inf

    def places(self, points: np.ndarray) -> np.ndarray:
        return self.transforms.apply(points)[0]

    def points(self, places: np.ndarray) -> np.ndarray:
        return self.transforms.invert(places)

    def heights(self, places: np.ndarray) -> np.ndarray:
        x = self.points(places)
        values = self.log_density(x) - self.transforms.apply(x)[1].sum(axis=-1)
        return np.where(np.isfinite(values), values, -np.inf)

    def natural(self, peak: Peak) -> Peak:
        """The peak on the user's scale, to first order."""
        x = self.points(peak.place)
        log_slope = self.transforms.apply(x)[1]
        return replace(
            peak, place=x, height=peak.height + log_slope.sum(), frame=peak.frame * np.exp(-log_slope)[:, None]
        )

    def unconstrained(self, peak: Peak) -> Peak:
        """The inverse of ``natural``."""
        place, log_slope = self.transforms.apply(peak.place)
        return replace(
            peak, place=place, height=peak.height - log_slope.sum(), frame=peak.frame * np.exp(log_slope)[:, None]
        )
