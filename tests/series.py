"""Chains of known behaviour, made without the engine, for testing what judges and shows them."""

import numpy as np
from scipy.signal import lfilter

from hastings.results.facts import Facts, Parameter
from hastings.results.record import MemoryRecord
from hastings.results.run import Run


def ar1(walkers, draws, rho=0.5, seed=0):
    """``(walkers, draws)``, stationary N(0, 1), with an autocorrelation time of (1 + rho) / (1 - rho)."""
    noise = np.random.default_rng(seed).normal(size=(walkers, draws))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise)


def metropolis(log_weight, propose, start, draws, seed=0):
    """``(walkers, draws)``. ``log_weight`` is the log-density, less that of an independent proposal."""
    rng, x, kept = np.random.default_rng(seed), np.array(start, float), []
    for _ in range(draws):
        y = propose(rng, x)
        kept.append(x := np.where(-rng.exponential(size=len(x)) < log_weight(y) - log_weight(x), y, x))
    return np.array(kept).T


def run_of(columns, log_density=0.0, blobs=(), **facts):
    """A run from ``{name or Parameter: (walkers, draws)}``."""
    parameters = tuple(key if isinstance(key, Parameter) else Parameter(key) for key in columns)
    table = np.stack(np.broadcast_arrays(*columns.values(), log_density, *blobs), dtype=float).transpose(2, 0, 1)
    return Run(MemoryRecord(table.copy()), Facts(parameters, **{"seed": 7, "compiled": True} | facts))
