"""Random targets with exact answers, in 1 to 30 dimensions. ``generate(seed)`` gives the same one every time."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import hastings as hs

TAIL = 0.01
MOST_KURTOSIS = 10
"""Beyond it, the error of a variance is itself too uncertain to judge by."""


@dataclass(frozen=True)
class Case:
    logp: Callable
    init: np.ndarray
    bounds: object = None
    truths: dict = field(default_factory=dict)
    """name: (function of draws (..., dim), its exact mean)."""


def errors_off(run, truths):
    """For each truth, its estimate less its value, and the standard error of that.

    A share that no draw fell in has no spread, so the error of a share is at least that of the run's ESS. Where a
    quantity is so skewed that the library gives no error, the spread between the walkers does.
    """
    found = {}
    for name, (quantity, truth) in truths.items():
        values = quantity(run.draws)
        least = np.sqrt(truth * (1 - truth) / run.ess) if values.dtype == bool else 0.0
        with warnings.catch_warnings(action="ignore"):
            error = hs.diagnostics.mcse_mean(values.astype(float)) if values.min() < values.max() else 0.0
        error = stats.sem(values.mean(axis=1)) if np.isnan(error) else error
        found[name] = values.mean() - truth, max(error, least)
    return found


def _moments_and_tails(name, quantity, mean, variance, kurtosis, low, high):
    """``low`` and ``high`` are each an edge and the mass beyond it."""
    truths = {
        f"low tail of {name}": (lambda x: quantity(x) < low[0], low[1]),
        f"high tail of {name}": (lambda x: quantity(x) > high[0], high[1]),
    }
    if np.isfinite(variance):
        truths[f"mean of {name}"] = quantity, mean
    if kurtosis < MOST_KURTOSIS:
        truths[f"variance of {name}"] = (lambda x: (quantity(x) - mean) ** 2), variance
    return truths


def of_law(name, quantity, law):
    mean, variance, excess = law.stats("mvk")
    return _moments_and_tails(name, quantity, mean, variance, excess + 3, (law.ppf(TAIL), TAIL), (law.isf(TAIL), TAIL))


def _of_grid(name, quantity, values, log_weights):
    order = np.argsort(values, axis=None)
    values, weights = values.ravel()[order], np.exp(log_weights - log_weights.max()).ravel()[order]
    weights /= weights.sum()
    mean, below = weights @ values, weights.cumsum()
    variance = weights @ (values - mean) ** 2
    i, j = np.searchsorted(below, [TAIL, 1 - TAIL])
    tails = (values[i : i + 2].mean(), below[i]), (values[j : j + 2].mean(), 1 - below[j])
    return _moments_and_tails(name, quantity, mean, variance, weights @ (values - mean) ** 4 / variance**2, *tails)


def _column(j):
    return lambda x: x[..., j]


def _dimension(rng, least, most):
    return int(np.exp(rng.uniform(np.log(least), np.log(most + 1))))


def _units(rng, dim):
    """A centre and a scale for each coordinate."""
    scale = 10 ** rng.uniform(-2, 2, dim)
    return scale * rng.normal(0, 3, dim), scale


def period(rng):
    """A sinusoid at uneven times. Its two amplitudes integrate out. The run starts at a wrong period."""
    count, span = rng.integers(30, 100), 10 ** rng.uniform(2, 3.2)
    t = np.sort(rng.uniform(0, span, count)) - span / 2 * rng.integers(2)
    shortest = span / 10 ** rng.uniform(2, 3.3)
    true, start = shortest * (span / 4 / shortest) ** rng.random(2)
    noise = 10 ** rng.uniform(-0.8, -0.2)
    y = np.sin(2 * np.pi * t / true + rng.uniform(0, 2 * np.pi)) + rng.normal(0, noise, count)

    def logp(x):
        phase = 2 * np.pi * t / x[0]
        return -0.5 * np.sum((y - x[1] * np.sin(phase) - x[2] * np.cos(phase)) ** 2) / noise**2 - np.log(x[0])

    def log_mass(frequency):
        sin, cos = (wave(2 * np.pi * np.outer(frequency, t)) for wave in (np.sin, np.cos))
        a, b, c, p, q = (sin * sin).sum(1), (sin * cos).sum(1), (cos * cos).sum(1), sin @ y, cos @ y
        explained = (c * p * p - 2 * b * p * q + a * q * q) / (a * c - b * b)
        return explained / (2 * noise**2) - 0.5 * np.log(a * c - b * b) - np.log(frequency)

    coarse = np.arange(1 / span, 1 / shortest, 0.1 / span)
    masses = log_mass(coarse)
    best = coarse[masses.argmax()]
    if masses[np.abs(coarse - best) > 0.5 / span].max() > masses.max() - 15:
        return period(rng)  # the grid below is for one peak
    fine = np.linspace(best - 0.5 / span, min(best + 0.5 / span, 1 / shortest), 4001)
    truths = _of_grid("the period", _column(0), 1 / fine, log_mass(fine))
    return Case(logp, np.array([start, 1, 1]), [(shortest, span), (-10, 10), (-10, 10)], truths)


def warped_normal(rng):
    """Standard normals, of which some are skewed by a sinh, and the last few are bent by the square of the first."""
    dim = _dimension(rng, 1, 30)
    centre, scale = _units(rng, dim)
    bent = np.arange(dim) >= max(dim - rng.integers(1, 4), 1)
    bend = np.where(bent, rng.choice([-1, 1], dim) * 10 ** rng.uniform(-0.5, 0.7, dim), 0.0)
    skew = np.where(~bent & (rng.random(dim) < 0.5), rng.uniform(-1, 1, dim), 0.0)
    power = np.where(skew != 0, rng.uniform(0.6, 1.4, dim), 1.0)

    def logp(x):
        u = (x - centre) / scale
        angle = power * np.arcsinh(u) - skew
        z = np.sinh(angle)
        slope = np.cosh(angle) / np.sqrt(1 + u * u)
        return np.sum(np.log(slope) - 0.5 * (z - bend * (z[0] ** 2 - 1)) ** 2)

    z = np.linspace(-8, 8, 20_001)
    first = centre[0] + scale[0] * np.sinh((np.arcsinh(z) + skew[0]) / power[0])
    truths = _of_grid("x[0]", _column(0), first, -z * z / 2)
    if dim > 1:
        a, b = np.linspace(-7, 7, 701)[:, None], np.linspace(-7, 7, 597)
        last = centre[-1] + scale[-1] * (b + bend[-1] * (a * a - 1))
        truths |= _of_grid("x[-1]", _column(-1), last, -(a * a + b * b) / 2)
    return Case(logp, centre + scale * rng.normal(size=dim), None, truths)


def funnel(rng):
    """Neal's, with its log-variance at any place in the vector; or group means about a common one, in centred form."""
    if rng.random() < 0.5:
        return _hierarchy(rng)
    dim, sd = _dimension(rng, 2, 30), rng.uniform(1, 3)
    centre, scale = _units(rng, dim)
    place = int(rng.integers(dim))
    others = np.arange(dim) != place

    def logp(x):
        u = (x - centre) / scale
        return -0.5 * ((u[place] / sd) ** 2 + np.sum(others * u**2) * np.exp(-u[place]) + (dim - 1) * u[place])

    truths = of_law("the log-variance", _column(place), stats.norm(centre[place], scale[place] * sd))
    return Case(logp, centre + scale * rng.normal(size=dim), None, truths)


