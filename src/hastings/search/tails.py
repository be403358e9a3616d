"""Looks far out for tails that fall as a power. Draws alone would seldom show them."""

import math

import numpy as np

from hastings.model.space import Space
from hastings.search.optimiser import Heights


def _probe(
    log_density: Heights,
    space: Space,
    centre: np.ndarray,
    lengths: np.ndarray,
    distance: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along the open axes and some random directions: each direction, its power, and the log-density out there.

    The power is p where π falls as r^-p from ``distance`` to a hundred times that, in units of ``lengths``.
    """
    up, down = (space.high == np.inf) & ~space.discrete, (space.low == -np.inf) & ~space.discrete
    axes = (np.arange(space.dim) == rng.permutation(space.dim)[:200, None]).astype(float)
    directions = np.vstack([axes, -axes, rng.normal(size=(16 * (space.dim > 1), space.dim))])
    directions = np.where(directions > 0, directions * up, directions * down)
    directions = directions[directions.any(axis=1)]
    near, far = log_density(centre + distance * np.array([1, 100])[:, None, None] * directions * lengths)
    return directions, np.nan_to_num((near - far) / math.log(100), nan=np.inf), near


def least_proper_beta(
    log_density: Heights, space: Space, centre: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> float:
    """If π falls as r^-p across m coordinates, π^β is improper from β = m/p down."""
    directions, powers, _ = _probe(log_density, space, centre, lengths, 1e3, rng)
    return float(np.max(np.count_nonzero(directions, axis=1) / powers.clip(1e-9), initial=0.0))
