"""Cuts work into jobs of a fraction of a second, and hands them to a back end.

The clock decides only where the cuts fall. Walkers are independent, so the draws do not depend on that.
"""

import math
import time
from functools import partial
from typing import Any, Protocol

import numpy as np

from hastings import interrupts
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.execution import blas
from hastings.execution.jobs import Advance, Evaluate, Ledger
from hastings.execution.sharing import Sharing
from hastings.execution.threads import Threads
from hastings.model.model import Model

FEWEST_VECTORISED = 1024
"""Points in one call of a vectorised function, whose time is mostly overhead when it has few."""


class Backend(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs can run at once."""

    @property
    def span(self) -> float:
        """How many seconds a job should last."""

    @property
    def overhead(self) -> float:
        """Work shorter than this many seconds is not worth splitting."""

    @property
    def shared(self) -> bool:
        """Whether threads share one copy of the user's functions."""

    def map(self, jobs: list[Any]) -> tuple[list[Any], float]:
        """The result of each job's ``run``, and the seconds of work in all."""

    def close(self) -> None: ...


class Local:
    """This process. Python functions hold the GIL, so they get threads only on request."""

    span, overhead = 0.1, 5e-4

    def __init__(self, model: Model, threads: int | None) -> None:
        self._model = model
        self._threads = Threads(1 if threads is None and not all(model.compiled) else threads)
        self.slots, self.close = self._threads.count, self._threads.close
        self.shared = self.slots > 1

    def map(self, jobs: list[Any]) -> tuple[list[Any], float]:
        began = time.perf_counter()
        return self._threads.map(self._run, jobs), (time.perf_counter() - began) * min(len(jobs), self.slots)

    def _run(self, job: Any) -> Any:
        interrupts.check()
        return job.run(self._model)


class Runner:
    def __init__(self, model: Model, backend: Backend) -> None:
        self.model, self.backend = model, backend
        self.most_turns: int | None = None
        """While it is set, a compiled call whose loops take more turns gives -inf. For a search only."""
        # Seconds of one worker for one point, or for one call in a step.
        self._cost: dict[type, float] = {}
        self._last_steps = 0
        self._sharing = Sharing(model)

    def evaluate_some(self, points: np.ndarray, forgiving: bool) -> tuple[np.ndarray, Ledger]:
        """The values at as many of the first points as take about one span."""
        cost = self._cost.get(Evaluate)
        points = points[: self._count_for(cost)]
        jobs = [Evaluate(points[piece], forgiving, self.most_turns) for piece in self._cut(len(points), cost)]
        values, ledgers = zip(*self._timed(jobs, len(points)), strict=True)
        answers = np.concatenate(values)
        self._check_sharing(points, answers[:, 0], len(points))
        return answers, sum(ledgers, Ledger())

    def walkers_for(self, plan: Plan, steps: int) -> int:
        """How many walkers take about one span for so many steps."""
        cost = self._cost.get(Advance) or self._cost.get(Evaluate)
        return self._count_for(cost and cost * steps * plan.calls)

    def _count_for(self, seconds_each: float | None) -> int:
        count = self.backend.slots * (max(int(self.backend.span / seconds_each), 1) if seconds_each else 1)
        return max(count, FEWEST_VECTORISED) if self.model.wants_whole_crowd else count

    def steps_for(self, plan: Plan, walkers: int) -> int:
        """How many steps take about one span."""
        if Advance not in self._cost:
            return 1
        seconds = self._cost[Advance] * plan.calls * math.ceil(walkers / self.backend.slots)
        return max(min(int(self.backend.span / seconds), 32 * self._last_steps), 1)

    def advance(
        self,
        plan: Plan,
        crowd: Crowd,
        steps: int,
        out: np.ndarray,
        phase: int,
        thin: int,
        forgiving: bool,
        first: int = 0,
    ) -> tuple[Crowd, np.ndarray, Ledger]:
        """The crowd after the steps, their tally and their ledger. ``out`` has room for exactly the recorded ones.

        Its walkers are numbered from ``first``.
        """
        plan.table  # noqa: B018  (compile the kernels here, where Ctrl-C can stop that)
        work, cost = steps * plan.calls, self._cost.get(Advance) or self._cost.get(Evaluate)
        pieces = self._cut(crowd.walkers, cost * work if cost and Advance in self._cost else cost, plan.grain)
        shared = (crowd.step, steps, phase, thin, out.shape[1], forgiving)
        job_for = partial(Advance, plan, most_turns=self.most_turns)
        jobs = [job_for(crowd.state[:, p], crowd.streams[:, p], first + p.start, *shared, out[..., p]) for p in pieces]
        results = self._timed(jobs, work * crowd.walkers)
        self._last_steps = max(self._last_steps, steps)
        for job, result in zip(jobs, results, strict=True):
            if result.draws is not job.out:
                job.out[...] = result.draws  # type: ignore[index]
        state, streams = np.hstack([r.state for r in results]), np.hstack([r.streams for r in results])
        tally = np.sum([result.tally for result in results], axis=0)
        dim, ledger = self.model.space.dim, sum((r.ledger for r in results), Ledger())
        self._check_sharing(state[:dim].T, state[dim], ledger.evaluations)
        return Crowd(state, streams, crowd.step + steps), tally, ledger

    def _check_sharing(self, points: np.ndarray, values: np.ndarray, calls: int) -> None:
        if self.backend.shared and not self.model.compiled[0]:  # compiled code has no state
            with blas.one_thread(False):
                self._sharing.check(points, values, calls / self.backend.slots)

    def _cut(self, count: int, seconds_each: float | None, grain: int = 1) -> list[slice]:
        """Only at multiples of ``grain``."""
        backend = self.backend
        seconds = count * seconds_each if seconds_each else backend.span
        pieces = min(backend.slots, math.ceil(seconds / backend.overhead)) or 1
        if not self.model.wants_whole_crowd:  # short jobs keep Ctrl-C quick, even for a slow compiled function
            pieces *= math.ceil(seconds / (3 * backend.span * pieces))
        groups = -(-count // grain)
        edges = np.minimum(grain * np.linspace(0, groups, min(pieces, groups) + 1).astype(int), count).tolist()
        return [slice(low, high) for low, high in zip(edges, edges[1:], strict=False)]

    def _timed(self, jobs: list[Any], units: float) -> list[Any]:
        with blas.one_thread(self.model.compiled[0]):
            results, seconds = self.backend.map(jobs)
        self._cost[type(jobs[0])] = max(seconds / units, 1e-10)
        return results
