"""Gaps, from the eigenvalues μ = 1 - λ of I - P, which keep their digits where λ is close to 1.

The work is done on D^½ (I - P) D^-½, with the stationary law in D. That is symmetric for a reversible chain, and
better conditioned for any other. An eigenvalue that is small beside the rest is found again as a large one of the
inverse, which elimination without subtraction applies accurately.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse import linalg as sparse_linalg

from hastings.errors import TooLargeError
from hastings.markov.balance import TOLERANCE, edge_imbalance
from hastings.markov.graph import Graph
from hastings.markov.limits import ResolutionError, require_memory
from hastings.markov.solver import Solver

Operator = Callable[[np.ndarray], np.ndarray]

SMALL_BESIDE = 1e-4
"""An eigenvalue below this fraction of the matrix's norm has lost four digits."""
MOST_EIGENVALUES = 3000


@dataclass(frozen=True, eq=False)
class ClassBlock:
    """One communicating class: its steps, the chances of leaving it, and its law if leaving were forbidden."""

    graph: Graph
    log_exits: np.ndarray
    log_law: np.ndarray

    @cached_property
    def reversible(self) -> bool:
        return bool(edge_imbalance(self.graph, self.log_law).max(initial=0.0) <= TOLERANCE)

    @cached_property
    def closed(self) -> bool:
        return bool(np.isneginf(self.log_exits).all())

    @cached_property
    def leave(self) -> np.ndarray:
        return self.graph.leave + np.exp(self.log_exits)

    @cached_property
    def scaled(self) -> sparse.csr_array:
        """D^½ (I - P) D^-½."""
        graph = self.graph
        if self.reversible:
            logs = (graph.logs + graph.backward(graph.logs, -np.inf)) / 2
        else:
            logs = graph.logs + (self.log_law[graph.rows] - self.log_law[graph.columns]) / 2
        return sparse.csr_array(sparse.diags_array(self.leave) - graph.as_sparse(np.exp(logs)))

    @cached_property
    def root_law(self) -> np.ndarray:
        """The unit vector that ``scaled`` sends to zero; zeros if there is none."""
        return np.exp(self.log_law / 2) * self.closed

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """Every μ, by rising real part, without the zero of a closed class."""
        size = self.graph.size
        require_memory(24 * size**2, f"All eigenvalues of {size:,} states", "Use fewer states.")
        matrix = self.scaled.toarray()
        values = linalg.eigvalsh(matrix) if self.reversible else np.sort(linalg.eigvals(matrix))
        return values[1:] if self.closed else values

    @cached_property
    def line(self) -> tuple[np.ndarray, np.ndarray] | None:
        """For a birth-death chain: its states along the line, and the square roots of its steps up and down in turn."""
        graph = self.graph
        degrees = np.diff(graph.starts)
        if len(graph.rows) != 2 * (graph.size - 1) or degrees.max() > 2 or graph.reverse.min() < 0:
            return None
        order, _ = csgraph.breadth_first_order(graph.as_sparse(np.ones(len(graph.rows))), degrees.argmin())
        up = graph.starts[order[:-1]]
        up = up + (graph.columns[up] != order[1:])
        return order, np.exp(graph.logs[np.column_stack([up, graph.reverse[up]]).ravel()] / 2)

    @cached_property
    def solver(self) -> tuple[Solver, np.ndarray]:
        """A solver on all states but the likeliest, or on all of a class that is left; and those states."""
        keep = np.ones(self.graph.size, bool)
        if not self.closed:
            return Solver(self.graph, self.log_exits), keep
        keep[self.log_law.argmax()] = False
        return Solver.on(self.graph, keep), keep

    def inverse(self, vector: np.ndarray) -> np.ndarray:
        """Apply the inverse of ``scaled``, away from ``root_law``."""
        (solver, keep), root = self.solver, self.root_law
        result = np.zeros(len(vector))
        result[keep] = solver.solve((vector - root * (root @ vector))[keep], self.log_law[keep] / 2)
        if not np.abs(result).max() < 1e305:
            raise _below_resolution()
        return result - root * (root @ result)

    @cached_property
    def slowest(self) -> np.ndarray:
        """Eigenvalues μ, among them that with the least real part, accurate relative to its size."""
        if self.graph.size == 1:
            return self.leave[: 0 if self.closed else 1]
        if self.line is not None:
            order, roots = self.line
            if self.closed:
                return np.array([_line_eigenvalue(roots, 1)])
            values = linalg.eigvalsh_tridiagonal(self.leave[order], roots[::2] * roots[1::2], "i", (0, 0))
            least = SMALL_BESIDE
        elif self.has_all_eigenvalues:
            values, least = self.eigenvalues, SMALL_BESIDE
        elif self.solver[0].eliminates:
            return _slowest_by_inverse(self)
        else:
            values, least = _slowest_by_iteration(self), SMALL_BESIDE**2
        return values if np.abs(values).min() > least * self.leave.max() else _slowest_by_inverse(self)

    @property
    def has_all_eigenvalues(self) -> bool:
        lanczos_is_quicker = self.reversible and not self.graph.is_full and self.graph.size > 1200
        return self.graph.size <= MOST_EIGENVALUES and not lanczos_is_quicker


