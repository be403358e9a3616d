"""The metric: a scale for each coordinate and a few directions, fitted to draws and to the gradients at them.

It is the covariance C that makes the target look most like a standard normal to the gradient, which is the solution of
C Cov(gradient) C = Cov(draws) (Seyboldt, Carlson and Carpenter, as in nutpie). For a normal target that is exact from
any points, however few, wherever they lie. Arrays of points are ``(size, n)``.
"""

from dataclasses import dataclass, replace

import numpy as np

from hastings.moves.hamiltonian.scaling import Scaling

WIDEST = 2.0
"""A variance is at most so many times that of the draws: beside a wall or on a plateau, the gradient says nothing."""
OUTLIER = 3.0
"""A point counts as no more than so many times as far out as the median one."""
WORTHWHILE, CHANCE = 1.4, 3.0
"""A direction is kept if its variance is off by this factor, and by so many times what chance would do."""
MOST_RANK = 48
DOMINANT = 100.0
"""A direction with more variance may account for most of every coordinate's, as where a level and its group's effects
trade off. Scales are then also tried without it, since they would leave all the other directions stiff."""
INVOLVED = 0.01
"""A coordinate has a part in a direction if it has this share of the largest."""
POWER_STEPS = 2
RIDGE = 1e-14
"""As a share of the largest eigenvalue, so that one which is only rounding is not inverted."""


