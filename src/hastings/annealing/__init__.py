"""Simulated annealing: the same walkers and moves, on exp(-energy / T) as the temperature T falls."""

from hastings.annealing.annealer import anneal
from hastings.annealing.result import Annealed

__all__ = ["Annealed", "anneal"]
