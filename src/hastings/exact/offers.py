"""What each proposal offers from each state: Q(x, y), the chance that y is the candidate.

A proposal with a density offers a cell with its density there times the cell's size.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings import proposals
from hastings.compile.python import Pointwise
from hastings.errors import DensityError, InputError
from hastings.exact.custom import custom_density
from hastings.exact.mesh import Mesh
from hastings.exact.pairs import all_pairs, count_pairs
from hastings.exact.walks import NORMAL, log_step, walk_density, walk_reach
from hastings.markov.graph import Graph, from_entries
from hastings.proposals.base import fit_scale
from hastings.proposals.distributions import log_density_of

LOG_NEGLIGIBLE = -750.0


@dataclass(frozen=True, eq=False)
class Offers:
    graph: Graph
    lost: np.ndarray
    """The chance of a candidate that is not listed or has no density."""
    excess: np.ndarray | None = None
    """For real steps only: by how much a mesh that is too coarse makes each row sum to more than 1."""
    jump: float = 0.0
    """The log Hastings term of a vanishing step up. It is 0 unless the density jumps at the current state."""


def count_offers(proposal: proposals.Proposal, mesh: Mesh, on: tuple[int, ...]) -> float:
    """About how many entries Q has, found without building it."""
    match proposal:
        case proposals.Lattice():
            return 2 * len(on) * len(mesh)
        case proposals.Swap() | proposals.Reverse():
            return math.comb(len(on), 2) * len(mesh)
        case proposals.Flip():
            return sum(len(mesh.states.axes[j].levels) for j in on) * len(mesh)
        case proposals.Table():
            own = table_rows(proposal, mesh, on[0])[1]
            return np.diff(proposal.matrix.indptr)[own].sum(dtype=float)
        case proposals.Gaussian() | proposals.Student() | proposals.Uniform():
            return count_pairs(mesh, on, walk_reach(proposal, _scale(proposal, mesh, on), mesh, on))
    return count_pairs(mesh, on, np.full(len(on), np.inf))


def offers(proposal: proposals.Proposal, mesh: Mesh, on: tuple[int, ...], log_mass: np.ndarray) -> Offers:
    match proposal:
        case proposals.Lattice():
            return _lattice(proposal, mesh, on)
        case proposals.Swap() | proposals.Reverse():
            return _rearranged(proposal, mesh, on)
        case proposals.Flip():
            return _flipped(mesh, on)
        case proposals.Table():
            return _table(proposal, mesh, on[0])
        case proposals.Gaussian() | proposals.Student() | proposals.Uniform():
            rows, columns, logs = walk_density(proposal, _scale(proposal, mesh, on), mesh, on)
        case proposals.Custom():
            rows, columns, logs = custom_density(proposal, mesh, on, log_mass)
        case _:
            rows, columns = all_pairs(mesh, on)
            logs = _density(proposal, mesh, on, rows, columns)
    if not (logs < np.inf).all():
        x, y = (mesh.space.show(mesh.points[ends[(logs < np.inf).argmin()]]) for ends in (rows, columns))
        raise DensityError(f"{type(proposal).__name__}'s density from {x} to {y} is NaN or infinite.")
    logs = logs + np.log(mesh.widths[:, on]).sum(axis=1)[columns]
    result = _from_logs(len(mesh), rows, columns, logs, real=not mesh.space.discrete[list(on)].all())
    if isinstance(proposal, proposals.TwoSidedExponential) and len(on) == 1:
        rising, falling = _heights(proposal, 1)[2:]
        return replace(result, jump=math.log(falling[0] / rising[0]))
    return result


def _from_logs(size: int, rows: np.ndarray, columns: np.ndarray, logs: np.ndarray, real: bool) -> Offers:
    keep = logs > -np.inf
    graph = from_entries(size, rows[keep], columns[keep], np.exp(logs[keep].clip(max=600)), logs[keep])
    excess = graph.leave + graph.stay - 1
    keep = np.maximum(graph.logs, graph.backward(graph.logs, -np.inf)) > (LOG_NEGLIGIBLE if real else -np.inf)
    shrink = graph.leave.clip(min=1)
    rows, columns = graph.rows[keep], graph.columns[keep]
    values, logs = graph.values[keep] / shrink[rows], graph.logs[keep] - np.log(shrink)[rows]
    graph = Graph(rows, columns, values, logs, np.minimum(graph.stay, 1 - graph.leave / shrink), -np.inf)
    return Offers(graph, np.where(excess < -1e-14, -excess, 0.0), excess.clip(min=0) if real else None)


def _from_neighbours(size: int, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Offers:
    """A column of -1 is a candidate that is not listed."""
    lost = np.bincount(rows[columns < 0], values[columns < 0], size)
    order = np.argsort(rows * size + columns, kind="stable")
    order = order[columns[order] >= 0]
    return Offers(from_entries(size, rows[order], columns[order], values[order], np.log(values[order])), lost)


def _lattice(lattice: proposals.Lattice, mesh: Mesh, on: tuple[int, ...]) -> Offers:
    size, count = len(mesh), 2 * len(on)
    neighbours = []
    for j, values in zip(on, lattice.values(mesh.site(on)), strict=True):
        axis, spacing = mesh.states.axes[j], values.spacing
        down, up = (axis.find(axis.levels + step, spacing) for step in (-spacing, spacing))
        gaps = np.diff(axis.levels)
        if len(gaps) > 1 and up.max() < 0:
            raise InputError(
                f"Lattice steps by {spacing:g}, but no two listed values of {mesh.space.names[j]} are that far apart: "
                f"the nearest are {gaps.min():.12g} apart. Pass that as the spacing."
            )
        neighbours += [mesh.with_level(j, slice(None), levels[axis.codes]) for levels in (down, up)]
    rows = np.repeat(np.arange(size), count)
    return _from_neighbours(size, rows, np.column_stack(neighbours).ravel(), np.full(size * count, 1 / count))


def _rearranged(proposal: proposals.Proposal, mesh: Mesh, on: tuple[int, ...]) -> Offers:
    if not mesh.space.discrete[list(on)].all():
        raise InputError(f"{type(proposal).__name__} has a transition matrix only where its block is discrete.")
    columns = []
    for i, j in itertools.combinations(range(len(on)), 2):
        places = list(on[i : j + 1]) if isinstance(proposal, proposals.Reverse) else [on[i], on[j]]
        candidates = mesh.nodes.copy()
        candidates[:, places] = mesh.nodes[:, places[::-1]]
        columns.append(mesh.states.find_all(candidates))
    # Where values repeat, several pairs of places give one candidate.
    keys = np.arange(len(mesh)) * (len(mesh) + 1) + np.array(columns) + 1
    keys, counts = np.unique(keys, return_counts=True)
    return _from_neighbours(len(mesh), keys // (len(mesh) + 1), keys % (len(mesh) + 1) - 1, counts / len(columns))


def _flipped(mesh: Mesh, on: tuple[int, ...]) -> Offers:
    """A side with no bound ends at the furthest value that is listed."""
    everyone, entries = np.arange(len(mesh)), []
    for j in on:
        axis, (low, high) = mesh.states.axes[j], mesh.ranges[:, j]
        others = max(math.floor(high) - math.ceil(low), 1)
        for level in range(len(axis.levels)):
            rows = everyone[axis.codes != level]
            columns = mesh.with_level(j, rows, np.full(len(rows), level))
            entries.append((rows, columns, np.full(len(rows), 1 / others / len(on))))
        if unlisted := others - len(axis.levels) + 1:
            entries.append((everyone, np.full(len(mesh), -1), np.full(len(mesh), unlisted / others / len(on))))
    return _from_neighbours(len(mesh), *map(np.concatenate, zip(*entries, strict=True)))


def table_rows(table: proposals.Table, mesh: Mesh, coordinate: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's level on the coordinate's axis, and each state's row; -1 where there is none."""
    axis = mesh.states.axes[coordinate]
    levels = axis.find(table.coded, np.diff(np.sort(table.coded)).min(initial=np.inf))
    rows = np.full(len(axis.levels) + 1, -1)
    rows[levels] = np.arange(len(levels))
    return levels, rows[axis.codes]