def _hierarchy(rng):
    groups = _dimension(rng, 4, 28)
    errors = rng.uniform(0.5, 2, groups)
    y = rng.normal(rng.normal(0, 2), np.hypot(errors, rng.uniform(0, 1.5)))

    def logp(x):
        means, mean, spread = x[:-2], x[-2], x[-1]
        prior = stats.norm.logpdf(mean, 0, 5) + stats.halfnorm.logpdf(spread, 0, 3)
        return prior + np.sum(stats.norm.logpdf(means, mean, spread) + stats.norm.logpdf(y, means, errors))

    spread = np.exp(np.linspace(-14, 4, 20_001))
    variances = errors**2 + spread[:, None] ** 2
    precision, pull = (1 / variances).sum(1) + 1 / 25, (y / variances).sum(1)
    deviance = (np.log(variances) + y**2 / variances).sum(1) + np.log(precision) - pull**2 / precision
    truths = _of_grid("the spread", _column(-1), spread, np.log(spread) - spread**2 / 18 - deviance / 2)
    return Case(logp, np.append(np.zeros(groups + 1), 1), [None] * (groups + 1) + [(0, None)], truths)


def walls(rng):
    """A normal with rotated axes, cut along up to four of them by walls that no bounds declare."""
    dim = _dimension(rng, 1, 30)
    centre, scale = _units(rng, dim)
    axes = np.linalg.qr(rng.normal(size=(dim, dim)))[0]
    cut = np.arange(dim) < rng.integers(1, 5)
    low = np.where(cut, rng.uniform(-1, 3, dim), -np.inf)
    high = np.where(cut & (rng.random(dim) < 0.4), low + rng.uniform(0.2, 2, dim), np.inf)

    def logp(x):
        z = ((x - centre) / scale) @ axes
        return -0.5 * np.sum(z**2) if np.all((low < z) & (z < high)) else -np.inf

    truths = {}
    for j in {0, dim - 1}:
        truths |= of_law(
            f"axis {j}", lambda x, j=j: ((x - centre) / scale) @ axes[:, j], stats.truncnorm(low[j], high[j])
        )
    return Case(logp, centre + scale * (axes @ np.where(cut, low + 0.1, 0)), None, truths)