def spectral_gap(block: ClassBlock) -> float:
    """1 - λ₂ by real part; for a class that is left, 1 minus its largest eigenvalue. Infinite if there is none."""
    gap = float(block.slowest.real.min(initial=np.inf))
    if not gap > 1e-305:
        raise _below_resolution()
    return gap


def absolute_gap(block: ClassBlock) -> float:
    """1 - max |λ| for an aperiodic class, leaving out λ = 1."""
    gap = spectral_gap(block)
    if not block.closed or block.graph.size == 1:
        return gap
    if block.reversible:
        return gap if 2 * block.graph.stay.min() >= gap else min(gap, _gap_at_minus_one(block))
    slow = _from_circle(block.slowest).min()
    if block.has_all_eigenvalues:
        far = block.eigenvalues[np.abs(block.eigenvalues) > SMALL_BESIDE * block.leave.max()]
    elif block.solver[0].eliminates and np.abs(block.slowest).max() ** 2 * block.graph.stay.min() >= 2 * slow:
        return float(slow)  # Gershgorin's discs keep every eigenvalue that is further from 1 further from the circle
    else:
        far = _arnoldi(block, "LM")
    nearest = _from_circle(far).min(initial=np.inf)
    if nearest < 1e-13 * block.leave.max():
        raise ResolutionError(
            "The absolute gap is below resolution (1e-13), but not zero: the chain is nearly periodic."
        )
    return float(min(slow, nearest))


def _below_resolution() -> ResolutionError:
    return ResolutionError("The gap is below resolution (1e-305), but not zero: some states are almost never left.")


def _from_circle(values: np.ndarray) -> np.ndarray:
    """1 - |1 - μ|, without cancellation at small μ."""
    return (2 * values.real - np.abs(values) ** 2) / (1 + np.abs(1 - values))


def _line_eigenvalue(roots: np.ndarray, index: int) -> float:
    """Eigenvalue ``index`` of a birth-death chain, counting from the zero.

    I - P is BᵀB for a bidiagonal B. Bisection on the tridiagonal form with zero diagonal finds B's singular values
    to high relative accuracy (Demmel and Kahan, 1990), in linear time.
    """
    place, top = len(roots) // 2 + index, roots.max()
    if top == 0:
        return 0.0
    found = linalg.eigvalsh_tridiagonal(np.zeros(len(roots) + 1), roots / top, "i", (place, place), tol=1e-200)
    return float(top * found[0]) ** 2


