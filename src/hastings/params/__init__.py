"""Parameters by name: the values that a dict given as ``init`` may hold, besides numbers and SciPy's distributions."""

from hastings.params.kinds import Correlation, Fixed, Integer, Ordered, Periodic, Permutation, Real, Simplex
from hastings.params.many import Many

__all__ = ["Correlation", "Fixed", "Integer", "Many", "Ordered", "Periodic", "Permutation", "Real", "Simplex"]