@dataclass(frozen=True, eq=False)
class Metric:
    scales: np.ndarray
    directions: np.ndarray
    """``(size, rank)``, orthonormal, in units of the scales. The rows of drivers are 0."""
    variances: np.ndarray
    scaling: Scaling | None = None

    @staticmethod
    def diagonal(scales: np.ndarray) -> "Metric":
        return Metric(scales, np.zeros((len(scales), 0)), np.ones(0))

    @property
    def speeds(self) -> np.ndarray:
        """The standard deviation of each coordinate's velocity, where the local scales are 1."""
        return self.scales * np.sqrt(np.maximum(1 + self.directions**2 @ (self.variances - 1), RIDGE))

    @property
    def unresolved(self) -> np.ndarray:
        """Marks the coordinates of any direction so wide that rounding is about to hide the others."""
        parts = np.abs(self.directions[:, self.variances > 0.1 / RIDGE])
        return (parts > INVOLVED * parts.max(axis=0)).any(axis=1)

    def log_volume(self, positions: np.ndarray) -> np.ndarray:
        """Half the log determinant of the covariance at each point."""
        local = np.log(self.scaling.at(positions)).sum(axis=0) if self.scaling else np.zeros(positions.shape[1])
        return np.log(self.scales).sum() + np.log(self.variances).sum() / 2 + local

    def stiffness(self, positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """The squared length of each gradient. On average it is the sum of the squared frequencies of a trajectory."""
        scaled = gradients * self.scales[:, None]
        if self.scaling:
            scaled[self.scaling.followers] *= self.scaling.at(positions)
        return _squares(scaled, 0) + (self.variances - 1) @ (self.directions.T @ scaled) ** 2


def _squares(points: np.ndarray, axis: int) -> np.ndarray:
    return np.einsum("jw,jw->j" if axis else "jw,jw->w", points, points)


def fit_metric(
    positions: np.ndarray, deviations: np.ndarray, gradients: np.ndarray, old: np.ndarray, scaling: Scaling | None
) -> Metric:
    """``deviations`` and ``gradients`` are centred. A coordinate that shows nothing keeps its ``old`` scale."""
    x, g = deviations.copy(), gradients.copy()
    if scaling:
        local = scaling.at(positions)
        g[scaling.followers] *= local
        x[scaling.followers] /= np.maximum(local, 1)  # in a neck, a follower's deviation is mostly that of its centre
    rough = _scales(np.abs(x).mean(axis=1) ** 2, np.abs(g).mean(axis=1) ** 2, old)
    x /= rough[:, None]
    g *= rough[:, None]
    weights = np.minimum(_tempered(x), _tempered(g))
    x *= weights
    g *= weights
    x /= np.sqrt(weights @ weights)
    g /= np.sqrt(weights @ weights)
    free = np.setdiff1d(np.arange(len(x)), scaling.drivers) if scaling else slice(None)
    metric, mismatch = _fit(x, g, _squares(x, 1), free)
    if (dominant := metric.directions[:, metric.variances > DOMINANT]).size:
        unit = metric.scales[:, None]
        rest = x - (unit * dominant) @ ((dominant / unit).T @ x)
        metric = min((metric, mismatch), _fit(x, g, _squares(rest, 1), free), key=lambda fit: fit[1])[0]
    return replace(metric, scales=rough * metric.scales, scaling=scaling)


def _fit(x: np.ndarray, g: np.ndarray, spreads: np.ndarray, free: np.ndarray | slice) -> tuple[Metric, float]:
    """With scales that suit these variances of the draws. The mismatch is about the squared steps of a trajectory."""
    scales = _scales(spreads, _squares(g, 1), np.ones(len(x)))
    x, g = x / scales[:, None], g * scales[:, None]
    within, variances = _low_rank(x[free], g[free])
    directions = np.zeros((len(x), len(variances)))
    directions[free] = within
    width = _squares(x, 1).sum() + (1 / variances - 1) @ _squares(directions.T @ x, 1)
    stiffness = _squares(g, 1).sum() + (variances - 1) @ _squares(directions.T @ g, 1)
    return Metric(scales, directions, variances), width * stiffness


def _scales(of_draws: np.ndarray, of_gradients: np.ndarray, old: np.ndarray) -> np.ndarray:
    variances = np.fmin(np.sqrt(of_draws) / np.sqrt(of_gradients), WIDEST * of_draws)
    return np.where((variances > 0) & (variances < np.inf), np.sqrt(variances), old)


def _tempered(points: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(_squares(points, 0))
    limit = OUTLIER * np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    return limit / np.maximum(lengths, limit)


def _low_rank(x: np.ndarray, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The solution within the span of the widest directions and of the stiffest ones."""
    size, n = x.shape
    rank = min(MOST_RANK, n // 8)
    if size < 2 or not rank or not x.any():
        return np.zeros((size, 0)), np.ones(0)
    basis = np.eye(size) if size <= 2 * rank else np.linalg.qr(np.hstack([_leading(x, rank), _leading(g, rank)]))[0]
    x, g = basis.T @ x, basis.T @ g
    # With x xᵀ = R Rᵀ, the solution is R (Rᵀ g gᵀ R)^(-1/2) Rᵀ.
    spreads, axes = np.linalg.eigh(x @ x.T)
    root = axes * np.sqrt(np.maximum(spreads, RIDGE * spreads[-1]))
    products, axes = np.linalg.eigh((whitened := root.T @ g) @ whitened.T)
    factor = root @ axes * np.maximum(products, WIDEST**-2) ** -0.25
    axes, roots, _ = np.linalg.svd(factor)
    errors = np.abs(np.log(roots**2))
    # Chance moves the variances only as far as the gradient is no linear function of the draws.
    x, g = (axes / roots).T @ x, (axes * roots).T @ g
    linearity = np.nan_to_num(np.sum(x * g) ** 2 / (np.sum(x * x) * np.sum(g * g)))
    least = np.log(WORTHWHILE) + CHANCE * np.sqrt(min(size / n, 1) * max(1 - linearity, 0))
    kept = np.argsort(-errors)[: min(np.count_nonzero(errors > least), MOST_RANK)]
    return basis @ axes[:, kept], roots[kept] ** 2


def _leading(points: np.ndarray, count: int) -> np.ndarray:
    """About the span of the first principal components, by subspace iteration."""
    basis = points @ np.random.default_rng(0).normal(size=(points.shape[1], count))
    for _ in range(POWER_STEPS):
        basis = points @ np.linalg.qr(points.T @ basis)[0]
    return basis
