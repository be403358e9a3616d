"""A path of tempered steps from the reference to the target: annealed importance sampling (Neal, 2001), both ways.

A particle's log weight is the sum of Δβ log w along its way. The bridge's identity holds for these however badly the
steps mix, so a path that is too short has a large error and no bias. A path of no steps is the plain bridge.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hastings.adaptation.trials import Trials
from hastings.evidence.reference import Reference
from hastings.evidence.steps import Particles, Step

BATCH_NUMBERS = 2**16
"""Particles times coordinates that go along together."""
_GRID = np.concatenate([[0.0], expit(np.linspace(-30, 20, 1000)), [1.0]])
"""Of β, crowded at the ends, where the weights may be far more spread than between them."""
_LEAST_SPREAD, _LEAST_SIZE = 0.1, 1e-4
"""So that no stretch of the path goes without steps, and no step vanishes."""


class Trial(NamedTuple):
    """A pilot's way along a path, in order of β."""

    log_weights: np.ndarray
    spreads: np.ndarray
    """Of log w at every β, with both ends."""
    log_sizes: np.ndarray


@dataclass(frozen=True, eq=False)
class Path:
    reference: Reference
    step: Step
    trials: Trials
    betas: np.ndarray = field(default_factory=lambda: np.array([0.0, 1.0]))
    log_sizes: np.ndarray | None = None
    """``(steps, kinds)``, for the betas between the ends. Until they are set, the particles tune them as they go."""

    @property
    def steps(self) -> int:
        return len(self.betas) - 2

    @property
    def calls(self) -> int:
        """Along one particle's way."""
        return self.steps * self.step.calls

    def forward(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Log weights from the reference to the target."""
        return self._in_batches(count, lambda part: self._from_reference(len(part), rng))

    def reverse(self, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Log weights from ``(draws, walkers, dim + 1)`` of the target back to the reference."""
        flat = draws.reshape(-1, draws.shape[-1])
        return self._in_batches(len(flat), lambda part: self._from_target(flat[part], rng)).reshape(draws.shape[:2])

    def pilot(self, draws: np.ndarray, rng: np.random.Generator) -> tuple[Trial, Trial]:
        """As many particles forward as there are ``(n, dim + 1)`` draws to go back from."""
        return self._from_reference(len(draws), rng), self._from_target(draws, rng)

    def tuned(self, pilots: tuple[Trial, Trial]) -> "Path":
        return replace(self, log_sizes=(pilots[0].log_sizes + pilots[1].log_sizes) / 2)

    def lengthened(self, steps: int, pilots: tuple[Trial, Trial]) -> "Path":
        """With Δβ in inverse proportion to the spread of log w, which between two normal laws is linear in β."""
        spreads = np.sqrt(pilots[0].spreads * pilots[1].spreads)
        spreads[0], spreads[-1] = pilots[0].spreads[0], pilots[1].spreads[-1]
        inverse = np.interp((_GRID[1:] + _GRID[:-1]) / 2, self.betas, 1 / spreads)
        length = np.concatenate([[0.0], np.cumsum(np.diff(_GRID) / inverse)])
        betas = np.interp(np.linspace(0, length[-1], steps + 2)[1:-1], length, _GRID)
        return replace(self, betas=np.concatenate([[0.0], betas, [1.0]]), log_sizes=None)

    def _in_batches(self, count: int, work: Callable[[np.ndarray], Trial]) -> np.ndarray:
        batches = min(-(-count * self.trials.model.space.dim // BATCH_NUMBERS), count)
        return np.concatenate([work(part).log_weights for part in np.array_split(np.arange(count), batches)])

    def _from_reference(self, count: int, rng: np.random.Generator) -> Trial:
        points = self.reference.law.draw(count, rng)
        return self._traverse(Particles(points, self.reference.weigh(points, self.trials, rng)), 1, rng)

    def _from_target(self, draws: np.ndarray, rng: np.random.Generator) -> Trial:
        return self._traverse(Particles(*self.reference.lift(draws, rng)), -1, rng)

    def _traverse(self, start: Particles, direction: int, rng: np.random.Generator) -> Trial:
        """A particle whose weight is 0 or infinite at the start keeps it, and takes no steps."""
        alive, gaps, tuning = np.isfinite(start.log_weights), np.diff(self.betas)[::direction], self.log_sizes is None
        now, total = Particles(start.points[alive], start.log_weights[alive]), start.log_weights * gaps[0]
        log_sizes = np.zeros((self.steps, len(self.step.best_rates))) if self.log_sizes is None else self.log_sizes
        spreads, next_sizes = np.full(self.steps + 2, _spread(now.log_weights)), np.zeros(log_sizes.shape[1])
        for k, gap in zip(range(self.steps * alive.any())[::direction], gaps[1:], strict=False):
            if tuning:
                log_sizes[k] = next_sizes
            now, rates = self.step(now, self.betas[k + 1], np.exp(log_sizes[k]), rng)
            total[alive] += gap * now.log_weights
            if tuning:
                next_sizes = np.clip(next_sizes + rates - self.step.best_rates, np.log(_LEAST_SIZE), 0)
                spreads[k + 1] = _spread(now.log_weights)
        return Trial(total, spreads, log_sizes)


def _spread(log_weights: np.ndarray) -> float:
    """Near the sd, but not ruled by one particle."""
    low, high = np.quantile(log_weights, [0.05, 0.95]) if len(log_weights) else (0.0, 0.0)
    return max((high - low) / 3.3, _LEAST_SPREAD)
