"""Transforms of single coordinates onto the whole line: a logarithm or logit for bounds, an asinh for heavy tails."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.engine import vmath
from hastings.engine.block import fill_row
from hastings.jit import cached, helper
from hastings.model.space import Space

IDENTITY, ABOVE, BELOW, BETWEEN, ASINH = range(5)


@dataclass(frozen=True, eq=False)
class Transforms:
    """``a`` and ``b`` are a coordinate's bounds or, for an asinh, its centre and scale."""

    kind: np.ndarray
    a: np.ndarray
    b: np.ndarray

    def where(self, keep: np.ndarray | bool, other: "Transforms") -> "Transforms":
        return Transforms(*(np.where(keep, getattr(self, name), getattr(other, name)) for name in ("kind", "a", "b")))

    def select(self, coordinates: Any) -> "Transforms":
        return Transforms(self.kind[coordinates], self.a[coordinates], self.b[coordinates])

    def apply(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """s and log |ds/dx| for each coordinate of ``(..., dim)`` points."""
        s, log_slope, mapped = x.copy("K"), np.zeros_like(x, float), np.flatnonzero(self.kind)
        if len(mapped):
            s[..., mapped], log_slope[..., mapped] = self._columns(mapped, x, inverse=False)
        return s, log_slope

    def invert(self, s: np.ndarray) -> np.ndarray:
        x, mapped = s.copy("K"), np.flatnonzero(self.kind)
        if len(mapped):
            x[..., mapped] = self._columns(mapped, s, inverse=True)[0]
        return x

    def _columns(self, mapped: np.ndarray, points: np.ndarray, inverse: bool) -> np.ndarray:
        given = np.ascontiguousarray(points[..., mapped].reshape(-1, len(mapped)).T, float)
        out = np.zeros((2, *given.shape))
        _map_rows(np.array([self.kind[mapped], self.a[mapped], self.b[mapped]], float), inverse, given, out)
        return out.transpose(0, 2, 1).reshape(2, *points.shape[:-1], len(mapped))


def identity(dim: int) -> Transforms:
    return Transforms(np.full(dim, IDENTITY), np.zeros(dim), np.ones(dim))


def of_bounds(space: Space, centre: np.ndarray, reach: np.ndarray) -> Transforms:
    """Map away the bounds within ``reach``. One far off changes nothing, and its logarithm would round x coarsely."""
    low, high = centre - space.low < reach, space.high - centre < reach
    kind = np.select([low & high, low, high], [BETWEEN, ABOVE, BELOW], IDENTITY)
    return Transforms(kind, np.where(low, space.low, 0.0), np.where(high, space.high, 1.0))


def of_tails(centre: np.ndarray, scale: np.ndarray) -> Transforms:
    return Transforms(np.full(len(centre), ASINH), centre, scale)


@cached
def _map_rows(maps: np.ndarray, inverse: bool, given: np.ndarray, out: np.ndarray) -> None:
    for j, row in enumerate(given):
        if inverse:
            invert_row(maps[0, j], maps[1, j], maps[2, j], 0.0, row, out[0, j], len(row))
        else:
            transform_row(maps[0, j], maps[1, j], maps[2, j], 0.0, row, out[0, j], out[1, j], len(row))


@helper
def transform_row(
    kind: float, a: float, b: float, centre: float, x: np.ndarray, s: np.ndarray, log_jacobian: np.ndarray, n: int
) -> None:
    """One coordinate of ``n`` points: put its transform less ``centre`` in s, and add log |ds/dx|."""
    if kind == IDENTITY:
        for w in range(n):
            s[w] = x[w] - centre
    elif kind == ASINH:
        for w in range(n):
            t = (x[w] - a) / b
            root = math.sqrt(1.0 + t * t)
            s[w] = math.copysign(vmath.log(abs(t) + root), t) - centre
            log_jacobian[w] -= vmath.log(b * root)
    else:
        fill_row(s, -centre, n)
        if kind != BELOW:
            constant = math.log(b - a) if kind == BETWEEN else 0.0
            for w in range(n):
                log_gap = vmath.log(x[w] - a)
                s[w] += log_gap
                log_jacobian[w] += constant - log_gap
        if kind != ABOVE:
            for w in range(n):
                log_gap = vmath.log(b - x[w])
                s[w] -= log_gap
                log_jacobian[w] -= log_gap


@helper
def invert_row(kind: float, a: float, b: float, centre: float, s: np.ndarray, x: np.ndarray, n: int) -> None:
    if kind == IDENTITY:
        for w in range(n):
            x[w] = s[w] + centre
    elif kind == BETWEEN:
        for w in range(n):
            t = s[w] + centre
            gap = (b - a) / (1.0 + vmath.exp(abs(t)))
            x[w] = a + gap if t < 0.0 else b - gap
    elif kind == ASINH:
        for w in range(n):
            grown = vmath.exp(s[w] + centre)
            x[w] = a + 0.5 * b * (grown - 1.0 / grown)
    else:
        bound, sign = (a, 1.0) if kind == ABOVE else (b, -1.0)
        for w in range(n):
            x[w] = bound + sign * vmath.exp(sign * (s[w] + centre))
