"""Runs the engine from wherever the page says that its walkers are."""

import functools
import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.adaptation.tunings import Tunings
from hastings.engine.block import OK, Block, Kernel, fill_row
from hastings.engine.plan import BARKER, FORCED, Plan, Update, map_updates
from hastings.engine.streams import seed_streams
from hastings.errors import InputError
from hastings.execution.jobs import Advance, Advanced, Evaluate
from hastings.explorer.fields import Fields
from hastings.explorer.setup import Setup, build_move, unscaled_parts
from hastings.explorer.subject import Subject
from hastings.model.compiling import build_model
from hastings.model.density import describe_density
from hastings.model.model import Model
from hastings.moves.program import Program


@Kernel
def _forget_term(block: Block) -> int:
    fill_row(block.ratio, 0.0, block.n)
    return OK


@dataclass(frozen=True, eq=False)
class Stepper:
    program: Program
    model: Model
    plan: Plan

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """The log-density and blobs at ``(n, dim)`` points."""
        return Evaluate(points, forgiving=True).run(self.model)[0]

    def state_at(self, points: np.ndarray) -> np.ndarray:
        space = self.program.space
        listed = not space.labels or np.isin(points, range(len(space.labels))).all()
        if not (listed and space.contains(points).all() and np.isfinite((values := self.evaluate(points))[:, 0]).all()):
            raise InputError("The walker stands where the density is zero. Reset it.")
        return np.vstack([points.T, values.T])

    def advance(self, state: np.ndarray, streams: np.ndarray, step: int, steps: int) -> Advanced:
        dim = self.program.space.dim
        return Advance(self.plan, state, streams, 0, step, steps, 0, 1, dim, False, explain=True).run(self.model)


@dataclass(frozen=True, eq=False)
class Cursor:
    """All that there is to a walker. The page holds it, so the server remembers nothing of a walk."""

    position: np.ndarray
    stream: np.ndarray
    step: int

    def plain(self) -> dict[str, Any]:
        return {"position": self.position.tolist(), "stream": self.stream.tobytes().hex(), "step": self.step}


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some steps of one walker."""

    path: np.ndarray
    """``(steps, dim)``."""
    proposed: int
    accepted: int
    cursor: Cursor
    last: dict[str, Any]


def build_stepper(
    subject: Subject, move: Any, width: float = 1.0, drop_term: bool = False, seed: int = 0, walkers: int = 1
) -> Stepper:
    """``width`` stands in for any scale that the move leaves to warm-up."""
    program = subject.bind(move, seed, walkers)
    site, space = program.site, program.space
    described = describe_density(subject.log_density, site.args, site.kwargs, subject.vectorized, space, site.start[0])
    model = build_model(space, (described.density, *program.functions), () if subject.compiled else (0,))
    scale = np.broadcast_to(width * subject.units, space.dim)
    plan = program.plan(
        Tunings({(part.number, 0): {"scale": scale[list(part.on)]} for part in unscaled_parts(program)})
    )
    if drop_term:
        plan = Plan(map_updates(lambda update: replace(update, correct=_forget_term), plan.step))
    return Stepper(program, model, plan)


@functools.lru_cache(maxsize=64)
def stepper_for(setup: Setup, seed: int = 0, walkers: int = 1) -> Stepper:
    return build_stepper(setup.subject, build_move(setup), setup.width, setup.drop_term, seed, walkers)


def first_cursor(stepper: Stepper, seed: int) -> Cursor:
    """Seeded as ``sample`` seeds its first walker, so that the robot's walk can be repeated in Python."""
    return Cursor(stepper.program.start[0], seed_streams(np.random.SeedSequence(seed).spawn(1)[0], 1), 0)


def read_cursor(fields: Fields, dim: int) -> Cursor:
    try:
        stream = np.frombuffer(bytes.fromhex(fields.text("stream")), np.uint64).reshape(4, 1)
    except ValueError:
        raise InputError("The stream must be 64 hexadecimal digits, as the last answer gave them.") from None
    return Cursor(fields.numbers("position", dim, dim), stream, fields.whole("step", 0, 2**40))


def walk(stepper: Stepper, cursor: Cursor, steps: int, seconds: float) -> Stretch:
    """Take ``steps`` steps, or as many as fit in about ``seconds``. The last is taken alone, and explained."""
    state, stream, deadline = stepper.state_at(cursor.position[None]), cursor.stream, time.monotonic() + seconds
    pieces: list[Advanced] = []
    done, size = 0, 1
    while done < steps:
        if time.monotonic() > deadline:
            steps = done + 1
        before, began, count = state[:, 0], time.monotonic(), min(size, max(steps - done - 1, 1))
        pieces.append(piece := stepper.advance(state, stream, cursor.step + done, count))
        state, stream, done, now = piece.state, piece.streams, done + count, time.monotonic()
        size = max(int(count * min((deadline - now) / max(now - began, 1e-6), 64)), 1)
    path = np.concatenate([piece.draws[:, :, 0] for piece in pieces])
    proposed, accepted = sum(piece.tally.sum(axis=0) for piece in pieces).tolist()  # type: ignore[union-attr]
    end = Cursor(path[-1], stream, cursor.step + done)
    return Stretch(path, proposed, accepted, end, _explain(stepper, before, pieces[-1]))


def _explain(stepper: Stepper, before: np.ndarray, step: Advanced) -> dict[str, Any]:
    """The numbers that the engine decided one step by. A step of several updates gets only its two ends."""
    plan, dim, decision = stepper.plan, stepper.program.space.dim, step.decision
    assert decision
    ran = [op for op, tally in plan.split(step.tally) if isinstance(op, Update) and tally[:, 0].any()]
    ends = {"from": before[:dim].tolist(), "candidate": step.state[:dim, 0].tolist(), "accepted": True}
    if len(ran) > 1 or ran[0].rule == FORCED:
        logs = [float(before[dim]), float(step.state[dim, 0])]
        return ends | {"kind": "cycle" if len(ran) > 1 else "forced", "log_densities": logs}
    same = np.array_equal(decision.candidate, before[:dim])
    log_ratio = 0.0 if same else decision.log_density - before[dim]
    possible = log_ratio > -math.inf
    log_term = 0.0 if same or not possible else decision.log_hastings_term
    log_r = log_ratio + log_term if possible else -math.inf
    log_chance = 0.0 if same else -np.logaddexp(0, -log_r) if ran[0].rule == BARKER else min(log_r, 0.0)
    return ends | {
        "kind": ("barker" if ran[0].rule == BARKER else "metropolis") if possible else "impossible",
        "candidate": np.nan_to_num(decision.candidate).tolist(),
        "log_densities": [float(before[dim]), float(before[dim] + log_ratio) if possible else None],
        "log_target_ratio": max(float(log_ratio), -1e300) if possible else None,
        "log_hastings_term": float(np.nan_to_num(log_term, nan=-1e300, neginf=-1e300)),
        "chance": float(np.nan_to_num(np.exp(log_chance))),
        "uniform": decision.uniform,
        "accepted": bool(step.tally[:, 1].any()),
    }
