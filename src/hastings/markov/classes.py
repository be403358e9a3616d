"""Communicating classes, their periods, and what can be reached from where."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from hastings.markov.graph import Graph


@dataclass(frozen=True)
class CommunicatingClass:
    """States that can all reach each other. ``period`` is 0 for a state that can never be returned to."""

    states: tuple[Any, ...]
    closed: bool
    period: int

    def __iter__(self) -> Iterator[Any]:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self.states)


def partition(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Each state's class, numbered in order of first member, and whether each class is closed."""
    count, found = csgraph.connected_components(_pattern(graph), connection="strong")
    closed = np.ones(count, bool)
    if count == 1:
        return found, closed
    labels = np.argsort(np.argsort(np.unique(found, return_index=True)[1]))[found]
    closed[labels[graph.rows[labels[graph.rows] != labels[graph.columns]]]] = False
    return labels, closed


def periods(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """The period of each class: the gcd, over its edges, of how far each departs from the levels of a search."""
    result = np.zeros(labels.max() + 1, np.int64)
    result[labels[graph.stay > 0]] = 1
    edges = (labels[graph.rows] == labels[graph.columns]) & (result[labels] == 0)[graph.rows]
    if edges.any():
        rows, columns = graph.rows[edges], graph.columns[edges]
        inside = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(graph.size, graph.size))
        level = csgraph.dijkstra(inside, indices=np.unique(labels, return_index=True)[1], min_only=True)
        np.gcd.at(result, labels[rows], (level[rows] + 1 - level[columns]).astype(np.int64))
    return result


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The states of each class."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def class_graph(graph: Graph, places: np.ndarray) -> tuple[Graph, np.ndarray]:
    """One class as a graph, and each member's log probability of leaving it, at a cost that suits the class's size."""
    if len(places) == graph.size:
        return graph, np.full(graph.size, -np.inf)
    counts = graph.starts[places + 1] - graph.starts[places]
    rows = np.repeat(np.arange(len(places), dtype=np.int32), counts)
    edges = np.arange(len(rows)) + (graph.starts[places] - np.cumsum(counts) + counts)[rows]
    columns = np.searchsorted(places, graph.columns[edges]).clip(max=len(places) - 1).astype(np.int32)
    inside = places[columns] == graph.columns[edges]
    log_exits = np.full(len(places), -np.inf)
    np.logaddexp.at(log_exits, rows[~inside], graph.logs[edges[~inside]])
    values, logs = graph.values[edges[inside]], graph.logs[edges[inside]]
    return Graph(rows[inside], columns[inside], values, logs, graph.stay[places], graph.log_floor), log_exits


def can_reach(graph: Graph, goal: np.ndarray, avoiding: np.ndarray) -> np.ndarray:
    """The states in ``goal``, and those with a path to it that does not pass through the mask ``avoiding``."""
    if not goal.any():
        return goal
    backwards = graph.as_sparse((~avoiding[graph.rows]).astype(float)).T.tocsr()
    backwards.eliminate_zeros()
    return np.isfinite(csgraph.dijkstra(backwards, indices=np.flatnonzero(goal), min_only=True))


def _pattern(graph: Graph) -> sparse.csr_array:
    return graph.as_sparse(np.ones(len(graph.rows)))
