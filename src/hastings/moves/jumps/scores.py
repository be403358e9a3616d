"""A law of one number, as a piecewise linear map under which it is standard normal.

It stands in for a prior inside the kernel, which can draw from it and weigh by it whatever SciPy law the prior is. The
accept rule corrects for the difference. Beyond its knots the map goes on straight, so the law is positive everywhere.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hastings.jit import helper, inline

DRAWS = 4096
"""Of a prior. They give the density between the middle knots to about 5%."""
SCORES = np.array([-3, *np.arange(-2.5, 2.6, 0.25), 3])
SHARES = [NormalDist().cdf(score) for score in SCORES]
_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True, eq=False)
class ScoreMap:
    values: np.ndarray
    scores: np.ndarray

    @staticmethod
    def of_draws(draws: np.ndarray) -> "ScoreMap":
        """An integer's draws must have been spread evenly over the numbers that round to them."""
        values, kept = np.unique(np.quantile(draws[np.isfinite(draws)], SHARES), return_index=True)
        return ScoreMap(values, SCORES[kept]) if len(kept) > 1 else ScoreMap.normal(values[0], 0.0)

    @staticmethod
    def normal(mean: float, sd: float) -> "ScoreMap":
        sides = np.array([-1.0, 1.0])
        return ScoreMap(mean + sides * max(sd, 1e-12 * abs(mean), 1e-300), sides)

    @property
    def slopes(self) -> np.ndarray:
        """Of the value, between each pair of knots."""
        return np.diff(self.values) / np.diff(self.scores)

    @property
    def width(self) -> float:
        """Of the middle 95% or so."""
        return float(np.ptp(np.interp([-2, 2], self.scores, self.values)))

    def __call__(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the slopes there."""
        piece = np.searchsorted(self.values[1:-1], values, "right")
        slopes = self.slopes[piece]
        return self.scores[piece] + (values - self.values[piece]) / slopes, slopes

    def log_density(self, values: np.ndarray) -> np.ndarray:
        scores, slopes = self(values)
        return -0.5 * scores**2 - np.log(slopes) - _HALF_LOG_TWO_PI

    def table(self) -> np.ndarray:
        """For the kernel: the number of pieces, and for each its first value and score, its slope and its log slope."""
        pieces = np.column_stack([self.values[:-1], self.scores[:-1], self.slopes, np.log(self.slopes)])
        return np.append(len(pieces), pieces)


@inline
def _piece(table: np.ndarray, column: int, sought: float) -> int:
    """Where the last piece starts whose entry in that column is not above the number, or else the first."""
    low, size = 0, int(table[0])
    while size > 1:
        half = size // 2
        low += half * (table[1 + 4 * (low + half) + column] <= sought)
        size -= half
    return 1 + 4 * low


@helper
def score_of(table: np.ndarray, value: float) -> tuple[float, float]:
    """With the log of the slope."""
    k = _piece(table, 0, value)
    return table[k + 1] + (value - table[k]) / table[k + 2], table[k + 3]


@helper
def value_of(table: np.ndarray, score: float) -> tuple[float, float]:
    """With the log of the slope."""
    k = _piece(table, 1, score)
    return table[k] + (score - table[k + 1]) * table[k + 2], table[k + 3]


@inline
def log_normal(score: float) -> float:
    return -0.5 * score * score - _HALF_LOG_TWO_PI


@inline
def log_density_of(table: np.ndarray, value: float) -> float:
    score, log_slope = score_of(table, value)
    return log_normal(score) - log_slope
