"""Detailed and global balance, judged relative to the flows themselves: a tiny flow counts as much as a large one."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hastings.markov.graph import EPSILON, Graph, log_sums
from hastings.markov.states import States

TOLERANCE = 1e-10


@dataclass(frozen=True)
class Balance:
    """How a chain treats a law π. An error is |a - b| / max(a, b) for two flows that should be equal."""

    detailed: bool
    """Whether π(x) P(x, y) = π(y) P(y, x) for every pair."""
    stationary: bool
    """Whether the flow into each state equals the flow out of it."""
    worst_pair: tuple[Any, Any] | None
    """The pair with the largest error, the larger flow leading from the first. None if nothing flows."""
    worst_flows: tuple[Any, Any] | None
    """The flow from the first of that pair to the second, and back."""
    detailed_error: float
    stationary_error: float
    flows: Any = field(repr=False)
    """π(x) P(x, y), in the form of the chain's matrix."""


def edge_imbalance(graph: Graph, log_law: np.ndarray) -> np.ndarray:
    """For each edge, log(its flow / the flow back), less what rounding can explain. Zero where nothing flows."""
    here, there = log_law[graph.rows], log_law[graph.columns]
    back = graph.backward(graph.logs, -np.inf)
    # A step back that should be too small for a float may have been rounded, even to zero.
    back = np.maximum(back, graph.log_floor)
    with np.errstate(invalid="ignore"):
        excess = (here - there) + (graph.logs - back)
        slack = 8 * EPSILON * (np.abs(here) + np.abs(there) + np.abs(graph.logs) + np.abs(back))
        excess = np.where(excess == np.inf, excess, excess - slack)
    excess[np.isneginf(here) | (graph.logs <= graph.log_floor)] = 0.0
    return excess


def state_imbalance(graph: Graph, log_law: np.ndarray) -> np.ndarray:
    """For each state, |log(flow in / flow out)|, less what rounding can explain."""
    edges = np.isfinite(log_law)[graph.rows]
    flows = log_law[graph.rows[edges]] + graph.logs[edges]
    inflow, outflow = (log_sums(ends[edges], flows, graph.size) for ends in (graph.columns, graph.rows))
    with np.errstate(invalid="ignore"):
        excess = np.abs(inflow - outflow)
        excess = np.where(excess == np.inf, excess, excess - 16 * EPSILON * np.abs(inflow))
    return np.where(inflow == outflow, 0.0, excess)


def float_balance(graph: Graph, states: States, log_law: np.ndarray, flows: Any) -> Balance:
    excess = edge_imbalance(graph, log_law)
    detailed_error = _as_error(excess)
    detailed = detailed_error <= TOLERANCE
    stationary_error = _as_error(state_imbalance(graph, log_law))
    if detailed:  # which implies global balance, also where entries have underflowed
        stationary_error = min(stationary_error, detailed_error)
    flowing = np.isfinite(log_law)[graph.rows]
    pair = None
    if flowing.any():
        # Among pairs that are equally wrong, such as one-way steps, the one with the most flow says the most.
        tied = np.flatnonzero(flowing & (excess >= excess[flowing].max() - TOLERANCE))
        edge = tied[(log_law[graph.rows[tied]] + graph.logs[tied]).argmax()]
        pair = graph.rows[edge], graph.columns[edge]
    stationary = stationary_error <= TOLERANCE
    return Balance(detailed, stationary, *_worst(states, flows, pair), detailed_error, stationary_error, flows)


def exact_balance(graph: Graph, states: States, flows: np.ndarray) -> Balance:
    """The same verdicts for flows that are fractions, with no tolerance."""
    there, back = flows[graph.rows, graph.columns], flows[graph.columns, graph.rows]
    errors = [((a - b) / a, a, edge) for edge, (a, b) in enumerate(zip(there, back, strict=True)) if a > 0]
    error, _, edge = max(errors, key=lambda item: item[:2], default=(0, 0, None))
    pair = None if edge is None else (graph.rows[edge], graph.columns[edge])
    staying = flows.diagonal()
    totals = zip(flows.sum(axis=0) - staying, flows.sum(axis=1) - staying, strict=True)
    drift = max((abs(a - b) / max(a, b) for a, b in totals if a != b), default=0)
    return Balance(error == 0, drift == 0, *_worst(states, flows, pair), float(error), float(drift), flows)


def _as_error(log_ratios: np.ndarray) -> float:
    return float(0.0 - np.expm1(-log_ratios.max(initial=0.0)))


def _worst(states: States, flows: Any, pair: tuple[int, int] | None) -> tuple[Any, Any]:
    if pair is None:
        return None, None
    x, y = pair
    both = np.array([flows[x, y], flows[y, x]]).tolist()
    return (states[x], states[y]), tuple(both)