def _table(table: proposals.Table, mesh: Mesh, coordinate: int) -> Offers:
    """A state that the table does not list stays where it is, as in a run."""
    levels, own = table_rows(table, mesh, coordinate)
    known, others = np.flatnonzero(own >= 0), np.flatnonzero(own < 0)
    entries = table.matrix[own[known]].tocoo()
    rows = known[entries.coords[0]]
    columns = mesh.with_level(coordinate, rows, levels[entries.coords[1]])
    values = np.append(entries.data, np.ones(len(others)))
    return _from_neighbours(len(mesh), np.append(rows, others), np.append(columns, others), values)


def _scale(proposal: proposals.Proposal, mesh: Mesh, on: tuple[int, ...]) -> np.ndarray:
    tunable = proposal.tunable(mesh.site(on))
    if tunable is None or tunable.given is None:
        name = type(proposal).__name__
        raise InputError(
            f"{name} has no step size, and there is no warm-up here to tune one. Give it, as in {name}(0.5)."
        )
    return tunable.given


def _heights(proposal: proposals.TwoSidedExponential, size: int) -> tuple[np.ndarray, ...]:
    """The mean lengths up and down, and the density just above and just below the current state."""
    up, down = (np.asarray(fit_scale(length, "The mean length", size)) for length in (proposal.up, proposal.down))
    return up, down, float(proposal.p_up) / up, (1 - float(proposal.p_up)) / down