def _gap_at_minus_one(block: ClassBlock) -> float:
    """1 + the lowest eigenvalue of a reversible chain, or else the smaller of that and the spectral gap."""
    graph, size = block.graph, block.graph.size
    if block.line is not None:
        gap = 2 - _line_eigenvalue(block.line[1], size - 1)
    elif block.has_all_eigenvalues:
        gap = 2 - float(block.eigenvalues[-1])
    else:
        top, converged = _lanczos(block.scaled.dot, size, steps=1500)
        gap = 2 - top if converged else 0.0
    if gap > 1e-6:
        return gap
    # The chain that also flips a bit at every step has the eigenvalues ±λ, so its slowest mode is the one sought.
    staying = np.flatnonzero(graph.stay).astype(np.int32)
    rows, columns = np.concatenate([graph.rows, staying]), np.concatenate([graph.columns, staying])
    order = np.lexsort((columns, rows))
    values = np.tile(np.concatenate([graph.values, graph.stay[staying]])[order], 2)
    logs = np.tile(np.concatenate([graph.logs, np.log(graph.stay[staying])])[order], 2)
    rows, columns = np.append(rows[order], rows[order] + size), np.append(columns[order] + size, columns[order])
    cover = replace(graph, rows=rows, columns=columns, values=values, logs=logs, stay=np.zeros(2 * size))
    return spectral_gap(ClassBlock(cover, np.tile(block.log_exits, 2), np.tile(block.log_law - np.log(2), 2)))


def _slowest_by_iteration(block: ClassBlock) -> np.ndarray:
    if not block.reversible:
        return _arnoldi(block, "LR")
    shift, root = 2 * block.leave.max(), block.root_law
    top, converged = _lanczos(lambda v: shift * (v - root * (root @ v)) - block.scaled @ v, len(root), steps=3000)
    if not converged:
        raise _crowded(len(root))
    return np.array([shift - top])


def _slowest_by_inverse(block: ClassBlock) -> np.ndarray:
    size = block.graph.size
    if block.reversible:
        return np.array([1 / _lanczos(block.inverse, size, steps=max(400, min(1500, 10**8 // size)))[0]])
    if size <= 100:
        inverse = np.array([block.inverse(column) for column in np.eye(size)])
        scale = np.abs(inverse).max()
        values = linalg.eigvals(inverse / scale) * scale
    else:
        values = _leading(block.inverse, size, "LM", count=6, restarts=10)
    return 1 / values[np.abs(values) > 1e-6 * np.abs(values).max()]


def _arnoldi(block: ClassBlock, which: str) -> np.ndarray:
    """The μ of the eigenvalues of P that have the largest real part ("LR") or modulus ("LM"), leaving out 1."""
    root, size = block.root_law, block.graph.size
    return 1 - _leading(lambda v: v - block.scaled @ v - root * (root @ v), size, which, 2, max(10, 10**6 // size))


def _leading(operator: Operator, size: int, which: str, count: int, restarts: int) -> np.ndarray:
    start = np.random.default_rng(0).standard_normal(size)
    matrix = sparse_linalg.LinearOperator((size, size), operator, dtype=float)
    try:
        return sparse_linalg.eigs(
            matrix, count, which=which, v0=start, ncv=40, maxiter=restarts, tol=1e-11, return_eigenvectors=False
        )
    except sparse_linalg.ArpackNoConvergence:
        raise _crowded(size) from None


def _crowded(size: int) -> TooLargeError:
    return TooLargeError(
        f"The leading eigenvalues of these {size:,} states lie too close together to find by iteration. "
        f"Use autocorrelation_time for a time scale, or at most {MOST_EIGENVALUES:,} states."
    )


def _lanczos(operator: Operator, size: int, steps: int) -> tuple[float, bool]:
    """The largest eigenvalue of a symmetric operator, and whether its vector converged too.

    Unlike ARPACK this keeps three vectors, and has an answer at the edge of a crowded spectrum, where no vector
    converges: the relative error there falls as 1/steps².
    """
    vector = np.random.default_rng(0).standard_normal(size)
    vector /= linalg.norm(vector)
    previous, beta, unit = np.zeros(size), 0.0, 0.0
    alphas: list[float] = []
    betas: list[float] = []
    for step in range(steps):
        image = operator(vector)
        unit = unit or linalg.norm(image)
        image = image / unit - beta * previous
        alphas.append(float(vector @ image))
        image -= alphas[-1] * vector
        beta = linalg.norm(image)
        value, ritz = linalg.eigh_tridiagonal(alphas, betas, select="i", select_range=(step, step))
        if beta * abs(ritz[-1, 0]) <= 1e-10 * value[0]:
            return float(value[0] * unit), True
        betas.append(beta)
        previous, vector = vector, image / beta
    return float(value[0] * unit), False
