"""Correct moves that an audit must pass: a hundred varied ones, and some whose states are awkward."""

import itertools
import math

import numpy as np
from kernels import POSITIVE, UNIT, Case, flat, gamma, multiply, normal, poisson, symmetric

from hastings.moves import Cycle, Gibbs, Metropolis, Mixture, Step, Tempering
from hastings.proposals import Custom, Gaussian


def _walks(dim, scale, size):
    """Moves on real states of width ``scale``. ``size`` is their step, where 1 is about the best."""
    step, ones = size * scale * 2.4 / math.sqrt(dim), np.full(dim, scale)
    spread, keep = step / scale / 2, math.cos(min(size / math.sqrt(dim), math.pi / 2))
    fresh = math.sqrt(1 - keep * keep) * scale

    def light(x):
        return normal(x / scale)

    def heavy(x):
        return -np.sum(np.log1p((x / scale) ** 2))

    def positive(x):
        return np.sum(gamma(x / scale))

    def one_at_a_time(rng, x):
        y = x.copy()
        y[rng.integers(dim)] += size * scale * rng.uniform(-3, 3)
        return y

    def metropolis(rng, x):
        y = x + step * rng.normal(size=dim)
        return y if np.log(rng.random()) < positive(np.abs(y)) - positive(x) and (y > 0).all() else x.copy()

    log_normal = Custom(
        lambda rng, x: x * np.exp(spread * rng.normal(size=dim)),
        lambda to, given: np.sum(-0.5 * (np.log(to / given) / spread) ** 2 - np.log(to)),
    )
    crank = Custom(
        lambda rng, x: keep * x + fresh * rng.normal(size=dim), lambda to, given: normal((to - keep * given) / fresh)
    )
    return {
        "normal walk": Case(light, ones, symmetric(lambda rng, x: x + step * rng.normal(size=dim))),
        "Cauchy walk": Case(heavy, ones, symmetric(lambda rng, x: x + step * rng.standard_cauchy(size=dim) / dim)),
        "one coordinate": Case(heavy, ones, symmetric(one_at_a_time)),
        "log-normal": Case(positive, ones, log_normal, POSITIVE),
        "Crank-Nicolson": Case(light, ones, crank),
        "whole step": Case(positive, ones, Step(metropolis), POSITIVE),
    }


def _counts(dim, rate, reach):
    def target(n):
        return np.sum(n * math.log(rate)) - sum(math.lgamma(k + 1.0) for k in n)

    def jump(rng, n):
        y = n.copy()
        y[rng.integers(dim)] += rng.integers(-reach, reach + 1)
        return y

    start = np.full(dim, int(rate))
    fresh = Custom(lambda rng, n: rng.poisson(rate, size=dim), lambda to, given: target(to), discrete=True)
    return {
        "jumps": Case(target, start, symmetric(jump, True), POSITIVE),
        "fresh counts": Case(target, start, fresh, POSITIVE),
        "Gibbs counts": Case(target, start, Gibbs(lambda rng, n: rng.poisson(rate, size=dim), None, True), POSITIVE),
    }


def varied():
    """A hundred moves: light and heavy tails, tiny and huge steps, scales of 1e-8 to 1e8, 1 to 50 dimensions."""
    cases, scales, sizes = {}, itertools.cycle([1.0, 1e-8, 1e8, 1e-3]), itertools.cycle([1, 1e-3, 30, 0.2, 3])
    for dim in (1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 5, 10, 20, 50):
        scale, size = next(scales), next(sizes)
        for name, case in list(_walks(dim, scale, size).items())[dim == 20 :: 1 + (dim >= 20)]:
            cases[f"{name}, {dim}-D, scale {scale:g}, step {size:g}"] = case
    for dim, rate, reach in ((1, 0.5, 1), (1, 3, 2), (1, 1e6, 2000), (2, 40, 10), (8, 2, 1), (3, 5, 40)):
        for name, case in _counts(dim, rate, reach).items():
            cases[f"{name}, {dim}-D, rate {rate:g}"] = case
    return dict(itertools.islice(cases.items(), 100))


def dirichlet(x):
    return np.sum(2 * np.log(x))


def dirichlet_log_q(to, given):
    return np.sum((30 * given) * np.log(to)) - sum(math.lgamma(30 * g + 1) for g in given)


