"""Chains whose probabilities are fractions, held in dense arrays of objects."""

from fractions import Fraction

import numpy as np


def zeros(*shape: int) -> np.ndarray:
    return np.full(shape, Fraction(0), object)


def exact_law(matrix: np.ndarray) -> np.ndarray:
    """The stationary law of an irreducible chain, by removing one state after another. Zeros cost nothing."""
    size = len(matrix)
    steps = [{y: p for y, p in enumerate(row) if p and y != x} for x, row in enumerate(matrix.tolist())]
    arrivals: list[dict[int, Fraction]] = [{} for _ in range(size)]
    for k in range(size - 1, 0, -1):
        leave = sum(steps[k].values())
        for x in range(k):
            if k in steps[x]:
                arrivals[k][x] = share = steps[x].pop(k) / leave
                for y, p in steps[k].items():
                    if y != x:
                        steps[x][y] = steps[x].get(y, 0) + share * p
    law = zeros(size)
    law[0] = Fraction(1)
    for k in range(1, size):
        law[k] = sum(law[x] * share for x, share in arrivals[k].items())
    return law / law.sum()


def product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """``first @ second``, skipping zeros."""
    result = zeros(len(first), second.shape[1])
    for k, row in enumerate(second):
        into, onward = np.flatnonzero(first[:, k]), np.flatnonzero(row)
        result[np.ix_(into, onward)] += np.outer(first[into, k], row[onward])
    return result
