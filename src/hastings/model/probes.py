"""Where a compiled log-density is compared with Python.

No draw lies where compiled code wrongly rejects, so draws alone cannot show that. Compiled calls are cheap beside
Python's, so they scout many points, and Python is called at a few of each kind.
"""

from collections.abc import Callable

import numpy as np

from hastings.model.space import Space

DEPTH = 50.0
"""In log units below the lowest draw. What lies deeper is rejected either way."""
FIRST_STEP, GROWTH, MOST_STAGES = 0.5, 1.6, 24
"""A ray starts at half the draws' spread, and gets to 25,000 times it if the density has not fallen before."""
KEPT_NUMBERS = 2**20
"""The most coordinates in one batch of points, which only a model with thousands of parameters reaches."""

Scout = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From ``(n, dim)`` points to their compiled log-densities, and whether each has one."""


def choose_probes(
    scout: Scout, space: Space, states: np.ndarray, candidates: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """About ``count`` points. ``states`` are ``(n, dim + 1)`` draws with their log-densities.

    ``candidates`` are what the move itself proposed, which alone are sure to be valid states of a structured space.
    """
    count = min(count, max(KEPT_NUMBERS // space.dim, 8))
    draws, floor = states[:, :-1], states[:, -1].min()
    proposed = _scouted(scout, space, candidates)
    around = _scouted(scout, space, _around(space, draws, count, rng))
    rays = _along_rays(scout, space, draws, floor, count // 4, rng)
    met, likely = np.vstack([around, rays]), proposed[:, -1] > floor - DEPTH
    shares = (
        (states, 4),
        (proposed[likely], 1),
        (proposed[~likely], 2),
        (around[around[:, -1] > floor - DEPTH], 3),
        (rays[rays[:, -1] > floor - DEPTH], 3),
        (met[np.isfinite(met[:, -1]) & (met[:, -1] <= floor - DEPTH)], 1),
        (met[met[:, -1] == -np.inf], 2),
        (met[~(met[:, -1] < np.inf)], 1),
    )
    whole = sum(share for kind, share in shares if len(kind))
    chosen = np.vstack([rng.permutation(kind)[: -(-count * share // whole), :-1] for kind, share in shares])
    return np.array(list({point.tobytes(): point for point in chosen}.values()))


def _scouted(scout: Scout, space: Space, points: np.ndarray) -> np.ndarray:
    """Those inside the bounds that have a log-density, with it as a last column."""
    points = points[space.contains(points)]
    values, answered = scout(points)
    return np.column_stack([points, values])[answered]


def _around(space: Space, draws: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A step from a draw, of any length from a random walk's to that between two draws."""
    lengths = np.exp(rng.uniform(-0.5 * np.log(space.dim), 0.5, (count, 1)))
    return _moved(space, rng.choice(draws, count), lengths * _directions(space, draws, count, rng))


def _along_rays(
    scout: Scout, space: Space, draws: np.ndarray, floor: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each ray goes out by stages, and ends at its first point that is too deep, rejected, or too slow to compute."""
    origins, steps = rng.choice(draws, count), FIRST_STEP * _directions(space, draws, count, rng)
    met = []
    for _ in range(MOST_STAGES):
        points = _moved(space, origins, steps)
        inside = space.contains(points)
        values, answered = scout(points[inside])
        met.append(np.column_stack([points[inside], values])[answered])
        going = np.flatnonzero(inside)[answered & (values > floor - DEPTH)]
        if not len(going):
            break
        origins, steps = origins[going], GROWTH * steps[going]
    return np.vstack(met)


def _directions(space: Space, draws: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Half follow the draws' correlations. The rest move a few coordinates, as if no draw had ever gone that way."""
    along = (rng.choice(draws, count) - rng.choice(draws, count)) * rng.uniform(0.5, 1, (count, 1))
    spread = np.maximum(draws.std(axis=0), space.unit)
    few = rng.random((count, space.dim)) < rng.random((count, 1)) ** 3
    few[np.arange(count), rng.integers(space.dim, size=count)] = True
    return np.where(np.arange(count)[:, None] % 2, along, few * spread * rng.normal(size=few.shape))


def _moved(space: Space, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A step towards a bound slows down as it nears it. A coordinate stays on its lattice, or its listed value."""
    room = np.where(steps > 0, space.high - origins, origins - space.low)
    slowed = np.sign(steps) * room * -np.expm1(-np.abs(steps) / room)
    points = origins + np.where(room == np.inf, steps, np.nan_to_num(slowed))
    if space.discrete.any():
        unit = np.where(space.unit > 0, space.unit, 1)
        points = np.where(space.unit > 0, space.origin + unit * np.rint((points - space.origin) / unit), points)
    return np.where(space.listed, origins, points)
