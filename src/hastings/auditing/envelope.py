"""Rejection sampling of the target under a ceiling cμ, and the refitting that brings μ closer to the target."""

import math
from dataclasses import dataclass

import numpy as np

from hastings.auditing.references import Listed, Points, Reference, fit_copula
from hastings.auditing.report import Untestable
from hastings.auditing.subject import Bench

PILOT = 512
LEAST_KEPT = 0.08


@dataclass(frozen=True, eq=False)
class Envelope:
    reference: Reference
    log_ceiling: float
    slack: float
    """The share of the target that seems to lie above the ceiling."""
    kept: float
    pilot: Points
    log_densities: np.ndarray
    """At the pilot's points."""

    def log_density(self, bench: Bench, points: Points) -> np.ndarray:
        return _log_density(bench, self.reference, points)

    def draw(self, bench: Bench, candidates: int) -> tuple[Points, np.ndarray]:
        """Exact draws of min(π, cμ), and their log-densities."""
        points = self.reference.draw(bench.rng, candidates)
        values = self.log_density(bench, points)
        kept = bench.rng.random(len(points)) < np.exp(values - points.log_mu - self.log_ceiling)
        return points[kept], values[kept]

    def share_under(self, points: Points, log_density: np.ndarray) -> np.ndarray:
        """min(1, c/w): how much of the target at each point lies under the ceiling.

        Far out, μ may be even thinner than the target, just where a gross fault leads. All the points where the target
        is under exp(-50) c times a Cauchy law have no mass to speak of, so they count as under the ceiling too.
        """
        log_share = np.minimum(self.log_ceiling + points.log_mu - log_density, 0)
        if (far := log_share < -5).any():
            free = self.reference.free
            x, seen = points.x[free][:, far], self.pilot.x[free]
            spreads = np.where(np.ptp(seen, axis=1) > 0, seen.std(axis=1), 1.0)[:, None]
            log_cauchy = -np.log(np.pi * (spreads + (x - seen[:, :1]) ** 2 / spreads)).sum(axis=0)
            log_share[far] = np.where(log_density[far] < self.log_ceiling + log_cauchy - 50, 0, log_share[far])
        return np.exp(log_share)

    def height(self, log_density: np.ndarray) -> np.ndarray:
        """The log-density as a score."""
        low, middle, high = np.quantile(self.log_densities[self.log_densities > -np.inf], [0.16, 0.5, 0.84])
        return ((log_density - middle) / ((high - low) / 2 or 1.0)).clip(-9, 9)


def _log_density(bench: Bench, reference: Reference, points: Points) -> np.ndarray:
    if not isinstance(reference, Listed):
        return bench.log_density(points.x)
    values = points.log_mu.copy()
    values[values == -np.inf] = bench.log_density(points.x[:, values == -np.inf])
    return values


def _cost(slack: float, kept: float, total: float) -> float:
    """About the smallest fault that shows."""
    return slack + 4 / math.sqrt(kept * total + 1)


def measure(bench: Bench, reference: Reference, size: int = PILOT, total: float = 1e4) -> Envelope:
    """Set the ceiling from a pilot. A higher one leaves less slack, and keeps fewer of the ``total`` candidates."""
    pilot = reference.draw(bench.rng, size)
    values = _log_density(bench, reference, pilot)
    log_weights = np.sort((values - pilot.log_mu)[values > -np.inf])
    if not len(log_weights):
        raise Untestable("no reference law reaches the support, so there are no trusted draws")
    weights, options = np.exp(log_weights - log_weights[-1]), list[tuple[float, float, float, float]]()
    for level in (0.85, 0.95, 0.99, 0.998, 1.0):
        ceiling = log_weights[int(level * (len(weights) - 1))]
        slack = 1 - np.minimum(weights, np.exp(ceiling - log_weights[-1])).sum() / weights.sum()
        kept = np.exp(np.minimum(log_weights - ceiling, 0)).sum() / size
        if kept > LEAST_KEPT or not options:
            options.append((_cost(slack, kept, total), float(ceiling), float(slack), float(kept)))
    return Envelope(reference, *min(options)[1:], pilot, values)


def improved(bench: Bench, old: Envelope, total: float) -> Envelope:
    """Refit to the pilot, weighted towards the target as far as leaves enough effective points."""
    reference, pilot = old.reference, old.pilot
    size = int(np.clip(total / 16, PILOT, 2**14))
    if isinstance(reference, Listed) or (old.kept > 0.7 and old.slack < 0.002 and len(pilot) > size / 2):
        return old
    log_weights = old.log_densities - pilot.log_mu
    for power in 0.5 ** np.arange(40):
        weights = np.exp(power * (log_weights - log_weights.max()))
        if (effective := weights.sum() ** 2 / (weights @ weights)) > len(weights) / 6:
            break
    new = measure(
        bench, fit_copula(reference.block, reference.anchors, pilot.x, weights, effective, bench.rng), size, total
    )
    worse = _cost(new.slack, new.kept, total) > 1.5 * _cost(old.slack, old.kept, total) and len(pilot) > size / 2
    return old if worse else new
