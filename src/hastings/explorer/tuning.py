"""Tune: how efficient each width is, by the exact chain or else by measuring."""

import functools
import math
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hastings.engine.streams import seed_streams
from hastings.errors import HastingsError, InputError
from hastings.explorer.cells import lay_nodes, solve
from hastings.explorer.picture import is_line, mass_of, typical_point
from hastings.explorer.setup import Setup, has_width, usual_width
from hastings.explorer.stepping import first_cursor, stepper_for, walk

NARROWEST, WIDEST, WIDTHS = 1 / 40, 16, 19
"""The curve's range, as multiples of the usual width, and its number of points."""
NARROWER, WIDER = 1 / 15, 10
"""The widths to show beside the best, as multiples of it."""
LEVEL, POOR = 0.98, 0.7
"""Shares of the best efficiency: one that is as good, and one below which a width is called too small or large."""
TRACE_STEPS = 500
WALKERS, STEPS = 200, 4000
"""A measurement's crowd gives an error of 10%, and its length resolves an efficiency down to about 0.001."""
FEWEST_WALKERS, PIECE, SECONDS = 12, 50, 0.3
"""For a slow density both shrink, until a width takes these seconds. Steps are taken a piece at a time."""


@dataclass(frozen=True)
class Point:
    width: float
    efficiency: float
    acceptance: float
    error: float = 0.0
    """The standard error of a measured efficiency."""


def tuning(setup: Setup, axis: int, seed: int) -> dict[str, Any]:
    """The curve of efficiency against width, and a trace at the best width and on each side of it."""
    if not has_width(setup.subject, setup.proposal):
        raise InputError("This proposal has no width to tune. Choose a target with real states, and a step on them.")
    setup = replace(setup, width=usual_width(setup.subject, setup.proposal))
    curve, best, marks, source = _curve(setup, axis)
    traces = []
    for mark in marks:
        stepper = stepper_for(replace(setup, width=mark.width), seed)
        cursor = replace(first_cursor(stepper, seed), position=typical_point(setup.subject))
        path = walk(stepper, cursor, TRACE_STEPS, math.inf).path[:, axis]
        traces.append(asdict(mark) | _caption(mark, best, curve) | {"path": path.tolist()})
    return {"curve": [asdict(point) for point in curve], "traces": traces, "source": source}


def _caption(mark: Point, best: Point, curve: list[Point]) -> dict[str, str]:
    share = mark.efficiency / best.efficiency
    if mark is best:
        steps = f"An independent draw takes {_about(1 / best.efficiency, best)} steps."
        at_end = best.width in (curve[0].width, curve[-1].width)
        return {"kind": "best", "name": "The best tried" if at_end else "About right", "words": steps}
    narrow = mark.width < best.width
    if share >= POOR:
        name, words = "Narrower" if narrow else "Wider", "It does about as well."
    else:
        name = "Too small" if narrow else "Too large"
        cause = "Most candidates are refused" if mark.acceptance < 0.5 else "Neighbouring draws are alike"
        words = f"{cause}, so it needs {_about(1 / share, mark)} times the steps."
    return {"kind": "narrow" if narrow else "wide", "name": name, "words": words}


def _about(count: float, point: Point) -> str:
    """A measured efficiency that is lost in its error is only an upper limit."""
    return f"{'at least' if point.efficiency < 2 * point.error else 'about'} {count:,.{int(count < 10)}f}"


