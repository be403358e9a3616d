"""Linear systems in I - Q, where Q is the part of a chain on states that it is sure to leave.

Stationary laws, hitting times, committors, variances and small gaps all come down to these. The method follows the
structure: dense elimination while floats can hold the numbers, sparse elimination in wide numbers for bands and
lattices, and iteration for large chains whose factors would be full.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse import linalg as sparse_linalg

from hastings.errors import TooLargeError
from hastings.markov import dense
from hastings.markov.graph import Graph
from hastings.markov.limits import require_memory

SMALL = 2500
"""Up to this many states, dense elimination is quick whatever the pattern, and needs no compiling."""
MOST_DENSE = 8000
"""Up to this many, they are still the best for a pattern with no small cuts."""
MOST_FILL = 60_000_000
WIDEST_CUT = 3000


class Solver:
    """Factors I - Q on first use. ``log_exits`` is each state's log probability of a step out of ``graph``."""

    def __init__(self, graph: Graph, log_exits: np.ndarray) -> None:
        self.graph, self.log_exits = graph, log_exits

    @classmethod
    def on(cls, graph: Graph, keep: np.ndarray) -> "Solver":
        return cls(graph.within(keep), graph.log_into(~keep)[keep])

    @property
    def eliminates(self) -> bool:
        """Whether elimination is affordable. If not, ``solve`` iterates and ``log_visits`` refuses."""
        return self.graph.is_full or self.graph.size <= MOST_DENSE or self._order is not None

    def solve(self, b: np.ndarray, scale: np.ndarray | float = 0.0) -> np.ndarray:
        """exp(scale) (I - Q)⁻¹ exp(-scale) b, where ``scale`` is at most 0."""
        if self.graph.size == 0:
            return b
        if self._floats_suffice and np.min(scale) > -300:
            return dense.solve(self._dense, b * np.exp(-scale)) * np.exp(scale)
        if not self.eliminates:
            return self._iterate(b, np.broadcast_to(scale, b.shape))
        from hastings.markov import wide

        order, factors = self._wide
        x = np.empty(len(b), complex)
        x[order] = wide.solve(factors, wide.widen(b, -scale)[order])
        return wide.narrow(x, scale)

    def log_visits(self, log_b: np.ndarray) -> np.ndarray:
        """The logarithms of b (I - Q)⁻¹ and, last, of 1, all up to one constant."""
        if self._dense is not None:
            with np.errstate(all="ignore"):
                x = np.append(dense.solve(self._dense, np.exp(log_b), left=True), 1.0)
                # Underflow has cost nothing if it lies far below the flow through each pivot.
                if (x[:-1] * self._dense.diagonal()).min() / x.max() > 1e-295:
                    return np.log(x / x.max())
        from hastings.markov import wide

        order, factors = self._wide
        x = np.ones(len(log_b) + 1, complex)
        x[order] = wide.solve(factors, wide.widen(1.0, log_b)[order], left=True)
        return wide.relative_logs(x)

    @cached_property
    def _dense(self) -> Any:
        """LU factors in floats, or None where they are not the way."""
        size = self.graph.size
        if size > SMALL and not self.graph.is_full and (size > MOST_DENSE or self._order is not None):
            return None
        require_memory(16 * size**2, f"Solving a dense chain of {size:,} states", "Use fewer states.")
        factors = self.graph.as_sparse(-self.graph.values).toarray()
        try:
            with np.errstate(all="ignore"):
                dense.factor(factors, np.exp(self.log_exits))
        except np.linalg.LinAlgError:
            return None
        return factors if (factors.diagonal() > 0).all() else None

    @cached_property
    def _floats_suffice(self) -> bool:
        """Whether the chain leaves long before a step that underflowed would have been taken."""
        return self._dense is not None and dense.solve(self._dense, np.ones(self.graph.size)).max() < 1e100

    @cached_property
    def _pattern(self) -> sparse.csr_array:
        edges = self.graph.as_sparse(np.ones(len(self.graph.rows), bool))
        return edges + edges.T

    @cached_property
    def _order(self) -> tuple[np.ndarray, sparse.csr_array] | None:
        """An order of elimination and the pattern of its factor, if one is found that keeps the factor sparse."""
        from hastings.markov import wide

        if self.graph.is_full or (order := _sparse_order(self._pattern)) is None:
            return None
        filled = wide.fill(self._pattern[order][:, order], min(MOST_FILL, self.graph.size**2 // 20))
        return None if filled is None else (order, filled)

    @cached_property
    def _wide(self) -> tuple[np.ndarray, Any]:
        from hastings.markov import wide

        graph = self.graph
        if not self.eliminates:
            raise self._refusal()
        count = graph.size**2 // 2 if self._order is None else self._order[1].nnz
        require_memory(50 * count, f"Eliminating {graph.size:,} states", "Use fewer states.")
        order, filled = self._order or (np.arange(graph.size), wide.fill(self._pattern, count))
        normal = graph.values > 1e-300
        steps = graph.as_sparse(wide.widen(np.where(normal, graph.values, 1.0), np.where(normal, 0.0, graph.logs)))
        return order, wide.factor(steps[order][:, order], wide.widen(1.0, self.log_exits[order]), filled)

    def _iterate(self, b: np.ndarray, scale: np.ndarray) -> np.ndarray:
        graph = self.graph
        leave = graph.leave + np.exp(self.log_exits)
        jumps = graph.as_sparse(np.exp(graph.logs + scale[graph.rows] - scale[graph.columns]) / leave[graph.rows])
        system, b = sparse.eye_array(graph.size) - jumps, b / leave
        x = np.zeros(graph.size)
        for _ in range(2):
            correction, failed = sparse_linalg.lgmres(system, b - system @ x, rtol=1e-7, maxiter=60)
            x += correction
        # The second correction measures the error of the first.
        if failed or not np.abs(correction).max() <= 1e-4 * np.abs(x).max():
            raise self._refusal()
        return x

    def _refusal(self) -> TooLargeError:
        size = self.graph.size
        return TooLargeError(
            f"This system of {size:,} states mixes too slowly to solve by iteration, and is too densely linked to "
            f"eliminate: its factors could take {8 * size**2 / 1e9:,.1f} GB. Use at most {MOST_DENSE:,} states."
        )


def _sparse_order(pattern: sparse.csr_array) -> np.ndarray | None:
    """Along the band if it is narrow, else by minimum degree. States linked to very many others go last."""
    hubs = np.diff(pattern.indptr) > 10 * np.sqrt(pattern.shape[0])
    others = np.flatnonzero(~hubs)
    pattern = pattern[others][:, others]
    order = csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True)
    rank = np.argsort(order)
    rows, columns = pattern.tocoo().coords
    width = np.abs(rank[rows] - rank[columns]).max(initial=0)
    if width > WIDEST_CUT and pattern.nnz > 2.2 * len(others):  # a tree has a wide band, yet does not fill
        return None
    if width > 20:
        # SciPy offers SuperLU's orderings only through a factorisation, so ask for one that drops everything.
        dominant = sparse.csc_array(pattern + sparse.eye_array(len(others)) * len(others))
        found = sparse_linalg.spilu(
            dominant, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True}
        )
        order = np.argsort(found.perm_c)
    return np.concatenate([others[order], np.flatnonzero(hubs)])
