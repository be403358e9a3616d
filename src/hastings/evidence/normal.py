"""A normal law of the coordinates with their bounds mapped away: the reference for many dimensions."""

import math
from dataclasses import dataclass

import numpy as np

from hastings.evidence.reference import crank_nicolson
from hastings.model.transforms import Transforms

WORTHWHILE, CHANCE = 0.1, 2.0
"""A direction is kept if the log of its variance is off by this, and by so many times what chance would do."""
_RIDGE = 1e-14
"""As a share of the largest eigenvalue, so that one which is only rounding is not inverted."""


@dataclass(frozen=True, eq=False)
class Normal:
    """The transformed point is ``centre + scales * stretched(z)`` for a standard normal z."""

    transforms: Transforms
    centre: np.ndarray
    scales: np.ndarray
    directions: np.ndarray
    """``(dim, rank)``, orthonormal."""
    lengths: np.ndarray
    """The sd along each. It is 1 along the rest."""

    @property
    def log_volume(self) -> float:
        return float(
            np.log(self.scales).sum() + np.log(self.lengths).sum() + len(self.centre) * math.log(2 * math.pi) / 2
        )

    def stretched(self, z: np.ndarray, power: int = 1) -> np.ndarray:
        return z + (z @ self.directions * (self.lengths**power - 1)) @ self.directions.T

    def points(self, z: np.ndarray) -> np.ndarray:
        return self.transforms.invert(self.centre + self.scales * self.stretched(z))

    def standardise(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z, and the log-density."""
        s, log_slope = self.transforms.apply(points)
        z = self.stretched((s - self.centre) / self.scales, -1)
        return z, log_slope.sum(axis=1) - 0.5 * (z * z).sum(axis=1) - self.log_volume

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.points(rng.normal(size=(count, len(self.centre))))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self.standardise(points)[1]

    def step(self, points: np.ndarray, refresh: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.points(crank_nicolson(self.standardise(points)[0], refresh, rng.normal(size=points.shape)))


def fit_normal(
    points: np.ndarray, held_out: np.ndarray, effective: float, transforms: Transforms, gradients: np.ndarray | None
) -> Normal:
    """The directions come from some points and their lengths from the others, so that chance does not inflate them.

    ``gradients`` are by the transformed coordinates. The C for which C Cov(gradient) C = Cov(draws) is exact for a
    normal target however few the draws, and is used if it does better than their covariance.
    """
    s = transforms.apply(points)[0]
    centre, scales = s.mean(axis=0), s.std(axis=0)
    x = (s - centre) / scales
    train, test = x[~held_out], x[held_out]
    shapes = [train.T @ train / len(train)]
    if gradients is not None:
        g = (gradients - gradients.mean(axis=0))[~held_out] * scales
        root = _power(shapes[0], 0.5)
        shapes.append(root @ _power(root @ (g.T @ g / len(g)) @ root, -0.5) @ root)
    least, fits = max(WORTHWHILE, CHANCE * math.sqrt(2 / (effective * held_out.mean()))), []
    for shape in shapes:
        directions = np.linalg.eigh(shape)[1]
        variances = ((test @ directions) ** 2).mean(axis=0)
        kept = np.abs(np.log(variances)) > least
        fits.append(Normal(transforms, centre, scales, directions[:, kept], np.sqrt(variances[kept])))
    return max(fits, key=lambda fit: fit.log_density(points[held_out]).mean())


def _power(matrix: np.ndarray, power: float) -> np.ndarray:
    values, axes = np.linalg.eigh(matrix)
    return axes * np.maximum(values, _RIDGE * values[-1]) ** power @ axes.T