def _density(proposal: Any, mesh: Mesh, on: tuple[int, ...], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """log q(y|x) for the proposals that may link any two states."""
    points, site, space = mesh.points[:, on], mesh.site(on), mesh.space
    match proposal:
        case proposals.TwoSidedExponential():
            up, down, rising, falling = _heights(proposal, len(on))
            steps = points[columns] - points[rows]
            sides = [np.log(rising) - steps / up, np.log(falling) + steps / down]
            return np.select([steps > 0, steps < 0], sides, np.log((rising + falling) / 2)).sum(axis=1)
        case proposals.LogNormal():
            if points.min() <= 0:
                state = space.show(mesh.points[points.min(axis=1).argmin()])
                raise InputError(f"LogNormal multiplies, so it cannot move {state}. Pass bounds=(0, None).")
            logs = np.log(points)
            scale = _scale(proposal, mesh, on)
            return log_step(NORMAL, scale, logs[columns] - logs[rows], points[:1]) - logs.sum(axis=1)[columns]
        case proposals.Langevin():
            scale, (gradient,) = _scale(proposal, mesh, on), proposal.functions(site)
            assert isinstance(gradient, Pointwise)
            slopes = np.array([gradient.numbers(gradient.raw(point), point) for point in mesh.points])
            slopes = slopes[:, on] if slopes.shape[1] == space.dim else slopes
            means = points + (slopes * scale**2 if scale.ndim == 1 else slopes @ scale @ scale.T) / 2
            with np.errstate(over="ignore"):
                return log_step(NORMAL, scale, points[columns] - means[rows], points[:1])
        case proposals.Independent():
            proposal.functions(site)  # checks that the law has as many coordinates as the block
            return _joint(proposal.dist, points)[columns]
        case proposals.Conditional():
            make = Pointwise(site.call(proposal.dist, (space.port,), 1), "Conditional's function", space.show)
            reached = np.split(columns, np.cumsum(np.bincount(rows))[:-1])
            return np.concatenate([_joint(make.raw(x), points[to]) for x, to in zip(mesh.points, reached, strict=True)])
    raise InputError(f"{type(proposal).__name__} does not state its probabilities, so it has no transition matrix.")


def _joint(law: Any, points: np.ndarray) -> np.ndarray:
    return log_density_of(law, points).reshape(len(points), -1).sum(axis=1)
