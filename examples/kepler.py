"""A planet's orbit from its star's radial velocities, with no guess at all: the priors give the start and the search.

The velocities are made up, for a period of 37.4 days. Run it, or give it to ``hastings sample``.
"""

import numpy as np
from scipy import stats

import hastings as hs
from hastings import params


def velocity(p, t):
    """In m/s, at times in days. ``phase`` is the mean anomaly at t = 0, and ``periastron`` is that point's argument."""
    e, mean = p["eccentricity"], 2 * np.pi * t / p["period"] + p["phase"]
    eccentric = mean + e * np.sin(mean)
    for _ in range(30):  # Newton's method on Kepler's equation
        step = (eccentric - e * np.sin(eccentric) - mean) / (1 - e * np.cos(eccentric))
        eccentric = eccentric - step
        if np.max(np.abs(step)) < 1e-6:  # the next would be about its square
            break
    cos, sin = np.cos(eccentric), np.sin(eccentric)
    along = np.cos(p["periastron"]) * (cos - e) - np.sin(p["periastron"]) * np.sqrt(1 - e**2) * sin
    return p["offset"] + p["amplitude"] * (along / (1 - e * cos) + e * np.cos(p["periastron"]))


def log_density(p, t, v, error):
    return stats.norm.logpdf(v, velocity(p, t), np.hypot(error, p["jitter"])).sum()


init = {
    "period": stats.loguniform(2, 1000),
    "amplitude": stats.uniform(0, 50),
    "eccentricity": params.Real(prior=stats.beta(0.867, 3.03), high=0.9),  # Kipping (2013)
    "periastron": params.Periodic(0, 2 * np.pi),
    "phase": params.Periodic(0, 2 * np.pi),
    "offset": stats.norm(0, 20),
    "jitter": stats.halfnorm(0, 5),
}

truth = {"period": 37.4, "amplitude": 12, "eccentricity": 0.35, "periastron": 0.1, "phase": 2.0, "offset": 3}
rng = np.random.default_rng(0)
days = np.sort(rng.uniform(-300, 300, 50))
args = (days, velocity(truth, days) + rng.normal(0, np.hypot(2, 1.5), 50), 2.0)

if __name__ == "__main__":
    run = hs.sample(log_density, init, args, seed=1)
    print(run)
    print("The best draw has a period of", round(run.best["period"], 2), "days.")
