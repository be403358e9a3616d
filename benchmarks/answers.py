"""Is the answer right whenever the verdict says so? Every run has the default length.

posteriors   the ten reference posteriors from their naive starts, on 5 seeds
mixtures     random mixtures of two to four modes, from the lightest, on 20 seeds
funnels      the centred eight schools and a 10-D funnel on 20 seeds, and a correlated 100-D normal
calibration  500 data sets simulated from the prior of a regression, each on two seeds

A run is wrong if a mean or a weight is more than 4.5 of its standard errors from the truth, or an sd is 15% off.
"""

import statistics
import warnings
from itertools import product

import numpy as np
from common import header, main, on_every_core, reference_posteriors, row, sample_posterior
from scipy import stats

import hastings as hs

import hard_targets  # isort: skip

warnings.simplefilter("ignore", hs.ConvergenceWarning)
LIMIT = 4.5


def errors_off(values, truth):
    """How many standard errors the mean of ``(walkers, draws)`` lies from the truth."""
    values = values.astype(float)
    return abs(values.mean() - truth) / hs.diagnostics.mcse_mean(values) if values.std() else np.inf


def one_posterior(job):
    name, seed = job
    model = reference_posteriors()[name]
    run = sample_posterior(model, model.load(), seed=seed, threads=1)
    summary, known = run.summary(), model.reference()["parameters"]
    pairs = [(summary[name], known[name]) for name in model.names]
    off = max(abs(ours.mean - it["mean"]) / np.hypot(ours.mcse_mean, it["mcse_mean"]) for ours, it in pairs)
    spread = max(abs(ours.sd / it["sd"] - 1) for ours, it in pairs)
    efficiency = run.ess / (run.evaluations - run.warmup_evaluations)
    return run.compiled and run.converged, off, spread, efficiency, run.warmup_evaluations


def posteriors(quick):
    seeds, efficiencies = range(1, 2 if quick else 6), []
    titles = "Compiled and converged", "Worst mean, in errors", "Worst sd", "ESS a call", "Calls in warm-up"
    header("Posterior", "Dim.", *titles)
    models = reference_posteriors(quick)
    results = iter(on_every_core(one_posterior, product(models, seeds)))
    for name, model in models.items():
        good, off, spread, efficiency, calls = zip(*(next(results) for _ in seeds), strict=True)
        efficiencies.append(statistics.geometric_mean(efficiency))
        worst = f"{sum(good)} of {len(seeds)}", f"{max(off):.1f}", f"{max(spread):.0%}"
        row(name, len(model.names), *worst, f"{efficiencies[-1]:.3f}", f"{statistics.median(calls):,.0f}")
    row("Geometric mean", "", "", "", "", f"{statistics.geometric_mean(efficiencies):.3f}", "")


def tabulate(work, cases, seeds):
    """``work((case, seed))`` gives the verdict, and how many errors off its worst figure is."""
    results = np.reshape(on_every_core(work, product(cases.values(), range(seeds))), (len(cases), seeds, 2))
    header("Target", "Converged and right", "Not converged", "Converged and wrong", "Worst converged, in errors")
    for name, (converged, off) in zip(cases, results.transpose(0, 2, 1), strict=True):
        trusted = off[converged > 0]
        counts = np.sum(trusted <= LIMIT), seeds - len(trusted), np.sum(~(trusted <= LIMIT))
        row(name, *counts, f"{trusted.max():.1f}" if len(trusted) else "")


def one_mixture(job):
    (dim, tempered), seed = job
    weights, centres, widths = hard_targets.random_mixture(dim, seed)
    reach = np.abs(centres).max() + 10 * widths.max()
    options = {"move": hs.moves.Tempering()} if tempered else {"bounds": (-reach, reach)}
    start, args = centres[weights.argmin()], (np.log(weights), centres, widths)
    run = hs.sample(hard_targets.mixture, start, args, seed=seed, threads=1, **options)
    nearest = hard_targets.nearest_mode(run.draws, centres)
    return run.converged, max(errors_off(nearest == k, weight) for k, weight in enumerate(weights))


def mixtures(quick):
    ways = {"the default move with bounds": False, "`Tempering()`": True}
    dims = (1,) if quick else (1, 2, 5, 10)
    cases = {f"Mixtures in {dim}-D, {way}": (dim, tempered) for way, tempered in ways.items() for dim in dims}
    tabulate(one_mixture, cases, 1 if quick else 20)


def one_funnel(job):
    """Judged by the parameter that sets the others' scale, or by ten of the normal's axes."""
    kind, seed = job
    options = {"seed": seed, "threads": 1}
    if kind == "schools":
        run = hs.sample(hard_targets.centred_schools, [0] * 9 + [1], bounds=[None] * 9 + [(0, None)], **options)
        columns, (mean, variance) = [run.draws[..., 9]], hard_targets.tau_moments()
    elif kind == "funnel":
        run = hs.sample(hard_targets.funnel, np.zeros(10), **options)
        columns, mean, variance = [run.draws[..., 0]], 0, 9
    else:
        axes, sd = np.linalg.qr(np.random.default_rng(seed).normal(size=(100, 100)))[0], np.geomspace(0.1, 10, 100)
        run = hs.sample(hard_targets.normal, np.zeros(100), (np.full(100, 5.0), axes / sd**2 @ axes.T), **options)
        columns, mean, variance = ((run.draws - 5) @ axes / sd).transpose(2, 0, 1)[::11], 0, 1
    spread_is_right = all(abs(x.std() / variance**0.5 - 1) < 0.15 for x in columns)
    return run.converged, max(errors_off(x, mean) for x in columns) if spread_is_right else np.inf


def funnels(quick):
    cases = {"Centred eight schools": "schools", "Funnel, 10-D": "funnel", "Correlated normal, 100-D": "normal"}
    tabulate(one_funnel, cases, 1 if quick else 20)


def one_regression(job):
    data_seed, seed = job
    theta, data = hard_targets.simulate_regression(data_seed)
    run = hs.sample(hard_targets.regression, [0, 0, 1], data, bounds=[None, None, (0, None)], seed=seed, threads=1)
    estimates = run.summary().values()
    ranks = (run.draws < theta).mean(axis=(0, 1))
    return [run.converged] * 3, ranks, [each.mean for each in estimates], [each.mcse_mean for each in estimates]


def calibration(quick):
    """Each data set is sampled on two seeds, whose means differ by √2 of their error if that is right."""
    count = 10 if quick else 500
    results = np.reshape(on_every_core(one_regression, [(k // 2, k) for k in range(2 * count)]), (count, 2, 4, 3))
    converged, ranks, means, errors = results.transpose(2, 1, 0, 3)
    ratios = np.sqrt(np.mean((means[0] - means[1]) ** 2 / (errors**2).sum(axis=0), axis=0))
    header(f"{count} data sets", "Converged", "Uniform ranks: Kolmogorov-Smirnov p", "Spread between seeds / error")
    for j, name in enumerate(("Intercept", "Slope", "σ")):
        p_value = stats.kstest(ranks[0, :, j], "uniform").pvalue
        row(name, f"{converged[..., j].sum():.0f} of {2 * count}", f"{p_value:.2f}", f"{ratios[j]:.2f}")


if __name__ == "__main__":
    main(__doc__, posteriors, mixtures, funnels, calibration)
