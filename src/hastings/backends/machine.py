"""The user's functions bound to addresses in this process, and the two jobs that any worker does with them."""

import ctypes
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hastings.backends.last_update import Update, read_update
from hastings.compile.call import Native
from hastings.compile.native import compile_call
from hastings.compile.python import Function, Mishaps, Pointwise, Vectorized, callback
from hastings.engine import block as frames
from hastings.engine import loop
from hastings.engine.plan import Plan
from hastings.errors import DensityError
from hastings.space import Space


@dataclass(frozen=True, eq=False)
class Model:
    """What a worker needs. The first function is the log-density. ``compiled`` is decided once, for every worker."""

    space: Space
    functions: tuple[Function, ...]
    compiled: tuple[bool, ...]

    @property
    def width(self) -> int:
        """The numbers in one state: coordinates, log-density and blobs."""
        return self.space.dim + self.functions[0].rows[2]

    @property
    def wants_whole_crowd(self) -> bool:
        return any(isinstance(f, Vectorized) or not isinstance(f, Pointwise) for f in self.functions)


@dataclass(frozen=True)
class Ledger:
    """What some work cost, and what it met on the way."""

    evaluations: int = 0
    nans: int = 0
    nan_example: str = ""
    forgiven: int = 0
    forgiven_example: str = ""

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(
            self.evaluations + other.evaluations,
            self.nans + other.nans,
            self.nan_example or other.nan_example,
            self.forgiven + other.forgiven,
            self.forgiven_example or other.forgiven_example,
        )


@dataclass(frozen=True, eq=False)
class Evaluate:
    """The log-density and blobs, ``(n, outputs)``, at ``(n, dim)`` points inside the bounds."""

    points: np.ndarray
    forgiving: bool


@dataclass(frozen=True, eq=False)
class Advance:
    """``steps`` steps for the walkers from number ``first`` on, recording ``out_rows`` rows at every ``thin``-th."""

    plan: Plan
    state: np.ndarray
    streams: np.ndarray
    first: int
    step: int
    steps: int
    phase: int
    thin: int
    out_rows: int
    forgiving: bool
    out: np.ndarray | None = field(default=None, repr=False)
    """Where to record, for a worker that shares the caller's memory."""
    explain: bool = False
    """Whether to report the last update too. For a job of one walker."""


@dataclass(frozen=True, eq=False)
class Advanced:
    state: np.ndarray
    streams: np.ndarray
    draws: np.ndarray
    tally: np.ndarray
    ledger: Ledger
    update: Update | None = None


