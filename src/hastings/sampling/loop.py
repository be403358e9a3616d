"""The one loop that drives any process: warm-up, chunks of draws, the stopping rule, Ctrl-C and commits."""

import contextlib
import math
import numbers
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numba
import numpy as np

import hastings
from hastings import interrupts
from hastings.errors import ConvergenceWarning, InputError
from hastings.execution import blas
from hastings.results.facts import Facts
from hastings.results.record import Record
from hastings.results.run import INTERRUPTED, Run
from hastings.sampling.process import Process
from hastings.sampling.progress import Progress
from hastings.sampling.sink import FEWEST_DRAWS, MemorySink, Sink

DEFAULT_ESS = 1000
MOST_GROWTH = 8

Result = TypeVar("Result", bound=Run)


def count(value: Any, name: str, least: int) -> Any:
    """A whole number, which may be written as ``1e5``. None passes."""
    if value is None:
        return None
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not real or not least <= value < math.inf or value % 1:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def drive(
    start: Callable[[int], Process],
    *,
    seed: int | None,
    draws: int | None,
    ess: float | None,
    path: str | os.PathLike[str] | None,
    progress: bool | None,
    budget: int | Callable[[], int],
    thin: Callable[[], None] | None = None,
    result: Callable[[Record, Facts], Result] = Run,  # type: ignore[assignment]
) -> Result:
    """Run ``start(seed)`` for ``draws``, or until it has ``ess`` and is healthy, within ``budget`` draws per walker.

    Given both, ``draws`` is the budget. ``thin`` makes the process keep half as many of its steps, so that a run of
    open length can go on when its memory is full.
    """
    draws, seed = count(draws, "draws", 1), count(seed, "seed", 0)
    if ess is not None and (not isinstance(ess, numbers.Real) or not 0 < ess < math.inf):
        raise InputError(f"ess must be a positive number, not {ess!r}.")
    with contextlib.closing(_open_sink(path)) as sink, blas.one_thread():
        seed = next(s for s in (seed, sink.seed, np.random.SeedSequence().entropy % 2**53) if s is not None)  # type: ignore[operator]
        process = start(seed)
        with np.errstate(all="ignore"):  # the user's functions have taken the caller's settings with them
            sink.attach(process, seed, draws if ess is None else None)
            if draws is None and isinstance(sink, MemorySink):
                sink.require_room_for(ess or DEFAULT_ESS)
            with interrupts.held(terminate=path is not None), Progress(progress) as bar:
                run = _Loop(process, sink, bar, result, None if draws else thin).run(draws, ess, budget)
            run.path, converged = sink.path, run.converged
    if not converged:
        # Whoever pressed Ctrl-C should not wait for a verdict on gigabytes of draws.
        problems = "".join(f"\n- {problem}" for problem in ([INTERRUPTED] if run.facts.interrupted else run.problems))
        warnings.warn(f"The draws cannot be trusted.{problems}", ConvergenceWarning, stacklevel=3)
    return run


def _open_sink(path: str | os.PathLike[str] | None) -> Sink:
    if path is None:
        return MemorySink()
    from hastings.store.writer import DiskSink

    return DiskSink(path)


class _Loop:
    def __init__(
        self,
        process: Process,
        sink: Sink,
        bar: Progress,
        result: Callable[[Record, Facts], Any],
        thin: Callable[[], None] | None,
    ) -> None:
        self.process, self.sink, self.bar, self.result, self.thin = process, sink, bar, result, thin
        self.halvings = 0

    def run(self, draws: int | None, ess: float | None, budget: int | Callable[[], int]) -> Any:
        try:
            self.process.warm_up(self._tick)
            if ess is None and draws is not None:
                self._sample(draws)
                return self._conclude(self._finish())
            return self._conclude(self._sample_until(ess or DEFAULT_ESS, draws, budget))
        except BaseException as error:
            if not interrupts.insisted() and not isinstance(error, OSError):
                self.sink.commit(self._facts)  # the work so far is good, whatever stopped it
            if not isinstance(error, KeyboardInterrupt) or not self.sink.draws:
                raise
            return self.result(self.sink.record(), replace(self._facts(), interrupted=True))

    def _affordable(self, budget: int | Callable[[], int]) -> int:
        """In draws for each walker, by what those so far have cost."""
        most = (budget() if callable(budget) else budget) >> self.halvings
        return most if self.thin and isinstance(self.sink, MemorySink) else min(most, self.sink.capacity)

    def _sample_until(self, ess: float, draws: int | None, budget: int | Callable[[], int]) -> Any:
        """The goals depend on the draws alone, and are saved, so a resumed run stops where an unbroken one would."""
        goal = self.sink.goal or max(math.ceil(1.5 * min(ess, 1e4) / self.process.walkers), FEWEST_DRAWS)
        most = draws or self.sink.goal or self._affordable(budget)
        while True:
            while self.thin and isinstance(self.sink, MemorySink) and min(goal, most) > self.sink.capacity:
                self.sink.thin()
                self.thin()
                goal, most, self.halvings = -(-goal // 2), most // 2, self.halvings + 1
            self._sample(min(goal, most))
            run, most = self._finish(), draws or self._affordable(budget)
            self.bar.show("checking the draws", 0, None)
            shortfall = run.shortfall(ess)
            if shortfall <= 1 or shortfall == math.inf or self.sink.draws >= most:
                break
            # The first estimate of a run's efficiency is rough, unless it already has many effective draws.
            growth = MOST_GROWTH if not run.ess > DEFAULT_ESS else math.inf
            goal = math.ceil(self.sink.draws * min(max(1.07 * shortfall, 1.15), growth))
            del run
            self._tick("checking the draws", 0, None)
        if 1 < shortfall < math.inf and not run.ess >= ess:
            problem = (
                f"The run reached its budget of {self.sink.draws:,} draws for each walker with a bulk ESS of "
                f"{run.ess:,.0f}, short of {ess:,.0f}. Give a larger draws= beside ess= to go further."
            )
            return self._finish(problem)
        return run

    def _sample(self, goal: int) -> None:
        self.sink.goal = goal
        while self.sink.draws < goal:
            self.sink.filled(self.process.advance(self.sink.room(goal), self._tick))
            self._tick("sampling", self.sink.draws, goal)

    def _finish(self, *problems: str) -> Any:
        facts = self._facts()
        facts = replace(facts, problems=(*facts.problems, *problems))
        self.sink.commit(lambda: facts)
        return self.result(self.sink.record(), facts)

    def _conclude(self, run: Run) -> Run:
        concluded = self.process.concluded(run, self._tick)
        if concluded is not run:
            self.sink.commit(lambda: concluded.facts)
        return concluded

    def _facts(self) -> Facts:
        versions = {"hastings": hastings.__version__, "numpy": np.__version__, "numba": numba.__version__}
        return replace(self.process.facts(), versions=versions)

    def _tick(self, stage: str, done: float, total: float | None) -> None:
        self.bar.show(stage, done, total)
        if self.sink.due:
            self.sink.commit(self._facts, wait=False)
        interrupts.check()
