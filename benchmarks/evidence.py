"""The evidence against exact values, and its cost in calls beside that of nautilus and dynesty.

peers needs: pip install nautilus-sampler dynesty

Environment:
  SEEDS=20            how many seeds of each target `accuracy` runs
  TARGETS="a;b"       only the targets whose names start so
  PEER_SECONDS=180    the CPU time after which a peer is stopped
  PEER_CACHE=file     a JSON file that keeps the peers' results between runs
"""

import json
import os
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, header, main, row
from scipy import special

import evidence_targets as targets  # isort: skip
import hastings as hs  # isort: skip

ERROR = 0.02


def radon():
    from large import posteriors

    model = posteriors()["radon"]
    options = {"bounds": model.bounds, "evidence": 0.1}
    return targets.Case(model.logp, model.start, float(model.reference["log_evidence"]), model.data, options)


TARGETS = {
    "regression, 3": partial(targets.regression, 3),
    "regression, 10": partial(targets.regression, 10),
    "regression, 30": partial(targets.regression, 30),
    "regression, 100": partial(targets.regression, 100),
    "shells, 2": partial(targets.shells, 2),
    "shells, 10": partial(targets.shells, 10),
    "egg-box": targets.egg_box,
    "funnel, 10": partial(targets.funnel, 10),
    "mild funnel, 60": partial(targets.hierarchy, 60),
    "banana, 6": partial(targets.banana, 6),
    "Student's t, 4": partial(targets.heavy_tails, 4),
    "unlike modes, 6": partial(targets.two_modes, 6),
    "random walk on a banana, 2": partial(targets.banana, 2, move=hs.proposals.Gaussian()),
    "relabellings, 3": partial(targets.relabellings, 3),
    "relabellings with weights, 7": partial(targets.far_classes, 4),
    "each real kind, 12": targets.every_kind,
    "change point": targets.change_point,
    "unbounded integer": targets.population,
    "ordered means and labels": targets.labels,
    "spins, 40": partial(targets.spin_chain, 40),
    "permutation, 12": partial(targets.mallows, 12),
} | ({"radon, 175": radon} if (DATA / "large.py").exists() else {})
COMPARED = ("regression, 3", "regression, 10", "shells, 2", "egg-box", "banana, 6", "relabellings, 3")


def chosen(names, quick):
    starts = tuple(os.environ.get("TARGETS", "").split(";"))
    return [name for name in names if name.startswith(starts)][: 1 if quick else None]


def accuracy(quick):
    """z is (estimate - truth) / error. Its sd is taken about 0, so a bias counts."""
    seeds, pooled = range(1, 1 + int(os.environ.get("SEEDS", 2 if quick else 20))), []
    header(
        "Target", "Converged", "Median error", "Mean z", "sd of z", "Largest z", "Path steps", "Calls for it", "CPU s"
    )
    for name in chosen(TARGETS, quick):
        case, began, found, converged = TARGETS[name](), time.process_time(), [], 0
        for seed in seeds:
            with warnings.catch_warnings(action="ignore", category=hs.ConvergenceWarning):
                run = case.sample(seed=seed)
            found.append(run.log_evidence)
            converged += run.converged
            for problem in run.problems:
                print(f"<!-- {name}, seed {seed}: {problem} -->")
        z = np.array([(each.value - case.exact) / each.error for each in found])
        error, steps, calls = np.median([(each.error, each.steps, each.evaluations) for each in found], axis=0)
        figures = f"{error:.4f}", f"{z.mean():+.2f}", f"{np.sqrt(np.mean(z**2)):.2f}", f"{np.abs(z).max():.1f}"
        seconds = (time.process_time() - began) / len(z)
        row(name, f"{converged} of {len(z)}", *figures, f"{steps:.0f}", f"{calls:,.0f}", f"{seconds:.1f}")
        pooled += list(z)
    print(f"\nPooled over {len(pooled)} runs: mean z {np.mean(pooled):+.2f}, sd {np.std(pooled):.2f}")


class OutOfTime(Exception):
    pass


class Counted:
    """A case with one array of parameters, as a likelihood and a map from the unit cube."""

    def __init__(self, case, seconds):
        ((self.name, kind),) = case.init.items()
        self.case, self.dim, self.calls, self.end = case, kind.shape, 0, time.process_time() + seconds
        self.normal, (self.location, self.scale) = kind.prior.dist.name == "norm", kind.prior.args

    def transform(self, u):
        return self.location + self.scale * (special.ndtri(u) if self.normal else u)

    def log_likelihood(self, x):
        if not self.calls % 100 and time.process_time() > self.end:
            raise OutOfTime
        self.calls += 1
        with np.errstate(divide="ignore"):
            return max(self.case.function({self.name: x}, *self.case.args), -1e300)


def nautilus(model):
    """With its defaults, but stopping at the ESS that gives our error."""
    from nautilus import Sampler

    sampler = Sampler(model.transform, model.log_likelihood, n_dim=model.dim, seed=1)
    sampler.run(n_eff=ERROR**-2)
    return sampler.log_z, sampler.n_eff**-0.5


def dynesty(model):
    from dynesty import NestedSampler

    sampler = NestedSampler(model.log_likelihood, model.transform, model.dim, rstate=np.random.default_rng(1))
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1], sampler.results.logzerr[-1]


def peer_result(peer, name):
    """Its calls, its actual error and the error that it claims. The last two are None if it was stopped."""
    seconds, cache = float(os.environ.get("PEER_SECONDS", 180)), os.environ.get("PEER_CACHE")
    kept = json.loads(Path(cache).read_text()) if cache and Path(cache).exists() else {}
    if (key := f"{peer.__name__}: {name}: {seconds:g} s") not in kept:
        model = Counted(TARGETS[name](), seconds)
        try:
            value, error = peer(model)
            kept[key] = model.calls, abs(value - model.case.exact), error
        except OutOfTime:
            kept[key] = model.calls, None, None
        if cache:
            Path(cache).write_text(json.dumps(kept, indent=1))
    return kept[key]


def peers(quick):
    """Every side calls the same Python function, with one seed. Our calls include the search, warm-up and draws."""
    header(
        "Target",
        "Calls",
        "Off by (claims)",
        "nautilus",
        "Off by (claims)",
        "dynesty",
        "Off by (claims)",
        "Ours / nautilus",
    )
    ratios = []
    for name in chosen(COMPARED, quick):
        case = TARGETS[name]()
        run = case.sample(seed=1, evidence=ERROR, compile=False)
        ours = run.evaluations, abs(run.log_evidence.value - case.exact), run.converged and run.log_evidence.error
        results = ours, peer_result(nautilus, name), peer_result(dynesty, name)
        cells = [
            (f"{calls:,.0f}", f"{off:.3f} ({error:.3f})" if error else "no answer") for calls, off, error in results
        ]
        ratios.append(ours[0] / results[1][0])
        row(name, *(cell for pair in cells for cell in pair), f"{ratios[-1]:.2f}")
    print(f"\nGeometric mean of ours / nautilus: {np.exp(np.mean(np.log(ratios))):.2f}")


if __name__ == "__main__":
    main(__doc__, accuracy, peers)
