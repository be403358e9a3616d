"""A chain as a weighted graph: the one form in which every method here takes it.

The steps between different states are kept apart from the chance of staying, so that 1 - P(x, x) is a sum and never a
difference. Each step also has its logarithm, which survives where the probability itself underflows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

EPSILON = float(np.finfo(float).eps)
LOG_TINY = float(np.log(np.finfo(float).tiny))


@dataclass(frozen=True, eq=False)
class Graph:
    """Edge ``e`` leads from ``rows[e]`` to another state ``columns[e]``. Edges are sorted by row, then by column."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    logs: np.ndarray
    stay: np.ndarray
    log_floor: float = LOG_TINY
    """Below this, a probability may have been rounded coarsely, or to zero."""

    @property
    def size(self) -> int:
        return len(self.stay)

    @property
    def is_full(self) -> bool:
        """Whether it has too many edges for sparse methods to pay."""
        return len(self.rows) >= self.size**2 // 20

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each row's edges begin, and then their number."""
        return np.searchsorted(self.rows, np.arange(self.size + 1, dtype=self.rows.dtype)).astype(np.int32)

    @cached_property
    def leave(self) -> np.ndarray:
        """1 - P(x, x)."""
        return self.row_sums(self.values)

    @cached_property
    def reverse(self) -> np.ndarray:
        """For each edge, the one that leads back, or -1."""
        turned = self.as_sparse(np.arange(len(self.rows), dtype=np.int32)).tocsc()
        if np.array_equal(turned.indptr, self.starts) and np.array_equal(turned.indices, self.columns):
            return turned.data
        wanted = self.rows * np.int64(self.size) + self.columns
        offered = self.columns[turned.data] * np.int64(self.size) + turned.indices
        places = np.searchsorted(offered, wanted).clip(max=len(offered) - 1)
        return np.where(offered[places] == wanted, turned.data[places], -1)

    def backward(self, data: np.ndarray, absent: float) -> np.ndarray:
        """For each edge, the ``data`` of the edge that leads back."""
        return np.where(self.reverse >= 0, data[self.reverse], absent)

    def as_sparse(self, data: np.ndarray) -> sparse.csr_array:
        """A matrix with ``data`` on the edges. It shares this graph's arrays."""
        return sparse.csr_array((data, self.columns, self.starts), shape=(self.size, self.size))

    def as_matrix(self, dense: bool) -> Any:
        """The whole transition matrix, as a NumPy array or else a CSR array."""
        if not dense:
            return sparse.csr_array(self.as_sparse(self.values) + sparse.diags_array(self.stay))
        matrix = self.as_sparse(self.values).toarray()
        np.fill_diagonal(matrix, self.stay)
        return matrix

    def row_sums(self, data: np.ndarray) -> np.ndarray:
        sums = np.zeros(self.size, data.dtype)
        filled = np.flatnonzero(np.diff(self.starts))
        sums[filled] = np.add.reduceat(data, self.starts[filled])
        return sums

    def within(self, keep: np.ndarray) -> "Graph":
        """The steps among the states of the mask ``keep``, which are numbered afresh."""
        if keep.all():
            return self
        number = np.cumsum(keep, dtype=np.int32) - 1
        edges = keep[self.rows] & keep[self.columns]
        rows, columns = number[self.rows[edges]], number[self.columns[edges]]
        return Graph(rows, columns, self.values[edges], self.logs[edges], self.stay[keep], self.log_floor)

    def log_into(self, goal: np.ndarray) -> np.ndarray:
        """For each state, the log probability of a step to another state in the mask ``goal``."""
        edges = goal[self.columns]
        return log_sums(self.rows[edges], self.logs[edges], self.size)


def from_entries(
    size: int, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, logs: np.ndarray | None = None
) -> Graph:
    """The graph of a matrix's positive entries, which come sorted by row and column."""
    stay = np.zeros(size)
    moving = rows != columns
    stay[rows[~moving]] = values[~moving]
    rows, columns = rows[moving].astype(np.int32, copy=False), columns[moving].astype(np.int32, copy=False)
    values = values[moving]
    if logs is None:
        return Graph(rows, columns, values, np.log(values), stay)
    return Graph(rows, columns, values, logs[moving], stay, -np.inf)


def log_sums(groups: np.ndarray, logs: np.ndarray, size: int) -> np.ndarray:
    """log Σ exp(logs) in each of the groups ``0..size-1``. The ``logs`` are finite."""
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, groups, logs)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.bincount(groups, np.exp(logs - largest[groups]), size))


def normalised(logs: np.ndarray) -> np.ndarray:
    """Log weights as log probabilities."""
    logs = logs - logs.max()
    return logs - np.log(np.exp(logs).sum())
