"""The parameters of one component of the fit. ``transport.py`` defines the map that they describe."""

import math
from dataclasses import dataclass, field

import numpy as np

from hastings.covariance import invert_triangle
from hastings.model.transforms import Transforms
from hastings.moves.fitted.transport import CLIP

WIDE_WEIGHT = 0.04


@dataclass(frozen=True)
class Term:
    """``coefficient`` times a product of earlier features, added to a coordinate's mean or to its log spread."""

    of_spread: bool
    factors: tuple[int, ...]
    coefficient: float


@dataclass(frozen=True, eq=False)
class Component:
    """``transforms`` follows the user's order of coordinates, and every other array follows ``order``."""

    transforms: Transforms
    order: np.ndarray
    centre: np.ndarray
    linear: np.ndarray
    shift: np.ndarray
    log_spread: np.ndarray
    skew: np.ndarray
    """``(3, dim)``: skew, gain and offset."""
    terms: dict[int, list[Term]] = field(default_factory=dict)
    df: float = 7.0
    scale2: float = 1.0
    heavy: np.ndarray | bool = False
    """The coordinates that every later fit must transform by asinh too."""
    units: np.ndarray | None = None
    """If given, the features are those of s in these units, and not those of the residuals."""

    @property
    def dim(self) -> int:
        return len(self.order)

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z and log |dz/dx| at ``(n, dim)`` points."""
        s, log_slope = self.transforms.apply(x)
        s = s.T[self.order] - self.centre[:, None]
        z = (s - self.linear @ s - self.shift[:, None]) * np.exp(-self.log_spread)[:, None]
        log_jacobian = log_slope.sum(axis=1) - self.log_spread.sum()
        seen = np.empty((3 * self.dim * bool(self.terms), len(x)))
        for i in range(self.dim if self.terms or self.skew[0].any() else 0):
            if i in self.terms:
                sums = np.zeros((2, len(x)))
                for term in self.terms[i]:
                    sums[int(term.of_spread)] += term.coefficient * seen[list(term.factors)].prod(axis=0)
                z[i] = z[i] * np.exp(-sums[1]) - sums[0]
                log_jacobian -= sums[1]
            if self.terms:
                seen[3 * i : 3 * i + 3] = features(z[i] if self.units is None else s[i] / self.units[i])
            if self.skew[0, i]:
                z[i], log_slope = unskewed(z[i], *self.skew[:, i])
                log_jacobian += log_slope
        return z.T, log_jacobian

    @property
    def laws(self) -> list[tuple[float, float, float]]:
        """(df, scale², log of weight times normaliser) for the t and its companion.

        The companion's tails bound π/q for any target with exponential tails. Heavier ones would offer the user's
        function absurd points.
        """
        pairs = ((self.df, self.scale2, 1 - WIDE_WEIGHT), (min(self.df, 5.0), 2.0 * self.scale2, WIDE_WEIGHT))
        return [(df, scale2, math.log(weight) + t_constant(df, scale2, self.dim)) for df, scale2, weight in pairs]

    def log_density(self, x: np.ndarray) -> np.ndarray:
        z, log_jacobian = self.forward(x)
        radius2 = np.einsum("ij,ij->i", z, z)
        laws = (
            constant - (df + self.dim) / 2 * np.log1p(radius2 / (df * scale2)) for df, scale2, constant in self.laws
        )
        return np.nan_to_num(np.logaddexp(*laws) + log_jacobian, nan=-1e300, neginf=-1e300)

    def pack(self, weight: float) -> np.ndarray:
        dim, order, transforms = self.dim, self.order, self.transforms
        terms = [term for i in sorted(self.terms) for term in self.terms[i]]
        ends = np.cumsum([0] + [len(self.terms.get(i, ())) for i in range(dim)])
        columns = [
            order,
            transforms.kind[order],
            transforms.a[order],
            transforms.b[order],
            self.centre,
            self.shift,
            self.log_spread,
        ]
        units = np.zeros(dim) if self.units is None else self.units
        rows = np.column_stack([*columns, *self.skew, units, ends[:-1], ends[1:]])
        table = [(term.of_spread, *(*term.factors, *[3 * dim] * 3)[:3], term.coefficient) for term in terms]
        header = [math.log(weight), *self.laws[0], *self.laws[1], WIDE_WEIGHT]
        return np.concatenate([header, rows.ravel(), self.linear.ravel(), np.ravel(table)])


def t_constant(df: float, scale2: float, dim: int) -> float:
    return math.lgamma((df + dim) / 2) - math.lgamma(df / 2) - dim / 2 * math.log(math.pi * df * scale2)


def features(e: np.ndarray) -> np.ndarray:
    clipped = e.clip(-CLIP, CLIP)
    root = np.sqrt(1 + clipped * clipped)
    return np.array([clipped, (root + clipped) / 2, (root - clipped) / 2])


def unskewed(e: np.ndarray, skew: float, gain: float, offset: float) -> tuple[np.ndarray, np.ndarray]:
    root = np.sqrt(1 + e * e)
    return gain * (e + skew * root) + offset, np.log(gain * (1 + skew * e / root))


def ellipse(
    transforms: Transforms, centre: np.ndarray, factor: np.ndarray, order: np.ndarray | None = None
) -> Component:
    """s = centre + factor z, for a lower-triangular factor."""
    dim, spread = len(centre), np.diag(factor)
    linear = np.tril(-invert_triangle(factor) * spread[:, None], -1)
    upright = np.array([np.zeros(dim), np.ones(dim), np.zeros(dim)])
    return Component(
        transforms, np.arange(dim) if order is None else order, centre, linear, np.zeros(dim), np.log(spread), upright
    )


def factor_of(component: Component) -> np.ndarray:
    """The inverse of ``ellipse``."""
    return invert_triangle(np.eye(component.dim) - component.linear) * np.exp(component.log_spread)
