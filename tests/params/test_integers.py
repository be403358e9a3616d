"""Integers beside reals under the default move, against laws that can be summed."""

import itertools

import numpy as np
import pytest
from scipy import special, stats
from support import assert_mean, assert_moments, reference

import hastings as hs
from hastings import moves, params

pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")


def assert_law(draws, states, log_weights):
    law = special.softmax(log_weights)
    mean = law @ states
    assert_moments(draws, mean, law @ (states - mean) ** 2)
    assert_mean(draws <= np.floor(mean), law[states <= np.floor(mean)].sum())
    return law


def test_the_coal_mining_switch_year():
    days = np.loadtxt(reference("structured/coal.csv"), skiprows=1)
    counts = np.bincount((days / 365.25).astype(int), minlength=112)

    def log_likelihood(p, counts):
        rates = np.where(np.arange(len(counts)) < p["switch"], p["early"], p["late"])
        return np.sum(counts * np.log(rates) - rates)

    priors = {"switch": stats.randint(1, 112), "early": stats.expon(), "late": stats.expon()}
    run = hs.sample(log_likelihood, priors, counts, seed=1, ess=4000, threads=1)
    years, before = np.arange(1, 112), np.cumsum(counts)[:-1]
    shapes, rates = 1 + np.array([before, counts.sum() - before]), 1 + np.array([years, 112 - years])
    law = assert_law(run["switch"], years, (special.gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    assert run.compiled and run["switch"].dtype == np.int64
    assert_mean(run["early"], law @ (shapes / rates)[0])
    for year in years[law > 0.02]:
        assert_mean(run["switch"] == year, law[year - 1])


def test_a_choice_among_twelve_regressors():
    rng, n, spread = np.random.default_rng(0), 50, 3.0
    X = rng.normal(size=(n, 12)) + 0.6 * rng.normal(size=(n, 1))
    y = X @ np.array([0.55, -0.5, 0.4, 0.35, *[0] * 8]) + rng.normal(size=n)
    priors = {
        "used": params.Integer(prior=stats.bernoulli(0.5), shape=12),
        "slope": params.Real(prior=stats.norm(0, spread), shape=12),
    }
    run = hs.sample(lambda p: -0.5 * np.sum((y - X @ (p["used"] * p["slope"])) ** 2), priors, seed=1, threads=1)

    models = np.array(list(itertools.product([0, 1], repeat=12)))
    precision = models[:, None] * (X.T @ X) * models[..., None] + np.eye(12) / spread**2
    means = np.linalg.solve(precision, (models * (y @ X))[..., None])[..., 0]
    law = special.softmax((means @ (y @ X) - np.linalg.slogdet(precision)[1]) / 2)
    assert run.compiled
    for j in range(12):
        if np.ptp(flags := run["used"][..., j]):
            assert_mean(flags, law @ models[:, j])
        else:  # no spread gives an error, but so few departures must have been expected that none is no surprise
            assert flags.size * (law @ (models[:, j] != flags[0, 0])) < 10
        assert_mean((run["used"] * run["slope"])[..., j], law @ means[:, j])


@pytest.mark.parametrize(("caught", "expected"), [([12, 15, 9, 14, 11], 30), ([1210, 1190, 1260, 1175] * 10, 3000)])
def test_animals_and_chance(caught, expected):
    caught = np.array(caught)
    priors = {"animals": stats.geom(1 / expected), "chance": stats.uniform()}
    run = hs.sample(lambda p: stats.binom.logpmf(caught, p["animals"], p["chance"]).sum(), priors, seed=1, threads=1)
    sizes = np.arange(caught.max(), 40 * expected)
    ways = len(caught) * special.gammaln(sizes + 1) - special.gammaln(sizes[:, None] - caught + 1).sum(axis=1)
    hits, misses = 1 + caught.sum(), 1 + len(caught) * sizes - caught.sum()
    law = assert_law(run["animals"], sizes, priors["animals"].logpmf(sizes) + ways + special.betaln(hits, misses))
    assert_mean(run["chance"], law @ (hits / (hits + misses)))


def test_a_tie_so_tight_that_neither_can_step_alone():
    priors = {"k": params.Integer(3, low=1, high=20), "x": params.Real(33.3, low=0, high=200)}
    run = hs.sample(lambda p: -0.5 * ((p["k"] * p["x"] - 100) / 0.01) ** 2, priors, seed=1, threads=1)
    assert_law(run["k"], np.arange(1, 21), -np.log(np.arange(1, 21)))


def test_long_steps_join_narrow_modes_in_a_wide_range():
    def log_density(p):
        return np.logaddexp(np.log(0.3) - (p["k"] - 100) ** 2 / 18, np.log(0.7) - (p["k"] - 90_000) ** 2 / 18)

    run = hs.sample(log_density, {"k": params.Integer(100, low=0, high=100_000)}, seed=1, threads=1)
    assert_mean(run["k"] > 50_000, 0.7)
    assert_moments(run["k"] - np.where(run["k"] > 50_000, 90_000, 100), 0, 9)


def test_an_integer_indexes_in_python_and_under_tempering():
    centres = [-3.0, 0.0, 8.0]
    priors = {"k": stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3])), "x": 0.0}
    for options in ({"compile": False}, {"move": moves.Tempering(betas=[1, 0.5])}):
        given = priors if "compile" in options else priors | {"k": stats.binom(2, 0.5)}
        run = hs.sample(lambda p: -0.5 * (p["x"] - centres[p["k"]]) ** 2, given, seed=1, threads=1, **options)
        assert_mean(run["x"], given["k"].pmf([0, 1, 2]) @ centres)
