"""Sparse elimination without subtraction, in numbers that neither overflow nor underflow.

A *wide* number m·2^e is held as the complex number m + e·i. Elimination goes row by row on the pattern that the
elimination tree predicts (Liu, 1990), with the pivots of Grassmann, Taksar and Heyman.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hastings.engine import vmath
from hastings.jit import cached, inline

LOG_2 = math.log(2)
ZERO = complex(0.0, -1e300)


class Triangle(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Factors(NamedTuple):
    """I - Q = (I - lower)(pivots - upper)."""

    lower: Triangle
    upper: Triangle
    pivots: np.ndarray


def widen(values: np.ndarray | float, logs: np.ndarray | float) -> np.ndarray:
    """values·exp(logs) as wide numbers."""
    bits = np.maximum(logs, -1e280) / LOG_2
    whole = np.floor(bits)
    mantissas, exponents = np.frexp(values * np.exp2(bits - whole))
    return np.where((mantissas == 0) | np.isneginf(logs), ZERO, mantissas + 1j * (whole + exponents))


def narrow(numbers: np.ndarray, logs: np.ndarray | float) -> np.ndarray:
    """numbers·exp(logs) as floats."""
    with np.errstate(over="ignore"):
        return 2 * numbers.real * np.exp2(numbers.imag - 1 + logs / LOG_2)


def relative_logs(numbers: np.ndarray) -> np.ndarray:
    """Logarithms of positive numbers, up to a constant that leaves the largest of them near 0, where it is precise."""
    return np.log(numbers.real) + (numbers.imag - numbers.imag.max()) * LOG_2


def fill(pattern: sparse.csr_array, most: int) -> sparse.csr_array | None:
    """Where the lower factor of a symmetric pattern has entries, unless there are more than ``most``."""
    size = pattern.shape[0]
    starts, columns = np.zeros(size + 1, np.int32), np.empty(0, np.int32)
    arrays = pattern.indptr.astype(np.int32), pattern.indices.astype(np.int32)
    if not _climb(*arrays, starts, columns, most):
        return None
    columns = np.empty(starts[-1], np.int32)
    _climb(*arrays, starts, columns, most)
    return sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape=pattern.shape)


def factor(steps: sparse.csr_array, exits: np.ndarray, filled: sparse.csr_array) -> Factors:
    """Factor I - Q, given Q off its diagonal and the chances of leaving, both wide."""
    by_column = filled.tocsc()
    lower, upper, given = (
        Triangle(part.indptr.astype(np.int32), part.indices.astype(np.int32), values)
        for part, values in [
            (by_column.tocsr(), np.empty(filled.nnz, complex)),
            (by_column, np.empty(filled.nnz, complex)),
            (steps, steps.data),
        ]
    )
    factors = Factors(lower, upper, np.empty(len(exits), complex))
    work, exits = np.full(len(exits), ZERO), exits.copy()
    # Returning to Python every so often lets Ctrl-C through.
    cost = np.cumsum(filled @ np.diff(upper.starts).astype(float))
    cuts = [0, *np.searchsorted(cost, np.arange(1e8, cost[-1], 1e8)).tolist(), len(exits)]
    for first, last in zip(cuts, cuts[1:], strict=False):
        _eliminate(*given, *lower, *upper, factors.pivots, exits, work, first, last)
    return factors


def solve(factors: Factors, b: np.ndarray, left: bool = False) -> np.ndarray:
    """x with (I - Q) x = b, or with x (I - Q) = b."""
    x = b.copy()
    _substitute(*factors.lower, *factors.upper, factors.pivots, x, left)
    return x


@inline
def _power_of_two(exponent: float) -> float:
    """For an exponent of at most 0. Below the range of a float it gives 0."""
    return vmath.from_bits(np.uint64(np.int64(max(exponent, -1023.0)) + 1023) << np.uint64(52))


@inline
def _add(a: complex, b: complex) -> complex:
    top = max(a.imag, b.imag)
    return complex(a.real * _power_of_two(a.imag - top) + b.real * _power_of_two(b.imag - top), top)


@inline
def _times(a: complex, b: complex) -> complex:
    return complex(a.real * b.real, a.imag + b.imag)


@inline
def _tidy(a: complex) -> complex:
    mantissa, exponent = math.frexp(a.real)
    return complex(mantissa, a.imag + exponent) if mantissa != 0.0 else ZERO


@inline
def _over(a: complex, b: complex) -> complex:
    return _tidy(complex(a.real / b.real, a.imag - b.imag))


@cached
def _climb(starts: np.ndarray, columns: np.ndarray, out_starts: np.ndarray, out: np.ndarray, most: int) -> bool:
    """Row i of the factor is what lies on the way from its entries up the elimination tree to i.

    With an empty ``out`` this only counts.
    """
    size = len(starts) - 1
    parent, seen = np.full(size, -1), np.full(size, -1)
    count = 0
    for i in range(size):
        for entry in range(starts[i], starts[i + 1]):
            k = np.int64(columns[entry])
            while k < i and seen[k] != i:
                seen[k] = i
                if len(out):
                    out[count] = k
                count += 1
                if parent[k] < 0:
                    parent[k] = i
                k = parent[k]
        if count > most:
            return False
        out_starts[i + 1] = count
    return True


@cached
def _eliminate(
    q_starts: np.ndarray, q_columns: np.ndarray, q: np.ndarray,
    l_starts: np.ndarray, l_columns: np.ndarray, lower: np.ndarray,
    u_starts: np.ndarray, u_columns: np.ndarray, upper: np.ndarray,
    pivots: np.ndarray, exits: np.ndarray, work: np.ndarray, first: int, last: int,
) -> None:  # fmt: skip
    for i in range(first, last):
        for entry in range(q_starts[i], q_starts[i + 1]):
            work[q_columns[entry]] = q[entry]
        for entry in range(l_starts[i], l_starts[i + 1]):
            k = l_columns[entry]
            lower[entry] = multiplier = _over(work[k], pivots[k])
            work[k] = ZERO
            if multiplier.real != 0.0:
                exits[i] = _add(exits[i], _times(multiplier, exits[k]))
                # Unsigned indices spare the test for a negative one.
                for other in range(np.uint64(u_starts[k]), np.uint64(u_starts[k + 1])):
                    j = np.uint32(u_columns[other])
                    work[j] = _add(work[j], _times(multiplier, upper[other]))
        work[i] = ZERO
        exits[i] = pivot = _tidy(exits[i])
        for entry in range(u_starts[i], u_starts[i + 1]):
            upper[entry] = _tidy(work[u_columns[entry]])
            work[u_columns[entry]] = ZERO
            pivot = _add(pivot, upper[entry])
        pivots[i] = _tidy(pivot)


@cached
def _substitute(
    l_starts: np.ndarray, l_columns: np.ndarray, lower: np.ndarray,
    u_starts: np.ndarray, u_columns: np.ndarray, upper: np.ndarray,
    pivots: np.ndarray, x: np.ndarray, left: bool,
) -> None:  # fmt: skip
    if left:
        for i in range(len(x)):
            x[i] = _over(x[i], pivots[i])
            _scatter(x, i, u_starts, u_columns, upper)
        for i in range(len(x) - 1, -1, -1):
            x[i] = _tidy(x[i])
            _scatter(x, i, l_starts, l_columns, lower)
    else:
        for i in range(len(x)):
            x[i] = _tidy(_gather(x, i, l_starts, l_columns, lower))
        for i in range(len(x) - 1, -1, -1):
            x[i] = _over(_gather(x, i, u_starts, u_columns, upper), pivots[i])


@inline
def _scatter(x: np.ndarray, i: int, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    for entry in range(starts[i], starts[i + 1]):
        x[columns[entry]] = _add(x[columns[entry]], _times(x[i], values[entry]))


@inline
def _gather(x: np.ndarray, i: int, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> complex:
    total = x[i]
    for entry in range(starts[i], starts[i + 1]):
        total = _add(total, _times(values[entry], x[columns[entry]]))
    return total
