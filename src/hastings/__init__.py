"""Metropolis-Hastings: run a chain at compiled speed, solve it exactly, and check that the move is right."""

import importlib
from typing import TYPE_CHECKING, Any

from hastings.errors import ConvergenceWarning, HastingsError, SlowWarning

if TYPE_CHECKING:
    from hastings import diagnostics, moves, params, particles, proposals, targets, testing
    from hastings.annealing import anneal
    from hastings.auditing import audit
    from hastings.exact import transition_matrix
    from hastings.markov import MarkovChain
    from hastings.model.differentiate import gradient
    from hastings.results.run import Run
    from hastings.sampling.sample import sample
    from hastings.store import load

__version__ = "0.1.0"
__all__ = [
    "ConvergenceWarning",
    "HastingsError",
    "MarkovChain",
    "Run",
    "SlowWarning",
    "anneal",
    "audit",
    "diagnostics",
    "gradient",
    "load",
    "moves",
    "params",
    "particles",
    "proposals",
    "sample",
    "targets",
    "testing",
    "transition_matrix",
]

_HOMES = {
    "MarkovChain": "markov",
    "Run": "results.run",
    "anneal": "annealing",
    "audit": "auditing",
    "gradient": "model.differentiate",
    "load": "store",
    "sample": "sampling.sample",
    "transition_matrix": "exact",
}


def __getattr__(name: str) -> Any:
    """Import each part on first use, since start-up is much of a small run."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"hastings.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"hastings.{name}")
    raise AttributeError(f"module 'hastings' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
