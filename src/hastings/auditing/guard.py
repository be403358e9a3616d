"""The audit inside ``sample``. It watches warm-up, so the states where the target has its mass cost no extra call.

A short look follows the first window, before a gross fault can ruin or stall the rest. The full one follows warm-up.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hastings.auditing.examine import Tick, Watched, examine, new_bench
from hastings.auditing.reach import find_gaps
from hastings.auditing.report import FALSE_ALARM_RATE, AuditError, Check
from hastings.auditing.subject import Subject
from hastings.auditing.terrain import Terrain, survey
from hastings.backends.compiling import compare
from hastings.backends.machine import Ledger
from hastings.backends.runner import Crowd, Runner
from hastings.engine.plan import Plan
from hastings.errors import HastingsError
from hastings.moves.program import Program, Tuning
from hastings.proposals import Custom
from hastings.tuning.warm_up import Warm, warm_up

FIRST_EFFORT = 0.1
FEWEST_DRAWS, FEWEST_STATES = 16, 512
"""Of each walker, and of all together. If warm-up shows fewer, the audit walks on by itself."""


class Guard(Watched):
    """Stands in for warm-up's ``Trials``."""

    def __init__(self, runner: Runner, tick: Tick, journal: dict[str, np.ndarray] | None, program: Program) -> None:
        super().__init__(runner, tick, journal)
        self.bench = new_bench(runner, program, program.sites[0].seed, 1.0, tick)
        written = [k for k, part in enumerate(program.parts) if isinstance(part.proposal, Custom)]
        self.subjects = [Subject(self.bench, k, Tuning()) for k in written]
        self._looked = False

    def walk(self, plan: Plan, crowd: Crowd, steps: int, most_draws: int) -> tuple[Crowd, np.ndarray, np.ndarray]:
        result = super().walk(plan, crowd, steps, most_draws)
        whole = {operation.part for operation in plan.operations} >= {subject.k for subject in self.subjects}
        if whole and not self._looked and _enough(self.last):
            self._looked = True
            self._look(list(self.last), FIRST_EFFORT)
        return result

    def warm_up(self, crowd: Crowd, steps: int | None, rng: np.random.Generator) -> tuple[Warm, tuple[str, ...]]:
        """Raises ``AuditError``, or adds unreached states to the problems. Also returns notes for the run."""
        program, dim = self.bench.program, self.bench.space.dim
        try:
            warm = warm_up(self, program, crowd, steps, rng)
            windows = self._windows(warm)
        except (HastingsError, OSError):
            raise
        except Exception as error:
            # A faulty move may have carried a walker to where a function breaks. The fault is the better news.
            self._explain(error, crowd.state[None, : dim + 1] if self.first is None else self.first)
            raise
        terrain, checks = self._look(windows, 1.0)
        with np.errstate(all="ignore"):
            problems = [finding.message for finding in find_gaps(terrain, self.subjects, windows)]
        notes = [f"The audit of {c.part} is inconclusive. {c.message}" for c in checks if c.outcome != "passed"]
        self.ledger += Ledger(self.bench.trials.ledger.evaluations)
        return replace(warm, problems=(*warm.problems, *problems)), tuple(notes)

    def _windows(self, warm: Warm) -> list[np.ndarray]:
        if warm.problems and self.first is not None:  # the walkers may have run away
            return [self.first]
        if _enough(self.settled()):
            return self.settled()
        state, plan = warm.crowd.state[:, :8], self.bench.program.plan(warm.tuning)
        crowd, steps = Crowd(state, self.bench.streams(state.shape[1])), FEWEST_STATES // state.shape[1]
        return [self.bench.trials.walk(plan, crowd, steps, steps)[1][:, : self.bench.space.dim + 1]]

    def _explain(self, error: Exception, window: np.ndarray) -> None:
        try:
            self._look([window], 1.0)
        except AuditError as found:
            raise found from error
        except Exception:
            return

    def _look(self, windows: list[np.ndarray], effort: float) -> tuple[Terrain, list[Check]]:
        with np.errstate(all="ignore"):
            terrain = survey(self.bench, self.subjects, windows)
            checks = examine(self.subjects, terrain, effort, FALSE_ALARM_RATE / 2)
        if findings := tuple(check.finding for check in checks if check.finding):
            compare(self.runner.machine, terrain.some(4).T, near_mass=False)  # the fault may be the compiler's
            raise AuditError(findings)
        return terrain, checks


def _enough(windows: Sequence[np.ndarray]) -> bool:
    return sum(map(len, windows)) >= FEWEST_DRAWS and sum(window[:, 0].size for window in windows) >= FEWEST_STATES
