"""The cost of a step, and of a small run.

peers      a fixed Gaussian step beside BlackJAX, a hand-written Numba loop and emcee; and on two threads
proposals  each proposal beside the Gaussian one, and a Custom one beside a hand-written loop
start      a whole small script, beside one that only jits and calls its function
growth     time and memory at ten times the draws

The first part needs: pip install blackjax emcee
"""

import functools
import math
import statistics
import warnings
from concurrent.futures import ProcessPoolExecutor

import numba
import numpy as np
from common import SPAWN, best_of, header, in_new_process, main, peak_bytes, row, script_seconds, use_cores

import hastings as hs

WALKERS = 256


def gumbel(x):
    return -x[0] - np.exp(-x[0])


def normal(x):
    total = 0.0
    for value in x:
        total += value * value
    return -0.5 * total


TARGETS = {"Gumbel, 1-D": (gumbel, 1, 3.0), "Normal, 10-D": (normal, 10, 0.75)}


def ours(log_density, init, move, steps, threads=1, repeats=3):
    """Nanoseconds for one walker's step: a call that keeps 20 draws of many steps, less one that keeps 20 of 20."""
    warnings.simplefilter("ignore", hs.ConvergenceWarning)
    thin = max(int(steps / WALKERS / 20), 2)
    options = dict(move=move, walkers=WALKERS, warmup=0, draws=20, threads=threads, audit=False, seed=1)  # noqa: C408
    fixed, run = best_of(2, lambda: hs.sample(log_density, init, **options))
    assert run.compiled
    whole = best_of(repeats, lambda: hs.sample(log_density, init, thin=thin, **options))[0]
    return 1e9 * (whole - fixed) / (WALKERS * 20 * (thin - 1))


def by_hand(log_density, dim, scale, steps):
    """A function that times one compiled chain, with NumPy's generator, no allocation and nothing stored."""
    log_density = numba.njit(log_density, error_model="numpy")

    @numba.njit(error_model="numpy")
    def chain(rng, x, y, steps):
        value = log_density(x)
        for _ in range(steps):
            for j in range(len(x)):
                y[j] = x[j] + scale * rng.standard_normal()
            new = log_density(y)
            if math.log(rng.random()) < new - value:
                value = new
                for j in range(len(x)):
                    x[j] = y[j]

    state = np.random.default_rng(1), np.zeros(dim), np.zeros(dim)
    chain(*state, 1)  # compiles it
    return lambda: 1e9 * best_of(1, lambda: chain(*state, int(steps)))[0] / steps


def with_blackjax(name, steps):
    """``vmap`` inside ``scan``, in float64, at its best crowd size."""
    import blackjax
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    _, dim, scale = TARGETS[name]
    log_density = (lambda x: -x[0] - jnp.exp(-x[0])) if dim == 1 else (lambda x: -0.5 * jnp.sum(x * x))
    walk = blackjax.normal_random_walk(log_density, jnp.full(dim, scale))

    def cost(walkers):
        def step(states, key):
            return jax.vmap(walk.step)(jax.random.split(key, walkers), states)[0], None

        keys = jax.random.split(jax.random.key(1), max(int(steps / walkers), 1))
        start = jax.vmap(walk.init)(jnp.zeros((walkers, dim)))
        run = jax.jit(lambda states: jax.lax.scan(step, states, keys)[0])
        return 1e9 * best_of(3, lambda: jax.block_until_ready(run(start)))[0] / (walkers * len(keys))

    return min(map(cost, (16, 64, 256, 1024, 4096, 16384)))


def with_emcee(log_density, dim, scale, steps, vectorize):
    import emcee

    function = (lambda x: log_density(x.T)) if vectorize else log_density
    move = emcee.moves.GaussianMove(scale**2)
    sampler = emcee.EnsembleSampler(WALKERS, dim, function, moves=move, vectorize=vectorize)
    start, rounds = np.random.default_rng(1).normal(size=(WALKERS, dim)), max(int(steps / WALKERS), 1)
    return 1e9 * best_of(3, lambda: sampler.run_mcmc(start, rounds, store=False))[0] / (WALKERS * rounds)