def around(rng, x):
    y = x + 0.4 * rng.normal(size=3)
    return y / np.sqrt(np.sum(y * y))


def swap(rng, x):
    y, i, j = x.copy(), rng.integers(len(x)), rng.integers(len(x))
    y[i], y[j] = x[j], x[i]
    return y


def ring(x):
    return 0.3 * np.sum(x * np.roll(x, 1))


def flip(rng, x):
    y, i = x.copy(), rng.integers(len(x))
    y[i] = 1 if x[i] == -1 else -1
    return y


def heat_bath(rng, x):
    y, i = x.copy(), rng.integers(len(x))
    y[i] = 1 if rng.random() < 1 / (1 + np.exp(-0.6 * (x[i - 1] + x[(i + 1) % len(x)]))) else -1
    return y


def spike_or_slab(rng, x):
    return 0.0 if rng.random() < 0.3 else 2 * rng.normal()


def spike_log_q(to, given):
    return math.log(0.3) if to == 0 else math.log(0.7 / math.sqrt(8 * math.pi)) - to * to / 8


def jump_target(x):
    """An indicator, and a coefficient that is 0 without it."""
    return normal(x[1] - 1) if x[0] else 0.0


def birth_or_death(rng, x):
    return np.array([0.0, 0.0]) if x[0] else np.array([1.0, rng.normal()])


def within_model(rng, x):
    return x[1] + x[0] * rng.normal()


def positive_only(rng, x):
    if x <= 0:
        raise ValueError("x must be positive")
    return multiply(rng, x)


def ordered(x):
    return normal(x) if x[0] < x[1] else -np.inf


def sorted_step(rng, x):
    return np.sort(x + rng.normal(size=2))


DATA = np.array([2.8, 0.8, -0.3, 0.7, -0.1, 0.1, 1.8, 1.2])


def schools(x):
    """Eight effects, their mean and their precision."""
    return normal(DATA - x[:8]) + 5 * np.log(x[9]) - x[9] * (1 - normal(x[:8] - x[8])) + normal(x[8] / 5)


def effects(rng, x):
    return (DATA + x[9] * x[8] + rng.normal(size=8) * np.sqrt(1 + x[9])) / (1 + x[9])


def their_mean(rng, x):
    precision = 8 * x[9] + 1 / 25
    return (x[9] * np.sum(x[:8]) + rng.normal() * np.sqrt(precision)) / precision


def their_precision(shape):
    return lambda rng, x: rng.gamma(shape, 1 / (1 - normal(x[:8] - x[8])))


def hierarchy(shape):
    """Right for a shape of 6."""
    move = Cycle(Gibbs(effects, range(8)), Gibbs(their_mean, 8), Gibbs(their_precision(shape), 9))
    return Case(schools, np.ones(10), move, [None] * 9 + [POSITIVE])


def hierarchy_in_one_step(shape):
    precision = their_precision(shape)

    def step(rng, x):
        y = x.copy()
        y[:8] = effects(rng, y)
        y[8] = their_mean(rng, y)
        y[9] = precision(rng, y)
        return y

    return Case(schools, np.ones(10), Step(step), [None] * 9 + [POSITIVE])


def jacobian_alone(to, given):
    return -np.sum(np.log(np.abs(to)))


def turn(rng, x):
    return (x + rng.normal()) % (2 * np.pi)


def walks_on(target, draw):
    def step(rng, x):
        y = draw(rng, x)
        return y if np.log(rng.random()) < target(y) - target(x) else x

    return step


TABLE, NOISE = np.linspace(1, 3, 5000), np.random.default_rng(0)
JUMP = Custom(birth_or_death, lambda to, given: to[0] * (normal(to[1]) - math.log(2 * math.pi) / 2), discrete=[0])
INVERSION = Custom(lambda rng, x: 4 / x, jacobian_alone)
COMMON_FACTOR = Custom(multiply, lambda to, given: -1.5 * np.log(np.sum(to * to)))

