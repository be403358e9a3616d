"""The photons in one cavity mode, whose number steps up or down by one. A proposal of -1 is rejected."""

import math

from compare import CROWD, moved, show, show_time

import hastings as hs

q = math.exp(-1)  # exp(-hν/kT)
run = hs.sample(hs.targets.PlanckMode(1.0), 0, move=hs.proposals.Lattice(), **CROWD)
show("mean number of photons", run.draws, q / (1 - q))
show("P(no photon)", run.draws == 0, 1 - q)
show("acceptance rate", moved(run), q)
show_time("autocorrelation time", run.draws, 4 * (1 + q) / (1 - q) ** 2 - 1)
