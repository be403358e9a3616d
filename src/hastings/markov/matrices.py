"""Checks on a user's transition matrix, and its conversion to a graph."""

import math
from collections.abc import Callable
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

import numpy as np
from scipy import sparse

from hastings.errors import InputError
from hastings.markov.graph import Graph, from_entries
from hastings.markov.limits import require_memory

ROW_TOLERANCE = 1e-10


def row_tolerance(dtype: np.dtype) -> float:
    """How far from 1 a row may sum that was normalised in this type."""
    return 16 * float(np.finfo(dtype).eps) if dtype.kind == "f" and dtype.itemsize < 8 else ROW_TOLERANCE


def no_row(column: object) -> InputError:
    """Tables of credit ratings and of diseases leave out the row of a state that is never left."""
    return InputError(
        f"The column {column!r} has no row. If it is an absorbing state, such as default or death, add its row, with 1 "
        "(or 100%) in its own column and 0 in the others. If it is no state, remove the column."
    )


def as_square(given: Any) -> Any:
    """A square array of real numbers, or a CSR array. It holds objects only if they are exact fractions."""
    try:
        matrix = given if sparse.issparse(given) else np.asarray(given)
    except ValueError:
        raise InputError("The rows of the transition matrix differ in length.") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise InputError(f"A transition matrix must be square and not empty, but this one has shape {matrix.shape}.")
    if matrix.dtype.kind == "O" and all(isinstance(entry, Real) for entry in matrix.flat):
        exact = any(isinstance(entry, Fraction) for entry in matrix.flat) and all(map(is_exact, matrix.flat))
        return as_fractions(matrix) if exact else matrix.astype(float)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"A transition matrix must hold real numbers, but this one holds {matrix.dtype}.")
    if sparse.issparse(matrix):
        require_memory(200 * matrix.shape[0], f"A chain of {matrix.shape[0]:,} states", "Use fewer states.")
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def from_frame(frame: Any) -> tuple[np.ndarray, list[Any]]:
    """A pandas table's numbers, with its columns in the order of its rows, and its labels."""
    rows, columns = list(frame.index), list(frame.columns)
    if set(rows) == set(columns):
        return frame[rows].to_numpy(), rows
    if rows == list(range(len(rows))):
        return frame.to_numpy(), columns
    if set(rows) < set(columns):
        raise no_row(next(column for column in columns if column not in rows))
    raise InputError(f"The table's rows and columns must have the same labels, but are {rows[:6]} and {columns[:6]}.")


def is_exact(number: Any) -> bool:
    """Whether a number is what its writer meant, as 1/3 in a ``Fraction`` and 0.25 are, and 0.1 is not."""
    return isinstance(number, Rational) or (float(number) * 2**20).is_integer()


def as_fractions(numbers: Any) -> np.ndarray:
    return np.frompyfunc(lambda x: Fraction(x.item() if isinstance(x, np.generic) else x), 1, 1)(np.asarray(numbers))


def log_fractions(fractions: np.ndarray) -> np.ndarray:
    """Logarithms of non-negative fractions, which may lie outside the range of a float."""

    def log(x: Fraction) -> float:
        if x == 0:
            return -math.inf
        return math.log(x) if 1e-300 < x < 1e300 else math.log(x.numerator) - math.log(x.denominator)

    return np.array([log(x) for x in fractions], float)


def as_graph(matrix: Any, name: Callable[[int], str]) -> Graph:
    """Check the result of ``as_square``. ``name`` gives a state's name for a message."""
    size = matrix.shape[0]
    if sparse.issparse(matrix):
        (rows, columns), values = matrix.tocoo().coords, matrix.data
    else:
        filled = matrix != 0
        count = int(np.count_nonzero(filled))
        require_memory(80 * count, f"Solving a chain with {count:,} transitions", "Use fewer states.")
        places = np.arange(size, dtype=np.int32)
        rows, columns = (np.broadcast_to(each, filled.shape)[filled] for each in (places[:, None], places))
        values = np.asarray(matrix[filled])
    exact = values.dtype.kind == "O"
    floats = values.astype(float, copy=False)
    tolerance = row_tolerance(values.dtype)
    coarse = tolerance > ROW_TOLERANCE
    if not (floats > 0).all() or floats.max(initial=0) == np.inf:
        # A diagonal that was computed as 1 minus the rest of its row may round to just below zero.
        rounded = (rows == columns) & (floats < 0) & (floats > -1e-4 * tolerance) & (not exact)
        for entry in np.flatnonzero(~(np.isfinite(floats) & (values > 0) | rounded))[:1]:
            raise InputError(
                f"Row {name(rows[entry])} has the entry {values[entry]} in column {name(columns[entry])}. "
                "A transition probability must be a number from 0 to 1."
            )
        rows, columns, values, floats = rows[~rounded], columns[~rounded], values[~rounded], floats[~rounded]
    sums = matrix.sum(axis=1) if exact else np.bincount(rows, floats, size)
    tolerance = 0 if exact else tolerance
    for row in np.flatnonzero(abs(sums - 1) > tolerance)[:1]:
        turned = np.abs(np.bincount(columns, floats, size) - 1).max() <= max(tolerance, ROW_TOLERANCE)
        raise InputError(
            f"Row {name(row)} sums to {sums[row] if exact else format(sums[row], '.12g')}, not 1. "
            + (
                "The columns sum to 1: if each column is a 'from' state, pass columns=True (--columns)."
                if turned
                else "Each row must hold the probabilities of all steps from one state."
            )
        )
    if exact:
        return from_entries(size, rows, columns, floats, log_fractions(values))
    return from_entries(size, rows, columns, floats / sums[rows] if coarse else floats)