def peers(quick):
    columns = []
    for name, (log_density, dim, scale) in TARGETS.items():
        steps = (1e6 if quick else 1e8) / math.sqrt(dim)
        job = log_density, np.zeros(dim), hs.proposals.Gaussian(scale), steps
        once, rounds = functools.partial(ours, *job, repeats=1), []
        hand_loop = by_hand(log_density, dim, scale, steps / 10)
        with ProcessPoolExecutor(2, SPAWN) as pool:
            for _ in range(1 if quick else 21):  # in turn, since a shared machine's speed drifts
                use_cores(None)
                pair = once(threads=2), 1 / sum(1 / cost for cost in pool.map(once, (1, 1)))
                use_cores(1)
                rounds.append((once(), *pair, hand_loop()))
        alone, threaded, apart, loop = np.median(rounds, axis=0)
        costs = {
            "hastings": alone,
            "hastings on two threads": threaded,
            "hastings in two unconnected processes": apart,
            "Hand-written Numba loop": loop,
            "BlackJAX, at its best crowd size": in_new_process(with_blackjax, name, steps / 30),
            "emcee, vectorised": with_emcee(log_density, dim, scale, steps / 100, True),
            "emcee": with_emcee(log_density, dim, scale, steps / 1000, False),
        }
        use_cores(None)
        columns.append(costs)
    header("A step, on one core unless stated", *(title for name in TARGETS for title in (f"{name}, ns", "Ratio")))
    for who in columns[0]:
        row(who, *(cell for each in columns for cell in (f"{each[who]:,.1f}", f"{each[who] / each['hastings']:,.2f}")))


def multiply(rng, x):
    return x * np.exp(0.5 * rng.standard_normal())


def log_q(to, given):
    return -2 * np.log(to / given) ** 2 - np.log(to)


def gamma(x):
    return 2 * np.log(x) - x


def custom_by_hand(steps):
    draw, density, target = (numba.njit(function, error_model="numpy") for function in (multiply, log_q, gamma))

    @numba.njit(error_model="numpy")
    def chain(rng, x, steps):
        value = target(x)
        for _ in range(steps):
            y = draw(rng, x)
            new = target(y)
            if math.log(rng.random()) < new - value + density(x, y) - density(y, x):
                x, value = y, new
        return x

    return 1e9 * best_of(4, lambda: chain(np.random.default_rng(1), 1.0, int(steps)))[0] / steps


def proposals(quick):
    steps, kinds = 1e6 if quick else 5e7, hs.proposals
    moves = {
        "Gaussian": kinds.Gaussian(3.0),
        "Uniform": kinds.Uniform(5.0),
        "Student": kinds.Student(3.0),
        "TwoSidedExponential": kinds.TwoSidedExponential(2, 3),
        "LogNormal": kinds.LogNormal(1.0),
        "Lattice": kinds.Lattice(0.5),
        "Table, 100 states": kinds.Table(np.random.default_rng(1).dirichlet(np.ones(100), 100)),
    }
    use_cores(1)
    header("Proposal", "ns a step", "Ratio")
    costs = {name: ours(lambda x: -x - np.exp(-x), 1, move, steps) for name, move in moves.items()}
    for name, cost in costs.items():
        row(name, f"{cost:.1f}", f"{cost / costs['Gaussian']:.2f} of Gaussian")
    custom, loop = ours(gamma, 1.0, kinds.Custom(multiply, log_q), steps), custom_by_hand(steps / 5)
    row("Custom, a log-normal step on Gamma(3)", f"{custom:.1f}", f"{custom / loop:.2f} of a hand-written Numba loop")
    use_cores(None)


MODEL = """
import numpy as np

y = np.random.default_rng(1).normal(3, 2, 50)

def log_density(theta, y):
    return -len(y) * np.log(theta[1]) - 0.5 * np.sum(((y - theta[0]) / theta[1]) ** 2)
"""


def start(quick):
    sampling = MODEL + "import hastings\nhastings.sample(log_density, [0, 1], (y,), bounds=[None, (0, None)]).summary()"
    jitting = MODEL + "import numba\nnumba.njit(log_density)(np.ones(2), y)"
    script_seconds(sampling)  # fills the disk cache
    times = [(script_seconds(sampling), script_seconds(jitting)) for _ in range(1 if quick else 9)]
    whole, least = map(statistics.median, zip(*times, strict=True))
    header("A new process", "Samples and summarises", "Jits and calls once", "Ratio")
    row("Mean and sd of 50 numbers", f"{whole:.2f} s", f"{least:.2f} s", f"{whole / least:.2f}")


def grow(dim, draws):
    """The seconds, and the peak memory beyond that of a tiny run."""
    hs.sample(normal, np.zeros(dim), seed=1).summary()
    before = peak_bytes()
    return best_of(1, lambda: hs.sample(normal, np.zeros(dim), draws=draws, seed=1).summary())[0], peak_bytes() - before


def growth(quick):
    header("Sample and summarise", "Time", "Against the row above", "Draws and log-densities", "Peak memory added")
    for dim, draws in ((1, 100_000), (10, 30_000)):
        before = None
        for count in (draws // 100, draws // 10) if quick else (draws, 10 * draws):
            seconds, added = in_new_process(grow, dim, count)
            sizes = (f"{size / 1e6:,.0f} MB" for size in (8 * 32 * count * (dim + 1), added))
            ratio, before = f"{seconds / before:.1f}" if before else "", seconds
            row(f"{dim}-D normal, 32 × {count:,} draws", f"{seconds:.2f} s", ratio, *sizes)


if __name__ == "__main__":
    main(__doc__, growth, start, peers, proposals)  # a child's peak memory starts from its parent's, so growth is first
