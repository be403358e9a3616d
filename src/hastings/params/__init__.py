"""Parameters by name: the values that a dict given as ``init`` may hold, besides numbers and SciPy's distributions."""

from hastings.params.kinds import Correlation, Fixed, Integer, Ordered, Periodic, Permutation, Real, Simplex

__all__ = ["Correlation", "Fixed", "Integer", "Ordered", "Periodic", "Permutation", "Real", "Simplex"]
