"""Walks the crowd in windows of doubling length, tuning as it goes, until the walkers have settled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hastings.backends.runner import Crowd
from hastings.backends.trials import Trials
from hastings.engine.plan import Plan
from hastings.moves.program import Tuning
from hastings.tuning import windows
from hastings.tuning.scales import Knob

ROUNDS = 4
"""Sizes change this many times in each window, and shapes once."""

Knobs = dict[tuple[int, int], Knob]


@dataclass(frozen=True, eq=False)
class Settled:
    crowd: Crowd
    knobs: Knobs
    window: np.ndarray
    settled: bool
    problem: str | None = None


def turn(tuning: Tuning, knobs: Knobs) -> Tuning:
    return tuning.with_scales({key: knob.pack() for key, knob in knobs.items()})


def settle(
    trials: Trials,
    plan_for: Callable[[Knobs], Plan],
    crowd: Crowd,
    knobs: Knobs,
    most: int,
    exactly: bool,
    hot: bool = False,
) -> Settled:
    """Take at most, or ``exactly``, ``most`` steps. ``knobs`` are keyed by (part, rung)."""
    space, dim = trials.model.space, trials.model.space.dim
    last, length, usual = crowd.step + most, max(16, min(512 // crowd.walkers, most // 32) if knobs else 0), None
    while True:
        left = last - crowd.step
        length = left // (2 * ROUNDS) + 1 if left < 3 * ROUNDS * length else length
        crowd, knobs, window = _window(trials, plan_for, crowd, knobs, min(ROUNDS * length, left))
        watched = window[:, : dim + 1]
        x = windows.points(watched[:, :dim])
        usual = np.maximum(np.abs(x[0]) + 1, windows.spread(x)) if usual is None else usual
        if problem := windows.runaway(space, x, usual):
            return Settled(crowd, knobs, window, False, problem)
        if crowd.step == last:
            return Settled(crowd, knobs, window, False)
        # A hot rung need only lose the memory of its energy.
        tamed = _tamed(watched[..., :256])
        each = windows.effective_draws(tamed, 4, pooled=False) / tamed.shape[2]
        effective = max(float(np.median(each)) * crowd.walkers, 2.0)
        knobs = {key: knob.with_draws(x[len(x) // 2 :], effective / 2) for key, knob in knobs.items()}
        calm = (each[-1] if hot else each.min()) > 14 and all(knob.settled for knob in knobs.values())
        if (calm and not exactly) or last - crowd.step <= ROUNDS * length:
            steps = (
                last - crowd.step
                if exactly or not calm
                else max(ROUNDS * length, 8192 // crowd.walkers * (not hot)) * bool(knobs)
            )
            if steps:  # the last shapes have yet to find their sizes
                crowd, knobs, window = _window(trials, plan_for, crowd, knobs, min(steps, last - crowd.step))
            return Settled(crowd, knobs, window, calm)
        length *= 2 if most - (last - crowd.step) >= 2 * ROUNDS * length else 1


def _tamed(window: np.ndarray) -> np.ndarray:
    """Each row with its heavy tails drawn in, so that one far excursion does not look like a drift."""
    low, middle, high = np.quantile(window, [0.1, 0.5, 0.9], axis=(0, 2), keepdims=True)
    return np.arctan((window - middle) / np.where(high > low, high - low, 1.0))


def _window(
    trials: Trials, plan_for: Callable[[Knobs], Plan], crowd: Crowd, knobs: Knobs, steps: int
) -> tuple[Crowd, Knobs, np.ndarray]:
    rounds = min(ROUNDS if knobs else 1, steps)
    most_draws = min(max(2**19 // crowd.state.size, 32), 256) // rounds
    kept = []
    for length in np.diff(np.linspace(0, steps, rounds + 1).astype(int)).tolist():
        plan = plan_for(knobs)
        crowd, draws, tally = trials.walk(plan, crowd, length, most_draws)
        kept.append(draws[:, : trials.model.width, :4096].copy())
        places = {(operation.part, operation.replica): k for k, operation in enumerate(plan.operations)}
        knobs = {key: knob.with_tally(plan.tally_of(tally, places[key])) for key, knob in knobs.items()}
    return crowd, knobs, np.concatenate(kept)
