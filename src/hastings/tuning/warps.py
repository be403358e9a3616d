"""Maps of single coordinates onto the whole line: the first stage of ``proposals/transport.py``."""

from dataclasses import dataclass

import numpy as np

from hastings.proposals.transport import ABOVE, ASINH, BELOW, BETWEEN, IDENTITY
from hastings.space import Space


@dataclass(frozen=True, eq=False)
class Warps:
    """``a`` and ``b`` are a coordinate's bounds or, for an asinh, its centre and scale."""

    kind: np.ndarray
    a: np.ndarray
    b: np.ndarray

    def where(self, keep: np.ndarray | bool, other: "Warps") -> "Warps":
        return Warps(*(np.where(keep, getattr(self, name), getattr(other, name)) for name in ("kind", "a", "b")))

    def apply(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """s and log |ds/dx| for each coordinate of ``(..., dim)`` points."""
        s, log_slope = x.copy(), np.zeros(x.shape)
        for j in np.flatnonzero(self.kind):
            kind, a, b = self.kind[j], self.a[j], self.b[j]
            if kind == ASINH:
                t = (x[..., j] - a) / b
                s[..., j], log_slope[..., j] = np.arcsinh(t), -np.log(b * np.hypot(1, t))
            else:
                above = np.log(x[..., j] - a) if kind != BELOW else 0.0
                below = np.log(b - x[..., j]) if kind != ABOVE else 0.0
                s[..., j], log_slope[..., j] = above - below, (np.log(b - a) if kind == BETWEEN else 0) - above - below
        return s, log_slope

    def invert(self, s: np.ndarray) -> np.ndarray:
        x = s.copy()
        for j in np.flatnonzero(self.kind):
            kind, a, b, t = self.kind[j], self.a[j], self.b[j], s[..., j]
            if kind == ASINH:
                x[..., j] = a + b * np.sinh(t)
            elif kind == BETWEEN:
                gap = (b - a) / (1 + np.exp(np.abs(t)))
                x[..., j] = np.where(t < 0, a + gap, b - gap)
            else:
                x[..., j] = a + np.exp(t) if kind == ABOVE else b - np.exp(-t)
        return x


def identity(dim: int) -> Warps:
    return Warps(np.full(dim, IDENTITY), np.zeros(dim), np.ones(dim))


def of_bounds(space: Space, centre: np.ndarray, reach: np.ndarray) -> Warps:
    """Map away the bounds within ``reach``. One far off changes nothing, and its logarithm would round x coarsely."""
    low, high = centre - space.low < reach, space.high - centre < reach
    kind = np.select([low & high, low, high], [BETWEEN, ABOVE, BELOW], IDENTITY)
    return Warps(kind, np.where(low, space.low, 0.0), np.where(high, space.high, 1.0))


def of_tails(centre: np.ndarray, scale: np.ndarray) -> Warps:
    return Warps(np.full(len(centre), ASINH), centre, scale)
