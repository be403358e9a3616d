"""The step loop: it interprets a plan for a tile of walkers at a time, and records their states."""

from typing import Any

import numpy as np

from hastings.engine.accept import accepts
from hastings.engine.block import ABORTED, INFINITE, OK, OUTSIDE, Block, copy_row, fill_row
from hastings.engine.calls import call_live, gather, scatter, select
from hastings.engine.layout import Tile, aim, block_of, tile_of
from hastings.engine.plan import BARKER, CHOOSE, FORCED, KEEP, SWAP
from hastings.engine.pointers import address_of, at, invoke
from hastings.engine.streams import fill_uniform
from hastings.jit import cached, helper, inline

EVALUATIONS, NANS, CULPRIT = range(3)
"""The entries of ``counts``. The culprit is the operation that ended a job with a bad status."""

# Where a replica's state has been, for counting round trips.
_LEFT_COLD, _REACHED_HOT = 1.0, 2.0


@cached
def run_steps(
    table: np.ndarray,
    functions: int,
    bounds: np.ndarray,
    state: np.ndarray,
    streams: np.ndarray,
    schedule: np.ndarray,
    frame: int,
    tally: np.ndarray,
    counts: np.ndarray,
    points: np.ndarray,
) -> int:
    """Step every walker of ``state`` in place, and return a status.

    The schedule's ``first`` is the first walker's number in the crowd. Counting from ``phase``, every ``thin``-th step
    is recorded in the array at ``out``, which has ``out_rows`` of the state's rows and the given strides. ``points``
    gets the candidate that caused a bad status, and one whose density was NaN.
    """
    start_step, steps, phase, thin, first, out, out_rows, draw_stride, row_stride = schedule
    tile = tile_of(frame)
    totals = at(address_of(tally), tally.shape, np.int64)
    limits = at(address_of(bounds), bounds.shape, np.float64)
    counters, culprits = at(address_of(counts), 2, np.int64), at(address_of(points), points.shape, np.float64)

    for low in range(0, state.shape[1], tile.walkers):
        n = min(tile.walkers, state.shape[1] - low)
        for w in range(n):
            tile.ids[0, w] = first + low + w
        for j in range(len(state)):
            copy_row(state[j, low:], tile.state[j], n)
        for j in range(4):
            copy_row(streams[j, low:], tile.streams[j], n)
        kept, since = 0, phase % thin
        for step in range(start_step, start_step + steps):
            for k in range(len(table)):
                operation = table[k]
                mine = totals[operation.tally :]
                if operation.action == CHOOSE:
                    _choose(operation, tile, tile.choices[k], n)
                    continue
                if operation.action == SWAP:
                    _swap(frame, operation, tile, mine, n)
                    continue
                if operation.action == KEEP:
                    _keep_best(tile, n)
                    continue
                replica = tile.state[operation.replica * tile.width : (operation.replica + 1) * tile.width]
                x, ids, x_streams, count = replica, tile.ids, tile.streams, n
                if operation.guard >= 0:
                    count = select(tile.choices[operation.guard], operation.branch, tile.picked, n)
                    if count == 0:
                        continue
                    x, ids, x_streams = tile.some, tile.some_ids, tile.some_streams
                    gather(replica, x, tile.picked, count)
                    gather(tile.ids, ids, tile.picked, count)
                    gather(tile.streams, x_streams, tile.picked, count)
                aim(frame, operation, functions, x, ids, x_streams, count, step)
                for _ in range(operation.repeats):
                    status = _update(frame, operation, functions, limits, mine, counters, culprits)
                    if status != OK:
                        counts[CULPRIT] = k
                        return status
                if operation.guard >= 0:
                    scatter(x, replica, tile.picked, count)
                    scatter(x_streams, tile.streams, tile.picked, count)
            since += 1
            if since == thin:
                for j in range(out_rows):
                    copy_row(tile.state[j], at(out + kept * draw_stride + j * row_stride + 8 * low, n, np.float64), n)
                kept, since = kept + 1, 0
        for j in range(len(state)):
            copy_row(tile.state[j], state[j, low:], n)
        for j in range(4):
            copy_row(tile.streams[j], streams[j, low:], n)
    return OK


