"""One planet or two? The Bayes factor between two models of a star's radial velocities, and each one's predictions.

The velocities are made up, for circular orbits of 37.4 and 11.2 days. The second planet pulls about as hard as the
noise does. ``kepler.py`` has an eccentric orbit.
"""

import numpy as np
from scipy import stats

import hastings as hs
from hastings import params


def velocity(p, t):
    """In m/s, at times in days."""
    return p["offset"] + np.sum(p["amplitude"] * np.sin(2 * np.pi * t[:, None] / p["period"] + p["phase"]), axis=1)


def log_likelihood(p, t, v, error):
    """With its constants, which do not cancel between models in general."""
    return stats.norm.logpdf(v, velocity(p, t), np.hypot(error, p["jitter"])).sum()


def priors(planets):
    """The evidence depends on each of them, so each is proper and no wider than is believed."""
    return {
        "period": params.Real(prior=stats.loguniform(5, 100), shape=planets),
        "amplitude": params.Real(prior=stats.uniform(0, 20), shape=planets),
        "phase": params.Periodic(0, 2 * np.pi, shape=planets),
        "offset": stats.norm(0, 10),
        "jitter": stats.halfnorm(0, 3),
    }


truth = {"period": np.array([37.4, 11.2]), "amplitude": np.array([9, 3]), "phase": np.array([2.0, 4.0]), "offset": 3}
rng = np.random.default_rng(0)
days, error = np.sort(rng.uniform(-60, 60, 50)), 1.5
seen = velocity(truth, days) + rng.normal(0, np.hypot(error, 1), len(days))

if __name__ == "__main__":
    one, two = (hs.sample(log_likelihood, priors(n), (days, seen, error), evidence=True, seed=1) for n in (1, 2))
    factor = two.log_evidence - one.log_evidence
    print("Log evidence of one planet: ", one.log_evidence)
    print("Log evidence of two planets:", two.log_evidence)
    print(f"Log Bayes factor: {factor}. The odds of two planets grow by a factor of {np.exp(factor.value):.2g}.")

    grid = np.linspace(-60, 60, 400)
    for name, run in {"one_planet": one, "two_planets": two}.items():
        run.derive("velocity", lambda p: velocity(p, grid))
        run.plot("band", "velocity", x=grid, data=(days, seen, error)).savefig(f"{name}.png")
        print(f"Wrote {name}.png")
