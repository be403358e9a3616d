"""One Metropolis-Hastings update of a block: propose, evaluate, accept."""

from typing import Any

import numpy as np

from hastings.engine.accept import accepts
from hastings.engine.block import ABORTED, INFINITE, OK, OUTSIDE, Block, copy_row, fill_row, invoke, view
from hastings.engine.calls import call_live
from hastings.engine.plan import BARKER, FORCED
from hastings.engine.streams import fill_uniform
from hastings.jit import helper, inline

EVALUATIONS, NANS = range(2)


@helper
def update(
    frame: int, operation: Any, density: int, bounds: np.ndarray, tally: np.ndarray, counts: np.ndarray, points: Any
) -> int:
    """Returns a status. ``points`` gets the candidate that caused a bad one, and one whose density was NaN."""
    block = view(frame)
    x, y, live, ratio, u, n, dim = block.x, block.y, block.live, block.ratio, block.u, block.n, block.dim
    if len(block.on) < dim:
        for j in range(dim):
            copy_row(x[j], y[j], n)
    fill_row(ratio, 0.0, n)
    fill_row(live, 1, n)
    status = invoke(operation.propose, (block,))
    if status != OK:
        return status
    current, candidate = x[dim], y[dim]
    repeats = 0
    if operation.screen:
        repeats = _screen(block, bounds)

    called = call_live(block, density, y[:dim], y[:0], y[dim:])
    if called < 0:
        return ABORTED
    counts[EVALUATIONS] += called
    finite = 0
    for w in range(n):
        finite += abs(candidate[w]) < np.inf
    if finite < n:
        status = _weed(block, operation.action == FORCED, counts, points)
        if status != OK:
            return status
    if operation.correct:
        status = invoke(operation.correct, (block,))
        if status != OK:
            return status

    fill_uniform(block.streams, u, n)
    if operation.action == BARKER:
        for w in range(n):
            live[w] &= accepts(operation.beta * (candidate[w] - current[w]) + ratio[w], u[w], True)
    elif operation.action != FORCED:
        beta = operation.beta
        for w in range(n):
            live[w] &= accepts(beta * (candidate[w] - current[w]) + ratio[w], u[w], False)
    for j in block.on:
        _take(live, y[j], x[j], n)
    for j in range(dim, len(x)):
        _take(live, y[j], x[j], n)

    if operation.kinds == 1:
        accepted = repeats
        for w in range(n):
            accepted += live[w]
        tally[0, 0] += n
        tally[0, 1] += accepted
    else:
        for w in range(n):
            tally[block.kind[w], 0] += 1
            tally[block.kind[w], 1] += live[w]
    return OK


@inline
def _take(accepted: np.ndarray, candidate: np.ndarray, current: np.ndarray, n: int) -> None:
    for w in range(n):
        new, old = candidate[w], current[w]
        current[w] = new if accepted[w] else old


@inline
def _screen(block: Block, bounds: np.ndarray) -> int:
    """Spare the function the candidates that are out of bounds or are the current state. Count the latter."""
    live, same, n = block.live, block.picked, block.n
    fill_row(same, 1, n)
    for j in block.on:
        old, new, low, high = block.x[j], block.y[j], bounds[0, j], bounds[1, j]
        for w in range(n):
            live[w] &= (new[w] > low) & (new[w] < high)
            same[w] &= new[w] == old[w]
    repeats, candidate = 0, block.y[block.dim]
    for w in range(n):
        candidate[w] = 0.0 if live[w] else -np.inf
        repeats += same[w]
        live[w] &= 1 - same[w]
    return repeats


@inline
def _weed(block: Block, forced: bool, counts: np.ndarray, points: np.ndarray) -> int:
    """Deal with log-densities that are not finite: -inf and NaN are rejected, and +inf is an error."""
    candidate, live = block.y[block.dim], block.live
    odd = 0
    for w in range(block.n):
        live[w] &= abs(candidate[w]) < np.inf
        odd += not (candidate[w] < np.inf)
    if odd or forced:
        for w in range(block.n):
            if candidate[w] < np.inf and not (forced and candidate[w] == -np.inf):
                continue
            fatal = forced or candidate[w] == np.inf
            for j in range(block.dim):
                points[0 if fatal else 1, j] = block.y[j, w]
            if fatal:
                return INFINITE if candidate[w] == np.inf else OUTSIDE
            counts[NANS] += 1
    return OK
