"""A proposal given as a matrix over a finite set of states."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hastings.compile.python import Function
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.plan import Offer
from hastings.engine.streams import fill_uniform
from hastings.errors import InputError
from hastings.jit import inline
from hastings.proposals.base import Proposal, Site, Values


@inline
def _first_above(values: np.ndarray, low: int, count: int, x: float) -> int:
    """The first of ``count`` sorted values from ``low`` that is above x, or else the last. It does not branch."""
    while count > 1:
        half = count >> 1
        low += half * (values[np.uint64(low + half - 1)] <= x)
        count -= half
    return low


@Kernel
def _propose(block: Block) -> int:
    # The parameters: two sizes, the sorted states, where each row starts, three numbers for each entry, and whether
    # the states are 0, 1, 2, ...
    params, u = block.params, block.u
    states, entries = int(params[0]), int(params[1])
    values, starts, rest = params[2:], params[2 + states :], params[3 + 2 * states :]
    cumulative, targets, ratios = rest, rest[entries:], rest[2 * entries :]
    x, y = block.x[block.on[0]], block.y[block.on[0]]
    fill_uniform(block.streams, u, block.n)
    for w in range(block.n):
        row = int(x[w]) if params[-1] else _first_above(values, 0, states + 1, x[w]) - 1
        row = min(max(row, 0), states - 1)
        first = int(starts[row])
        k = np.uint64(_first_above(cumulative, first, int(starts[row + 1]) - first, u[w]))
        y[w] = targets[k] if values[row] == x[w] else x[w]  # another move may have left the table
        block.ratio[w] = ratios[k]
    return OK


@dataclass(frozen=True, eq=False)
class Table(Proposal):
    """From state i, propose j with probability ``Q[i, j]``. ``Q`` is dense or sparse, and ``states`` labels its rows.

    The Hastings term is Q[j, i] / Q[i, j], so a move that cannot be undone is rejected.
    """

    Q: Any
    states: Any = None

    def __post_init__(self) -> None:
        if len(self.labels) != self.matrix.shape[0]:
            raise InputError(f"states has {len(self.labels)} labels, but Q has {self.matrix.shape[0]} rows.")
        if len(set(self.labels)) < len(self.labels):
            raise InputError("Table's states must all differ, but one appears twice.")

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        if self.states is None:
            return tuple(range(self.matrix.shape[0]))
        states = self.states.tolist() if isinstance(self.states, np.ndarray) else self.states
        return tuple(tuple(state) if isinstance(state, list) else state for state in states)

    @cached_property
    def numeric(self) -> bool:
        return all(isinstance(label, numbers.Real) for label in self.labels)

    @cached_property
    def matrix(self) -> Any:
        """``Q`` as a sparse array of floats."""
        from scipy import sparse

        try:
            given = self.Q if sparse.issparse(self.Q) else np.array(self.Q, dtype=float)
        except (TypeError, ValueError):
            raise InputError("Table's Q must be a square matrix of numbers, with rows of equal length.") from None
        if given.ndim != 2 or given.shape[0] != given.shape[1] or not given.shape[0]:
            raise InputError(f"Table's Q must be a square matrix, but has shape {given.shape}.")
        matrix = sparse.csr_array(given, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if (bad := ~(matrix.data >= 0)).any():
            row = np.searchsorted(matrix.indptr, bad.argmax(), side="right") - 1
            raise InputError(f"Row {row} of Table's Q holds {matrix.data[bad][0]}, which is not a probability.")
        sums = matrix.sum(axis=1)
        if (bad := ~(np.abs(sums - 1) < 1e-6)).any():
            hint = " Its columns do: pass Q.T." if np.allclose(matrix.sum(axis=0), 1) else ""
            raise InputError(f"Row {bad.argmax()} of Table's Q sums to {sums[bad][0]:.10g}, not 1.{hint}")
        matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
        return matrix

    @cached_property
    def coded(self) -> np.ndarray:
        """What stands for each state in the engine: its label if that is a number, or else its row."""
        return np.array(self.labels, float) if self.numeric else np.arange(len(self.labels), dtype=float)

    def values(self, site: Site) -> list[Values]:
        size = site.size
        if size != 1:
            raise InputError(f"A Table moves one coordinate, not {size}. Choose it with moves.Metropolis(table, on=k).")
        return [Values("listed", states=self.labels)]

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Offer:
        return Offer(_propose, self._params)

    @cached_property
    def _params(self) -> np.ndarray:
        order = np.argsort(self.coded)
        values, matrix = self.coded[order], self.matrix[order][:, order]
        lengths = np.diff(matrix.indptr)
        rows = np.repeat(np.arange(len(values)), lengths)
        with np.errstate(divide="ignore"):
            ratios = np.log(matrix[matrix.indices, rows]) - np.log(matrix.data)
        cumulative = np.empty_like(matrix.data)
        for length in np.unique(lengths):  # row by row, since one running sum would round small entries away
            entries = matrix.indptr[:-1][lengths == length, None] + np.arange(length)
            cumulative[entries] = matrix.data[entries].cumsum(axis=1)
        counted = np.array_equal(values, np.arange(len(values)))
        sizes = [len(values), matrix.nnz]
        return np.concatenate([sizes, values, matrix.indptr, cumulative, values[matrix.indices], ratios, [counted]])
