"""Hitting times, committors and the variance of a time average: each is a linear system in I - Q."""

import numpy as np

from hastings.markov.classes import can_reach
from hastings.markov.graph import EPSILON, Graph
from hastings.markov.solver import Solver


def hitting_times(graph: Graph, goal: np.ndarray, variance: bool = False) -> np.ndarray:
    """The mean or variance of the number of steps to reach ``goal``. It is infinite where arrival is not certain."""
    lost = ~can_reach(graph, goal, avoiding=goal)
    unsure = can_reach(graph, lost, avoiding=goal)
    keep = ~goal & ~unsure
    solver = Solver.on(graph, keep)
    result = np.zeros(graph.size)
    result[keep] = solver.solve(np.ones(keep.sum()))
    if variance:
        result[keep] = _variances(graph, solver, keep, result)
    result[unsure] = np.inf
    return result


def _variances(graph: Graph, solver: Solver, keep: np.ndarray, means: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        if means.max() > 1e12:  # differences of the means are then noise, so go by the second moment
            second = solver.solve(2 * means[keep] - 1)
            return np.where(np.isfinite(second), second - means[keep] ** 2, np.inf).clip(min=0)
    # Each step adds the variance of the time that is expected to remain after it.
    surprise = graph.row_sums(graph.values * (means[graph.columns] - means[graph.rows] + 1) ** 2) + graph.stay
    return solver.solve(surprise[keep])


def committor(graph: Graph, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The probability of reaching ``b`` before ``a``."""
    keep = can_reach(graph, b, avoiding=a) & ~b
    result = b.astype(float)
    result[keep] = Solver.on(graph, keep).solve(np.exp(graph.log_into(b)[keep]))
    return result.clip(max=1.0)


def centred(law: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The values less their mean. Starting from the likeliest state keeps a rare event's share of that mean."""
    values = values - values[law.argmax()]
    return values - law @ values


def asymptotic_variance(solver: Solver, keep: np.ndarray, law: np.ndarray, values: np.ndarray) -> float:
    """2 ⟨f, g⟩ - ⟨f, f⟩ under π, for centred f and the solution g of Poisson's equation (I - P) g = f."""
    f = centred(law, values)
    variance = law @ f**2
    result = 2 * (law * f)[keep] @ solver.solve(f[keep]) - variance
    return 0.0 if result <= 8 * EPSILON * variance else float(result)
