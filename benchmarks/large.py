"""Many parameters: the seven large posteriors, funnels and a huge hierarchy, with every default, on one core.

right    whether each posterior converges to its reference, over five seeds
rate     the smallest ESS a second, bulk or tail, beside nutpie's: with warm-up, without compiling
wait     the time from a new process to 1,000 effective draws
funnels  Neal's funnel and its 1% tails, over ten seeds
size     how time and memory grow from 5,000 groups to 50,000

rate needs Python 3.12 or later and: pip install arviz nutpie pymc
Seconds are those of the processor, except in wait.
"""

import contextlib
import functools
import importlib.util
import math
import statistics
import sys
import time
import warnings
from unittest import mock

import numpy as np
from common import DATA, header, in_new_process, main, peak_bytes, row, script_seconds, use_cores

import hastings as hs

GOAL = 1000
TARGET_ACCEPTS = (0.8, 0.95, 0.99)
DEAR = 500
"""With more parameters, nutpie runs one short chain. Its chains are independent, so four take four times as long."""
PATIENCE = {False: 40, True: 120}
"""Seconds after which a run of nutpie is given up, by whether the posterior is dear."""


@functools.cache
def reference_module():
    """The data folder's ``large.py``, which this file's name hides."""
    if not (DATA / "large.py").exists():
        sys.exit(f"This benchmark needs the reference posteriors in {DATA}.")
    spec = importlib.util.spec_from_file_location("large_posteriors", DATA / "large.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def posteriors(quick=False):
    return dict(list(reference_module().MODELS.items())[: 1 if quick else None])


def cpu_seconds(work):
    """Those of all threads, and the result."""
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def sample(log_density, init, args=(), **options):
    """The run, and its seconds without those in which the function and its gradient were compiled."""
    compiling = []

    def timed(function):
        def wrapper(call):
            seconds, native = cpu_seconds(lambda: function(call))
            compiling.append(seconds)
            return native

        return wrapper

    with contextlib.ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for module, name in (("compiling", "compile_call"), ("gradient", "compile_gradient")):
            home = importlib.import_module(f"hastings.model.{module}")
            stack.enter_context(mock.patch.object(home, name, timed(getattr(home, name))))
        seconds, run = cpu_seconds(lambda: hs.sample(log_density, init, args, threads=1, **options))
    return run, seconds - sum(compiling)


def sample_posterior(model, seed):
    return sample(model.logp, model.start, model.data, bounds=model.bounds, seed=seed)


def load_own_loops():
    sample_posterior(posteriors()["volatility_100"], 0)


def batch_error(values):
    """Of the mean of ``(chains, draws, dim)``, from the means of about 32 stretches."""
    pieces = max(32 // len(values), 1)
    means = values[:, : values.shape[1] // pieces * pieces].reshape(len(values) * pieces, -1, values.shape[2]).mean(1)
    return means.std(axis=0, ddof=1) / math.sqrt(len(means))


def worst_errors(model, draws):
    """Of a mean and of an sd, as shares of what is allowed: 5 combined errors and 0.02 sd; 15% or 5 errors."""
    values, known = model.reported(draws), model.reference
    mean, sd = values.mean(axis=(0, 1)), values.std(axis=(0, 1))
    allowed = 5 * np.hypot(batch_error(values), known["mcse_mean"]) + 0.02 * known["sd"]
    allowed_in_sd = np.maximum(0.15 * known["sd"], 5 * batch_error((values - mean) ** 2) / (2 * sd))
    return (np.abs(mean - known["mean"]) / allowed).max(), (np.abs(sd - known["sd"]) / allowed_in_sd).max()


def right(quick):
    use_cores(1)
    load_own_loops()
    seeds = range(1, 2 if quick else 6)
    header("Posterior", "Compiled and converged", "Worst mean, of what is allowed", "Worst sd", "Longest, s")
    for name, model in posteriors(quick).items():
        figures = []
        for seed in seeds:
            run, seconds = sample_posterior(model, seed)
            figures.append((run.compiled and run.converged, *worst_errors(model, run.draws), seconds))
        worst = np.max(figures, axis=0)[1:]
        row(name, f"{sum(each[0] for each in figures)} of {len(seeds)}", *(f"{each:.2f}" for each in worst))


def least_ess(draws):
    from arviz_stats.base import array_stats

    options = {"chain_axis": 0, "draw_axis": 1}
    bulk = array_stats.ess(draws, method="bulk", **options)
    return float(min(bulk.min(), array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **options).min()))


def with_nutpie(compiled, names, model, adaptation, target_accept, to_beat):
    """Its ESS a second, as it ran or if it stopped at the goal, whichever is more: NaN if wrong, and 0 if too slow."""
    import nutpie

    dear = len(model.start) > DEAR
    options = {"cores": 1, "seed": 1, "progress_bar": False, "adaptation": adaptation, "target_accept": target_accept}
    chains, draws = (1, 500) if dear else (4, 1000)
    patience = min(PATIENCE[dear], 1.5 * chains * draws / to_beat if to_beat else math.inf)
    began = time.process_time()
    sampler = nutpie.sample(compiled, chains=chains, draws=draws, blocking=False, **options)
    trace = None
    while trace is None:
        with contextlib.suppress(TimeoutError):
            trace = sampler.wait(timeout=0.2)
        if trace is None and time.process_time() - began > patience:
            sampler.cancel()
            return 0.0
    seconds = time.process_time() - began
    values = np.concatenate([trace.posterior[name].values.reshape(chains, draws, -1) for name in names], axis=-1)
    if not max(worst_errors(model, values)) < 1:
        return math.nan
    tuning, drawing = (float(stats["n_steps"].sum()) for stats in (trace.warmup_sample_stats, trace.sample_stats))
    ess = least_ess(values)
    steps_to_goal = tuning * 4 / chains + drawing * GOAL / ess
    return max(ess, GOAL * (tuning + drawing) / steps_to_goal) / seconds


def nutpie_rate(name):
    """With its better adaptation, at the lowest target_accept that is right; which; and its seconds of compiling."""
    import nutpie
    import pymc_large

    model = posteriors()[name]
    built = pymc_large.build(name, model.data)
    compiling, compiled = cpu_seconds(lambda: nutpie.compile_pymc_model(built))
    names, best, why = [variable.name for variable in built.free_RVs], (0.0, ""), set()
    for adaptation in ("diag", "low_rank"):
        for target_accept in TARGET_ACCEPTS:
            found = with_nutpie(compiled, names, model, adaptation, target_accept, best[0])
            why.add("wrong" if math.isnan(found) else "out of time")
            if not math.isnan(found):
                best = max(best, (found, f"{adaptation}, {target_accept}"))
                break
    return *(best if best[0] else (math.nan, " or ".join(sorted(why)))), compiling


def our_rate(model, seed):
    run, seconds = sample_posterior(model, seed)
    return least_ess(run.draws) / seconds if run.converged and max(worst_errors(model, run.draws)) < 1 else math.nan


def rate(quick):
    """Ours is the geometric mean of three seeds. A posterior on which nutpie is never right has no ratio."""
    use_cores(1)
    load_own_loops()
    header("Posterior", "ESS a second", "nutpie's", "Ratio", "nutpie's settings", "nutpie's compiling, s")
    ratios = []
    for name, model in posteriors(quick).items():
        ours = np.exp(np.log([our_rate(model, seed) for seed in (1, 2, 3)]).mean())
        theirs, settings, compiling = nutpie_rate(name)
        ratios += [ours / theirs] * (not math.isnan(theirs))
        row(name, f"{ours:,.0f}", f"{theirs:,.1f}", f"{ours / theirs:,.1f}", settings, f"{compiling:.0f}")
    row("Geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):,.1f}", "", "")


def wait(quick):
    use_cores(1)
    load_own_loops()
    header("From a new process to 1,000 effective draws", "Seconds")
    for name in posteriors(quick):
        row(name, f"{script_seconds(f'import large; large.sample_posterior(large.posteriors()[{name!r}], 1)'):.1f}")


def funnel(x):
    return -(x[0] ** 2) / 18 - 0.5 * (len(x) - 1) * x[0] - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0])


