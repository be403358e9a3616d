"""Builds the tempering ladder, one rung at a time, from cold to hot."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.schedule import adapt
from hastings.adaptation.scouts import missed_mode
from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Adaptable, Adapters, Tunings
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.model.space import Space
from hastings.search.tails import least_proper_beta

HOTTEST = 1e-4
"""At this β a normal mode is 100 times as wide."""
IMPROPER_MARGIN = 1.5
"""The ladder stays this factor above the β at which a heavy tail makes π^β improper."""
LEAST_WIDTH = 1e-3
"""As a share of a coordinate's size: the unit in which tails are probed, if the walkers have not spread."""
GAP = 1.2
"""Between neighbouring β, in inverse standard deviations of the energy. It swaps about four times in ten."""
LEAST_RATIO = 0.25
"""Of a β to the one before, since a flat energy may hide a change of phase."""
MOST_RUNGS = 48
"""Every step costs a call on each."""
MOST_STEPS = 4096
"""If a rung's walkers still spread after this many, it would feed the cold ones a slow drift, so the ladder ends."""
ROUND_TRIPS = 2
"""Of each replica, on average, before the cold rung is taken to have the modes' weights."""
STEPS_FOR_EACH_RUNG, MOST_COUNTS = 16, 32
"""Round trips are counted after so many steps, about the time of one, and at most so many times."""


def next_beta(betas: tuple[float, ...], energies: np.ndarray, dim: int) -> float:
    """``energies`` are the log-densities on the last rung."""
    last, sd = betas[-1], np.ptp(np.quantile(energies, [0.16, 0.84])) / 2
    if len(betas) == 1:  # one state of each walker may understate it, so take at least most of a normal's
        sd = max(sd, 0.5 * math.sqrt(dim))
    return last * max(math.exp(-GAP / (last * sd)) if sd else 0.0, LEAST_RATIO)


def build_ladder(
    trials: Trials, moves: Adaptable, tunings: Tunings, crowd: Crowd, cold: Adapters, rng: np.random.Generator
) -> tuple[Tunings, Crowd, tuple[str, ...]]:
    """Returns the tunings of every rung, the crowd with a replica on each, and the problem if it stops short."""
    trials.stage = "building the ladder"
    dim, given = trials.model.space.dim, moves.given_betas
    hottest = 0.0 if given else _hottest(trials, crowd, rng)
    adapters: Adapters = {k: cold[k] for k in moves.tempered}
    replicas, energies = [crowd.state], crowd.state[dim]
    while (rung := len(tunings.betas)) < (len(given) if given else MOST_RUNGS) and tunings.betas[-1] > hottest:
        beta = given[rung] if given else max(next_beta(tunings.betas, energies, dim), hottest)
        heated, plan_for = _heated(adapters, tunings.betas[-1], beta), partial(_plan_rung, moves, beta)
        outcome = adapt(trials, plan_for, replace(crowd, state=replicas[-1]), heated, MOST_STEPS, hot=True)
        crowd = replace(outcome.crowd, step=crowd.step)
        if not (given or outcome.settled or _is_confined(trials.model.space, outcome.draws)):
            break
        adapters, energies = outcome.adapters, outcome.draws[:, dim]
        tunings = replace(tunings, betas=(*tunings.betas, beta)).taken_from(adapters, rung)
        replicas.append(crowd.state)
    top, problems = tunings.betas[-1], tuple[str, ...]()
    if top > max(hottest, HOTTEST):

        def plan_at(beta: float) -> Plan:
            return _plan_rung(moves, beta, _heated(adapters, top, beta))

        problems = missed_mode(trials, plan_at, replace(crowd, state=replicas[-1]), top, max(hottest, HOTTEST), rng)
    return tunings, crowd.with_replicas(replicas), problems


def _heated(adapters: Adapters, old: float, new: float) -> Adapters:
    return {k: adapter.heated(math.sqrt(old / new)) for k, adapter in adapters.items()}


def _is_confined(space: Space, draws: np.ndarray) -> bool:
    """Whether the walkers have nowhere to drift to. Then a rung that is slow to settle only calls for a hotter one."""
    earlier, later = (np.ptp(half, axis=(0, 2)) for half in np.array_split(draws[:, : space.dim], 2))
    return bool((np.isfinite(space.high - space.low) | (space.discrete & (later <= earlier))).all())


def make_round_trips(trials: Trials, plan: Plan, crowd: Crowd, rungs: int) -> Crowd:
    trips = 0
    for _ in range(MOST_COUNTS if rungs > 1 else 0):
        crowd, _, tally = trials.walk(plan, crowd, STEPS_FOR_EACH_RUNG * rungs, 1)
        trips += plan.swaps(tally)[-1, 1]
        if trips >= ROUND_TRIPS * rungs * crowd.walkers:
            break
    return crowd


def _hottest(trials: Trials, crowd: Crowd, rng: np.random.Generator) -> float:
    space = trials.model.space
    centre = crowd.state[: space.dim, crowd.state[space.dim].argmax()]
    lengths = np.maximum(windows.spread(crowd.state[: space.dim].T), LEAST_WIDTH * np.abs(centre))
    return max(HOTTEST, IMPROPER_MARGIN * least_proper_beta(trials.log_density, space, centre, lengths, rng))


def _plan_rung(moves: Adaptable, beta: float, adapters: Adapters) -> Plan:
    return moves.plan_alone(moves.tempered, Tunings(betas=(beta,)).taken_from(adapters))
