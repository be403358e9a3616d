"""The memory that the step loop works in. No other file knows where anything lies in it.

Walkers step a tile at a time, and a tile is narrow enough to stay in the fastest cache. Every array is some rows of one
allocation, with the tile's walkers along each row. The frame, an array of int64, holds their sizes and addresses.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hastings.engine.block import Block
from hastings.engine.calls import ENTRY
from hastings.engine.plan import Plan
from hastings.engine.pointers import address_of, at
from hastings.jit import cached, inline

# The fields of a frame: the sizes of a job, where its arrays lie, and what the present update acts on.
_TILE_WIDTH, _STRIDE, _DIM, _WIDTH, _STATE_ROWS, _WORK_ROWS, _OPERATIONS = range(7)
_STATE, _IDS, _STREAMS, _SOME, _SOME_IDS, _SOME_STREAMS, _SPARE, _INDEX, _CHOICES = range(7, 16)
_RATIO, _LIVE, _STATISTIC, _U, _PICKED, _Y, _PACKED, _WORK = range(16, 24)
_X, _X_IDS, _X_STREAMS, _N, _STEP, _ON, _SIZE, _PARAMS, _PARAM_COUNT, _CALLS = range(24, 34)
_GRADIENTS, _FRAME_SIZE = 34, 35

_CACHE_LINE = 8
"""In numbers of 8 bytes."""


class Tile(NamedTuple):
    state: np.ndarray
    ids: np.ndarray
    """Each walker's number in the crowd, as one row."""
    streams: np.ndarray
    some: np.ndarray
    """With the next two, the same for one replica of the walkers that took one branch of a choice."""
    some_ids: np.ndarray
    some_streams: np.ndarray
    u: np.ndarray
    picked: np.ndarray
    choices: np.ndarray
    """For each operation that is a choice, the branch that each walker took."""
    walkers: int
    """The most that it holds."""
    dim: int
    width: int
    """The rows of one replica."""


@dataclass(frozen=True, eq=False)
class Decision:
    """The numbers by which the accept rule decided one update of one walker."""

    candidate: np.ndarray
    log_density: float
    """At the candidate. It is not computed for a candidate that is the current state."""
    log_hastings_term: float
    uniform: float


class Workspace:
    """The memory for one job. ``frame`` is valid for as long as this lives."""

    def __init__(self, plan: Plan, state: np.ndarray, dim: int, width: int, one_tile: bool) -> None:
        state_rows, walkers = state.shape
        tile_width = walkers if one_tile else min(walkers, 128 if width <= 4 else 64)
        # An odd number of cache lines, or the rows would evict each other.
        stride = _CACHE_LINE * (-(-tile_width // _CACHE_LINE) | 1)
        rows = {_STATE: state_rows, _IDS: 1, _STREAMS: 4, _SOME: width, _SOME_IDS: 1, _SOME_STREAMS: 4}
        rows |= {_SPARE: 1, _INDEX: 1, _CHOICES: len(plan.operations)}
        rows |= {_RATIO: 1, _LIVE: 1, _STATISTIC: 1, _U: 1, _PICKED: 1}
        rows |= {_Y: width, _PACKED: 3 * width, _WORK: plan.work_rows}
        self._memory = np.zeros(sum(rows.values()) * stride + _CACHE_LINE)
        aligned = self._memory.ctypes.data + -self._memory.ctypes.data % (8 * _CACHE_LINE)
        self.frame = np.zeros(_FRAME_SIZE, np.int64)
        self.frame[:_STATE] = tile_width, stride, dim, width, state_rows, plan.work_rows, len(plan.operations)
        self.frame[list(rows)] = aligned + 8 * stride * np.cumsum([0, *rows.values()])[:-1]

    @property
    def gradients(self) -> int:
        """How many the kernels have asked for."""
        return int(self.frame[_GRADIENTS])

    def last_decision(self) -> Decision:
        """Of the first walker."""
        values = np.empty(self.frame[_DIM] + 3)
        _copy_decision(self.frame.ctypes.data, values)
        return Decision(values[:-3], *values[-3:].tolist())


@inline
def tile_of(address: int) -> Tile:
    frame = at(address, _FRAME_SIZE, np.int64)
    stride = frame[_STRIDE]
    return Tile(
        at(frame[_STATE], (frame[_STATE_ROWS], stride), np.float64),
        at(frame[_IDS], (1, stride), np.float64),
        at(frame[_STREAMS], (4, stride), np.uint64),
        at(frame[_SOME], (frame[_WIDTH], stride), np.float64),
        at(frame[_SOME_IDS], (1, stride), np.float64),
        at(frame[_SOME_STREAMS], (4, stride), np.uint64),
        at(frame[_SPARE], stride, np.float64),
        at(frame[_INDEX], stride, np.int64),
        at(frame[_CHOICES], (frame[_OPERATIONS], stride), np.int64),
        frame[_TILE_WIDTH],
        frame[_DIM],
        frame[_WIDTH],
    )


@inline
def aim(
    address: int, update: Any, functions: int, x: np.ndarray, ids: np.ndarray, streams: np.ndarray, n: int, step: int
) -> None:
    """Make the frame's block that of one row of the plan, acting on these ``n`` walkers."""
    frame = at(address, _FRAME_SIZE, np.int64)
    frame[_X], frame[_X_IDS], frame[_X_STREAMS] = address_of(x), address_of(ids), address_of(streams)
    frame[_N], frame[_STEP], frame[_CALLS] = n, step, functions + 8 * ENTRY * update.calls
    frame[_ON], frame[_SIZE] = update.on, update.size
    frame[_PARAMS], frame[_PARAM_COUNT] = update.params, update.param_count


@inline
def block_of(address: int) -> Block:
    frame = at(address, _FRAME_SIZE, np.int64)
    stride, width = frame[_STRIDE], frame[_WIDTH]
    return Block(
        at(frame[_X], (width, stride), np.float64),
        at(frame[_Y], (width, stride), np.float64),
        at(frame[_RATIO], stride, np.float64),
        at(frame[_LIVE], stride, np.int64),
        at(frame[_STATISTIC], stride, np.int64),
        at(frame[_U], stride, np.float64),
        at(frame[_PICKED], stride, np.int64),
        at(frame[_PACKED], (3 * width, stride), np.float64),
        at(frame[_WORK], (frame[_WORK_ROWS], stride), np.float64),
        at(frame[_X_IDS], stride, np.float64),
        at(frame[_X_STREAMS], (4, stride), np.uint64),
        at(frame[_ON], frame[_SIZE], np.int64),
        at(frame[_PARAMS], frame[_PARAM_COUNT], np.float64),
        frame[_GRADIENTS:],
        frame[_CALLS],
        frame[_N],
        frame[_DIM],
        frame[_STEP],
    )


@cached
def _copy_decision(frame: int, values: np.ndarray) -> None:
    block = block_of(frame)
    for j in range(block.dim + 1):
        values[j] = block.y[j, 0]
    values[-2], values[-1] = block.ratio[0], block.u[0]
