"""Whether a move made of tables can reach every state that the target gives weight to."""

import numpy as np

from hastings.backends.trials import Trials
from hastings.moves.program import Program
from hastings.proposals import Table

MOST_WEIGHED = 1_000_000


def unreachable(trials: Trials, program: Program) -> list[str]:
    """A problem for each coordinate that only tables move, and whose states they do not join up."""
    space, problems = program.space, []
    for j in np.flatnonzero(space.listed):
        tables = [part.proposal for part in program.parts if j in part.on]
        if all(isinstance(table, Table) for table in tables) and len(missed := _missed(trials, program, j, tables)):  # type: ignore[arg-type]
            shown = [repr(space.labels[int(state)]) if space.labels else f"{state:g}" for state in missed[:5]]
            problems.append(
                f"The chain cannot reach every state: from its start, {space.names[j]} never gets to {', '.join(shown)}"
                f"{f' or {len(missed) - 5} more' * (len(missed) > 5)}. Give the table a way there and back, since a "
                "move that cannot be undone is rejected."
            )
    return problems


def _missed(trials: Trials, program: Program, j: int, tables: list[Table]) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    space = program.space
    states = np.unique(np.concatenate([table.coded for table in tables]))
    weighty = (states > space.limits[0, j]) & (states < space.limits[1, j])
    if space.dim == 1 and len(states) <= MOST_WEIGHED:  # otherwise a state's weight depends on the other coordinates
        weighty = trials.log_density(states[:, None]) > -np.inf
    edges = []
    for table in tables:
        places, both_ways = np.searchsorted(states, table.coded), (table.matrix > 0).multiply(table.matrix.T > 0)
        edges.append(places[np.array(both_ways.nonzero())])
    ends = np.hstack(edges)
    ends = ends[:, weighty[ends].all(axis=0)]
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(states),) * 2)
    classes = connected_components(graph, directed=False)[1]
    return states[weighty & (classes != classes[np.searchsorted(states, program.start[0, j])])]
