"""Is the answer right whenever the verdict says so? Every run has the default length, unless stated.

posteriors      the ten reference posteriors from their naive starts, on 5 seeds
hard            the targets of hard.py, on 20 seeds
hard_in_python  the same with compile=False, on 5 seeds; a narrow mode gets search=100
generated       200 random targets with exact answers, none of which the sampler was tuned on
generated_long  40 of them, at an ESS of 10,000
stiff           an equation that turns stiff far from its mass
funnels         Neal's funnel with its 1% tails, on 10 seeds
mixtures        random mixtures of two to four modes, from the lightest, on 20 seeds
calibration     500 data sets simulated from the prior of a regression, each on two seeds

A run is wrong if it is converged, and an estimate is over 5 standard errors from the truth or the target is improper.
"""

import statistics
import time
import warnings
from itertools import product

import numpy as np
from common import header, main, on_every_core, reference_posteriors, row, sample_posterior
from scipy import integrate, stats

import hastings as hs

import generated_targets  # isort: skip
import hard_targets  # isort: skip

warnings.simplefilter("ignore", hs.ConvergenceWarning)
WRONG = 5
UNSEEN = 2000
"""The first seed of the generated targets. Those below it are for the tests, and for tuning."""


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
        counts = np.sum(trusted <= WRONG), seeds - len(trusted), np.sum(~(trusted <= WRONG))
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


def timed_errors(case, seed, **options):
    """The run's verdict, whether it names a runaway, its CPU time, and each truth's (gap, standard error)."""
    began = time.process_time()
    run = hs.sample(case.logp, case.init, bounds=case.bounds, seed=seed, threads=1, **options)
    seconds, runs_away = time.process_time() - began, any(" away" in problem for problem in run.problems)
    return (
        run.converged,
        runs_away,
        seconds,
        np.reshape(list(generated_targets.errors_off(run, case.truths).values()), (-1, 2)),
    )


def one_hard(job):
    from hard import CASES

    name, seed, compiled = job
    more = {} if compiled else {"compile": False, "search": 100 if "narrow" in name else 1}
    return timed_errors(CASES[name], seed, **more)


def hard_table(seeds, compiled):
    from hard import CASES

    results = iter(on_every_core(one_hard, product(CASES, range(1, seeds + 1), [compiled])))
    titles = "Converged, or named the runaway", "Wrong", "Worst, in errors", "Worst pooled", "Median s", "Most s"
    header("Case", *titles)
    for name, case in CASES.items():
        converged, runs_away, seconds, errors = map(np.array, zip(*(next(results) for _ in range(seeds)), strict=True))
        times = f"{np.median(seconds):.1f}", f"{seconds.max():.1f}"
        if not case.truths or not converged.any():
            row(name, f"{(runs_away * (not case.truths)).sum()} of {seeds}", converged.sum(), "", "", *times)
            continue
        gaps, sizes = errors[converged].transpose(2, 0, 1)
        worst, pooled = np.abs(gaps / sizes).max(axis=1), np.abs(gaps.sum(axis=0)) / np.linalg.norm(sizes, axis=0)
        row(
            name,
            f"{converged.sum()} of {seeds}",
            (worst > WRONG).sum(),
            f"{worst.max():.1f}",
            f"{pooled.max():.1f}",
            *times,
        )


def hard(quick):
    hard_table(1 if quick else 20, compiled=True)


def hard_in_python(quick):
    hard_table(1 if quick else 5, compiled=False)


def one_generated(job):
    seed, ess = job
    kind, case = generated_targets.generate(seed)
    converged, _, seconds, errors = timed_errors(case, seed, ess=ess)
    return kind, seed, converged, seconds, errors[:, 0] / errors[:, 1]


def generated_table(count, ess):
    results = on_every_core(one_generated, product(range(UNSEEN, UNSEEN + count), [ess]))
    header(f"At an ESS of {ess or 1000:,}", "Converged", "Wrong", "Worst, in errors", "sd of the errors", "Most s")
    for kind in [*dict.fromkeys(each[0] for each in results), "all"]:
        _, seeds, converged, seconds, errors = zip(*(each for each in results if kind in (each[0], "all")), strict=True)
        trusted = {seed: each for seed, each, good in zip(seeds, errors, converged, strict=True) if good}
        wrong, pooled = (
            [seed for seed, each in trusted.items() if np.abs(each).max() > WRONG],
            np.hstack([*trusted.values(), []]),
        )
        failed = f" (not {', '.join(str(seed) for seed in seeds if seed not in trusted)})" * (
            kind != "all" and not all(converged)
        )
        figures = f"{np.abs(pooled).max(initial=0):.1f}", f"{np.sqrt(np.mean(pooled**2)):.2f}", f"{max(seconds):.0f}"
        row(kind, f"{len(trusted)} of {len(seeds)}{failed}", ", ".join(map(str, wrong)) or 0, *figures)


def generated(quick):
    generated_table(2 if quick else 200, None)


def generated_long(quick):
    generated_table(2 if quick else 40, 10_000)


def drug_on_odeint(theta, t0, dose, volume, times, seen):
    uptake, half, most, sigma = theta

    def rate(c, t):
        return np.exp(-uptake * t) * dose * uptake / volume - most / volume * c / (half + c)

    c = integrate.odeint(rate, [0.0], np.append(t0, times), rtol=1e-6, atol=1e-8)[1:, 0]
    if np.any(c <= 0):
        return -np.inf
    return np.sum(-np.log1p(theta**2)) - len(c) * np.log(sigma) - np.sum(np.log(seen / c) ** 2) / (2 * sigma**2)


def one_drug(on_odeint):
    from large import reference_module

    drug = reference_module().DRUG
    began, log_density = time.process_time(), drug_on_odeint if on_odeint else drug.logp
    with warnings.catch_warnings(action="ignore"):
        run = hs.sample(log_density, drug.start, drug.data, bounds=drug.bounds, seed=1, threads=1)
    seconds, known = time.process_time() - began, drug.reference
    errors = {j: np.hypot(hs.diagnostics.mcse_mean(run.draws[..., j]), known["mcse_mean"][j]) for j in (0, 3)}
    return (
        run.converged,
        *(f"{(run.draws[..., j].mean() - known['mean'][j]) / errors[j]:.1f}" for j in errors),
        f"{seconds:.0f}",
    )


def stiff(quick):
    header("A drug's clearance", "Converged", "uptake, in errors", "sigma, in errors", "s")
    for name, result in zip(
        ("`solve_ivp`, compiled", "`odeint`, in Python"), on_every_core(one_drug, [False, True]), strict=True
    ):
        row(name, *result)


def one_funnel(job):
    dim, seed = job
    truths = generated_targets.of_law("v", lambda x: x[..., 0], stats.norm(0, 3))
    converged, _, seconds, errors = timed_errors(
        generated_targets.Case(hard_targets.funnel, np.zeros(dim), None, truths), seed
    )
    return converged, np.abs(errors[:, 0] / errors[:, 1]).max(), seconds


def funnels(quick):
    seeds = range(1 if quick else 10)
    header("Neal's funnel", "Converged and right", "Worst, in errors", "Median s")
    for dim in (10, 100):
        converged, off, seconds = np.transpose(on_every_core(one_funnel, product([dim], seeds)))
        row(
            f"{dim}-D",
            f"{np.sum(converged * (off < WRONG)):.0f} of {len(seeds)}",
            f"{off.max():.1f}",
            f"{np.median(seconds):.1f}",
        )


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
    main(__doc__, posteriors, hard, hard_in_python, generated, generated_long, stiff, funnels, mixtures, calibration)
