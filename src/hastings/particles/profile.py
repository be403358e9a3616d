"""What a scan of a potential shows: the size of its core, and where it jumps.

A jump has no derivative, yet it pushes. With n(r) pairs per unit distance, a jump at ``a`` adds
kT a (n(a+) - n(a-)) to the virial, and n on the higher side is exp(-jump / kT) times n on the lower. So only the
lower side is counted, in a narrow window, with the weights 9 - 36t + 30t² that extrapolate a parabola to its edge.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hastings.errors import DensityError
from hastings.particles.configuration import Configuration
from hastings.particles.potentials import Pair

MOST_JUMPS = 32
_POINTS = 4096
_WALL = 40.0  # in kT: no pair is ever found this high
_SMALLEST_JUMP = 1e-5  # in kT

Energies = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Profile:
    size: float
    """The distance within which the potential is strongly repulsive, or a third of the cutoff if it nowhere is."""
    jumps: np.ndarray | None
    """As ``Field.jumps``, or None if the pressure cannot be found."""
    athermal: bool
    """Whether the energy is zero wherever particles can be, as for hard spheres."""
    digest: str


def distances(cutoff: float, points: int = _POINTS) -> np.ndarray:
    return np.arange(1, points + 1) / points * np.nextafter(cutoff, 0)


def scan(potential: Pair, energies: Energies, temperature: float, start: Configuration) -> Profile:
    """``energies`` gives the potential as it is sampled, at an array of distances inside the cutoff."""

    def reduced(r: np.ndarray) -> np.ndarray:
        inside = r < potential.cutoff
        values = np.zeros(len(r))
        values[inside] = np.minimum(energies(r[inside]), 1e100 * temperature) / temperature
        return values

    r = distances(potential.cutoff)
    u = reduced(r)
    if u[0] < min(-_WALL, 1.5 * u[1]):
        raise DensityError(
            f"The potential falls without bound as particles meet ({u[0]:.3g} kT at distance {r[0]:.3g}), so they "
            "would collapse: give it a core, by returning inf below some distance."
        )
    size = float(r[np.argmax(np.append(u[:-1], 0) < 5)] if u[0] >= 5 else potential.cutoff / 3)
    edges = _edges(reduced, r, u)
    if not potential.tail and abs(u[-1]) > 1e-12:
        edges.append((potential.cutoff, u[-1], 0.0))
    jumps = _windows(reduced, edges, size, start) if len(edges) <= MOST_JUMPS else None
    if jumps is not None:
        jumps[:, 2] *= temperature
    athermal = bool(((u == 0) | (u > _WALL)).all())
    return Profile(size, jumps, athermal, hashlib.sha256(np.arcsinh(u).round(6).tobytes()).hexdigest()[:16])


def _edges(reduced: Energies, r: np.ndarray, u: np.ndarray) -> list[tuple[float, float, float]]:
    """Each jump's place and the values inside and outside it, by halving every interval towards its odd half."""
    rises = np.pad(np.diff(u), 1, "reflect")
    trend = np.median([rises[:-2], rises[1:-1], rises[2:]], axis=0)
    open_ = np.minimum(u[:-1], u[1:]) < _WALL
    low, high, inner, outer, trend = r[:-1][open_], r[1:][open_], u[:-1][open_], u[1:][open_], trend[open_]
    for _ in range(44):
        middle = (low + high) / 2
        value, trend = reduced(middle), trend / 2
        first = np.abs(value - inner - trend) > np.abs(outer - value - trend)
        low, inner = np.where(first, low, middle), np.where(first, inner, value)
        high, outer = np.where(first, middle, high), np.where(first, value, outer)
    lower = np.minimum(inner, outer)
    found = (np.abs(outer - inner) > _SMALLEST_JUMP * (1 + np.abs(lower))) & (lower < _WALL)
    edges: list[tuple[float, float, float]] = []
    for at, inside, outside in zip(high[found], inner[found], outer[found], strict=True):
        if edges and at - edges[-1][0] < 1e-9 * at:  # a value of its own at the very point of a jump
            inside = edges.pop()[1]
        edges.append((at, inside, outside))
    return edges


def _windows(
    reduced: Energies, edges: list[tuple[float, float, float]], size: float, start: Configuration
) -> np.ndarray | None:
    """Each window is narrow beside the core, the gaps between cores, the other jumps and the potential's slope."""
    core = max((at for at, inside, _ in edges if inside >= _WALL), default=0.0)
    close_packed = start.spacing * (2 ** (1 / 6) if start.dimensions == 3 else (4 / 3) ** 0.25)
    places = np.array([0.0, *(at for at, _, _ in edges), start.box.min() / 2])
    rows = []
    for k, (at, inside, outside) in enumerate(edges, 1):
        side = 1 if outside < inside else -1
        width = min(size / 10, abs(close_packed - core) / 2, abs(places[k + side] - at))
        if width < 1e-6 * size:
            return None
        while width > 1e-4 * size and np.ptp(reduced(at + side * width * np.linspace(0.01, 0.99, 8))) > 0.5:
            width /= 2
        rows.append((at, side * width, -side * at * math.expm1(-abs(outside - inside)) / width))
    return np.array(rows).reshape(-1, 3)
