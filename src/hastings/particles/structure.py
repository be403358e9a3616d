"""The structure of a configuration: its pair distances, and the crystalline order of its bonds.

The order is Q₆ of Steinhardt, Nelson and Ronchetti (1983) in space and |ψ₆| in a plane, over all bonds together. It is
0.48 to 0.57 in a perfect close-packed or body-centred crystal and 1 in a triangular one, whichever way that is turned,
and it falls as one over the root of the number of bonds in a fluid.
"""

import math

import numpy as np

from hastings.jit import cached
from hastings.particles.cells import Cells, fill, gather, point_of, separation

# Y₆ₘ is proportional to (x + iy)ᵐ times the m-th derivative of the Legendre polynomial P₆ at z.
_DERIVATIVES = np.array([np.pad(np.polyder(np.array([231, 0, -315, 0, 105, 0, -5]) / 16, m), (m, 0)) for m in range(7)])
_WEIGHTS = np.array([(2 if m else 1) * math.factorial(6 - m) / math.factorial(6 + m) for m in range(7)])


@cached
def _survey(
    cells: Cells, positions: np.ndarray, bond: float, width: float, counts: np.ndarray, moments: np.ndarray
) -> int:
    fill(cells, positions)
    bonds = 0
    for i in range(len(positions)):
        for k in range(gather(cells, point_of(positions, i), max(bond, width * len(counts)), i, 0)):
            x, y, z = separation(cells, k, (0, 0, 0))
            r = math.sqrt(x * x + y * y + z * z)
            if r / width < len(counts):
                counts[int(r / width)] += 1
            if 0 < r < bond:
                bonds += 1
                turn, cosine, power = complex(x / r, y / r), z / r, complex(1.0, 0.0)
                for m in range(7):
                    value = 0.0
                    for degree in range(7):
                        value = value * cosine + _DERIVATIVES[m, degree]
                    moments[m] += value * power
                    power *= turn
    return bonds


def survey(cells: Cells, positions: np.ndarray, bond: float, width: float, counts: np.ndarray) -> tuple[float, int]:
    """Add the pairs to ``counts``, in bins of ``width``. Returns the order, and the bonds that it is over.

    A bond is a pair closer than ``bond``. The few in a gas would line up by chance, so they count as one per particle.
    """
    moments = np.zeros(7, complex)
    bonds = max(_survey(cells, positions, bond, width, counts, moments), len(positions))
    total = math.sqrt(_WEIGHTS @ np.abs(moments) ** 2) if cells.unit[2] else abs(moments[6]) / _DERIVATIVES[6, 6]
    return total / bonds, bonds


def fluid_limit(bonds: float, dimensions: int) -> float:
    """The most order that passes for a fluid. In a plane a dense fluid keeps its bonds aligned over long distances."""
    return max(0.12 if dimensions == 3 else 0.55, 4 / math.sqrt(bonds))
