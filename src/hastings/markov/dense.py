"""Elimination without subtraction (Grassmann, Taksar and Heyman, 1985), in blocks that BLAS can take.

Each pivot of I - Q is the sum of what is left of its row and the chance of leaving, so every operation combines
numbers of one sign, and each entry of the factors is accurate relative to its own size.
"""

import numpy as np
from scipy.linalg import solve_triangular


def factor(matrix: np.ndarray, exits: np.ndarray) -> None:
    """Overwrite ``matrix``, which is -Q off its diagonal, with the LU factors of I - Q. ``exits`` is used up."""
    size = len(matrix)
    if size <= 32:
        for k in range(size):
            matrix[k, k] = exits[k] - matrix[k, k + 1 :].sum()
            multipliers = matrix[k + 1 :, k]
            multipliers /= matrix[k, k]
            matrix[k + 1 :, k + 1 :] -= multipliers[:, None] * matrix[k, k + 1 :]
            exits[k + 1 :] -= multipliers * exits[k]
        return
    top, rest = slice(size // 2), slice(size // 2, size)
    factor(matrix[top, top], exits[top] - matrix[top, rest].sum(axis=1))
    corner = np.ascontiguousarray(matrix[top, top])
    matrix[top, rest] = _lower(corner, matrix[top, rest])
    matrix[rest, top] = _upper(corner, matrix[rest, top].T, "T").T
    matrix[rest, rest] -= matrix[rest, top] @ matrix[top, rest]
    factor(matrix[rest, rest], exits[rest] - matrix[rest, top] @ _lower(corner, exits[top]))


def solve(factors: np.ndarray, b: np.ndarray, left: bool = False) -> np.ndarray:
    """x with (I - Q) x = b, or with x (I - Q) = b."""
    return _lower(factors, _upper(factors, b, "T"), "T") if left else _upper(factors, _lower(factors, b))


def _lower(factors: np.ndarray, b: np.ndarray, trans: str = "N") -> np.ndarray:
    return solve_triangular(factors, b, trans, lower=True, unit_diagonal=True, check_finite=False)


def _upper(factors: np.ndarray, b: np.ndarray, trans: str = "N") -> np.ndarray:
    return solve_triangular(factors, b, trans, check_finite=False)
