"""The chart of a target with symmetries, whose fit describes one fundamental domain.

A point of the domain stands for one of its images, picked at random, times their number. So Z is right even where a
symmetry is not exact.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.engine.crowd import Crowd
from hastings.jit import cached
from hastings.search.groups import fold, unfold


@dataclass(frozen=True, eq=False)
class Images:
    packed: np.ndarray
    """As ``Domain.packed`` gives it."""
    dim: int

    @cached_property
    def log_count(self) -> float:
        total, level = 0.0, self.packed[3 * self.dim + 1 :]
        for _ in range(int(self.packed[3 * self.dim])):
            total, level = total + math.log(level[0]), level[int(2 + level[1] + level[0] * self.dim) :]
        return total

    def points(self, states: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return self._mapped(states, rng, False)[0], np.full(len(states), self.log_count)

    def states(self, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        states, outside = self._mapped(points, rng, True)
        return states, np.where(outside, -np.inf, self.log_count)

    def _mapped(self, given: np.ndarray, rng: np.random.Generator, scatter: bool) -> tuple[np.ndarray, np.ndarray]:
        outside = np.zeros(len(given), bool)
        if not self.log_count:
            return given, outside
        x = np.array(given.T, float, order="C")
        streams = Crowd.seeded(x if scatter else x[:, :1], rng).streams
        _fold_and_scatter(np.array(self.packed), x, np.empty_like(x), streams, outside, scatter)
        return x.T, outside


@cached
def _fold_and_scatter(
    packed: np.ndarray, x: np.ndarray, spare: np.ndarray, streams: np.ndarray, outside: np.ndarray, scatter: bool
) -> None:
    for w in range(x.shape[1]):
        outside[w] = fold(packed, x, spare, len(x), w)
        if scatter:
            unfold(packed, x, spare, streams, len(x), w)
