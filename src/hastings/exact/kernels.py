"""The steps of each part of a move, and of their cycles and mixtures, in floats with their logarithms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from hastings.exact.mesh import Mesh
from hastings.exact.offers import Offers
from hastings.exact.pairs import all_pairs, require_room
from hastings.markov.graph import Graph, from_entries, log_sums


@dataclass(frozen=True, eq=False)
class TransitionKernel:
    steps: Any
    """A ``Graph`` or, for an exact chain, a matrix of fractions."""
    tally: np.ndarray
    """For each state, the mean number of proposals that one step accepts, and that it makes."""


def metropolis(
    offers: Offers, log_mass: np.ndarray, log_cells: np.ndarray, barker: bool, power: int
) -> TransitionKernel:
    """Accept by r = π(y)/π(x) · (q(x|y)/q(y|x))^power."""
    q, real = offers.graph, offers.excess is not None
    log_r = log_mass[q.columns] - log_mass[q.rows]
    term = q.backward(q.logs, -np.inf) - q.logs
    if real and power != 1:  # the term is a ratio of densities, so the sizes of the cells are no part of it
        log_r += (power - 1) * (log_cells[q.columns] - log_cells[q.rows])
    if power:
        log_r += power * term
    log_r[np.abs(log_r) < 2e-15] = 0.0  # a tie that rounding broke would hide a period
    log_accept, reject = _rule(log_r, barker)
    stay = q.stay + offers.lost + q.row_sums(q.values * reject)
    live = log_accept > -np.inf
    values, logs = (q.values * np.exp(log_accept))[live], (q.logs + log_accept)[live]
    graph = Graph(q.rows[live], q.columns[live], values, logs, stay, -np.inf)
    accepted = graph.leave + q.stay
    if real:  # a candidate in the same cell is then a new point, just above or below, which may be rejected
        jumps = np.array([offers.jump, -offers.jump])
        accepted -= q.stay * (special.expit(-jumps) @ _rule(power * jumps, barker)[1])
    return TransitionKernel(graph, np.column_stack([accepted, np.ones(q.size)]))


def _rule(log_r: np.ndarray, barker: bool) -> tuple[np.ndarray, np.ndarray]:
    """The log probability of acceptance, min(1, r) or r / (1 + r), and the probability of rejection."""
    if barker:
        return special.log_expit(log_r), special.expit(-log_r)
    log_accept = np.minimum(log_r, 0)
    return log_accept, -np.expm1(log_accept)


def gibbs(mesh: Mesh, on: tuple[int, ...], log_mass: np.ndarray) -> TransitionKernel:
    rows, columns = all_pairs(mesh, on)
    group = mesh.groups(on)
    logs = log_mass
    for _ in range(2):  # the second pass removes the rounding of the first, which is large far from the mode
        logs = logs - log_sums(group, logs, group.max() + 1)[group]
    logs = logs[columns]
    return TransitionKernel(from_entries(len(mesh), rows, columns, np.exp(logs), logs), np.ones((len(mesh), 2)))


def mixture(kernels: list[TransitionKernel], weights: np.ndarray) -> TransitionKernel:
    parts = [(weight, kernel.steps) for weight, kernel in zip(weights, kernels, strict=True)]
    size = parts[0][1].size
    require_room(sum(len(graph.rows) for _, graph in parts), size)
    keys = np.concatenate([graph.rows * np.int64(size) + graph.columns for _, graph in parts])
    keys, entry = np.unique(keys, return_inverse=True)
    values = np.bincount(entry, np.concatenate([weight * graph.values for weight, graph in parts]))
    logs = log_sums(entry, np.concatenate([np.log(weight) + graph.logs for weight, graph in parts]), len(keys))
    rows, columns = (each.astype(np.int32) for each in np.divmod(keys, size))
    graph = Graph(rows, columns, values, logs, weights @ [graph.stay for _, graph in parts], -np.inf)
    return TransitionKernel(graph, np.tensordot(weights, [kernel.tally for kernel in kernels], 1))


def followed_by(first: TransitionKernel, second: TransitionKernel, log_mass: np.ndarray) -> TransitionKernel:
    """One step of each.

    Where P(x, y) underflows, π(x) P(x, y) / π(y) usually does not, and it multiplies in the same way. So a second
    product recovers the logarithms of steps into states of very little weight.
    """
    a, b = first.steps, second.steps
    size = a.size
    paths = (np.bincount(a.columns, minlength=size) + 1.0) @ (np.diff(b.starts) + 1.0)
    require_room(min(paths, size**2), size)
    dense = paths > max(size**3 / 100, size**2)

    def product(scale: np.ndarray | None) -> sparse.csr_array:
        left, right = (_rescaled(graph, scale).as_matrix(dense) for graph in (a, b))
        result = sparse.csr_array(left @ right)
        result.data[result.data < 1e-305] = 0.0
        result.eliminate_zeros()
        return result

    forward = product(None)
    underflows = a.logs.min(initial=0) + b.logs.min(initial=0) < -690
    backward = product(log_mass) if underflows else forward
    linked = forward + backward
    linked.sort_indices()
    rows, columns = linked.tocoo().coords
    values, others = (_entries(matrix, rows, columns) for matrix in (forward, backward))
    logs = np.log(np.where(values > 0, values, others)) + (values == 0) * (log_mass[columns] - log_mass[rows])
    graph = from_entries(size, rows, columns, np.where(values > 0, values, np.exp(logs)), logs)
    return TransitionKernel(graph, first.tally + a.as_matrix(dense=False) @ second.tally)


def _rescaled(graph: Graph, scale: np.ndarray | None) -> Graph:
    if scale is None:
        return graph
    logs = (graph.logs + (scale[graph.rows] - scale[graph.columns])).clip(max=300)
    return Graph(graph.rows, graph.columns, np.exp(logs), logs, graph.stay)


def _entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sort_indices()
    return matrix.data if matrix.nnz == len(rows) else matrix[rows, columns]
