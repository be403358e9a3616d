"""Named parameters: three reference posteriors beside their flat forms, and the Kepler example on ten seeds."""

import runpy
import sys
import time
from pathlib import Path

import numpy as np
from scipy import stats

import hastings as hs
from hastings import params

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT.parent / "shared" / "data"))
from posteriors import MODELS, gaussian_loglik, normal_logpdf  # noqa: E402


def mixture(p, y):
    first = np.log(p["w"]) + normal_logpdf(y, p["mu"][0], p["sigma"][0])
    return np.sum(np.logaddexp(first, np.log1p(-p["w"]) + normal_logpdf(y, p["mu"][1], p["sigma"][1])))


NAMED = {
    "eight_schools": (
        lambda p, y, se: np.sum(normal_logpdf(y, p["mu"] + p["tau"] * p["z"], se)),
        {"z": params.Real(prior=stats.norm(), shape=8), "mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5)},
    ),
    "kidiq": (
        lambda p, score, iq: gaussian_loglik(score - p["intercept"] - p["slope"] * iq, p["sigma"]),
        {"intercept": 0.0, "slope": 0.0, "sigma": stats.halfcauchy(0, 2.5)},
    ),
    "gauss_mix": (
        mixture,
        {
            "mu": params.Ordered(2, prior=stats.norm(0, 2)),
            "sigma": params.Real(prior=stats.halfnorm(0, 2), shape=2),
            "w": stats.beta(5, 5),
        },
    ),
}


def timed(*args, **options):
    began = time.process_time()
    run = hs.sample(*args, threads=1, **options)
    return run, time.process_time() - began


def posteriors(seeds=5):
    for key, (function, priors) in NAMED.items():
        model = next(model for name, model in MODELS.items() if key in name)
        data, exact, seconds, worst = model.load(), model.reference()["parameters"], [], 0.0
        bounds = list(zip(model.lower, model.upper, strict=True))
        for seed in range(seeds + 1):  # the first loads or compiles the library's loops
            flat = timed(model.logp, model.start, data, bounds=bounds, seed=seed)[1]
            run, named = timed(function, priors, data, seed=seed)
            assert run.converged and run.compiled
            for name, found in zip(model.names, run.summary().values(), strict=True):
                worst = max(worst, abs(found.mean - exact[name]["mean"]) / np.hypot(found.mcse_mean, found.sd / 100))
            seconds.append((flat, named))
        flat, named = np.median(seconds[1:], axis=0)
        print(f"{key}: flat {flat:.2f} s, named {named:.2f} s, ratio {named / flat:.2f}; worst mean off by {worst:.1f}")


def kepler(seeds=10):
    example = runpy.run_path(str(ROOT / "examples" / "kepler.py"))
    for seed in range(seeds):
        run, seconds = timed(example["log_density"], example["init"], example["args"], seed=seed)
        print(f"seed {seed}: period {run['period'].mean():.3f}, converged {run.converged}, {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["posteriors", "kepler"]:
        {"posteriors": posteriors, "kepler": kepler}[part]()
