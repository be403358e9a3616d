"""The law at each step, and how soon it comes near the stationary law."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from hastings.errors import TooLargeError
from hastings.markov.graph import Graph
from hastings.markov.limits import ResolutionError, require_memory

MOST_SQUARED = 4096
"""The most states for which powers of the matrix are formed."""
MOST_WORK = 2e11


def laws_at(graph: Graph, start: np.ndarray, times: Sequence[int]) -> Iterator[np.ndarray]:
    """The law at each of the rising ``times``: step by step, or by powers of the matrix where that is quicker."""
    size, last = graph.size, times[-1]
    stepping = min(last, 10**100) * _step_cost(graph)
    if size <= MOST_SQUARED and (size**3 / 10 + len(times) * (size**2 + 1e4)) * last.bit_length() < stepping:
        laws, power = np.tile(start, (len(times), 1)), graph.as_matrix(dense=True)
        for bit in range(last.bit_length()):
            power = _product(power, power) if bit else power
            chosen = [bool(time >> bit & 1) for time in times]
            laws[chosen] = _product(laws[chosen], power)
        yield from laws
        return
    if stepping > MOST_WORK:
        raise TooLargeError(f"{last:,} steps of a chain of {size:,} states would take too long. Ask for fewer steps.")
    laws_by_step, now, law = _steps(graph, start), 0, start
    for time in times:
        for _ in range(time - now):
            law = next(laws_by_step)
        now = time
        yield law


def total_variation(laws: np.ndarray, law: np.ndarray) -> np.ndarray:
    return np.abs(laws - law).sum(axis=-1) / 2


def ever_within(graph: Graph, law: np.ndarray, eps: float, start: np.ndarray | None, period: int) -> bool:
    """Whether a periodic chain comes within ``eps``. From one state, it ends up on one of ``period`` equal parts."""
    if start is None:
        return eps >= 1 - 1 / period
    return bool(total_variation(next(laws_at(graph, start, [2**100])), law) <= eps)


def mixing_time(graph: Graph, law: np.ndarray, eps: float, start: np.ndarray | None) -> int:
    """The first step at which the distance to ``law`` is at most ``eps``, from ``start`` or else from every state.

    The distance never rises, so powers of two bracket that step and a binary search finds it.
    """
    size = graph.size
    if size > MOST_SQUARED:
        return _mixing_by_steps(graph, law, eps, start)

    def mixed(laws: np.ndarray) -> bool:
        return bool(total_variation(laws, law).max() <= eps * (1 + 1e-12))

    def advanced(laws: np.ndarray | None, power: np.ndarray) -> np.ndarray:
        return power if laws is None else _product(laws, power)

    laws = None if start is None else start[None]
    if mixed(np.eye(size) if laws is None else laws):
        return 0
    powers = deque([(1, graph.as_matrix(dense=True))], maxlen=54)  # further bits of the answer would be noise
    while not mixed(advanced(laws, powers[-1][1])):
        steps, power = powers[-1]
        if steps > 1e305:
            raise ResolutionError("The mixing time is finite, but above 1e305 steps: the gap is below resolution.")
        require_memory(8 * size**2 * (len(powers) + 4), f"The mixing time of {size:,} states", "Use fewer states.")
        powers.append((2 * steps, _product(power, power)))
    powers.pop()
    time = 0
    for steps, power in reversed(powers):
        if not mixed(later := advanced(laws, power)):
            laws, time = later, time + steps
    return time + 1


def _mixing_by_steps(graph: Graph, law: np.ndarray, eps: float, start: np.ndarray | None) -> int:
    if start is None:
        raise TooLargeError(
            f"The mixing time from the worst of {graph.size:,} states needs dense powers of the matrix, "
            f"{8 * graph.size**2 / 1e9:,.1f} GB each; the limit is {MOST_SQUARED:,} states. "
            "Pass start= for one start, or use 1 / absolute_gap as the time scale."
        )
    most, laws = math.ceil(MOST_WORK / 20 / _step_cost(graph)), _steps(graph, start)
    for time in range(most):
        if total_variation(next(laws) if time else start, law) <= eps:
            return time
    raise TooLargeError(f"The chain has not mixed after {most:,} steps. Use 1 / absolute_gap as the time scale.")


def _step_cost(graph: Graph) -> float:
    return len(graph.rows) + 2 * graph.size + 5000.0


def _steps(graph: Graph, law: np.ndarray) -> Iterator[np.ndarray]:
    matrix = graph.as_matrix(dense=graph.size < 100 or len(graph.rows) > graph.size**2 / 4).T
    while True:
        law = matrix @ law
        law /= law.sum()
        yield law


def _product(laws: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Rows are rescaled to sum to 1, since squaring would double their rounding error each time."""
    result = laws @ power
    result /= result.sum(axis=1, keepdims=True)
    return result
