"""Particles in a periodic box, and the lattice that a run starts from."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from hastings.errors import InputError
from hastings.particles.cells import TURN


@dataclass(frozen=True, eq=False)
class Configuration:
    """``positions`` is ``(n, 2)`` or ``(n, 3)``, and ``box`` the sides of a rectangular periodic box, or one side."""

    positions: np.ndarray
    box: np.ndarray

    def __post_init__(self) -> None:
        positions, box = np.array(self.positions, float), np.array(self.box, float)
        if positions.ndim != 2 or positions.shape[1] not in (2, 3) or not len(positions):
            raise InputError(f"The positions have shape {positions.shape}: give (n, 2) or (n, 3).")
        if not np.isfinite(positions).all():
            i = np.argwhere(~np.isfinite(positions))[0, 0]
            raise InputError(f"Particle {i} is at {positions[i].tolist()}: give finite positions.")
        if box.shape not in ((), positions.shape[1:]) or not ((box > 0) & (box < np.inf)).all():
            raise InputError(f"The box is {box.tolist()}: give one positive side, or {positions.shape[1]} of them.")
        object.__setattr__(self, "positions", positions)
        object.__setattr__(self, "box", box * np.ones(positions.shape[1]))

    @property
    def n(self) -> int:
        return len(self.positions)

    @property
    def dimensions(self) -> int:
        return len(self.box)

    @property
    def density(self) -> float:
        return float(self.n / self.box.prod())

    @property
    def spacing(self) -> float:
        """The side of the cube, or the square, that each particle has to itself."""
        return self.density ** (-1 / self.dimensions)


def to_fractions(configuration: Configuration) -> np.ndarray:
    """``(n, 3)`` coordinates as the cell lists hold them."""
    fractions = np.zeros((configuration.n, 3), np.int32)
    turns = configuration.positions / configuration.box % 1
    fractions[:, : configuration.dimensions] = np.rint(turns * TURN).astype(np.int64)
    return fractions


def from_fractions(fractions: np.ndarray, box: np.ndarray) -> np.ndarray:
    return fractions[..., : len(box)].view(np.uint32) * (box / TURN)


def lattice(n: int, density: float, dimensions: int, solid: bool) -> Configuration:
    """The face-centred or triangular lattice that keeps ``n`` particles furthest apart, with spread-out vacancies.

    A fluid's box is a cube, and the lattice is strained to fit it. A solid's box is shaped to fit the lattice.
    """
    basis = 2 ** (dimensions - 1)

    def nearest(cells: tuple[int, ...]) -> float:
        sides = sorted(1 / count for count in cells)
        return min(sides[0], math.hypot(*sides[:2]) / 2)

    counts = range(1, int(1.5 * (n / basis) ** (1 / dimensions)) + 2)
    firsts = itertools.product(counts, repeat=dimensions - 1)
    choices = [(*first, math.ceil(n / basis / math.prod(first))) for first in firsts]
    cells = np.sort(max(choices, key=lambda cells: (nearest(cells), -math.prod(cells))))
    grid = np.indices(tuple(2 * cells)).reshape(dimensions, -1).T
    sites = grid[grid.sum(axis=1) % 2 == 0] / (2 * cells)
    shape = cells * ([math.sqrt(3), 1] if dimensions == 2 else 1) if solid else np.ones(dimensions)
    box = shape * (n / density / shape.prod()) ** (1 / dimensions)
    if solid and len(sites) != n:
        raise InputError(
            f"{n:,} particles leave vacancies in the crystal: give n={len(sites)}, or a start of your own."
        )
    return Configuration(sites[np.arange(n) * len(sites) // n] * box, box)
