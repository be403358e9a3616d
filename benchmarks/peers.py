"""Effective draws beside emcee's and nutpie's, on the ten reference posteriors and one core.

rate    the smallest bulk ESS a second, as ArviZ judges it; also draws docs/images/peers.png
wait    the time from a new process to 1,000 effective draws
thrift  the calls that 1,000 effective draws cost from the naive start, beside emcee's
large   the smallest ESS a second on the seven large posteriors, beside nutpie's; it is also a part of large.py

It needs Python 3.12 or later and: pip install arviz emcee nutpie pymc
docs/benchmarks.md says how each peer is set up.
"""

import functools
import math
import statistics
import subprocess
import time
from dataclasses import replace

import numpy as np
from common import (
    ROOT,
    best_of,
    header,
    main,
    on_every_core,
    reference_posteriors,
    row,
    sample_posterior,
    script_seconds,
    use_cores,
)

MOST_CALLS = 5_000_000
PATIENCE = 6
"""Seconds of sampling from which nutpie's time is extrapolated. A new process of emcee gets twice that."""


def ess(draws):
    """The smallest bulk ESS of ``(chains, draws, dim)``."""
    from arviz_stats.base import array_stats

    return float(array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk").min())


def is_right(model, draws):
    known = model.reference()["parameters"]
    mean, sd = np.array([(known[name]["mean"], known[name]["sd"]) for name in model.names]).T
    return bool(np.all(np.abs(draws.mean(axis=(0, 1)) - mean) < 0.25 * sd))


def emcee_from(model, centre, size, jitted):
    """The sampler and its start: max(32, 4 × dim) walkers in a small ball."""
    import emcee

    dim, data = len(centre), model.load()
    walkers, rng = max(32, 4 * dim), np.random.RandomState(1)
    function, args = (jit(model, data), ()) if jitted else (model.logp, data)
    sampler = emcee.EnsembleSampler(walkers, dim, function, args=args, vectorize=jitted)
    return sampler, emcee.State(centre + size * rng.normal(size=(walkers, dim)), random_state=rng.get_state())


def jit(model, data):
    from functions import jitted_loop

    loop = jitted_loop(model.logp)
    loop(model.start[None], data)
    return lambda points: loop(points, data)


def emcee_until_1000(model, centre, size):
    """The calls until the second half has 1,000 effective draws and is right; that half's ESS; its calls a second.

    The function is jitted, which leaves the chain as it is and makes millions of calls affordable.
    """
    sampler, state = emcee_from(model, centre, size, jitted=True)
    steps, most, seconds = 500, MOST_CALLS // sampler.nwalkers, 0.0
    while True:
        began = time.perf_counter()
        state = sampler.run_mcmc(state, steps - sampler.iteration, skip_initial_state_check=True)
        seconds += time.perf_counter() - began
        half = sampler.get_chain(discard=steps // 2).transpose(1, 0, 2)
        found = ess(half[:, :: max(steps // 8000, 1)])
        if found >= 1000 or steps == most:
            calls = steps * sampler.nwalkers
            return (calls if is_right(model, half) else MOST_CALLS), found / (calls / 2), calls / seconds
        steps = min(math.ceil(steps * min(max(800 / found, 1.1), 2)), most)


def emcee_naively(name):
    model = reference_posteriors()[name]
    return emcee_until_1000(model, model.start, 1e-3)[0]


@functools.cache
def emcee_calls(quick):
    """For each posterior. Nothing is timed here, so it may have every core."""
    use_cores(None)
    names = list(reference_posteriors(quick))[::-1]
    return dict(zip(names, on_every_core(emcee_naively, names), strict=True))


def emcee_rates(model):
    """ESS a second with the plain function, and jitted and vectorised. It starts at the answer and pays no burn-in."""
    known = model.reference()["parameters"]
    centre, sd = np.array([(known[name]["q50"], known[name]["sd"]) for name in model.names]).T
    _, each_call, jitted = emcee_until_1000(model, centre, 0.1 * sd)
    sampler, state = emcee_from(model, centre, 0.1 * sd, jitted=False)
    plain = 40 * sampler.nwalkers / best_of(3, lambda: sampler.run_mcmc(state, 40))[0]
    return each_call * plain, each_call * jitted


def compile_for_nutpie(name):
    import nutpie
    import pymc_models

    model = pymc_models.build(name, reference_posteriors()[name].load())
    return nutpie.compile_pymc_model(model), [variable.name for variable in model.free_RVs]


def with_nutpie(compiled, names, adaptation, draws):
    """The seconds, and ``(chains, draws, dim)``."""
    import nutpie

    options = {"chains": 4, "cores": 1, "seed": 1, "progress_bar": False, "save_warmup": False}
    seconds, trace = best_of(1, lambda: nutpie.sample(compiled, draws=draws, adaptation=adaptation, **options))
    return seconds, np.concatenate([trace.posterior[name].values.reshape(4, draws, -1) for name in names], axis=-1)


def nutpie_rate(name, goal):
    """With its better adaptation, and its default tuning. A wrong run does not count."""
    compiled, rates = compile_for_nutpie(name), {}
    for adaptation in ("low_rank", "diag"):
        short, draws = with_nutpie(*compiled, adaptation, 250)
        if rates and ess(draws) / short < max(rates.values()) / 100:  # more draws could not catch up
            continue
        count = int(max(min(250 * goal / ess(draws), 650 * PATIENCE / short), 1000))
        long, draws = with_nutpie(*compiled, adaptation, count)
        needed = count * goal / ess(draws)
        if is_right(reference_posteriors()[name], draws):
            rates[adaptation] = goal / (long + (long - short) * (needed - count) / (count - 250))
    return max(((rate, adaptation) for adaptation, rate in rates.items()), default=(math.nan, "wrong"))


def our_rate(model, goal):
    data = model.load()
    sample_posterior(model, data, seed=0, threads=1)  # compiles it
    seconds, run = best_of(1, lambda: sample_posterior(model, data, ess=goal, seed=1, threads=1))
    assert run.converged and is_right(model, run.draws)
    return ess(run.draws) / seconds


def geometric_means(table):
    return [statistics.geometric_mean(column[np.isfinite(column)]) for column in np.transpose(table)]


def rate(quick):
    use_cores(1)
    goal, rates = 10_000 if quick else 100_000, {}
    header("Posterior", "ESS a second", "× emcee", "× emcee, jitted by hand", "× nutpie", "nutpie's adaptation")
    for name, model in reference_posteriors(quick).items():
        nutpie, adaptation = nutpie_rate(name, goal)
        ours, *others = rates[name] = np.array([our_rate(model, goal), *emcee_rates(model), nutpie])
        row(name, f"{ours:,.0f}", *(f"{ours / other:,.1f}" for other in others), adaptation)
    ratios = [each[0] / each[1:] for each in rates.values()]
    row("Geometric mean", "", *(f"{ratio:,.1f}" for ratio in geometric_means(ratios)), "")
    if not quick:
        draw(rates)


def draw(rates):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), dpi=110, layout="constrained")
    axes, names = figure.subplots(), sorted(rates, key=lambda name: rates[name][0])
    styles = {0: ("hastings", "o", "#c2410c"), 3: ("nutpie", "s", "#1d4ed8"), 1: ("emcee", "^", "#4b5563")}
    for column, (label, marker, colour) in styles.items():
        axes.plot([rates[name][column] for name in names], names, marker, color=colour, label=label, markersize=8)
    axes.set(xscale="log", xlabel="Effective draws a second, on one core")
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(ROOT / "docs" / "images" / "peers.png")


def first_draws(sampler, name, calls):
    """All that a new process does. The peers are told beforehand how long to run, and check nothing."""
    model = reference_posteriors()[name]
    if sampler == "hastings":
        assert sample_posterior(model, model.load(), seed=1).converged
    elif sampler == "emcee":
        ensemble, state = emcee_from(model, model.start, 1e-3, jitted=False)
        ensemble.run_mcmc(state, calls // ensemble.nwalkers)
    else:
        with_nutpie(*compile_for_nutpie(name), "low_rank", 250)


def wait(quick):
    def seconds(sampler, name, calls=0, limit=None):
        try:
            return script_seconds(f"import peers; peers.first_draws({sampler!r}, {name!r}, {calls})", limit)
        except subprocess.TimeoutExpired:
            return math.inf

    calls = emcee_calls(quick)
    use_cores(1)
    seconds("hastings", "kidiq")  # fills the disk cache
    header("From a new process to 1,000 effective draws, s", "hastings", "emcee", "nutpie")
    for name in reference_posteriors(quick):
        ours = seconds("hastings", name)
        limit = math.ceil(max(2 * PATIENCE, ours))
        theirs = seconds("emcee", name, calls[name], limit), seconds("nutpie", name, 0, limit)
        row(name, f"{ours:.1f}", *(f"{each:.1f}" if each < math.inf else f"over {limit}" for each in theirs))


def thrift(quick):
    """Our calls depend on whether the function is compiled: in Python, warm-up settles for a fair fit."""
    header("Calls for 1,000 effective draws", "hastings", "In Python", "emcee", "emcee / hastings", "emcee / in Python")
    ratios, theirs = [], emcee_calls(quick)
    for name, model in reference_posteriors(quick).items():
        function = jit(model, data := model.load())
        dear = replace(model, logp=lambda x, function=function: function(x[None].copy())[0])
        runs = sample_posterior(model, data, seed=1), sample_posterior(dear, (), seed=1, compile=False)
        calls = [run.evaluations if run.converged and is_right(model, run.draws) else MOST_CALLS for run in runs]
        ratios.append(theirs[name] / np.array(calls))
        row(name, *(f"{each:,}" for each in (*calls, theirs[name])), *(f"{each:.1f}" for each in ratios[-1]))
    row("Geometric mean", "", "", "", *(f"{ratio:.1f}" for ratio in geometric_means(ratios)))


def large(quick):
    from large import rate

    rate(quick)


if __name__ == "__main__":
    main(__doc__, rate, wait, thrift, large)
