"""A Gaussian on a lattice. As the spacing Δ shrinks, the walk becomes a diffusion with drift -xΔ²/2."""

import numpy as np
from compare import CROWD, moved, show

import hastings as hs

target, move = hs.targets.Gaussian(1), hs.proposals.Lattice(0.1)
sites = np.linspace(-8, 8, 161)
chain = hs.transition_matrix(target, sites, move=move)

run = hs.sample(target, 0.0, move=move, **CROWD | {"walkers": 250, "warmup": 3000, "draws": 30_000})
show("variance", run.draws**2, chain.stationary @ sites**2)
show("acceptance rate", moved(run), chain.acceptance_rate)

drift = chain.step_moments().drift[90]
print(f"At x = 1 the drift is {drift:.6f}, and the gap is {chain.spectral_gap:.6f}. The diffusion has ∓0.005.")
