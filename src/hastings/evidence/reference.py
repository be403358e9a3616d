"""A reference: a normalised law of real points, and the chart that says which state each point stands for."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hastings.adaptation.trials import Trials


class Law(Protocol):
    """Points are ``(n, dim)``."""

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray: ...

    def log_density(self, points: np.ndarray) -> np.ndarray: ...

    def step(self, points: np.ndarray, refresh: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A Crank-Nicolson step, which is reversible for the law.

        ``refresh`` is the share of each standard coordinate's variance that is drawn anew.
        """


class Chart(Protocol):
    """Each method also gives a log factor. The integral over points of π times that factor is Z."""

    def points(self, states: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The factor is infinite for a state that the chart leaves out."""

    def states(self, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The factor is 0 for a point that stands for no state."""


@dataclass(frozen=True, eq=False)
class Reference:
    law: Law
    chart: Chart

    def weigh(self, points: np.ndarray, trials: Trials, rng: np.random.Generator) -> np.ndarray:
        """log π/q, at the cost of a call for each point."""
        states, log_factor = self.chart.states(points, rng)
        log_weights = log_factor - self.law.log_density(points)
        called = np.isfinite(log_weights)
        log_weights[called] += trials.log_density(states[called])
        return np.where(called, log_weights, -np.inf)

    def lift(self, draws: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The points and log π/q of ``(n, dim + 1)`` states with their log-densities. It costs no call."""
        points, log_factor = self.chart.points(draws[:, :-1], rng)
        log_weights = draws[:, -1] + log_factor - self.law.log_density(points)
        return points, np.where(np.isnan(log_weights), np.inf, log_weights)


def crank_nicolson(z: np.ndarray, refresh: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.sqrt(1 - refresh) * z + np.sqrt(refresh) * noise
