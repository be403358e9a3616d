"""From a target, its states and a move to the chain that a run would make."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from hastings.compile.call import Call
from hastings.compile.python import Density, ErrorLog
from hastings.errors import DensityError, InputError, TooLargeError
from hastings.exact import fractions, kernels
from hastings.exact.kernels import TransitionKernel
from hastings.exact.mesh import Mesh, lay_mesh, list_proposals
from hastings.exact.offers import count_offers, offers
from hastings.exact.pairs import require_room
from hastings.markov import MarkovChain, rational
from hastings.markov.balance import Balance
from hastings.markov.graph import Graph, normalised
from hastings.markov.matrices import as_fractions, as_graph, log_fractions
from hastings.markov.states import States, as_states
from hastings.model.space import read_block
from hastings.moves import Cycle, Gibbs, Metropolis, Mixture, Move
from hastings.moves.compositions import as_move, descend
from hastings.proposals import Table
from hastings.targets import Target

POWERS = {"include": 1, "omit": 0, "invert": -1}


class ExactChain(MarkovChain):
    """A chain that also knows the target that it was built for."""

    target: np.ndarray
    """The target's probability for each state or cell, among those listed."""
    log_target: np.ndarray
    cell_sizes: np.ndarray
    """Divide a law by these for its density. They are 1 for discrete states."""

    def __init__(self, states: States, kernel: TransitionKernel, masses: "_Masses", cell_sizes: np.ndarray) -> None:
        if masses.weights is None:
            graph = kernel.steps
            self._hold(graph, states, dense=np.count_nonzero(graph.values) > graph.size**2 / 8)
        else:
            self._hold(as_graph(kernel.steps, str), states, True, kernel.steps)
        self._tally, self.cell_sizes, self.log_target = kernel.tally, cell_sizes, normalised(masses.logs)
        self.target = np.exp(self.log_target) if masses.weights is None else masses.weights / masses.weights.sum()

    @property
    def acceptance_rate(self) -> Any:
        """The share of proposals that are accepted in equilibrium, counting a proposal of the current state.

        A chain with several stationary laws is taken to start from its target.
        """
        accepted, made = (self.stationary if len(self._closed) == 1 else self.target) @ self._tally
        return accepted / made if self._fractions is not None else min(float(accepted / made), 1.0)

    @property
    def acceptance_by_state(self) -> np.ndarray:
        """For each state, the share of its proposals that are accepted. A new point in the same cell may be one."""
        return self._tally[:, 0] / self._tally[:, 1]

    def balance(self, weights: Any = None, *, log: bool = False) -> Balance:
        """As for any chain, but ``weights`` is by default the target."""
        if weights is None:
            weights, log = (self.log_target, True) if self._fractions is None else (self.target, False)
        return super().balance(weights, log=log)


def transition_matrix(
    log_density: Callable[..., Any],
    states: Any,
    args: Any = (),
    *,
    move: Any,
    bounds: Any = None,
    hastings_term: str = "include",
) -> ExactChain:
    """The chain that ``move`` makes on ``states``, which are labels, numbers or vectors, in any order.

    Candidates that are not listed are rejected. For real steps, each state stands for the cell around it.
    ``hastings_term`` may also be ``"omit"`` or ``"invert"``, to see the law that this mistake gives.
    """
    if not callable(log_density) or isinstance(log_density, type):
        raise InputError(f"log_density must be a function of x, not {log_density!r}.")
    if hastings_term not in POWERS:
        raise InputError(f"hastings_term must be one of {', '.join(map(repr, POWERS))}, not {hastings_term!r}.")
    move, listed = as_move(move), as_states(states)
    args = () if args is None else tuple(args) if isinstance(args, tuple | list) else (args,)
    moves = [inner for inner, _ in descend(move)]
    for inner in moves:
        if not isinstance(inner, Metropolis | Gibbs | Cycle | Mixture):
            raise InputError(
                f"{type(inner).__name__} does not state its probabilities, so it has no transition matrix. "
                "Test it with hastings.audit."
            )
    tables = [inner.proposal for inner in moves if isinstance(inner, Metropolis) and isinstance(inner.proposal, Table)]
    mesh = lay_mesh(listed, move, tables, bounds, args)
    allowed = mesh.space.contains(mesh.points)
    if not allowed.any():
        raise InputError(f"None of the listed states is inside the bounds {bounds!r}.")
    bounded = mesh.subset(allowed)
    require_room(max(count_offers(each, bounded, on) for each, on in list_proposals(move, mesh.space)), len(mesh))
    masses = _masses(log_density, mesh, listed, fractions.exact_weights(log_density, moves))
    support = masses.logs > -np.inf
    inside = _Masses(masses.logs[support], None if masses.weights is None else masses.weights[support])
    kernel = _kernel(move, mesh.subset(support), inside, POWERS[hastings_term])
    return ExactChain(listed, _on_all_states(kernel, support, masses.logs.argmax()), masses, mesh.widths.prod(axis=1))


