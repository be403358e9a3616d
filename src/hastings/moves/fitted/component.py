"""The parameters of one component of the fit. ``transport.py`` defines the map that they describe."""

import math
from dataclasses import dataclass, field

import numpy as np

from hastings.covariance import invert_triangle
from hastings.model.transforms import Transforms
from hastings.moves.fitted.shapes import upright
from hastings.moves.fitted.transport import push_forward

WIDE_WEIGHT, WIDE_DF, WIDE_SCALE2 = 0.04, 5.0, 2.0
"""The companion of each t: its share, its most degrees of freedom, and its scale² in those of the t."""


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
    shape: np.ndarray
    """``(4, dim)``: skew, tail, gain and offset."""
    clip: np.ndarray
    terms: dict[int, list[Term]] = field(default_factory=dict)
    df: float = 7.0
    scale2: float = 1.0
    heavy: np.ndarray | bool = False
    """The coordinates that every later fit must transform by asinh too, unless its t has their tail."""
    units: np.ndarray | None = None
    """If given, the features are those of s in these units, and not those of the residuals."""

    @property
    def dim(self) -> int:
        return len(self.order)

    def standardise(self, x: np.ndarray) -> np.ndarray:
        """z at ``(n, dim)`` points."""
        return push_forward(self.pack(1.0), x)[0]

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return push_forward(self.pack(1.0), x)[1]

    @property
    def laws(self) -> list[tuple[float, float, float]]:
        """(df, scale², log of weight times normaliser) for the t and its companion.

        The companion's tails bound π/q for any target with exponential tails. Heavier ones would offer the user's
        function absurd points.
        """
        pairs = (
            (self.df, self.scale2, 1 - WIDE_WEIGHT),
            (min(self.df, WIDE_DF), WIDE_SCALE2 * self.scale2, WIDE_WEIGHT),
        )
        return [(df, scale2, math.log(weight) + t_constant(df, scale2, self.dim)) for df, scale2, weight in pairs]

    def pack(self, weight: float) -> np.ndarray:
        dim, order, transforms = self.dim, self.order, self.transforms
        terms = [term for i in sorted(self.terms) for term in self.terms[i]]
        ends = np.cumsum([0] + [len(self.terms.get(i, ())) for i in range(dim)])
        columns = [order, transforms.kind[order], transforms.a[order], transforms.b[order]]
        columns += [self.centre, self.shift, self.log_spread]
        units = np.zeros(dim) if self.units is None else self.units
        rows = np.column_stack([*columns, *self.shape, units, self.clip, ends[:-1], ends[1:]])
        table = [(term.of_spread, *(*term.factors, *[3 * dim] * 3)[:3], term.coefficient) for term in terms]
        header = [math.log(weight), *self.laws[0], *self.laws[1], WIDE_WEIGHT]
        return np.concatenate([header, rows.ravel(), self.linear.ravel(), np.ravel(table)])


def t_constant(df: float, scale2: float, dim: int) -> float:
    return math.lgamma((df + dim) / 2) - math.lgamma(df / 2) - dim / 2 * math.log(math.pi * df * scale2)


def ellipse(
    transforms: Transforms, centre: np.ndarray, factor: np.ndarray, order: np.ndarray | None = None
) -> Component:
    """s = centre + factor z, for a lower-triangular factor."""
    dim, spread = len(centre), np.diag(factor)
    linear = np.tril(-invert_triangle(factor) * spread[:, None], -1)
    order = np.arange(dim) if order is None else order
    return Component(transforms, order, centre, linear, np.zeros(dim), np.log(spread), upright(dim), np.zeros(dim))


def factor_of(component: Component) -> np.ndarray:
    """The inverse of ``ellipse``."""
    return invert_triangle(np.eye(component.dim) - component.linear) * np.exp(component.log_spread)