@functools.lru_cache(maxsize=32)
def _curve(setup: Setup, axis: int) -> tuple[list[Point], Point, list[Point], str]:
    """The curve, its best point, the points to show, and how they were found."""
    stepper_for(setup)  # a move that cannot run says why here, instead of leaving the curve empty
    name = setup.subject.space.names[axis]
    if is_line(setup.subject) and setup.proposal != "own":
        find, nodes = _solved, lay_nodes(setup)
        source = f"Exact, with no sampling: 1/τ for the mean of {name}, from the chain on {len(nodes)} cells."
    else:
        walkers, steps = _crowd_size(setup, axis)
        find = functools.partial(_measured, axis=axis, walkers=walkers, steps=steps)
        source = (
            f"Measured for the mean of {name}: at each width, {walkers} walkers start on the mass and take {steps:,} "
            "steps. The bars reach two standard errors each way."
        )

    def points(*widths: float) -> list[Point]:
        found = (find(replace(setup, width=float(f"{width:.3g}"))) for width in widths)
        return [point for point in found if point]

    curve = points(*setup.width * np.geomspace(NARROWEST, WIDEST, WIDTHS))
    if len(curve) < 3:
        raise InputError("The chain hardly moves at any width of this proposal. Try another.")
    top = max(point.efficiency for point in curve)
    k = next(k for k, point in enumerate(curve) if point.efficiency >= LEVEL * top)
    best = max([curve[k], *points(_peak(curve, k))], key=lambda point: point.efficiency)
    sides = points(max(best.width * NARROWER, curve[0].width), min(best.width * WIDER, curve[-1].width))
    marks = sorted([best, *(side for side in sides if side.width != best.width)], key=lambda point: point.width)
    return curve, best, marks, source


def _peak(curve: list[Point], k: int) -> float:
    """The top of a parabola through a point and its neighbours, if they are both lower."""
    near = curve[max(k - 1, 0) : k + 2]
    if len(near) < 3 or near[2].efficiency >= near[1].efficiency:
        return curve[k].width
    a, b, _ = np.polyfit(np.log([point.width for point in near]), [point.efficiency for point in near], 2)
    return np.exp(-b / (2 * a))


def _solved(setup: Setup) -> Point | None:
    """None at a width where the chain is too stuck, or the cells too coarse, for an answer."""
    try:
        chain = solve(setup, nodes := lay_nodes(setup))
        efficiency = float(1 / chain.autocorrelation_time(nodes))
    except HastingsError:
        return None
    return Point(setup.width, efficiency, float(chain.acceptance_rate)) if efficiency else None


def _crowd_size(setup: Setup, axis: int) -> tuple[int, int]:
    """As many walkers and steps as there is time for, going by a trial with the fewest."""
    _measured(setup, axis, FEWEST_WALKERS, 2)  # the first use compiles
    for shrink in (FEWEST_WALKERS / WALKERS, 1 / 4):
        began = time.thread_time()
        _measured(setup, axis, int(shrink * WALKERS), PIECE)
        seconds = (time.thread_time() - began) / shrink * STEPS / PIECE
        if seconds * shrink**2 > SECONDS:
            break
    shrink = min(max(math.sqrt(SECONDS / max(seconds, SECONDS)), FEWEST_WALKERS / WALKERS), 1)
    return round(shrink * WALKERS), PIECE * round(shrink * STEPS / PIECE)


def _measured(setup: Setup, axis: int, walkers: int, steps: int) -> Point | None:
    """Walkers that start in equilibrium have means whose variance is τ / steps times the target's.

    A walker that keeps to one mode counts against the width, as it would not in its own autocorrelation.
    """
    stepper, (low, high) = stepper_for(setup, walkers=WALKERS), setup.subject.window[axis]
    state = stepper.state_at(mass_of(setup.subject)[:walkers])
    streams, tally = seed_streams(np.random.SeedSequence(0), walkers), np.zeros(2)
    columns = []
    for done in range(0, steps, PIECE):
        piece = stepper.advance(state, streams, done, min(PIECE, steps - done))
        state, streams, tally = piece.state, piece.streams, tally + np.sum(piece.tally, axis=0)
        columns.append(piece.draws[:, axis].clip(low, high))
    draws = np.concatenate(columns)
    squares = (draws.mean(axis=0) - draws.mean()) ** 2 * walkers / (walkers - 1)
    if not squares.any():
        return None
    efficiency = draws.var() / (steps * squares.mean())
    noise = squares.std(ddof=1) / squares.mean() / math.sqrt(walkers)
    # A run that is not much longer than τ flatters it, by a share of about τ / steps.
    error = efficiency * math.hypot(noise, 1 / (efficiency * steps))
    return Point(setup.width, float(efficiency), float(tally[1] / tally[0]), float(error))
