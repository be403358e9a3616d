"""Targets that are hard for the default move, each with known answers. The benchmarks use them too."""

import numpy as np

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])  # Rubin (1981)
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def mixture(x, log_weights, centres, widths):
    total = -np.inf
    for k in range(len(widths)):
        height = log_weights[k] - len(x) * np.log(widths[k])
        total = np.logaddexp(total, height - 0.5 * np.sum((x - centres[k]) ** 2) / widths[k] ** 2)
    return total


def random_mixture(dim, seed):
    """Two to four modes of weight 0.1 or more, 10 to 20 of the widest sd apart. Returns weights, centres and widths."""
    rng = np.random.default_rng([dim, seed])
    count, widest = rng.integers(2, 5), 4 if dim <= 2 else 1.5
    weights = 0.1 + (1 - 0.1 * count) * rng.dirichlet(np.full(count, 0.7))
    widths = rng.permutation([1, widest, *widest ** rng.random(count - 2)])
    centres = [3 * rng.normal(size=dim)]
    while len(centres) < count:
        direction = rng.normal(size=dim)
        centre = (
            centres[rng.integers(len(centres))] + direction / np.linalg.norm(direction) * rng.uniform(10, 20) * widest
        )
        if np.linalg.norm(centre - centres, axis=1).min() >= 10 * widest:
            centres.append(centre)
    return weights, np.array(centres), widths


def nearest_mode(draws, centres):
    return ((draws[..., None, :] - centres) ** 2).sum(axis=-1).argmin(axis=-1)


def funnel(x):
    """Neal's: x[0] ~ N(0, 3²), and the rest are N(0, exp(x[0]))."""
    return -(x[0] ** 2) / 18 - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0]) - 0.5 * (len(x) - 1) * x[0]


def centred_schools(x):
    effects, mu, tau = x[:8], x[8], x[9]
    likelihood = -0.5 * np.sum(((EFFECTS - effects) / ERRORS) ** 2)
    return (
        likelihood
        - 0.5 * np.sum((effects - mu) ** 2) / tau**2
        - 8 * np.log(tau)
        - mu**2 / 50
        - np.log1p((tau / 5) ** 2)
    )


def tau_moments():
    """The mean and variance of the schools' τ, by quadrature, with the effects and μ integrated out."""
    tau = np.arange(0.005, 500, 0.01)
    variances = ERRORS**2 + tau[:, None] ** 2
    precision, pull = (1 / variances).sum(axis=1) + 1 / 25, (EFFECTS / variances).sum(axis=1)
    deviance = (
        np.log(variances).sum(axis=1) + np.log(precision) + (EFFECTS**2 / variances).sum(axis=1) - pull**2 / precision
    )
    weights = np.exp(-deviance / 2) / (1 + tau**2 / 25)
    mean = np.average(tau, weights=weights)
    return mean, np.average((tau - mean) ** 2, weights=weights)


def normal(x, mean, precision):
    return -0.5 * (x - mean) @ precision @ (x - mean)


def regression(theta, x, y):
    """Priors: N(0, 1) on the intercept, the slope and log σ."""
    residuals = (y - theta[0] - theta[1] * x) / theta[2]
    prior = -0.5 * (theta[0] ** 2 + theta[1] ** 2 + np.log(theta[2]) ** 2) - np.log(theta[2])
    return prior - 0.5 * np.sum(residuals**2) - len(y) * np.log(theta[2])


def simulate_regression(seed):
    """Parameters drawn from the prior, and data drawn from them."""
    rng = np.random.default_rng(seed)
    theta, x = np.array([rng.normal(), rng.normal(), rng.lognormal()]), rng.normal(1, 1, 10)
    return theta, (x, rng.normal(theta[0] + theta[1] * x, theta[2]))