def funnels(quick):
    """The errors are of the mean and variance of the log scale, and of the mass in each of its 1% tails."""
    use_cores(1)
    load_own_loops()
    edge, seeds = 3 * statistics.NormalDist().inv_cdf(0.99), range(1, 2 if quick else 11)
    header("Funnel", "Converged", "Worst error, in standard errors", "Longest, s")
    for dim in (10, 100):
        figures = []
        for seed in seeds:
            run, seconds = sample(funnel, np.zeros(dim), seed=seed)
            v = run.draws[..., 0]
            values = np.stack([v, v**2 - 9, (v < -edge) - 0.01, (v > edge) - 0.01], axis=-1)
            errors = np.maximum(batch_error(values), np.array([0, 0, 1, 1]) * math.sqrt(0.0099 / run.ess))
            figures.append((run.converged, np.abs(values.mean(axis=(0, 1)) / errors).max(), seconds))
        _, error, seconds = np.max(figures, axis=0)
        row(f"{dim}-D", f"{sum(each[0] for each in figures)} of {len(seeds)}", f"{error:.1f}", f"{seconds:.1f}")


def hierarchy(x, y):
    """Non-centred, with one measurement of unit error for each group."""
    mean, scale, z = x[0], x[1], x[2:]
    return -0.5 * (mean**2 / 25 + scale**2 / 25 + np.sum(z**2) + np.sum((y - mean - scale * z) ** 2))


def sample_hierarchy(groups):
    y = np.random.default_rng(0).normal(1, math.hypot(1, 0.7), groups)
    load_own_loops()
    before = peak_bytes()
    bounds = [None, (0, None)] + [None] * groups
    run, seconds = sample(hierarchy, np.append([0, 1], np.zeros(groups)), (y,), bounds=bounds, seed=1)
    kept = 8 * math.prod(run.record.shape)
    return run.converged, seconds, 1e6 * seconds / run.gradient_evaluations, (peak_bytes() - before - kept) / 1e6


def size(quick):
    use_cores(1)
    header("Groups", "Converged", "Seconds", "µs for each gradient, all told", "MB beside the draws")
    for groups in (500,) if quick else (5_000, 50_000):
        converged, *figures = in_new_process(sample_hierarchy, groups)
        row(f"{groups:,}", converged, *(f"{each:,.1f}" for each in figures))


if __name__ == "__main__":
    main(__doc__, right, rate, wait, funnels, size)
