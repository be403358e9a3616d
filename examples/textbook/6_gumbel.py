"""A skewed target needs no lopsided step. Both of these are right, and the plain Gaussian is the quicker."""

import numpy as np
from compare import CROWD, show, show_time

import hastings as hs

target, mesh = hs.targets.Gumbel(), np.linspace(-4, 24, 1401)
steps = {"two-sided exponential": hs.proposals.TwoSidedExponential(2, 1), "Gaussian": hs.proposals.Gaussian(3.24)}

for name, move in steps.items():
    run = hs.sample(target, 0.0, move=move, **CROWD)
    show(f"{name}: mean", run.draws, target.mean)
    show(f"{name}: variance", (run.draws - target.mean) ** 2, target.variance)
    exact = hs.transition_matrix(target, mesh, move=move).autocorrelation_time(mesh)
    show_time(f"{name}: autocorrelation time", run.draws, exact)
