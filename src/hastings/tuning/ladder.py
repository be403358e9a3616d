"""Builds the tempering ladder, one rung at a time, from cold to hot."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hastings.backends.runner import Crowd
from hastings.backends.trials import Trials
from hastings.engine.plan import Plan
from hastings.moves.program import Program, Tuning
from hastings.tuning import windows
from hastings.tuning.settling import Knobs, settle, turn
from hastings.tuning.tails import least_proper_beta

HOTTEST = 1e-4
"""At this β a normal mode is 100 times as wide."""
MOST_RUNGS = 48
MOST_STEPS = 4096
"""A rung that has not settled in this many steps would feed the cold walkers a slow drift, so the ladder ends."""


def build_ladder(
    trials: Trials, program: Program, tuning: Tuning, crowd: Crowd, cold: Knobs, rng: np.random.Generator
) -> tuple[Tuning, Crowd]:
    """``cold`` has the scales of the tempered parts on rung 0. Returns the crowd with a replica on every rung."""
    trials.stage = "building the ladder"
    width, dim = trials.model.width, program.space.dim
    given = next((tuple(map(float, t.betas)) for t in program.temperings if t.betas is not None), None)
    centre = crowd.state[:dim, crowd.state[dim].argmax()]
    lengths = np.maximum(windows.spread(crowd.state[:dim].T), 1e-3 * np.abs(centre))
    floor = 0.0 if given else max(HOTTEST, 1.5 * least_proper_beta(trials, centre, lengths, rng))
    replicas, knobs, energies = [crowd.state], cold, crowd.state[dim]
    while len(tuning.betas) < (len(given) if given else MOST_RUNGS) and tuning.betas[-1] > floor:
        last, rung = tuning.betas[-1], len(tuning.betas)
        # A gap of 1.2 standard deviations of the energy swaps about four times in ten.
        spread = max(np.ptp(np.quantile(energies, [0.16, 0.84])) / 2, 0.5 / last * math.sqrt(dim) * (rung == 1))
        beta = given[rung] if given else max(last * max(math.exp(-1.2 / max(last * spread, 1e-9)), 0.25), floor)
        hotter = replace(tuning, betas=(*tuning.betas, beta))
        knobs = {key: knob.widened(math.sqrt(last / beta)) for key, knob in knobs.items()}
        plan_for = partial(_plan_alone, program, replace(tuning, betas=(beta,)))
        result = settle(trials, plan_for, replace(crowd, state=replicas[-1]), knobs, MOST_STEPS, False, hot=True)
        crowd = replace(result.crowd, step=crowd.step)
        if not result.settled and not given:
            break
        knobs, energies = result.knobs, result.window[:, dim]
        tuning = turn(hotter, {(k, rung): knob for (k, _), knob in knobs.items()})
        replicas.append(crowd.state[:width])
    tags = np.zeros((len(replicas) * (len(replicas) > 1), crowd.walkers))
    return tuning, replace(crowd, state=np.vstack([*replicas, tags]))


def _plan_alone(program: Program, tuning: Tuning, knobs: Knobs) -> Plan:
    """One rung by itself: each tempered part in turn."""
    tuning = turn(tuning, knobs)
    return Plan(tuple(program.operation(k, tuning) for k, part in enumerate(program.parts) if part.tempered))
