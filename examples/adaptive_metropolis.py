"""A move with its own tuning: the adaptive Metropolis of Haario, Saksman and Tamminen (2001).

Its step is normal, with the covariance of the draws so far. Here it adapts in warm-up alone.
"""

from dataclasses import dataclass

import numpy as np

import hastings as hs


@dataclass(frozen=True)
class RunningCovariance(hs.moves.Adapter):
    mean: np.ndarray
    covariance: np.ndarray
    weight: float
    """How many independent draws the estimate is worth. The first guess, which counts as a few, keeps it regular."""
    settled: bool = False

    def tuning(self):
        return {"factor": np.linalg.cholesky(2.38**2 / len(self.mean) * self.covariance)}

    def after_window(self, window):
        weight = self.weight + window.ess
        share, shift = window.ess / weight, window.draws.mean(axis=0) - self.mean
        seen = np.cov(window.draws, rowvar=False) + (1 - share) * np.outer(shift, shift)
        covariance = (1 - share) * self.covariance + share * seen
        growth = np.linalg.eigvals(np.linalg.solve(self.covariance, covariance)).real
        settled = bool(growth.min() > 0.8 and growth.max() < 1.25)
        return RunningCovariance(self.mean + share * shift, covariance, weight, settled)


class AdaptiveMetropolis(hs.moves.Adaptive):
    def propose(self, rng, x, tuning):
        return x + tuning["factor"] @ rng.normal(size=len(x)), 0.0  # symmetric, so the log Hastings term is 0

    def adapter(self, site):
        return RunningCovariance(site.start.mean(axis=0), 0.01 * np.eye(site.size), weight=site.size)


MEAN = np.array([1.0, -2.0, 0.0])
COVARIANCE = np.array([[1.0, 2.7, 0.0], [2.7, 9.0, 0.3], [0.0, 0.3, 0.25]])
PRECISION = np.linalg.inv(COVARIANCE)


def log_density(x):
    return -0.5 * (x - MEAN) @ PRECISION @ (x - MEAN)


if __name__ == "__main__":
    run = hs.sample(log_density, [0, 0, 0], move=AdaptiveMetropolis(), ess=4000, seed=1)
    print(run)
    print("Covariance of the draws:", np.cov(run.draws.reshape(-1, 3), rowvar=False).round(2), sep="\n")
