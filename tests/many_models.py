"""Models with a set of unknown size, whose count has a law that can be summed or integrated."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from hastings import params


class Case(NamedTuple):
    log_likelihood: Any
    init: dict
    args: tuple
    log_weights: np.ndarray
    """Of the counts 0..most of the set "s", up to a constant."""

    @property
    def law(self):
        return special.softmax(self.log_weights)


def total(sd=0.004, y=2.5, most=12):
    """Only the sum of the components is measured, so it is normal given their number."""

    def log_likelihood(p):
        return -0.5 * ((np.sum(p["s"]["a"]) - y) / sd) ** 2

    k = np.arange(most + 1)
    init = {"s": params.Many({"a": stats.norm(1, 1)}, stats.poisson(3), most)}
    return Case(log_likelihood, init, (), stats.poisson.logpmf(k, 3) + stats.norm.logpdf(y, k, np.sqrt(k + sd**2)))


def spots(sd=0.004, most=15):
    """Each component must sit in one of two small spots, each of which is worth 1 on average over the prior."""

    def log_likelihood(p):
        x, y = p["s"]["x"], p["s"]["y"]
        first, second = (x - 0.2) ** 2 + (y - 0.7) ** 2, (x - 0.9) ** 2 + (y - 0.1) ** 2
        return np.sum(np.logaddexp(-0.5 * first / sd**2, -0.5 * second / sd**2) - np.log(2 * np.pi * sd**2))

    init = {"s": params.Many({"x": stats.uniform(), "y": stats.uniform()}, stats.poisson(1.5), most)}
    return Case(log_likelihood, init, (), stats.poisson.logpmf(np.arange(most + 1), 3))


def polynomial(most=6):
    """The order matters: component j is the coefficient of x^j. The noise is unknown."""
    rng, x = np.random.default_rng(3), np.linspace(-1, 1, 30)
    y = 0.5 - x + 0.25 * x**2 + rng.normal(0, 0.2, len(x))

    def log_likelihood(p, x, y):
        model = np.zeros(len(x))
        for c in p["s"]["c"][::-1]:
            model = model * x + c
        return -0.5 * np.sum((y - model) ** 2) / p["noise"] ** 2 - len(x) * np.log(p["noise"])

    def log_evidence(k):
        powers, noise = x[:, None] ** np.arange(k), np.geomspace(0.02, 2, 400)
        values, vectors = np.linalg.eigh(powers @ powers.T)
        variances = values + noise[:, None] ** 2
        return special.logsumexp(-0.5 * ((y @ vectors) ** 2 / variances + np.log(variances)).sum(axis=1))

    init = {"s": params.Many({"c": stats.norm()}, stats.randint(0, most + 1), most), "noise": stats.loguniform(0.02, 2)}
    return Case(log_likelihood, init, (x, y), np.array([log_evidence(k) for k in range(most + 1)]))


def lines(heights=(6.0, 1.5), most=3, cells=80):
    """Lines of one width, whose normal heights integrate out. Their centres are summed over a grid."""
    rng, x, width, prior_sd = np.random.default_rng(5), np.linspace(0, 1, 60), 0.06, 3.0

    def shapes(centres):
        return np.exp(-0.5 * ((x - centres[:, None]) / width) ** 2)

    y = heights @ shapes(np.array([0.3, 0.7])) + rng.normal(size=len(x))

    def log_likelihood(p, x, y):
        model = np.zeros(len(x))
        for centre, height in zip(p["s"]["centre"], p["s"]["height"], strict=True):
            model += height * np.exp(-0.5 * ((x - centre) / width) ** 2)
        return -0.5 * np.sum((y - model) ** 2)

    def log_evidence(k):
        grid = shapes((np.arange(cells) + 0.5) / cells)
        index = np.indices((cells,) * k).reshape(k, -1).T
        precision, b = (grid @ grid.T)[index[:, :, None], index[:, None]] + np.eye(k) / prior_sd**2, (grid @ y)[index]
        fits = (b * np.linalg.solve(precision, b[..., None])[..., 0]).sum(axis=1) - np.linalg.slogdet(precision)[1]
        return special.logsumexp(fits / 2) - k * np.log(cells * prior_sd)

    init = {"s": params.Many({"centre": stats.uniform(), "height": stats.norm(0, prior_sd)}, stats.poisson(1), most)}
    evidences = [0.0, *map(log_evidence, range(1, most + 1))]
    return Case(log_likelihood, init, (x, y), stats.poisson.logpmf(np.arange(most + 1), 1) + evidences)


def squares(sd=0.01, y=4.0, most=14):
    """The sum of squares is measured, and no jump keeps that. Given the count it is chi-squared."""

    def log_likelihood(p):
        return -0.5 * ((np.sum(p["s"]["a"] ** 2) - y) / sd) ** 2

    k, grid = np.arange(1, most + 1), y + sd * np.linspace(-8, 8, 201)[:, None]
    evidences = special.logsumexp(stats.chi2.logpdf(grid, k) + stats.norm.logpdf(grid, y, sd), axis=0)
    init = {"s": params.Many({"a": stats.norm()}, stats.poisson(3), most)}
    return Case(log_likelihood, init, (), np.append(-np.inf, stats.poisson.logpmf(k, 3) + evidences))


def valley(depth=25.0, sd=0.02, most=8):
    """One component anywhere, or five in a narrow band. The counts between are far less likely than either."""
    bonus = np.where(np.isin(np.arange(most + 1), [1, 5]), 0.0, -depth)

    def log_likelihood(p):
        a = p["s"]["a"]
        return bonus[len(a)] + (np.sum(stats.norm.logpdf(a, 0.3, sd)) if len(a) > 2 else 0.0)

    init = {"s": params.Many({"a": stats.uniform()}, stats.poisson(3), most)}
    return Case(log_likelihood, init, (), stats.poisson.logpmf(np.arange(most + 1), 3) + bonus)


def seasonal(most=16, strength=0.41):
    """Regressors in a fixed order, of which the first and the twelfth matter. Counts 2 to 11 are a valley."""
    rng = np.random.default_rng(1)
    regressors = rng.normal(size=(200, most))
    y = regressors[:, 0] + strength * regressors[:, 11] + rng.normal(size=200)

    def log_likelihood(p, regressors, y):
        c = p["s"]["c"]
        return -0.5 * np.sum((y - regressors[:, : len(c)] @ c) ** 2)

    covariances = (np.eye(len(y)) + regressors[:, :k] @ regressors[:, :k].T for k in range(most + 1))
    evidences = np.array([stats.multivariate_normal.logpdf(y, cov=each) for each in covariances])
    init = {"s": params.Many({"c": stats.norm()}, stats.randint(0, most + 1), most)}
    return Case(log_likelihood, init, (regressors, y), evidences)


NAMES = ("total", "spots", "polynomial", "lines", "squares", "valley", "seasonal")