@helper
def _update(
    frame: int, operation: Any, density: int, bounds: np.ndarray, tally: np.ndarray, counts: np.ndarray, points: Any
) -> int:
    """One Metropolis-Hastings update of the frame's block: propose, evaluate, accept. Returns a status."""
    block = block_of(frame)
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
        repeats = _screen(block, bounds) * operation.stays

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

    if operation.tally_rows == 1:
        accepted = repeats
        for w in range(n):
            accepted += live[w]
        tally[0, 0] += n
        tally[0, 1] += accepted
    else:
        for w in range(n):
            tally[block.statistic[w], 0] += 1
            tally[block.statistic[w], 1] += live[w]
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


@inline
def _runs(operation: Any, choices: np.ndarray, w: int) -> bool:
    return operation.guard < 0 or choices[operation.guard, w] == operation.branch


@inline
def _choose(operation: Any, tile: Tile, chosen: np.ndarray, n: int) -> None:
    choices, u = tile.choices, tile.u
    fill_uniform(tile.streams, u, n)
    for w in range(n):
        chosen[w] = 0 if _runs(operation, choices, w) else -operation.param_count
    for edge in at(operation.params, operation.param_count - 1, np.float64):
        for w in range(n):
            chosen[w] += u[w] > edge


@inline
def _keep_best(tile: Tile, n: int) -> None:
    state, dim, width = tile.state, tile.dim, tile.width
    for w in range(n):
        if state[dim, w] > state[width + dim, w]:
            for j in range(width):
                state[width + j, w] = state[j, w]


@helper
def _less_reference(frame: int, operation: Any, tile: Tile, rung: int, out: np.ndarray, n: int) -> None:
    """The part of a replica's log-density that is tempered."""
    aim(frame, operation, 0, tile.state[rung * tile.width :], tile.ids, tile.streams, n, 0)
    block = block_of(frame)
    invoke(operation.propose, (block,))
    for w in range(n):
        out[w] = block.x[tile.dim, w] - block.ratio[w]


@inline
def _swap(frame: int, operation: Any, tile: Tile, tally: np.ndarray, n: int) -> None:
    """Even pairs and then odd pairs, so that a state keeps its direction along the ladder (Syed and others, 2022)."""
    state, streams, choices, u, swapped = tile.state, tile.streams, tile.choices, tile.u, tile.picked
    dim, width = tile.dim, tile.width
    rungs = operation.tally_rows
    betas = at(operation.params, operation.param_count, np.float64)[-rungs:]
    tags = state[rungs * width :]
    for parity in range(2):
        for cold in range(parity, rungs - 1, 2):
            here, there, gap = state[cold * width + dim], state[(cold + 1) * width + dim], betas[cold] - betas[cold + 1]
            if operation.propose:
                here, there = tile.some[0], tile.some[1]
                _less_reference(frame, operation, tile, cold, here, n)
                _less_reference(frame, operation, tile, cold + 1, there, n)
            fill_uniform(streams, u, n)
            tried = done = 0
            for w in range(n):
                runs = _runs(operation, choices, w)
                swapped[w] = runs & accepts(gap * (there[w] - here[w]), u[w], False)
                tried += runs
                done += swapped[w]
            tally[cold, 0] += tried
            tally[cold, 1] += done
            for j in range(width + 1):
                a = state[cold * width + j] if j < width else tags[cold]
                b = state[(cold + 1) * width + j] if j < width else tags[cold + 1]
                for w in range(n):
                    first, second = a[w], b[w]
                    a[w], b[w] = (second if swapped[w] else first), (first if swapped[w] else second)
        for w in range(n):
            tally[rungs - 1, 1] += tags[0, w] == _REACHED_HOT
            tags[0, w] = _LEFT_COLD
            if tags[rungs - 1, w] == _LEFT_COLD:
                tags[rungs - 1, w] = _REACHED_HOT
