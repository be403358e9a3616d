"""What warm-up may change in a model with named parameters: which starts it takes, and where its angles are cut."""

from dataclasses import replace

import numpy as np

from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.moves.named import movable_cuts, with_cuts
from hastings.moves.program import Program, bind

TRIED, CLIMBED = {True: 1025, False: 128}, {True: 32, False: 3}
"""Of the draws from the priors, by whether the log-density is compiled."""
CLEAR_SDS = 5
"""A cut so far from the nearest walker, in their sd, leaves no mass beyond it."""
WIDE_GAP = 0.25
"""Of a turn. If 32 walkers leave no gap so wide, the angle may as well be uniform, and any cut is as good."""
FEWEST_WALKERS = 8
"""Fewer say nothing of an sd."""


def with_best_starts(program: Program, trials: Trials, searcher: Searcher) -> Program:
    """A move that searches gets several of the best draws from the priors. Any other gets the very best."""
    if not (candidates := program.site.candidates):
        return program
    compiled = trials.model.compiled[0]
    points = candidates.points[: TRIED[compiled]]
    with searcher.searching(points[0]):
        values = trials.log_density(points)
    count = CLIMBED[compiled] if all(adapter.explores for adapter in program.adapters.values()) else 1
    best = np.argsort(-values, kind="stable")[: max(min(count, np.isfinite(values).sum()), 1)]
    return bind(program.move, replace(program.site, start=points[best]))


def better_cuts(program: Program, points: np.ndarray) -> np.ndarray | None:
    """The space's lower bounds, with each cut that lies among the ``(walkers, dim)`` points moved to their widest gap.

    The log-density repeats with each turn, so only the bounds move. None if no cut need.
    """
    low, high = program.space.low.copy(), program.space.high
    for j in np.flatnonzero(movable_cuts(program.move, program.space)):
        period = high[j] - low[j]
        turns = np.sort(points[:, j] - low[j]) / period
        gaps = np.diff(turns, append=turns[0] + 1)
        cut = turns[gaps.argmax()] + gaps.max() / 2
        sd = np.std((turns - cut) % 1) if len(turns) >= FEWEST_WALKERS else np.inf
        if gaps.max() > WIDE_GAP and min(turns[0], 1 - turns[-1]) < min(gaps.max() / 4, CLEAR_SDS * sd):
            low[j] += period * (cut - np.rint(cut))
    return low if (low != program.space.low).any() else None


def cut_again(program: Program, low: np.ndarray, points: np.ndarray) -> Program:
    space, start = with_cuts(program.space, low, points)
    return bind(program.move, replace(program.site, space=space, start=start, candidates=None))
