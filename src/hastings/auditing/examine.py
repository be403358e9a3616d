"""One look at some parts of a move, at the states that a walk has visited."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hastings.adaptation.trials import Observer, Trials
from hastings.auditing.counting import count_ways_back
from hastings.auditing.doubts import doubt_copula
from hastings.auditing.hastings_term import check_proposal
from hastings.auditing.invariance import check_step, leaves_support
from hastings.auditing.jumps import check_jumps
from hastings.auditing.pace import WANTED_SHIFT, explore
from hastings.auditing.quantities import Observed
from hastings.auditing.relabelling import doubt_relabelling
from hastings.auditing.report import Check, Finding, Untestable, failed
from hastings.auditing.slots import find_slots
from hastings.auditing.subject import AuditSubject, Bench
from hastings.auditing.terrain import PILOT, Terrain, survey
from hastings.engine.plan import Plan
from hastings.execution.runner import Runner
from hastings.moves.program import Program

Tick = Callable[[str, float, float | None], None]

STAGE = "auditing the move"
MOST_MOVED = 2000
MOST_STATES = 8192
"""Kept from one window of a walk."""


class Watcher:
    """Keeps the first window of the walks that it observes, and the last few. Each is ``(draws, dim + 1, walkers)``."""

    def __init__(self, dim: int) -> None:
        self._dim = dim
        self.first: np.ndarray | None = None
        self.last: tuple[np.ndarray, ...] = ()
        self.path: np.ndarray | None = None
        """The longest window in which no step is left out."""

    def observe(self, plan: Plan, draws: np.ndarray, steps: int) -> None:
        if len(draws):
            window = draws[:, : self._dim + 1, : max(MOST_STATES // len(draws), 1)].copy()
            self.first, self.last = window if self.first is None else self.first, (*self.last[-3:], window)
            if len(window) == steps and (self.path is None or steps > len(self.path)):
                self.path = window

    def settled(self) -> list[np.ndarray]:
        """The last windows, less the first half of the very first."""
        return [window[len(window) // 2 :] if window is self.first else window for window in self.last]


def new_bench(
    runner: Runner,
    program: Program,
    seed: int,
    effort: float,
    tick: Tick,
    observed: Observed,
    observer: Observer | None = None,
) -> Bench:
    """Its random numbers come from the seed by a route that nothing else takes. Progress counts pairs and calls."""
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        tick(STAGE, done, None)

    rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence([seed, 2])))
    return Bench(Trials(runner, lambda *_: advance(0), None, observer), program, rng, effort, advance, observed)


def explored(terrain: Terrain, subjects: list[AuditSubject], plan: Plan, state: np.ndarray) -> Terrain:
    """Structured states are read from a walk of the audit's own, which goes on from ``state`` until it has mixed."""
    bench = terrain.bench
    if not any(terrain.structured(subject) for subject in subjects):
        return terrain
    try:
        window, pace = explore(bench, plan, state)
        further = survey(bench, subjects, [window])
        return replace(further, pace=pace, slots=find_slots(bench, subjects, further.cloud))
    except OSError:  # from saving the run
        raise
    except Exception:  # if the chain goes to the same state, the run will raise it
        return terrain


def _edited_input(subject: AuditSubject, x: np.ndarray) -> Check | None:
    if not subject.written or not (role := subject.editor(x)):
        return None
    message = (
        f"{subject.part.name} edits its input: its {role} changes the array that it is given. "
        "In most samplers a rejection then restores nothing. Work on y = x.copy(), and return that."
    )
    return failed(Finding("edited input", subject.part.name, message, "edits its input"))


def examine(subjects: list[AuditSubject], terrain: Terrain, effort: float, rate: float) -> list[Check]:
    """The parts share the false-alarm rate. The whole cost grows more slowly than their number."""
    return [_check(subject, terrain, effort / len(subjects) ** 0.6, rate / len(subjects)) for subject in subjects]


def _check(subject: AuditSubject, terrain: Terrain, effort: float, rate: float) -> Check:
    try:
        if edited := _edited_input(subject, terrain.some(32)):
            return edited
        if len(terrain.moved(subject)) > MOST_MOVED:
            raise Untestable(f"it moves more than {MOST_MOVED:,} coordinates")
        if (check := _by_its_states(subject, terrain, effort, rate)).finding and check.p_value:
            doubt_relabelling(terrain, subject)
        return check
    except OSError:  # from saving the run
        raise
    except Exception as error:  # if the chain goes to the same state, the run will raise it
        known = isinstance(error, Untestable)
        return _untested(subject, str(error) if known else f"a state that the audit chose led to {error!r}")


def _by_its_states(subject: AuditSubject, terrain: Terrain, effort: float, rate: float) -> Check:
    moved = terrain.moved(subject)
    if terrain.structured(subject) and subject.forced and (left := leaves_support(subject, terrain.some(PILOT))):
        return left
    if terrain.structured(subject) and not terrain.pace:
        raise Untestable("the audit's own walk broke off, so the structure of the states is not known")
    if terrain.slots and np.isin(moved, terrain.slots.optional).any():
        return check_jumps(subject, terrain, effort, rate)
    if not (terrain.pace and len(moved) > 1 and terrain.listable(subject)):
        return _against_a_reference(subject, terrain, effort, rate)

    # A reference also suits a whole step that is not reversible. Counting sees every kind of fault in a proposal.
    tests, checks = [count_ways_back, _against_a_reference], []
    for test in tests[::-1] if subject.forced else tests:
        try:
            checks.append(check := test(subject, terrain, effort, rate / 2))
        except Untestable as reason:
            checks.append(check := _untested(subject, str(reason)))
        if check.finding or (check.outcome == "passed" and (check.detectable or 0) <= 2 * WANTED_SHIFT):
            break
    else:
        counted = checks[subject.forced]
        passed = (each for each in (counted, checks[not subject.forced]) if each.outcome == "passed")
        check = next(passed, counted)
    p_value = min(1.0, 2 * min(each.p_value for each in checks))
    return replace(check, p_value=p_value, pairs=sum(each.pairs for each in checks))


def _against_a_reference(subject: AuditSubject, terrain: Terrain, effort: float, rate: float) -> Check:
    check = (check_step if subject.forced else check_proposal)(subject, terrain, effort, rate)
    if check.finding:
        doubt_copula(terrain, subject)
    return check


def _untested(subject: AuditSubject, reason: str) -> Check:
    return Check(subject.part.name, "inconclusive", f"It could not be tested: {reason}.")
