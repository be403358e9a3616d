"""Moves that leave the target invariant and still do not converge to it: those with a period, or a region unreached."""

from collections.abc import Iterator

import numpy as np

from hastings.auditing.blocks import excludes_values
from hastings.auditing.references import distinct, keys
from hastings.auditing.report import Finding
from hastings.auditing.subject import AuditSubject
from hastings.auditing.terrain import MOST_FILLED, Terrain, list_states
from hastings.moves.compositions import describe
from hastings.moves.program import Program

FEWEST_RETURNS = 250


def periodic(program: Program, period: int) -> Finding:
    message = (
        f"The chain is periodic: it comes back to a state only after a multiple of {period} steps, so its law never "
        "settles. Give the move some chance of staying put."
    )
    return Finding("periodic", describe(program.move), message)


def unreachable(program: Program, coordinates: list[int], detail: str, advice: str) -> Finding:
    names = tuple(program.space.names[j] for j in coordinates)
    message = f"The chain cannot reach every state that the target gives weight to: {detail}. {advice}"
    return Finding("unreachable", describe(program.move), message, coordinates=names)


def find_period(program: Program, path: np.ndarray) -> Iterator[Finding]:
    """``path`` is ``(steps, dim + 1, walkers)``, with no step left out."""
    states = keys(path[:, :-1].transpose(1, 2, 0))
    order = np.argsort(states, axis=1, kind="stable")
    returns = np.diff(order)[np.diff(np.take_along_axis(states, order, axis=1)) == 0]
    if len(returns) > max(FEWEST_RETURNS, states.size / 2) and (period := int(np.gcd.reduce(returns))) > 1:
        yield periodic(program, period)


def find_stuck(terrain: Terrain, windows: list[np.ndarray]) -> Iterator[Finding]:
    """Coordinates that no step changed. A slot that is never needed is not stuck."""
    program = terrain.bench.program
    changed = np.any([(np.diff(window[:, :-1], axis=0) != 0).any(axis=(0, 2)) for window in windows], axis=0)
    changed |= terrain.varies & bool(terrain.pace)
    if terrain.slots:
        changed |= np.isin(terrain.cloud[:, 0], terrain.slots.pads) | (not terrain.slots.padded)
    if len(stuck := np.flatnonzero(~changed).tolist()):
        detail = f"no walker ever moved in {', '.join(program.space.names[j] for j in stuck[:5])}"
        yield unreachable(program, stuck, detail, "Use a smaller step, and one that can be undone.")


def find_gaps(terrain: Terrain, subjects: list[AuditSubject], windows: list[np.ndarray]) -> Iterator[Finding]:
    """Integers that the steps always jump over. ``subjects`` must include every part that moves them."""
    program, space = terrain.bench.program, terrain.bench.space
    hidden = {j for k, part in enumerate(program.parts) if k not in terrain.pilots for j in part.on}
    # Two values, such as spins of ±1, are a choice of coding and not a gap.
    coordinates = [
        j for j in np.flatnonzero(space.integer).tolist() if j not in hidden and len(np.unique(terrain.cloud[j])) > 2
    ]
    changes = {j: [np.diff(window[:, j], axis=0).ravel() for window in windows] for j in coordinates}
    totals = [np.diff(window[:, :-1].sum(axis=1), axis=0).ravel() for window in windows]
    for pilot in terrain.pilots.values():
        steps = {j: row - pilot.x[j] for j, row in pilot.drawn.items() if j in changes}
        totals.append(sum(steps.values(), np.zeros(1)))
        for j, step in steps.items():
            changes[j].append(step)
    watched = [(space.names[j], [j], steps) for j, steps in changes.items()]
    watched += [("the sum of the coordinates", coordinates, totals)] * (len(coordinates) == space.dim > 1)
    for name, among, pieces in watched:
        stride = int(np.gcd.reduce(np.concatenate(pieces).astype(np.int64)))
        if stride > 1 and _weighty_beside(terrain, among[0]):
            if len(among) > 1 and excludes_values(terrain, np.array(among), stride):
                continue  # it is one effect of a constraint that the move is meant to keep, as on a polymer's bonds
            detail = f"{name} only ever changes by a multiple of {stride}"
            yield unreachable(program, among, detail, "Mix in a step of 1.")
            return
    if space.dim == 1 and space.integer[0] and not hidden and space.high[0] - space.low[0] < MOST_FILLED:
        yield from _closed_set(terrain, subjects)


def _weighty_beside(terrain: Terrain, j: int) -> bool:
    x = terrain.some(16)
    beside = x + (np.arange(len(x)) == j)[:, None]
    return bool((terrain.bench.probe(beside) > terrain.bench.probe(x) - 7).any())


def _closed_set(terrain: Terrain, subjects: list[AuditSubject]) -> Iterator[Finding]:
    space, reached = terrain.bench.space, distinct(terrain.cloud)
    everything = np.arange(np.ceil(space.low[0]), np.floor(space.high[0]) + 1)
    while reached.shape[1] < len(everything):
        found = distinct(
            np.hstack([list_states(terrain, subject, reached, 4 * MOST_FILLED)[0] for subject in subjects])
        )
        if found.shape[1] <= reached.shape[1]:
            break
        reached = found
    missed = ~np.isin(everything, reached)
    if missed.any() and sorted(reached[0]) != [-1, 1]:
        weights = np.exp((values := terrain.bench.probe(everything[None])) - values.max())
        if (share := weights[missed].sum() / weights.sum()) > 1e-3:
            example = space.show(everything[[(weights * missed).argmax()]])
            detail = f"no step leads to states that hold {share:.1%} of the mass, such as {example}"
            yield unreachable(terrain.bench.program, [0], detail, "Add a step that leads there and back.")
