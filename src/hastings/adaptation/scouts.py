"""Whether a tempering ladder stops short of a temperature at which walkers cross between modes.

Walkers that never cross agree with each other, so their draws cannot show it. Copies of the hottest rung's walkers are
heated further and cooled again. One that comes to rest where that rung never goes has found a mode that it misses.
"""

import math
from collections.abc import Callable

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.engine.streams import seed_streams

SCOUTS = 16
"""Of two equal modes, all come back to the same one once in 65,000 runs."""
RATIO, STAGES = 4, 4
"""Each stage divides β by so much. The last makes a normal mode 16 times as wide."""
FEWEST_STEPS, STEPS_FOR_EACH_COORDINATE, MOST_STEPS = 64, 8, 2048
"""On each stage: enough for a move of one coordinate at a time to try each several times."""
RESTING = 4
"""The stages' worth of steps on the hottest rung itself. The later half is compared."""
APART, SURELY = 2.0, 6.0
"""A scout is elsewhere by so many standard deviations of the draws, and so many of the walkers' own means."""
LIGHT = 10.0
"""A place whose log-density is lower by this, and by that of the draws' spread, is no mode worth a hotter ladder."""


def missed_mode(
    trials: Trials, plan_at: Callable[[float], Plan], crowd: Crowd, top: float, hottest: float, rng: np.random.Generator
) -> tuple[str, ...]:
    """The problem, if there is one. ``crowd`` is on the rung at β = ``top``, and no scout goes past ``hottest``."""
    space, dim = trials.model.space, trials.model.space.dim
    steps = min(max(STEPS_FOR_EACH_COORDINATE * dim, FEWEST_STEPS), MOST_STEPS)
    start = crowd.state[:, np.arange(SCOUTS) % crowd.walkers]
    seeds = np.random.SeedSequence(rng.integers(2**53)).spawn(2)
    scouts, stayers = (Crowd(start, seed_streams(seed, SCOUTS)) for seed in seeds)
    betas = sorted({max(top / RATIO**stage, hottest) for stage in range(1, STAGES + 1)})
    for beta in (*betas[::-1], *betas):
        scouts = trials.walk(plan_at(beta), scouts, steps, 1)[0]
    walks = (trials.walk(plan_at(top), each, RESTING * steps, FEWEST_STEPS)[1] for each in (scouts, stayers))
    away, home = (draws[len(draws) // 2 :, : dim + 1] for draws in walks)

    means, centre, spread = away.mean(axis=0), home.mean(axis=(0, 2))[:, None], home.std(axis=(0, 2))[:, None]
    gaps, scatter = np.abs(means - centre), home.mean(axis=0).std(axis=1)[:, None]
    elsewhere = (gaps > APART * np.hypot(spread, away.std(axis=0))) & (gaps > SURELY * scatter)
    heavy = means[dim] > centre[dim] - LIGHT - math.sqrt(dim) / top
    if not (found := np.argwhere(elsewhere[:dim] & heavy)).size:
        return ()
    j, w = found[0]
    return (
        f"The tempering ladder ends at β = {top:.3g}, where walkers do not cross between modes. Heated further and "
        f"cooled again, some came to rest with {space.names[j]} near {means[j, w]:.3g}, while the ladder's stay near "
        f"{centre[j, 0]:.3g}. Give betas= that go down to about {betas[0]:.1g}.",
    )