def heavy_tails(rng):
    """Student's t, in every coordinate together or in each by itself."""
    dim, df, together = _dimension(rng, 1, 30), rng.choice([1, 1.5, 3, 5, 8]), rng.random() < 0.5
    centre, scale = _units(rng, dim)

    def logp(x):
        squares = ((x - centre) / scale) ** 2 / df
        return -0.5 * ((df + dim) * np.log1p(np.sum(squares)) if together else (df + 1) * np.sum(np.log1p(squares)))

    truths = {}
    for j in {0, dim - 1}:
        truths |= of_law(f"x[{j}]", _column(j), stats.t(df, centre[j], scale[j]))
    return Case(logp, centre + scale * rng.normal(size=dim), None, truths)


def mixture(rng):
    """Two to four normals in a box. The narrowest fills at least 1e-4 of the widest's volume."""
    dim, count = _dimension(rng, 1, 10), rng.integers(2, 5)
    narrowest = max(0.1, 1e-4 ** (1 / dim))
    widths = rng.permutation([1, narrowest ** rng.uniform(0.5, 1), *narrowest ** rng.random(count - 2)])
    weights = 0.05 + (1 - 0.05 * count) * rng.dirichlet(np.ones(count))
    centres = rng.uniform(-1, 1, (count, dim)) * (4 + 12 / dim)
    heights = np.log(weights) - dim * np.log(widths)

    def logp(x):
        terms = heights - 0.5 * np.sum((x - centres) ** 2, axis=1) / widths**2
        return terms.max() + np.log(np.sum(np.exp(terms - terms.max())))

    reach = np.abs(centres).max() + 7
    grid, truths = np.linspace(-reach, reach, 40_001), {}
    for j in {0, dim - 1}:
        density = stats.norm.pdf(grid[:, None], centres[:, j], widths) @ weights
        truths |= _of_grid(f"x[{j}]", _column(j), grid, np.log(density + 1e-300))
    return Case(logp, centres[rng.integers(count)], (-reach, reach), truths)


KINDS = (period, warped_normal, funnel, walls, heavy_tails, mixture)


def generate(seed):
    """The kinds take turns. Returns the kind's name, and the target."""
    kind = KINDS[seed % len(KINDS)]
    return kind.__name__.replace("_", " "), kind(np.random.default_rng(seed))
