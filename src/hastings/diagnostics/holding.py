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
    changes, current, longest = np.zeros(values.shape[1]), np.ones(values.shape[1]), np.ones(values.shape[1])
    held = values[0].copy()
    _hold(values, changes, current, longest, held)
    total = int(changes.sum())
    return Holding(total, values.size / (total + values.shape[1]), longest, held)


def period(states: np.ndarray) -> int:
    """The greatest common divisor of the return times in ``(draws, walkers)``; 1 if there are too few to tell."""
    times = np.argsort(states, axis=0, kind="stable")
    ordered = np.take_along_axis(states, times, axis=0)
    returns = np.diff(times, axis=0)[ordered[1:] == ordered[:-1]]
    return int(np.gcd.reduce(returns)) if len(returns) >= 30 else 1


@cached
def _hold(values: np.ndarray, changes: np.ndarray, current: np.ndarray, longest: np.ndarray, held: np.ndarray) -> None:
    for t in range(1, len(values)):
        now, before = values[t], values[t - 1]
        for w in range(len(now)):
            same = 1.0 if now[w] == before[w] else 0.0
            changes[w] += 1 - same
            current[w] = current[w] * same + 1
        for w in range(len(now)):
            if current[w] > longest[w]:
                longest[w], held[w] = current[w], now[w]
