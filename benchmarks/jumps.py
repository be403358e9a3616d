"""Sets of unknown size, on one core and in CPU seconds.

laws    the count's law beside the exact one, on five seeds of each model that has one
eryn    effective draws of the number of spectral lines a second, beside Eryn's

The second needs: pip install eryn. If ERYN_DRAWS names a folder, Eryn's draws are kept there and used again.
"""

import os
import statistics
import time
from pathlib import Path

import numpy as np
from common import header, in_new_process, main, row
from scipy import stats

CHANNELS = np.linspace(0, 1, 200)
TRUE = np.array([[8.0, 0.2, 0.015], [5.0, 0.5, 0.02], [3.0, 0.56, 0.012], [1.5, 0.8, 0.02]])
LIMITS = {"height": (0.5, 12.0), "centre": (0.0, 1.0), "width": (0.005, 0.04)}
MOST = 8
ERYN_SECONDS, BURN_IN = 60, 0.1
ERYN_CROWDS = ((32, 1), (32, 4), (256, 1))
"""Its walkers and temperatures."""
ERYN_STEP = np.array([0.15, 0.0006, 0.0006])
"""The sd of its Gaussian move in each field, which moves all lines at once."""


def shapes(height, centre, width):
    return height[:, None] * np.exp(-0.5 * ((CHANNELS - centre[:, None]) / width[:, None]) ** 2)


SPECTRUM = shapes(*TRUE.T).sum(axis=0) + np.random.default_rng(0).normal(size=len(CHANNELS))


def log_likelihood(p):
    lines = p["lines"]
    return -0.5 * np.sum((SPECTRUM - shapes(lines["height"], lines["centre"], lines["width"]).sum(axis=0)) ** 2)


def our_counts(seed, ess):
    """With the seconds of the whole call: compiling the function, warm-up, sampling and the verdict."""
    import hastings as hs

    fields = {name: stats.uniform(low, high - low) for name, (low, high) in LIMITS.items()}
    init, sample = {"lines": hs.params.Many(fields, stats.randint(0, MOST + 1), MOST)}, hs.sample
    start = time.process_time()
    run = sample(log_likelihood, init, seed=seed, ess=ess, threads=1)
    assert run.converged and run.compiled
    return run["lines"]["count"], time.process_time() - start


def eryn_counts(walkers, temperatures, seconds):
    """From the true lines, with a vectorised likelihood. Its burn-in is not timed."""
    vars(np).setdefault("in1d", lambda a, b: np.isin(a, b).ravel())  # Eryn 1.2 calls what NumPy 2.4 dropped
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import GaussianMove
    from eryn.prior import uniform_dist
    from eryn.state import State

    def together(lines, groups):
        models = np.add.reduceat(shapes(*lines.T), np.flatnonzero(np.diff(groups, prepend=-1)))
        return -0.5 * np.sum((SPECTRUM - models) ** 2, axis=1)

    np.random.seed(1)
    sampler = EnsembleSampler(
        walkers,
        {"lines": 3},
        together,
        {"lines": {j: uniform_dist(*sides) for j, sides in enumerate(LIMITS.values())}},
        tempering_kwargs={"ntemps": temperatures},
        branch_names=["lines"],
        nleaves_max={"lines": MOST},
        nleaves_min={"lines": 0},
        moves=GaussianMove({"lines": np.diag(ERYN_STEP**2)}),
        rj_moves=True,
        vectorize=True,
        provide_groups=True,
        fill_zero_leaves_val=-0.5 * np.sum(SPECTRUM**2),
    )
    coordinates = np.resize(TRUE, (MOST, 3)) + ERYN_STEP * np.random.normal(size=(temperatures, walkers, MOST, 3))
    present = np.tile(np.arange(MOST) < len(TRUE), (temperatures, walkers, 1))
    counts, start = [], time.process_time()
    for state in sampler.sample(State({"lines": coordinates}, inds={"lines": present}), iterations=10**8, store=False):
        counts.append(state.branches["lines"].nleaves[0].copy())
        if time.process_time() - start > seconds:
            break
    return np.transpose(counts[int(BURN_IN * len(counts)) :]), (1 - BURN_IN) * seconds