class Machine:
    """Its methods change nothing, so a job can be run on any thread, and run again."""

    def __init__(self, model: Model, natives: list[Native | None] | None = None) -> None:
        self.model = model
        pairs: Any = zip(model.functions, model.compiled, strict=True)
        self._natives = natives or [compile_call(f.call) if compiled else None for f, compiled in pairs]

    def run(self, job: Evaluate | Advance) -> Any:
        return self._evaluate(job) if isinstance(job, Evaluate) else self._advance(job)

    def call(self, which: int, first: np.ndarray, second: np.ndarray, streams: np.ndarray, mishaps: Mishaps) -> Any:
        """One function on ``(rows, n)`` arrays. ``streams`` must be contiguous, and is advanced in place."""
        first, second = np.ascontiguousarray(first, float), np.ascontiguousarray(second, float)
        out = np.empty((self.model.functions[which].rows[2], first.shape[1]))
        table, _callbacks = self._table(mishaps)
        addresses = (array.ctypes.data for array in (table[which], first, second, out, streams))
        if loop.evaluate(*addresses, out.shape[1]) != frames.OK:
            raise mishaps.error or KeyboardInterrupt
        return out

    def _table(self, mishaps: Mishaps) -> tuple[np.ndarray, list[Any]]:
        callbacks = [callback(function, mishaps) for function in self.model.functions]
        rows = []
        for native, python in zip(self._natives, callbacks, strict=True):
            address = ctypes.cast(python, ctypes.c_void_p).value
            rows.append((native.address, native.data, address) if native else (address, 0, address))
        return np.array(rows, np.int64), callbacks

    def _evaluate(self, job: Evaluate) -> tuple[np.ndarray, Ledger]:
        mishaps, show = Mishaps(job.forgiving), self.model.space.show
        values = self.call(0, job.points.T, np.empty(0), np.empty(0), mishaps).T
        if (infinite := values[:, 0] == np.inf).any():
            raise _infinite(show(job.points[infinite.argmax()]))
        nan = np.isnan(values[:, 0])
        example = show(job.points[nan.argmax()]) if nan.any() else ""
        return values, Ledger(len(values), int(nan.sum()), example, mishaps.forgiven, mishaps.example)

    def _advance(self, job: Advance) -> Advanced:
        plan, space, width = job.plan, self.model.space, self.model.width
        state, streams = np.array(job.state, order="C"), np.array(job.streams, order="C")
        walkers = state.shape[1]
        out = job.out
        if out is None:
            out = np.empty(((job.phase % job.thin + job.steps) // job.thin, job.out_rows, walkers))

        # A tile should stay in the fastest cache. Its stride is no power of two, or its rows would evict each other.
        tile_width = walkers if self.model.wants_whole_crowd else min(walkers, 128 if width <= 4 else 64)
        stride = 8 * (-(-tile_width // 8) | 1)
        work_rows = max(operation.offer.work_rows for operation in plan.operations if operation.offer)
        tile_rows = loop.tile_rows(len(state), width, len(plan.operations))
        memory = np.zeros((tile_rows + frames.scratch_rows(width, work_rows)) * stride + 8)
        tile = -(-memory.ctypes.data // 64) * 64
        frame = np.zeros(frames.FRAME_SIZE, np.int64)
        frame[frames.SCRATCH :] = tile + 8 * stride * tile_rows, stride, space.dim, width, work_rows

        mishaps = Mishaps(job.forgiving)
        functions, _callbacks = self._table(mishaps)
        record = (out.ctypes.data, job.out_rows, *out.strides[:2])
        schedule = np.array([job.step, job.steps, job.phase, job.thin, job.first, tile_width, *record], np.int64)
        tally, counts = np.zeros((plan.tally_starts[-1], 2), np.int64), np.zeros(3, np.int64)
        points, limits = np.zeros((2, space.dim)), np.ascontiguousarray(space.limits)
        status = loop.run_steps(
            plan.table, functions, limits, state, streams, schedule, frame, tile, tally, counts, points
        )
        evaluations, nans, culprit = counts.tolist()
        if status != frames.OK:
            raise self._explain(status, plan.operations[culprit].calls, points[0], mishaps)
        ledger = Ledger(evaluations, nans, space.show(points[1]) if nans else "", mishaps.forgiven, mishaps.example)
        return Advanced(state, streams, out, tally, ledger, read_update(frame) if job.explain else None)

    def _explain(self, status: int, which: int, point: np.ndarray, mishaps: Mishaps) -> BaseException:
        if status == frames.ABORTED:
            return mishaps.error or KeyboardInterrupt()
        if status == frames.INFINITE:
            return _infinite(self.model.space.show(point))
        role = self.model.functions[which].role
        if status == frames.NOT_INTEGER:
            return DensityError(f"{role} returned a value that is not an integer, but the states are integers.")
        return DensityError(
            f"{role} moved to {self.model.space.show(point)}, which is out of bounds or has a log-density of -inf or "
            "NaN. A Gibbs or Step move is always accepted, so it must stay in the target's support."
        )


def _infinite(where: str) -> DensityError:
    return DensityError(
        f"The log-density is +inf at {where}. A chain would never leave that point. "
        "Look for an overflow or a sign error, or keep the point out with bounds."
    )
