"""Four right ways to treat a step that leaves [0, 1]. Each keeps the uniform law, and they differ in speed."""

import numpy as np
from compare import CROWD, show, show_time

import hastings as hs

mesh = (np.arange(400) + 0.5) / 400

for boundary in ("reject", "reflect", "wrap", "redraw"):
    move = hs.proposals.Gaussian(0.5, boundary=boundary)
    run = hs.sample(lambda x: 0.0, 0.3, bounds=(0, 1), move=move, **CROWD)
    chain = hs.transition_matrix(lambda x: 0.0, mesh, bounds=(0, 1), move=move)
    show(f"{boundary}: variance", (run.draws - 0.5) ** 2, 1 / 12)
    show_time(f"{boundary}: autocorrelation time", run.draws, chain.autocorrelation_time(mesh))
