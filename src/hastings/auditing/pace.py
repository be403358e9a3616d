"""How far an error in a move's flows can shift a mean, which depends on how slowly the chain forgets.

Let the flow of each accepted step be wrong by a factor exp(ε). To first order the mean of f shifts by half the sum of
flow × ε × Δg, where g solves Poisson's equation for f. The sum of flow × Δg² is the variance of f times its
autocorrelation time τ. So by Cauchy and Schwarz the shift is at most ½ √(τ Σ flow ε²) standard deviations, whatever the
shape of the fault.
"""

import math
from dataclasses import dataclass

import numpy as np

from hastings.auditing.quantities import Observed
from hastings.auditing.report import Check, unrefuted
from hastings.auditing.subject import AuditSubject, Bench
from hastings.diagnostics.autocorrelation import mixing, split
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan, Update

WALKERS = {True: 32, False: 8}
"""By whether all is compiled."""
FIRST_STEPS = 128
MOST_CYCLES, MOST_IN_PYTHON = 2e9, 2**14
"""What the walk may cost at an effort of 1: compiled cycles, or else calls."""
WANTED_TIMES, FEWEST_TIMES = 10, 4
"""Autocorrelation times in a walk. It goes on until it has the first, and with fewer than the second τ is unknown."""
MOST_TIMED = 32
"""Coordinates."""
WANTED_SHIFT = 0.15
"""In standard deviations. A test may stop once a shift of this size would have shown."""
SMALL_ERROR = 0.05
"""A test that would have seen this error in the flows passes, even where the chain is too slow for a shift in sd."""


@dataclass(frozen=True)
class Pace:
    time: float
    """In steps: the longest autocorrelation time of the log-density, the observed quantities and the coordinates."""
    uses: dict[str, float]
    """How often each update, by name, is made in a step."""


@dataclass(frozen=True)
class Power:
    """The faults that a test of a part would have shown."""

    error: float
    """The root mean square of ε, over the steps that the chain takes."""
    moves: float
    """The share of the part's candidates that the chain takes."""

    def shift(self, subject: AuditSubject, pace: Pace) -> float:
        return (
            self.error / 2 * math.sqrt(pace.time * pace.uses[subject.update.name] * self.moves)
            if self.moves
            else math.inf
        )

    def suffices(self, subject: AuditSubject, pace: Pace, effort: float) -> bool:
        """For a test to stop short of its budget."""
        gain = math.sqrt(max(effort, 1))
        return self.shift(subject, pace) * gain <= WANTED_SHIFT or 2 * self.error * gain <= SMALL_ERROR

    def check(self, subject: AuditSubject, pace: Pace, p_value: float, pairs: int) -> Check:
        claim = "It is reversible" if subject.forced else f"Its draws agree with {subject.claim}"
        name, shift = subject.part.name, self.shift(subject, pace)
        if shift <= 1:
            return unrefuted(name, p_value, pairs, shift, claim)
        if not self.moves or not self.error < 1:
            return unrefuted(name, p_value, pairs, math.inf, claim)
        seen = f"An error of {self.error:.0%} in its ratios would have shown"
        if self.error <= SMALL_ERROR:
            slow = "The chain mixes too slowly to say how far a smaller one could shift a mean"
            return Check(name, "passed", f"{claim} in {pairs:,} pairs. {seen}. {slow}.", p_value, pairs)
        slow = "but the chain mixes so slowly that a smaller one could shift a mean by a whole sd"
        return Check(name, "inconclusive", f"{seen}, {slow}. A larger effort= may help.", p_value, pairs)


def explore(bench: Bench, plan: Plan, state: np.ndarray) -> tuple[np.ndarray, Pace]:
    """Walk on from a crowd's state, in windows of doubling length. Returns the last, ``(draws, dim + 1, walkers)``."""
    model, dim = bench.trials.model, bench.space.dim
    compiled = all(model.compiled)
    walkers, most = WALKERS[compiled], MOST_CYCLES / (model.cycles + 50 * dim + 200) if compiled else MOST_IN_PYTHON
    most_steps = max(bench.effort, 1) * most / plan.calls / walkers
    draws = int(np.clip(2**21 / walkers / dim, 32, 2**13 / walkers))
    crowd, steps = Crowd(state[:, np.arange(walkers) % state.shape[1]], bench.streams(walkers)), FIRST_STEPS
    crowd = bench.trials.walk(plan, crowd, steps, 1, seen=False)[0]
    while True:
        steps *= 2
        crowd, window, tally = bench.trials.walk(plan, crowd, steps, draws, seen=False)
        time = steps * walkers / _least_effective(window := window[:, : dim + 1], bench.observed)
        if WANTED_TIMES * time <= steps or 2 * steps > most_steps:
            break
    uses = dict.fromkeys((update.name for update in plan.updates), 0.0)
    for operation, rows in plan.split(tally):
        if isinstance(operation, Update):  # a fault on any rung reaches the cold one
            uses[operation.name] += (rows[:, 0].sum() + 1) / (steps * walkers)
    return window, Pace(time if FEWEST_TIMES * time <= steps else math.inf, uses)


def _least_effective(window: np.ndarray, observed: Observed) -> float:
    """Among real coordinates, the integers are counts and flags, and all matter. Otherwise a typical one does."""
    draws, _, walkers = window.shape
    x = window[:, :-1].swapaxes(0, 1)
    quantities = observed(x.reshape(len(x), -1)).reshape(-1, draws, walkers)
    x = x[np.ptp(x, axis=(1, 2)) > 0]
    whole = (x == np.rint(x)).all(axis=(1, 2))
    mixed = whole.any() and not whole.all()
    x = x[whole] if mixed else x
    sizes = _effective(x[:: len(x) // MOST_TIMED + 1]) or [draws * walkers]
    return min(min(sizes) if mixed else np.median(sizes), *_effective([window[:, -1], *quantities]), draws * walkers)


def _effective(series: np.ndarray | list[np.ndarray]) -> list[float]:
    varied = (each for each in series if np.ptp(each) > 1e-12 * np.abs(each).max())
    return [mixing(split(np.ascontiguousarray(each - each.mean()) / each.std())).ess for each in varied]