def kept_eryn_counts(walkers, temperatures, seconds):
    if not (folder := os.environ.get("ERYN_DRAWS")):
        return eryn_counts(walkers, temperatures, seconds)
    if not (file := Path(folder, f"eryn-{walkers}-{temperatures}-{seconds}.npz")).exists():
        np.savez_compressed(file, *eryn_counts(walkers, temperatures, seconds))
    return tuple(np.load(file).values())


def shares(counts, states):
    """Of each count, with their standard errors from the spread of the walkers."""
    each = np.array([(counts == k).mean(axis=1) for k in states])
    return each.mean(axis=1), each.std(axis=1, ddof=1) / np.sqrt(len(counts))


def judged(counts, states, independent):
    """The count's ESS, and its shares with their errors.

    Eryn's swaps shuffle its walkers, so that each looks far better than it is. Then only their mean can tell.
    """
    from hastings.diagnostics import ess_bulk, mcse_mean

    if independent:
        return ess_bulk(counts), *shares(counts, states)
    errors = [mcse_mean((counts == k).mean(axis=0)[None]) for k in states]
    return counts.var() / mcse_mean(counts.mean(axis=0)[None]) ** 2, shares(counts, states)[0], errors


def eryn(quick):
    states, rows = range(3, 7), {}
    for walkers, temperatures in ERYN_CROWDS:
        counts, seconds = kept_eryn_counts(walkers, temperatures, 2 if quick else ERYN_SECONDS)
        rows[f"Eryn, {walkers} walkers × {temperatures} T"] = [(seconds, *judged(counts, states, temperatures == 1))]
    peer = max(ess / seconds for ((seconds, ess, *_),) in rows.values())
    in_new_process(our_counts, 0, None)  # fills the cache of the library's own loops
    for name, ess, seeds in (("every default", None, 5), ("ess=20,000", 2000 if quick else 20_000, 1)):
        runs = (in_new_process(our_counts, seed, ess) for seed in range(1, 2 if quick else 1 + seeds))
        rows[f"hastings, {name}"] = [(seconds, *judged(counts, states, True)) for counts, seconds in runs]
    header("Sampler", "CPU s", "ESS of the count", "ESS/s", "Times Eryn's best", *(f"P({k})" for k in states))
    for name, runs in rows.items():
        seconds, ess, found, errors = sorted(runs, key=lambda each: each[1] / each[0])[len(runs) // 2]
        law = (f"{share:.3f} ± {error:.3f}" for share, error in zip(found, errors, strict=True))
        row(name, f"{seconds:.1f}", f"{ess:,.0f}", f"{ess / seconds:,.1f}", f"{ess / seconds / peer:.1f}", *law)


def laws(quick):
    import many_models

    import hastings as hs

    header("Model", "Converged", "Tempered", "Median CPU s", "Largest error of a share", "The same, pooled, in errors")
    for name in many_models.NAMES[: 1 if quick else None]:
        case, runs, seconds = getattr(many_models, name)(), [], []
        for seed in range(1, 3 if quick else 6):
            start = time.process_time()
            runs.append(hs.sample(case.log_likelihood, case.init, case.args, seed=seed, threads=1))
            seconds.append(time.process_time() - start)
        states = np.flatnonzero(case.law > 0.01)
        found, errors = np.transpose([shares(run["s"]["count"], states) for run in runs], (1, 0, 2))
        pooled = np.abs(found.mean(axis=0) - case.law[states]) * len(runs) / np.linalg.norm(errors, axis=0)
        converged, tempered = sum(run.converged for run in runs), sum(bool(run.ladder) for run in runs)
        worst = np.abs(found - case.law[states]).max()
        row(name, converged, tempered, f"{statistics.median(seconds):.1f}", f"{worst:.3f}", f"{pooled.max():.1f}")


if __name__ == "__main__":
    main(__doc__, laws, eryn)
