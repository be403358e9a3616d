"""Gibbs within Metropolis: does coaching raise test scores? Eight schools' effects share a mean μ and a spread τ.

The effects and μ have normal full conditionals, so Gibbs draws them. τ has none, so it takes a Metropolis step.

This is a model file too: hastings explore examples/eight_schools.py
"""

import numpy as np

import hastings as hs
from hastings.moves import Cycle, Gibbs, Metropolis

# Rubin (1981), Estimation in parallel randomized experiments: each school's estimate, and its standard error.
measured = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
error = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def log_density(x):
    effects, mu, tau = x[:8], x[8], x[9]
    prior = -0.5 * (mu / 5) ** 2 - np.log1p((tau / 5) ** 2)  # normal and half-Cauchy, each of scale 5
    schools = -0.5 * np.sum(((effects - mu) / tau) ** 2) - 8 * np.log(tau)
    return prior + schools - 0.5 * np.sum(((measured - effects) / error) ** 2)


def draw_effects(rng, x):
    mu, tau = x[8], x[9]
    precision = 1 / error**2 + 1 / tau**2
    return rng.normal((measured / error**2 + mu / tau**2) / precision, precision**-0.5)


def draw_mu(rng, x):
    effects, tau = x[:8], x[9]
    precision = 8 / tau**2 + 1 / 5**2
    return rng.normal(np.sum(effects) / tau**2 / precision, precision**-0.5)


move = Cycle(Gibbs(draw_effects, on=slice(8)), Gibbs(draw_mu, on="mu"), Metropolis(hs.proposals.LogNormal(), on="tau"))
init, bounds, names = [0] * 9 + [1], [None] * 9 + [(0, None)], [*"ABCDEFGH", "mu", "tau"]

if __name__ == "__main__":
    run = hs.sample(log_density, init, bounds=bounds, names=names, move=move, thin=50, ess=4000, seed=1)
    print(run)
    print("posteriordb's reference draws have means of 4.41 for mu and 3.60 for tau.")
