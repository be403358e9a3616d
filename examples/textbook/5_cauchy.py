"""The Cauchy law has no mean, and no random walk mixes on it geometrically. A heavy independent proposal does."""

import math

import numpy as np
from compare import CROWD, show
from scipy import stats

import hastings as hs

target = hs.targets.Cauchy()
run = hs.sample(target, 0.0, move=hs.proposals.Independent(stats.cauchy(0, 2)), **CROWD)
show("P(|x| < 1)", abs(run.draws) < 1, 1 / 2)
show("P(|x| > 10)", abs(run.draws) > 10, 2 / math.pi * math.atan(1 / 10))
print(run.summary()["x"].note)

for limit in (20, 40, 80):
    mesh = np.arange(-limit + 1 / 8, limit, 1 / 4)
    gap = hs.transition_matrix(target, mesh, move=hs.proposals.Gaussian(1)).spectral_gap
    print(f"A unit Gaussian step within ±{limit} has the gap {gap:.5f}, or {gap * limit**2:.1f} / L².")
