"""Metropolis-Hastings steps for the laws q w^β between the reference q and the target, for many particles at once."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.evidence.normal import Normal
from hastings.evidence.reference import Chart, Reference
from hastings.moves.hamiltonian.chart import Chart as Unbounded

LEAPFROG_STEPS = 6
JITTER = (-1.0, 0.4)
"""Of the log of a leapfrog step, for each trajectory. The short ones move a particle that is in a funnel's neck."""


class Particles(NamedTuple):
    points: np.ndarray
    log_weights: np.ndarray

    def after(
        self, offered: "Particles", log_ratio: np.ndarray, rng: np.random.Generator
    ) -> tuple["Particles", np.ndarray]:
        """The particles, and which were moved."""
        moved = np.isfinite(offered.log_weights) & (np.log(rng.random(len(log_ratio))) < log_ratio)
        points = np.where(moved[:, None], offered.points, self.points)
        return Particles(points, np.where(moved, offered.log_weights, self.log_weights)), moved


class Step(Protocol):
    """Reversible for q w^β. It has one or more kinds of proposal, each with a size between 0 and 1."""

    @property
    def calls(self) -> int: ...

    @property
    def best_rates(self) -> tuple[float, ...]:
        """Of acceptance, for each kind."""

    def __call__(
        self, now: Particles, beta: float, sizes: np.ndarray, rng: np.random.Generator
    ) -> tuple[Particles, np.ndarray]:
        """The particles after it, and each kind's rate of acceptance."""


@dataclass(frozen=True, eq=False)
class CrankNicolson:
    """Refreshes every coordinate a little, or a few of them wholly, which is what changes a discrete one."""

    reference: Reference
    trials: Trials

    calls, best_rates = 1, (0.3, 0.3)

    def __call__(
        self, now: Particles, beta: float, sizes: np.ndarray, rng: np.random.Generator
    ) -> tuple[Particles, np.ndarray]:
        count, dim = now.points.shape
        few, chances = np.less(rng.random(count), 0.5), rng.random((count, dim))
        picked = chances <= np.maximum(chances.min(axis=1, keepdims=True), sizes[1] ** 2)
        points = self.reference.law.step(now.points, np.where(few[:, None], picked, sizes[0] ** 2), rng)
        offered = Particles(points, self.reference.weigh(points, self.trials, rng))
        now, moved = now.after(offered, beta * (offered.log_weights - now.log_weights), rng)
        return now, np.array([moved[kind].sum() / max(kind.sum(), 1) for kind in (~few, few)])


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Follows the gradient in the normal law's standard coordinates, for at most a quarter of a turn."""

    law: Normal
    chart: Chart
    """Its points must be the states themselves, and its factor a constant or 0."""
    unbounded: Unbounded
    trials: Trials

    calls, best_rates = LEAPFROG_STEPS + 1, (0.8,)

    def __call__(
        self, now: Particles, beta: float, sizes: np.ndarray, rng: np.random.Generator
    ) -> tuple[Particles, np.ndarray]:
        z = self.law.standardise(now.points)[0]
        step = sizes[0] * math.pi / (2 * LEAPFROG_STEPS) * np.exp(rng.uniform(*JITTER, (len(z), 1)))
        momentum = rng.normal(size=z.shape)
        energy = 0.5 * (z * z + momentum * momentum).sum(axis=1) - beta * now.log_weights
        offered, force = self._force(z, beta)
        for _ in range(LEAPFROG_STEPS):
            momentum += 0.5 * step * force
            z += step * momentum
            offered, force = self._force(z, beta)
            momentum += 0.5 * step * force
        offered = Particles(offered.points, offered.log_weights + self.chart.states(offered.points, rng)[1])
        energy -= 0.5 * (z * z + momentum * momentum).sum(axis=1) - beta * offered.log_weights
        now, moved = now.after(offered, energy, rng)
        return now, np.array([moved.mean()])

    def _force(self, z: np.ndarray, beta: float) -> tuple[Particles, np.ndarray]:
        points = self.law.points(z)
        values, gradients = self.unbounded.differentiate(self.trials, np.ascontiguousarray(points.T))
        log_weights = values + 0.5 * (z * z).sum(axis=1) + self.law.log_volume
        return Particles(points, log_weights), beta * self.law.stretched(gradients.T * self.law.scales) - (1 - beta) * z
