"""The same kernels in exact fractions, for ``targets.Weights`` with tables, lattice steps and Gibbs moves."""

from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from hastings.exact.kernels import TransitionKernel
from hastings.exact.mesh import Mesh
from hastings.exact.offers import Offers, table_rows
from hastings.markov import rational
from hastings.markov.matrices import as_fractions, is_exact
from hastings.moves import Gibbs, Metropolis, Mixture
from hastings.proposals import Lattice, Table
from hastings.targets import Weights

MOST_STATES = 2000


def exact_weights(log_density: Any, moves: list[Any]) -> np.ndarray | None:
    """The target's weights as fractions, if a ``Fraction`` was given and every other number is exact too."""
    leaves = [move.proposal if isinstance(move, Metropolis) else move for move in moves if not hasattr(move, "moves")]
    if not isinstance(log_density, Weights) or not all(isinstance(leaf, Gibbs | Lattice | Table) for leaf in leaves):
        return None
    tables = [leaf.Q for leaf in leaves if isinstance(leaf, Table)]
    given: list[Any] = [log_density.w, *(move.weights for move in moves if isinstance(move, Mixture))]
    arrays = [np.asarray(Q.tocoo().data if sparse.issparse(Q) else Q) for Q in [*given, *tables]]
    if not any(isinstance(x, Fraction) for array in arrays if array.dtype == object for x in array.flat):
        return None
    return as_fractions(log_density.w) if all(is_exact(x) for array in arrays for x in array.flat) else None


def metropolis(move: Metropolis, offers: Offers, mesh: Mesh, weights: np.ndarray, power: int) -> TransitionKernel:
    size, graph = len(mesh), offers.graph
    if isinstance(move.proposal, Table):
        own = table_rows(move.proposal, mesh, 0)[1]
        Q = as_fractions(move.proposal.Q.toarray() if sparse.issparse(move.proposal.Q) else move.proposal.Q)
        totals = Q.sum(axis=1)[own]
        q = Q[own[graph.rows], own[graph.columns]] / totals[graph.rows]
        itself = np.where(own >= 0, Q[own, own] / totals, 1)
    else:
        q, itself = as_fractions(graph.values), rational.zeros(size)
    steps = rational.zeros(size, size)
    for x, y, there, back in zip(graph.rows, graph.columns, q, graph.backward(q, 0), strict=True):
        # r = top / bottom, kept apart since either may be zero.
        top, bottom = {1: (back, there), 0: (1, 1), -1: (there, back)}[power]
        top, bottom = weights[y] * top, weights[x] * bottom
        steps[x, y] = there * top / (top + bottom if move.rule == "barker" else max(top, bottom))
    leave = rational.zeros(size)
    np.add.at(leave, graph.rows, steps[graph.rows, graph.columns])
    np.fill_diagonal(steps, 1 - leave)
    return TransitionKernel(steps, np.column_stack([leave + itself, rational.zeros(size) + 1]))


def gibbs(weights: np.ndarray) -> TransitionKernel:
    return TransitionKernel(np.tile(weights / weights.sum(), (len(weights), 1)), rational.zeros(len(weights), 2) + 1)


def mixture(kernels: list[TransitionKernel], weights: np.ndarray) -> TransitionKernel:
    steps, tallies = [kernel.steps for kernel in kernels], [kernel.tally for kernel in kernels]
    return TransitionKernel(np.tensordot(weights, steps, 1), np.tensordot(weights, tallies, 1))


def followed_by(first: TransitionKernel, second: TransitionKernel) -> TransitionKernel:
    return TransitionKernel(
        rational.product(first.steps, second.steps), first.tally + rational.product(first.steps, second.tally)
    )
