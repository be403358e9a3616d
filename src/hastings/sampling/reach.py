"""Whether a move made of tables, or of lattice steps, can reach every state that the target gives weight to."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.model.kinds import snap
from hastings.moves.program import Program
from hastings.proposals import Lattice, Table
from hastings.proposals.rearranging import Rearrangement

MOST_WEIGHED = 1_000_000
MOST_SITES = {True: 100_000, False: 200}
"""Of a bounded lattice, by whether the log-density is compiled. Each costs a call."""

Graph = tuple[np.ndarray, np.ndarray]
"""States in order, and the ``(2, n)`` places of those that a step joins both ways."""


def unreachable(trials: Trials, program: Program, listed: int | None) -> list[str]:
    """A problem for each coordinate whose states are not joined up. ``listed`` counts those of a ready target."""
    space, problems = program.space, []
    for j in np.flatnonzero(space.discrete).tolist():
        proposals: Any = [part.proposal for part in program.parts if j in part.on]
        graph = None
        if all(isinstance(proposal, Table) for proposal in proposals):
            graph = _of_tables(proposals)
        elif space.dim == 1 and all(isinstance(proposal, Lattice) for proposal in proposals):
            graph = _of_lattices(trials, program, proposals, listed)
        if graph and len(missed := _missed(trials, program, j, *graph)):
            shown = [repr(space.labels[int(state)]) if space.labels else f"{state:g}" for state in missed[:5]]
            problems.append(
                f"The chain cannot reach every state: from its start, {space.names[j]} never gets to {', '.join(shown)}"
                f"{f' or {len(missed) - 5} more' * (len(missed) > 5)}. Give the move a way there and back: a step that "
                "cannot be undone is rejected, and so is one to a state of no weight."
            )
    return problems + list(_only_rearranged(program))


def _only_rearranged(program: Program) -> Iterator[str]:
    """A start that the user gave says which values to rearrange. One from the prior says nothing."""
    layout, candidates = program.space.layout, program.site.candidates
    for each in layout.free if layout and candidates else ():
        assert layout and candidates
        place = layout.places[each.name]
        parts = [part for part in program.parts if any(place.start <= j < place.stop for j in part.on)]
        values = np.sort(candidates.points[:, place])
        if all(isinstance(part.proposal, Rearrangement) for part in parts) and (values != values[0]).any():
            yield (
                f"The chain cannot reach every state: {each.name} is only ever rearranged, so it keeps the values of a "
                "random start. Add a move that changes them, such as proposals.Flip(), or give it a start."
            )


def _of_tables(tables: list[Table]) -> Graph:
    states, edges = np.unique(np.concatenate([table.coded for table in tables])), []
    for table in tables:
        places, both_ways = np.searchsorted(states, table.coded), (table.matrix > 0).multiply(table.matrix.T > 0)
        edges.append(places[np.array(both_ways.nonzero())])
    return states, np.hstack(edges)


def _of_lattices(trials: Trials, program: Program, lattices: list[Lattice], listed: int | None) -> Graph | None:
    """None if the sites are too many to weigh."""
    space, start = program.space, program.start[0, 0]
    (low,), (high,), (unit,) = *space.limits, space.unit
    strides = np.rint([np.ravel(lattice.spacing)[0] / unit for lattice in lattices]).astype(int)
    if listed:
        low, high = max(low, 0), min(high, listed - 1)
    else:  # a spacing of 2 says that the even sites are the states
        unit, strides = unit * np.gcd.reduce(strides), strides // np.gcd.reduce(strides)
    if not high < low + unit * MOST_SITES[trials.model.compiled[0]]:
        return None
    steps = np.arange(np.ceil((low - start) / unit), np.floor((high - start) / unit) + 1)
    states = snap.py_func(start + unit * steps, space.origin[0], space.unit[0])
    return states, np.hstack([np.arange(max(len(states) - k, 0)) + np.array([[0], [k]]) for k in strides])


def _missed(trials: Trials, program: Program, j: int, states: np.ndarray, ends: np.ndarray) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    space = program.space
    weighty = (states > space.limits[0, j]) & (states < space.limits[1, j])
    if space.dim == 1 and len(states) <= MOST_WEIGHED:  # otherwise a state's weight depends on the other coordinates
        weighty = trials.log_density(states[:, None]) > -np.inf
    ends = ends[:, weighty[ends].all(axis=0)]
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(states),) * 2)
    classes = connected_components(graph, directed=False)[1]
    return states[weighty & (classes != classes[np.searchsorted(states, program.start[0, j])])]
