"""The step loop: it interprets a plan for a tile of walkers at a time, and records their states."""

from typing import Any

import numpy as np

from hastings.engine import block as frames
from hastings.engine.accept import accepts
from hastings.engine.block import ABORTED, OK, address_of, at, copy_row
from hastings.engine.calls import ENTRY, call_all, gather, scatter, select
from hastings.engine.plan import CHOOSE, SWAP
from hastings.engine.streams import fill_uniform
from hastings.engine.update import update
from hastings.jit import cached, inline

# Where a replica's state has been, for counting round trips.
_LEFT_COLD, _REACHED_HOT = 1.0, 2.0


def state_rows(width: int, replicas: int) -> int:
    """A walker's state is each replica's ``width`` numbers and then, if there are several, a tag for each."""
    return width * replicas + (replicas if replicas > 1 else 0)


def tile_rows(rows: int, width: int, choices: int) -> int:
    """The state, walkers' numbers and streams; the same for one replica of some walkers; two spare rows; choices."""
    return (rows + 5) + (width + 5) + 2 + choices


@cached
def run_steps(
    table: np.ndarray,
    functions: np.ndarray,
    bounds: np.ndarray,
    state: np.ndarray,
    streams: np.ndarray,
    schedule: np.ndarray,
    frame: np.ndarray,
    tile_address: int,
    tally: np.ndarray,
    counts: np.ndarray,
    points: np.ndarray,
) -> int:
    """Step every walker of ``state`` in place, and return a status.

    The schedule's ``first`` is the first walker's number in the crowd. Counting from ``phase``, every ``thin``-th step
    is recorded in the array at ``out``, which has ``out_rows`` of the state's rows and the given strides.
    """
    start_step, steps, phase, thin, first, tile_width, out, out_rows, draw_stride, row_stride = schedule
    stride, width, rows = frame[frames.STRIDE], frame[frames.WIDTH], len(state)
    floats = at(tile_address, (rows + width + 11, stride), np.float64)
    words = at(tile_address, floats.shape, np.uint64)
    tile, ids, tile_streams = floats[:rows], floats[rows : rows + 1], words[rows + 1 : rows + 5]
    some, some_ids = floats[rows + 5 : rows + 5 + width], floats[rows + 5 + width : rows + 6 + width]
    some_streams, u = words[rows + 6 + width : rows + 10 + width], floats[rows + 10 + width]
    index = at(address_of(u) + 8 * stride, stride, np.int64)
    choices = at(address_of(u) + 16 * stride, (len(table), stride), np.int64)
    totals = at(address_of(tally), tally.shape, np.int64)
    limits = at(address_of(bounds), bounds.shape, np.float64)
    counters, culprits = at(address_of(counts), 2, np.int64), at(address_of(points), points.shape, np.float64)

    for low in range(0, state.shape[1], tile_width):
        n = min(tile_width, state.shape[1] - low)
        for w in range(n):
            ids[0, w] = first + low + w
        for j in range(rows):
            copy_row(state[j, low:], tile[j], n)
        for j in range(4):
            copy_row(streams[j, low:], tile_streams[j], n)
        kept, since = 0, phase % thin
        for step in range(steps):
            frame[frames.STEP] = start_step + step
            for k in range(len(table)):
                operation = table[k]
                mine = totals[operation.tally :]
                if operation.action == CHOOSE:
                    _choose(operation, choices, choices[k], tile_streams, u, n)
                    continue
                if operation.action == SWAP:
                    _swap(operation, choices, tile, tile_streams, u, index, mine, frame[frames.DIM], width, n)
                    continue
                replica = tile[operation.replica * width : (operation.replica + 1) * width]
                x, walkers, x_streams, count = replica, ids, tile_streams, n
                if operation.guard >= 0:
                    count = select(choices[operation.guard], operation.branch, index, n)
                    if count == 0:
                        continue
                    x, walkers, x_streams = some, some_ids, some_streams
                    gather(replica, x, index, count)
                    gather(ids, walkers, index, count)
                    gather(tile_streams, x_streams, index, count)
                frame[frames.X], frame[frames.IDS] = address_of(x), address_of(walkers)
                frame[frames.STREAMS], frame[frames.N] = address_of(x_streams), count
                frame[frames.ON], frame[frames.SIZE] = operation.on, operation.size
                frame[frames.PARAMS], frame[frames.PARAM_COUNT] = operation.params, operation.param_count
                frame[frames.CALLS] = address_of(functions) + 8 * ENTRY * operation.calls
                status = update(address_of(frame), operation, address_of(functions), limits, mine, counters, culprits)
                if status != OK:
                    counts[2] = k
                    return status
                if operation.guard >= 0:
                    scatter(x, replica, index, count)
                    scatter(x_streams, tile_streams, index, count)
            since += 1
            if since == thin:
                for j in range(out_rows):
                    copy_row(tile[j], at(out + kept * draw_stride + j * row_stride + 8 * low, n, np.float64), n)
                kept, since = kept + 1, 0
        for j in range(rows):
            copy_row(tile[j], state[j, low:], n)
        for j in range(4):
            copy_row(tile_streams[j], streams[j, low:], n)
    return OK


@cached
def evaluate(calls: int, first: int, second: int, out: int, streams: int, n: int) -> int:
    """Call one function of the table on whole arrays of ``n`` columns, and return a status."""
    return OK if call_all(calls, first, second, out, streams, n, n) else ABORTED


@inline
def _runs(operation: Any, choices: np.ndarray, w: int) -> bool:
    return operation.guard < 0 or choices[operation.guard, w] == operation.branch


@inline
def _choose(
    operation: Any, choices: np.ndarray, chosen: np.ndarray, streams: np.ndarray, u: np.ndarray, n: int
) -> None:
    fill_uniform(streams, u, n)
    for w in range(n):
        chosen[w] = 0 if _runs(operation, choices, w) else -operation.param_count
    for edge in at(operation.params, operation.param_count - 1, np.float64):
        for w in range(n):
            chosen[w] += u[w] > edge


@inline
def _swap(
    operation: Any,
    choices: np.ndarray,
    tile: np.ndarray,
    streams: np.ndarray,
    u: np.ndarray,
    swapped: np.ndarray,
    tally: np.ndarray,
    dim: int,
    width: int,
    n: int,
) -> None:
    """Even pairs and then odd pairs, so that a state keeps its direction along the ladder (Syed and others, 2022)."""
    betas = at(operation.params, operation.param_count, np.float64)
    rungs = len(betas)
    tags = tile[rungs * width :]
    for parity in range(2):
        for cold in range(parity, rungs - 1, 2):
            here, there, gap = tile[cold * width + dim], tile[(cold + 1) * width + dim], betas[cold] - betas[cold + 1]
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
                a = tile[cold * width + j] if j < width else tags[cold]
                b = tile[(cold + 1) * width + j] if j < width else tags[cold + 1]
                for w in range(n):
                    first, second = a[w], b[w]
                    a[w], b[w] = (second if swapped[w] else first), (first if swapped[w] else second)
        for w in range(n):
            tally[rungs - 1, 1] += tags[0, w] == _REACHED_HOT
            tags[0, w] = _LEFT_COLD
            if tags[rungs - 1, w] == _LEFT_COLD:
                tags[rungs - 1, w] = _REACHED_HOT
