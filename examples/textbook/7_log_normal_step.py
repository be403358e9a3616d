"""A step that multiplies x needs the Hastings term y/x. Without it, Gamma(3, 1) turns into Gamma(2, 1)."""

import numpy as np
from compare import CROWD, show

import hastings as hs


def log_density(x):
    return 2 * np.log(x) - x


run = hs.sample(log_density, 1.0, move=hs.proposals.LogNormal(0.5), **CROWD)
show("mean", run.draws, 3)
show("variance", (run.draws - 3) ** 2, 3)

# By default the audit refuses this move.
forgetful = hs.proposals.Custom(lambda rng, x: x * np.exp(0.5 * rng.normal()), symmetric=True)
wrong = hs.sample(log_density, 1.0, move=forgetful, audit=False, **CROWD)
show("mean with the term left out", wrong.draws, 2)
