"""Steps that are too short, about right and too long for a standard normal, and then the one that warm-up finds."""

import math

import numpy as np
from compare import CROWD, moved, show, show_time

import hastings as hs

target, mesh = hs.targets.Gaussian(1), np.linspace(-7, 7, 701)

for scale in (0.157, 2.38, 25.4):
    move = hs.proposals.Gaussian(scale)
    run = hs.sample(target, 0.0, move=move, **CROWD | {"warmup": 2000, "draws": 8000})
    show(f"step {scale}: acceptance rate", moved(run), 2 / math.pi * math.atan(2 / scale))
    exact = hs.transition_matrix(target, mesh, move=move).autocorrelation_time(mesh)
    show_time(f"step {scale}: autocorrelation time", run.draws, exact)

tuned = hs.sample(target, 0.0, move=hs.proposals.Gaussian(), **CROWD)
show_time("tuned step: autocorrelation time, beside the least", tuned.draws, 4.3945)
