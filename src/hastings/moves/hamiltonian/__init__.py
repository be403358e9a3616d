"""The Hamiltonian move: its kernel, its metric, and how both are tuned from the crowd."""