AWKWARD = {
    "a term that is right only as a ratio": Case(gamma, 1.0, Custom(multiply, jacobian_alone), POSITIVE),
    "a draw that works only on the support": Case(gamma, 1.0, Custom(positive_only, jacobian_alone)),
    "an inversion": Case(gamma, 1.0, Cycle(Gaussian(1.0), INVERSION), POSITIVE),
    "an inversion alone": Case(gamma, 1.0, INVERSION, POSITIVE),
    "doubles or halves": Case(gamma, 1.0, Custom(lambda rng, x: x * 2.0 ** (2 * rng.integers(2) - 1), jacobian_alone)),
    "a common factor alone": Case(normal, [1.0, 2.0, 3.0], COMMON_FACTOR),
    "a mirror": Case(normal, [1.0, 2.0], Mixture(Gaussian(1.0), symmetric(lambda rng, x: -x))),
    "a common factor": Case(normal, [1.0, 2.0, 3.0], Cycle(Gaussian(), COMMON_FACTOR)),
    "mostly stays": Case(normal, 0.0, symmetric(lambda rng, x: x + rng.normal() * (rng.random() < 0.1))),
    "swaps real coordinates": Case(normal, [1.0, 2.0, 3.0], Cycle(Metropolis(Gaussian(), 0), symmetric(swap))),
    "spike and slab": Case(normal, 0.0, Custom(spike_or_slab, spike_log_q)),
    "reversible jump": Case(jump_target, [0, 0.0], Cycle(JUMP, Metropolis(symmetric(within_model), 1))),
    "simplex": Case(dirichlet, [0.33, 0.33, 0.33], Custom(lambda rng, x: rng.dirichlet(30 * x + 1), dirichlet_log_q)),
    "sphere": Case(lambda x: 2 * x[0], [1.0, 0.0, 0.0], symmetric(around)),
    "permutations": Case(ring, np.arange(8), symmetric(swap, True)),
    "spins": Case(ring, np.ones(30), symmetric(flip, True)),
    "spins from 0, as floats": Case(ring, np.zeros(6), Step(heat_bath)),
    "undeclared integers": Case(poisson, 3.0, symmetric(lambda rng, n: n + 2 * rng.integers(2) - 1)),
    "rounded steps": Case(normal, 0.0, symmetric(lambda rng, x: np.round(x + rng.normal(), 2))),
    "finely rounded steps": Case(normal, 0.0, Step(walks_on(normal, lambda rng, x: np.round(x + rng.normal(), 3)))),
    "sums of 0.1": Case(normal, 0.0, symmetric(lambda rng, x: x + (0.1 if rng.random() < 0.5 else -0.1))),
    "an angle": Case(lambda x: 3 * np.cos(x), 1.0, symmetric(turn)),
    "an angle, in one step": Case(lambda x: 3 * np.cos(x), 1.0, Step(walks_on(lambda x: 3 * np.cos(x), turn))),
    "a mirror for a bound": Case(lambda x: -x, 1.0, Step(walks_on(lambda x: -x, lambda rng, x: abs(x + rng.normal())))),
    "a long table": Case(lambda k: np.log(TABLE[k]), 5, symmetric(lambda rng, k: rng.integers(5000), True)),
    "a rare walk and an inversion": Case(gamma, 1.0, Cycle(symmetric(lambda rng, x: x + 40 * rng.normal()), INVERSION)),
    "a noisy target": Case(lambda x: normal(x) + 0.5 * NOISE.normal(), 0.0, symmetric(lambda rng, x: x + rng.normal())),
    "piled at its bounds": Case(
        lambda x: -0.5 * np.log(x * (1 - x)), 0.5, Gibbs(lambda rng, x: rng.beta(0.5, 0.5), 0), UNIT
    ),
    "ordered pair": Case(ordered, [0.0, 1.0], symmetric(sorted_step)),
    "far from 0": Case(lambda x: normal(x - 1e9), 1e9, symmetric(lambda rng, x: np.exp(np.log(x)) + rng.normal())),
    "far start": Case(normal, [3e3, -3e3], symmetric(lambda rng, x: x + rng.normal(size=2))),
    "tempered": Case(normal, 0.0, Tempering(symmetric(lambda rng, x: x + rng.normal()), betas=[1, 0.3])),
    "uniform draws": Case(flat, [0.5] * 4, Gibbs(lambda rng, x: rng.random(4), None), UNIT),
    "hierarchy": hierarchy(6.0),
    "hierarchy in one step": hierarchy_in_one_step(6.0),
}
