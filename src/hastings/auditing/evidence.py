"""How much a set of statistics says against a move, with a false-alarm rate that holds at every sample size.

Each statistic is a sum of terms D ≥ -1 whose mean, given all earlier terms, is at most 0 if the move is right. For
0 < λ < 1, exp(λ ΣD - (-log(1 - λ) - λ) ΣD²) is then a supermartingale (Fan, Grama and Liu, 2015), so by Ville's
inequality it ever reaches 1/p with probability at most p. That lets a test adapt between batches, and stop early.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

NONE = -1
"""In place of a coordinate, for a statistic of the whole state."""

DETECTED = 9.0
"""About how many standard errors a fault needs, to be caught nineteen times in twenty."""

_BETS = 0.75 / 1.5 ** np.arange(22)
_PENALTIES = -np.log1p(-_BETS) - _BETS


@dataclass(frozen=True, eq=False)
class Family:
    """ΣD and ΣD² of some statistics, with the coordinate that each watches and the one that it is weighted by."""

    sums: np.ndarray
    squares: np.ndarray
    moved: Any = NONE
    beside: Any = NONE

    @property
    def scores(self) -> np.ndarray:
        return self.sums / np.sqrt(np.maximum(self.squares, 0) + 1)

    def both_ways(self) -> "Family":
        """For terms in [-1, 1] whose mean is exactly 0."""
        return Family(np.stack([self.sums, -self.sums]), np.stack([self.squares] * 2), self.moved, self.beside)


@dataclass(frozen=True)
class Evidence:
    log_p: float = 0.0
    score: float = 0.0
    """The largest statistic, in standard errors."""
    coordinates: tuple[int, ...] = ()
    """Those in which it shows, strongest first."""
    beside: int = NONE
    hint: bool = False
    """Whether the score is more than chance usually gives, so that further pairs are worth their cost."""


def weigh(families: Sequence[Family]) -> Evidence:
    """Each family gets an equal share of the false-alarm rate, and splits it among its statistics and the bets."""
    log_p, score, strongest, beside = 0.0, 0.0, dict[int, float](), NONE
    for family in families:
        scores = family.scores.ravel()
        score = max(score, float(scores.max(initial=0)))
        if not len(high := np.flatnonzero(scores > 4)):
            continue
        sums, squares = family.sums.ravel()[high], family.squares.ravel()[high]
        log_wealth = (np.outer(sums, _BETS) - np.outer(squares, _PENALTIES)).max()
        log_p = min(log_p, math.log(len(families) * len(scores) * len(_BETS)) - log_wealth)
        moved, besides = (np.broadcast_to(each, family.sums.shape).ravel() for each in (family.moved, family.beside))
        for i in high[moved[high] != NONE]:
            if scores[i] > max(strongest.values(), default=0):
                beside = int(besides[i])
            strongest[int(moved[i])] = max(strongest.get(int(moved[i]), 0), scores[i])
    enough = max(0.6 * score, 5.0)
    coordinates = sorted((j for j in strongest if strongest[j] > enough), key=lambda j: -strongest[j])
    hint = score > math.sqrt(2 * math.log(sum(family.sums.size for family in families))) + 0.2
    return Evidence(float(log_p), score, tuple(coordinates), beside if coordinates else NONE, hint)
