"""A proposal given as a matrix over a finite set of states."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hastings.compile.python import Function
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.plan import Update
from hastings.engine.streams import fill_uniform
from hastings.errors import InputError
from hastings.jit import cached, inline
from hastings.model.kinds import Values
from hastings.proposals.base import Proposal, Site


@inline
def _last_not_above(values: np.ndarray, count: int, x: float) -> int:
    """In sorted values, or 0 if there is none. It does not branch."""
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (values[np.uint64(low + half)] <= x)
        count -= half
    return low


@Kernel
def _propose(block: Block) -> int:
    # The parameters: how many states there are, whether they are 0, 1, 2, ..., their sorted values, where each row
    # starts, and five numbers for each entry: its cut, then its own target and ratio, then its alias's.
    params, u, ratio = block.params, block.u, block.ratio
    states, counted = int(params[0]), params[1] != 0
    values, starts, entries = params[2:], params[2 + states :], params[3 + 2 * states :]
    x, y = block.x[block.on[0]], block.y[block.on[0]]
    fill_uniform(block.streams, u, block.n)
    for w in range(block.n):
        row = min(max(int(x[w]), 0), states - 1) if counted else _last_not_above(values, states, x[w])
        first = starts[np.uint64(row)]
        place = u[w] * (starts[np.uint64(row + 1)] - first)
        entry = 5 * (int(first) + int(place))
        chosen = entry + 1 + 2 * (place - np.floor(place) >= entries[np.uint64(entry)])
        y[w] = (
            entries[np.uint64(chosen)] if values[np.uint64(row)] == x[w] else x[w]
        )  # another move may leave the table
        ratio[w] = entries[np.uint64(chosen + 1)]
    return OK


@cached
def _alias(starts: np.ndarray, cuts: np.ndarray, aliases: np.ndarray, stack: np.ndarray) -> None:
    """Walker's alias table for each row, by Vose's method. ``cuts`` starts as probability times the row's length."""
    for row in range(len(starts) - 1):
        small, large = starts[row], starts[row + 1]  # two stacks, growing from the ends of the row
        for k in range(starts[row], starts[row + 1]):
            if cuts[k] < 1.0:
                stack[small], small = k, small + 1
            else:
                stack[large - 1], large = k, large - 1
        while small > starts[row] and large < starts[row + 1]:
            light, heavy = stack[small - 1], stack[large]
            aliases[light] = heavy
            cuts[heavy] -= 1.0 - cuts[light]
            if cuts[heavy] < 1.0:
                stack[small - 1], large = heavy, large + 1
            else:
                small -= 1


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

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        return Update(_propose, self._params)

    @cached_property
    def _params(self) -> np.ndarray:
        order = np.argsort(self.coded)
        values, matrix = self.coded[order], self.matrix[order][:, order]
        lengths = np.diff(matrix.indptr)
        rows = np.repeat(np.arange(len(values)), lengths)
        with np.errstate(divide="ignore"):
            ratios = np.log(matrix[matrix.indices, rows]) - np.log(matrix.data)
        cuts, aliases = matrix.data * lengths[rows], np.arange(matrix.nnz)
        _alias(matrix.indptr.astype(np.int64), cuts, aliases, np.empty_like(aliases))
        targets = values[matrix.indices]
        entries = np.column_stack([cuts, targets, ratios, targets[aliases], ratios[aliases]])
        counted = np.array_equal(values, np.arange(len(values)))
        return np.concatenate([[len(values), counted], values, matrix.indptr, entries.ravel()])
