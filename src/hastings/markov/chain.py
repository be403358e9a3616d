"""``MarkovChain``: checks what it is asked, and hands the work to the module for it.

Matrices are row-stochastic: P(x, y) is the probability of a step from x to y, and π(x) P(x, y) is its flow.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from hastings.errors import InputError
from hastings.markov import balance, classes, evolution, matrices, passage, rational, rounding, spectrum
from hastings.markov.graph import Graph, normalised
from hastings.markov.limits import require_memory
from hastings.markov.states import States, as_states
from hastings.markov.stationary import log_law

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StepMoments(NamedTuple):
    """The mean of a step, and of its square (for vectors, its outer product), from each state."""

    first: np.ndarray
    second: np.ndarray

    @property
    def drift(self) -> np.ndarray:
        return self.first

    @property
    def diffusion(self) -> np.ndarray:
        """The Fokker-Planck coefficient, half of the second moment."""
        return self.second / 2


class MarkovChain:
    """A finite chain, from a dense or sparse matrix ``P``. Given ``Fraction``s, its laws and flows are exact.

    ``states`` are labels, numbers or vectors, by default ``0..n-1``. With ``columns=True`` each column of ``P`` is a
    "from" state. Rows that miss 1 by no more than rounding explains are rescaled, with a warning; ``rescale=True``
    divides every row by its sum, as for a table of counts. Results are in the order of ``states``, and
    are computed on first use.
    """

    def __init__(self, P: Any, states: Any = None, *, columns: bool = False, rescale: bool = False) -> None:
        if hasattr(P, "columns"):
            P, labels = matrices.from_frame(P)
            states = labels if states is None else states
        matrix = matrices.as_square(P)
        if columns:
            matrix = matrices.as_square(matrix.T)
        size = matrix.shape[0]
        listed = States(np.arange(size)) if states is None else as_states(states)
        if len(listed) != size:
            raise InputError(f"The matrix has {size:,} rows, but {len(listed):,} states are listed.")

        def name(place: int) -> str:
            return repr(listed[place])

        if rounding.misses_one(matrix):
            matrix = matrices.as_square(rounding.fit_rows(matrix, name, None, columns, rescale, stacklevel=3))
        graph = matrices.as_graph(matrix, name)
        self._hold(graph, listed, not sparse.issparse(matrix), matrix if matrix.dtype == object else None)

    def _hold(self, graph: Graph, states: States, dense: bool, fractions: np.ndarray | None = None) -> None:
        self._graph, self._states, self._dense, self._fractions = graph, states, dense, fractions
        self._blocks: dict[int, spectrum.ClassBlock] = {}

    @staticmethod
    def read(path: str | PathLike[str], *, columns: bool = False, rescale: bool = False) -> "MarkovChain":
        """Read CSV, TSV, ``.npy``, ``.npz`` or Matrix Market. Rounding is judged by the printed digits."""
        from hastings.markov.files import read_matrix

        return MarkovChain(*read_matrix(path, columns, rescale))

    def __repr__(self) -> str:
        size = len(self._states)
        return f"<{type(self).__name__} on {size:,} states: {self._states.describe(range(size), most=4)}>"

    @cached_property
    def matrix(self) -> Any:
        """A NumPy array, of fractions if the chain is exact, or a SciPy CSR array."""
        return self._graph.as_matrix(self._dense) if self._fractions is None else self._fractions.copy()

    @property
    def states(self) -> Any:
        """An array of numbers or vectors, or a list of labels."""
        return self._states.values.copy()

    # Structure

    @cached_property
    def _partition(self) -> tuple[np.ndarray, np.ndarray]:
        return classes.partition(self._graph)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        return classes.members(self._partition[0])

    @cached_property
    def _closed(self) -> list[int]:
        return np.flatnonzero(self._partition[1]).tolist()

    @cached_property
    def _periods(self) -> np.ndarray:
        return classes.periods(self._graph, self._partition[0])

    def _block(self, label: int) -> spectrum.ClassBlock:
        if label not in self._blocks:
            graph, log_exits = classes.class_graph(self._graph, self._members[label])
            self._blocks[label] = spectrum.ClassBlock(graph, log_exits, log_law(graph))
        return self._blocks[label]

    @cached_property
    def classes(self) -> list[classes.CommunicatingClass]:
        """The communicating classes, with their ``states``, ``closed`` and ``period``. Open ones are transient."""
        return [
            classes.CommunicatingClass(tuple(self._states[place] for place in places), bool(closed), int(period))
            for places, closed, period in zip(self._members, self._partition[1], self._periods, strict=True)
        ]

    @property
    def is_irreducible(self) -> bool:
        return len(self._partition[1]) == 1

    @property
    def period(self) -> int:
        """For several closed classes, the least common multiple of their periods."""
        return math.lcm(*self._periods[self._closed].tolist())

    # Stationary laws and balance

    def _only_class(self, wanted: str) -> int:
        if len(self._closed) > 1:
            listed = "; ".join("{" + self._states.describe(self._members[label]) + "}" for label in self._closed[:6])
            raise InputError(
                f"{wanted} needs a single stationary law, but the chain has {len(self._closed):,} closed classes, each "
                f"with its own: {listed}{'; ...' * (len(self._closed) > 6)}. See stationary_laws and classes."
            )
        return self._closed[0]

    def _class_law(self, label: int) -> np.ndarray:
        if self._fractions is None:
            return np.exp(self._block(label).log_law)
        return rational.exact_law(self._fractions[np.ix_(self._members[label], self._members[label])])

    @cached_property
    def _log_mixture(self) -> np.ndarray:
        """The stationary law that gives each closed class the same weight."""
        logs = np.full(len(self._states), -np.inf)
        for label in self._closed:
            logs[self._members[label]] = self._block(label).log_law - math.log(len(self._closed))
        return logs

    @cached_property
    def _laws(self) -> np.ndarray:
        shape = len(self._closed), len(self._states)
        require_memory(8 * math.prod(shape), f"{shape[0]:,} laws on {shape[1]:,} states", "See classes instead.")
        laws = np.zeros(shape) if self._fractions is None else rational.zeros(*shape)
        for law, label in zip(laws, self._closed, strict=True):
            law[self._members[label]] = self._class_law(label)
        return laws

    @property
    def stationary_laws(self) -> np.ndarray:
        """One row for each closed class. Every stationary law is a mixture of these."""
        return self._laws.copy()

    @property
    def stationary(self) -> np.ndarray:
        """The stationary law. It is an error if there are several."""
        self._only_class("stationary")
        return self._laws[0].copy()

    @property
    def log_stationary(self) -> np.ndarray:
        """Its logarithm, which stays accurate below the smallest float."""
        self._only_class("log_stationary")
        return self._log_mixture.copy()

    @cached_property
    def is_reversible(self) -> bool:
        """Whether detailed balance holds for the chain's own stationary laws, which may not be the intended target."""
        if self._fractions is not None:
            return self.balance(self._laws.sum(axis=0)).detailed
        return all(self._block(label).reversible for label in self._closed)

    def balance(self, weights: Any = None, *, log: bool = False) -> balance.Balance:
        """Test detailed and global balance against ``weights``, which need not be normalised, and give the flows.

        With ``log=True`` they are log weights. Left out, they are the chain's own stationary law.
        """
        if weights is None:
            exact = self._fractions is not None
            return self.balance(self._laws.sum(axis=0) if exact else self._log_mixture, log=not exact)
        weights = self._states.listed(weights)
        floats = self._states.evaluate(weights, "weights")
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = floats if log else np.log(floats)
        if not np.isfinite(logs.max()):
            raise InputError("weights must be finite, not negative and not all zero. For log weights, pass log=True.")
        if self._fractions is not None and not log and all(map(matrices.is_exact, weights)):
            law = matrices.as_fractions(weights)
            return balance.exact_balance(self._graph, self._states, (law / law.sum())[:, None] * self._fractions)
        logs = normalised(logs)
        flows = sparse.diags_array(np.exp(logs)) @ self._graph.as_matrix(self._dense)
        return balance.float_balance(self._graph, self._states, logs, flows)

    # Speed of convergence

    @cached_property
    def _transient_gap(self) -> float:
        """1 minus the largest eigenvalue of the transient states."""
        labels, closed = self._partition
        single = np.bincount(labels) == 1
        gaps = [spectrum.spectral_gap(self._block(int(label))) for label in np.flatnonzero(~closed & ~single)]
        return float(min([self._graph.leave[(single & ~closed)[labels]].min(initial=math.inf), *gaps]))

    @cached_property
    def spectral_gap(self) -> float:
        """1 - λ₂, where λ₂ is the second largest real part of an eigenvalue."""
        if len(self._closed) > 1 or len(self._states) == 1:
            return float(len(self._states) == 1)
        return min(spectrum.spectral_gap(self._block(self._closed[0])), self._transient_gap)

    @cached_property
    def absolute_gap(self) -> float:
        """1 - max |λ|, once one eigenvalue 1 is removed. The law at step t converges at this rate."""
        if len(self._closed) > 1 or self.period > 1:
            return 0.0
        return min(spectrum.absolute_gap(self._block(self._closed[0])), self._transient_gap, 1.0)

    @property
    def eigenvalues(self) -> np.ndarray:
        """All eigenvalues, by falling real part."""
        parts = [self._block(label).eigenvalues for label in range(len(self._members))]
        return 1 - np.sort(np.concatenate([np.zeros(len(self._closed)), *parts]))

    def _start(self, start: Any, name: str = "start") -> np.ndarray:
        if (place := self._states.find(start)) >= 0:
            return (np.arange(len(self._states)) == place).astype(float)
        if not isinstance(start, dict) and np.shape(start) != (len(self._states),):
            raise self._states.unknown(start, f"{name} must be a state, or a probability for each state")
        law = self._states.evaluate(start, name)
        if not (law.min() >= 0 and abs(law.sum() - 1) <= 1e-6):
            raise InputError(f"As a law, {name} must sum to 1 and not be negative, but it sums to {law.sum():.9g}.")
        return law / law.sum()

    def _laws_at(self, start: Any, steps: int | Sequence[int], width: int) -> Iterator[np.ndarray]:
        if np.ndim(steps) == 0:
            count = _count(steps, "steps") + 1
            require_memory(8 * count * width, f"The result for {count:,} steps", "List only the steps that you need.")
            return evolution.laws_at(self._graph, self._start(start), range(count))
        times = [_count(time, "Each step") for time in np.asarray(steps, object)]
        if not times or times != sorted(times):
            raise InputError("steps must be a number of steps, or a list of steps in rising order.")
        return evolution.laws_at(self._graph, self._start(start), times)

    def evolve(self, start: Any, steps: int | Sequence[int]) -> np.ndarray:
        """The law at steps ``0..steps``, or at each listed step, one to a row. ``start`` is a state or a law."""
        size = len(self._states)
        return np.fromiter(self._laws_at(start, steps, size), (float, (size,)))

    def distance(self, start: Any, steps: int | Sequence[int], to: Any = None) -> np.ndarray:
        """The total-variation distance at those steps from the law ``to``.

        That is by default the stationary law or, if there are several, their equal mixture.
        """
        law = np.exp(self._log_mixture) if to is None else self._start(to, "to")
        return np.fromiter((evolution.total_variation(now, law) for now in self._laws_at(start, steps, 1)), float)

    def mixing_time(self, eps: float = 0.25, start: Any = None) -> int | float:
        """The first step with a distance of at most ``eps``, from the worst state or from ``start``; or infinity."""
        if not (isinstance(eps, Real) and 1e-13 <= float(eps) < 1):
            raise InputError(f"eps must be at least 1e-13, where rounding sets in, and below 1, not {eps!r}.")
        law, first = np.exp(self._log_mixture), None if start is None else self._start(start)
        if len(self._closed) > 1:
            return math.inf
        if self.period > 1 and not evolution.ever_within(self._graph, law, float(eps), first, self.period):
            return math.inf
        return evolution.mixing_time(self._graph, law, float(eps), first)

    # Time averages

    def _moments(self, values: Any) -> tuple[float, float]:
        """The asymptotic and the plain variance. With several closed classes, each has the same weight."""
        values, law = self._states.evaluate(values, "values"), np.exp(self._log_mixture)
        values[np.isneginf(self._log_mixture)] = 0.0
        for place in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(f"values must be finite, but is {values[place]} at the state {self._states[place]!r}.")
        variance = float(law @ passage.centred(law, values) ** 2)
        parts = [(self._block(label), values[self._members[label]]) for label in self._closed]
        means = [np.exp(block.log_law) @ part for block, part in parts]
        if np.ptp(means) > 1e-12 * np.abs(values).max():
            return math.inf, variance
        each = [passage.asymptotic_variance(*block.solver, np.exp(block.log_law), part) for block, part in parts]
        return float(np.mean(each)), variance

    def asymptotic_variance(self, values: Any) -> float:
        """The limit of t times the variance of an average over t steps. ``values`` is an array or a function."""
        return self._moments(values)[0]

    def autocorrelation_time(self, values: Any) -> float:
        """τ = 1 + 2 Σ ρₖ, the number of steps that are worth one independent draw."""
        asymptotic, variance = self._moments(values)
        if variance == 0:
            raise InputError("values is constant under the stationary law, so it has no autocorrelation time.")
        return asymptotic / variance

    # Steps and passages

    def jump_chain(self) -> "MarkovChain":
        """The chain seen only when it changes state. Its law is ∝ π(x) (1 - P(x, x)). An absorbing state stays so."""
        graph = self._graph
        log_leave = graph.log_into(np.ones(graph.size, bool))
        stuck = np.isneginf(log_leave)
        if self._fractions is not None:
            moves = self._fractions.copy()
            np.fill_diagonal(moves, matrices.as_fractions(stuck.astype(int)))
            return MarkovChain(moves / moves.sum(axis=1, keepdims=True), self._states)
        logs = graph.logs - log_leave[graph.rows]
        values = np.divide(graph.values, graph.leave[graph.rows], out=np.exp(logs), where=graph.values > 1e-300)
        chain = MarkovChain.__new__(MarkovChain)
        jumps = Graph(graph.rows, graph.columns, values, logs, stuck.astype(float), graph.log_floor)
        chain._hold(jumps, self._states, self._dense)
        return chain

    def step_moments(self) -> StepMoments:
        """The first two moments of a step from each state, which give its ``drift`` and ``diffusion``."""
        if self._states.labelled:
            raise InputError("step_moments needs states that are numbers or vectors, but these are labels.")
        graph = self._graph
        jumps = [column[graph.columns] - column[graph.rows] for column in self._states.points.T]
        first = np.array([graph.row_sums(graph.values * a) for a in jumps]).T
        second = np.array([[graph.row_sums(graph.values * a * b) for a in jumps] for b in jumps]).T
        return (
            StepMoments(first, second)
            if np.ndim(self._states.values) == 2
            else StepMoments(first[:, 0], second[:, 0, 0])
        )

    def _set(self, chosen: Any, name: str) -> np.ndarray:
        mask = self._states.mask(chosen, name)
        if not mask.any():
            raise InputError(f"{name} holds no state.")
        return mask

    def hitting_times(self, to: Any) -> np.ndarray:
        """The mean number of steps from each state to the set ``to``: 0 inside it, infinite if it may be missed.

        A set is a state, a list of states, a boolean mask or a function that says which states belong.
        """
        return passage.hitting_times(self._graph, self._set(to, "to"))

    def hitting_variances(self, to: Any) -> np.ndarray:
        """The variance of that number of steps."""
        return passage.hitting_times(self._graph, self._set(to, "to"), variance=True)

    def committor(self, a: Any, b: Any) -> np.ndarray:
        """The probability, from each state, of reaching the set ``b`` before the set ``a``."""
        a, b = self._set(a, "a"), self._set(b, "b")
        if (a & b).any():
            raise InputError(f"a and b must not overlap, but both hold {self._states.describe(np.flatnonzero(a & b))}.")
        return passage.committor(self._graph, a, b)

    def simulate(self, steps: int, start: Any = None, *, walkers: int | None = None, seed: int | None = None) -> Any:
        """The states at steps ``0..steps``, from a state or a law, by default the stationary one.

        With ``walkers``, there is one path in each row.
        """
        from hastings.markov.simulation import paths

        steps, count = _count(steps, "steps"), 1 if walkers is None else _count(walkers, "walkers", least=1)
        values = self._states.values
        table = np.fromiter(values, object) if isinstance(values, list) else values
        size = count * (steps + 1) * (4 + table[:1].nbytes) + 100 * count
        require_memory(size, f"{count:,} paths of {steps:,} steps", "Ask for fewer steps or walkers.")
        if start is None:
            self._only_class("simulate with no start")
        law = np.exp(self._log_mixture) if start is None else self._start(start)
        places = paths(self._graph, law, steps, count, None if seed is None else _count(seed, "seed"))
        return table[places[0] if walkers is None else places]

    def plot(self) -> "Figure":
        """The matrix, the flows, the eigenvalues and the distance from the stationary law against time."""
        from hastings.markov.overview import plot

        return plot(self, self._graph, self._states, np.exp(self._log_mixture))


def _count(value: Any, name: str, least: int = 0) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
