"""How long walkers stay in one state, and whether they return to it on a fixed beat."""

from dataclasses import dataclass

import numpy as np

from hastings.jit import cached


@dataclass(frozen=True)
class Holding:
    changes: int
    """Steps on which the value changed, over all walkers."""
    typical: float
    """The mean holding time, in draws."""
    longest: np.ndarray
    """Each walker's longest holding time."""
    held: np.ndarray
    """The value that it held for that long."""


def holding(values: np.ndarray) -> Holding:
    current, longest, held = np.empty((3, values.shape[1]))
    total = _hold(values, current, longest, held)
    return Holding(total, values.size / (total + values.shape[1]), longest, held)


def period(states: np.ndarray) -> int:
    """The greatest common divisor of the return times in ``(draws, walkers)``; 1 if there are too few to tell."""
    times = np.argsort(states, axis=0, kind="stable")
    ordered = np.take_along_axis(states, times, axis=0)
    returns = np.diff(times, axis=0)[ordered[1:] == ordered[:-1]]
    return int(np.gcd.reduce(returns)) if len(returns) >= 30 else 1


@cached
def _hold(values: np.ndarray, current: np.ndarray, longest: np.ndarray, held: np.ndarray) -> int:
    changes = 0
    for w in range(len(held)):
        current[w], longest[w], held[w] = 1.0, 1.0, values[0, w]
    for t in range(1, len(values)):
        now, before = values[t], values[t - 1]
        for w in range(len(now)):
            x, record, state = now[w], longest[w], held[w]
            same = x == before[w]
            time = current[w] * same + 1
            changes += not same
            current[w], longest[w], held[w] = time, max(time, record), x if time > record else state
    return changes
