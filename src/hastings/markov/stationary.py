"""The stationary law of an irreducible chain, in logarithms, with every entry accurate relative to its size."""

import numpy as np
from scipy.sparse import csgraph

from hastings.markov.balance import edge_imbalance
from hastings.markov.classes import class_graph
from hastings.markov.graph import Graph, normalised
from hastings.markov.solver import Solver


def log_law(graph: Graph) -> np.ndarray:
    if graph.size == 1:
        return np.zeros(1)
    logs = None if _plainly_irreversible(graph) else _along_tree(graph)
    if logs is None or edge_imbalance(graph, logs).max() > 1e-13:
        logs = _by_elimination(graph)
    return normalised(logs)


def _plainly_irreversible(graph: Graph) -> bool:
    """A look at a few states spares a large dense chain the search of all its edges."""
    if len(graph.rows) < 100_000:
        return False
    corner = class_graph(graph, np.arange(30))[0]
    logs = _along_tree(corner)
    return logs is not None and bool(edge_imbalance(corner, logs).max() > 1e-9)


def _along_tree(graph: Graph) -> np.ndarray | None:
    """The law if the chain is reversible: π(y)/π(x) = P(x, y)/P(y, x) along a spanning tree of two-way edges."""
    back = graph.backward(graph.logs, -np.inf)
    two_way = np.minimum(graph.logs, back) > graph.log_floor
    usable = graph.as_sparse(two_way.astype(float))
    if not two_way.all():
        usable = usable.copy()
        usable.eliminate_zeros()

    def from_root(root: int) -> np.ndarray | None:
        order, parent = csgraph.breadth_first_order(usable, root)
        if len(order) < graph.size:
            return None
        edges = np.flatnonzero(parent[graph.columns] == graph.rows)
        logs = np.zeros(graph.size)
        logs[graph.columns[edges]] = graph.logs[edges] - back[edges]
        parent[root] = root
        parent = parent.astype(np.intp)
        # Doubling the reach of each state sums its path pairwise, in about log n passes.
        while parent[order[-1]] != root:
            logs += logs[parent]
            parent = parent[parent]
        return logs

    # Sums are most precise near the root, so the root belongs where the mass is.
    logs = from_root(0)
    while logs is not None and logs.max() > 50:
        previous, logs = logs.max(), from_root(int(logs.argmax()))
        if previous < 1e15:
            break
    return logs


def _by_elimination(graph: Graph) -> np.ndarray:
    """π(y)/π(root) is the mean number of visits to y between two visits to the root."""
    root = int(np.bincount(graph.columns, graph.values, graph.size).argmax())
    others = np.arange(graph.size) != root
    solver = Solver.on(graph, others)
    if not solver.eliminates and (logs := _by_iteration(graph)) is not None:
        return logs
    first_step = np.full(graph.size, -np.inf)
    edges = slice(graph.starts[root], graph.starts[root + 1])
    first_step[graph.columns[edges]] = graph.logs[edges]
    visits = solver.log_visits(first_step[others])
    return np.insert(visits[:-1], root, visits[-1])


def _by_iteration(graph: Graph) -> np.ndarray | None:
    """Run the lazy jump chain from two random laws until they agree in every entry.

    A small residual would prove nothing for a nearly decomposable chain, but there the two would stay apart.
    """
    log_leave = graph.log_into(np.ones(graph.size, bool))
    jumps = graph.as_sparse(np.exp(graph.logs - log_leave[graph.rows])).T.tocsr()
    laws = np.random.default_rng(0).exponential(size=(graph.size, 2))
    for _ in range(60):
        for _ in range(50):
            laws = 0.25 * laws + 0.75 * (jumps @ laws)
        first, second = (law / law.sum() for law in np.ascontiguousarray(laws.T))
        if first.min() > 1e-295 and np.abs(second / first - 1).max() < 1e-13:
            return np.log(first) - log_leave
    return None
