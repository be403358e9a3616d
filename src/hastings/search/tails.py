"""How far a density may be heated. A tail that falls as a power has no finite integral beyond some temperature."""

import math

import numpy as np

from hastings.model.space import Space
from hastings.search.optimiser import Heights

_NEAR, _FAR = 1e3, 1e5
"""In the mass's own lengths. The power is read between these distances, where a normal tail has long since ended."""
_MOST_AXES, _RAYS = 200, 16
"""To look along: axes, each way that is open, and random directions."""


def least_proper_beta(
    log_density: Heights, space: Space, centre: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> float:
    """If π falls as r^-p across m coordinates, π^β is improper from β = m/p down."""
    up, down = (space.high == np.inf) & ~space.discrete, (space.low == -np.inf) & ~space.discrete
    axes = (np.arange(space.dim) == rng.permutation(space.dim)[:_MOST_AXES, None]).astype(float)
    directions = np.vstack([axes, -axes, rng.normal(size=(_RAYS * (space.dim > 1), space.dim))])
    directions = np.where(directions > 0, directions * up, directions * down)
    directions = directions[directions.any(axis=1)]
    near, far = log_density(centre + np.array([_NEAR, _FAR])[:, None, None] * directions * lengths)
    powers = np.nan_to_num((near - far) / math.log(_FAR / _NEAR), nan=np.inf)
    return float(np.max(np.count_nonzero(directions, axis=1) / powers.clip(1e-9), initial=0.0))