@dataclass(frozen=True, eq=False)
class _Masses:
    """The target's unnormalised mass on each state: its logarithm and, for an exact chain, the fraction itself."""

    logs: np.ndarray
    weights: np.ndarray | None


def _masses(log_density: Any, mesh: Mesh, states: States, table: np.ndarray | None) -> _Masses:
    space, weights = mesh.space, None
    inside = space.contains(mesh.points)
    if table is not None and space.integer.all() and space.scalar:
        if len(mesh) > fractions.MOST_STATES:
            raise TooLargeError(
                f"Exact fractions are for at most {fractions.MOST_STATES:,} states, not {len(mesh):,}. Use floats."
            )
        places = mesh.points[:, 0].astype(int)
        inside &= (places >= 0) & (places < len(table))
        weights = rational.zeros(len(mesh))
        weights[inside] = table[places[inside]]
        logs = log_fractions(weights)
    else:
        logs = np.full(len(mesh), -np.inf)
        logs[inside] = _evaluate(log_density, mesh.subset(inside), states)
    if logs.max() == -np.inf:
        raise InputError("None of the listed states has a finite log-density.")
    return _Masses(logs - logs.max() + np.log(mesh.widths).sum(axis=1), weights)


def _evaluate(log_density: Any, mesh: Mesh, states: States) -> np.ndarray:
    space, function = mesh.space, log_density
    labels = space.labels or (states.values if states.labelled else ())
    if len(labels) and not (isinstance(log_density, Target) and log_density.discrete):

        def function(row: int, *args: Any) -> Any:
            return log_density(labels[row], *args)

    logs = np.empty((1, len(mesh)))
    with np.errstate(all="ignore"):
        density = Density(Call(function, (space.port,), args=mesh.args), "The log-density", space.show)
        density(mesh.points.T, logs, logs, None, ErrorLog())
    if (infinite := logs[0] == np.inf).any():
        raise DensityError(f"The log-density is +inf at {space.show(mesh.points[infinite.argmax()])}.")
    if (undefined := np.isnan(logs[0])).any():
        example = space.show(mesh.points[undefined.argmax()])
        message = f"The log-density is NaN at {undefined.sum():,} states, such as {example}. They are never accepted."
        warnings.warn(message, stacklevel=4)
    return np.where(undefined, -np.inf, logs[0])


def _kernel(move: Move, mesh: Mesh, masses: _Masses, power: int) -> TransitionKernel:
    weights = masses.weights
    parts = [_kernel(inner, mesh, masses, power) for inner in move.children]
    if isinstance(move, Cycle):
        if weights is not None:
            return reduce(fractions.followed_by, parts)
        return reduce(lambda first, second: kernels.followed_by(first, second, masses.logs), parts)
    if isinstance(move, Mixture):
        shares = as_fractions([weight for weight in move.weights if weight > 0])
        shares /= shares.sum()
        return kernels.mixture(parts, shares.astype(float)) if weights is None else fractions.mixture(parts, shares)
    assert isinstance(move, Gibbs | Metropolis)
    on = read_block(move.on, mesh.space.names)
    if isinstance(move, Gibbs):
        return kernels.gibbs(mesh, on, masses.logs) if weights is None else fractions.gibbs(weights)
    offered = offers(move.proposal, mesh, on, masses.logs)
    if weights is not None:
        return fractions.metropolis(move, offered, mesh, weights, power)
    if offered.excess is not None and (excess := np.exp(normalised(masses.logs)) @ offered.excess) > 0.02:
        warnings.warn(
            f"The mesh is too coarse for {type(move.proposal).__name__}'s step: its density sums to {1 + excess:.3g} "
            "over the cells. Rates and times will be off. Use cells that are narrower than the step.",
            stacklevel=3,
        )
    return kernels.metropolis(offered, masses.logs, np.log(mesh.widths).sum(axis=1), move.rule == "barker", power)


def _on_all_states(kernel: TransitionKernel, support: np.ndarray, mode: Any) -> TransitionKernel:
    """No run starts on a state of zero density, so its row is free. A step to the mode leaves every gap as it is."""
    if support.all():
        return kernel
    size, kept, empty = len(support), np.flatnonzero(support), np.flatnonzero(~support)
    tally = np.ones((size, 2), kernel.tally.dtype)
    tally[kept] = kernel.tally
    if not isinstance(kernel.steps, Graph):
        steps = rational.zeros(size, size)
        steps[np.ix_(kept, kept)] = kernel.steps
        steps[empty, mode] += 1
        return TransitionKernel(steps, tally)
    graph, stay = kernel.steps, np.zeros(size)
    stay[kept] = graph.stay
    rows, at = kept[graph.rows].astype(np.int32), np.searchsorted(kept[graph.rows], empty)
    entries = [(rows, empty), (kept[graph.columns].astype(np.int32), mode), (graph.values, 1.0), (graph.logs, 0.0)]
    rows, columns, values, logs = (np.insert(old, at, new) for old, new in entries)
    return TransitionKernel(Graph(rows, columns, values, logs, stay, -np.inf), tally)
