"""What ``start_from`` saves a function that runs in Python, and whether it notices a change that is too large."""

import warnings

import numpy as np
from common import header, main, reference_posteriors, row, sample_posterior
from scipy import stats

import hastings as hs

CHEAP = ("kidiq", "low_dim_gauss_mix", "sblrc", "arK", "mesquite", "nes2000", "eight_schools")
ERRORS = 4.5


def without_a_tenth(name, data, rng):
    if name == "arK":  # a series must stay unbroken
        return (data[0][len(data[0]) // 10 :],)
    if name == "eight_schools":  # a school keeps its parameter, and loses its measurement
        return data[0], np.where(np.arange(8) == rng.integers(8), 1e6, data[1])
    kept = np.sort(rng.permutation(len(data[0]))[round(len(data[0]) / 10) :])
    return tuple(each[kept] for each in data)


def worst_error(run, truths):
    """In standard errors, over each parameter's mean and sd. A truth is (mean, its error, sd, its error)."""
    return max(
        max(abs(own.mean - mean) / np.hypot(own.mcse_mean, a), abs(own.sd - sd) / np.hypot(own.mcse_sd, b))
        for own, (mean, a, sd, b) in zip(run.summary().values(), truths, strict=True)
    )


def is_wrong(run, truths):
    return run.converged and worst_error(run, truths) >= ERRORS


def was_short(run):
    return any(note.startswith("Warm-up was short") for note in run.notes)


def posteriors(quick):
    """Each seed drops its own tenth. The truth is a fresh run with ten times the effective draws."""
    header(
        "Posterior", "Calls, fresh", "Calls, refit", "Ratio: median", "Ratio: worst", "Short", "Right", "Worst error"
    )
    models = reference_posteriors()
    for name in CHEAP[: 1 if quick else None]:
        model, found = models[name], []
        for seed in range(1 if quick else 5):
            earlier = sample_posterior(model, model.load(), compile=False, seed=seed)
            data = without_a_tenth(name, model.load(), np.random.default_rng(seed))
            fresh = sample_posterior(model, data, compile=False, seed=100 + seed)
            refit = sample_posterior(model, data, compile=False, seed=200 + seed, start_from=earlier)
            long = sample_posterior(model, data, compile=False, seed=300 + seed, ess=10_000).summary()
            error = worst_error(refit, [(each.mean, each.mcse_mean, each.sd, each.mcse_sd) for each in long.values()])
            found.append(
                (fresh.evaluations, refit.evaluations, was_short(refit), refit.converged and error < ERRORS, error)
            )
        fresh, refit, short, right, errors = np.array(found).T
        calls = (f"{np.median(each):,.0f}" for each in (fresh, refit))
        ratios = (f"{pick(refit / fresh):.2f}" for pick in (np.median, np.max))
        row(
            name,
            *calls,
            *ratios,
            *(f"{each.sum():.0f} of {len(each)}" for each in (short, right)),
            f"{errors.max():.1f}",
        )


def two_peaks(x, near, far, weight):
    return np.logaddexp(-0.5 * np.sum((x - near) ** 2), np.log(weight) - 0.5 * np.sum((x - far) ** 2))


def moved(dim, rng):
    direction = stats.uniform_direction(dim).rvs(random_state=rng)
    calls = [(two_peaks, np.zeros(dim), (centre, centre, 1.0)) for centre in (np.zeros(dim), 50 * direction)]
    return *calls, [(mean, 0, 1, 0) for mean in 50 * direction]


def _mixture(near, far):
    return [((a + b) / 2, 0, np.hypot(1, (a - b) / 2), 0) for a, b in zip(near, far, strict=True)]


def widened(dim, rng):
    far = np.append(20, rng.uniform(-3, 3, dim - 1))

    def named(p):
        return two_peaks(p["x"], 0.0, far, 1.0)

    calls = [(named, {"x": hs.params.Real(prior=stats.uniform(-10, width), shape=dim)}) for width in (20, 40)]
    return *calls, _mixture(0 * far, far)


def widened_in_args(dim, rng):
    far = np.append(20, rng.uniform(-3, 3, dim - 1))

    def walled(x, limit):
        return two_peaks(x, 0.0, far, 1.0) if np.abs(x).max() < limit else -np.inf

    return *[(walled, np.zeros(dim), (limit,)) for limit in (10.0, 30.0)], _mixture(0 * far, far)


def new_mode(dim, rng):
    """The known mode moves a little too, as it would with real data."""
    far, near = 15 * stats.uniform_direction(dim).rvs(random_state=rng), rng.normal(0, 0.3, dim)
    start = np.zeros(dim)
    return (two_peaks, start, (start, start, 1.0)), (two_peaks, start, (near, far, 1.0)), _mixture(near, far)


def risen_mode(dim, rng):
    far, near = 15 * stats.uniform_direction(dim).rvs(random_state=rng), rng.normal(0, 0.3, dim)
    start = np.zeros(dim)
    return (two_peaks, start, (start, far, 1e-12)), (two_peaks, start, (near, far, 1.0)), _mixture(near, far)


def groups(x, y, noise):
    """Centred, with x[0] the logarithm of their spread."""
    prior = x[0] - 0.5 * np.exp(2 * x[0]) - 0.5 * np.sum(x[1:] ** 2) * np.exp(-2 * x[0]) - len(y) * x[0]
    return prior - 0.5 * np.sum((y - x[1:]) ** 2) / noise**2


def funnel(dim, rng):
    """Noisier data, with which a small spread gains mass."""
    y, noise = rng.normal(size=dim - 1), (13 + 2.5 * dim) ** -0.5 * np.sqrt(dim - 1)
    y, log_spread = y / np.sqrt(np.mean(y**2)), np.linspace(-30, 3, 4000)[:, None]
    share = 1 / (1 + (1.2 * noise) ** 2 * np.exp(-2 * log_spread))
    marginal = stats.norm.logpdf(y, 0, np.hypot(np.exp(log_spread), 1.2 * noise)).sum(axis=1, keepdims=True)
    weights = np.exp(marginal + log_spread - 0.5 * np.exp(2 * log_spread)).ravel()
    values, within = np.hstack([log_spread, share * y]), np.hstack([0 * share, share * (1.2 * noise) ** 2 + 0 * y])
    means = np.average(values, axis=0, weights=weights)
    sds = np.sqrt(np.average((values - means) ** 2 + within, axis=0, weights=weights))
    calls = [(groups, np.zeros(dim), (y, each)) for each in (noise, 1.2 * noise)]
    return *calls, [(mean, 0, sd, 0) for mean, sd in zip(means, sds, strict=True)]


def changes(quick):
    """Against exact moments, in 2, 5 and 10 dimensions."""
    header("Change", "Runs", "Warmed up in full", "Right", "Not converged", "Converged and wrong", "So is a fresh run")
    cases = {
        "The data move the posterior by 50 sd": moved,
        "A wider prior admits a new mode": widened,
        "The same, where the prior's limit is in `args`": widened_in_args,
        "The data make a new mode, 15 sd away": new_mode,
        "The data raise a mode of weight 1e-12": risen_mode,
        "Noisier data open a funnel's neck": funnel,
    }
    for title, case in cases.items():
        found = []
        for dim, seed in [(2, 0)] if quick else [(dim, seed) for dim in (2, 5, 10) for seed in range(4)]:
            before, after, truths = case(dim, np.random.default_rng(seed))
            with warnings.catch_warnings(action="ignore", category=hs.ConvergenceWarning):
                earlier = hs.sample(*before, compile=False, seed=seed)
                run = hs.sample(*after, compile=False, seed=100 + seed, start_from=earlier)
                wrong = is_wrong(run, truths)
                fresh_too = wrong and is_wrong(hs.sample(*after, compile=False, seed=100 + seed), truths)
            found.append((not was_short(run), run.converged and not wrong, not run.converged, wrong, fresh_too))
        row(title, len(found), *np.sum(found, axis=0))


if __name__ == "__main__":
    main(__doc__, posteriors, changes)
