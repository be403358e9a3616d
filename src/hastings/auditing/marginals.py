"""One coordinate of a reference law: a rising, piecewise-linear map from a normal score z to the coordinate.

A piece may be flat, which makes an atom. A discrete value stands for a whole interval of z, so each coordinate of a
state carries an auxiliary uniform, its ``offset``, which says where in that interval it is. No move changes it.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

FARTHEST = 16.0
"""The law has no mass beyond this score."""

_NORMAL = NormalDist()
# A marginal with atoms first takes z to a probability, by this broken line, so that its offsets come out near uniform.
_SCORES = np.linspace(-5, 5, 65)
_LEVELS = np.array([_NORMAL.cdf(z) for z in _SCORES])
_LEVELS = (_LEVELS - _LEVELS[0]) / (_LEVELS[-1] - _LEVELS[0])
_STRETCHES = np.diff(_SCORES) / np.diff(_LEVELS)


@dataclass(frozen=True, eq=False)
class Kind:
    """The values that a coordinate takes: its ``atoms``, and unless it is ``listed`` an interval or a lattice too."""

    atoms: np.ndarray
    listed: bool = False
    unit: float = 0.0
    origin: float = 0.0

    @property
    def discrete(self) -> bool:
        return self.listed or self.unit > 0


@dataclass(frozen=True, eq=False)
class Marginal:
    """Piece i maps ``edges[i]`` to ``edges[i + 1]`` onto ``lows[i]`` plus up to ``spans[i]``."""

    kind: Kind
    edges: np.ndarray
    lows: np.ndarray
    spans: np.ndarray

    def place(self, z: np.ndarray, fresh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, NaN beyond the law's reach, and their offsets. A real value's is the ``fresh`` uniform."""
        if len(self.kind.atoms):
            z = np.interp(z, _SCORES, _LEVELS, np.nan, np.nan)
        piece = np.searchsorted(self.edges[1:-1], z)
        along = (z - self.edges[piece]) / np.diff(self.edges)[piece]
        x, offset = self.lows[piece] + along * self.spans[piece], fresh
        if self.kind.unit:
            sites = np.floor(x)
            x, offset = self.kind.origin + sites * self.kind.unit, x - sites
        elif len(self.kind.atoms):
            offset = np.where(self.spans[piece] > 0, fresh, along)
        return x, offset

    def score(self, x: np.ndarray, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of ``place``: z and log dz/dx, which is -inf at a value that it never gives."""
        kind, possible = self.kind, True
        if kind.unit:
            sites = np.rint(exact := (x - kind.origin) / kind.unit)
            x, possible = sites + offset, np.abs(exact - sites) < 1e-6
        # An atom's piece is the first that starts at its value.
        piece = np.searchsorted(self.lows[1:], x, side="right")
        if len(kind.atoms) and not kind.listed:
            piece -= np.isin(x, kind.atoms)
        spans, past = self.spans[piece], x - self.lows[piece]
        along = np.divide(past, spans, out=offset.copy(), where=spans > 0) if len(kind.atoms) else past / spans
        possible &= (past >= 0) & (past <= spans)
        z = self.edges[piece] + along * np.diff(self.edges)[piece]
        log_slopes = np.log(np.diff(self.edges) / np.where(self.spans > 0, self.spans, 1.0))
        log_slope = np.where(possible, log_slopes[piece], -np.inf)
        if len(kind.atoms):
            cell = np.searchsorted(_LEVELS[1:-1], z)
            z, log_slope = _SCORES[cell] + (z - _LEVELS[cell]) * _STRETCHES[cell], log_slope + np.log(_STRETCHES)[cell]
        return np.fmax(np.minimum(z, FARTHEST), -FARTHEST), log_slope


def fit_marginal(kind: Kind, x: np.ndarray, offset: np.ndarray, weights: np.ndarray, knots: int) -> Marginal:
    """``weights`` sum to 1. With two knots the continuous part is a normal, and with more it follows the quantiles."""
    shares: np.ndarray = np.zeros(len(kind.atoms))
    if len(kind.atoms):
        nearest = np.searchsorted(kind.atoms[:-1], x)
        atom = kind.atoms[nearest] == x
        shares = np.bincount(nearest[atom], weights[atom], len(shares)) + 0.02 / len(shares)
        if kind.listed:
            return Marginal(kind, _edges(shares), kind.atoms, 0 * shares)
        weights = np.where(atom, 1e-12, weights)
        shares /= shares.sum() + weights.sum() + 0.02
    if kind.unit:
        x = np.rint((x - kind.origin) / kind.unit) + offset
    scores, values = _knots(x, weights / weights.sum(), knots)
    if not len(kind.atoms):
        return Marginal(kind, scores, values[:-1], np.diff(values))

    margin = values[-1] - values[0]
    values[0], values[-1] = min(values[0], kind.atoms[0] - margin), max(values[-1], kind.atoms[-1] + margin)
    cuts = np.union1d(values, kind.atoms)
    masses = np.diff([_NORMAL.cdf(z) for z in np.interp(cuts, values, scores)]) * (1 - shares.sum()) + 1e-9
    places = np.searchsorted(cuts, kind.atoms)
    masses = np.insert(masses, places, shares)
    lows, spans = np.insert(cuts[:-1], places, kind.atoms), np.insert(np.diff(cuts), places, 0.0)
    return Marginal(kind, _edges(masses), lows, spans)


def _edges(masses: np.ndarray) -> np.ndarray:
    return np.append(0.0, masses.cumsum() / masses.sum())


def _knots(x: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores and values that both rise strictly, carried on straight to the farthest score."""
    scores = values = np.empty(0)
    if count > 2:
        order, reach = np.argsort(x), math.sqrt(2.8 * math.log(count / 1.2))
        scores = np.linspace(-reach, reach, count)
        levels = weights[order].cumsum() - weights[order] / 2
        values = np.interp([_NORMAL.cdf(z) for z in scores], levels, x[order])
        rising = np.diff(values, prepend=-np.inf) > 1e-14 * np.abs(values)
        scores, values = scores[rising], values[rising]
    if len(values) < 2:
        mean = weights @ x
        spread = math.sqrt(weights @ (x - mean) ** 2)
        spread = spread if spread > 1e-14 * abs(mean) else 1e-3 * abs(mean) or 1.0
        scores, values = np.array([-1.0, 1.0]), np.array([mean - spread, mean + spread])
    slopes = np.diff(values) / np.diff(scores)
    low = values[0] - (FARTHEST + scores[0]) * slopes[:2].max()
    high = values[-1] + (FARTHEST - scores[-1]) * slopes[-2:].max()
    return np.array([-FARTHEST, *scores, FARTHEST]), np.array([low, *values, high])
