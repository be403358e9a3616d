"""Compares a run's compiled functions with Python, at its draws and at the candidates that its move proposes."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hastings.compile.python import ErrorLog
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.engine.streams import seed_streams
from hastings.execution.jobs import Advance
from hastings.model.compiling import compare_near
from hastings.model.model import Model

WALKERS = 128
"""Copies of the walkers that take one step, on streams of their own, to show what the move proposes."""
FEWEST_WALKERS, MOST_NUMBERS = 8, 2**16
"""Fewer of them step where a state is large or a step has many updates."""


def check_compiled(model: Model, plan: Plan, crowd: Crowd, draws: np.ndarray, seed: int, share: float = 1) -> None:
    """Raise ``Disagreement``. The points depend on the seed and the draws alone, and the run's streams are not used."""
    if any(model.compiled):
        seed += crowd.step
        candidates = _candidates(model, plan, crowd, seed) if all(model.compiled) else []
        compare_near(model, draws, np.vstack([np.empty((0, model.space.dim)), *candidates]), seed, share)


@dataclass(frozen=True, eq=False)
class _Recorder:
    """Stands in for the log-density, and notes where it is called."""

    model: Model
    role: str
    rows: tuple[int, int, int]
    points: list[np.ndarray] = field(default_factory=list)

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        self.points.append(first.T.copy())
        out[:] = self.model.call(0, first, second, streams, errors)


def _candidates(model: Model, plan: Plan, crowd: Crowd, seed: int) -> list[np.ndarray]:
    """Only for compiled moves: one in Python may be slow, or have a state that further calls would change."""
    recorder = _Recorder(model, model.functions[0].role, model.functions[0].rows)
    recording = replace(model, functions=(recorder, *model.functions[1:]), natives=(None, *model.natives[1:]))
    count = min(max(MOST_NUMBERS // (len(crowd.state) * len(plan.operations)), FEWEST_WALKERS), WALKERS)
    state, streams = crowd.state[:, np.arange(count) % crowd.walkers], seed_streams(np.random.SeedSequence(seed), count)
    with contextlib.suppress(Exception):  # if the chain meets the same, it will raise then
        Advance(plan, state, streams, 0, crowd.step, 1, 0, 2, 0, forgiving=True).run(recording)
    return recorder.points
