"""The loop of warm-up: walk a window, show it to the adapters, and double its length until all has settled.

A window has a few rounds. What follows from an acceptance rate, such as a step's size, is tuned after each round. What
needs draws, such as a step's shape, is tuned after the window.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import Window
from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Adapters
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan

ROUNDS = 4
"""In a window. A step size that starts a hundred times too large is about right after so many."""
SHORTEST_ROUND = 16
"""In steps. A window of such rounds can just show the ESS that ``SETTLED_ESS`` asks for."""
ROUND_PROPOSALS = 512
"""So many give an acceptance rate to about 0.02, so a small crowd takes longer rounds to make them."""
FEWEST_ROUNDS = 32
"""But no round is made so long that the budget holds fewer than these."""
LAST_PROPOSALS = 8192
"""The last window sets the sizes that the whole run keeps, so it makes at least so many."""
SETTLED_ESS = 14
"""A walker whose window is worth more independent draws than this has forgotten where it began."""
PIECES = 4
"""Of each walker's window, whose means show a drift."""
JUDGED_WALKERS = 256
"""More would not change whether a crowd looks settled."""
KEPT_WALKERS, KEPT_NUMBERS, FEWEST_DRAWS, MOST_DRAWS = 4096, 2**19, 32, 256
"""A window is thinned to about 4 MB, so that reading it costs less than walking it."""


@dataclass(frozen=True, eq=False)
class Outcome:
    crowd: Crowd
    adapters: Adapters
    draws: np.ndarray
    """Of the last window, ``(draws, rows, walkers)``."""
    settled: bool
    problems: tuple[str, ...] = ()


def adapt(
    trials: Trials,
    plan_for: Callable[[Adapters], Plan],
    crowd: Crowd,
    adapters: Adapters,
    budget: int,
    exactly: bool = False,
    hot: bool = False,
) -> Outcome:
    """Take at most, or ``exactly``, ``budget`` steps. On a ``hot`` rung only the log-density need settle."""
    space, dim = trials.model.space, trials.model.space.dim
    learning = [k for k, adapter in adapters.items() if not adapter.frozen]
    first, last, usual = crowd.step, crowd.step + budget, None
    length = max(SHORTEST_ROUND, min(ROUND_PROPOSALS // crowd.walkers, budget // FEWEST_ROUNDS) if learning else 0)
    while True:
        left = last - crowd.step
        if left < 3 * ROUNDS * length:  # no room for this window and one twice as long, so share out what is left
            length = left // (2 * ROUNDS) + 1
        crowd, adapters, draws = _window(trials, plan_for, crowd, adapters, learning, min(ROUNDS * length, left))
        x = windows.points(draws[:, :dim])
        usual = np.maximum(np.abs(x[0]) + 1, windows.spread(x)) if usual is None else usual
        if problem := windows.runaway(space, x, usual):
            return Outcome(crowd, adapters, draws, False, (problem,))
        if crowd.step == last:
            return Outcome(crowd, adapters, draws, False)

        ess = _ess_of_one_walker(draws[:, : dim + 1, :JUDGED_WALKERS])
        later = np.arange(len(x) // 2, len(x))
        window = Window(x[later], later % draws.shape[2], max(float(np.median(ess)) * crowd.walkers / 2, 1.0))
        adapters = {**adapters, **{k: adapters[k].after_window(window) for k in learning}}
        settled = (ess[dim] if hot else ess.min()) > SETTLED_ESS and all(adapters[k].settled for k in learning)

        left = last - crowd.step
        if settled and not exactly:  # the last shapes have yet to find their sizes
            left = min(left, max(ROUNDS * length, 0 if hot else LAST_PROPOSALS // crowd.walkers) if learning else 0)
        elif left > ROUNDS * length:
            length *= 2 if crowd.step - first >= 2 * ROUNDS * length else 1  # the first length is walked twice
            continue
        if left:
            crowd, adapters, draws = _window(trials, plan_for, crowd, adapters, learning, left)
        return Outcome(crowd, adapters, draws, settled)


def _window(
    trials: Trials,
    plan_for: Callable[[Adapters], Plan],
    crowd: Crowd,
    adapters: Adapters,
    learning: list[int],
    steps: int,
) -> tuple[Crowd, Adapters, np.ndarray]:
    rounds = min(ROUNDS if learning else 1, steps)
    most_draws = min(max(KEPT_NUMBERS // crowd.state.size, FEWEST_DRAWS), MOST_DRAWS) // rounds
    kept = []
    for length in np.diff(np.linspace(0, steps, rounds + 1).astype(int)).tolist():
        plan = plan_for(adapters)
        crowd, draws, tally = trials.walk(plan, crowd, length, most_draws)
        kept.append(draws[:, : trials.model.width, :KEPT_WALKERS].copy())
        tallies = plan.by_part(tally)
        adapters = {**adapters, **{k: adapters[k].after_round(tallies[k]) for k in learning}}
    return crowd, adapters, np.concatenate(kept)


def _ess_of_one_walker(draws: np.ndarray) -> np.ndarray:
    """For each row, with its heavy tails drawn in, so that one far excursion does not look like a drift."""
    low, middle, high = np.quantile(draws, [0.1, 0.5, 0.9], axis=(0, 2), keepdims=True)
    tamed = np.arctan((draws - middle) / np.where(high > low, high - low, 1.0))
    return windows.effective_draws(tamed, PIECES, pooled=False) / draws.shape[2]
