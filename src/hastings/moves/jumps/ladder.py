"""The jump move's own tempering ladder, from the target to the priors.

The stages of annealing are its first rungs. After each round these are placed again so that every pair of neighbours
refuses equally many swaps (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022).
"""

import math
from dataclasses import replace

import numpy as np

from hastings.adaptation.adapter import Tuning
from hastings.adaptation.ladder import MOST_RUNGS
from hastings.moves.jumps.annealing import Stage, Walks

ROUNDS = {True: (16, 32, 64, 128, 256), False: (8, 16, 32, 64)}
"""Their steps, by whether the log-density is compiled. After the last the rungs stay."""
REFUSED = 0.5
"""The share of swaps at which round trips cost least."""
BETWEEN_SWAPS = 0.3
"""Of a lone rung's proposals. A state goes up and down the ladder only by swaps, and they cost little."""


def tunings_of(stages: list[Stage]) -> list[Tuning]:
    return [stage.rung.tuning(BETWEEN_SWAPS) for stage in stages]


def build(walks: Walks, stages: list[Stage], given: tuple[float, ...] | None) -> tuple[list[Stage], np.ndarray]:
    """From stages that go from cold to hot. Returns the rungs, and the hottest one's last draws.

    The pilot's crowd gets a replica on each rung, and these steps are not counted.
    """
    pilot, width, first = walks.pilot, len(stages[0].state), walks.pilot.crowd.step
    stages = placed(stages, np.array(given)) if given else stages
    rounds = ROUNDS[walks.compiled]
    for steps in rounds:
        pilot.crowd = pilot.crowd.with_replicas([stage.state for stage in stages])
        draws, tallies = walks.walk([stage.rung.beta for stage in stages], tunings_of(stages), steps)
        for k, stage in enumerate(stages):
            points = walks.points(draws[len(draws) // 2 :, k * width :])
            rung = stage.rung.tuned(tallies[k]).fitted(points, pilot.rng)
            stages[k] = Stage(rung, pilot.crowd.state[k * width : (k + 1) * width])
        if not given and steps != rounds[-1]:
            proposed, accepted = tallies[-1][:-1].T
            stages = placed(stages, _even_betas([stage.rung.beta for stage in stages], 1 - accepted / proposed))
    pilot.crowd = replace(pilot.crowd.with_replicas([stage.state for stage in stages]), step=first)
    return stages, points


def placed(stages: list[Stage], betas: np.ndarray) -> list[Stage]:
    """Each β gets the tuning and the states of the stage that is nearest in the logarithm."""
    old = _levels([stage.rung.beta for stage in stages])
    levels = np.log(np.maximum(betas, math.exp(old[-1])))
    nearest = (stages[k] for k in np.abs(levels[:, None] - old).argmin(axis=1))
    return [
        Stage(replace(near.rung, beta=beta), near.state) for near, beta in zip(nearest, betas.tolist(), strict=True)
    ]


def _levels(betas: list[float]) -> np.ndarray:
    """Their logs, with a last β of 0 just below the one before."""
    return np.log([*betas[:-1], betas[-1] or betas[-2] / 4])


def _even_betas(betas: list[float], refused: np.ndarray) -> np.ndarray:
    """Between two rungs β is taken to fall geometrically, and evenly from the last but one to 0."""
    barrier = np.append(0, np.cumsum(np.maximum(refused, 1e-3)))
    wanted = np.linspace(0, barrier[-1], min(math.ceil(barrier[-1] / REFUSED) + 1, MOST_RUNGS))
    geometric = np.exp(np.interp(wanted, barrier[:-1], np.log(betas[:-1])))
    return np.where(wanted > barrier[-2], np.interp(wanted, barrier, betas), geometric)
