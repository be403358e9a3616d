"""The arrays that a chain's figure shows. A large chain is shown in blocks, with its slowest eigenvalues alone."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy import sparse

from hastings.markov import evolution
from hastings.markov.graph import Graph
from hastings.markov.limits import ResolutionError
from hastings.markov.states import States
from hastings.plots.chain import chain_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CELLS = 200
MOST_SOLVED = 1200


class Spectral(Protocol):
    """What is asked of the chain, which works each out only then."""

    @property
    def spectral_gap(self) -> float: ...

    @property
    def eigenvalues(self) -> np.ndarray: ...


def plot(chain: Spectral, graph: Graph, states: States, law: np.ndarray) -> "Figure":
    size = graph.size
    block = np.arange(size) * min(size, MOST_CELLS) // size
    gather = sparse.csr_array((np.ones(size), (block, np.arange(size))))
    matrix = graph.as_matrix(dense=False)
    shown = (gather @ matrix @ gather.T).toarray() / np.bincount(block)[:, None]
    flows = (gather @ sparse.diags_array(law) @ matrix @ gather.T).toarray()
    labels = [_label(states[place]) for place in np.searchsorted(block, np.arange(len(shown)))]
    try:
        gap = chain.spectral_gap
    except ResolutionError:
        gap = 0.0
    eigenvalues = chain.eigenvalues if size <= MOST_SOLVED else np.array([1, 1 - gap])

    last = max(12.0, min(8 / gap, 1e18) + 4 * size) if gap else 24
    if size > MOST_SOLVED:
        last = min(last, 1e9 / (matrix.nnz + 2 * size))
    times = np.unique(np.append(np.arange(13), np.geomspace(12, max(last, 12), 150)).astype(np.int64))
    distances = {}
    for place in dict.fromkeys([0, int(law.argmax()), int(law.argmin()), size - 1] if size > 4 else range(size)):
        laws = evolution.laws_at(graph, (np.arange(size) == place).astype(float), times.tolist())
        distances[f"from {_label(states[place])}"] = np.array([evolution.total_variation(now, law) for now in laws])
    return chain_figure(shown, flows, labels, eigenvalues, times, distances, size)


def _label(state: object) -> str:
    if isinstance(state, tuple):
        return "(" + ", ".join(map(_label, state)) + ")"
    return f"{round(state, 14):.4g}" if isinstance(state, float) else str(state)
