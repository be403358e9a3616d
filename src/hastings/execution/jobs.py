"""The two jobs that any worker does with a model. Running one changes nothing, so it can be run again."""

import contextlib
from dataclasses import dataclass, field

import numpy as np

from hastings.compile.library import budget
from hastings.compile.python import ErrorLog
from hastings.engine.block import ABORTED, INFINITE, NOT_INTEGER, OK
from hastings.engine.layout import Decision, Workspace
from hastings.engine.loop import run_steps
from hastings.engine.plan import Plan
from hastings.errors import DensityError
from hastings.model.model import Model


@dataclass(frozen=True)
class Ledger:
    """What some work cost, and what it met on the way."""

    evaluations: int = 0
    nans: int = 0
    nan_example: str = ""
    forgiven: int = 0
    forgiven_example: str = ""
    gradients: int = 0
    """Those of the evaluations that also gave a gradient."""

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(
            self.evaluations + other.evaluations,
            self.nans + other.nans,
            self.nan_example or other.nan_example,
            self.forgiven + other.forgiven,
            self.forgiven_example or other.forgiven_example,
            self.gradients + other.gradients,
        )


@dataclass(frozen=True, eq=False)
class Evaluate:
    """The log-density and blobs, ``(n, outputs)``, at ``(n, dim)`` points inside the bounds."""

    points: np.ndarray
    forgiving: bool
    most_turns: int | None = None

    def run(self, model: Model) -> tuple[np.ndarray, Ledger]:
        errors, show = ErrorLog(self.forgiving), model.space.show
        with _within(self.most_turns):
            values = model.call(0, self.points.T, np.empty(0), np.empty(0), errors).T
        if (infinite := values[:, 0] == np.inf).any():
            raise _infinite(show(self.points[infinite.argmax()]))
        nan = np.isnan(values[:, 0])
        example = show(self.points[nan.argmax()]) if nan.any() else ""
        return values, Ledger(len(values), int(nan.sum()), example, errors.forgiven, errors.example)


@dataclass(frozen=True, eq=False)
class Advanced:
    state: np.ndarray
    streams: np.ndarray
    draws: np.ndarray
    tally: np.ndarray
    ledger: Ledger
    decision: Decision | None = None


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
    """Whether to report the last decision too. For a job of one walker."""
    most_turns: int | None = None

    def run(self, model: Model) -> Advanced:
        plan, space, out = self.plan, model.space, self.out
        state, streams = np.array(self.state, order="C"), np.array(self.streams, order="C")
        if out is None:
            out = np.empty(((self.phase % self.thin + self.steps) // self.thin, self.out_rows, state.shape[1]))
        workspace = Workspace(plan, state, space.dim, model.width, one_tile=model.wants_whole_crowd)
        errors = ErrorLog(self.forgiving)
        functions, _callbacks = model.table(errors)
        record = (out.ctypes.data, self.out_rows, *out.strides[:2])
        schedule = np.array([self.step, self.steps, self.phase, self.thin, self.first, *record], np.int64)
        tally, counts, points = plan.empty_tally(), np.zeros(3, np.int64), np.zeros((2, space.dim))
        limits, frame = np.ascontiguousarray(space.limits), workspace.frame.ctypes.data
        with _within(self.most_turns):
            status = run_steps(
                plan.table, functions.ctypes.data, limits, state, streams, schedule, frame, tally, counts, points
            )
        evaluations, nans, culprit = counts.tolist()
        if status != OK:
            raise _failure(model, status, plan.table[culprit]["calls"], points[0], errors)
        example, gradients = space.show(points[1]) if nans else "", workspace.gradients
        ledger = Ledger(evaluations + gradients, nans, example, errors.forgiven, errors.example, gradients)
        return Advanced(state, streams, out, tally, ledger, workspace.last_decision() if self.explain else None)


def _within(most_turns: int | None) -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext() if most_turns is None else budget.limit(most_turns)


def _failure(model: Model, status: int, which: int, point: np.ndarray, errors: ErrorLog) -> BaseException:
    if status == ABORTED:
        return errors.error or KeyboardInterrupt()
    if status == INFINITE:
        return _infinite(model.space.show(point))
    role = model.functions[which].role
    if status == NOT_INTEGER:
        return DensityError(f"{role} returned a value that is not an integer, but the states are integers.")
    return DensityError(
        f"{role} moved to {model.space.show(point)}, which is out of bounds or has a log-density of -inf or "
        "NaN. A Gibbs or Step move is always accepted, so it must stay in the target's support."
    )


def _infinite(where: str) -> DensityError:
    return DensityError(
        f"The log-density is +inf at {where}. A chain would never leave that point. "
        "Look for an overflow or a sign error, or keep the point out with bounds."
    )
