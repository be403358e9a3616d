"""Faults that are not in the catalogue: in many dimensions, in one part of several, and on awkward states."""

import math

import numpy as np
from kernels import POSITIVE, Case, bivariate, gamma, given, multiply, normal, symmetric, two_modes
from sound_moves import hierarchy, hierarchy_in_one_step, ring

from hastings.moves import Cycle, Gibbs, Metropolis, Mixture, Step, Tempering
from hastings.proposals import Custom, Gaussian

GUILTY = 13
OTHERS = np.arange(20) != GUILTY


def gammas(x):
    return np.sum(gamma(x))


def all_but_one(to, given):
    return -np.sum(np.log(to) * OTHERS)


def multiplies_one(rng, x):
    y, j = x.copy(), rng.integers(20)
    y[j] *= np.exp(0.5 * rng.normal())
    return y


def sweep_of_twenty(rng, x):
    y = x.copy()
    for j in range(20):
        new = multiply(rng, y[j])
        if np.log(rng.random()) < gamma(new) - gamma(y[j]) + OTHERS[j] * np.log(new / y[j]):
            y[j] = new
    return y


def walk_of_twenty(rng, x):
    y = x + 0.5 * rng.normal(size=20) + 0.1 * ~OTHERS
    return y if np.log(rng.random()) < normal(y) - normal(x) else x.copy()


def wrong_width(rng, x):
    return rng.normal(size=30) * 1.1


def favours_up_spins(rng, x):
    y, i = x.copy(), rng.integers(len(x))
    i = i if x[i] == 1 else rng.integers(len(x))
    y[i] = -x[i]
    return y


def large_go_further(rng, x):
    y, i = x.copy(), rng.integers(len(x))
    j = (i + 1 + (x[i] > 3)) % len(x)
    y[i], y[j] = x[j], x[i]
    return y


def on_a_graph(rng, x):
    """Every third node has two more neighbours."""
    k = rng.integers(4 if x % 3 == 0 else 2)
    return (x + (1, -1, 9, -9)[k]) % 60


def thin(x):
    return normal(x[0]) + normal((x[1] - x[0]) / 1e-3)


def too_thin(rng, x):
    a = rng.normal()
    return np.array([a, a + 0.9e-3 * rng.normal()])


def banana(x):
    return normal(x[0]) + normal((x[1] - x[0] ** 2) / 0.5)


def straightened(rng, x):
    a = rng.normal()
    return np.array([a, 0.9 * a * a + 0.5 * rng.normal()])


def redraws_at_a_far_bound(rng, x):
    while True:
        y = x + rng.normal()
        if y > -6:
            return y


def indicator(x):
    return normal(x[1] - 2 * x[0]) + math.log(0.3) * x[0]


def without_its_prior(rng, x):
    return int(rng.random() < 1 / (1 + np.exp(normal(x[1]) - normal(x[1] - 2))))


TWENTY = {
    "all move at once": Case(
        gammas, np.full(20, 3.0), Custom(lambda rng, x: x * np.exp(0.2 * rng.normal(size=20)), all_but_one), POSITIVE
    ),
    "one moves at a time": Case(gammas, np.full(20, 3.0), Custom(multiplies_one, all_but_one), POSITIVE),
    "a sweep in one step": Case(gammas, np.full(20, 3.0), Step(sweep_of_twenty), POSITIVE),
    "a walk in one step": Case(normal, np.zeros(20), Step(walk_of_twenty)),
    "twenty Gibbs parts": Case(
        normal,
        np.zeros(20),
        Cycle(*(Gibbs(lambda rng, x, sd=1.0 if OTHERS[j] else 1.2: sd * rng.normal(), j) for j in range(20))),
    ),
}

OTHER_FAULTS = {
    "independent, 10% too wide": Case(normal, np.zeros(30), Custom(wrong_width, lambda to, given: normal(to))),
    "sd for variance": Case(
        normal,
        0.0,
        Custom(lambda rng, x: 0.5 * x + 0.8 * rng.normal(), lambda to, given: normal(to - 0.5 * given) / 0.8),
    ),
    "simplex, no term": Case(
        lambda x: np.sum(2 * np.log(x)), np.full(3, 1 / 3), symmetric(lambda rng, x: rng.dirichlet(30 * x + 1))
    ),
    "favours up spins": Case(ring, np.ones(30), symmetric(favours_up_spins, True)),
    "uneven swaps": Case(lambda x: 0.0, np.arange(8), symmetric(large_go_further, True)),
    "an inversion with no Jacobian": Case(gamma, 1.0, symmetric(lambda rng, x: 4 / x), POSITIVE),
    "a common factor, counted once": Case(
        normal, [1.0, 2.0, 3.0], Custom(multiply, lambda to, given: -0.5 * np.log(np.sum(to * to)))
    ),
    "uneven graph": Case(lambda x: 0.0, 0, symmetric(on_a_graph, True), (0, 59)),
    "thin ridge": Case(thin, [0.0, 0.0], Step(too_thin)),
    "banana": Case(banana, [0.0, 0.0], Step(straightened)),
    "heavy tails": Case(lambda x: -np.log1p(x * x), 0.0, Gibbs(lambda rng, x: rng.standard_t(1.3), 0)),
    "redraw at a far bound": Case(normal, 0.0, symmetric(redraws_at_a_far_bound), (-6, None)),
    "short log-normal steps": Case(gamma, 3.0, symmetric(lambda rng, x: x * np.exp(0.03 * rng.normal())), POSITIVE),
    "scale of 1e-8": Case(lambda x: gamma(1e8 * x), 1e-8, symmetric(multiply), POSITIVE),
    "a rare part": Case(gamma, 1.0, Mixture(Gaussian(), symmetric(multiply), weights=[1000, 1]), POSITIVE),
    "tempered": Case(gamma, 1.0, Tempering(symmetric(multiply), betas=[1, 0.5]), POSITIVE),
    "an indicator": Case(
        indicator, [0, 0.0], Cycle(Gibbs(without_its_prior, 0, True), Metropolis(Gaussian(), 1)), [(0, 1), None]
    ),
    "a conditional mean with no noise": Case(
        bivariate, [1.0, 1.0], Cycle(Gibbs(lambda rng, x: 0.8 * x[1], 0), Gibbs(given(0), 1))
    ),
    "a draw far from the mass": Case(normal, 0.0, Gibbs(lambda rng, x: 1000 + rng.normal(), 0)),
    "two modes, wrongly weighed": Case(
        two_modes, 10.0, Gibbs(lambda rng, x: rng.normal() + (10 if rng.random() < 0.6 else -10), 0)
    ),
    "hierarchy": hierarchy(5.5),
    "hierarchy in one step": hierarchy_in_one_step(5.5),
}
