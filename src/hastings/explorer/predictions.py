"""What the exact chain says of a setup: the law that it settles on, and how efficient each width is."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from hastings.diagnostics import diagnose
from hastings.errors import HastingsError, InputError
from hastings.exact.chain import ExactChain, transition_matrix
from hastings.explorer.picture import is_line, line_of
from hastings.explorer.setup import Setup, build_move, has_width, usual_width
from hastings.explorer.stepping import first_cursor, stepper_for, walk

NARROWEST, WIDEST, WIDTHS = 1 / 40, 16, 19
"""The curve's range, as multiples of the usual width, and its number of points."""
TOO_SMALL, TOO_LARGE = 1 / 15, 10
TRACE_STEPS, MEASURED_STEPS = 500, 20_000
PATIENCE = 30_000
"""A chain that is far from its law after this many steps will not be seen to settle."""


def solve(setup: Setup) -> ExactChain:
    subject = setup.subject
    if not is_line(subject):
        raise InputError("The exact chain is solved for targets of one coordinate. Choose one, or load an example.")
    line, space = line_of(subject), subject.space
    if setup.proposal != "log-normal" and has_width(subject, setup.proposal) and setup.width < line.cell:
        raise InputError(f"The exact chain is solved on cells of {line.cell:.2g}, so it needs a wider step than that.")
    nodes = line.nodes.astype(int) if space.integer[0] else line.nodes
    states = list(space.labels) or (nodes if space.scalar else nodes[:, None])
    table = dict(zip(space.labels or nodes.tolist(), line.log_density, strict=True))

    def log_density(x: Any, *_args: Any) -> float:
        return table[x if space.scalar else x[0]]

    term = "omit" if setup.drop_term else "include"
    return transition_matrix(
        log_density, states, subject.args, move=build_move(setup), bounds=subject.bounds, hastings_term=term
    )


@functools.lru_cache(maxsize=64)
def settled_law(setup: Setup, accepted_only: bool) -> dict[str, Any]:
    chain, line = solve(setup), line_of(setup.subject)
    target = np.asarray(chain.target, float)
    law = np.asarray((chain.jump_chain() if accepted_only else chain).stationary, float)
    start = np.eye(len(law))[np.abs(line.nodes - stepper_for(setup).program.start[0, 0]).argmin()]
    reached = chain.evolve(start, [PATIENCE, PATIENCE + 1]).mean(axis=0)
    return {
        "slow": bool(np.abs(reached - np.asarray(chain.stationary, float)).sum() > 0.1),
        "heights": line.heights(law),
        "distance": float(np.abs(law - target).sum() / 2),
        "moments": [_moments(line.nodes[line.shown], each[line.shown]) for each in (target, law)],
    }


def _moments(x: np.ndarray, masses: np.ndarray) -> list[float]:
    shares = masses / (masses.sum() or 1.0)
    return [float(shares @ x), float(shares @ (x - shares @ x) ** 2)]


def effective_share(draws: np.ndarray) -> float | None:
    """Effective draws for each draw, or None where the draws cannot tell."""
    ess = diagnose(draws).estimates["x"]["ess_bulk"]
    return float(ess / len(draws)) if np.isfinite(ess) else None


def tuning(setup: Setup, axis: int, seed: int) -> dict[str, Any]:
    """The curve of efficiency against width, and a trace at three widths."""
    subject = setup.subject
    if not has_width(subject, setup.proposal):
        raise InputError("This proposal has no width to tune. Choose a target with real states, and a step on them.")
    setup = replace(setup, width=usual_width(subject, setup.proposal))
    exact = is_line(subject) and setup.proposal != "own"
    curve, marks = _curve(setup, axis, exact)
    traces = []
    for mark in marks:
        stepper = stepper_for(replace(setup, width=mark["width"]), seed)
        path = walk(stepper, first_cursor(stepper, seed), TRACE_STEPS, 1.0).path
        traces.append(mark | {"path": path[:, axis].tolist()})
    nodes = line_of(subject).nodes if exact else None
    return {"curve": curve, "traces": traces, "mesh": None if nodes is None else [len(nodes), nodes[0], nodes[-1]]}


@functools.lru_cache(maxsize=32)
def _curve(setup: Setup, axis: int, exact: bool) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
    def points(widths: Any) -> list[dict[str, float]]:
        found = (_point(replace(setup, width=float(width)), axis, exact) for width in widths)
        return [point for point in found if point]

    stepper_for(setup)  # a move that cannot run says why here, instead of leaving the curve empty
    curve = points(setup.width * np.geomspace(NARROWEST, WIDEST, WIDTHS))
    if len(curve) < 3:
        raise InputError("The chain hardly moves at any width of this proposal. Try another.")
    best = _peak(*(np.array([point[key] for point in curve]) for key in ("width", "efficiency")))
    marks = points(np.clip(best * np.array([TOO_SMALL, 1, TOO_LARGE]), curve[0]["width"], curve[-1]["width"]))
    return curve, marks if len(marks) == 3 else [curve[0], max(curve, key=lambda point: point["efficiency"]), curve[-1]]


def _peak(widths: np.ndarray, efficiencies: np.ndarray) -> float:
    """The top of a parabola through the best point and its neighbours."""
    k = int(efficiencies.argmax())
    if k in (0, len(widths) - 1):
        return widths[k]
    a, b, _ = np.polyfit(np.log(widths[k - 1 : k + 2]), efficiencies[k - 1 : k + 2], 2)
    return np.exp(-b / (2 * a))


def _point(setup: Setup, axis: int, exact: bool) -> dict[str, float] | None:
    """None at a width where the chain is too stuck, or the mesh too coarse, for an answer."""
    efficiency: float | None
    try:
        if exact:
            chain = solve(setup)
            efficiency, rate = 1 / chain.autocorrelation_time(line_of(setup.subject).nodes), chain.acceptance_rate
        else:
            stepper = stepper_for(setup)
            stretch = walk(stepper, first_cursor(stepper, 0), MEASURED_STEPS, 0.25)
            efficiency = effective_share(stretch.path[len(stretch.path) // 10 :, axis])
            rate = stretch.accepted / stretch.proposed
    except HastingsError:
        return None
    return {"width": setup.width, "efficiency": float(efficiency), "acceptance": float(rate)} if efficiency else None
