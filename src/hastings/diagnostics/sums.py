"""Sums over all the draws, each in one pass and with no temporary array."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from hastings.jit import OPTIONS, keep_on_disk


def _reordered(function: Callable[..., Any]) -> Any:
    """A sum vectorises only if it may be reordered. BLAS does that too, but in an order that depends on its threads."""
    return keep_on_disk(numba.njit(function, fastmath={"reassoc", "contract"}, **OPTIONS), function)


@_reordered
def add_lagged_products(flat: np.ndarray, walkers: int, first: int, sums: np.ndarray) -> None:
    """A lag is one dot product of the flat array with itself, taken in pieces that stay in the cache."""
    for start in range(0, len(flat), 1024):
        early = flat[start : start + 1024]
        for k in range(len(sums)):
            late = flat[start + (first + k) * walkers :]
            total = 0.0
            for i in range(min(len(early), len(late))):
                total += early[i] * late[i]
            sums[k] += total


def moments(values: np.ndarray, centre: float) -> np.ndarray:
    """The mean of ``values - centre``, and of its square."""
    return np.array(_powers(values.reshape(-1), float(centre))) / values.size


@_reordered
def _powers(flat: np.ndarray, centre: float) -> tuple[float, float]:
    first = second = 0.0
    for i in range(len(flat)):
        deviation = _difference(flat[i], centre)
        first += deviation
        second += deviation * deviation
    return first, second


@numba.njit(fastmath=False, **OPTIONS)
def _difference(a: float, b: float) -> float:
    """Kept out of the reordering, which could otherwise sum the values first and lose their small differences."""
    return a - b
