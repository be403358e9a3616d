"""The audit inside ``sample``. It observes warm-up, so the states where the target has its mass cost no extra call.

A short look follows the first window, before a gross fault can ruin or stall the rest. The full one follows warm-up.
"""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from hastings.adaptation.adapter import Remarks
from hastings.adaptation.warm_up import Warm
from hastings.auditing.examine import Tick, Watcher, examine, explored, new_bench
from hastings.auditing.quantities import Observed
from hastings.auditing.reach import find_gaps
from hastings.auditing.report import FALSE_ALARM_RATE, AuditError, Check
from hastings.auditing.subject import AuditSubject, first_subjects
from hastings.auditing.terrain import Terrain, survey
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.errors import HastingsError
from hastings.execution.runner import Runner
from hastings.model.compiling import compare
from hastings.model.observables import Observable
from hastings.moves.program import Program

FIRST_EFFORT = 0.1
FEWEST_DRAWS, FEWEST_STATES = 16, 512
"""Of each walker, and of all together. If warm-up shows fewer, the audit walks on by itself."""


class Guard:
    """Audits every part that is not built in, and raises ``AuditError`` on a fault."""

    def __init__(self, runner: Runner, tick: Tick, program: Program, observables: Sequence[Observable]) -> None:
        observed = Observed.of(observables, compile=any(runner.model.compiled))
        self._bench = new_bench(runner, program, program.parts[0].site.seed, 1.0, tick, observed)
        self._watcher = Watcher(program.space.dim)
        self._unseen = {part.number for part in program.parts if not part.move.built_in}

    @property
    def evaluations(self) -> int:
        return self._bench.trials.ledger.evaluations

    def observe(self, plan: Plan, draws: np.ndarray, steps: int) -> None:
        self._watcher.observe(plan, draws, steps)
        if self._unseen and self._unseen <= {update.part for update in plan.updates} and _enough(self._watcher.last):
            self._unseen = set()
            self._look(AuditSubject.all_of(self._bench, plan, built_in=False), list(self._watcher.last), FIRST_EFFORT)

    @contextlib.contextmanager
    def explaining_errors(self, start: Crowd) -> Iterator[None]:
        """A faulty move may carry a walker to where a function breaks. The fault is the better news."""
        try:
            yield
        except (HastingsError, OSError):
            raise
        except Exception as error:
            first = self._watcher.first
            window = start.state[None, : self._bench.space.dim + 1] if first is None else first
            try:
                self._look(first_subjects(self._bench), [window], 1.0)
            except AuditError as found:
                raise found from error
            except Exception:
                pass
            raise

    def conclude(self, warm: Warm) -> Remarks:
        """The full look, at the move as it was tuned. States that it cannot reach are problems."""
        plan = self._bench.program.plan(warm.tunings)
        with self.explaining_errors(warm.crowd):
            windows = self._windows(warm, plan)
        subjects = AuditSubject.all_of(self._bench, plan, built_in=False)
        terrain, checks = self._look(subjects, windows, 1.0, (plan, warm.crowd.state))
        with np.errstate(all="ignore"):
            problems = tuple(finding.message for finding in find_gaps(terrain, subjects, windows))
        notes = (f"The audit of {c.part} is inconclusive. {c.message}" for c in checks if c.outcome != "passed")
        return Remarks(problems, tuple(notes))

    def _windows(self, warm: Warm, plan: Plan) -> list[np.ndarray]:
        if warm.remarks.problems and self._watcher.first is not None:  # the walkers may have run away
            return [self._watcher.first]
        if _enough(self._watcher.settled()):
            return self._watcher.settled()
        state = warm.crowd.state[:, :8]
        crowd, steps = Crowd(state, self._bench.streams(state.shape[1])), FEWEST_STATES // state.shape[1]
        return [self._bench.trials.walk(plan, crowd, steps, steps)[1][:, : self._bench.space.dim + 1]]

    def _look(
        self,
        subjects: list[AuditSubject],
        windows: list[np.ndarray],
        effort: float,
        onward: tuple[Plan, np.ndarray] | None = None,
    ) -> tuple[Terrain, list[Check]]:
        """Structured states are tested only where there is a plan and a crowd's state to walk ``onward`` from."""
        with np.errstate(all="ignore"):
            terrain = survey(self._bench, subjects, windows)
            terrain = explored(terrain, subjects, *onward) if onward else terrain
            checks = examine(subjects, terrain, effort, FALSE_ALARM_RATE / 2)
        if findings := tuple(check.finding for check in checks if check.finding):
            compare(self._bench.trials.model, terrain.some(4).T)  # the fault may be the compiler's
            raise AuditError(findings)
        return terrain, checks


def _enough(windows: Sequence[np.ndarray]) -> bool:
    return sum(map(len, windows)) >= FEWEST_DRAWS and sum(window[:, 0].size for window in windows) >= FEWEST_STATES
