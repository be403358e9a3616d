"""Faulty moves and correct controls, numbered as in ``shared/spec/faulty-kernels.md``, for the tests and benchmarks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import hastings as hs
from hastings.moves import Cycle, Gibbs, Step
from hastings.proposals import Custom


@dataclass(frozen=True)
class Case:
    log_density: Any
    init: Any
    move: Any
    bounds: Any = None
    cause: str | None = None
    effort: float = 1.0
    """What a fault needs, to be caught nineteen times in twenty."""
    observe: Any = None

    def audit(self, seed, **options):
        options = {"effort": self.effort, "observe": self.observe, **options}
        return hs.audit(self.log_density, self.init, move=self.move, bounds=self.bounds, seed=seed, **options)


THREE = np.array([0.2, 0.5, 0.3])
COLD, HOT = np.array([1.0, 4.0, 16.0]), np.array([1.0, 2.0, 4.0])
POSITIVE, UNIT = (0, None), (0, 1)


def three(x):
    return np.log(THREE[x])


def normal(x):
    return -0.5 * np.sum(x * x)


def gamma(x):
    return 2 * np.log(x) - x


def exponential(x):
    return -x if x >= 0 else -np.inf


def beta(x):
    return np.log(x) + 4 * np.log(1 - x)


def gumbel(x):
    return -x - np.exp(-x)


def flat(x):
    return 0.0


def poisson(n):
    return n * math.log(3.0) - math.lgamma(n + 1.0) if n >= 0 else -np.inf


def geometric(n):
    return -n * math.log(2.0) if n >= 0 else -np.inf


def posterior(x):
    return -0.5 * x * x - 0.5 * (x - 1) ** 2


def bivariate(x):
    return -(x[0] ** 2 - 1.6 * x[0] * x[1] + x[1] ** 2) / 0.72


def other(rng, x):
    return (x + rng.integers(1, 3)) % 3


def on_three(accepts):
    def step(rng, x):
        y = other(rng, x)
        return y if accepts(rng.random(), THREE[y] / THREE[x]) else x

    return Case(three, 0, Step(step, discrete=True), (0, 2))


def edits(rng, x):
    x[0] = other(rng, x[0])
    return x


def accepts_nan(rng, x):
    y = x + rng.normal()
    return y if rng.random() < min(1.0, np.exp(gamma(y) - gamma(x))) else x


def retries_on_three(rng, x):
    while True:
        y = other(rng, x)
        if rng.random() < THREE[y] / THREE[x]:
            return y


def retries(rng, x):
    while True:
        y = x + 2.4 * rng.normal()
        if np.log(rng.random()) < normal(y) - normal(x):
            return y


def one_uniform(rng, x):
    u = rng.random()
    y = x + 6 * u - 3
    return y if np.log(u) < normal(y) - normal(x) else x


def multiply(rng, x):
    return x * np.exp(0.5 * rng.normal())


def log_normal(power):
    """Right for a power of 1."""
    return Custom(multiply, lambda to, given: -2 * np.log(to / given) ** 2 - power * np.log(to))


def logit_walk(rng, x):
    return 1 / (1 + np.exp(np.log(1 / x - 1) + rng.normal()))


def two_sided(drawn, up, down):
    def draw(rng, x):
        return x + rng.exponential(2.0) if rng.random() < drawn else x - rng.exponential(1.0)

    def log_q(to, given):
        return np.log(up / 2) - (to - given) / 2 if to > given else np.log(down) - (given - to)

    return Case(gumbel, 0.0, Custom(draw, log_q), cause="draw and density disagree")


def widening(rng, x):
    return x + (1 + abs(x) / 2) * rng.normal()


def widening_log_q(to, given):
    return -0.5 * ((to - given) / (1 + abs(given) / 2)) ** 2 - np.log(1 + abs(given) / 2)


def capped(cap):
    def step(rng, x):
        y = widening(rng, x)
        term = min(cap, np.exp(widening_log_q(x, y) - widening_log_q(y, x)))
        return y if rng.random() < min(1.0, np.exp(normal(y) - normal(x))) * term else x

    return Case(normal, 0.0, Step(step))


def crank(rng, x):
    return 0.8 * x + 0.6 * rng.normal()


def likelihood_alone(rng, x):
    y = crank(rng, x)
    return y if np.log(rng.random()) < 0.5 * (x - 1) ** 2 - 0.5 * (y - 1) ** 2 else x


def delayed(rng, x):
    y = other(rng, x)
    if rng.random() < THREE[y] / THREE[x]:
        return y
    return 3 - x - y if rng.random() < THREE[3 - x - y] / THREE[x] else x


def redraws(rng, x):
    while True:
        y = x + rng.normal()
        if y > 0:
            return y


def redraws_in_unit(rng, x):
    while True:
        y = x + rng.uniform(-0.5, 0.5)
        if 0 < y < 1:
            return y


def correlated(rng, x):
    a, b = rng.normal(), rng.normal()
    return x + 0.3 * np.array([a, 0.9 * a + math.sqrt(0.19) * b])


def reflected(rng, x):
    return 1 - np.abs(1 - correlated(rng, x) % 2)


def hub(rng, x):
    return rng.integers(1, 5) if x == 0 else 0


def lopsided(rng, n):
    return 1 if n == 0 else n + 2 * rng.integers(2) - 1


def off_by_one(rng, n):
    if rng.random() < 0.5:
        return n + 1 if rng.random() < 3 / (n + 1) else n
    return n - 1 if n > 0 and rng.random() < (n + 1) / 3 else n


def langevin(h):
    return lambda rng, x: x - h / 2 * x + math.sqrt(h) * rng.normal()


def stale_gradient(rng, x):
    y = x / 2 + rng.normal()
    log_ratio = normal(y) - normal(x) - 0.5 * (x - y + x / 2) ** 2 + 0.5 * (y - x / 2) ** 2
    return y if np.log(rng.random()) < log_ratio else x


def full_kicks(rng, x):
    y, p = x, rng.normal()
    energy = (x * x + p * p) / 2
    for _ in range(3):
        p -= y / 2
        y += p / 2
    return y if np.log(rng.random()) < energy - (y * y + p * p) / 2 else x


def given(j):
    return lambda rng, x: 0.8 * x[j] + 0.6 * rng.normal()


def sweep(rng, x):
    a = 0.8 * x[1] + 0.6 * rng.normal()
    return np.array([a, 0.8 * a + 0.6 * rng.normal()])


def precision(n, shape, scale, effort=1.0):
    move = Gibbs(lambda rng, x: rng.gamma(shape, scale), on=0)
    return Case(lambda x: n / 2 * np.log(x) - (1 + n / 2) * x, 1.0, move, POSITIVE, "wrong conditional", effort)


def tested_gibbs(rng, x):
    u = rng.random()
    y = 0 if u < 0.2 else 1 if u < 0.7 else 2
    return y if rng.random() < THREE[y] / THREE[x] else x


def bits(x):
    return math.log(4.0) * (x[0] == x[1])


def stale_cache(rng, x):
    b = x[0] if rng.random() < 0.8 else 1 - x[0]
    flipped = np.array([1 - x[0], b])
    return flipped if np.log(rng.random()) < bits(flipped) - bits(x) else np.array([x[0], b])


def replicas(chance):
    def step(rng, x):
        cold, hot = other(rng, x[0]), other(rng, x[1])
        cold = cold if rng.random() < COLD[cold] / COLD[x[0]] else x[0]
        hot = hot if rng.random() < HOT[hot] / HOT[x[1]] else x[1]
        swap = rng.random() < chance(COLD[hot] / COLD[cold], HOT[cold] / HOT[hot])
        return np.array([hot, cold]) if swap else np.array([cold, hot])

    return Case(lambda x: np.log(COLD[x[0]] * HOT[x[1]]), [0, 0], Step(step, discrete=True), (0, 2))


def walk(noise=0.0, power=1.0, effort=1.0):
    def step(rng, x):
        y = x + 2.4 * rng.normal()
        log_ratio = power * (normal(y) - normal(x)) + noise * (rng.normal() - rng.normal())
        return y if np.log(rng.random()) < log_ratio else x

    return Case(normal, 0.0, Step(step), effort=effort)


def coarse_uniform(rng, x):
    y = x + 2.4 * rng.normal()
    return y if rng.integers(256) / 256 < np.exp(normal(y) - normal(x)) else x


def drifting(mean, effort=1.0):
    return Case(normal, 0.0, symmetric(lambda rng, x: x + mean + rng.normal()), effort=effort)


def symmetric(draw, discrete=False):
    return Custom(draw, symmetric=True, discrete=discrete)


def folded_once(rng, x):
    y = x + 0.5 * rng.normal()
    return -y if y < 0 else 2 - y if y > 1 else y


def pseudo_marginal(rng, x):
    y, estimate = other(rng, int(x[0])), 0.5 if rng.random() < 0.5 else 1.5
    accepted = rng.random() < THREE[y] * estimate / (THREE[int(x[0])] * x[1])
    return np.array([float(y), estimate]) if accepted else x.copy()


def guided(rng, x):
    y = x[0] + x[1]
    if 0 <= y <= 2 and rng.random() < THREE[y] / THREE[x[0]]:
        return np.array([y, x[1]])
    return np.array([x[0], -x[1]])


def two_modes(x):
    return np.logaddexp(-0.5 * (x - 10) ** 2, -0.5 * (x + 10) ** 2)


FAULTS = {
    "1 ratio upside down": on_three(lambda u, r: u < 1 / r),
    "2 u against log r": on_three(lambda u, r: u < np.log(r)),
    "2 log u against r": on_three(lambda u, r: np.log(u) < r),
    "3 edits in place": Case(lambda x: three(x[0]), [0], symmetric(edits, True), (0, 2), "edits its input"),
    "4 NaN accepted": Case(gamma, 1.0, Step(accepts_nan), cause="leaves the support"),
    "5 retries, three states": Case(three, 0, Step(retries_on_three, discrete=True), (0, 2)),
    "5 retries, normal": Case(normal, 0.0, Step(retries)),
    "7 one uniform": Case(normal, 0.0, Step(one_uniform)),
    "8 omitted": Case(gamma, 1.0, symmetric(multiply), POSITIVE, "term omitted"),
    "8 no Jacobian": Case(gamma, 1.0, log_normal(0.0), POSITIVE, "Jacobian missing"),
    "8 inverted": Case(gamma, 1.0, log_normal(-1.0), POSITIVE, "term inverted"),
    "8 twice": Case(gamma, 1.0, log_normal(2.0), POSITIVE, "term applied twice"),
    "8 logit": Case(beta, 0.3, symmetric(logit_walk), UNIT, "term omitted"),
    "9 drawn 2/3, scored 1/2": two_sided(2 / 3, 0.5, 0.5),
    "9 drawn 1/2, scored 2/3": two_sided(0.5, 2 / 3, 1 / 3),
    "10 state-dependent step": Case(normal, 0.0, symmetric(widening), cause="term omitted"),
    "11 cap too early": capped(np.inf),
    "12 prior twice": Case(posterior, 0.0, symmetric(crank), cause="term omitted"),
    "13 delayed rejection": Case(three, 0, Step(delayed, discrete=True), (0, 2)),
    "14 redraw, exponential": Case(exponential, 1.0, symmetric(redraws), cause="redraw not corrected"),
    "14 redraw, uniform": Case(flat, 0.5, symmetric(redraws_in_unit), UNIT, "redraw not corrected"),
    "15 clamp": Case(
        exponential, 1.0, symmetric(lambda rng, x: max(0.0, x + rng.normal())), None, "clamped to a limit"
    ),
    "16 reflected": Case(flat, [0.5, 0.5], symmetric(reflected), UNIT),
    "17 hub": Case(flat, 0, symmetric(hub, True), (0, 4), "term omitted"),
    "17 geometric": Case(geometric, 0, symmetric(lopsided, True), cause="term omitted"),
    "18 off by one": Case(poisson, 3, Step(off_by_one, discrete=True)),
    "19 no accept step, h = 1": Case(normal, 0.0, Step(langevin(1.0))),
    "19 no accept step, h = 0.1": Case(normal, 0.0, Step(langevin(0.1))),
    "19 stale gradient": Case(normal, 0.0, Step(stale_gradient)),
    "20 plain ratio": Case(normal, 0.0, symmetric(langevin(1.0)), cause="term omitted"),
    "21 full kicks": Case(normal, 0.0, Step(full_kicks)),
    "22 both from the old state": Case(
        bivariate, [0.0, 0.0], Step(lambda rng, x: 0.8 * x[::-1] + 0.6 * rng.normal(size=2))
    ),
    "23 rate as scale": precision(10, 6.0, 6.0),
    "23 shape off by 1/2": precision(1000, 500.5, 1 / 501),
    "24 Gibbs draw tested": Case(three, 0, Step(tested_gibbs, discrete=True), (0, 2)),
    "25 stale cache": Case(bits, [0, 0], Step(stale_cache, discrete=True), UNIT),
    "26a sign reversed": replicas(lambda cold, hot: 1 / (cold * hot)),
    "26b always swap": replicas(lambda cold, hot: 1.0),
    "26c cold ratio only": replicas(lambda cold, hot: cold),
    "27 noise of 1": walk(noise=1.0),
    "27 noise of 0.3": walk(noise=0.3),
    "28 coarse uniform": Case(normal, 0.0, Step(coarse_uniform)),
    "29 mean of 0.01": drifting(0.01, effort=4),
    "29 variance 3% off": walk(power=1 / 1.03),
}

CONTROLS = {
    "1 Barker": on_three(lambda u, r: u < r / (1 + r)),
    "2 two caps": capped(1.0),
    "3 off by a constant": two_sided(0.5, 1.0, 1.0),
    "4 one fold": Case(beta, 0.3, symmetric(folded_once), UNIT),
    "5 wrapped": Case(flat, [0.5, 0.5], symmetric(lambda rng, x: correlated(rng, x) % 1), UNIT),
    "5 rejected": Case(flat, [0.5, 0.5], symmetric(correlated), UNIT),
    "6 likelihood alone": Case(posterior, 0.0, Step(likelihood_alone)),
    "7 pseudo-marginal": Case(lambda x: three(int(x[0])) + np.log(x[1]), [0, 0.5], Step(pseudo_marginal)),
    "8 log scale": Case(lambda u: 3 * u - np.exp(u), 0.0, symmetric(lambda rng, u: u + 0.5 * rng.normal())),
    "9 lopsided, corrected": Case(
        geometric, 0, Custom(lopsided, lambda to, given: 0.0 if given == 0 else -math.log(2.0), discrete=True)
    ),
    "10 sweep in parts": Case(bivariate, [0.0, 0.0], Cycle(Gibbs(given(1), 0), Gibbs(given(0), 1))),
    "10 sweep in one step": Case(bivariate, [0.0, 0.0], Step(sweep)),
    "11 lazy cycle": Case(flat, 0, Step(lambda rng, x: (x + rng.integers(2)) % 3, discrete=True), (0, 2)),
    "12 guided walk": Case(lambda x: three(x[0]), [0, 1], Step(guided, discrete=True)),
}

NOT_CONVERGENT = {
    "steps of 2": Case(poisson, 2, symmetric(lambda rng, n: n + 4 * rng.integers(2) - 2, True), cause="unreachable"),
    "certain flip": Case(flat, 0, symmetric(lambda rng, x: 1 - x, True), UNIT, "periodic"),
    "distant modes": Case(two_modes, -10.0, symmetric(lambda rng, x: x + 2.4 * rng.normal()), cause="unreachable"),
}
